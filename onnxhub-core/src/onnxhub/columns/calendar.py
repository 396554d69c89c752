"""The fields of dates and durations, from int64 microseconds since 1970."""

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from onnxhub.columns.column import MOMENT, Column, choose
from onnxhub.errors import UnsupportedError

_SECOND = 1_000_000
_DAY = 86_400 * _SECOND
_UNITS = {"D": _DAY, "h": 3600 * _SECOND, "min": 60 * _SECOND, "s": _SECOND, "ms": 1000, "us": 1}
_UNITS |= {"d": _DAY, "H": _UNITS["h"], "T": _UNITS["min"], "m": _UNITS["min"], "S": _SECOND}

DAY_NAMES = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
MONTH_NAMES = ["January", "February", "March", "April", "May", "June", "July", "August", "September", "October"]
MONTH_NAMES += ["November", "December"]


class Calendar:
    """The Gregorian calendar repeats every 400 years, and is simplest when a year starts in March."""

    def __init__(self, micros: Column) -> None:
        self.micros = micros
        self.days = micros // _DAY

    @functools.cached_property
    def date(self) -> tuple[Column, Column, Column]:
        days = self.days + 719_468
        era, of_era = days // 146_097, days % 146_097
        years = (of_era - of_era // 1460 + of_era // 36_524 - of_era // 146_096) // 365
        since_march = of_era - (365 * years + years // 4 - years // 100)
        months = (5 * since_march + 2) // 153
        return era * 400 + years + (months >= 10), (months + 2) % 12 + 1, since_march - (153 * months + 2) // 5 + 1

    @property
    def leap(self) -> Column:
        year = self.date[0]
        return (year % 4).equals(0) & (~(year % 100).equals(0) | (year % 400).equals(0))

    @property
    def day_of_year(self) -> Column:
        _, month, day = self.date
        return 275 * month // 9 - (month + 9) // 12 * (2 - self.leap) + day - 30

    @property
    def month_length(self) -> Column:
        month = self.date[1]
        return choose(month.equals(2), 28 + self.leap, 30 + (month + month // 8) % 2)

    @property
    def weekday(self) -> Column:
        return (self.days + 3) % 7

    @property
    def thursday(self) -> "Calendar":
        """An ISO week belongs to the year of its Thursday."""
        return Calendar((self.days - self.weekday + 3) * _DAY)


Field = Callable[[Calendar], Column]
OF_MOMENTS: dict[str, Field] = {
    "year": lambda t: t.date[0],
    "month": lambda t: t.date[1],
    "day": lambda t: t.date[2],
    "quarter": lambda t: (t.date[1] + 2) // 3,
    "hour": lambda t: t.micros % _DAY // (3600 * _SECOND),
    "minute": lambda t: t.micros // (60 * _SECOND) % 60,
    "second": lambda t: t.micros // _SECOND % 60,
    "microsecond": lambda t: t.micros % _SECOND,
    "is_leap_year": lambda t: t.leap,
    "is_month_start": lambda t: t.date[2].equals(1),
    "is_month_end": lambda t: t.date[2].equals(t.month_length),
    "is_quarter_start": lambda t: t.date[2].equals(1) & (t.date[1] % 3).equals(1),
    "is_quarter_end": lambda t: t.date[2].equals(t.month_length) & (t.date[1] % 3).equals(0),
    "is_year_start": lambda t: t.day_of_year.equals(1),
    "is_year_end": lambda t: t.day_of_year.equals(365 + t.leap),
    **dict.fromkeys(("weekday", "dayofweek", "day_of_week"), lambda t: t.weekday),
    **dict.fromkeys(("dayofyear", "day_of_year"), lambda t: t.day_of_year),
    **dict.fromkeys(("daysinmonth", "days_in_month"), lambda t: t.month_length),
}
OF_DURATIONS: dict[str, Field] = {
    "days": lambda t: t.days,
    "seconds": lambda t: t.micros % _DAY // _SECOND,
    "microseconds": lambda t: t.micros % _SECOND,
}
ISO_CALENDAR: dict[str, Field] = {
    "year": lambda t: t.thursday.date[0],
    "week": lambda t: (t.thursday.day_of_year + 6) // 7,
    "day": lambda t: t.weekday + 1,
}


def fields_of(times: Column) -> dict[str, Field]:
    return OF_MOMENTS if times.type.time == MOMENT else OF_DURATIONS


def calendar_of(times: Column) -> Calendar:
    return Calendar(Column(times.filled(0), times.missing))


def time_field(times: Column, name: str) -> Column:
    """A field of each moment or duration, by pandas' name for it, such as `month`, `weekday` or `days`."""
    return fields_of(times)[name](calendar_of(times))


def microseconds_in(frequency: str) -> int:
    """For a fixed frequency such as `15min`."""
    found = re.fullmatch(r"(\d*)([A-Za-z]+)", frequency)
    if not found or found[2] not in _UNITS:
        raise UnsupportedError(f"the frequency {frequency!r} cannot be traced: use days, hours, minutes or seconds")
    return int(found[1] or 1) * _UNITS[found[2]]


def floored(times: Column, frequency: str, *, up: bool = False) -> Column:
    step = microseconds_in(frequency)
    micros = calendar_of(times).micros + (step - 1) * up
    return replace(micros // step * step, type=times.type)


def rounded(times: Column, frequency: str) -> Column:
    """A tie goes to the even step, as in pandas."""
    step = microseconds_in(frequency)
    micros = calendar_of(times).micros
    below = micros // step
    goes_up = 2 * (micros - below * step) + below % 2 > step
    return replace((below + goes_up) * step, type=times.type)


def period_starts(times: Column, months: int) -> Column:
    """The first moment of each one's month, quarter or year, for periods of 1, 3 or 12 months."""
    year, month, _ = calendar_of(times).date
    first_month = (month - 1) // months * months + 1
    start: Column = days_since_1970(year, first_month, 1) * _DAY
    return replace(start, type=times.type)


def days_since_1970(year: Any, month: Any, day: Any) -> Any:
    """The inverse of `Calendar.date`."""
    years = year - (month <= 2)
    since_march = (153 * ((month + 9) % 12) + 2) // 5 + day - 1
    return 365 * years + years // 4 - years // 100 + years // 400 + since_march - 719_468
