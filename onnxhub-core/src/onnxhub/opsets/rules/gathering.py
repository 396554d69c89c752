"""Ops that read by index. Before opset 11 an index cannot be negative, and only plain Gather exists."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, TensorType, Value
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.table import ALWAYS, lowering


def along(op: Lowerer, size: Value, axis: int, rank: int) -> Value:
    """0, 1, 2 and so on along one axis of a tensor of this rank."""
    counter = op.Range(0, size, 1)
    return op.Unsqueeze(counter, list(range(1, rank - axis))) if axis < rank - 1 else counter


def offsets(op: Lowerer, x: Value, coordinates: Sequence[Value]) -> Value:
    """Places in `x` with its leading axes flattened, one axis for each coordinate."""
    total = coordinates[0]
    for axis, coordinate in enumerate(coordinates[1:], 1):
        total = total * op.size(x, axis) + coordinate
    return total


def coordinates_of(op: Lowerer, x: Value, indices: Value, first: int = 0) -> list[Value]:
    """The last axis of GatherND's or ScatterND's indices, taken apart."""
    if not isinstance(depth := indices.dims[-1], int):
        raise UnsupportedError(f"{op.name} with an index of unknown length is not available")
    return [op.wrapped(indices[..., index], op.size(x, first + index)) for index in range(depth)]


def merged(op: Lowerer, x: Value, count: int) -> Value:
    """`x` with its first `count` axes as one."""
    return op.Reshape(x, op.vector(-1, op.Shape(x)[count:])) if count > 1 else x


@lowering("Gather", below=11)
def gather(op: Lowerer, x: Value, indices: Value, axis: int = 0) -> Value:
    return op.take(x, op.wrapped(indices, op.size(x, axis)), axis)


@lowering("GatherElements", below=11)
def gather_elements(op: Lowerer, x: Value, indices: Value, axis: int = 0) -> Value:
    axis %= x.rank
    chosen = op.wrapped(indices, op.size(x, axis))
    coordinates = [chosen if i == axis else along(op, op.size(indices, i), i, x.rank) for i in range(x.rank)]
    return op.take(op.Reshape(x, [-1]), offsets(op, x, coordinates), 0)


@lowering("GatherND", below=12)
def gather_nd(op: Lowerer, x: Value, indices: Value, batch_dims: int = 0) -> Any:
    if op.plan.opset == 11 and not batch_dims:
        return NotImplemented
    batches = [along(op, op.size(x, axis), axis, indices.rank - 1) for axis in range(batch_dims)]
    coordinates = [*batches, *coordinates_of(op, x, indices, batch_dims)]
    return op.take(merged(op, x, len(coordinates)), offsets(op, x, coordinates), 0)


@lowering("OneHot", below=ALWAYS)
def one_hot(op: Lowerer, indices: Value, depth: Value, values: Value, axis: int = -1) -> Value:
    """Runtimes have kernels for a few of the hundreds of type triples only."""
    depth, axis = op.Reshape(depth.astype(np.int64), []), axis % (indices.rank + 1)
    indices, dtype = indices.astype(np.int64), np.dtype(np.int64) if values.dtype.kind in "iu" else values.dtype
    if op.runs("OneHot", dtype) and (dtype == np.int64 or not op.plan.has("integer OneHot")):
        indices = indices if op.plan.opset >= 11 else op.wrapped(indices, depth)
        if op.plan.opset < 11:  # what is still negative must be out of range, and is undefined
            indices = op.Where(indices < 0, depth, indices)
        result = [TensorType(dtype, op.results[0].shape)]
        return op.old("OneHot", indices, op.vector(depth), values.astype(dtype), axis=axis, outputs=result)[0].astype(
            values.dtype
        )
    hot = op.Equal(op.Unsqueeze(op.wrapped(indices, depth), [axis]), along(op, depth, axis, indices.rank + 1))
    return op.take(values, hot.astype(np.int64), 0)


@lowering("Trilu", below=14, stands_in=True)
def trilu(op: Lowerer, x: Value, k: Value | None = None, upper: int = 1) -> Value:
    diagonal = op.Range(0, op.size(x, -1), 1) - op.Range(0, op.size(x, -2), 1)[:, None]
    shift = 0 if k is None else op.Reshape(k, [])
    return op.Where(
        diagonal >= shift if upper else diagonal <= shift, x, op.constant("" if x.dtype == STRING else 0, x.dtype)
    )


@lowering("EyeLike", below=9, stands_in=True)
def eye_like(op: Lowerer, x: Value, k: int = 0, dtype: int = 0) -> Value:
    return op.Equal(op.Range(0, op.size(x, 1), 1), op.Range(0, op.size(x, 0), 1)[:, None] + k).astype(
        op.results[0].dtype
    )


@lowering("ReverseSequence", below=10, stands_in=True)
def reverse_sequence(op: Lowerer, x: Value, lengths: Value, batch_axis: int = 1, time_axis: int = 0) -> Value:
    time, batch = along(op, op.size(x, time_axis), time_axis, 2), along(op, op.size(x, batch_axis), batch_axis, 2)
    ends = lengths if batch_axis else lengths[:, None]
    source = op.Where(time < ends, ends - 1 - time, time)
    return op.take(merged(op, x, 2), offsets(op, x, [source, batch] if batch_axis else [batch, source]), 0)


@lowering("NonZero", below=0, stands_in=True)
def non_zero(op: Lowerer, x: Value) -> Any:
    return op.NonZero(x.astype(bool)) if x.dtype.kind in "iuf" else NotImplemented
