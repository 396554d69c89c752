"""Reductions, running sums and selections of the largest."""

import numpy as np

from onnxhub.ir import Step, TensorType, Value
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import Result, decomposition, lowering

_PLAIN = ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd")
_COMPOUND = ("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare")
REDUCTIONS = ("ReduceSum", *_PLAIN, *_COMPOUND)


@lowering("ReduceSum", below=13)
@lowering(*_PLAIN, *_COMPOUND, below=18)
def reduce(
    op: Lowerer, x: Value, axes: Value | None = None, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Result:
    """The axes used to be an attribute."""
    chosen = np.zeros(0, np.int64) if axes is None else op.known(axes, "axes").ravel()
    reduces_nothing = noop_with_empty_axes and not chosen.size
    if op.name in _COMPOUND and (reduces_nothing or not op.runs(op.name, x.dtype)):
        return compound(op, x, axes, keepdims=keepdims, noop_with_empty_axes=noop_with_empty_axes)
    if reduces_nothing or (not chosen.size and x.shape == ()):
        return x
    if not chosen.size:
        return op.old(op.name, x, keepdims=keepdims)
    # onnxruntime fuses a normalisation over the last axis only if it knows the rank, or if the axis is -1.
    stays_negative = op.name == "ReduceMean" and op.plan.opset >= 11 and chosen.tolist() == [-1]
    if (chosen < 0).any() and not stays_negative:
        chosen = chosen % x.rank
    return op.old(op.name, x, axes=np.sort(chosen), keepdims=keepdims)


@decomposition(*_COMPOUND)
def compound(op: Lowerer, x: Value, axes: Value | None = None, **attributes: int) -> Value:
    """The reductions that are a sum between two elementwise steps."""

    def total(terms: Value) -> Value:
        return op.ReduceSum(terms, axes, **attributes)

    def as_float(sums: Value) -> Value:
        return sums if sums.dtype.kind == "f" else sums.astype(np.float64)

    if op.name == "ReduceL1":
        return total(abs(x))
    if op.name == "ReduceSumSquare":
        return total(x * x)
    if op.name == "ReduceL2":
        return op.Sqrt(as_float(total(x * x))).astype(x.dtype)
    if op.name == "ReduceLogSum":
        return op.Log(as_float(total(x))).astype(x.dtype)
    largest = op.ReduceMax(x, axes, **{**attributes, "keepdims": 1})
    if x.dtype.kind == "f":
        largest = op.Where(op.IsInf(largest), 0, largest)
    return op.Log(total(op.Exp(x - largest))) + op.ReduceMax(largest, axes, **attributes)


@decomposition("LpNormalization")
def lp_normalization(op: Lowerer, x: Value, axis: int = -1, p: int = 2) -> Value:
    norm = op.node(f"ReduceL{p}", x, [axis])[0]
    return x / (norm + op.Equal(norm, 0).astype(x.dtype))


@lowering("ArgMax", "ArgMin", below=12)
def last_extreme(op: Lowerer, x: Value, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Result:
    if not select_last_index:
        return None
    backwards = x[(*[slice(None)] * (axis % x.rank), slice(None, None, -1))]
    return op.size(x, axis) - 1 - op.node(op.name, backwards, axis=axis, keepdims=keepdims)[0]


@decomposition("ArgMax", "ArgMin")
def first_extreme(op: Lowerer, x: Value, axis: int = 0, **attributes: int) -> Result:
    reduction = op.name.replace("Arg", "Reduce")
    if not op.runs(reduction, x.dtype):
        return None
    (extreme,) = op.node(reduction, x, [axis])
    return op.ArgMax(op.Equal(x, extreme).astype(np.float32), axis=axis, **attributes)


@lowering("TopK", below=11, last=True)
def top_k(op: Lowerer, x: Value, k: Value, axis: int = -1, largest: int = 1, sorted: int = 1) -> Result:
    axis %= x.rank
    if not largest:
        _, indices = op.node("TopK", -x, k, axis=axis)
    elif op.plan.opset == 10:
        _, indices = op.old("TopK", x, k, axis=axis)
    elif k.const is None and isinstance(size := x.dims[axis], int):
        _, whole_order = op.node("TopK", x, [size], axis=axis)
        indices = op.Slice(whole_order, [0], k, [axis])
    else:
        indices = _top_indices_by_rows(op, x, k, axis)
    return [op.GatherElements(x, indices, axis=axis), indices]


def _top_indices_by_rows(op: Lowerer, x: Value, k: Value, axis: int) -> Value:
    """The first runtimes take matrices only, and sort their rows."""
    order = [*range(axis), *range(axis + 1, x.rank), axis]
    last = op.Transpose(x, perm=order)
    count = int(op.known(k, "a count").item())
    rows = op.Flatten(last, axis=x.rank - 1)
    types = [TensorType(dtype, (rows.dims[0], count)) for dtype in (x.dtype, np.int64)]
    _, indices = op.old("TopK", rows, k=count, axis=1, outputs=types)
    indices = op.Reshape(indices, op.vector(op.Shape(last)[:-1], count))
    return op.Transpose(indices, perm=np.argsort(order))


@decomposition("CumSum", below=11)
def running_sum(op: Lowerer, x: Value, axis: Value, exclusive: int = 0, reverse: int = 0) -> Value:
    chosen = int(op.known(axis, "an axis").item()) % x.rank
    other_axes = [other for other in range(x.rank) if other != chosen]
    size = op.size(x, chosen)

    def add(turn: Value, before: Value) -> Step:
        place = size - 1 - turn if reverse else turn
        after = before + op.take(x, place, chosen)
        return Step([after], [before if exclusive else after])

    zeros = op.full([op.size(x, other) for other in other_axes], 0, x.dtype)
    _, sums = op.loop(add, [zeros], trips=size, keeps_shape=True)
    if reverse:
        sums = sums[::-1]
    return op.Transpose(sums, perm=np.argsort([chosen, *other_axes]))
