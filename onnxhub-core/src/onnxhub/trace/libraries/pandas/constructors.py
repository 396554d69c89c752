"""`pd.DataFrame` and `pd.Series`, of columns, of a list with an item for each row, or of the values of one row."""

from __future__ import annotations

import operator
from collections.abc import Collection, Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from onnxhub.ir import Table
from onnxhub.trace.flow.conditions import NEVER
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter.arguments import Settler, holds_symbolic
from onnxhub.trace.interpreter.calls import call, change, put_in_place_of
from onnxhub.trace.libraries.pandas import in_python, installed
from onnxhub.trace.libraries.pandas.frames import Frame, constant_column, data_frame
from onnxhub.trace.libraries.pandas.rows import SeriesRow
from onnxhub.trace.libraries.pandas.series import Series
from onnxhub.trace.rules import registry, rule
from onnxhub.trace.values.arrays import Array, as_array
from onnxhub.trace.values.cells import column_of
from onnxhub.trace.values.choices import Choice
from onnxhub.trace.values.entries import are_plain
from onnxhub.trace.values.local import Local, as_local
from onnxhub.trace.values.one_row import OneRow
from onnxhub.trace.values.records import Records, Row, fields_of
from onnxhub.trace.values.scalars import Scalar, as_scalar, scalar_kind
from onnxhub.trace.values.symbolic import Rows, Symbolic

if TYPE_CHECKING:
    import pandas as pd


def _is_batch(x: object) -> bool:
    return isinstance(x, Symbolic) and not isinstance(x, Scalar | Local | Row)


@rule("pandas.DataFrame")
def _data_frame(data: object = None, index: object = None, columns: object = None, dtype: object = None) -> Any:
    parts = data.values() if isinstance(data, dict) else [data]
    if isinstance(index, Rows) or any(map(_is_batch, parts)):
        made = _of_all_rows(data, index if isinstance(index, Rows) else None, columns)
        return made if dtype is None else made.astype(dtype)
    has_lists = any(isinstance(x, list | tuple | Local | np.ndarray) for x in parts)
    if isinstance(data, dict) and index is None and not has_lists:
        throw(ValueError("If using all scalar values, you must pass an index"))
    made = _of_one_row(data, columns)
    return OneRow(made if dtype is None else made.astype(dtype))


def _of_all_rows(data: Any, rows: Rows | None, columns: Any) -> Frame:
    """`pd.DataFrame(data, columns=columns)`, for data of a batch."""
    if isinstance(data, Records):
        data = data_frame({label: column_of(value) for label, value in data.fields.items()})
    if isinstance(data, Series):
        name = None
        if columns is not None and data.name is None:
            name = columns[0]
        return data.to_frame(name)  # type: ignore[no-any-return]
    if isinstance(data, Array):
        table = data.as_table()
        if columns is not None and len(columns) != table.width:
            throw(ValueError(f"there are {table.width} columns, and {len(columns)} names for them"))
        return Frame(table, range(table.width) if columns is None else columns)
    if not isinstance(data, Frame | dict):
        if columns is None:
            columns = ()
        if data is None:
            data = np.nan
        return data_frame(dict.fromkeys(columns, data), rows)
    frame = data.copy() if isinstance(data, Frame) else data_frame(data, rows)
    return frame if columns is None else frame.reindex(columns=columns)


def _only_item(x: Any) -> Any:
    """Of what stands for a column or a list of rows."""
    items = x.entries() if isinstance(x, Local) else list(x)
    if len(items) != 1 or not are_plain(items):
        refuse("it makes a frame of several rows for one request: give one record in each call")
    return items[0]


def _cell_of_column(column: object) -> object:
    """A column of one row is given as a list of one value, or as that value."""
    if isinstance(column, list | tuple | Local | np.ndarray):
        return _only_item(column)
    return column


def _of_one_row(data: object, columns: object) -> Frame:
    """The batch whose rows each have the one row that the code gives."""
    if isinstance(data, Local) and data.ndim:
        return _of_all_rows(data.one_row(), None, columns)
    if isinstance(data, dict):
        fields = {label: _cell_of_column(x) for label, x in data.items()}
    elif (fields := fields_of(row := _only_item(data))) is None:  # type: ignore[assignment]
        return _of_all_rows(as_local([row]).one_row(), None, columns)
    return _of_all_rows({label: column_of(value) for label, value in fields.items()}, None, columns)


@rule("pandas.DataFrame.from_dict")
def _from_dict(data: object, orient: str = "columns", **options: object) -> object:
    if orient != "columns":
        refuse("from_dict can be traced with orient='columns': for one row, write pd.DataFrame([record])")
    return _data_frame(data, **options)


registry.rule("pandas.DataFrame.to_json")(in_python.as_json)
rule("pandas.DataFrame.from_records")(_data_frame)


@rule("pandas.json_normalize")
def _normalized(data: object, *, sep: str = ".") -> Any:
    def flat(record: dict[Hashable, object], prefix: str) -> dict[str, Any]:
        """pandas puts the nested fields last."""
        fields = {f"{prefix}{key}": value for key, value in record.items() if prefix or not isinstance(value, dict)}
        for key, value in record.items():
            if isinstance(value, dict):
                fields.pop(f"{prefix}{key}", None)
                fields |= flat(value, f"{prefix}{key}{sep}")
        return fields

    if isinstance(data, Records):
        return _data_frame(Records(flat(data.fields, "")))
    if not isinstance(data, dict):
        data = _only_item(data)
    return _data_frame([flat(data, "")])


@rule("pandas.Series")
def _series(data: Any = np.nan, index: Any = None, dtype: object = None, name: Hashable = None) -> object:
    if _is_batch(data) or isinstance(index, Rows):
        values = as_array(data).copy() if _is_batch(data) else constant_column(index, data)
        values.is_list = False
        if name is None and isinstance(data, Series):
            name = data.name
        series = Series(values, name)
        return series if dtype is None else series.astype(dtype)
    if (fields := fields_of(data)) is not None:
        labels = fields if index is None else index
        return _series_row({label: fields.get(label, np.nan) for label in labels}, dtype)
    items = data
    if isinstance(data, Scalar | Choice):
        items = [data] if index is None else [data] * len(index)
    items = items.entries() if isinstance(items, Local) else list(items)
    if not are_plain(items):
        refuse("it makes a Series whose length depends on the data: keep the list")
    if len(items) == 1 and index is None and not running().is_in_row:
        return OneRow(_series(column_of(items[0]), None, dtype, name))
    labels = range(len(items)) if index is None else index
    return _series_row(dict(zip(labels, items, strict=True)), dtype)


def _are_floats_to_pandas(values: Collection[object]) -> bool:
    """Whether they are integers beside floats, which a Series holds as floats."""
    if any(scalar_kind(value) != "number" for value in values):
        return False
    are_ints = [as_scalar(value).is_int for value in values]
    return NEVER in are_ints and any(is_int is not NEVER for is_int in are_ints)


def _series_row(fields: dict[Hashable, object], dtype: object) -> Row:
    """A Series of one row's values."""
    if dtype is None and _are_floats_to_pandas(fields.values()):
        dtype = float
    if dtype is None:
        return SeriesRow.of(fields)
    kind = installed.pandas().api.types.pandas_dtype(dtype)
    if kind == np.dtype(object):
        return SeriesRow.of(fields)
    if not isinstance(kind, np.dtype) or kind.kind != "f":
        refuse(f"a Series of one row's values cannot be traced with dtype={kind}: convert each value")
    return SeriesRow.of({label: call(kind.type, value) for label, value in fields.items()})


def as_symbolic(constant: pd.DataFrame | pd.Series) -> Any:
    """A frame or a Series that the code has made to fill with its data."""
    if constant.ndim == 1:
        return SeriesRow.of(constant.to_dict())
    if len(constant) > 1:
        refuse("it stores its data into a constant frame of several rows: build the frame from the data")
    if not len(constant):
        if len(constant.columns):
            return Frame(Table([]), []).reindex(columns=constant.columns)
        return Frame(Table([]), [])
    return OneRow(data_frame({label: column_of(column.iloc[0]) for label, column in constant.items()}))


def _store(table: object, key: object, value: object, through: str | None = None) -> None:
    """A store into a constant frame or Series, which may be through `loc` or its like."""
    if not holds_symbolic((key, value)):
        setter = operator.attrgetter("__setitem__" if through is None else f"{through}.__setitem__")
        change(table, setter, (key, value), {})
        return
    made = as_symbolic(table)
    if isinstance(made, Frame) and not _is_batch(Settler(call).settled(value)):
        made = OneRow(made)
    put_in_place_of(table, made)
    if through is not None:
        made = call(getattr, made, through)
    call(operator.setitem, made, key, value)


rule("pandas.DataFrame.__setitem__", "pandas.Series.__setitem__", raw=True, always=True)(_store)


@rule(
    *(f"pandas.core.indexing.{name}.__setitem__" for name in ("_LocIndexer", "_AtIndexer", "_iAtIndexer")),
    raw=True,
    always=True,
)
def _store_through(indexer: Any, key: Any, value: Any) -> None:
    _store(indexer.obj, key, value, indexer.name)
