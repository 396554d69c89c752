"""Ragged tensors: flat values, and the splits between their rows."""

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.operands import (
    Size,
    arange,
    filled,
    is_integer,
    items,
    largest,
    long,
    positions,
    product,
    reshape,
    scalar,
    size,
    sizes,
)
from onnxhub_tf.ops.scattering import count_bins, scatter_rows, segments
from onnxhub_tf.ops.table import converts


def splits_of(op: Builder, lengths: Value) -> Value:
    return op.CumSum(op.Concat([0], long(lengths), axis=0), 0)


def places_of(op: Builder, splits: Value) -> tuple[Value, Value]:
    """The row and the column of each value."""
    splits = long(splits)
    ends = splits[1:]
    row = op.CumSum(segments("add", op, filled(ends, 1), ends, splits[-1] + 1), 0)[:-1]
    return row, arange(op, splits[-1]) - op.Gather(splits, row)


@converts("RaggedRange")
def ragged_range(op: Builder, starts: Value, limits: Value, steps: Value, *, Tsplits: DType) -> list[Value]:
    span = op.Reshape((limits - starts) * op.Sign(steps), [-1])
    counts = (span + abs(steps) - 1) / abs(steps) if is_integer(span) else op.Ceil(span / abs(steps))
    splits = splits_of(op, op.Max(long(counts), 0))
    row, column = places_of(op, splits)
    first, step = (op.Gather(op.Expand(x, op.Shape(span)), row) for x in (starts, steps))
    return [splits.astype(Tsplits), first + column.astype(first.dtype) * step]


@converts("RaggedGather")
def ragged_gather(op: Builder, *inputs: Value) -> list[Value]:
    *levels, values, indices = inputs
    # The indices' own inner axes become rows of equal length.
    dims, dtype = sizes(indices), levels[0].dtype
    results = [arange(op, product(dims[:axis]) + 1) * dims[axis] for axis in range(1, indices.rank)]
    chosen = op.Reshape(long(indices), [-1])
    for splits in map(long, levels):
        starts = op.Gather(splits, chosen)
        results.append(splits_of(op, op.Gather(splits, chosen + 1) - starts))
        row, column = places_of(op, results[-1])
        chosen = op.Gather(starts, row) + column
    return [*(splits.astype(dtype) for splits in results), op.Gather(values, chosen)]


def _coordinates(op: Builder, levels: list[Value]) -> tuple[list[Value], list[Size]]:
    """Each value's place along every ragged axis, and the dims that hold them all."""
    count = size(levels[0], 0) - 1
    coordinates, dims = [arange(op, count)], [count]
    for splits in levels:
        row, column = places_of(op, splits)
        coordinates = [*(op.Gather(outer, row) for outer in coordinates), column]
        dims.append(largest(splits[1:] - splits[:-1], 0))
    return coordinates, dims


@converts("RaggedTensorToSparse")
def ragged_to_sparse(op: Builder, *inputs: Value) -> list[Value]:
    *levels, values = inputs
    inner = sizes(values)[1:]
    even = [arange(op, product(sizes(values)[: axis + 1]) + 1) * dim for axis, dim in enumerate(inner)]
    coordinates, dims = _coordinates(op, [*levels, *even])
    indices = op.Concat(*(coordinate[:, None] for coordinate in coordinates), axis=1)
    return [indices, op.Reshape(values, [-1]), op.vector(*dims[: len(levels) + 1], *inner)]


@converts("RaggedTensorToTensor")
def ragged_to_tensor(
    op: Builder, shape: Value, values: Value, default: Value, *partitions: Value, row_partition_types: list[str]
) -> Value:
    levels: list[Value] = []
    count: Size = 0
    for kind, partition in zip(row_partition_types, partitions, strict=True):
        if kind == "FIRST_DIM_SIZE":
            count = scalar(long(partition))
        elif kind == "VALUE_ROWIDS":
            lengths = segments("add", op, filled(long(partition), 1), partition, op.constant(count, np.int64))
            levels.append(splits_of(op, lengths))
            count = size(partition, 0)
        elif kind == "ROW_SPLITS":
            levels.append(partition)
            count = long(partition)[-1]
        else:
            raise UnsupportedError(f"its rows are partitioned by {kind}, which has no converter")
    coordinates, needed = _coordinates(op, levels)
    dims = [*needed, *sizes(values)[1:]]
    for axis, wanted in enumerate(items(shape)[: len(needed)] if shape.rank else []):
        if isinstance(wanted, Value):
            dims[axis] = op.Where(wanted < 0, dims[axis], wanted)
        elif wanted >= 0:
            dims[axis] = wanted
    outer, inner = dims[: len(needed)], dims[len(needed) :]
    place, fits = coordinates[0], coordinates[0] < outer[0]
    for coordinate, dim in zip(coordinates[1:], outer[1:], strict=True):
        place, fits = place * dim + coordinate, fits & (coordinate < dim)
    kept = positions(fits)
    values = op.Gather(values, kept)
    dense = op.Expand(default, op.vector(product(outer), *inner))
    return reshape(scatter_rows(dense, op.Gather(place, kept), values), dims)


@converts("RaggedBincount")
def ragged_bincount(
    op: Builder, splits: Value, values: Value, bins: Value, weights: Value, *, binary_output: bool
) -> Value:
    return count_bins(op, values, weights, bins, places_of(op, splits)[0], size(splits, 0) - 1, binary_output)
