"""`series.dt`, `to_datetime` and `to_timedelta`."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from onnxhub.ir import STRING
from onnxhub.ir.columns import LogicalType
from onnxhub.ir.types import DType
from onnxhub.trace import calendar
from onnxhub.trace.date_formats import ISO, format_times, parse_times
from onnxhub.trace.numpy.arrays import DURATION, MOMENT, Array, gaps_of, is_missing, with_gaps
from onnxhub.trace.numpy.functions import is_in
from onnxhub.trace.pandas import installed
from onnxhub.trace.pandas.series import Series
from onnxhub.trace.paths import refuse, require, state
from onnxhub.trace.symbolic import FUNCTIONS, broadcast, helper, stands_for

_NO_TIMES = ["", "NaT", "nat", "NAT", "nan", "NaN", "NAN"]
_TRIED_TIMES = ("1969-12-31 23:59:59", "2000-02-29 00:00:00", "2023-01-13 12:05:09", "2024-12-30 07:30:00")


@helper("accessor dt")
class Times:
    """The fields are those of `calendar`."""

    def __init__(self, series: Series) -> None:
        self._series = series
        self._times = series.values
        self._times.read(MOMENT)
        if self._times.dtype.kind not in "Mm":
            refuse(f"it takes dates and gets {self._times.dtype}: use pd.to_datetime")

    def __getattr__(self, name: str) -> Series:
        fields = calendar.fields_of(self._times)
        if name not in fields:
            refuse(f"dt.{name} cannot be traced")
        return self._series.changed(calendar.field(self._times, fields[name]))

    @property
    def date(self) -> Series:
        return self.normalize()

    def normalize(self) -> Series:
        return self.floor("D")

    def floor(self, freq: str) -> Series:
        return self._series.changed(calendar.floored(self._times, freq))

    def ceil(self, freq: str) -> Series:
        return self._series.changed(calendar.floored(self._times, freq, up=True))

    def round(self, freq: str) -> Series:
        return self._series.changed(calendar.rounded(self._times, freq))

    def day_name(self) -> Series:
        return self.strftime("%A")

    def month_name(self) -> Series:
        return self.strftime("%B")

    def strftime(self, date_format: str) -> Series:
        return self._series.changed(with_gaps(format_times(self._times, date_format), gaps_of(self._times)))

    def tz_localize(self, tz: object) -> Series:
        if tz is not None and str(tz).upper() != "UTC":
            refuse("dt.tz_localize can be traced with None or UTC only")
        return self._series.changed(self._times.typed(zone=tz and "UTC", storage=None))

    def total_seconds(self) -> Series:
        return self._series.changed(self._times / np.timedelta64(1, "s"))

    def isocalendar(self) -> Any:
        fields = {name: calendar.field(self._times, compute) for name, compute in calendar.ISO_CALENDAR.items()}
        return FUNCTIONS["pandas.DataFrame"](fields)


@stands_for("pandas.to_datetime")
def _to_datetime(
    arg: Any,
    errors: str = "raise",
    dayfirst: bool = False,
    *,
    utc: bool = False,
    format: str | None = None,
    unit: str | None = None,
) -> Any:
    if errors not in ("raise", "coerce") or format == "mixed" or arg.ndim == 2:
        refuse("to_datetime can be traced on one column, with one fixed format and errors='raise' or 'coerce'")

    def converted(x: Array) -> Array:
        if unit is not None:
            return _counted(x, unit, MOMENT)
        x.read(STRING if format or x.given.first_text else MOMENT)
        if x.dtype != MOMENT:
            return _parsed(x.astype(str) if x.dtype.kind in "iu" and format else x, format, dayfirst, errors)
        if utc and (x.logical.zone or "UTC").upper() != "UTC":
            refuse(f"it turns times in the zone {x.logical.zone} into UTC: give the column in UTC")
        return x

    return broadcast(converted, arg)


def _parsed(x: Array, format: str | None, dayfirst: bool, errors: str) -> Array:
    if x.dtype != STRING:
        refuse("to_datetime of numbers can be traced with a unit only")
    format = format or _guessed_format(x, dayfirst)
    micros, valid = parse_times(x.read(), format)
    if errors == "raise":
        is_fine = Array(valid) | is_missing(x) | is_in(x, _NO_TIMES)
        require(is_fine.read(), f"a text is no time of the format {format}")
    if format != ISO and x.given.first_text:
        x.op.hint(x.read(), [installed.pandas().Timestamp(time).strftime(format) for time in _TRIED_TIMES])
    return with_gaps(micros, (Array(~valid) | is_missing(x)).read(), LogicalType(MOMENT))


def _guessed_format(x: Array, dayfirst: bool) -> str:
    # pandas takes the format from a batch's first text, so an awkward text there would change all others.
    state().text_inputs.clear()
    example = x.given.first_text
    if example is None:
        return ISO
    with warnings.catch_warnings(action="ignore"):
        guess: str | None = installed.pandas().tseries.api.guess_datetime_format(example, dayfirst=dayfirst)
    if guess is None:
        refuse(f"the format of the date {example!r} is unknown: give to_datetime a format")
    x.op.notice(f"dates are read as {guess}, the format of the sample's first")
    return guess


@stands_for("pandas.to_timedelta")
def _to_timedelta(arg: Any, unit: str = "ns") -> Any:
    return broadcast(lambda x: _counted(x, unit, DURATION), arg)


def _counted(x: Array, unit: str, dtype: DType) -> Array:
    """A time from a count of units."""
    if x.dtype.kind not in "iuf":
        refuse(f"a time can be made from numbers of a unit, and not from {x.dtype}")
    micros = x // 1000 if unit == "ns" else x * calendar.microseconds_in(unit)
    whole = micros if micros.dtype.kind != "f" else np.rint(micros)
    return with_gaps(whole.read().astype(np.int64), gaps_of(x), LogicalType(dtype))
