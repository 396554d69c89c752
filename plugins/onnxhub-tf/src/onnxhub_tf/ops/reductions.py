"""Reductions, running totals and ranks."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from onnxhub.ir import Builder, Step, Value
from onnxhub.maths import count_reached, log1p, with_nan
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.operands import (
    filled,
    flat,
    is_integer,
    known_axis,
    known_int,
    long,
    move_axis,
    size,
    sizes,
    summed,
    widened,
)
from onnxhub_tf.ops.table import converts, rows


def reduce(name: str, op: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    """No axes means no reduction, where ONNX would reduce them all."""
    if widened(x) is not x:
        return reduce(name, op, widened(x), axes, keep_dims=keep_dims).astype(x.dtype)
    if axes.const is None:
        result = op.node(name, x, long(flat(axes)), keepdims=keep_dims, noop_with_empty_axes=1)[0]
        count = flat(axes).dims[0]
        if x.shape is not None and isinstance(count, int):
            result.refine((None,) * (x.rank - count * (not keep_dims)))
        return result
    chosen = axes.const.ravel() % max(x.rank, 1) if x.shape is not None else axes.const.ravel()
    return op.node(name, x, np.unique(chosen).astype(np.int64), keepdims=keep_dims)[0] if chosen.size else x


@converts("Sum", linear=True)
def sum_(op: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    return reduce("ReduceSum", op, x, axes, keep_dims=keep_dims)


def extreme(name: str, op: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    total = partial(reduce, "ReduceSum", op, axes=axes, keep_dims=keep_dims)
    return with_nan(reduce(name, op, x, axes, keep_dims=keep_dims), x, total)


rows(
    {"Max": partial(extreme, "ReduceMax"), "Min": partial(extreme, "ReduceMin"), "Prod": partial(reduce, "ReduceProd")}
)


@converts("Mean", linear=True)
def mean(op: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    count = op.ReduceProd(op.Gather(op.Shape(x), long(flat(axes))), keepdims=0)
    if not is_integer(x):
        average = reduce("ReduceMean", op, x, axes, keep_dims=keep_dims)
        # The runtime's mean of nothing is 0.
        return average if count.const is not None and count.const else op.Where(count > 0, average, math.nan)
    terms = x if x.dtype == np.uint64 else long(x)
    return (sum_(op, terms, axes, keep_dims=keep_dims) / op.Max(count, 1).astype(terms.dtype)).astype(x.dtype)


@converts("Any")
def any_(op: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    return reduce("ReduceSum", op, x.astype(np.float32), axes, keep_dims=keep_dims) > 0


@converts("EuclideanNorm")
def euclidean_norm(op: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    squares = reduce("ReduceSum", op, x * x, axes, keep_dims=keep_dims)
    return op.Sqrt(squares.astype(np.float64) if is_integer(x) else squares).astype(x.dtype)


def best(name: str, op: Builder, x: Value, axis: Value, *, output_type: DType) -> Value:
    scores = x.astype(np.int32) if x.dtype == bool else x
    if x.dtype.kind == "f":
        # TensorFlow passes over a NaN, where the runtime keeps one that comes first.
        scores = op.Where(op.IsNaN(x), -math.inf if name == "ArgMax" else math.inf, x)
    chosen = known_int(axis, "axis") if x.shape is None else known_axis(axis, x.rank)
    return op.node(name, scores, axis=chosen, keepdims=0)[0].astype(output_type)


rows({name: partial(best, name) for name in ("ArgMax", "ArgMin")}, note="constant axis")


@converts("Cumsum", linear=True)
def cumsum(op: Builder, x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return op.CumSum(widened(x), axis, exclusive=exclusive, reverse=reverse).astype(x.dtype)


def running(
    combine: Callable[[Value, Value], Value], neutral: float, x: Value, axis: Value, exclusive: bool, reverse: bool
) -> Value:
    op, along = x.op, known_axis(axis, x.rank)
    steps = move_axis(x, along, 0)[:: -1 if reverse else 1]

    def turn(total: Value, item: Value) -> Step:
        return Step([updated := combine(total, item)], [updated])

    # The first step, which changes nothing, also keeps the Scan from being empty.
    start = op.full(sizes(steps)[1:], neutral, x.dtype)
    _, totals = op.scan(turn, [start], [op.Concat(start[None], steps, axis=0)])
    totals = (totals[:-1] if exclusive else totals[1:]).refine(steps.shape)
    return move_axis(totals[:: -1 if reverse else 1], 0, along)


def log_add(a: Value, b: Value) -> Value:
    """log(exp(a) + exp(b)), which neither overflows nor minds -inf."""
    op = a.op
    return op.Max(a, b) + log1p(op, op.Exp(op.Where(op.Equal(a, b), 0, -abs(a - b))))


@converts("TopKV2")
def top_k(op: Builder, x: Value, k: Value, *, index_type: DType) -> list[Value]:
    values, indices = op.node("TopK", x, op.vector(k), axis=-1)
    return [values, indices.astype(index_type)]


@converts("NthElement")
def nth_element(op: Builder, x: Value, n: Value, *, reverse: bool) -> Value:
    return op.Gather(op.TopK(x, op.vector(n + 1), axis=-1, largest=reverse), n, axis=-1)


@converts("InTopKV2")
def in_top_k(op: Builder, scores: Value, targets: Value, k: Value | int) -> Value:
    """A tie counts as inside. A target out of range, or a row that is not all finite, is outside."""
    chosen = op.Max(op.Min(long(targets), size(scores, 1) - 1), 0)
    better = summed(long(scores > op.GatherElements(scores, chosen[:, None], axis=1)), [1])
    is_finite = op.Equal(summed(scores * 0, [1]), 0)
    return (better < op.constant(k, np.int64)) & op.Equal(chosen, long(targets)) & is_finite


rows({"InTopK": lambda op, scores, targets, *, k: in_top_k(op, scores, targets, k)})


@converts("LowerBound")
def lower_bound(op: Builder, ordered: Value, x: Value, *, out_type: DType) -> Value:
    return _search(op, ordered, x, op.Less).astype(out_type)


@converts("UpperBound")
def upper_bound(op: Builder, ordered: Value, x: Value, *, out_type: DType) -> Value:
    return _search(op, ordered, x, lambda item, x: ~(x < item)).astype(out_type)


def _search(op: Builder, ordered: Value, x: Value, is_before: Callable[[Value, Value], Value]) -> Value:
    """How many items of each row come before x, by bisection: comparing all pairs would not fit in memory."""
    count = op.constant(size(ordered, 1), np.int64)
    if count.const is not None and count.const <= 32:
        return summed(is_before(ordered[:, None, :], x[:, :, None]).astype(np.int32), [2])

    def halve(index: Value, found: Value, width: Value) -> Step:
        step = (width + 1) / 2
        item = op.GatherElements(ordered, op.Min(found + step, count) - 1, axis=1)
        return Step([op.Where(is_before(item, x), op.Min(found + step, count), found), width / 2], condition=width > 1)

    return op.loop(halve, [filled(long(x), 0), count], condition=count > 0, keeps_shape=True)[0]


@converts("Bucketize")
def bucketize(op: Builder, x: Value, *, boundaries: list[float]) -> Value:
    x = x if x.dtype == np.float64 else x.astype(np.float32)
    return op.Where(op.IsNaN(x), len(boundaries), count_reached(op, x, np.array(boundaries, x.dtype))).astype(np.int32)


@converts("ApproxTopK", note="exact")
def approximate_top_k(
    op: Builder, x: Value, *, k: int, reduction_dimension: int, is_max_k: bool, recall_target: float
) -> list[Value]:
    values, indices = op.node("TopK", x, [k], axis=reduction_dimension, largest=is_max_k)
    return [values, indices.astype(np.int32)]


rows(
    {
        "All": lambda op, x, axes, *, keep_dims: ~any_(op, ~x, axes, keep_dims=keep_dims),
        "L2Loss": lambda op, x: summed(x * x) / 2,
        "Cumprod": lambda op, x, axis, *, exclusive, reverse: running(op.Mul, 1, x, axis, exclusive, reverse),
        "CumulativeLogsumexp": lambda op, x, axis, *, exclusive, reverse: running(
            log_add, -math.inf, x, axis, exclusive, reverse
        ),
    }
)
