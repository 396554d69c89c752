"""NumPy's indexing, assignment and reshaping within each row of a tensor, whose sizes may be free."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxhub.ir import Array as Constant
from onnxhub.ir import Value
from onnxhub.trace.flow.lanes import Lanes, is_shared
from onnxhub.trace.flow.state import is_tracing, refuse, running, throw
from onnxhub.trace.values.scalars import Number
from onnxhub.trace.values.symbolic import Symbolic, mixes_rows
from onnxhub.trace.values.unknown import error_of

_MOST_NUMBERED = 1 << 12
"""Up to this many cells in a row, their numbers are a constant of the file."""


def shared(size: Any) -> Any:
    """A size or a bound as an int, or as a tensor if it comes from a free size."""
    if isinstance(size, Number) and is_shared(size.value) and not size.is_float:
        return size.value
    if isinstance(size, Symbolic):
        refuse("the size of an array would differ from row to row: use a mask or np.where")
    return None if size is None else size.__index__()


def is_basic(keys: Sequence[object]) -> bool:
    """Whether NumPy gives a view for this key."""
    return all(key is None or key is Ellipsis or isinstance(key, slice | int | np.integer) for key in keys)


def picked(x: Value, keys: Sequence[Any]) -> Value:
    """`x[:, *keys]`."""
    keys = [key if is_basic([key]) else np.asarray(key) for key in keys]
    arrays = [key for key in keys if isinstance(key, np.ndarray)]
    fancy = [place for place, key in enumerate(keys) if isinstance(key, np.ndarray | int | np.integer)]
    if arrays and fancy[-1] - fancy[0] >= len(fancy):
        mixes_rows("an index that moves other axes in front of the rows")
    if len(arrays) > 1 or any(key.dtype == bool and key.ndim > 1 for key in arrays):
        return x.op.Gather(x.op.Flatten(x, axis=1), _numbers(x)[0][tuple(keys)], axis=1)

    spare = x.rank - 1 - sum(key is not None and key is not Ellipsis for key in keys)
    if spare < 0:
        throw(IndexError("too many indices for array"))
    spelled = []
    for key in keys:
        spelled += [slice(None)] * spare if key is Ellipsis else [key]
    dims = iter(x.dims[1:])
    parts = [None if key is None else _on_axis(key, next(dims)) for key in spelled]
    return x[(slice(None), *parts)]


def _on_axis(key: Any, dim: object) -> object:
    """One part of a key as the builder takes it. A constant place that is out of range raises."""
    if isinstance(key, slice):
        start, stop, step = shared(key.start), shared(key.stop), shared(key.step)
        if isinstance(step, Value):
            refuse("the step of a slice must be a constant")
        return slice(start, stop, step)
    places = np.flatnonzero(key) if np.asarray(key).dtype == bool else np.asarray(key, np.int64)
    if isinstance(dim, int) and ((places >= dim) | (places < -dim)).any():
        throw(IndexError(f"an index is out of bounds for an axis with size {dim}"))
    return places


def by_row(x: Value, places: Value) -> Value:
    """`x[np.arange(len(x)), places]`."""
    op = x.op
    if places.dtype.kind not in "iu" or places.rank != 1:
        refuse("it picks columns by its data: use np.take_along_axis or np.where")
    inside = checked_places(places, op.size(x, 1), running().rows)
    if x.rank == 2:
        return op.GatherElements(x, inside[:, None], axis=1)[:, 0]
    return op.GatherND(x, inside[:, None], batch_dims=1)


def checked_places(places: Value, size: Value | int, lanes: Lanes | None) -> Value:
    """Places from 0 up. One that is out of range raises, and becomes 0."""
    op, places = places.op, places.astype(np.int64)
    is_outside = (places >= size) | (places < -size)
    message = "an index is out of range"
    if is_tracing():
        running().raise_where(running().test(is_outside, lanes), error_of(IndexError, message))
    else:
        op.require(~is_outside, message)
    return op.Where(is_outside, 0, op.Where(places < 0, places + size, places))


def _numbers(x: Value) -> Constant:
    """`numbering`, for fixed sizes."""
    sizes = [dim for dim in x.dims[1:] if isinstance(dim, int)]
    if len(sizes) < x.rank - 1:
        refuse("this index needs an array whose sizes are fixed")
    return np.arange(math.prod(sizes)).reshape(1, *sizes)


def numbering(x: Value) -> Constant | Value:
    """One row whose cells hold their numbers."""
    op, sizes = x.op, x.dims[1:]
    if all(isinstance(size, int) for size in sizes) and math.prod(sizes) <= _MOST_NUMBERED:  # type: ignore[arg-type]
        return _numbers(x)
    shape = op.Shape(x)[1:]
    cells = op.Range(0, op.ReduceProd(shape, keepdims=0), 1)
    return op.Reshape(cells, op.vector(1, shape)).refine((1, *sizes))


def assigned(x: Value, cells: Constant | Value, new: Value) -> Value:
    """`x` with `new` in the cells that have these numbers."""
    op = x.op
    shape = op.vector(op.size(x, 0), op.Shape(op.constant(cells))[1:])
    flat, updates = op.Flatten(x, axis=1), op.Flatten(op.Expand(new, shape), axis=1)
    if isinstance(cells, Value):
        places = op.Expand(op.Flatten(cells, axis=1), op.Shape(updates))
        return op.Reshape(op.ScatterElements(flat, places, updates, axis=1), op.Shape(x)).refine(x.shape)
    order = _numbers(x)[0, ...]
    order.reshape(-1)[cells.ravel()] = order.size + np.arange(cells.size)
    return op.Gather(op.Concat(flat, updates, axis=1), order, axis=1).refine(x.shape)


def reshaped(x: Value, sizes: Sequence[Any]) -> Value:
    """Each row in another shape."""
    op, old = x.op, x.dims[1:]
    if all(isinstance(size, int) for size in (*old, *sizes)):
        cells = math.prod(old)  # type: ignore[arg-type]
        sizes = [cells // -math.prod(sizes) if size == -1 else size for size in sizes]
        if math.prod(sizes) != cells:
            mixes_rows("this reshape")
        return op.Reshape(x, [0, *sizes])
    # An empty batch would leave a -1 with no answer. Other sizes that do not fit make the runtime fail.
    stated = op.vector(1, *(size for size in sizes if isinstance(size, Value) or size != -1))
    rest = op.ReduceProd(op.Shape(x)[1:]) / op.ReduceProd(stated)
    shape = [rest if isinstance(size, int) and size == -1 else size for size in sizes]
    known = [size if isinstance(size, int) else None for size in shape]
    return op.Reshape(x, op.vector(0, *shape)).refine((x.dims[0], *known))
