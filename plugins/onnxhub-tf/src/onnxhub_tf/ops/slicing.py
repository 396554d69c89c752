"""Slices and gathers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub_tf.ops.checks import not_negative
from onnxhub_tf.ops.operands import (
    END,
    Size,
    arange,
    flat,
    items,
    known_axis,
    long,
    move_axis,
    reshape,
    size,
)
from onnxhub_tf.ops.table import converts


@dataclass(frozen=True)
class SliceMasks:
    """Bit i of each says how to read item i of a strided slice's bounds."""

    begin: int
    end: int
    ellipsis: int
    new_axis: int
    shrink: int


@converts("StridedSlice", linear=True)
def strided_slice(
    op: Builder,
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Value:
    masks = SliceMasks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return _sliced(op, x, list(zip(items(begin), items(end), items(strides), strict=True)), masks)


def _sliced(op: Builder, x: Value, bounds: Sequence[tuple[Size, Size, Size]], masks: SliceMasks) -> Value:
    ranges, picks, fresh = [], [], []
    axis = place = 0  # in the input, and in the output
    for index, (start, stop, step) in enumerate(bounds):
        bit = 1 << index
        if masks.ellipsis & bit:
            later = sum(not masks.new_axis >> i & 1 for i in range(index + 1, len(bounds)))
            skipped = x.rank - axis - later
            axis, place = axis + skipped, place + skipped
        elif masks.new_axis & bit:
            fresh.append(place)
            place += 1
        elif masks.shrink & bit:
            picks.append((axis, start))
            axis += 1
        else:
            first, last = None if masks.begin & bit else start, None if masks.end & bit else stop
            if first is not None or last is not None or not isinstance(step, int) or step != 1:
                ranges.append((*_ends(op, size(x, axis), first, last, step), axis, step))
            axis, place = axis + 1, place + 1
    if ranges:
        x = op.Slice(x, *(op.vector(*column) for column in zip(*ranges, strict=True)))
    for axis, pick in reversed(picks):
        x = op.Gather(x, pick, axis=axis)
    return op.Unsqueeze(x, fresh) if fresh else x


def _ends(op: Builder, length: Size, start: Size | None, stop: Size | None, step: Size) -> tuple[Size, Size]:
    if isinstance(step, int) and step > 0:
        return 0 if start is None else start, END if stop is None else stop
    backward = op.constant(step, np.int64) < 0
    first = op.Where(backward, -1, 0) if start is None else op.constant(start, np.int64)
    last = op.Where(backward, -END, END) if stop is None else op.constant(stop, np.int64)
    if start is None or (isinstance(start, int) and start >= -1):
        return first, last
    # Going backward from before the first item gives nothing, where ONNX would start at the first.
    return first, op.Where(backward & (first + length < 0), 0, last)


@converts("TensorStridedSliceUpdate", linear=True)
def strided_slice_update(
    op: Builder,
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    update: Value,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Value:
    masks = SliceMasks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    places = reshape(arange(op, op.Size(x)), op.Shape(x))
    chosen = _sliced(op, places, list(zip(items(begin), items(end), items(strides), strict=True)), masks)
    return reshape(op.ScatterElements(flat(x), flat(chosen), flat(op.Expand(update, op.Shape(chosen)))), op.Shape(x))


@converts("XlaDynamicUpdateSlice", linear=True)
def update_slice(op: Builder, x: Value, update: Value, start: Value) -> Value:
    """The start is moved until the update fits."""
    start = op.Max(op.Min(long(start), op.Shape(x) - op.Shape(update)), 0)
    chosen = op.Slice(reshape(arange(op, op.Size(x)), op.Shape(x)), start, start + op.Shape(update))
    return reshape(op.ScatterElements(flat(x), flat(chosen), flat(update)), op.Shape(x))


@converts("Slice", linear=True)
def slice_(op: Builder, x: Value, begin: Value, lengths: Value) -> Value:
    """A length of -1 takes the rest."""
    if not isinstance(begin.dims[0], int) or not isinstance(lengths.dims[0], int):
        return op.Slice(x, long(begin), op.Where(lengths < 0, END, long(begin + lengths)))
    ranges = []
    for axis, (start, length) in enumerate(zip(items(begin), items(lengths), strict=True)):
        if isinstance(length, int):
            stop = END if length < 0 else start + length
        else:
            is_size = length.items is not None and length.items.item() is not None
            stop = length + start if is_size else op.Where(length < 0, END, length + start)
        if not (isinstance(start, int) and isinstance(stop, int) and (start, stop) == (0, END)):
            ranges.append((start, stop, axis))
    return op.Slice(x, *(op.vector(*column) for column in zip(*ranges, strict=True))) if ranges else x


@converts("GatherV2", linear=True, note="constant axis")
def gather(op: Builder, x: Value, indices: Value, axis: Value, *, batch_dims: int = 0) -> Value:
    along = 0 if axis.const is not None and not axis.const.any() else known_axis(axis, x.rank)
    indices = not_negative(indices if indices.dtype == np.int32 else long(indices))
    batch = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    if not batch:
        return op.Gather(x, indices, axis=along)
    if indices.rank == x.rank == batch + 1:
        return op.GatherElements(x, indices, axis=batch)
    picked = op.GatherND(move_axis(x, along, batch), op.Unsqueeze(long(indices), [-1]), batch_dims=batch)
    # The axes that stood between the batch and the gathered axis go back in front of the indices' own.
    between = range(indices.rank, indices.rank + along - batch)
    order = [*range(batch), *between, *range(batch, indices.rank), *range(between.stop, picked.rank)]
    return op.Transpose(picked, perm=order)


@converts("Gather", "ResourceGather", linear=True)
def gather_rows(op: Builder, x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    return gather(op, x, indices, op.constant(batch_dims), batch_dims=batch_dims)


@converts("GatherNd", "ResourceGatherNd", linear=True)
def gather_nd(op: Builder, x: Value, indices: Value) -> Value:
    if indices.dims[-1] == 0:
        return op.Expand(x, op.vector(op.Shape(indices, end=-1), op.Shape(x)))
    return op.GatherND(x, long(not_negative(indices)))


@converts("Where")
def where(op: Builder, x: Value) -> Value:
    return op.Transpose(op.NonZero(x.astype(bool)), perm=[1, 0])


@converts("ToBool")
def to_bool(op: Builder, x: Value) -> Value:
    """A scalar is true unless zero or empty. Any other tensor is true if it has items."""
    if x.shape:
        return op.Size(x) > 0
    return ~op.Equal(x, "") if x.dtype == object else x.astype(bool)
