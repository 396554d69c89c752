"""onnxruntime's faults on tensors with no items. Each rule pads the tensor, so that it has some.

The rules look at dims that the data decides, as after a Compress. A named dim is an input's, and counts as filled.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.ir import TensorType, Value
from onnxhub.ir.annotations import PADDED
from onnxhub.ir.types import DType, type_of
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import ALWAYS, Result, lowering, workaround
from onnxhub.targets.quirks import Quirk

_SUMS = ("ReduceSum", "ReduceL1", "ReduceL2", "ReduceSumSquare")
_DEFINED_FOR_NOTHING = (*_SUMS, "ReduceProd", "ReduceMin", "ReduceMax")


def may_reduce_nothing(node: ir.Node) -> bool:
    if node.op_type not in _DEFINED_FOR_NOTHING or node.inputs[0] is None:
        return False
    axes = node.attributes.get_ints("axes")
    for raw in filter(None, node.inputs[1:]):
        if raw.const_value is not None:
            axes = raw.const_value.numpy().ravel().tolist()
    return bool(_axes_to_pad(node.inputs[0], axes))


def may_take_maximum_of_nothing(node: ir.Node) -> bool:
    return node.op_type == "ReduceMax" and may_reduce_nothing(node)


@workaround(Quirk.NO_EMPTY_REDUCTIONS, *_DEFINED_FOR_NOTHING)
@workaround(Quirk.WRONG_MAXIMUM_OF_NOTHING, "ReduceMax")
def reduce_with_a_neutral_item(op: Lowerer, x: Value, axes: Value | None = None, **attributes: Any) -> Result:
    chosen = [] if axes is None else op.known(axes, "axes").ravel().tolist()
    padded_axes = _axes_to_pad(x.raw, chosen)
    if not padded_axes or (not chosen and attributes.get("noop_with_empty_axes")):
        return None
    padded = _with_one_more(op, x, padded_axes, _neutral_item(op.name, x.dtype))
    PADDED.set(padded.raw, True)
    return op.node(op.name, padded, axes, **attributes)


@lowering("TopK", below=ALWAYS)
def top_k_with_a_spare_row(op: Lowerer, x: Value, k: Value, axis: int = -1, **attributes: int) -> Result:
    """Up to 1.30, TopK crashes on a tensor with no rows."""
    axes = [other for other in _axes_to_pad(x.raw, None) if other != axis % x.rank]
    if not axes:
        return None
    types = [TensorType(result.dtype, (None,) * x.rank) for result in op.results]
    results = op.old("TopK", _with_one_more(op, x, axes, 0), k, axis=axis, outputs=types, **attributes)
    return [op.Slice(result, [0] * len(axes), [-1] * len(axes), axes) for result in results]


def _axes_to_pad(raw: ir.Value, among: Sequence[int] | None) -> list[int]:
    """The axes that may have no items: among these, or among all if none are given."""
    shape = type_of(raw).shape
    if not shape or _is_padded(raw):
        return []
    axes = sorted(axis % len(shape) for axis in among or range(len(shape)))
    return [axis for axis in axes if shape[axis] in (None, 0)]


def _is_padded(raw: ir.Value) -> bool:
    """Looks through the cast that stands in for a missing kernel."""
    producer = raw.producer()
    if producer is not None and producer.op_type == "Cast" and producer.inputs[0] is not None:
        return PADDED.get(raw) or _is_padded(producer.inputs[0])
    return PADDED.get(raw)


def _with_one_more(op: Lowerer, x: Value, axes: list[int], fill: float) -> Value:
    """`x` with one more slice at the end of each of these axes."""
    return op.Pad(x, [0] * len(axes) + [1] * len(axes), op.constant(fill, x.dtype), axes)


def _neutral_item(name: str, dtype: DType) -> float:
    """What does not change the result of this reduction."""
    if name in _SUMS:
        return 0
    if name == "ReduceProd":
        return 1
    lowest, highest = -np.inf, np.inf
    if dtype.kind == "b":
        lowest, highest = False, True
    elif dtype.kind in "iu":
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    return lowest if name == "ReduceMax" else highest
