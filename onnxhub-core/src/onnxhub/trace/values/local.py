"""One row's NumPy arrays, such as `np.array([row.a, row.b])`, and constant arrays that the code writes to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from onnxhub.ir import STRING, Table
from onnxhub.ir import Array as Constant
from onnxhub.ir.types import INT64, DType, DTypeLike
from onnxhub.trace.flow.conditions import Condition
from onnxhub.trace.flow.heap import Namespace
from onnxhub.trace.flow.lanes import Lanes, innermost, is_shared
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.values.arrays import Array, lane_array
from onnxhub.trace.values.cells import cell_of, column_of
from onnxhub.trace.values.choices import Choice, narrowed
from onnxhub.trace.values.entries import Entry, Run, are_plain, present
from onnxhub.trace.values.lists import MOST_SPELLED_OUT, count_of, flattened, home_of
from onnxhub.trace.values.merging import by_value
from onnxhub.trace.values.scalars import Number, Scalar
from onnxhub.trace.values.symbolic import Move, Mutable, Rows, Symbolic
from onnxhub.trace.values.unknown import Unknown, error_of


class Local(Mutable):
    """The graph holds it with one more axis in front, for the lanes."""

    stands_for = "numpy.ndarray"
    priority = 5

    def __init__(self, array: Array, lanes: Lanes) -> None:
        self.array = array
        self.lanes = lanes

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.array.shape[1:]

    @property
    def ndim(self) -> int:
        return self.array.ndim - 1

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def dtype(self) -> DType:
        return self.array.dtype

    @property
    def has_columns(self) -> bool:
        """Whether it still keeps its cells apart, which may be of different types."""
        return isinstance(self.array.held, Table) and self.ndim == 1

    @property
    def column_types(self) -> Sequence[DType | None]:
        """Those of its cells, if it `has_columns`."""
        return self.array.as_table().dtypes

    @property
    def is_sparse(self) -> bool:
        return False

    def cells(self) -> Any:
        """As nested lists."""
        return [entry.cells() if isinstance(entry, Local) else entry for entry in self.entries()]

    def attribute(self, name: str) -> Any:
        if name in ("numpy", "toarray", "todense"):
            return getattr(self, name)
        return super().attribute(name)

    def numpy(self) -> Local:
        return self.copy()

    toarray = todense = numpy

    def on(self, lanes: Lanes, rank: int = 0) -> Array:
        """Its array for lanes within its own, with axes of one added up to this rank."""
        array = self.array if lanes is self.lanes else Array(lanes.brought(self.array.value, self.lanes))
        if rank > self.ndim:
            return array[(slice(None), *[None] * (rank - self.ndim))]
        return array

    def mapped(self, function: Callable[..., Any], *operands: Any) -> object:
        """The operands are brought to the same lanes and rank, and then meet as arrays of all rows."""
        if any(isinstance(x, Symbolic) and not isinstance(x, Local | Scalar) for x in operands):
            refuse("it combines an array of one row with a column of all rows")
        lanes = innermost(x.lanes for x in operands if isinstance(x, Local | Scalar))
        rank = max(x.ndim if isinstance(x, Symbolic) else np.ndim(x) for x in operands)

        def lifted(x: object) -> object:
            if isinstance(x, Scalar):
                x = Local(lane_array(x, lanes), lanes)
            return x.on(lanes, rank) if isinstance(x, Local) else x

        with running().arrays_on(lanes):
            return local_of(function(*map(lifted, operands)), lanes)

    def become(self, other: Self) -> None:
        if other.lanes is not self.lanes:
            refuse("it changes an array in a loop over a list: start from np.zeros or from a list")
        self.array.become(other.array)

    def copy(self, deep: object = True) -> Local:
        return Local(self.array.copy(), self.lanes)

    def blended(self, condition: Condition, other: Local) -> Local:
        """Sizes may differ only if all rows go one way, as after a test of a free size."""
        if self.lanes is not other.lanes:
            return super().blended(condition, other)
        op, sizes = self.array.op, self.array.sizes
        may_differ_in_size = None in sizes or sizes != other.array.sizes
        if may_differ_in_size and (self.ndim, self.dtype) == (other.ndim, other.dtype):
            mask = condition.on(self.lanes, op)
            if is_shared(mask):
                first, second = self.array.value, other.array.value
                (chosen,) = op.if_(mask, lambda: [first], lambda: [second])
                return Local(Array(chosen), self.lanes)
        if self.shape != other.shape:
            return super().blended(condition, other)
        return Local(self.array.blended(condition, other.array), self.lanes)

    def moved(self, move: Move, home: Lanes, target: Lanes) -> Local:
        if home.sees(self.lanes):
            return self
        return Local(Array(move(self.array.value, self.lanes)), target)

    def reshaped(self, shape: Sequence[object]) -> Local:
        """A view in this shape. One row of columns keeps them apart."""
        if isinstance(self.array.held, Table) and self.ndim == 1 and list(shape) in ([1, -1], [1, self.size]):
            return _Columns(self.array, self.lanes)
        return Local(self.array.reshape(Rows(self.array), *shape), self.lanes)

    def entries(self) -> list[Any]:
        """What a loop over it gets."""
        if not self.ndim:
            throw(TypeError("iteration over a 0-d array"))
        size = self.shape[0]
        if isinstance(size, int) and size <= MOST_SPELLED_OUT:
            return [local_of(self.array[:, place], self.lanes) for place in range(size)]
        x = self.array.value
        if not isinstance(size, int):
            size = size.value
        lanes = self.lanes.repeated(x.op.constant(size))
        items = x.op.Reshape(x, x.op.vector(-1, x.op.Shape(x)[2:])).refine((None, *x.dims[2:]))
        return [Run(lanes, (local_of(Array.whole(items), lanes),))]

    def length(self) -> Any:
        if not self.ndim:
            throw(TypeError("len() of unsized object"))
        return self.shape[0]

    def item(self) -> Any:
        """Its one value, as one of Python's."""
        if self.size != 1:
            throw(ValueError("can only convert an array of size 1 to a Python scalar"))
        return cell_of(self.array.reshape(-1), self.lanes)

    def truth(self) -> Condition:
        return running().test(self.item().value.astype(bool), self.lanes)

    def one_row(self) -> Array:
        """As a batch: its first axis, which must be of one, becomes that of the rows."""
        if not self.ndim or self.shape[0] != 1 or self.lanes is not running().rows:
            refuse(f"it calls a model on an array of the shape {self.shape} for each row: give it one row")
        return self.array[:, 0]


class _Columns(Local):
    """Of the shape `(1, k)`. It keeps its columns apart, which may be strings beside numbers, or sparse."""

    def __init__(self, columns: Array, lanes: Lanes) -> None:
        self.columns = columns
        self.lanes = lanes

    @property
    def array(self) -> Array:  # type: ignore[override]
        return self.columns[:, None]

    @property
    def shape(self) -> tuple[Any, ...]:
        return (1, *self.columns.shape[1:])

    @property
    def ndim(self) -> int:
        return self.columns.ndim

    @property
    def has_columns(self) -> bool:
        return True

    @property
    def column_types(self) -> Sequence[DType | None]:
        return self.columns.as_table().dtypes if self.columns.ndim < 3 else [self.columns.dtype]

    @property
    def is_sparse(self) -> bool:
        return self.columns.sparse

    @property
    def real_class(self) -> type | None:
        return self.columns.real_class if self.is_sparse else np.ndarray

    def reshaped(self, shape: Sequence[object]) -> Local:
        inner = Local(self.columns, self.lanes)
        if list(shape) == list(inner.shape):
            return inner
        return inner.reshaped(shape)

    def copy(self, deep: object = True) -> _Columns:
        return _Columns(self.columns.copy(), self.lanes)

    def numpy(self) -> Local:
        columns = self.columns.copy()
        if columns.sparse:
            columns = columns.toarray()
        return _Columns(columns, self.lanes)

    toarray = todense = numpy

    def entries(self) -> list[Any]:
        return [local_of(self.columns, self.lanes)]

    def one_row(self) -> Array:
        if self.lanes is running().rows:
            return self.columns
        return super().one_row()


def as_one_row(batch: Array) -> Local:
    """The inverse of `Local.one_row`."""
    if batch.is_list:
        batch = batch.copy()
    batch.is_list = False
    return _Columns(batch, running().rows)


def local_of(array: Array, lanes: Lanes) -> Any:
    """One lane's part of an array: an array itself, or one of NumPy's scalars."""
    if array.ndim == 1:
        return cell_of(array, lanes, is_numpy=True)
    return Local(array, lanes)


def as_local(x: Any, dtype: DTypeLike = None) -> Local:
    """`np.array(x)`, for scalars and arrays in nested lists."""
    lanes = innermost([running().rows, *_lanes_in(x)])
    made = _stacked(x, lanes, None if dtype is None else np.dtype(dtype))
    if dtype is None or np.dtype(dtype) == object:
        return made
    if np.dtype(dtype).kind == "U" and made.has_columns and set(made.column_types) == {STRING} and isinstance(x, list):
        return made  # Each item is cast by now. A second cast would take the empty text for a missing one.
    return Local(made.array.astype(dtype), lanes)


def _lanes_in(x: object) -> list[Lanes]:
    """The lanes of all data in nested lists."""
    if isinstance(x, Choice):
        tests = [case.condition.lanes for case in x.cases.values()]
        return [*filter(None, tests), *_lanes_in([case.value for case in x.cases.values()])]
    if isinstance(x, list | tuple):
        return [lanes for part in x for lanes in _lanes_in(part)]
    if isinstance(x, Entry):
        return [home_of([x])]
    return [x.lanes] if isinstance(x, Local | Scalar) else []


def _stacked(x: object, lanes: Lanes, dtype: DType | None) -> Local:
    """`as_local`, within these lanes."""
    op = running().op
    x = current(by_value(x))
    if isinstance(x, Symbolic) and not isinstance(x, Local | Scalar):
        x = x.values
        if not isinstance(x, Local):
            refuse("it puts a column of all rows beside the values of one row")
    if isinstance(x, Local):
        return x.copy() if x.lanes is lanes else Local(x.on(lanes), lanes)
    if hasattr(x, "toarray"):
        x = x.toarray()
    if hasattr(x, "__array__") and not isinstance(x, Symbolic) and np.ndim(x):
        return Local(Array.whole(lanes.filled(op.constant(_plain(np.asarray(x))[None]))), lanes)
    if not isinstance(x, list | tuple | range):
        if isinstance(x, Number) and dtype is not None and dtype.kind in "iu" and dtype != INT64:
            _check_range(x, dtype)
        column = column_of(x, lanes)
        if dtype is not None and dtype.kind != "O":
            column = column.astype(dtype)
        return Local(column, lanes)

    entries = present(x)
    if not are_plain(entries) or not entries:
        return _from_items(entries, lanes, dtype)
    parts = [_stacked(entry, lanes, dtype) for entry in entries]
    if len({part.shape for part in parts}) > 1:
        throw(ValueError("setting an array element with a sequence"))
    if not parts[0].ndim:
        return Local(Array(Table.concat([part.array.as_table() for part in parts])), lanes)
    if len(parts) == 1:
        return _Columns(parts[0].array, lanes)
    values = [part.array.value[:, None] for part in parts]
    if len({value.dtype == STRING for value in values}) > 1:
        refuse("it mixes strings and numbers in one array")
    common = np.result_type(*(value.dtype for value in values))
    return Local(Array(op.Concat(*(value.astype(common) for value in values), axis=1)), lanes)


def _check_range(x: Number, dtype: DType) -> None:
    """From NumPy 2 on, one of Python's integers raises where it does not fit. NumPy's own wrap."""
    if x.is_bool or np.lib.NumpyVersion(np.__version__).major < 2:
        return
    trace, limits, value = running(), np.iinfo(dtype), x.value.astype(np.float64)
    is_outside = trace.test((value < float(limits.min)) | (value > float(limits.max)), x.lanes)
    trace.raise_where(is_outside & x.is_int & ~x.is_numpy, error_of(OverflowError, f"an integer does not fit {dtype}"))


def _plain(constant: Constant) -> Constant:
    """Numbers may be held as objects, as in a row of a frame."""
    if constant.dtype == object:
        return np.array(constant.tolist())
    return constant


def _from_items(entries: list[object], lanes: Lanes, dtype: DType | None) -> Local:
    """The array for a list that has its items in lanes. Their number must be known."""
    size = count_of(entries, lanes) if lanes.sees(home_of(entries)) else None
    if not isinstance(size, int) or not size:
        refuse("it makes an array whose length depends on the data: pad the list to a fixed length")
    flat = flattened(entries, lanes)
    items = _stacked(flat.item, flat.lanes, dtype).array.value
    return Local(Array(lanes.sized(items.op.Reshape(items, [-1, size, *items.dims[1:]]))), lanes)


class Cells(list[Any]):
    """Takes the place of a constant array that the code writes to, and of all its views. A cell may be symbolic."""


class Box(Namespace):
    """Takes the place of a library's object that the code changes. Its `value` is what that has become."""

    value: Any


class Live:
    """Shows another object's contents as they are when it is read, as a dict's `keys()` does."""

    def now(self) -> object:
        raise NotImplementedError


def root_of(array: Constant) -> Constant:
    """The array that owns a view's memory."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def cell_numbers(array: Constant) -> Constant:
    """The place of each cell in the memory of the root."""
    root = root_of(array)
    offset = array.__array_interface__["data"][0] - root.__array_interface__["data"][0]
    steps = (axis * stride for axis, stride in zip(np.indices(array.shape), array.strides, strict=True))
    numbers: Constant = np.asarray(sum(steps, offset) // array.itemsize)
    return numbers


def from_cells(cells: Cells | Constant, numbers: Constant, dtype: DType) -> Any:
    """The array or the scalar that these cells make."""
    if not numbers.ndim:
        return cells[int(numbers)]
    picked = [narrowed(cells[number]) for number in numbers.ravel().tolist()]
    if any(isinstance(cell, Symbolic | Choice | Unknown) for cell in picked):
        if numbers.ndim > 1:
            return as_local(picked, dtype).reshaped(numbers.shape)
        return as_local(picked, dtype)
    return np.array(picked, dtype).reshape(numbers.shape)


def current(x: object) -> Any:
    """What an operation reads: the object itself, unless the code has stored into it."""
    heap = running().heap
    if isinstance(x, np.ndarray) and (cells := heap.current(root_of(x))) is not root_of(x):
        if isinstance(cells, Cells):
            return from_cells(cells, cell_numbers(x), x.dtype)
        if isinstance(cells, Box) and x is not root_of(x):
            refuse("it reads a view of an array that it has since filled anew: take the view afterwards")
        return narrowed(cells.value) if isinstance(cells, Box) else cells
    if isinstance(x, Live):
        return x.now()
    found = heap.current(x)
    return narrowed(found.value) if isinstance(found, Box) else found
