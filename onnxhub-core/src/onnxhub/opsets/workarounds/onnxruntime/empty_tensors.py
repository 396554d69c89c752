"""onnxruntime's faults on tensors with no items. Most rules pad the tensor, so that it has some.

A reduction only fails, so its rule looks at dims that the data decides, as after a Compress. TopK and the recurrent
layers end the process, so theirs also look at named dims, which a caller decides.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.ir import TensorType, Value
from onnxhub.ir.annotations import PADDED
from onnxhub.ir.types import Dim, DType, type_of
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import ALWAYS, Result, lowering, workaround
from onnxhub.targets.quirks import Quirk

_COMPUTED_COUNTS_SINCE = 11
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
def top_k_of_no_rows(op: Lowerer, x: Value, k: Value, axis: int = -1, **attributes: Any) -> Result:
    """Up to 1.30, TopK crashes on a tensor with no rows, unless it is asked for no items."""
    if x.shape is None or _is_padded(x.raw) or not op.plan.is_for_onnxruntime:
        return None
    axis %= x.rank
    axes = [other for other, dim in enumerate(x.dims) if other != axis and _may_be_zero(dim)]
    if not axes:
        return None
    if op.plan.opset < _COMPUTED_COUNTS_SINCE:
        padded = _with_one_more(op, x, axes, 0)
        PADDED.set(padded.raw, True)
        results = op.node("TopK", padded, k, axis=axis, **attributes)
        return [op.Slice(result, [0] * len(axes), [-1] * len(axes), axes) for result in results]
    types = [TensorType(result.dtype, (*x.dims[:axis], None, *x.dims[axis + 1 :])) for result in op.results]
    count = k * (op.Size(x) > 0).astype(np.int64)
    results = op.old("TopK", x, count, axis=axis, outputs=types, **attributes)
    # To Reshape, a zero means that the dim stays. Behind a Concat, the runtime would put -1 in place of the count.
    shape = k * (np.arange(x.rank) == axis).astype(np.int64)
    return [op.Reshape(result, shape) for result in results]


@lowering("LSTM", "GRU", "RNN", below=ALWAYS, last=True)
def recurrence_of_nothing(op: Lowerer, x: Value, *others: Value | None, **attributes: Any) -> Result:
    """The kernels abort on no rows or no steps, so there they get one. With no steps, the state stays as it was."""
    if x.shape is None or not op.plan.is_for_onnxruntime or not any(map(_may_be_zero, x.dims[:2])):
        return None
    steps, rows = op.size(x, 0), op.size(x, 1)
    has_free_steps, has_free_rows = map(_may_be_zero, x.dims[:2])
    # The weights and the bias, the lengths, two initial states, and the peepholes.
    inputs = [x, *others, *[None] * (7 - len(others))]
    initial = inputs[5:7]
    if has_free_rows:
        for place, axis in ((0, 1), (4, 0), (5, 1), (6, 1)):
            if (given := inputs[place]) is not None:
                inputs[place] = _filled(op, given, axis)
    if has_free_steps and (given := inputs[0]) is not None:
        inputs[0] = _filled(op, given, 0)

    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    state_shape = (directions, None, attributes["hidden_size"])
    shapes = [(None, *state_shape), state_shape, state_shape]
    types = [TensorType(x.dtype, shape) for shape in shapes[: len(op.results)]]
    y, *states = op.old(op.name, *inputs[: len(others) + 1], outputs=types, **attributes)
    y = op.Slice(y, [0, 0], op.vector(steps, rows), [0, 2])
    states = [op.Slice(state, [0], op.vector(rows), [1]) for state in states]
    if has_free_steps:
        pairs = zip(states, initial, strict=False)
        states = [op.Where(steps > 0, state, 0 if start is None else start) for state, start in pairs]
    return [y, *states]


def _may_be_zero(dim: Dim) -> bool:
    return not isinstance(dim, int) or dim == 0


def _filled(op: Lowerer, x: Value, axis: int) -> Value:
    """`x`, or zeros of length 1 along this axis if it has no items there."""
    sizes: list[Value] = [op.size(x, other) for other in range(x.rank)]
    sizes[axis] = (sizes[axis] < 1).astype(np.int64)
    return op.Concat(x, op.full(sizes, 0, x.dtype), axis=axis)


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
