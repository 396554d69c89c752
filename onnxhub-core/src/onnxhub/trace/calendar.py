"""The fields of dates and durations, from int64 microseconds since 1970."""

import functools
import re
from collections.abc import Callable
from typing import Any

from onnxhub.trace.numpy.arrays import MOMENT, WHOLE, Array, gaps_of, is_missing, with_gaps
from onnxhub.trace.numpy.elementwise import where
from onnxhub.trace.paths import refuse

_SECOND = 1_000_000
_DAY = 86_400 * _SECOND
_UNITS = {"D": _DAY, "h": 3600 * _SECOND, "min": 60 * _SECOND, "s": _SECOND, "ms": 1000, "us": 1}
_UNITS |= {"d": _DAY, "H": _UNITS["h"], "T": _UNITS["min"], "m": _UNITS["min"], "S": _SECOND}

DAY_NAMES = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
MONTH_NAMES = ["January", "February", "March", "April", "May", "June", "July", "August", "September", "October"]
MONTH_NAMES += ["November", "December"]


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


def fields_of(times: Array) -> dict[str, _Field]:
    return OF_MOMENTS if times.dtype == MOMENT else OF_DURATIONS


def calendar_of(times: Array) -> Calendar:
    """A missing time counts as 1970."""
    return Calendar(where(is_missing(times), 0, Array(times.read())))


def field(times: Array, compute: _Field) -> Array:
    """Numbers are float64, as pandas has them once a date is missing."""
    result = compute(calendar_of(times))
    if result.dtype == bool:
        return Array(result.read() & ~is_missing(times).read())
    return with_gaps(result.read(), gaps_of(times), WHOLE)


def microseconds_in(frequency: str) -> int:
    """For a fixed frequency such as `15min`."""
    found = re.fullmatch(r"(\d*)([A-Za-z]+)", frequency)
    if not found or found[2] not in _UNITS:
        refuse(f"the frequency {frequency!r} cannot be traced: use days, hours, minutes or seconds")
    return int(found[1] or 1) * _UNITS[found[2]]


def floored(times: Array, frequency: str, *, up: bool = False) -> Array:
    step = microseconds_in(frequency)
    micros = calendar_of(times).micros + (step - 1) * up
    return with_gaps((micros // step * step).read(), gaps_of(times), times.logical)


def rounded(times: Array, frequency: str) -> Array:
    """A tie goes to the even step, as in pandas."""
    step = microseconds_in(frequency)
    micros = calendar_of(times).micros
    below = micros // step
    goes_up = 2 * (micros - below * step) + below % 2 > step
    return with_gaps(((below + goes_up) * step).read(), gaps_of(times), times.logical)


def days_since_1970(year: Any, month: Any, day: Any) -> Any:
    """The inverse of `Calendar.date`."""
    years = year - (month <= 2)
    since_march = (153 * ((month + 9) % 12) + 2) // 5 + day - 1
    return 365 * years + years // 4 - years // 100 + years // 400 + since_march - 719_468
