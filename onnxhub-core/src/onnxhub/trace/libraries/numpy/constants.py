"""Indexing by one row's values, and stores into constant arrays, as in `marks = np.zeros(5); marks[place] = 1`."""

from __future__ import annotations

import operator
from types import EllipsisType
from typing import Any

import numpy as np

from onnxhub.columns.lists import places_in
from onnxhub.ir import Array as Constant
from onnxhub.ir import Value
from onnxhub.ir.types import DType
from onnxhub.trace.flow.lanes import Lanes, innermost
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter.arguments import Settler, holds_symbolic
from onnxhub.trace.interpreter.calls import call, on_constants, put_in_place_of
from onnxhub.trace.libraries.numpy import functions, in_python
from onnxhub.trace.libraries.numpy.elementwise import holds_data
from onnxhub.trace.libraries.python import lists
from onnxhub.trace.rules import Native, rule
from onnxhub.trace.values import indexing
from onnxhub.trace.values.arrays import Array
from onnxhub.trace.values.choices import Choice, select
from onnxhub.trace.values.containers import parts_of
from onnxhub.trace.values.entries import are_plain
from onnxhub.trace.values.lists import MOST_SPELLED_OUT, pick
from onnxhub.trace.values.local import Box, Cells, Local, as_local, cell_numbers, current, from_cells, local_of, root_of
from onnxhub.trace.values.merging import for_each_case
from onnxhub.trace.values.scalars import Number, Scalar, Text
from onnxhub.trace.values.symbolic import Symbolic
from onnxhub.trace.values.unknown import Unknown

_MOST_CELLS = 4096
"""Up to this many cells that the data is stored into, each is a value of its own."""


@rule("numpy.ndarray.__getitem__", raw=True, always=True)
def _get_item(x: object, key: object) -> Any:
    if not isinstance(x, np.ndarray) or holds_symbolic(key):
        return call(Native(_by_data), x, key)
    cells = running().heap.current(root_of(x))
    if not isinstance(cells, np.ndarray | Cells):
        return call(operator.getitem, current(x), key)
    key = Settler(call, is_for_library=True).settled(key)
    try:
        found = x[key]
    except (IndexError, TypeError, ValueError) as error:
        throw(error)
    is_view = isinstance(found, np.ndarray) and root_of(found) is root_of(x)
    if is_view or cells is root_of(x):
        return found
    return from_cells(cells, cell_numbers(x)[key], x.dtype)


def _by_data(x: Any, key: object) -> Any:
    """`x[key]`, where the array or the key holds data."""
    keys = parts_of(key)
    if isinstance(x, Symbolic) and not isinstance(x, Local):
        return x[key]  # type: ignore[index]
    if any(isinstance(part, Symbolic) and not isinstance(part, Scalar | Local) for part in keys):
        if isinstance(x, Local) or len(keys) > 1:
            refuse("a constant array can be indexed by one column of the data")
        return functions.take(x, key)
    if isinstance(key, list) and not are_plain(key):
        return call(in_python.at_places, x, key)
    keys = tuple(as_local(part) if isinstance(part, list) and holds_data(part) else part for part in keys)
    place = next((n for n, part in enumerate(keys) if isinstance(part, Scalar | Local)), None)
    if place is None:
        if isinstance(x, np.ndarray):
            refuse("the size of an array would differ from row to row: use a mask or np.where")
        if x.has_columns and x.shape[0] == 1 and isinstance(keys[0], int) and keys[0] in (0, -1):
            if keys[1:]:
                return _by_data(x.entries()[0], keys[1:])
            return x.entries()[0]
        if _is_a_column(x, keys):
            return as_local([_by_data(x.entries()[0], keys[1])])
        return local_of(x.array[(slice(None), *keys)], x.lanes)
    return _gathered(x, keys[:place], keys[place], keys[place + 1 :])


def _is_a_column(x: Local, keys: object) -> bool:
    """Whether the key is `[:, k]`, in one row whose columns may be strings beside numbers."""
    is_one_row = x.has_columns and x.ndim == 2 and x.size <= MOST_SPELLED_OUT
    return (
        is_one_row
        and isinstance(keys, tuple)
        and len(keys) == 2
        and keys[0] == slice(None)
        and isinstance(keys[1], int)
    )


def _gathered(x: Local | Constant, before: tuple[object, ...], index: object, after: tuple[object, ...]) -> Any:
    """`x[*before, index, *after]`, in which `index` is the first part that depends on the data."""
    if not all(isinstance(part, int | slice) for part in before):
        refuse("this index cannot be traced: index one axis at a time")
    if before:
        x = call(operator.getitem, x, before)
    axis = sum(isinstance(part, slice) for part in before)
    if isinstance(index, Local) and index.dtype == bool:
        if axis or after or index.ndim != 1:
            refuse("a mask of one row's data can be traced on the first axis")
        return call(in_python.at_places, x, call(in_python.places_of_true, index))
    if axis:
        x = np.transpose(x, [axis, *(one for one in range(x.ndim) if one != axis)])
    found = _along_first_axis(x, index)
    if axis and isinstance(index, Local) and index.ndim:
        if index.ndim > 1 or after:
            refuse("this index cannot be traced: index one axis at a time")
        return np.transpose(found, [*range(1, axis + 1), 0, *range(axis + 1, found.ndim)])
    if after and isinstance(index, Local) and any(not isinstance(part, int | slice) for part in after):
        refuse("this index cannot be traced: index one axis at a time")
    skipped = [slice(None)] * (axis + (index.ndim if isinstance(index, Local) else 0))
    if after:
        return call(operator.getitem, found, (*skipped, *after))
    return found


def _along_first_axis(x: Local | Constant, index: Any) -> Any:
    """`x[index]`, for one row's integer or array of integers."""
    op = running().op
    if isinstance(index, Text) or (isinstance(index, Local) and index.dtype.kind not in "iu"):
        throw(IndexError("an array is indexed by something that is no integer"))
    if isinstance(index, Number):
        places, lanes = lists.checked_place(index, x.shape[0], "array")
        if isinstance(x, np.ndarray) and x.ndim == 1 and (x.dtype.kind not in "biuf" or len(x) <= _MOST_CELLS):
            return pick(list(x), places, lanes)
        places = op.Min(op.Max(lanes.filled(places), 0), indexing.shared(x.shape[0]) - 1)
    else:
        lanes = innermost([index.lanes, *([x.lanes] if isinstance(x, Local) else [])])
        places = indexing.checked_places(index.on(lanes).value, indexing.shared(x.shape[0]), lanes)
    if isinstance(x, np.ndarray):
        if x.dtype.kind == "U":
            x = x.astype(object)
        return local_of(Array.whole(op.Gather(x, places, axis=0)), lanes)
    lanes, table = innermost([lanes, x.lanes]), x.array.value
    return local_of(Array.whole(_from_own_lane(table, x.lanes, places, lanes)), lanes)


def _from_own_lane(table: Value, home: Lanes, places: Value, lanes: Lanes) -> Value:
    """For each lane, the entries at its places in that part of the table which belongs to it."""
    op = table.op
    starts = lanes.brought(places_in(table), home) * op.size(table, 1)
    flat = op.Reshape(table, op.vector(-1, op.Shape(table)[2:])).refine((None, *table.dims[2:]))
    return lanes.sized(op.Gather(flat, starts[(slice(None), *[None] * (places.rank - 1))] + places, axis=0))


@rule("numpy.ndarray.__setitem__", raw=True, always=True)
def _set_item(x: Any, key: Any, value: Any) -> None:
    heap, settler = running().heap, Settler(call)
    if isinstance(x, Symbolic):
        call(Native(_store_into_data), x, key, value)
        return
    root = root_of(x)
    if not x.flags.writeable:
        throw(ValueError("assignment destination is read-only"))
    if isinstance(heap.current(root), Box) and isinstance(now := current(root), Local):
        if x is not root:
            refuse("it stores through a view of an array that it has filled with its data: store into the array itself")
        call(Native(_store_into_data), now, key, value)
        return
    if heap.current(root) is root and x is root and _fills(x, key, current(value)):
        put_in_place_of(x, as_local(value, x.dtype).reshaped(x.shape))
        return
    if heap.current(root) is root:
        heap.replace(root, Cells(root.ravel("K")))
    if isinstance(cells := heap.current(root), Cells):
        for_each_case(key, lambda one: _store(cells, x, settler.settled(one), value))


def _fills(x: Constant, key: object, value: object) -> bool:
    """Whether an image, say, whose cells are too many to be a value each, is stored over all of a buffer."""
    if not isinstance(value, Local) or x.size <= _MOST_CELLS // 4 or not isinstance(key, int | slice | EllipsisType):
        return False
    return (
        not holds_symbolic(key)
        and None not in value.array.sizes
        and x[key].size == x.size
        and x[key].shape == value.shape
    )


def _store(cells: Cells, x: Constant, key: object, given: object) -> None:
    """`x[key] = given`, into the cells that have taken a constant array's place."""
    heap, numbers_ = running().heap, cell_numbers(x)
    value = given if isinstance(given, Unknown) else Settler(call).settled(given)
    if not holds_symbolic(key):
        targets = np.asarray(on_constants(operator.getitem, (numbers_, key), {}))
        values = _spread(value, targets.shape, x.dtype)
        heap.touch(cells)
        for target, new in zip(targets.ravel().tolist(), values, strict=True):
            cells[target] = new
        return
    if x.size > _MOST_CELLS:
        refuse(f"it stores by its data into an array of over {_MOST_CELLS:,} cells: compare with np.arange instead")
    if isinstance(key, list) and not are_plain(key):
        call(in_python.store_at_places, x, key, value)
        return
    picked = as_local(call(operator.getitem, numbers_, key))
    places = picked.reshaped([-1]).entries()
    for place, new in zip(places, _spread(value, picked.shape, x.dtype), strict=True):
        hits = {n: running().test(place.value.op.Equal(place.value, n), place.lanes) for n in numbers_.ravel().tolist()}
        changed = {n: select(hit, new, cells[n]) for n, hit in hits.items()}
        heap.touch(cells)
        for number, cell in changed.items():
            cells[number] = cell


def _spread(value: Any, shape: tuple[int, ...], dtype: DType) -> list[object]:
    """The value of each cell that is stored into."""
    if not holds_symbolic(value):
        return list(on_constants(np.broadcast_to, (on_constants(np.asarray, (value, dtype), {}), shape), {}).ravel())
    if isinstance(value, Scalar | Choice | Unknown):
        if dtype.kind not in "Obiuf":
            refuse("it stores its data into an array of fixed-width strings: give it dtype=object")
        cell = value if dtype.kind == "O" else call(dtype.type, value)
        return [cell] * int(np.prod(shape))
    local = as_local(value, dtype)
    if local.size > _MOST_CELLS:
        refuse(f"it stores over {_MOST_CELLS:,} cells of its data into a constant array: build the array from them")
    cells = [local_of(local.reshaped([-1]).array[:, place], local.lanes) for place in range(local.size)]
    places = np.arange(local.size).reshape(local.shape[-len(shape) :] if shape else ())
    return [cells[place] for place in np.broadcast_to(places, shape).ravel()]


def _store_into_data(x: Any, key: Any, value: Any) -> None:
    """`x[key] = value`, for a symbolic array."""
    if not isinstance(x, Local):
        x[key] = value
        return
    if not holds_data(key) and _is_a_column(x, key) and len(set(x.one_row().as_table().dtypes)) > 1:
        (cells,) = x.cells()
        cells[key[1]] = as_local(value).item()
        x.one_row().become(as_local([cells]).one_row())
    elif isinstance(key, Local) and key.dtype == bool and not isinstance(value, list):
        x.become(as_local(np.where(key, value, x), x.dtype))
    elif isinstance(key, Number) and x.ndim == 1:
        place = Number(*lists.checked_place(key, x.shape[0], "array"))
        x.become(as_local(np.where(np.equal(place, np.arange(x.shape[0])), value, x), x.dtype))
    elif holds_data(key):
        refuse("this store by its data cannot be traced: use np.where")
    else:
        rank = x.array[(slice(None), *parts_of(key))].ndim - 1
        new = as_local(value).on(x.lanes, rank) if holds_data(value) else value
        x.array[(slice(None), *parts_of(key))] = new


@rule("numpy.ndarray.fill", raw=True, always=True)
def _fill(x: object, value: object) -> None:
    _set_item(x, ..., value)


@rule("numpy.ndarray.sort", raw=True, always=True)
def _sort(x: object, axis: int = -1) -> None:
    _set_item(x, ..., call(np.sort, x, axis))


def _joined(joiner: object, parts: object) -> object:
    """`np.c_[...]` and `np.r_[...]`."""
    parts = parts_of(parts)
    return call(np.column_stack if joiner is np.c_ else np.hstack, parts)


rule(
    "numpy.lib._index_tricks_impl.AxisConcatenator.__getitem__", "numpy.lib.index_tricks.AxisConcatenator.__getitem__"
)(_joined)
