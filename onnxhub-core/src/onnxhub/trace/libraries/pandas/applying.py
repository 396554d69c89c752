"""`apply` and `map`: the function is interpreted once, for all rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.interpreter.row_loops import loop_over_rows
from onnxhub.trace.libraries.pandas import installed
from onnxhub.trace.libraries.pandas.frames import Frame, data_frame
from onnxhub.trace.libraries.pandas.lookups import looked_up
from onnxhub.trace.libraries.pandas.series import Series
from onnxhub.trace.libraries.parameters import Axis
from onnxhub.trace.rules import rule
from onnxhub.trace.values.arrays import Array
from onnxhub.trace.values.cells import cell_of, column_of
from onnxhub.trace.values.choices import cases_of, narrowed
from onnxhub.trace.values.entries import are_plain, present
from onnxhub.trace.values.local import Local, current
from onnxhub.trace.values.merging import branch, by_value
from onnxhub.trace.values.one_row import unwrapped
from onnxhub.trace.values.records import Row, fields_of
from onnxhub.trace.values.symbolic import mixes_rows

_COLUMNS = (1, "columns")


def _for_each_row(function: Callable[[], object]) -> object:
    """What the function gives, as one row's value."""
    results = []
    loop_over_rows(lambda: results.append(function()))
    return current(by_value(results[-1]))


def _is_series(result: object) -> bool:
    """Whether the function gives a Series for some row, so that pandas makes a frame."""
    values = [case.value for case in cases_of(result).values()]
    return any(isinstance(x, Row) or type(x).__name__ == "Series" for x in values)


def _as_frame(result: object) -> Frame:
    """The frame whose rows have this Series, dict or list."""
    if isinstance(result, Local):
        result = result.entries()
    fields = fields_of(result)
    if isinstance(result, list | tuple) and are_plain(entries := present(result)):
        fields = dict(enumerate(entries))
    if fields is None:
        refuse("its branches give results of different shapes: give a pd.Series on each")
    return data_frame({label: column_of(value) for label, value in fields.items()})


def _as_column(result: object) -> Array:
    """The column whose rows have this value."""
    if any(isinstance(case.value, tuple | dict | Local) for case in cases_of(result).values()):
        refuse("it gives a tuple, a dict or an array for each row: give a pd.Series, or use result_type='expand'")
    if isinstance(result, set | frozenset):
        result = call(list, result)
    return column_of(result)


def _cell(series: Series) -> object:
    """What the function gets for one row."""
    values = series.values
    if values.is_nullable and values.dtype.kind in "iuf" and installed.applies_to_nan():
        return cell_of(values)
    return series.cell()


@rule("pandas.Series.apply")
def _apply(series: Series, func: object, args: tuple[object, ...] = (), **options: object) -> object:
    if isinstance(func, np.ufunc):
        return func(series, *args)
    result = _for_each_row(lambda: call(func, _cell(series), *args, **options))
    if _is_series(result):
        return _as_frame(result)
    return series.changed(_as_column(result))


@rule("pandas.Series.map")
def _map(series: Series, arg: object, na_action: str | None = None) -> object:
    if hasattr(arg, "items"):
        result = series.changed(looked_up(series.values, arg))
        if na_action == "ignore":
            return result.mask(series.isna())
        return result

    def run() -> Any:
        cell = _cell(series)
        if na_action != "ignore":
            return call(arg, cell)
        return branch(running().test(series.isna().values.read()), lambda: np.nan, lambda: call(arg, narrowed(cell)))

    return series.changed(_as_column(_for_each_row(run)))


@rule("pandas.DataFrame.apply")
def _apply_to_frame(
    frame: Frame,
    func: object,
    axis: Axis = 0,
    *,
    result_type: str | None = None,
    args: tuple[object, ...] = (),
    **options: object,
) -> object:
    if isinstance(func, np.ufunc):
        return func(frame)
    if result_type not in (None, "expand", "reduce"):
        refuse(f"apply cannot be traced with result_type={result_type!r}")
    if axis not in _COLUMNS:
        columns = {label: unwrapped(by_value(call(func, column, *args, **options))) for label, column in frame.items()}
        return data_frame(columns)
    rows: list[Row] = []

    def run() -> Any:
        rows.append(frame.row())
        return call(func, rows[-1], *args, **options)

    result = _for_each_row(run)
    if isinstance(result, Row) and result.unchanged_cell == rows[-1].unchanged_cell:
        return frame.assign(**{label: column_of(value) for label, value in result.stored.items()})
    is_wide = _is_series(result) or (result_type == "expand" and isinstance(result, list | tuple | dict | Local))
    return _as_frame(result) if is_wide else Series(_as_column(result))


@rule("pandas.DataFrame.agg")
def _aggregate(frame: Frame, func: object, axis: Axis = 0) -> object:
    if axis not in _COLUMNS:
        mixes_rows("agg")
    if isinstance(func, str):
        return getattr(frame, func)(axis=1)
    return _apply_to_frame(frame, func, axis=1)


@rule("pandas.DataFrame.map", "pandas.DataFrame.applymap")
def _map_frame(frame: Frame, func: object) -> Frame:
    return data_frame({label: _map(column, func) for label, column in frame.items()})
