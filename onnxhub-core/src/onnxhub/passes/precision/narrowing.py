"""Computes in narrower types: everywhere, as `--precision` asks, or in the nodes that a target had to narrow."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Builder, TensorType, Value, schemas
from onnxhub.ir.rewriter import Rewriter
from onnxhub.ir.schemas import Attributes
from onnxhub.ir.types import FLOAT32, FLOAT64, DType, numpy_dtype, onnx_dtype, type_of
from onnxhub.ir.values import Inputs
from onnxhub.passes.precision.thresholds import narrow_trees

_TO_FLOAT32 = {FLOAT64: FLOAT32}
_TYPED_ATTRIBUTES = ("to", "dtype", "output_dtype")


def _narrowed_attributes(name: str, attributes: Mapping[str, Any], change: Mapping[DType, DType]) -> dict[str, Any]:
    changed = dict(attributes)
    for key, value in attributes.items():
        if isinstance(value, np.ndarray) and value.dtype in change:
            changed[key] = value.astype(change[value.dtype])
        elif key in _TYPED_ATTRIBUTES and isinstance(value, int) and numpy_dtype(value) in change:
            changed[key] = int(onnx_dtype(change[numpy_dtype(value)]))
    if name == "LabelEncoder" and "keys_tensor" in changed and changed["keys_tensor"].dtype == FLOAT32:
        changed["keys_floats"] = tuple(changed.pop("keys_tensor").tolist())
    return changed


def _narrowed_constant(op: Builder, x: Value, dtype: DType) -> Value:
    """A large finite number, such as a mask's, stays finite, and a tiny one that guards a division stays above zero."""
    assert x.const is not None
    limits, array = np.finfo(dtype), x.const
    kept = np.where(np.isfinite(array), np.clip(array, limits.min, limits.max), array)
    if array.size == 1 and 0 < abs(array.item()) < limits.smallest_subnormal:
        kept = np.sign(array) * limits.smallest_subnormal
    return op.constant(kept, dtype)


class Narrowed(Rewriter):
    """Every wider float becomes `dtype`. Ops that cannot take it work in float32.

    So do the nodes in `wide_nodes`, and the values in `wide_values` are held in float32.
    """

    def __init__(
        self, op: Builder, dtype: DType, wide_nodes: Container[ir.Node] = (), wide_values: Container[ir.Value] = ()
    ) -> None:
        super().__init__(op)
        self.change = {wide: dtype for wide in (FLOAT64, FLOAT32) if wide.itemsize > dtype.itemsize}
        self.wide_nodes = wide_nodes
        self.wide_values = wide_values
        self.changed = False

    def type(self, raw: ir.Value) -> TensorType:
        return self._changed(type_of(raw), _TO_FLOAT32 if raw in self.wide_values else self.change)

    def _changed(self, given: TensorType, change: Mapping[DType, DType]) -> TensorType:
        self.changed |= given.dtype in change
        return TensorType(change.get(given.dtype, given.dtype), given.shape, sequence=given.sequence)

    def node(self, node: ir.Node, inputs: Inputs, attributes: Attributes) -> Sequence[Value]:
        types = [self.type(raw) for raw in node.outputs]
        if node.op_type == "TreeEnsemble":
            return [narrow_trees(self.op, node, attributes, self.value).astype(types[0].dtype)]
        # Classic and foreign ops know no float16.
        signature = None if node.domain else schemas.written_signature(node.op_type, "")
        change = _TO_FLOAT32 if signature is None or node in self.wide_nodes else self.change

        operands = []
        for index, (x, raw) in enumerate(zip(inputs, node.inputs, strict=True)):
            if x is not None and raw is not None and type_of(raw).dtype in (FLOAT64, FLOAT32) and not x.type.sequence:
                dtype = change.get(type_of(raw).dtype, FLOAT32)
                # Some inputs, such as Resize's scales, are float32 by definition.
                if signature and dtype not in signature.allowed[signature.input(index)]:
                    dtype = FLOAT32
                x = x.astype(dtype) if x.const is None or x.dtype == dtype else _narrowed_constant(self.op, x, dtype)
            operands.append(x)

        computed = []
        for index, raw in enumerate(node.outputs):
            given = self._changed(type_of(raw), change)
            if signature and not given.sequence and given.dtype not in signature.allowed[signature.output(index)]:
                given = TensorType(FLOAT32, given.shape)
            computed.append(given)
        attributes = _narrowed_attributes(node.op_type, attributes, change)
        results = self.op.writer.build(node.op_type, node.domain, operands, attributes, computed)
        return [x if x.type.sequence else x.astype(given.dtype) for x, given in zip(results, types, strict=True)]


class NarrowedInPlaces(Rewriter):
    """The reference graph of a lowered one: each node that lost precision there gets inputs that have lost the same."""

    def __init__(self, op: Builder, places: Mapping[ir.Node, tuple[str, DType, DType]]) -> None:
        super().__init__(op)
        self.places = places

    def node(self, node: ir.Node, inputs: Inputs, attributes: Attributes) -> Sequence[Value]:
        if node not in self.places:
            return super().node(node, inputs, attributes)
        _, wide, narrow = self.places[node]
        if node.op_type == "TreeEnsemble":
            return [narrow_trees(self.op, node, attributes, self.value).astype(wide)]

        def rounded(x: Value) -> Value:
            return x.astype(narrow).astype(wide) if x.dtype == wide and (x.const is None or wide.kind == "f") else x

        attributes = _narrowed_attributes("", _narrowed_attributes("", attributes, {wide: narrow}), {narrow: wide})
        return list(map(rounded, super().node(node, [x if x is None else rounded(x) for x in inputs], attributes)))
