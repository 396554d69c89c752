"""The fields of `series.dt`, from int64 microseconds since 1970."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub.trace.numpy.arrays import Array, is_missing
from onnxhub.trace.numpy.functions import where

_SECOND = 1_000_000
_DAY = 86_400 * _SECOND


class Calendar:
    """The Gregorian calendar repeats every 400 years, and is simplest when a year starts in March."""

    def __init__(self, micros: Any) -> None:
        self.micros = micros
        self.days = micros // _DAY

    @functools.cached_property
    def date(self) -> tuple[Any, Any, Any]:
        days = self.days + 719_468
        era, of_era = days // 146_097, days % 146_097
        years = (of_era - of_era // 1460 + of_era // 36_524 - of_era // 146_096) // 365
        since_march = of_era - (365 * years + years // 4 - years // 100)
        months = (5 * since_march + 2) // 153
        return era * 400 + years + (months >= 10), (months + 2) % 12 + 1, since_march - (153 * months + 2) // 5 + 1

    @property
    def leap(self) -> Any:
        year = self.date[0]
        return (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))

    @property
    def day_of_year(self) -> Any:
        _, month, day = self.date
        return 275 * month // 9 - (month + 9) // 12 * (2 - self.leap) + day - 30

    @property
    def month_length(self) -> Any:
        month = self.date[1]
        return where(month == 2, 28 + self.leap, 30 + (month + month // 8) % 2)

    @property
    def weekday(self) -> Any:
        return (self.days + 3) % 7

    @property
    def thursday(self) -> "Calendar":
        """An ISO week belongs to the year of its Thursday."""
        return Calendar((self.days - self.weekday + 3) * _DAY)


_Field = Callable[[Calendar], Any]
OF_MOMENTS: dict[str, _Field] = {
    "year": lambda t: t.date[0],
    "month": lambda t: t.date[1],
    "day": lambda t: t.date[2],
    "quarter": lambda t: (t.date[1] + 2) // 3,
    "hour": lambda t: t.micros % _DAY // (3600 * _SECOND),
    "minute": lambda t: t.micros // (60 * _SECOND) % 60,
    "second": lambda t: t.micros // _SECOND % 60,
    "microsecond": lambda t: t.micros % _SECOND,
    "is_leap_year": lambda t: t.leap,
    "is_month_start": lambda t: t.date[2] == 1,
    "is_month_end": lambda t: t.date[2] == t.month_length,
    "is_quarter_start": lambda t: (t.date[2] == 1) & (t.date[1] % 3 == 1),
    "is_quarter_end": lambda t: (t.date[2] == t.month_length) & (t.date[1] % 3 == 0),
    "is_year_start": lambda t: t.day_of_year == 1,
    "is_year_end": lambda t: t.day_of_year == 365 + t.leap,
    **dict.fromkeys(("weekday", "dayofweek", "day_of_week"), lambda t: t.weekday),
    **dict.fromkeys(("dayofyear", "day_of_year"), lambda t: t.day_of_year),
    **dict.fromkeys(("daysinmonth", "days_in_month"), lambda t: t.month_length),
}
OF_DURATIONS: dict[str, _Field] = {"days": lambda t: t.days, "seconds": lambda t: t.micros % _DAY // _SECOND}
ISO_CALENDAR: dict[str, _Field] = {
    "year": lambda t: t.thursday.date[0],
    "week": lambda t: (t.thursday.day_of_year + 6) // 7,
    "day": lambda t: t.weekday + 1,
}


def field(times: Array, compute: _Field) -> Array:
    """Numbers are float64, as pandas has them once a date is missing."""
    gaps = is_missing(times)
    result = compute(Calendar(where(gaps, 0, Array(times.value))))
    return result & ~gaps if result.dtype == bool else where(gaps, np.nan, result.astype(np.float64))
