"""`series.dt`, `to_datetime` and `to_timedelta`."""

from __future__ import annotations

import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from onnxhub.columns import calendar
from onnxhub.columns.column import DURATION, MOMENT
from onnxhub.columns.date_formats import ISO, format_times, may_be_time, parse_fields
from onnxhub.ir import STRING
from onnxhub.ir.columns import LogicalType
from onnxhub.ir.types import DType
from onnxhub.trace.flow.state import is_tracing, refuse
from onnxhub.trace.interpreter.calls import on_constants
from onnxhub.trace.libraries.numpy.functions import is_in
from onnxhub.trace.libraries.pandas import installed
from onnxhub.trace.libraries.pandas.frames import Frame, data_frame
from onnxhub.trace.libraries.pandas.series import Accessor, Series
from onnxhub.trace.libraries.python import times as scalar_times
from onnxhub.trace.rules import rule
from onnxhub.trace.values.arrays import NOT_A_TIME, WHOLE, Array, as_array, gaps_of, is_missing, with_gaps
from onnxhub.trace.values.cells import broadcast
from onnxhub.trace.values.given import example_text, text_inputs
from onnxhub.trace.values.row_checks import limit, require
from onnxhub.trace.values.scalars import OWN_OFFSET, Moment, Scalar, Text
from onnxhub.trace.values.symbolic import Symbolic

_NO_TIMES = ["", "NaT", "nat", "NAT", "nan", "NaN", "NAN"]
_PERIODS = {"Y": (12, "%Y"), "Q": (3, "%YQ"), "M": (1, "%Y-%m"), "D": (0, "%Y-%m-%d")}
"""For each frequency: its months, and how a period is written."""
_TRIED_TIMES = ("1969-12-31 23:59:59", "2000-02-29 00:00:00", "2023-01-13 12:05:09", "2024-12-30 07:30:00")


@rule("pandas.Series.dt", is_attribute=True)
class Times(Accessor):
    """The fields are those of `calendar`."""

    def __init__(self, series: Series) -> None:
        self._series = series
        self._times = series.values
        self._times.read(MOMENT)
        if self._times.dtype.kind not in "Mm":
            refuse(f"it takes dates and gets {self._times.dtype}: use pd.to_datetime")

    def __getattr__(self, name: str) -> Series:
        fields = calendar.fields_of(self._times.column)
        if name not in fields:
            refuse(f"dt.{name} cannot be traced")
        return self._series.changed(_field(self._times, fields[name]))

    @property
    def date(self) -> Series:
        return self.normalize()

    def normalize(self) -> Series:
        return self.floor("D")

    def floor(self, freq: str) -> Series:
        return self._series.changed(Array.of(calendar.floored(self._times.column, freq)))

    def ceil(self, freq: str) -> Series:
        return self._series.changed(Array.of(calendar.floored(self._times.column, freq, up=True)))

    def round(self, freq: str) -> Series:
        return self._series.changed(Array.of(calendar.rounded(self._times.column, freq)))

    def day_name(self) -> Series:
        return self.strftime("%A")

    def month_name(self) -> Series:
        return self.strftime("%B")

    def strftime(self, date_format: str) -> Series:
        return self._series.changed(Array.of(format_times(self._times.column, date_format)))

    def tz_localize(self, tz: object) -> Series:
        if tz is not None and str(tz).upper() != "UTC":
            refuse("dt.tz_localize can be traced with None or UTC only")
        return self._series.changed(self._times.typed(zone=tz and "UTC", storage=None))

    def tz_convert(self, tz: object) -> Series:
        if (self._times.logical.zone or "").upper() != "UTC" or (tz is not None and str(tz).upper() != "UTC"):
            refuse("dt.tz_convert can be traced from UTC to None or UTC only: parse the texts with utc=True")
        return self.tz_localize(tz)

    def to_period(self, freq: str) -> Periods:
        if freq not in _PERIODS:
            refuse(f"dt.to_period can be traced for {', '.join(_PERIODS)}")
        months = _PERIODS[freq][0]
        if months:
            starts = calendar.period_starts(self._times.column, months)
        else:
            starts = calendar.floored(self._times.column, "D")
        return Periods(self._series.changed(Array.of(starts, LogicalType(MOMENT))), freq)

    def total_seconds(self) -> Series:
        return self._series.changed(self._times / np.timedelta64(1, "s"))

    def isocalendar(self) -> Frame:
        fields = {name: _field(self._times, compute) for name, compute in calendar.ISO_CALENDAR.items()}
        return data_frame(fields)


class Periods(Accessor):
    """The result of `to_period`, held as the first moment of each period."""

    def __init__(self, starts: Series, freq: str) -> None:
        self._starts, self._freq = starts, freq

    @property
    def dt(self) -> Periods:
        return self

    @property
    def start_time(self) -> Series:
        return self._starts

    def to_timestamp(self) -> Series:
        return self._starts

    def astype(self, dtype: Any) -> Any:
        """As strings, or as their numbers since 1970."""
        times = Times(self._starts)
        if dtype in (str, "str", "string"):
            texts = times.strftime(_PERIODS[self._freq][1])
            if self._freq == "Q":
                texts = texts + times.quarter.astype("Int64").astype(str)
            if installed.keeps_gaps_as_strings() or dtype == "string":
                return texts
            return texts.fillna("NaT")
        if np.dtype(dtype) != np.int64:
            refuse("periods can be turned into strings or into int64")
        months, time = _PERIODS[self._freq][0], calendar.calendar_of(self._starts.values.column)
        number = ((time.date[0] - 1970) * 12 + time.date[1] - 1) // months if months else time.days
        return self._starts.changed(Array(number.filled(NOT_A_TIME)))

    def __getattr__(self, name: str) -> Any:
        if name in ("year", *(["quarter"] if self._freq != "Y" else []), *(["month"] if self._freq in "MD" else [])):
            return getattr(Times(self._starts), name).fillna(-1)
        refuse(f"{name} of periods cannot be traced: use astype(str), dt.start_time or dt.to_timestamp()")


def _field(times: Array, compute: calendar.Field) -> Array:
    """Numbers are float64, as pandas has them once a date is missing."""
    result = compute(calendar.calendar_of(times.column))
    if result.values.dtype == bool:
        return Array(result.filled(False))
    return Array.of(result, WHOLE)


@rule("pandas.Timestamp")
def _timestamp(x: object) -> object:
    if not isinstance(x, Symbolic):
        return on_constants(installed.pandas().Timestamp, (x,), {})
    if isinstance(x, Moment):
        return replace(x, kind="Timestamp", options=None)
    return to_datetime(x, format=ISO)


@rule("pandas.to_datetime")
def to_datetime(
    arg: object,
    errors: str = "raise",
    dayfirst: bool = False,
    *,
    utc: bool = False,
    format: str | None = None,
    unit: str | None = None,
) -> object:
    if not isinstance(arg, Symbolic | list):  # one alternative of a value that may be missing
        options = {"errors": errors, "dayfirst": dayfirst, "utc": utc, "format": format, "unit": unit}
        return on_constants(installed.pandas().to_datetime, (arg,), options)
    if errors not in ("raise", "coerce") or format == "mixed" or isinstance(arg, list) or arg.ndim == 2:
        refuse("to_datetime can be traced on one column, with one fixed format and errors='raise' or 'coerce'")

    example = _example_of(arg)

    def converted(x: Array) -> Array:
        if unit is not None:
            return _counted(x, unit, MOMENT)
        x.read(STRING if format or example else MOMENT)
        if x.dtype != MOMENT:
            if x.dtype.kind in "iu" and format:
                x = x.astype(str)
            used = format or _guessed_format(example, dayfirst)
            return _parsed(x, used, format is None, errors, utc, example)
        if utc and (x.logical.zone or "UTC").upper() != "UTC":
            refuse(f"it turns times in the zone {x.logical.zone} into UTC: give the column in UTC")
        return x.typed(zone="UTC", storage=None) if utc else x

    return broadcast(converted, arg)


def _example_of(x: object) -> str | None:
    """The first text of the sample, if `x` is an input."""
    if isinstance(x, Text):
        return example_text(x.value)
    if isinstance(x, Scalar):
        return None
    return as_array(x).given.first_text


def _parsed(x: Array, format: str, is_guessed: bool, errors: str, utc: bool, example: str | None) -> Array:
    """Times from strings. A spelling that pandas may read and the file cannot makes the file fail."""
    if x.dtype != STRING:
        refuse("to_datetime of numbers can be traced with a unit only")
    if is_guessed and example is not None:
        x.op.notice(f"dates are read as {format}, the format of the sample's first")
    texts, found = x.read(), parse_fields(x.read(), format)
    is_no_time = (is_missing(x) | is_in(x, _NO_TIMES)).read()
    limit(
        found.has_form | is_no_time | ~may_be_time(texts, format, is_guessed=is_guessed), scalar_times.UNREAD_SPELLING
    )
    if errors == "raise":
        require(found.is_time | is_no_time, f"a text is no time of the format {format}")
    if format != ISO and example is not None:
        zone = "UTC" if "%z" in format else None
        x.op.hint(texts, [installed.pandas().Timestamp(time, tz=zone).strftime(format) for time in _TRIED_TIMES])

    times, zone = (found.in_utc, "UTC") if utc else (found.clock, None)
    if not utc and found.offset is not None:
        # pandas keeps each text's own clock. Such times can be taken apart, and cannot be compared.
        has_offsets = "%z" in format or (example is not None and re.search(r"\d(?:Z|[+-]\d\d:?\d\d)$", example))
        zone = OWN_OFFSET if has_offsets else None
        if example is not None and example.endswith("Z"):
            zone = "UTC"
        if zone != OWN_OFFSET:
            limit(x.op.Equal(found.offset.values, 0) | ~found.has_form, "a date has an offset: parse it with utc=True")
    return with_gaps(times.values, ~found.is_time | is_missing(x).read(), LogicalType(MOMENT, zone))


def _guessed_format(example: str | None, dayfirst: bool) -> str:
    """The format that pandas finds in the sample's first text. Without one it is ISO 8601."""
    # pandas takes the format from a batch's first text, so an awkward text there would change all others.
    if is_tracing():
        text_inputs().clear()
    if example is None:
        return ISO
    with warnings.catch_warnings(action="ignore"):
        guess: str | None = installed.pandas().tseries.api.guess_datetime_format(example, dayfirst=dayfirst)
    if guess is None:
        refuse(f"the format of the date {example!r} is unknown: give to_datetime a format")
    return guess


@rule("pandas.to_timedelta")
def _to_timedelta(arg: object, unit: str = "ns") -> object:
    return broadcast(lambda x: _counted(x, unit, DURATION), arg)


def _counted(x: Array, unit: str, dtype: DType) -> Array:
    """A time from a count of units."""
    if x.dtype.kind not in "iuf":
        refuse(f"a time can be made from numbers of a unit, and not from {x.dtype}")
    micros = x // 1000 if unit == "ns" else x * calendar.microseconds_in(unit)
    whole = micros if micros.dtype.kind != "f" else np.rint(micros)
    return with_gaps(whole.read().astype(np.int64), gaps_of(x), LogicalType(dtype))
