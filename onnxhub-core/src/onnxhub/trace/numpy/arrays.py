"""A symbolic NumPy array: its type, its gaps, indexing and assignment."""

from __future__ import annotations

import datetime
import functools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from onnxhub import ml
from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Builder, Table, Value
from onnxhub.ir.columns import PLAIN, Column, LogicalType
from onnxhub.ir.types import DType, DTypeLike
from onnxhub.ml.lookups import is_missing_text
from onnxhub.trace.given import GivenColumn, given_column
from onnxhub.trace.paths import is_tracing, refuse, state
from onnxhub.trace.symbolic import FUNCTIONS, HELPERS, Rows, Symbolic, mixes_rows

MOMENT = np.dtype("datetime64[us]")
DURATION = np.dtype("timedelta64[us]")
NOT_A_TIME = np.iinfo(np.int64).min
WHOLE = LogicalType(storage="whole")
"""Floats that pandas holds as integers, in a batch in which none is missing."""
METHODS = "all any argmax argmin argsort clip cumsum dot max mean min prod ravel squeeze std sum var"
"""Those that are NumPy's functions of the same name."""

_SOME_MOMENTS = np.linspace(0, 2e15, 50)
_NULLABLE = re.compile(r"U?Int\d+|Float\d+|boolean|string")


class Array(Symbolic):
    """Moments and durations are int64 microseconds in the graph.

    A vector of strings or booleans may have `gaps`: a mask of what is missing, or a constant False if nothing is.
    Without them, a string is missing if it is the missing string.
    """

    real = "numpy.ndarray"
    priority = 0

    def __init__(self, value: Value | Table, logical: LogicalType = PLAIN, gaps: Value | None = None) -> None:
        self.held = value
        """The tensor, or a table whose input columns may not have a type yet."""
        self.logical = logical
        self.gaps = gaps
        self.sparse = isinstance(value, Table) and value.sparse
        """Whether it stands for a sparse matrix that the code has not made dense."""
        self.given = GivenColumn()
        if isinstance(value, Table) and value.flat:
            self._take_column(value)

    def _take_column(self, table: Table) -> None:
        (block,) = table.blocks
        if isinstance(block, Column):
            self.held, self.logical, self.gaps = block.vector, block.logical, block.gaps
        else:
            self.given = given_column(table)
            self.logical = self.given.logical

    @classmethod
    def whole(cls, value: Value, logical: LogicalType = PLAIN) -> Array:
        """An array in which no string is missing."""
        return cls(value, logical, value.op.constant(False) if value.dtype == STRING else None)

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
            self.held = self._read_vector(table, like if is_open else None)
        elif is_open and like == STRING:
            self.held = table.matrix(STRING)
        else:
            self.held = table.tensor()
        return self.held

    def _read_vector(self, table: Table, like: DTypeLike) -> Value:
        column = table.column(0, like)
        op, vector = column.op, column[:, 0]
        if table.dtypes[0] == MOMENT:
            self.logical = replace(self.logical, time=MOMENT)
            op.hint(vector, _SOME_MOMENTS)
        if vector.dtype == STRING and is_tracing():
            state().text_inputs.append(column)
        if self.given.has_empty_texts_only and not ml.missing_string(op):
            self.gaps = is_missing_text(op, vector)
            if is_tracing():
                state().empty_or_missing.add(self.gaps.raw)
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
    def ndim(self) -> int:
        if isinstance(self.held, Table):
            return 1 if self.held.flat else 2
        return self.held.rank

    @property
    def shape(self) -> tuple[Any, ...]:
        if isinstance(self.held, Table):
            return (Rows(self), self.held.width)[: self.ndim]
        return (Rows(self), *self.held.dims[1:])

    @property
    def T(self) -> Array | Transposed:
        return self if self.ndim == 1 else Transposed(self)

    def typed(self, **changes: Any) -> Array:
        """The same values with another logical type."""
        self.read()
        return Array(self.held, replace(self.logical, **changes), self.gaps)

    def as_table(self, *, is_series: bool = False) -> Table:
        if self.ndim > 2:
            raise UnsupportedError(f"it gives an array of {self.ndim} dimensions, where a step gives rows of columns")
        if isinstance(self.held, Table) or self.ndim == 2:
            return Table.of(self.held)
        block = self.value if self.logical.items is None else self.held
        return Table([Column(block[:, None], self.held, self.logical, self.gaps, is_series)], flat=True)

    def mapped(self, function: Callable[..., Any], *operands: Any) -> Any:
        return function(*operands)

    def __getattr__(self, name: str) -> Any:
        if name in METHODS.split():
            return functools.partial(FUNCTIONS[f"numpy.{name}"], self)
        return super().__getattr__(name)

    def __iter__(self) -> Iterator[Any]:
        rows: Iterator[Any] = HELPERS["rows"](self)
        return rows

    def astype(self, dtype: Any, copy: bool = True) -> Array:
        result: Array = HELPERS["cast"](self, np.dtype(dtype))
        return result

    def toarray(self) -> Array:
        self.sparse = False
        return Array(self.as_table().replace(sparse=False))

    todense = toarray

    def tolist(self) -> Array:
        return self.copy()

    numpy = tocsr = tolist

    def flatten(self) -> Array:
        return self.reshape(-1)

    def reshape(self, *shape: Any) -> Array:
        rows, *rest = shape[0] if isinstance(shape[0], tuple | list) else shape
        size = math.prod(self.shape[1:])
        rest = [size // -math.prod(rest) if dim == -1 else dim for dim in rest]
        if not (isinstance(rows, Rows) or rows == -1) or math.prod(rest) != size:
            mixes_rows("this reshape")
        if size == 1 and len(rest) < 2 and self.ndim < 3:
            return Array(self.as_table().replace(flat=not rest, sparse=False))
        return Array(self.op.Reshape(self.value, [0, *rest]), LogicalType(self.logical.time))

    def __getitem__(self, key: Any) -> Array:
        rows, rest = self._keys(key)
        if isinstance(rows, Symbolic):
            return Masked(self[(slice(None), *rest)], rows)
        if not rest:
            return self.copy()
        if isinstance(self.held, Table) and self.ndim == 2 and len(rest) == 1 and isinstance(rest[0], int):
            return Array(self.held.select(rest).replace(flat=True, sparse=False))
        # NumPy itself says which cells of a row the rest of the key picks.
        picked = np.asarray(self._cells()[rest])
        x = self.value
        return Array(x.op.Gather(x.op.Flatten(x, axis=1), picked, axis=1), LogicalType(self.logical.time))

    def __setitem__(self, key: Any, new: Any) -> None:
        rows, rest = self._keys(key)
        if isinstance(rows, Symbolic):
            part = self[(slice(None), *rest)]
            new = FUNCTIONS["numpy.where"](spread(as_array(rows), part.ndim), unmasked(new, rows), part)
        x, op = self.value, self.op
        order = self._cells()
        picked = np.array(order[rest])
        cells = op.Expand(operand(op, as_operand(new), x.dtype), op.vector(op.size(x, 0), picked.shape))
        order.ravel()[picked.ravel()] = order.size + np.arange(picked.size)
        both = op.Concat(op.Flatten(x, axis=1), op.Flatten(cells, axis=1), axis=1)
        self.held = op.Gather(both, order, axis=1).refine(x.shape)
        self.gaps = None

    def _cells(self) -> np.ndarray[Any, Any]:
        """The cells of one row, numbered."""
        return np.arange(math.prod(self.shape[1:])).reshape(self.shape[1:])

    def _keys(self, key: Any) -> tuple[Symbolic | None, tuple[Any, ...]]:
        """The key for the rows, which is all of them or a mask, and the key within a row."""
        keys = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, Symbolic) for part in keys[1:]):
            refuse("it picks columns by its data: use np.take_along_axis or np.where")
        if keys[0] is Ellipsis and sum(part is not None for part in keys[1:]) < self.ndim:
            return None, keys
        if isinstance(keys[0], Symbolic) and as_array(keys[0]).dtype == bool:
            return keys[0], keys[1:]
        if not (isinstance(keys[0], slice) and keys[0] == slice(None)):
            mixes_rows("picking some rows")
        return None, keys[1:]


class Masked(Array):
    """`X[mask]`, whose length is unknown. It holds every row, and can only be assigned back under the same mask."""

    priority = 3

    def __init__(self, whole: Array, mask: Symbolic) -> None:
        super().__init__(whole.read(), whole.logical, whole.gaps)
        self.mask = mask

    def read(self, like: DTypeLike = None) -> Value:
        refuse("it drops the rows that a mask leaves out: use np.where")

    def mapped(self, function: Callable[..., Any], *operands: Any) -> Masked:
        return Masked(function(*(unmasked(x, self.mask) for x in operands)), self.mask)


class Transposed:
    """`X.T`: a sequence of columns."""

    def __init__(self, array: Array) -> None:
        self.T = array

    def __getitem__(self, key: int) -> Array:
        if not -self.T.shape[1] <= key < self.T.shape[1]:
            raise IndexError(key)
        return self.T[:, key]

    def __getattr__(self, name: str) -> Any:
        if name in METHODS.split():
            return functools.partial(FUNCTIONS[f"numpy.{name}"], self)
        raise AttributeError(f"{name} of a transposed array cannot be traced")


def unmasked(x: Any, mask: Symbolic) -> Any:
    """What `x`, to be assigned under the mask, would be for every row."""
    if isinstance(x, Masked) and as_array(x.mask).read().raw is as_array(mask).read().raw:
        return Array(x.held, x.logical, x.gaps)
    return x


def spread(mask: Array, rank: int) -> Array:
    """The mask with more axes at its end, up to this rank."""
    return mask[(Ellipsis, *[None] * (rank - mask.ndim))] if rank > mask.ndim else mask


def as_array(x: Any) -> Array:
    """The array behind symbolic data of any kind."""
    array: Array = x if isinstance(x, Array) else x.values
    return array


def as_operand(x: Any) -> Any:
    """A symbolic array, a Python scalar or a NumPy array."""
    x = HELPERS["gather"](x)
    if isinstance(x, Symbolic):
        return as_array(x)
    if isinstance(x, Rows):
        x.__index__()
    if type(x).__name__ == "NaTType":
        return np.asarray(np.datetime64("NaT", "us"))
    if type(x).__name__ == "DateOffset":
        x = _as_duration(x)
    if isinstance(x, datetime.timedelta):
        return np.asarray(np.timedelta64(x, "us"))
    if isinstance(x, datetime.date):
        return np.asarray(np.datetime64(_naive(x), "us"))
    if x is None or type(x).__name__ == "NAType":
        return math.nan
    if isinstance(x, str):
        return str(x)
    if isinstance(x, bool | int | float) and not isinstance(x, np.generic):
        return x
    return np.asarray(x)


def _as_duration(offset: Any) -> datetime.timedelta:
    if offset.normalize or not offset.kwds.keys() <= {"weeks", "days", "hours", "minutes", "seconds"}:
        refuse("a DateOffset can be traced in weeks, days, hours, minutes and seconds only")
    duration: datetime.timedelta = datetime.timedelta(**offset.kwds or {"days": 1}) * offset.n
    return duration


def _naive(moment: datetime.date) -> datetime.date:
    if not isinstance(moment, datetime.datetime) or moment.tzinfo is None:
        return moment
    if str(moment.tzinfo).upper() != "UTC":
        refuse(f"it uses a time in the zone {moment.tzinfo}, and the file knows no zones: use times in UTC")
    return moment.replace(tzinfo=None)


def is_text(x: object) -> bool:
    """Whether it is a constant string, or an array of them."""
    return isinstance(x, str) or (isinstance(x, np.ndarray) and x.size > 0 and isinstance(x.flat[0], str))


def is_nan(x: object) -> bool:
    """Whether it is a constant NaN."""
    return isinstance(x, float) and math.isnan(x)


def operand(op: Builder, x: Any, dtype: DTypeLike) -> Value:
    """An operand as a tensor of the dtype. Times become microseconds."""
    if isinstance(x, Array):
        return x.value.astype(dtype)
    if dtype == STRING:
        return op.constant(np.asarray(ml.missing_string(op) if is_nan(x) else x), STRING)
    array = np.asarray(x)
    if array.dtype.kind in "Mm":
        array = array.astype(MOMENT if array.dtype.kind == "M" else DURATION).astype(np.int64)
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
    gaps = ml.is_missing(value.op, value)
    if value.dtype == STRING and not ml.missing_string(value.op) and is_tracing():
        state().empty_or_missing.add(gaps.raw)
    return gaps


def any_gaps(*operands: object) -> Value | None:
    """Where any of the operands is missing."""
    masks = [mask for x in operands if (mask := gaps_of(x)) is not None]
    return functools.reduce(Value.__or__, masks) if masks else None


def is_missing(x: Array) -> Array:
    if isinstance(x, Masked):
        x.read()
    gaps = gaps_of(x)
    return Array(x.op.full(x.op.Shape(x.any_value()), False, bool) if gaps is None else gaps)


def with_gaps(value: Value, gaps: Value | None, logical: LogicalType = PLAIN) -> Array:
    """An array that is missing just where `gaps` says. Integers then become floats, as in pandas."""
    op = value.op
    if gaps is None:
        return Array.whole(value, logical)
    if logical.time is not None:
        return Array(op.Where(gaps, NOT_A_TIME, value), logical)
    if value.dtype.kind in "iuf":
        return Array(op.Where(gaps, np.nan, value if value.dtype.kind == "f" else value.astype(np.float64)), logical)
    result = Array(value, logical, gaps)
    return result if value.rank == 1 else Array(result.value, logical)
