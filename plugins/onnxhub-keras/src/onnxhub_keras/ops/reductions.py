"""Sums, extremes and statistics along axes, and sorting."""

import functools
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub.maths import with_nan
from onnxhub_keras.ops.table import axes_of, axis_of, dtype_of, floating, integers, operation, promote, tensor


def _reduce(op: Builder, name: str, x: Value, axis: Any, keepdims: bool) -> Value:
    axes = axes_of(axis, x.rank)
    return op.node(f"Reduce{name}", x, axes, keepdims=int(keepdims))[0] if axes else x


def _countable(op: Builder, given: Any, dtype: Any = None) -> Value:
    x = tensor(op, given, dtype and dtype_of(dtype))
    return x.astype(np.int32) if x.dtype.kind != "f" and x.dtype.itemsize < 4 else x


@operation("sum")
def sum_(op: Builder, x: Any, axis: Any = None, keepdims: bool = False) -> Value:
    return _reduce(op, "Sum", _countable(op, x), axis, keepdims)


@operation("prod")
def prod(op: Builder, x: Any, axis: Any = None, keepdims: bool = False, dtype: Any = None) -> Value:
    return _reduce(op, "Prod", _countable(op, x, dtype), axis, keepdims)


@operation("mean")
def mean(op: Builder, x: Any, axis: Any = None, keepdims: bool = False) -> Value:
    return _reduce(op, "Mean", floating(op, x), axis, keepdims)


def _extreme(name: str, op: Builder, x: Any, axis: Any = None, keepdims: bool = False, initial: Any = None) -> Value:
    x = tensor(op, x)
    y = with_nan(_reduce(op, name, _countable(op, x), axis, keepdims), x, lambda y: sum_(op, y, axis, keepdims))
    return (y if initial is None else op.node(name, y, initial)[0]).astype(x.dtype)


def _truth(name: str, op: Builder, x: Any, axis: Any = None, keepdims: bool = False) -> Value:
    flags = tensor(op, x, bool)
    return _reduce(op, name, flags.astype(np.float32), axis, keepdims) > 0.5 if axes_of(axis, flags.rank) else flags


any_, all_ = functools.partial(_truth, "Max"), functools.partial(_truth, "Min")
operation("max", "amax")(functools.partial(_extreme, "Max"))
operation("min", "amin")(functools.partial(_extreme, "Min"))
operation("any")(any_)
operation("all")(all_)


@operation("ptp")
def ptp(op: Builder, x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    return _extreme("Max", op, x, axis, keepdims) - _extreme("Min", op, x, axis, keepdims)


@operation("count_nonzero")
def count_nonzero(op: Builder, x: Value, axis: Any = None) -> Value:
    return sum_(op, x.astype(bool), axis)


@operation("var")
def var(op: Builder, x: Any, axis: Any = None, keepdims: bool = False) -> Value:
    centred = floating(op, x) - mean(op, x, axis, keepdims=True)
    return mean(op, centred * centred, axis, keepdims)


@operation("std")
def std(op: Builder, x: Any, axis: Any = None, keepdims: bool = False) -> Value:
    return op.Sqrt(var(op, x, axis, keepdims))


@operation("moments")
def moments(
    op: Builder, x: Value, axes: Any, keepdims: bool = False, synchronized: bool = False
) -> tuple[Value, Value]:
    return mean(op, x, axes, keepdims), var(op, x, axes, keepdims)


@operation("average")
def average(op: Builder, x: Value, axis: Any = None, weights: Any = None) -> Value:
    if weights is None:
        return mean(op, x, axis)
    x, weights = promote(op, floating(op, x), weights)
    if weights.rank < x.rank:
        weights = weights[(..., *[None] * (x.rank - 1 - axis_of(axis, x.rank)))]
    return sum_(op, x * weights, axis) / sum_(op, op.Expand(weights, op.Shape(x)), axis)


@operation("logsumexp")
def logsumexp(op: Builder, x: Any, axis: Any = None, keepdims: bool = False) -> Value:
    return _reduce(op, "LogSumExp", floating(op, x), axis, keepdims)


@operation("norm")
def norm(op: Builder, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Value:
    x = floating(op, x)
    is_vector = len(axes_of(axis, x.rank)) == 1
    if ord in (None, "fro", "euclidean") or (ord == 2 and is_vector):
        return op.Sqrt(sum_(op, x * x, axis, keepdims))
    if not is_vector:
        raise UnsupportedError(f"the matrix norm ord={ord!r} has no converter")
    if abs(ord) == np.inf:
        return _extreme("Max" if ord > 0 else "Min", op, abs(x), axis, keepdims)
    if ord == 0:
        return sum_(op, x.astype(bool).astype(x.dtype), axis, keepdims)
    return op.Pow(sum_(op, abs(x) ** ord, axis, keepdims), 1 / ord)


def flat_if_none(op: Builder, x: Value, axis: Any) -> tuple[Value, int]:
    return (op.Reshape(x, [-1]), 0) if axis is None else (x, axis_of(axis, x.rank))


def _place(name: str, op: Builder, x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    y, at = flat_if_none(op, _countable(op, x), axis)
    found = op.node(name, y, axis=at, keepdims=int(keepdims))[0].astype(np.int32)
    return op.Reshape(found, [1] * x.rank) if axis is None and keepdims else found


operation("argmax")(functools.partial(_place, "ArgMax"))
operation("argmin")(functools.partial(_place, "ArgMin"))


@operation("cumsum")
def cumsum(op: Builder, x: Any, axis: Any = None, dtype: Any = None) -> Value:
    return op.CumSum(*flat_if_none(op, _countable(op, x, dtype), axis))


@operation("top_k")
def top_k(op: Builder, x: Value, k: Any, sorted: bool = True, is_stable: bool = True) -> tuple[Value, Value]:
    values, places = op.node("TopK", x, integers(op, k))
    return values, places.astype(np.int32)


def _ordered(op: Builder, x: Value, axis: Any) -> list[Value]:
    x, at = flat_if_none(op, x, axis)
    return [y.refine(x.shape) for y in op.node("TopK", x, op.vector(op.size(x, at)), axis=at, largest=0)]


@operation("sort")
def sort(op: Builder, x: Value, axis: Any = -1) -> Value:
    return _ordered(op, x, axis)[0]


@operation("argsort")
def argsort(op: Builder, x: Value, axis: Any = -1) -> Value:
    return _ordered(op, x, axis)[1].astype(np.int32)


@operation("median")
def median(op: Builder, x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    axes = axes_of(axis, x.rank)
    kept = [other for other in range(x.rank) if other not in axes]
    rows = op.Reshape(op.Transpose(floating(op, x), perm=kept + axes), [0] * len(kept) + [-1])
    ordered, count = sort(op, rows), op.size(rows, -1)
    middle = (ordered[..., (count - 1) / 2] + ordered[..., count / 2]) / 2
    return op.Unsqueeze(middle, sorted(axes)) if keepdims else middle
