"""Computes in narrower types: everywhere, as `--precision` asks, or in the nodes that a target had to narrow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Builder, TensorType, Value, schemas
from onnxhub.ir.rewriter import Rewriter
from onnxhub.ir.types import FLOAT32, FLOAT64, DType, numpy_dtype, onnx_dtype, type_of
from onnxhub.passes.precision.thresholds import narrow_trees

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
    """Every wider float becomes `dtype`, in inputs and outputs too. Ops that cannot take it work in float32."""

    def __init__(self, op: Builder, dtype: DType) -> None:
        super().__init__(op)
        self.change = {wide: dtype for wide in (FLOAT64, FLOAT32) if wide.itemsize > dtype.itemsize}
        self.changed = False

    def type(self, raw: ir.Value) -> TensorType:
        given = type_of(raw)
        self.changed |= given.dtype in self.change
        return TensorType(self.change.get(given.dtype, given.dtype), given.shape, sequence=given.sequence)

    def node(self, node: ir.Node, inputs: Sequence[Value | None], attributes: Mapping[str, Any]) -> Sequence[Value]:
        types = [self.type(raw) for raw in node.outputs]
        if node.op_type == "TreeEnsemble":
            return [narrow_trees(self.op, node, attributes, self.value).astype(types[0].dtype)]
        found = (
            schemas.signature(node.op_type, node.domain, schemas.WRITTEN[node.domain])
            if node.domain in schemas.WRITTEN
            else None
        )
        # Classic and foreign ops know no float16, and some inputs, such as Resize's scales, are float32 by definition.
        stays = found is None or bool(node.domain)
        change = {FLOAT64: FLOAT32} if stays else self.change
        narrow: list[Value | None] = []
        for index, (x, raw) in enumerate(zip(inputs, node.inputs, strict=True)):
            if (
                x is not None
                and raw is not None
                and (wide := type_of(raw).dtype) in (FLOAT64, FLOAT32)
                and not x.type.sequence
            ):
                dtype = change.get(wide, wide)
                dtype = dtype if found is None or dtype in found.allowed[found.input(index)] else FLOAT32
                x = x.astype(dtype) if x.const is None or x.dtype == dtype else _narrowed_constant(self.op, x, dtype)
            narrow.append(x)
        inner = [TensorType(FLOAT32, t.shape) if stays and t.dtype.kind == "f" else t for t in types]
        if found and not stays:
            inner = [
                t if t.sequence or t.dtype in found.allowed[found.output(i)] else TensorType(FLOAT32, t.shape)
                for i, t in enumerate(types)
            ]
        results = self.op.writer.build(
            node.op_type, node.domain, narrow, _narrowed_attributes(node.op_type, attributes, change), inner
        )
        return [x if x.type.sequence else x.astype(t.dtype) for x, t in zip(results, types, strict=True)]


class NarrowedInPlaces(Rewriter):
    """The opset 21 twin of a lowered graph: each node that lost precision there gets inputs that have lost the same."""

    def __init__(self, op: Builder, places: Mapping[ir.Node, tuple[str, DType, DType]]) -> None:
        super().__init__(op)
        self.places = places

    def node(self, node: ir.Node, inputs: Sequence[Value | None], attributes: Mapping[str, Any]) -> Sequence[Value]:
        if node not in self.places:
            return super().node(node, inputs, attributes)
        _, wide, narrow = self.places[node]
        if node.op_type == "TreeEnsemble":
            return [narrow_trees(self.op, node, attributes, self.value).astype(wide)]

        def rounded(x: Value) -> Value:
            return x.astype(narrow).astype(wide) if x.dtype == wide and (x.const is None or wide.kind == "f") else x

        attributes = _narrowed_attributes("", _narrowed_attributes("", attributes, {wide: narrow}), {narrow: wide})
        return list(map(rounded, super().node(node, [x if x is None else rounded(x) for x in inputs], attributes)))
