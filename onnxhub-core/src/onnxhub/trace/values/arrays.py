"""A symbolic NumPy array of any rank, whose first axis is the rows: its type, its gaps and its views."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onnxhub import ml
from onnxhub.columns.column import MOMENT, Column, any_of
from onnxhub.ir import STRING, Builder, Table, Value
from onnxhub.ir.columns import PLAIN, LogicalType, TypedBlock
from onnxhub.ir.types import FLOAT64, INT64, DType, DTypeLike
from onnxhub.ml.lookups import is_missing_text
from onnxhub.trace.flow.conditions import ALWAYS, Condition
from onnxhub.trace.flow.lanes import Lanes
from onnxhub.trace.flow.state import is_tracing, refuse, running
from onnxhub.trace.values import indexing
from onnxhub.trace.values.constant_operands import constant_operand, in_microseconds, is_nan
from onnxhub.trace.values.containers import parts_of
from onnxhub.trace.values.given import GivenColumn, given_column, inputs_without_gaps, note_example, text_inputs
from onnxhub.trace.values.scalars import Moment, Scalar, length
from onnxhub.trace.values.symbolic import Mutable, Rows, Symbolic, mixes_rows

NOT_A_TIME = np.iinfo(np.int64).min
WHOLE = LogicalType(storage="whole")
"""Floats that pandas holds as integers, in a batch in which none is missing."""

TOO_MANY_DIGITS = "an integer that is held as a float is past 2^53, and has lost its last digits"

_SOME_MOMENTS = np.linspace(0, 2e15, 50)
_NULLABLE = re.compile(r"U?Int\d+|Float\d+|boolean|string")


@dataclass(frozen=True)
class _View:
    base: Array
    derive: Callable[[object], Any]
    """Makes the view from its base. It works on a real array too."""


class Array(Mutable):
    """Moments and durations are int64 microseconds in the graph.

    A vector of strings or booleans may have `gaps`: a mask of what is missing, or a constant False if nothing is.
    Without them, a string is missing if it is the missing string.
    """

    is_list = False
    """Whether it stands for a list that has an item for each row."""
    _view: _View | None = None
    _edit: object = None
    """Marks the last change of an array, or for a view the last one that it has followed."""

    def __init__(self, value: Value | Table, logical: LogicalType = PLAIN, gaps: Value | None = None) -> None:
        self._held = value
        self.logical = logical
        self.gaps = gaps
        self.sparse = isinstance(value, Table) and value.sparse
        """Whether it stands for a sparse matrix that the code has not made dense."""
        self.given = GivenColumn()
        if isinstance(value, Table) and value.flat:
            self._take_column(value)

    def _take_column(self, table: Table) -> None:
        """Takes the logical type of a table's one column: from the step that made it, or from the sample."""
        (block,) = table.blocks
        if isinstance(block, TypedBlock):
            self._held, self.logical, self.gaps = block.vector, block.logical, block.gaps
        else:
            self.given = given_column(table)
            self.logical = self.given.logical

    @property
    def stands_for(self) -> str:
        return "builtins.list" if self.is_list else "numpy.ndarray"

    @property
    def real_class(self) -> type | None:
        if self.sparse:
            return getattr(sys.modules.get("scipy.sparse"), "csr_matrix", None)
        return super().real_class

    def attribute(self, name: str) -> Any:
        # A model's result may be a framework's tensor, or a sparse matrix.
        if name in ("numpy", "toarray", "todense", "tocsr"):
            return getattr(self, name)
        return super().attribute(name)

    @property
    def held(self) -> Value | Table:
        """The tensor, or a table whose input columns may not have a type yet."""
        if self._view is not None and self._edit is not self._last_edit:
            self._take(self._view.derive(self._view.base))
            self._edit = self._last_edit
        return self._held

    @property
    def _last_edit(self) -> object:
        """The mark of the last change to the array that owns the memory."""
        if self._view is None:
            return self._edit
        return self._view.base._last_edit

    def _take(self, other: Array) -> None:
        self._held, self.logical, self.gaps, self.given = other.held, other.logical, other.gaps, other.given

    def view(self, made: Array, derive: Callable[[Any], object]) -> Array:
        """`made`, which is `derive(self)`, tied to this array so that an edit of either shows in both."""
        made._view, made._edit = _View(self, derive), self._last_edit
        return made

    def become(self, other: Array) -> None:
        """An operation in place. A view writes through to its base."""
        if self._view is not None:
            self._view.base.assign(self._view.derive, other)
            return
        if is_tracing():
            running().heap.touch(self)
        self._take(other)
        self._edit = object()

    def copy(self, deep: object = True) -> Array:
        twin = super().copy()
        twin._take(self)
        twin._view = None
        return twin

    def blended(self, condition: Condition, other: Array) -> Array:
        trace = running()
        if self.ndim != other.ndim or self.sizes != other.sizes or self.is_list != other.is_list:
            return super().blended(condition, other)
        mask = Array(trace.rows.filled(condition.on(trace.rows, trace.op)))
        blend: Array = np.where(spread(mask, self.ndim), self, other)  # type: ignore[assignment]
        blend.is_list, blend.sparse, blend._edit = self.is_list, self.sparse, object()
        return blend

    @property
    def column(self) -> Column:
        """For a vector."""
        return Column(self.read(), gaps_of(self), self.logical)

    @classmethod
    def of(cls, column: Column, logical: LogicalType | None = None) -> Array:
        return with_gaps(column.values, column.missing, logical or column.type)

    @classmethod
    def whole(cls, value: Value, logical: LogicalType = PLAIN) -> Array:
        """An array in which no string is missing."""
        if value.dtype == STRING:
            return cls(value, logical, gaps=value.op.constant(False))
        return cls(value, logical)

    @classmethod
    def times(cls, microseconds: Value, dtype: DType = MOMENT) -> Array:
        return cls(microseconds, LogicalType(dtype))

    def read(self, like: DTypeLike = None) -> Value:
        """The tensor, with anything in its gaps. An input that has no dtype yet takes `like`, as the code implies."""
        if self.logical.items is not None:
            refuse("it uses a column of lists as one of values: join each list, or take an item or its length")
        if not isinstance(self.held, Table):
            return self.held
        table = self.held
        is_open = table.dtypes[0] is None
        if table.flat:
            self._held = self._read_vector(table, like if is_open else None)
        elif is_open and like == STRING:
            self._held = table.matrix(STRING)
        else:
            self._held = table.tensor()
        if is_tracing():
            running().note_read(self._held)
        return self._held

    def _read_vector(self, table: Table, like: DTypeLike) -> Value:
        """Makes a table's one column an input, if it is none yet, and finds its gaps."""
        column = table.column(0, like)
        op, vector = column.op, column[:, 0]
        if table.dtypes[0] == MOMENT:
            self.logical = replace(self.logical, time=MOMENT)
            op.hint(vector, _SOME_MOMENTS)
        has_texts_only = self.given.has_empty_texts_only
        if vector.dtype == STRING and is_tracing():
            text_inputs().append(column)
            note_example(vector, self.given.first_text)
            has_texts_only = has_texts_only or column.raw in inputs_without_gaps()
        if has_texts_only and not ml.missing_string(op):
            self.gaps = is_missing_text(op, vector)
        if self.logical.storage == "boolean" and vector.dtype.kind == "f":
            self.gaps = op.IsNaN(vector)
            return vector > 0
        return vector

    @property
    def value(self) -> Value:
        """The tensor, with the missing string or NaN in its gaps."""
        x = self.read()
        if self.gaps is None or self.gaps.const is not None:
            return x
        if x.dtype == STRING:
            return x.op.Where(self.gaps, ml.missing_string(x.op), x)
        return x.op.Where(self.gaps, np.nan, x.astype(np.float64))

    def any_value(self) -> Value:
        return self.held if isinstance(self.held, Value) else self.read()

    @property
    def op(self) -> Builder:
        return self.held.op

    @property
    def dtype(self) -> DType:
        """As the code sees it, so that of times is not int64."""
        is_unread = self.ndim == 1 and self.logical.storage != "boolean"
        if is_unread and isinstance(self.held, Table) and (known := self.held.dtypes[0]) is not None:
            return known  # asking for the type does not make a column an input
        stored = self.read().dtype
        return self.logical.time or stored

    @property
    def is_open(self) -> bool:
        """Whether it is an input whose type nothing has settled yet."""
        return isinstance(self.held, Table) and self.held.dtypes[0] is None

    @property
    def is_nullable(self) -> bool:
        """Whether it has one of pandas' types whose missing value is NA."""
        return bool(_NULLABLE.fullmatch(self.logical.storage or ""))

    @property
    def holds_integers(self) -> bool:
        """Whether its floats stand for integers, some of which may be missing."""
        return self.logical.storage == WHOLE.storage or "Int" in (self.logical.storage or "")

    @property
    def ndim(self) -> int:
        if isinstance(self.held, Table):
            return 1 if self.held.flat else 2
        return self.held.rank

    @property
    def sizes(self) -> tuple[int | None, ...]:
        """Those of one row. None stands for one that is free."""
        if isinstance(self.held, Table):
            return (self.held.width,)[: self.ndim - 1]
        return tuple(dim if isinstance(dim, int) else None for dim in self.held.dims[1:])

    @property
    def shape(self) -> tuple[Any, ...]:
        """A free size is a number that all rows share."""
        free = [axis for axis, size in enumerate(self.sizes, 1) if size is None]
        found = {axis: length(self.op.Shape(self.read())[axis : axis + 1], running().rows) for axis in free}
        return (Rows(self), *(found.get(axis, size) for axis, size in enumerate(self.sizes, 1)))

    @property
    def T(self) -> Array | Transposed:
        return self if self.ndim == 1 else Transposed(self)

    def length(self) -> Rows:
        return Rows(self)

    def truth(self) -> Condition:
        return ALWAYS if self.is_list else super().truth()

    def typed(self, **changes: Any) -> Array:
        """The same values with another logical type."""
        self.read()
        return Array(self.held, replace(self.logical, **changes), self.gaps)

    def as_table(self, *, is_series: bool = False) -> Table:
        """As a step's result. A vector keeps its logical type and its gaps."""
        if self.ndim > 2:
            refuse(f"it gives an array of {self.ndim} dimensions, where a step gives rows of columns")
        if isinstance(self.held, Table) or self.ndim == 2:
            return Table.of(self.held)
        block = self.value if self.logical.items is None else self.held
        return Table([TypedBlock(block[:, None], self.held, self.logical, self.gaps, is_series)], flat=True)

    def mapped(self, function: Callable[..., object], *operands: object) -> object:
        return function(*operands)

    def toarray(self) -> Array:
        self.sparse = False
        return Array(self.as_table().replace(sparse=False))

    todense = toarray

    def tolist(self) -> Array:
        listed = self.copy()
        listed.is_list = True
        return listed

    def numpy(self) -> Array:
        return self.copy()

    tocsr = numpy

    def flatten(self) -> Array:
        return self.reshape(-1).copy()

    def reshape(self, *shape: object) -> Array:
        """A view in another shape, whose first size must be the rows or -1."""
        rows, *rest = shape[0] if isinstance(shape[0], tuple | list) else shape
        if not isinstance(rows, Rows) and not (isinstance(rows, int) and rows == -1):
            mixes_rows("this reshape")
        sizes = [indexing.shared(size) for size in rest]
        if self.sizes in ((), (1,)) and sizes in ([], [1]):
            made = Array(self.as_table().replace(flat=not rest, sparse=False))
        else:
            made = Array(indexing.reshaped(self.value, sizes), LogicalType(self.logical.time))
        return self.view(made, lambda x: x.reshape(Rows(x) if isinstance(x, Array) else 1, *rest))

    def __getitem__(self, key: object) -> Array:
        rows, rest = self._keys(key)
        if rows is not None:
            return Masked(self[(slice(None), *rest)], rows)
        if any(isinstance(part, Array) for part in rest):
            return Array(indexing.by_row(self.value, *(as_array(part).value for part in rest)))
        if not rest:
            made = self.copy()
        elif isinstance(self.held, Table) and self.ndim == 2 and len(rest) == 1 and isinstance(rest[0], int):
            made = _matrix_column(self.held, rest[0])
        else:
            made = Array(indexing.picked(self.value, rest), LogicalType(self.logical.time))
        if indexing.is_basic(rest):
            return self.view(made, lambda x: x[(slice(None), *rest)])
        return made

    def __setitem__(self, key: object, new: object) -> None:
        rows, rest = self._keys(key)
        if rows is not None:
            part = self[(slice(None), *rest)]
            new = np.where(spread(as_array(rows), part.ndim), unmasked(new, rows), part)
        self.assign(lambda x: x[(slice(None), *rest)], new)

    def assign(self, derive: Callable[[Any], Any], new: object) -> None:
        """Writes into the cells that `derive` picks."""
        new = as_operand(new)
        if isinstance(new, Array) and (new.dtype == STRING) != (self.dtype == STRING):
            refuse("it mixes strings and numbers in one array")
        x = self.value
        cells = indexing.numbering(x)
        picked = derive(cells) if isinstance(cells, np.ndarray) else derive(Array(cells)).value
        self.become(Array(indexing.assigned(x, picked, operand(x.op, new, x.dtype)), self.logical))

    def _keys(self, key: object) -> tuple[Symbolic | None, tuple[Any, ...]]:
        """The key for the rows, which is all of them or a mask, and the key within a row."""
        first, *rest = parts_of(key)
        if isinstance(first, Rows) and len(rest) == 1 and isinstance(rest[0], Mutable):
            return None, (as_array(rest[0]),)
        if any(isinstance(part, Symbolic) for part in rest):
            refuse("it picks columns by its data: use np.take_along_axis or np.where")
        if first is Ellipsis and sum(part is not None for part in rest) < self.ndim:
            return None, (first, *rest)
        if isinstance(first, Mutable) and as_array(first).dtype == bool:
            return first, tuple(rest)
        if not (isinstance(first, slice) and first.start is first.stop is first.step is None):
            mixes_rows("picking some rows")
        return None, tuple(rest)


class Masked(Array):
    """`X[mask]`, whose length is unknown. It holds every row, and can only be assigned back under the same mask."""

    priority = 3

    def __init__(self, whole: Array, mask: Symbolic) -> None:
        super().__init__(whole.read(), whole.logical, whole.gaps)
        self.mask = mask

    def read(self, like: DTypeLike = None) -> Value:
        refuse("it drops the rows that a mask leaves out: use np.where")

    def mapped(self, function: Callable[..., Any], *operands: object) -> Masked:
        return Masked(function(*(unmasked(x, self.mask) for x in operands)), self.mask)


class Transposed(Symbolic):
    """`X.T`: a sequence of columns."""

    stands_for = "numpy.ndarray"

    def __init__(self, array: Array) -> None:
        self._array = array

    @property
    def T(self) -> Array:
        return self._array

    def __getitem__(self, key: int) -> Array:
        return self.T[:, key]

    @property
    def columns(self) -> list[Array]:
        if self.T.ndim != 2 or self.T.sizes[0] is None:
            mixes_rows("this transpose")
        return [self[place] for place in range(self.T.sizes[0])]


def _matrix_column(table: Table, place: int) -> Array:
    """A matrix may still keep its columns apart. To NumPy, integers beside floats have become floats."""
    column = Array(table.select([place]).replace(flat=True, sparse=False))
    if set(table.dtypes) == {INT64, FLOAT64} and column.dtype == INT64:
        return Array(column.value.astype(FLOAT64))
    return column


def unmasked(x: object, mask: Symbolic) -> Any:
    """What `x`, to be assigned under the mask, would be for every row."""
    if isinstance(x, Masked) and as_array(x.mask).read().raw is as_array(mask).read().raw:
        return Array(x.held, x.logical, x.gaps)
    return x


def spread(mask: Array, rank: int) -> Array:
    """The mask with more axes at its end, up to this rank."""
    if rank > mask.ndim:
        return mask[(Ellipsis, *[None] * (rank - mask.ndim))]
    return mask


def as_array(x: Any) -> Array:
    """The array behind symbolic data of any kind."""
    if isinstance(x, Scalar):
        return lane_array(x, running().rows)
    array: Array = x if isinstance(x, Array) else x.values
    return array


def lane_array(x: Scalar, lanes: Lanes) -> Array:
    """A scalar as a vector with an entry for each lane."""
    value = lanes.filled(x.on(lanes))
    if isinstance(x, Moment):
        return Array(value, x.column.type)
    return Array.whole(value)


def as_operand(x: object) -> object:
    """A symbolic array, a Python scalar or a NumPy array."""
    if isinstance(x, Rows):
        x.__index__()
    if isinstance(x, Symbolic):
        return as_array(x)
    return constant_operand(x)


def operand(op: Builder, x: object, dtype: DTypeLike) -> Value:
    """An operand as a tensor of the dtype. Times become microseconds."""
    if isinstance(x, Array):
        return x.value.astype(dtype)
    if dtype == STRING:
        return op.constant(np.asarray(ml.missing_string(op) if is_nan(x) else x), STRING)
    array = np.asarray(x)
    if array.dtype.kind in "Mm":
        array = array.astype(in_microseconds(array.dtype)).astype(np.int64)
    return op.constant(array.astype(dtype), dtype)


def gaps_of(x: object) -> Value | None:
    """Where an operand is missing. None if it cannot be."""
    if not isinstance(x, Array):
        return None
    value = x.any_value()
    if x.gaps is not None:
        return None if x.gaps.const is not None else x.gaps
    if x.logical.items is not None or (x.logical.time is None and value.dtype.kind in "biu"):
        return None
    if x.logical.time is not None:
        # Not a plain comparison, or verification would try the moments beside NaT, 290,000 years ago.
        return abs(value.astype(np.float64)) >= 2.0**63
    return ml.is_missing(value.op, value)


def any_gaps(*operands: object) -> Value | None:
    """Where any of the operands is missing."""
    return any_of(map(gaps_of, operands))


def is_missing(x: Array) -> Array:
    """`pd.isna(x)`."""
    if isinstance(x, Masked):
        x.read()
    gaps = gaps_of(x)
    if gaps is None:
        gaps = x.op.full(x.op.Shape(x.any_value()), False, bool)
    return Array(gaps)


def with_gaps(value: Value, gaps: Value | None, logical: LogicalType = PLAIN) -> Array:
    """An array that is missing just where `gaps` says. Integers then become floats, as in pandas."""
    op = value.op
    if gaps is None:
        return Array.whole(value, logical)
    if logical.time is not None:
        return Array(op.Where(gaps, NOT_A_TIME, value), logical)
    if value.dtype.kind in "iuf":
        if value.dtype.kind != "f":
            value = value.astype(np.float64)
        return Array(op.Where(gaps, np.nan, value), logical)
    result = Array(value, logical, gaps)
    return result if value.rank == 1 else Array(result.value, logical)
