"""Sparse tensors: coordinates, values and a dense shape."""

import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub_tf.ops.operands import (
    arange,
    filled,
    flat,
    items,
    long,
    positions,
    product,
    reshape,
    scalar,
    size,
    trailing,
)
from onnxhub_tf.ops.reductions import reduce
from onnxhub_tf.ops.scattering import count_bins, row_numbers, scatter, segments
from onnxhub_tf.ops.shapes import unravel_index
from onnxhub_tf.ops.table import converts, rows


def ascending(op: Builder, keys: Value) -> Value:
    """The order that sorts a vector, and keeps that of equal keys."""
    return op.node("TopK", keys, op.Shape(keys), largest=0)[1]


def _at(op: Builder, dense: Value, indices: Value, shape: Value) -> Value:
    return op.GatherND(op.Expand(dense, shape), indices)


rows(
    {
        "SparseTensorDenseAdd": lambda op, indices, values, shape, dense: scatter("add", op, dense, indices, values),
        "SparseDenseCwiseAdd": lambda op, indices, values, shape, dense: values + _at(op, dense, indices, shape),
        "SparseDenseCwiseMul": lambda op, indices, values, shape, dense: values * _at(op, dense, indices, shape),
        "SparseDenseCwiseDiv": lambda op, indices, values, shape, dense: values / _at(op, dense, indices, shape),
    }
)


@converts("SparseToDense")
def sparse_to_dense(op: Builder, indices: Value, shape: Value, values: Value, default: Value) -> Value:
    indices = trailing(indices, 2)
    places = row_numbers(indices, items(shape))
    dense = op.Expand(scalar(default), op.vector(product(items(shape))))
    return reshape(op.ScatterElements(dense, places, op.Expand(values, op.Shape(places))), shape)


@converts("SparseReduceSum")
def sparse_reduce_sum(
    op: Builder, indices: Value, values: Value, shape: Value, axes: Value, *, keep_dims: bool
) -> Value:
    dense = scatter("add", op, op.full(shape, 0, values.dtype), indices, values)
    return reduce("ReduceSum", op, dense, axes, keep_dims=keep_dims)


@converts("SparseReshape")
def sparse_reshape(op: Builder, indices: Value, shape: Value, wanted: Value) -> list[Value]:
    rest = op.ReduceProd(shape, keepdims=0) / op.Max(abs(op.ReduceProd(wanted, keepdims=0)), 1)
    new_shape = op.Where(wanted < 0, rest, wanted)
    coordinates = unravel_index(op, row_numbers(indices, items(shape)), op.Max(new_shape, 1))
    return [op.Transpose(coordinates, perm=[1, 0]), new_shape]


@converts("SparseReorder")
def sparse_reorder(op: Builder, indices: Value, values: Value, shape: Value) -> list[Value]:
    order = ascending(op, row_numbers(indices, items(shape)))
    return [op.Gather(indices, order), op.Gather(values, order)]


@converts("SparseFillEmptyRows")
def sparse_fill_empty_rows(op: Builder, indices: Value, values: Value, shape: Value, default: Value) -> list[Value]:
    row = indices[:, 0]
    is_empty = op.Equal(segments("add", op, filled(row, 1), row, shape[0]), 0)
    missing = positions(is_empty)
    added = missing[:, None] * long(op.Equal(arange(op, size(shape, 0)), 0))
    all_indices = op.Concat(indices, added, axis=0)
    all_values = op.Concat(values, op.Expand(default, op.Shape(missing)), axis=0)
    order = ascending(op, all_indices[:, 0])
    new_places = op.ScatterElements(order, order, arange(op, size(order, 0)))[: size(row, 0)]
    return [op.Gather(all_indices, order), op.Gather(all_values, order), is_empty, new_places]


@converts("SparseTensorDenseMatMul")
def sparse_dense_matmul(
    op: Builder, indices: Value, values: Value, shape: Value, dense: Value, *, adjoint_a: bool, adjoint_b: bool
) -> Value:
    dense = op.Transpose(dense, perm=[1, 0]) if adjoint_b else dense
    terms = values[:, None] * op.Gather(dense, indices[:, int(not adjoint_a)])
    return segments("add", op, terms, indices[:, int(adjoint_a)], shape[int(adjoint_a)])


@converts("SparseBincount")
def sparse_bincount(
    op: Builder, indices: Value, values: Value, shape: Value, bins: Value, weights: Value, *, binary_output: bool
) -> Value:
    if len(items(shape)) == 1:
        return count_bins(op, values, weights, bins, 0, 1, binary_output)[0]
    return count_bins(op, values, weights, bins, indices[:, 0], shape[0], binary_output)


@converts("SparseSlice")
def sparse_slice(op: Builder, indices: Value, values: Value, shape: Value, start: Value, lengths: Value) -> list[Value]:
    outside = ((indices < start) | (indices >= start + lengths)).astype(np.int32)
    kept = positions(op.Equal(flat(op.ReduceSum(outside, [1])), 0))
    return [op.Gather(indices, kept) - start, op.Gather(values, kept), op.Max(op.Min(lengths, shape - start), 0)]
