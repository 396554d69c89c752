"""Slicing, gathering and scattering."""

import functools
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_keras.ops.reductions import flat_if_none
from onnxhub_keras.ops.table import axes_of, integers, operation, promote, static, tensor


def _indices(op: Builder, given: Any) -> Value:
    x = tensor(op, given)
    if x.dtype == bool:
        raise UnsupportedError("indexing by a boolean mask has no converter: use ops.where")
    return x if x.dtype in (np.int32, np.int64) else x.astype(np.int64)


def _key(op: Builder, item: Any) -> Any:
    if isinstance(item, dict):  # As Keras 2 saves a slice.
        item = slice(item["start"], item["stop"], item["step"])
    if isinstance(item, slice):
        return slice(item.start, item.stop, static(item.step, "step"))
    return item if item is None or item is ... or isinstance(item, int) else _indices(op, item)


@operation("get_item")
def get_item(op: Builder, x: Any, key: Any) -> Value:
    keys = [_key(op, item) for item in (key if isinstance(key, list | tuple) else [key])]
    picks = [place for place, item in enumerate(keys) if isinstance(item, int | Value)]
    arrays = [item for item in keys if isinstance(item, Value) and item.rank]
    # NumPy pairs such indices up, and moves their axis to the front.
    if len(arrays) > 1 or (arrays and picks[-1] - picks[0] >= len(picks)):
        raise UnsupportedError("indexing by several arrays at once has no converter: use ops.take_along_axis")
    return tensor(op, x)[tuple(keys)]


@operation("take")
def take(op: Builder, x: Any, indices: Any, axis: Any = None) -> Value:
    x, at = flat_if_none(op, tensor(op, x), axis)
    return op.Gather(x, _indices(op, indices), axis=at)


@operation("take_along_axis")
def take_along_axis(op: Builder, x: Any, indices: Any, axis: Any = None) -> Value:
    x, at = flat_if_none(op, tensor(op, x), axis)
    places = _indices(op, indices)

    def spread(value: Value, other: Value) -> Value:
        sizes = [1 if dim == at else op.size(other, dim) for dim in range(x.rank)]
        return op.Expand(value, op.vector(*sizes))

    return op.GatherElements(spread(x, places), spread(places, x), axis=at)


@operation("slice")
def slice_(op: Builder, inputs: Value, start_indices: Any, shape: Any) -> Value:
    starts, sizes = integers(op, start_indices), integers(op, shape)
    ends = op.Where(sizes < 0, np.iinfo(np.int64).max, starts + sizes)
    y = op.Slice(inputs, starts, ends, list(range(inputs.rank)))
    known = sizes.const if sizes.const is not None else sizes.items
    return y if known is None else y.refine(tuple(None if size == -1 else size for size in known.tolist()))


@operation("scatter_update")
def scatter_update(op: Builder, inputs: Any, indices: Any, updates: Any, reduction: str | None = None) -> Value:
    x = tensor(op, inputs)
    return op.ScatterND(x, tensor(op, indices, np.int64), tensor(op, updates, x.dtype), reduction=reduction)


@operation("scatter")
def scatter(op: Builder, indices: Any, values: Any, shape: Any) -> Value:
    return scatter_update(op, op.full(integers(op, shape), 0, tensor(op, values).dtype), indices, values, "add")


@operation("slice_update")
def slice_update(op: Builder, inputs: Any, start_indices: Any, updates: Any) -> Value:
    x, patch = promote(op, inputs, updates)
    room = op.Shape(x) - op.Shape(patch)
    # Keras moves an update that would stick out, so that it fits.
    before = op.Max(op.Min(integers(op, start_indices), room), 0)
    pads = op.vector(before, room - before)
    inside = op.Pad(op.full(op.Shape(patch), 1, np.float32), pads) > 0
    return op.Where(inside, op.Pad(patch, pads), x).refine(x.shape)


@operation("segment_sum")
def segment_sum(op: Builder, data: Value, segment_ids: Any, num_segments: Any = None, sorted: bool = False) -> Value:
    ids = tensor(op, segment_ids, np.int64)
    count = op.ReduceMax(ids, keepdims=0) + 1 if num_segments is None else tensor(op, num_segments, np.int64)
    # Negative ids are dropped, by way of a spare last segment.
    zeros = op.full([count + 1, op.Shape(data)[ids.rank :]], 0, data.dtype)
    return op.ScatterND(zeros, op.Where(ids < 0, count, ids)[..., None], data, reduction="add")[:-1]


@operation("diagonal")
def diagonal(op: Builder, x: Value, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    pair = axes_of([axis1, axis2], x.rank)
    x = op.Transpose(x, perm=[axis for axis in range(x.rank) if axis not in pair] + pair)
    rows, columns, down, right = op.size(x, -2), op.size(x, -1), max(-offset, 0), max(offset, 0)
    steps = op.Range(0, op.Min(rows - down, columns - right), 1)
    return op.Reshape(x, [0] * (x.rank - 2) + [-1])[..., (steps + down) * columns + steps + right]


@operation("trace")
def trace(op: Builder, x: Value, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    return op.ReduceSum(diagonal(op, x, offset, axis1, axis2), [x.rank - 2], keepdims=0)


def _triangle(upper: int, op: Builder, x: Any, k: Any = 0) -> Value:
    return op.Trilu(tensor(op, x), tensor(op, k, np.int64), upper=upper)


operation("tril")(functools.partial(_triangle, 0))
operation("triu")(functools.partial(_triangle, 1))
