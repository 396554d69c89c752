"""A symbolic pandas DataFrame. A column that the code never reads does not become an input."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Table, Value
from onnxhub.ir.columns import TypedBlock
from onnxhub.ir.tables import Unread
from onnxhub.trace.flow.conditions import Condition
from onnxhub.trace.flow.state import is_tracing, refuse, running, throw
from onnxhub.trace.libraries.numpy.elementwise import where
from onnxhub.trace.libraries.numpy.functions import full
from onnxhub.trace.libraries.numpy.reductions import reduce
from onnxhub.trace.libraries.pandas import installed
from onnxhub.trace.libraries.pandas.labelled import Labelled
from onnxhub.trace.libraries.pandas.lookups import picked
from onnxhub.trace.libraries.pandas.rows import SeriesRow
from onnxhub.trace.libraries.pandas.series import Accessor, Series
from onnxhub.trace.libraries.parameters import Axis
from onnxhub.trace.libraries.python.keys import is_found, place_among
from onnxhub.trace.rules import rule
from onnxhub.trace.values.arrays import Array, as_array, is_missing
from onnxhub.trace.values.cells import column_of
from onnxhub.trace.values.choices import Choice
from onnxhub.trace.values.constant_operands import is_text
from onnxhub.trace.values.entries import EachRow
from onnxhub.trace.values.records import Row
from onnxhub.trace.values.row_checks import require
from onnxhub.trace.values.scalars import Scalar, Text
from onnxhub.trace.values.symbolic import RowLabel, Rows, Symbolic, drops_rows, mixes_rows

if TYPE_CHECKING:
    import pandas as pd

REDUCTIONS = ("sum", "prod", "max", "min", "mean", "median", "std", "var", "any", "all")
"""Along a row."""

_COLUMNS = (1, "columns")


class Frame(Labelled):
    stands_for = "pandas.DataFrame"
    priority = 2
    ndim = 2

    def __init__(self, table: Table, labels: Sequence[Hashable]) -> None:
        self.table = table.replace(names=None, flat=False)
        self.labels = list(labels)

    def rebuilt(self, table: Table, labels: Sequence[Hashable]) -> Frame:
        """A frame of the same kind with other columns."""
        twin = self.copy()
        vars(twin).update(vars(Frame(table, labels)))
        return twin

    def as_table(self) -> Table:
        """Its columns, with their names if all labels are strings."""
        is_named = all(isinstance(label, str) for label in self.labels)
        return self.table.replace(names=list(map(str, self.labels)) if is_named else None)

    def any_value(self) -> Value:
        # Any column has as many rows, so prefer one that is an input already.
        read = next((block for block in self.table.blocks if isinstance(block, Value)), None)
        return self.table.column(0) if read is None else read

    def mapped(self, function: Callable[..., Any], *operands: object) -> Frame:
        """On one matrix where the columns are alike, and else column by column."""
        operands = tuple(self._by_label(x) for x in operands)
        if _are_plain_numbers(operands):
            return Frame(self._mapped_by_type(function, operands), self.labels)
        columns = [function(*(operand_part(x, position) for x in operands)) for position in range(len(self.labels))]
        return Frame(Table.concat([column.as_table() for column in columns]), self.labels)

    def _mapped_by_type(self, function: Callable[..., Any], operands: Sequence[object]) -> Table:
        """One matrix for the integers and one for the floats, so that each column keeps its type."""
        groups: dict[object, list[int]] = {}
        for position, dtype in enumerate(self.table.dtypes):
            groups.setdefault(dtype, []).append(position)
        if len(groups) == 1:
            whole: Table = function(*(x.values if isinstance(x, Frame) else x for x in operands)).as_table()
            return whole
        parts = [function(*(_operand_parts(x, positions) for x in operands)) for positions in groups.values()]
        order = np.argsort(np.concatenate(list(groups.values())))
        return Table.concat([part.as_table() for part in parts]).select(order.tolist())

    def _by_label(self, x: Any) -> object:
        """An operand with its columns in this frame's order."""
        if isinstance(x, Series):
            mixes_rows("lining a column up with a frame's columns")
        if isinstance(x, Frame) or (hasattr(x, "keys") and np.ndim(x) == 1):
            if set(x.keys()) != set(self.labels):
                raise UnsupportedError("it combines frames that have different columns")
            if isinstance(x, Frame):
                return x if x.labels == self.labels else x[self.labels]
            return np.array([x[label] for label in self.labels])
        return x

    @property
    def columns(self) -> Any:
        return installed.pandas().Index(self.keys())

    @property
    def dtypes(self) -> pd.Series:
        return self._without_rows().dtypes

    @property
    def shape(self) -> tuple[Rows, int]:
        return Rows(self), len(self.keys())

    @property
    def values(self) -> Array:
        return Array(self.as_table().replace(names=None))

    def keys(self) -> list[Any]:
        return list(self.labels)

    def items(self) -> list[tuple[Any, Series]]:
        return [(label, self[label]) for label in self.keys()]

    def entries(self) -> list[Any]:
        return self.keys()

    def attribute(self, name: str) -> Any:
        """A column is an attribute too, unless a method has its name."""
        is_method = hasattr(self.real_class or Frame, name)
        if not is_method and name in self:
            return self[name]
        return super().attribute(name)

    def __contains__(self, label: Hashable) -> bool:
        return label in self.labels

    def __getattr__(self, name: str) -> Any:
        if name in REDUCTIONS:
            return functools.partial(self._reduced, name)
        if name in vars(self).get("labels", ()):
            return self[name]
        return super().__getattr__(name)

    def nunique(self, axis: Axis = 0) -> int:
        if axis not in (1, "columns"):
            mixes_rows("nunique")
        columns = [column for _, column in self.items()]
        count = 0
        for place, column in enumerate(columns):
            is_new = column.notna()
            for earlier in columns[:place]:
                is_new = is_new & (column != earlier)
            count = is_new.astype(np.int64) + count
        return count

    def set_attribute(self, name: str, value: Any) -> None:
        if name == "columns" and len(value) == len(self.labels):
            self.become(Frame(self.table, list(value)))
        elif name in self.labels:
            self[name] = value
        elif not (name == "index" and isinstance(value, Rows)):
            raise UnsupportedError(f"setting a frame's {name} cannot be traced")

    def picked(self, labels: Sequence[Hashable]) -> Table:
        """These columns. If they are the model's input, each becomes an input of its own."""
        if lacking := set(labels) - set(self.labels):
            if is_tracing() and running().has_handler:
                throw(KeyError(min(lacking, key=str)))
            raise UnsupportedError(f"it reads the column {min(lacking, key=str)!r}, which its input lacks")
        named = self.table.replace(names=list(map(str, self.labels)))
        return named.select(list(map(str, labels))).replace(names=None)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Symbolic | slice):
            drops_rows()
        if np.ndim(key) == 0:
            return Series(Array(self.picked([key]).replace(flat=True)), key)
        return Frame(self.picked(list(key)), key)

    def __setitem__(self, key: Any, new: object) -> None:
        if isinstance(key, Frame):
            self.mask(key, new, inplace=True)
        elif np.ndim(key):
            for position, label in enumerate(list(key)):
                self[label] = operand_part(new, position)
        else:
            self._put(key, self._as_column(new))

    def store_by_name(self, name: Text, value: object) -> None:
        """For one row: `frame[name] = value`, where the name depends on the data."""
        place = place_among(name, self.labels)
        running().fail_where(~is_found(place), "it stores into a column that its frame lacks")
        places, new = Array(place.vector), column_of(value)
        for position, label in enumerate(self.keys()):
            self[label] = where(places == position, new, self[label].values)

    def _as_column(self, new: Any) -> Array:
        """What is stored under a label, as a vector with an entry for each row."""
        if isinstance(new, Symbolic) and new.ndim:
            return as_array(new).reshape(-1) if new.ndim == 2 else as_array(new)
        if not isinstance(new, Symbolic) and (isinstance(new, list) or np.ndim(new)):
            if len(new) != 1:
                mixes_rows("a column with a fixed number of rows")
            (new,) = new
        return constant_column(Rows(self) if self.labels else None, new)

    def _put(self, key: object, column: Array) -> None:
        """Replaces the column in its place, or else adds it at the end."""
        table = Table.concat([self.table, column.as_table()])
        if key not in self.labels:
            self.become(self.rebuilt(table, [*self.labels, key]))
            return
        order = [len(self.labels) if label == key else position for position, label in enumerate(self.labels)]
        self.become(self.rebuilt(table.select(order), self.labels))

    def __delitem__(self, label: Hashable) -> None:
        self.drop(columns=label, inplace=True)

    def pop(self, label: object) -> Any:
        column = self[label]
        del self[label]
        return column

    def get(self, label: object, default: object = None) -> Any:
        return self[label] if label in self else default  # noqa: SIM401 - this is get

    def insert(self, loc: int, column: object, value: object) -> None:
        order = [*self.labels[:loc], column, *self.labels[loc:]]
        self[column] = value
        self.become(self[order])

    def assign(self, **columns: object) -> Frame:
        result = self.copy()
        for label, new in columns.items():
            result[label] = new(result) if callable(new) else new
        return result

    def drop(
        self, labels: Any = None, axis: Axis = 0, *, columns: Any = None, errors: str = "raise", inplace: bool = False
    ) -> Any:
        if columns is None and axis not in _COLUMNS:
            drops_rows()
        given = labels if columns is None else columns
        gone = [given] if isinstance(given, str | int) else list(given)
        if errors == "raise":
            self.picked(gone)
        kept = [label for label in self.labels if label not in gone]
        return self._result(self.rebuilt(self.picked(kept), kept), inplace)

    def rename(self, mapper: Any = None, *, columns: Any = None, axis: Axis = 0, inplace: bool = False) -> Any:
        if columns is None and axis not in _COLUMNS:
            refuse("it renames the frame's index, which is no input of the file")
        if columns is None:
            columns = mapper
        change = columns if callable(columns) else lambda label: columns.get(label, label)
        return self._result(Frame(self.table, [change(label) for label in self.keys()]), inplace)

    def add_prefix(self, prefix: str) -> object:
        return self.rename(columns=lambda label: f"{prefix}{label}")

    def add_suffix(self, suffix: str) -> object:
        return self.rename(columns=lambda label: f"{label}{suffix}")

    def reindex(self, labels: Any = None, *, columns: Any = None, axis: object = 0, fill_value: object = np.nan) -> Any:
        if columns is None and axis not in _COLUMNS:
            mixes_rows("reindex by rows")
        wanted = list(labels if columns is None else columns)
        result = self.copy()
        for label in wanted:
            if label not in self:
                result[label] = fill_value
        return result[wanted]

    def filter(self, items: object = None, like: object = None, regex: object = None) -> Any:
        return self[list(self.columns.to_series().filter(items, like, regex))]

    def select_dtypes(self, include: object = None, exclude: object = None) -> Any:
        return self[list(self._without_rows().select_dtypes(include, exclude).columns)]

    def _without_rows(self) -> pd.DataFrame:
        """A real frame with the columns' types. Asking for those does not make a column an input."""
        if any(dtype is None for dtype in self.table.dtypes):
            refuse("it asks for the columns' types: give a sample that has them, as a frame or a Parquet file")
        columns = {label: installed.empty_like(operand_part(self, place)) for place, label in enumerate(self.keys())}
        return installed.pandas().DataFrame(columns)

    def squeeze(self, axis: Axis = None) -> object:
        return self[self.labels[0]] if len(self.keys()) == 1 else self

    def dot(self, other: object) -> Series | Frame:
        product = self.values.dot(self._by_label(other))
        if product.ndim == 1:
            return Series(product)
        return Frame(product.as_table(), range(product.shape[1]))

    def row(self, kind: str = "pandas.Series", labels: Sequence[object] | None = None) -> Row:
        """One row, as `apply(axis=1)` gives it, or as a named tuple."""
        frame, dtypes = self.copy(), [dtype for dtype in self.table.dtypes if dtype is not None]
        # A row of numbers is one NumPy array.
        is_array = kind == "pandas.Series" and bool(dtypes) and all(dtype.kind in "iuf" for dtype in dtypes)

        def cell(label: Hashable) -> Any:
            column = frame[label]
            if not is_array or column.values.is_nullable or column.values.dtype.kind not in "iuf":
                return column.cell()
            is_plain = np.result_type(*dtypes) == column.values.dtype
            if not is_plain:
                column = column.astype(np.result_type(*dtypes))
            return column.cell(is_numpy=True)

        return SeriesRow(self.keys(), cell, kind)

    def iterrows(self) -> list[object]:
        return [EachRow((RowLabel(), self.row()))]

    def itertuples(self, index: bool = True, name: str | None = "Pandas") -> list[object]:
        row = self.row("builtins.tuple")
        if index:
            row.labels, row.stored = ["Index", *row.labels], {"Index": RowLabel()}
        return [EachRow(row)]

    def to_dict(self, orient: str = "dict") -> object:
        if orient == "list":
            return {label: column.tolist() for label, column in self.items()}
        if orient != "records":
            refuse("to_dict can be traced with orient='records' or 'list'")
        return [EachRow(running().heap.adopt({label: column.cell() for label, column in self.items()}))]

    def blended(self, condition: Condition, other: Frame) -> Frame:
        """Where a loop stores into a new column for some rows, pandas leaves the others missing."""
        labels = list(dict.fromkeys([*self.keys(), *other.keys()]))
        if self.labels != other.labels and not running().is_in_row:
            refuse("its branches give different columns")
        first, second, blend = self.reindex(columns=labels), other.reindex(columns=labels), self.copy()
        for place, label in enumerate(labels):
            a, b = (frame.table.select([place]).blocks[0] for frame in (first, second))
            is_same = a.positions == b.positions if isinstance(a, Unread) and isinstance(b, Unread) else a is b
            if not is_same:
                blend[label] = first[label].blended(condition, second[label])
        return blend

    def _by_column(self, method: str, given: Any, /, *more: object, inplace: bool = False, **options: object) -> object:
        """A method whose argument may be given column by column."""
        is_by_column = hasattr(given, "keys") and not isinstance(given, Symbolic)
        if is_by_column and method == "replace" and not more:
            is_by_column = any(hasattr(changes, "keys") for changes in given.values())
        if not is_by_column:
            return self._result(getattr(super(), method)(given, *more, **options), inplace)
        result = self.copy()
        for label in self.labels:
            if label in given:
                result[label] = getattr(self[label], method)(given[label], *more, **options)
        return self._result(result, inplace)

    def fillna(self, value: object = None, *, method: str | None = None, inplace: bool = False) -> Any:
        return self._by_column("fillna", value, inplace=inplace, method=method)

    def astype(self, dtype: object, copy: object = None) -> Any:
        if dtype is str or str(dtype) in ("category", "string", "str"):
            return data_frame({label: column.astype(dtype) for label, column in self.items()})
        return self._by_column("astype", dtype)

    def replace(self, to_replace: object, value: object = ..., *, inplace: bool = False, regex: bool = False) -> Any:
        more = [] if value is ... else [value]
        return self._by_column("replace", to_replace, *more, inplace=inplace, regex=regex)

    def count(self, axis: Axis = 0) -> Any:
        return self.notna().sum(axis)

    def idxmax(self, axis: Axis = 0) -> Series:
        return self._label_of("max", axis)

    def idxmin(self, axis: Axis = 0) -> Series:
        return self._label_of("min", axis)

    def _label_of(self, extreme: str, axis: Axis) -> Series:
        """For each row, the first column that holds its `max` or its `min`."""
        if axis not in _COLUMNS:
            mixes_rows(f"idx{extreme}")
        values = as_array(self._reduced(extreme, axis))
        places = (self.values == values[:, None]).argmax(1).read()
        require(self.notna().any(axis=1).values.read(), f"idx{extreme} finds only missing values in a row")
        return Series(picked(places, self.keys()))

    def _reduced(self, name: str, axis: Axis = 0, skipna: bool = True, **options: Any) -> object:
        """One of `REDUCTIONS`, with pandas' defaults: missing values are skipped, and `ddof` is 1."""
        if name in ("std", "var"):
            options.setdefault("ddof", 1)
        if axis not in _COLUMNS:
            return reduce(name, self, 0)
        values = self.values
        if skipna and name == "any" and values.dtype.kind == "f":
            values = where(is_missing(values), 0, values)
        skips = skipna and name not in ("any", "all")
        return Series(reduce(f"nan{name}" if skips else name, values, 1, **options))


def _are_plain_numbers(operands: Sequence[object]) -> bool:
    """Whether an elementwise function can take each frame as one matrix."""
    tables = [x.table for x in operands if isinstance(x, Frame)]
    dtypes = {dtype for table in tables for dtype in table.dtypes}
    are_alike = len(dtypes) == 1 or dtypes == {np.dtype(np.int64), np.dtype(np.float64)}
    columns = [block for table in tables for block in table.blocks if isinstance(block, TypedBlock)]
    is_special = any(column.gaps is not None or column.logical.time or column.logical.items for column in columns)
    has_others = any(dtype is not None and dtype.kind in "OM" for dtype in dtypes)
    return are_alike and not (is_special or has_others or any(isinstance(x, list) or is_text(x) for x in operands))


def _operand_parts(x: Any, positions: list[int]) -> object:
    """The part of an operand that meets these columns. One that is the same for all columns stays."""
    if isinstance(x, Frame):
        return Array(x.table.select(positions))
    if isinstance(x, Symbolic):
        is_wide = x.ndim == 2 and x.shape[1] > 1
        return as_array(x)[:, positions] if is_wide else x
    return np.take(x, positions, axis=-1) if np.ndim(x) and np.shape(x)[-1] > 1 else x


def operand_part(x: Any, position: int) -> Any:
    """The part of an operand that meets one column."""
    if isinstance(x, Frame):
        return Array(x.table.select([position]).replace(flat=True))
    if isinstance(x, Accessor):  # the pieces of a split
        return x[position]  # type: ignore[index]
    if isinstance(x, list):
        return x[position if len(x) > 1 else 0]
    if isinstance(x, Symbolic):
        if x.ndim < 2:
            return x
        return as_array(x)[:, position if x.shape[1] > 1 else 0]
    if np.ndim(x):
        return np.ravel(x)[position if np.size(x) > 1 else 0]
    return x


@rule("pandas.Series.to_frame")
def _to_frame(series: Series, name: Hashable = None) -> Frame:
    return data_frame({next((label for label in (name, series.name) if label is not None), 0): series})


def data_frame(columns: Mapping[Any, object], rows: Rows | None = None) -> Frame:
    """From columns, and from values that stand for all rows."""
    rows = next((Rows(x) for x in columns.values() if isinstance(x, Symbolic) and x.ndim), rows)
    frame = Frame(Table([]), [])
    for label, column in columns.items():
        frame[label] = column if isinstance(column, Symbolic) and column.ndim else constant_column(rows, column)
    return frame


def constant_column(rows: Rows | None, value: object) -> Array:
    """The same constant or scalar in each row."""
    if isinstance(value, Scalar | Choice) or rows is None:
        return column_of(value)
    return full(rows, value)
