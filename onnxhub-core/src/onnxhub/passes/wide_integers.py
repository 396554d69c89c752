"""Keeps OpenVINO from changing a caller's integers. It holds them in 32 bits, and often computes in float32.

That concerns the integers that come from an input or from a float. Sizes, places and codes are small.

- Each is cut off at 2^24, and has its float beside it. That is enough to move it, to compare it with a constant, to
  look it up, and to compute with it in floats.
- Any other use gets a guard that it was not cut off. So does the result of a sum or a product.
- A constant past 2^24 that meets one, such as a long id, is refused. So is any past 32 bits, as in a hash.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Array, Builder, Value
from onnxhub.ir.annotations import PATH
from onnxhub.ir.graphs import known
from onnxhub.ir.rewriter import Rewriter
from onnxhub.ir.schemas import Attributes
from onnxhub.ir.types import FLOAT32, DType
from onnxhub.ir.values import Inputs

_WIDE = tuple(map(np.dtype, (np.int32, np.int64, np.uint32, np.uint64)))
_LIMIT = 2**24

_MOVE_THE_FIRST = (
    *("Compress", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity", "ReduceMax", "ReduceMin"),
    *("Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"),
)
_PICK = ("Abs", "Clip", "Concat", "Max", "Min", "Neg", "Where")
_ORDER = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_TEST = (*_ORDER, "Equal", "LabelEncoder", "OneHot", "Shape", "Sign", "Size")
_GROW = ("Add", "CumSum", "MatMul", "Mul", "Pow", "ReduceProd", "ReduceSum", "Sub")


def _constant_past(limit: int, node: ir.Node) -> int | None:
    for numbers in _integers_of(node):
        # The runtime cuts a constant off, so the ends of a type still stand for "no bound".
        if node.op_type in (*_ORDER, *_PICK, *_MOVE_THE_FIRST):
            ends = np.iinfo(numbers.dtype)
            numbers = numbers[(numbers > ends.min) & (numbers < ends.max)]
        if len(wide := numbers[np.abs(numbers.astype(float)) >= limit]):
            return int(wide[0])
    return None


def _integers_of(node: ir.Node) -> Iterator[Array]:
    operands = node.inputs[:1] if node.op_type in _MOVE_THE_FIRST else node.inputs
    arrays = [known(raw) for raw in operands]
    if node.op_type == "LabelEncoder":
        values = (attribute.value for attribute in node.attributes.values())
        arrays = [np.asarray(value) for value in values]
    return (array.ravel() for array in arrays if array is not None and array.dtype in _WIDE)


class BoundedIntegers(Rewriter):
    """Copies a graph, with the guards that it needs."""

    def __init__(self, op: Builder) -> None:
        super().__init__(op)
        self.floats: dict[ir.Value, Value] = {}
        """For each of the caller's integers in the copy: its whole value, as float32."""
        self.wide_constants: dict[str, int] = {}
        """By the path of each operator that must be refused: a constant that is to blame."""

    def body(self, graph: ir.Graph) -> Callable[..., list[Value]]:
        copy_nodes = super().body(graph)

        def bounded(*inputs: Value) -> list[Value]:
            if not self.op.writer.in_body:
                # The runtime casts an input to a float before it would wrap it.
                inputs = tuple(self._cut_off(x.astype(FLOAT32), x.dtype) if x.dtype in _WIDE else x for x in inputs)
            results = copy_nodes(*inputs)
            self._require_exact([self.floats[x.raw] for x in results if x.raw in self.floats])
            return results

        return bounded

    def node(self, node: ir.Node, inputs: Inputs, attributes: Attributes) -> Sequence[Value]:
        name = node.op_type
        floats = [None if x is None else self.floats.get(x.raw) for x in inputs]
        callers = [x for x in floats if x is not None]
        if (number := _constant_past(_LIMIT if callers else 2**31 + 1, node)) is not None:
            self.wide_constants.setdefault(PATH.get(node), number)
        if name == "Cast" and inputs[0] is not None:
            return [self._cast(inputs[0], self.type(node.outputs[0]).dtype)]

        results = super().node(node, inputs, attributes)
        first = results[0]
        if not callers or (name in _TEST and len(callers) == 1):
            return results
        if name in _MOVE_THE_FIRST:
            if floats[0] is not None:
                moved = self.op.node(name, floats[0], *inputs[1:], outputs=len(results), **attributes)
                self.floats.update((x.raw, whole) for x, whole in zip(results, moved, strict=True))
        elif name in _PICK:
            self.floats[first.raw] = self._in_floats(name, inputs, floats, attributes)
        elif name in (*_GROW, "Div", "Mod"):
            grown = [self._in_floats(name, inputs, floats, attributes)] if name in _GROW else []
            self._require_exact([*callers, *grown])
            self.floats[first.raw] = first.astype(FLOAT32)
        else:
            self._require_exact(callers)
        return results

    def _cut_off(self, whole: Value, dtype: DType) -> Value:
        """`whole` holds whole numbers."""
        x = self.op.Clip(whole, -_LIMIT, _LIMIT).astype(dtype)
        self.floats[x.raw] = whole
        return x

    def _cast(self, x: Value, dtype: DType) -> Value:
        op, whole = self.op, self.floats.get(x.raw)
        if whole is not None and dtype.kind in "fb":
            return whole.astype(dtype)
        if dtype.kind not in "iu" or dtype.itemsize < 4:
            self._require_exact([] if whole is None else [whole])
            return x.astype(dtype)
        if x.dtype.kind == "f" and x.const is None:
            x = x.astype(FLOAT32)
            return self._cut_off(op.Where(x < 0, op.Ceil(x), op.Floor(x)), dtype)
        cast = x.astype(dtype)
        if whole is not None:
            self.floats[cast.raw] = whole
        return cast

    def _in_floats(self, name: str, inputs: Inputs, floats: Inputs, attributes: Attributes) -> Value:
        """The same op on the floats. A condition, and the axes of a sum, stay as they are."""
        has_axes = name in ("CumSum", "ReduceProd", "ReduceSum")
        operands = list(inputs)
        for place, x in enumerate(operands[:1] if has_axes else operands):
            if x is not None and x.dtype.kind in "iu":
                operands[place] = x.astype(FLOAT32) if floats[place] is None else floats[place]
        return self.op.node(name, *operands, **attributes)[0]

    def _require_exact(self, floats: Sequence[Value]) -> None:
        for x in floats:
            # NaN passes: what an integer makes of it is left aside later, on any runtime.
            self.op.require(~(abs(x) >= _LIMIT), f"an integer reaches {_LIMIT:,}, past which OpenVINO is not exact")
