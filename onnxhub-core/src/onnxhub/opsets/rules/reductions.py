"""Reductions, running sums and selections of the largest."""

from typing import Any

import numpy as np

from onnxhub.ir import Step, TensorType, Value
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.rules.openvino import at_rank_four
from onnxhub.opsets.table import lowering

_PLAIN = ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd")
_COMPOUND = ("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare")


@lowering("ReduceSum", below=13)
@lowering(*_PLAIN, *_COMPOUND, below=18)
def reduce(op: Lowerer, x: Value, axes: Value | None = None, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Any:
    if (raised := at_rank_four(op, x, axes, keepdims=keepdims)) is not NotImplemented:
        return raised
    chosen = np.zeros(0, np.int64) if axes is None else op.known(axes, "axes").ravel()
    if op.name in _COMPOUND and (not op.runs(op.name, x.dtype) or (noop_with_empty_axes and not chosen.size)):
        return compound(op, x, axes, keepdims=keepdims, noop_with_empty_axes=noop_with_empty_axes)
    if not chosen.size:
        return x if noop_with_empty_axes or x.shape == () else op.old(op.name, x, keepdims=keepdims)
    return op.old(op.name, x, axes=np.sort(chosen % x.rank if (chosen < 0).any() else chosen), keepdims=keepdims)


@lowering(*_COMPOUND, below=0, stands_in=True)
def compound(op: Lowerer, x: Value, axes: Value | None = None, **attributes: int) -> Value:
    name = op.name
    if name == "ReduceLogSumExp":
        top = op.ReduceMax(x, axes, **{**attributes, "keepdims": 1})
        top = op.Where(op.IsInf(top), 0, top) if x.dtype.kind == "f" else top
        return op.Log(op.ReduceSum(op.Exp(x - top), axes, **attributes)) + op.ReduceMax(top, axes, **attributes)
    total = op.ReduceSum(abs(x) if name == "ReduceL1" else x if name == "ReduceLogSum" else x * x, axes, **attributes)
    if name in ("ReduceL2", "ReduceLogSum"):
        real = total if x.dtype.kind == "f" else total.astype(np.float64)
        return (op.Sqrt(real) if name == "ReduceL2" else op.Log(real)).astype(x.dtype)
    return total


@lowering("LpNormalization", below=0, stands_in=True)
def lp_normalization(op: Lowerer, x: Value, axis: int = -1, p: int = 2) -> Value:
    norm = op.node(f"ReduceL{p}", x, [axis])[0]
    return x / (norm + op.Equal(norm, 0).astype(x.dtype))


@lowering("ArgMax", "ArgMin", below=12)
def last_extreme(op: Lowerer, x: Value, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Any:
    if not select_last_index:
        return NotImplemented
    backwards = x[(*[slice(None)] * (axis % x.rank), slice(None, None, -1))]
    return op.size(x, axis) - 1 - op.node(op.name, backwards, axis=axis, keepdims=keepdims)[0]


@lowering("ArgMax", "ArgMin", below=0, stands_in=True)
def first_extreme(op: Lowerer, x: Value, axis: int = 0, **attributes: int) -> Any:
    reduction = op.name.replace("Arg", "Reduce")
    if not op.runs(reduction, x.dtype):
        return NotImplemented
    return op.ArgMax(op.Equal(x, op.node(reduction, x, [axis])[0]).astype(np.float32), axis=axis, **attributes)


@lowering("TopK", below=11)
def top_k(op: Lowerer, x: Value, k: Value, axis: int = -1, largest: int = 1, sorted: int = 1) -> Any:
    axis %= x.rank
    if not largest:
        _, indices = op.node("TopK", -x, k, axis=axis)
    elif op.plan.opset == 10:
        _, indices = op.old("TopK", x, k, axis=axis)
    elif k.const is None and isinstance(size := x.dims[axis], int):
        indices = op.Slice(op.node("TopK", x, [size], axis=axis)[1], [0], k, [axis])
    else:
        # The first runtimes take matrices only, and sort their rows.
        order = [*range(axis), *range(axis + 1, x.rank), axis]
        last, count = op.Transpose(x, perm=order), int(op.known(k, "a count").item())
        rows = op.Flatten(last, axis=x.rank - 1)
        types = [TensorType(dtype, (rows.dims[0], count)) for dtype in (x.dtype, np.int64)]
        _, indices = op.old("TopK", rows, k=count, axis=1, outputs=types)
        indices = op.Transpose(op.Reshape(indices, op.vector(op.Shape(last)[:-1], count)), perm=np.argsort(order))
    return [op.GatherElements(x, indices, axis=axis), indices]


@lowering("CumSum", below=11, stands_in=True)
def running_sum(op: Lowerer, x: Value, axis: Value, exclusive: int = 0, reverse: int = 0) -> Value:
    chosen = int(op.known(axis, "an axis").item()) % x.rank
    size, rest = op.size(x, chosen), [i for i in range(x.rank) if i != chosen]

    def add(turn: Value, total: Value) -> Step:
        after = total + op.take(x, size - 1 - turn if reverse else turn, chosen)
        return Step([after], [total if exclusive else after])

    zeros = op.full([op.size(x, i) for i in rest], 0, x.dtype)
    _, sums = op.loop(add, [zeros], trips=size, keeps_shape=True)
    return op.Transpose(sums[::-1] if reverse else sums, perm=np.argsort([chosen, *rest]))
