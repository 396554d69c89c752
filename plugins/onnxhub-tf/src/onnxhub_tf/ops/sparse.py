"""Sparse tensors: coordinates, values and a dense shape."""

from functools import partial
from typing import NamedTuple

import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub_tf.ops.operands import (
    arange,
    filled,
    flat,
    items,
    known_ints,
    largest,
    long,
    positions,
    product,
    reshape,
    scalar,
    size,
    summed,
    trailing,
)
from onnxhub_tf.ops.ragged import places_of, splits_of
from onnxhub_tf.ops.scattering import amounts_of, count_bins, row_numbers, rows_of, scatter, segments
from onnxhub_tf.ops.shapes import unravel_index
from onnxhub_tf.ops.table import converts, rows


def ascending(op: Builder, keys: Value) -> Value:
    """The order that sorts a vector, and keeps that of equal keys."""
    return op.node("TopK", keys, op.Shape(keys), largest=0)[1]


def packed_left(op: Builder, x: Value, kept: Value) -> list[Value]:
    """The kept items of a matrix as a sparse one, with no gaps in its rows."""
    places, counts = op.Transpose(op.NonZero(kept), perm=[1, 0]), op.CumSum(long(kept), 1)
    indices = op.Concat(places[:, :1], op.GatherND(counts, places)[:, None] - 1, axis=1)
    return [indices, op.GatherND(x, places), op.vector(size(x, 0), largest(counts, 0))]


def _distinct(op: Builder, indices: Value, shape: Value) -> tuple[Value, Value]:
    """The coordinates in order and without repeats, and where each of the given ones stands among them."""
    _, first, places = op.node("Unique", row_numbers(indices, items(shape)), outputs=3)
    return op.Gather(indices, first.refine((None,))), places.refine((None,))


def _combined(reduction: str, op: Builder, indices: Value, values: Value, shape: Value) -> list[Value]:
    indices, places = _distinct(op, indices, shape)
    return [indices, segments(reduction, op, values, places, op.size(indices, 0))]


def _where(op: Builder, kept: Value, *parts: Value) -> list[Value]:
    return [op.Gather(part, positions(kept)) for part in parts]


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


def _reduced(reduction: str, op: Builder, *inputs: Value, keep_dims: bool) -> list[Value]:
    """Only the items that are there take part."""
    indices, values, shape, axes = inputs
    rank = len(items(shape))
    stays = ~np.isin(np.arange(rank), [axis % rank for axis in known_ints(axes, "axis")])
    indices, values = _combined(reduction, op, indices * stays.astype(np.int64), values, shape)
    kept = np.flatnonzero(stays | keep_dims)
    return [indices[:, kept], values, op.Where(stays, shape, 1)[kept]]


def _reduced_to_dense(reduction: str, op: Builder, *inputs: Value, keep_dims: bool) -> Value:
    indices, values, shape = _reduced(reduction, op, *inputs, keep_dims=keep_dims)
    return (
        summed(values)
        if shape.dims == (0,)
        else sparse_to_dense(op, indices, shape, values, op.constant(0, values.dtype))
    )


for _name, _reduction in (("Sum", "add"), ("Max", "max")):
    converts(f"SparseReduce{_name}", note="constant axes")(partial(_reduced_to_dense, _reduction))
    converts(f"SparseReduce{_name}Sparse", note="constant axes")(partial(_reduced, _reduction))


def _aligned(op: Builder, *inputs: Value) -> list[Value]:
    """The coordinates that either of two tensors has, each one's values there, and whether both have them."""
    a, a_values, shape, b, b_values, _ = inputs
    indices, places = _distinct(op, op.Concat(a, b, axis=0), shape)
    parts = (a_values, places[: size(a, 0)]), (b_values, places[size(a, 0) :]), (filled(places, 1), places)
    first, second, counts = (segments("add", op, values, at, op.size(indices, 0)) for values, at in parts)
    return [indices, first, second, counts > 1]


@converts("SparseAdd")
def sparse_add(op: Builder, *inputs: Value) -> list[Value]:
    """A sum below the threshold is left out."""
    indices, a, b, is_shared = _aligned(op, *inputs[:6])
    return [*_where(op, ~is_shared | (abs(a + b) >= inputs[6]), indices, a + b), inputs[2]]


def _extreme(name: str, op: Builder, *inputs: Value) -> list[Value]:
    indices, a, b, _ = _aligned(op, *inputs)
    return [indices, *op.node(name, a, b)]


rows({"SparseSparseMaximum": partial(_extreme, "Max"), "SparseSparseMinimum": partial(_extreme, "Min")})


@converts("SparseSoftmax")
def sparse_softmax(op: Builder, indices: Value, values: Value, shape: Value) -> Value:
    """The results come in the order of their coordinates."""
    indices, values = sparse_reorder(op, indices, values, shape)
    groups, row = _distinct(op, indices[:, :-1], shape[:-1])
    powers = op.Exp(values - segments("max", op, values, row, op.size(groups, 0))[row])
    return powers / segments("add", op, powers, row, op.size(groups, 0))[row]


@converts("SparseConcat")
def sparse_concat(op: Builder, *inputs: Value, concat_dim: int, N: int) -> list[Value]:
    indices, values, shapes = (inputs[start : start + N] for start in (0, N, 2 * N))
    along = np.eye(len(items(shapes[0])), dtype=np.int64)[concat_dim]
    moved, shape = [indices[0]], shapes[0]
    for part, own in zip(indices[1:], shapes[1:], strict=True):
        moved.append(part + shape * along)
        shape = shape + own * along
    return [*sparse_reorder(op, op.Concat(*moved, axis=0), op.Concat(*values, axis=0), shape), shape]


@converts("SparseReshape")
def sparse_reshape(op: Builder, indices: Value, shape: Value, wanted: Value) -> list[Value]:
    rest = op.ReduceProd(shape, keepdims=0) / op.Max(abs(op.ReduceProd(wanted, keepdims=0)), 1)
    new_shape = op.Where(wanted < 0, rest, wanted)
    if all(x.shape and isinstance(x.shape[0], int) for x in (shape, wanted)):
        coordinates = unravel_index(op, row_numbers(indices, items(shape)), new_shape)
        return [op.Transpose(coordinates, perm=[1, 0]), new_shape]
    numbers = summed(indices.refine((None, None)) * _strides(op, shape), [1], keep=True)
    return [op.Mod(numbers / _strides(op, new_shape), op.Max(new_shape, 1)), new_shape]


def _strides(op: Builder, shape: Value) -> Value:
    """For each axis of a shape of any length: the product of the later ones."""
    axes = arange(op, op.size(shape.refine((None,)), 0))
    later = op.Where(axes[:, None] < axes[None, :], op.Max(shape, 1), 1)
    return op.ReduceProd(later, [1], keepdims=0)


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


@converts("SparseSplit")
def sparse_split(
    op: Builder, axis: Value, indices: Value, values: Value, shape: Value, *, num_split: int
) -> list[Value]:
    """The first parts are one longer, where the length does not divide."""
    along = op.Gather(np.eye(len(items(shape)), dtype=np.int64), axis)
    length, parts = shape[axis], []
    for index in range(num_split):
        start, stop = (length / num_split * i + op.Min(op.Mod(length, num_split), i) for i in (index, index + 1))
        parts.append(sparse_slice(op, indices, values, shape, along * start, shape + along * (stop - start - length)))
    return [part for kind in zip(*parts, strict=True) for part in kind]


def _counted(
    op: Builder, row: Value | None, count: Value, values: Value, weights: Value, binary: bool, least: int, most: int
) -> list[Value]:
    """How often each value stands in each row, as a sparse tensor. Without rows it is a vector."""
    values = long(flat(values))
    width = op.Max(largest(values, 0) + 1, least) if most < 0 else op.constant(most)
    indices = values[:, None] if row is None else op.Concat(row[:, None], values[:, None], axis=1)
    shape = op.vector(width) if row is None else op.vector(count, width)
    indices, amounts = _where(op, values < width, indices, amounts_of(op, values, weights, binary))
    return [*_combined("max" if binary else "add", op, indices, amounts, shape), shape]


@converts("DenseCountSparseOutput")
def count_dense(
    op: Builder, x: Value, weights: Value, *, binary_output: bool, minlength: int, maxlength: int
) -> list[Value]:
    row = rows_of(op, x) if x.rank > 1 else None
    return _counted(op, row, op.size(x, 0), x, weights, binary_output, minlength, maxlength)


@converts("SparseCountSparseOutput")
def count_sparse(op: Builder, *inputs: Value, binary_output: bool, minlength: int, maxlength: int) -> list[Value]:
    indices, values, shape, weights = inputs
    row = indices[:, 0] if len(items(shape)) > 1 else None
    return _counted(op, row, shape[0], values, weights, binary_output, minlength, maxlength)


class SparseMatrix(NamedTuple):
    """What TensorFlow keeps in compressed rows, for the product of two sparse tensors."""

    indices: Value
    values: Value
    shape: Value


@converts("SparseMatrixSparseMatMul", anything=True)
def sparse_sparse_matmul(op: Builder, a: SparseMatrix, b: SparseMatrix) -> SparseMatrix:
    """Each item of `a` meets the row of `b` that its column names."""
    dims = items(b.shape)[:-1]
    row = row_numbers(b.indices, dims)
    lengths = segments("add", op, filled(row, 1), row, op.constant(product(dims)))
    met = row_numbers(op.Concat(a.indices[:, :-2], a.indices[:, -1:], axis=1), dims)
    left, offset = places_of(op, splits_of(op, lengths[met]))
    right, shape = splits_of(op, lengths)[met[left]] + offset, op.vector(a.shape[:-1], b.shape[-1])
    indices = op.Concat(a.indices[left][:, :-1], b.indices[right][:, -1:], axis=1)
    indices, values = _combined("add", op, indices, a.values[left] * b.values[right], shape)
    indices, values = _where(op, ~op.Equal(values, 0), indices, values)
    return SparseMatrix(indices, values, shape)


rows({"SparseTensorToCSRSparseMatrix": lambda op, *parts: SparseMatrix(*parts)})
converts("CSRSparseMatrixToSparseTensor", anything=True)(lambda op, matrix: list(matrix))
