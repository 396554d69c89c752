"""A symbolic pandas DataFrame. A column that the code never reads does not become an input."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Table, Value
from onnxhub.trace.numpy.arrays import MOMENT, Array, as_array, is_text, unmasked
from onnxhub.trace.numpy.functions import full, where
from onnxhub.trace.pandas.series import Labelled, Series
from onnxhub.trace.symbolic import FUNCTIONS, Rows, Symbolic, mixes_rows, stands_for

_SKIPPING_GAPS = ("sum", "prod", "max", "min", "mean", "std", "var")
_KINDS = {"number": "iuf", "integer": "iu", "floating": "f", "datetime": "M", "datetime64": "M"}


class Frame(Labelled):
    real = "pandas.DataFrame"
    priority = 2
    ndim = 2

    def __init__(self, table: Table, labels: Sequence[Any], times: Mapping[Any, Any] | None = None) -> None:
        vars(self).update(_table=table.replace(names=None, flat=False), _labels=list(labels), _times=dict(times or {}))

    def as_table(self) -> Table:
        named = all(isinstance(label, str) for label in self._labels)
        table: Table = self._table.replace(names=list(map(str, self._labels)) if named else None)
        return table

    def any_value(self) -> Value:
        # Any column has as many rows, so prefer one that is an input already.
        read = next((block for block in self._table.blocks if isinstance(block, Value)), None)
        return self._table.column(0) if read is None else read

    def mapped(self, function: Callable[..., Any], *operands: Any) -> Frame:
        operands = tuple(self._by_label(x) for x in operands)
        dtypes = {dtype for x in operands if isinstance(x, Frame) for dtype in x._table.dtypes}
        dates = self._times or MOMENT in dtypes
        alike = len(dtypes) == 1 or dtypes == {np.dtype(np.int64), np.dtype(np.float64)}
        if alike and not dates and not any(isinstance(x, list) or is_text(x) for x in operands):
            return Frame(
                function(*(x.values if isinstance(x, Frame) else x for x in operands)).as_table(), self._labels
            )
        columns = [function(*(_column_of(x, position) for x in operands)) for position in range(len(self._labels))]
        return _frame_of(list(zip(self._labels, columns, strict=True)))

    def _by_label(self, x: Any) -> Any:
        """An operand with its columns in this frame's order."""
        if isinstance(x, Series):
            mixes_rows("lining a column up with a frame's columns")
        if isinstance(x, Frame) or (hasattr(x, "keys") and np.ndim(x) == 1):
            if set(x.keys()) != set(self._labels):
                raise UnsupportedError("it combines frames that have different columns")
            if isinstance(x, Frame):
                return x if x._labels == self._labels else x[self._labels]
            return np.array([x[label] for label in self._labels])
        return x

    @property
    def columns(self) -> Any:
        import pandas  # Only a model that was fitted on a frame gets here.

        return pandas.Index(self._labels)

    @property
    def shape(self) -> tuple[Rows, int]:
        return Rows(self), len(self._labels)

    @property
    def values(self) -> Array:
        return Array(self._table)

    @property
    def loc(self) -> _Indexer:
        return _Indexer(self, by_position=False)

    @property
    def iloc(self) -> _Indexer:
        return _Indexer(self, by_position=True)

    def keys(self) -> list[Any]:
        return list(self._labels)

    def items(self) -> Iterator[tuple[Any, Series]]:
        return ((label, self[label]) for label in self.keys())

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __contains__(self, label: Any) -> bool:
        return label in self._labels

    def __getattr__(self, name: str) -> Any:
        if name in _SKIPPING_GAPS or name in ("any", "all"):
            return functools.partial(self._reduced, name)
        return self[name] if name in vars(self).get("_labels", ()) else super().__getattr__(name)

    def __setattr__(self, name: str, new: Any) -> None:
        if name == "columns" and len(new) == len(self._labels):
            self.become(self.rename(columns=dict(zip(self._labels, new, strict=True))))
        elif name in self._labels:
            self[name] = new
        elif not (name == "index" and isinstance(new, Rows)):
            raise UnsupportedError(f"setting a frame's {name} cannot be traced")

    def _picked(self, labels: Sequence[Any]) -> Table:
        table = self.as_table()
        for label in set(labels) - set(self._labels):
            raise UnsupportedError(f"it reads the column {label!r}, which its input lacks")
        return table.select([str(label) if table.names else self._labels.index(label) for label in labels]).replace(
            names=None
        )

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Symbolic | slice):
            raise UnsupportedError("it drops rows, but a file gives one answer for each row")
        if np.ndim(key) == 0:
            return Series(Array(self._picked([key]).replace(flat=True), self._times.get(key)), key)
        return Frame(self._picked(key), key, self._times)

    def __setitem__(self, key: Any, new: Any) -> None:
        if isinstance(key, Frame):
            self.mask(key, new, inplace=True)
            return
        if np.ndim(key):
            for position, label in enumerate(list(key)):
                self[label] = _column_of(new, position)
            return
        column = as_array(new).reshape(-1) if isinstance(new, Symbolic) and new.ndim == 2 else new
        if isinstance(column, Symbolic) and column.ndim == 0:
            clock = as_array(column)
            column = Array(clock.value.op.Expand(clock.value, clock.value.op.vector(Rows(self).count)), clock._time)
        column = as_array(column) if isinstance(column, Symbolic) else full(Rows(self), column)
        width = len(self._labels)
        order = [width if label == key else position for position, label in enumerate(self._labels)]
        table = Table.concat([self._table, column.as_table()])
        times = {label: time for label, time in (self._times | {key: column._time}).items() if time}
        self.become(
            Frame(table.select(order), self._labels, times)
            if key in self
            else Frame(table, [*self._labels, key], times)
        )

    def __delitem__(self, label: Any) -> None:
        self.drop(columns=label, inplace=True)

    def pop(self, label: Any) -> Any:
        column = self[label]
        del self[label]
        return column

    def get(self, label: Any, default: Any = None) -> Any:
        return self[label] if label in self else default  # noqa: SIM401 - this is get

    def insert(self, loc: int, column: Any, value: Any) -> None:
        order = [*self._labels[:loc], column, *self._labels[loc:]]
        self[column] = value
        self.become(self[order])

    def assign(self, **columns: Any) -> Any:
        result = self.copy()
        for label, new in columns.items():
            result[label] = new(result) if callable(new) else new
        return result

    def drop(
        self, labels: Any = None, axis: Any = 0, *, columns: Any = None, errors: str = "raise", inplace: bool = False
    ) -> Any:
        if columns is None and axis not in (1, "columns"):
            raise UnsupportedError("it drops rows, but a file gives one answer for each row")
        given = labels if columns is None else columns
        gone = [given] if isinstance(given, str | int) else list(given)
        if errors == "raise":
            self[gone]
        return self._result(self[[label for label in self._labels if label not in gone]], inplace)

    def rename(self, *, columns: Any, inplace: bool = False) -> Any:
        change = columns if callable(columns) else lambda label: columns.get(label, label)
        times = {change(label): time for label, time in self._times.items()}
        return self._result(Frame(self._table, [change(label) for label in self._labels], times), inplace)

    def reindex(self, *, columns: Any, fill_value: Any = np.nan) -> Any:
        result = self.copy()
        for label in columns:
            result[label] = self.get(label, fill_value)
        return result[list(columns)]

    def filter(self, items: Any = None, like: Any = None, regex: Any = None) -> Any:
        return self[list(self.columns.to_series().filter(items, like, regex))]

    def select_dtypes(self, include: Any = None, exclude: Any = None) -> Any:
        if any(dtype is None for dtype in self._table.dtypes):
            raise UnsupportedError("select_dtypes needs the columns' types: give a sample")
        dtypes = self._table.dtypes
        pairs = [(label, self._times.get(label, dtype)) for label, dtype in zip(self._labels, dtypes, strict=True)]
        return self[
            [label for label, d in pairs if (include is None or _is_of(d, include)) and not _is_of(d, exclude or [])]
        ]

    def squeeze(self, axis: Any = None) -> Any:
        return self[self._labels[0]] if len(self._labels) == 1 else self

    def join(self, other: Any) -> Any:
        return _concat([self, other], axis=1)

    def dot(self, other: Any) -> Any:
        product = self.values.dot(self._by_label(other))
        return Series(product) if product.ndim == 1 else _data_frame(product)

    def apply(self, func: Callable[..., Any], axis: Any = 0) -> Any:
        if axis in (1, "columns"):
            # What a function does to one row without looking at it, it does to the frame.
            return func(self.copy())
        return _frame_of([(label, as_array(func(column))) for label, column in self.items()])

    def map(self, func: Callable[..., Any]) -> Any:
        return self.mapped(func, self)

    def _each(self, method: str, given: Any, *more: Any, inplace: bool = False) -> Any:
        """A method whose argument may be given column by column."""
        by_column = hasattr(given, "keys") and not isinstance(given, Symbolic)
        if not by_column or (method == "replace" and not more and not any(hasattr(v, "keys") for v in given.values())):
            return self._result(getattr(super(), method)(given, *more), inplace)
        result = self.copy()
        for label in self._labels:
            if label in given:
                result[label] = getattr(self[label], method)(given[label], *more)
        return self._result(result, inplace)

    def fillna(self, value: Any, *, inplace: bool = False) -> Any:
        return self._each("fillna", value, inplace=inplace)

    def astype(self, dtype: Any, copy: Any = None) -> Any:
        return self._each("astype", dtype)

    def replace(self, to_replace: Any, value: Any = ..., *, inplace: bool = False) -> Any:
        return self._each("replace", to_replace, *([] if value is ... else [value]), inplace=inplace)

    def _reduced(self, name: str, axis: Any = 0, skipna: bool = True, **options: Any) -> Series:
        if name in ("std", "var"):
            options.setdefault("ddof", 1)
        function = FUNCTIONS[f"numpy.nan{name}" if skipna and name in _SKIPPING_GAPS else f"numpy.{name}"]
        return Series(function(self.values, int(axis in (1, "columns")), **options))


class _Indexer:
    """`frame.loc` and `frame.iloc`, for all rows or those of a mask."""

    def __init__(self, frame: Frame, by_position: bool) -> None:
        self._frame, self._by_position = frame, by_position

    def _keys(self, key: Any) -> tuple[Any, Any]:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        if not isinstance(rows, Symbolic) and not (isinstance(rows, slice) and rows == slice(None)):
            mixes_rows("picking some rows")
        labels = self._frame.columns.to_series()
        if self._by_position or isinstance(columns, slice) or np.asarray(columns).dtype == bool:
            columns = (labels.iloc if self._by_position else labels.loc)[columns]
        return rows if isinstance(rows, Symbolic) else None, list(columns) if np.ndim(columns) else columns

    def __getitem__(self, key: Any) -> Any:
        mask, columns = self._keys(key)
        return self._frame[columns] if mask is None else self._frame[columns][mask]

    def __setitem__(self, key: Any, new: Any) -> None:
        mask, columns = self._keys(key)
        if mask is None:
            self._frame[columns] = new
            return
        for position, label in enumerate(columns if isinstance(columns, list) else [columns]):
            self._frame[label] = where(mask, _column_of(unmasked(new, mask), position), self._frame.get(label, np.nan))


def _column_of(x: Any, position: int) -> Any:
    """The part of an operand that meets one column."""
    if isinstance(x, Frame):
        return Array(x._table.select([position]).replace(flat=True), x._times.get(x._labels[position]))
    if isinstance(x, Symbolic):
        return x if x.ndim == 1 else as_array(x)[:, position if x.shape[1] > 1 else 0]
    return np.ravel(x)[position if np.size(x) > 1 else 0] if np.ndim(x) else x


def _is_of(dtype: Any, kinds: Any) -> bool:
    names = [str(getattr(kind, "__name__", kind)) for kind in (kinds if isinstance(kinds, list | tuple) else [kinds])]
    if dtype == STRING:
        return bool({"object", "str", "string", "category"} & set(names))
    return any(
        dtype.kind in _KINDS.get(name, "") or name in (dtype.name, dtype.name.rstrip("0123456789")) for name in names
    )


def _frame_of(columns: Sequence[tuple[Any, Array]]) -> Frame:
    table = Table.concat([column.as_table() for _, column in columns])
    return Frame(table, [label for label, _ in columns], {label: x._time for label, x in columns if x._time})


@stands_for("pandas.DataFrame")
def _data_frame(data: Any = None, index: Any = None, columns: Any = None) -> Any:
    if isinstance(data, Frame):
        return data.copy() if columns is None else data.reindex(columns=columns)
    if isinstance(data, Series):
        return data.to_frame(None if columns is None or data.name is not None else columns[0])
    if isinstance(data, Array):
        table = data.as_table()
        return Frame(table, range(table.width) if columns is None else columns)
    frame = Frame(Table([]), [])
    rows = index or next((Rows(x) for x in (data or {}).values() if isinstance(x, Symbolic)), None)
    for label, column in (data or {}).items():
        frame[label] = column if isinstance(column, Symbolic) else full(rows, column)
    return frame


@stands_for("pandas.concat")
def _concat(objs: Sequence[Any], axis: Any = 0) -> Frame:
    if axis not in (1, "columns"):
        mixes_rows("concat")
    frames = [x.to_frame() if isinstance(x, Series) else x for x in objs]
    times = {label: time for frame in frames for label, time in frame._times.items()}
    return Frame(
        Table.concat([frame._table for frame in frames]), [label for frame in frames for label in frame], times
    )
