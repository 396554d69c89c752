"""Scatters, segment reductions and counts."""

from collections.abc import Callable
from functools import partial

import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub.maths import with_nan
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.checks import not_negative
from onnxhub_tf.ops.operands import (
    Size,
    arange,
    filled,
    fixed_dim,
    flat,
    largest,
    limits,
    long,
    positions,
    product,
    reshape,
    scalar,
    size,
    sizes,
    trailing,
    zero_of,
)
from onnxhub_tf.ops.table import converts, rows


def scatter_rows(base: Value, places: Value, updates: Value, reduction: str = "none") -> Value:
    """Puts row i of the updates at row places[i]. ScatterND's threads would race where places repeat."""
    op = base.op
    if base.dtype == np.float16 and reduction != "none":  # the runtime loads that, and fails when it runs
        return scatter_rows(base.astype(np.float32), places, updates.astype(np.float32), reduction).astype(base.dtype)
    spread = op.Expand(trailing(long(places), updates.rank), op.Shape(updates)) if updates.rank > 1 else long(places)
    return op.ScatterElements(base, spread, updates, axis=0, reduction=reduction)


def row_numbers(indices: Value, dims: list[Size]) -> Value:
    """Coordinates along the last axis, as positions in a flattened tensor of these dims."""
    number = long(indices)[..., 0]
    for axis, dim in enumerate(dims[1:], 1):
        number = number * dim + long(indices)[..., axis]
    return number


def scatter(reduction: str, op: Builder, x: Value, indices: Value, updates: Value) -> Value:
    indices = indices[:, None] if indices.rank == 1 and updates.rank == x.rank else indices
    depth, dims = fixed_dim(indices, -1, "index depth"), sizes(x)
    places = flat(row_numbers(not_negative(indices), dims[:depth]))
    base = reshape(x, [product(dims[:depth]), *dims[depth:]])
    reduction = "max" if reduction == "add" and x.dtype == bool else reduction
    return reshape(scatter_rows(base, places, reshape(updates, [size(places, 0), *dims[depth:]]), reduction), dims)


rows(
    {
        "TensorScatterUpdate": partial(scatter, "none"),
        "TensorScatterAdd ScatterNdNonAliasingAdd": partial(scatter, "add"),
        "TensorScatterSub": lambda op, x, indices, updates: scatter("add", op, x, indices, 0 - updates),
        "ScatterNd": lambda op, at, x, shape: scatter(
            "add", op, op.full(long(shape), zero_of(x.dtype), x.dtype), at, x
        ),
        "InplaceUpdate": lambda op, x, places, updates: scatter_rows(x, places, updates),
        "InplaceAdd": lambda op, x, places, updates: scatter_rows(x, places, updates, "add"),
        "InplaceSub": lambda op, x, places, updates: scatter_rows(x, places, 0 - updates, "add"),
    },
    linear=True,
)
rows({"TensorScatterMax": partial(scatter, "max"), "TensorScatterMin": partial(scatter, "min")})

REDUCTIONS = {"Sum": "add", "Prod": "mul", "Max": "max", "Min": "min"}


def segments(reduction: str, op: Builder, x: Value, ids: Value, count: Value) -> Value:
    """An empty segment holds the reduction's neutral value. Rows with a negative id go to a spare segment."""
    if x.shape is None or ids.shape is None:
        return _as_matrix(partial(segments, reduction), op, x, ids, count)
    count, dims = scalar(long(count)), sizes(x)[ids.rank :]
    neutral = {"add": 0, "mul": 1, "max": limits(x.dtype)[0], "min": limits(x.dtype)[1]}[reduction]
    places = flat(long(ids))
    x = x if ids.rank == 1 else reshape(x, [size(places, 0), *dims])
    base = op.full([count + 1, *dims], neutral, x.dtype)
    places = op.Where(places < 0, count, places)
    reduced = scatter_rows(base, places, x, reduction)
    if reduction in ("max", "min"):
        reduced = with_nan(reduced, x, lambda terms: scatter_rows(filled(base, 0), places, terms, "add"))
    return reduced[:count]


def _as_matrix(reduce: Callable[..., Value], op: Builder, x: Value, ids: Value, count: Value | None) -> Value:
    """For operands of unknown rank: reduces a matrix with one row for each id, and then restores the other axes."""
    inner = op.Shape(x)[op.Size(op.Shape(ids)) :]
    matrix = reshape(x, [op.Size(ids), op.ReduceProd(inner, keepdims=0)]).refine((None, None))
    reduced = reduce(op, matrix, flat(ids), count)
    return reshape(reduced, op.Concat(op.Shape(reduced)[:1], inner, axis=0))


def _lengths(op: Builder, x: Value, ids: Value, count: Value) -> Value:
    return trailing(segments("add", op, filled(long(ids), 1), ids, count), x.rank)


def sorted_segments(kind: str, op: Builder, x: Value, ids: Value, count: Value | None = None) -> Value:
    """Here an empty segment gives 0, or 1 for a product."""
    if x.shape is None or ids.shape is None:
        return _as_matrix(partial(sorted_segments, kind), op, x, ids, count)
    ids = not_negative(ids)
    count = largest(ids, -1) + 1 if count is None else count
    total = segments(REDUCTIONS.get(kind, "add"), op, x, ids, count)
    if kind in ("Max", "Min"):
        return op.Where(_lengths(op, x, ids, count) > 0, total, 0)
    if kind in ("Mean", "SqrtN"):
        divisor = op.Max(_lengths(op, x, ids, count), 1).astype(x.dtype)
        return total / (divisor if kind == "Mean" else op.Sqrt(divisor))
    return total


def sparse_segments(kind: str, op: Builder, x: Value, indices: Value, ids: Value, count: Value | None = None) -> Value:
    return sorted_segments(kind, op, op.Gather(x, not_negative(indices)), ids, count)


rows({f"UnsortedSegment{kind} Segment{kind}V2": partial(segments, name) for kind, name in REDUCTIONS.items()})
rows({f"Segment{kind}": partial(sorted_segments, kind) for kind in (*REDUCTIONS, "Mean")})
rows(
    {
        f"SparseSegment{kind} SparseSegment{kind}WithNumSegments": partial(sparse_segments, kind)
        for kind in ("Sum", "Mean", "SqrtN")
    }
)


def amounts_of(op: Builder, values: Value, weights: Value, binary: bool) -> Value:
    """What each of a vector's values counts for. No weights count as ones."""
    ones = op.full(op.Shape(values), 1, weights.dtype)
    return ones if binary else op.Concat(flat(weights), ones, axis=0)[: size(values, 0)]


def rows_of(op: Builder, matrix: Value) -> Value:
    """The row of each item, as a vector."""
    return flat(op.Expand(arange(op, size(matrix, 0))[:, None], op.Shape(matrix)))


def count_bins(
    op: Builder, values: Value, weights: Value, bins: Value, row: Value | int, row_count: Size, binary: bool
) -> Value:
    """A [rows, bins] table of the weights of a vector of values."""
    values, bins = long(values), scalar(long(bins))
    amounts = amounts_of(op, values, weights, binary)
    places = op.Where((values < bins) & (values >= 0), row * bins + values, -1)
    table = reshape(segments("add", op, amounts, places, bins * row_count), [row_count, bins])
    return op.Min(table, 1) if binary else table


@converts("DenseBincount")
def dense_bincount(op: Builder, x: Value, bins: Value, weights: Value, *, binary_output: bool) -> Value:
    x = not_negative(x)
    if x.rank < 2:
        return count_bins(op, flat(x), weights, bins, 0, 1, binary_output)[0]
    return count_bins(op, flat(x), weights, bins, rows_of(op, x), size(x, 0), binary_output)


rows({"Bincount": lambda op, x, bins, weights: dense_bincount(op, flat(x), bins, weights, binary_output=False)})


@converts("HistogramFixedWidth")
def histogram(op: Builder, x: Value, bounds: Value, bins: Value, *, dtype: DType) -> Value:
    low, high, count = bounds[0].astype(np.float64), bounds[1].astype(np.float64), bins.astype(np.float64)
    above = op.Max(flat(x), bounds[0]).astype(np.float64) - low
    places = long(op.Min(above / (high / count - low / count), count - 1))
    return segments("add", op, filled(places, 1), places, bins).astype(dtype)


@converts("DynamicPartition")
def dynamic_partition(op: Builder, x: Value, parts: Value, *, num_partitions: int) -> list[Value]:
    x = reshape(x, [op.Size(parts), *sizes(x)[parts.rank :]])
    return [op.Gather(x, positions(op.Equal(flat(not_negative(parts)), part))) for part in range(num_partitions)]


@converts("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(op: Builder, *inputs: Value) -> Value:
    indices, parts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    dims = sizes(parts[0])[indices[0].rank :]
    places = not_negative(op.Concat(*map(flat, indices), axis=0))
    data = op.Concat(*(reshape(x, [op.Size(at), *dims]) for at, x in zip(indices, parts, strict=True)), axis=0)
    if places.const is not None and set(places.const.tolist()) == set(range(places.const.max(initial=-1) + 1)):
        # As a gather it folds, which the shapes that older graphs stitch together rely on.
        last = {place: row for row, place in enumerate(places.const.tolist())}
        return op.Gather(data, np.array([last[place] for place in range(len(last))], np.int64))
    return scatter_rows(op.full([largest(places, -1) + 1, *dims], zero_of(data.dtype), data.dtype), places, data)
