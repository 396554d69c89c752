"""One row's date, time or duration, as pandas or the `datetime` module has it."""

from __future__ import annotations

import datetime
import functools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from onnxhub.columns import calendar, date_formats
from onnxhub.columns.column import Column
from onnxhub.columns.ufuncs import UFUNCS
from onnxhub.ir import Value
from onnxhub.ml.text import matches
from onnxhub.trace.flow.conditions import ALWAYS, Condition
from onnxhub.trace.flow.lanes import Lanes
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter.calls import call, truth
from onnxhub.trace.libraries.python import numbers, texts
from onnxhub.trace.libraries.python.operands import on_examples, raise_where, unsupported
from onnxhub.trace.rules import F, rule
from onnxhub.trace.values.choices import select
from onnxhub.trace.values.scalars import (
    OWN_OFFSET,
    Moment,
    Number,
    Text,
    as_scalar,
    length,
    number,
    on_same_lanes,
    scalar_kind,
)
from onnxhub.trace.values.symbolic import BINARY, COMPARISONS, Symbolic

_MOMENTS = ("pandas.Timestamp", "datetime.datetime", "datetime.date")
_DURATIONS = ("pandas.Timedelta", "datetime.timedelta")
_DAY = 86_400_000_000
_UNITS = {"weeks": 7 * _DAY, "days": _DAY, "hours": _DAY // 24, "minutes": 60_000_000, "seconds": 1_000_000}
_UNITS |= {"milliseconds": 1000, "microseconds": 1}
_FIELDS = ("year", "month", "day", "hour", "minute", "second", "microsecond")
UNREAD_SPELLING = "a date is spelled in a way that the file does not read"


class IsoDate(NamedTuple):
    year: object
    week: object
    weekday: object


class _OtherZone(Symbolic):
    """A `tzinfo` of which the code can only learn that it is there."""

    stands_for = "datetime.timezone"

    def truth(self) -> Condition:
        return ALWAYS


def _methods(kinds: tuple[str, ...], *names: str, **kind: bool) -> Callable[[F], F]:
    return rule(*(f"{owner}.{name}" for owner in kinds for name in names), **kind)


def _on_clock(x: Moment) -> None:
    """Refuses a time in any zone but UTC."""
    if x.zone is not None and x.zone.upper() != "UTC":
        refuse(f"it computes with times in the zone {x.zone}, whose clocks may change: give the columns in UTC")


def binary(name: str, a: Any, b: Any) -> object:
    """An operator, of which an operand is a time or a duration. Python tells the class of the result."""
    function = getattr(operator, f"__{name}__")
    like = on_examples(function, a, b)
    if type(like).__name__ == "NaTType" or any(x is None or type(x).__name__ == "NaTType" for x in (a, b)):
        return like
    if scalar_kind(a) is None or scalar_kind(b) is None:
        return (BINARY | COMPARISONS)[name](a, b)
    x, y = as_scalar(a), as_scalar(b)
    if any(isinstance(m, Moment) and m.zone == OWN_OFFSET for m in (x, y)):
        return _with_offsets(name, x, y)
    if name in ("eq", "ne") and not _can_be_equal(x, y):
        return like
    for moment in (x, y):
        if isinstance(moment, Moment):
            _on_clock(moment)
    op, (lanes, (first, second)) = running().op, on_same_lanes(x, y)
    if name in COMPARISONS:
        return number(UFUNCS[COMPARISONS[name].__name__](op, first, second), lanes)
    if type(like) is datetime.date:
        first, second = _in_whole_days(x, first), _in_whole_days(y, second)
    are_times = isinstance(x, Moment) and isinstance(y, Moment)
    micros = numbers.arithmetic(name, *(_plain(value, lanes, m) for m, value in ((x, first), (y, second))))
    if are_times and name in ("truediv", "floordiv"):
        return micros
    value = micros.value
    if micros.is_float and isinstance(like, datetime.timedelta) and type(like) is not datetime.timedelta:
        value = value.astype(np.int64)  # pandas cuts the fraction off
    elif micros.is_float:
        value = op.Round(value).astype(np.int64)
    zone = "UTC" if getattr(like, "tzinfo", None) else None
    return Moment(value, lanes, type(like).__name__, zone)


def _in_whole_days(x: Moment, value: Value) -> Value:
    """A `date` takes no notice of a duration's hours."""
    if not x.is_duration:
        return value
    return (Column(value) // _DAY * _DAY).values


def _with_offsets(name: str, x: Any, y: Any) -> object:
    """Two times are compared in UTC. A duration moves a time on its own clock."""
    if all(isinstance(m, Moment) and not m.is_duration for m in (x, y)):
        return binary(name, *(m if m.zone is None else _in_utc(m) for m in (x, y)))
    (moment,) = (m for m in (x, y) if getattr(m, "zone", None) == OWN_OFFSET)
    naive = replace(moment, zone=None, offset=None)
    result = binary(name, naive, y) if moment is x else binary(name, x, naive)
    if not isinstance(result, Moment):
        return result
    return replace(result, zone=OWN_OFFSET, offset=result.lanes.brought(moment.offset, moment.lanes))


def _in_utc(x: Moment) -> Moment:
    """The same instant in UTC. A time without a zone stays as it is."""
    if x.offset is None:
        _on_clock(x)
        return x
    return replace(x, value=x.value - x.offset, zone="UTC", offset=None)


def _plain(value: Value, lanes: Lanes, x: Moment | Number) -> Number:
    """No date before the year 10000 is further than this from 1970."""
    if isinstance(x, Number):
        return replace(x, value=value, lanes=lanes)
    return Number(value, lanes, ALWAYS, bound=2**59)


def _can_be_equal(x: object, y: object) -> bool:
    """A date equals no time, and a time with a zone none without."""
    if not isinstance(x, Moment) or not isinstance(y, Moment):
        return False
    return len({(m.is_duration, m.kind == "date", m.zone is None) for m in (x, y)}) == 1


def unary(name: str, x: Moment) -> Moment:
    """`-`, `+` and `abs`. Python raises for anything but a duration."""
    on_examples(getattr(operator, name), x)
    if name == "pos":
        return x
    return replace(x, value=getattr(operator, name)(x.value), options=None)


def _field(name: str, x: object) -> object:
    """An attribute such as `year` or `days`."""
    x = as_scalar(x)
    if not hasattr(x.example, name) and name != "weekday":
        throw(AttributeError(f"{x.kind!r} object has no attribute {name!r}"))
    found = calendar.time_field(x.column, name).values
    if found.dtype == bool:
        return number(found, x.lanes)
    return length(found, x.lanes)


@_methods(_MOMENTS[:2], "tzinfo", "tz", is_attribute=True)
def _zone(x: Moment) -> object:
    if x.zone in (None, "UTC"):
        return x.zone and datetime.UTC
    return _OtherZone()


@_methods(_MOMENTS[:2], "timestamp")
def _timestamp(x: Moment) -> object:
    x = _in_utc(x)
    if x.zone is None and x.kind != "Timestamp":
        refuse("timestamp() of a time without a zone depends on the machine: give it tzinfo=timezone.utc")
    return number(x.value.astype(np.float64) / 1e6, x.lanes)


@_methods(_MOMENTS[:2], "astimezone", "tz_convert")
def _in_zone(x: Moment, tz: object = None) -> Moment:
    if str(tz).upper() != "UTC":
        refuse("a change of zone can be traced only to UTC")
    if x.zone is None:
        running().fail_where(ALWAYS, "a time has no offset, so that its zone is that of the machine")
        return replace(x, zone="UTC")
    return _in_utc(x)


@_methods(_MOMENTS, "isocalendar")
def _iso_calendar(x: Moment) -> IsoDate:
    time = calendar.calendar_of(x.column)
    return IsoDate(*(length(field(time).values, x.lanes) for field in calendar.ISO_CALENDAR.values()))


@_methods((_MOMENTS[0], _DURATIONS[0]), "floor")
def _floor(x: Moment, freq: str) -> Moment:
    return replace(x, value=calendar.floored(x.column, freq).values, options=None)


@_methods(_MOMENTS, "strftime")
def formatted(x: Moment, format: str) -> Text:
    if x.is_duration:
        refuse("a duration cannot be written as a text: write its days or its total_seconds()")
    return Text(x.lanes.sized(date_formats.format_times(x.column, format).values), x.lanes)


@_methods(_MOMENTS, "isoformat")
def as_iso(x: Moment, sep: str = "T") -> object:
    if x.kind == "date":
        return formatted(x, "%Y-%m-%d")
    _on_clock(x)
    micros = _field("microsecond", x)
    fraction = select(truth(micros), texts.joined([".", call(format, micros, "06d")]), "")
    parts = [formatted(x, f"%Y-%m-%d{sep}%H:%M:%S"), fraction]
    if x.zone:
        parts.append("+00:00")
    return texts.joined(parts)


def as_string(x: Moment) -> object:
    """`str(x)`."""
    return formatted(x, "") if x.is_duration else as_iso(x, " ")


def _built(kind: str, *arguments: object, tzinfo: Any = None, **options: object) -> Moment:
    """`datetime(...)` or `date(...)`. A date that does not exist raises."""
    if tzinfo is not None and str(tzinfo).upper() != "UTC":
        refuse(f"it makes a time in the zone {tzinfo}, and the file knows no zones: use UTC")
    given = dict.fromkeys(_FIELDS[3:], 0) | dict(zip(_FIELDS, arguments, strict=False)) | options
    lanes, values = on_same_lanes(*(numbers.as_index(as_scalar(given[name])) for name in _FIELDS))
    year, month, day, hour, minute, second, micros = map(Column, values)
    days = calendar.days_since_1970(year, month, day)
    exists = (day >= 1) & (days < calendar.days_since_1970(year + month // 12, month % 12 + 1, 1))
    for part, (low, high) in zip((year, month, hour, minute, second, micros), _RANGES, strict=True):
        exists = exists & (part >= low) & (part <= high)
    raise_where(running().test(~exists.values, lanes), ValueError, "there is no such date")
    total = (((days * 24 + hour) * 60 + minute) * 60 + second) * 1_000_000 + micros
    return Moment(total.values, lanes, kind, tzinfo and "UTC")


_RANGES = ((1, 9999), (1, 12), (0, 23), (0, 59), (0, 59), (0, 999_999))
rule("datetime.datetime")(functools.partial(_built, "datetime"))
rule("datetime.date")(functools.partial(_built, "date"))


@_methods(_MOMENTS, "replace")
def _replace(given: object, **changes: object) -> Moment:
    x = as_scalar(given)
    if x.zone not in (None, "UTC") and "tzinfo" not in changes:
        _on_clock(x)
    fields = {name: length(calendar.time_field(x.column, name).values, x.lanes) for name in _FIELDS}
    return _built(x.kind, **{"tzinfo": x.zone and datetime.UTC} | fields | changes)


def _duration(kind: str, days: object = 0, seconds: object = 0, **options: object) -> Moment:
    """`timedelta(...)`, rounded to microseconds."""
    total: Any = 0
    for name, count in ({"days": days, "seconds": seconds} | options).items():
        total = call(operator.add, total, call(operator.mul, count, _UNITS[name]))
    micros = numbers.whole(total, "rint")
    return Moment(micros.value, micros.lanes, kind)


rule("datetime.timedelta")(functools.partial(_duration, "timedelta"))


@rule("pandas.Timedelta")
def _pandas_duration(value: object = None, unit: str = "ns", **options: object) -> Moment:
    if value is None:
        return _duration("Timedelta", **options)
    return _duration("Timedelta", microseconds=call(operator.mul, value, calendar.microseconds_in(unit)))


def parsed(x: object, format: str, kind: str) -> object:
    """A text with an offset keeps its own clock. One that has none has no zone."""
    if not isinstance(x, Text):
        unsupported(datetime.datetime.fromisoformat, x)
    trace, found = running(), date_formats.parse_fields(x.vector, format)
    is_unread = ~found.has_form & date_formats.may_be_time(x.vector, format, is_guessed=kind == "Timestamp")
    trace.fail_where(trace.test(is_unread, x.lanes), UNREAD_SPELLING)
    raise_where(trace.test(~found.is_time, x.lanes), ValueError, f"a text is no time of the format {format}")
    naive = Moment(x.lanes.sized(found.clock.values), x.lanes, kind)
    if found.offset is None or found.offset.missing is None:
        return naive
    has_offset = ~trace.test(found.offset.missing, x.lanes)
    return select(has_offset, replace(naive, zone=OWN_OFFSET, offset=found.offset.values), naive)


@rule("datetime.datetime.strptime")
def _strptime(text: object, format: str) -> object:
    return parsed(text, format, "datetime")


@rule("datetime.datetime.fromisoformat")
def _from_iso(text: object) -> object:
    _check_strict(text, r"\d{4}-\d\d-\d\d(?:.\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?")
    return parsed(text, date_formats.ISO, "datetime")


@rule("datetime.date.fromisoformat")
def _date_from_iso(text: object) -> object:
    _check_strict(text, r"\d{4}-\d\d-\d\d")
    return parsed(text, "%Y-%m-%d", "date")


def _check_strict(x: object, pattern: str) -> None:
    """Python wants each field at its full width, and also reads forms without dashes."""
    if isinstance(x, Text):
        is_odd = ~matches(x.vector, f"(?a){pattern}") & matches(x.vector, r"\d{4}(?s:.*)")
        running().fail_where(running().test(is_odd, x.lanes), UNREAD_SPELLING)


for _name in calendar.OF_MOMENTS.keys() - {"weekday"}:
    _methods(_MOMENTS, _name, is_attribute=True)(functools.partial(_field, _name))
for _name in calendar.OF_DURATIONS:
    _methods(_DURATIONS, _name, is_attribute=True)(functools.partial(_field, _name))
_methods(_MOMENTS, "weekday")(functools.partial(_field, "weekday"))
_methods(_MOMENTS, "isoweekday")(lambda x: call(operator.add, _field("weekday", x), 1))
_methods(_MOMENTS, "toordinal")(lambda x: length((x.column // _DAY + 719_163).values, x.lanes))
_methods(_MOMENTS[:1], "day_name")(lambda x: formatted(x, "%A"))
_methods(_MOMENTS[:1], "month_name")(lambda x: formatted(x, "%B"))
_methods(_MOMENTS[:1], "normalize")(lambda x: _floor(x, "D"))
_methods(_MOMENTS[:1], "to_pydatetime")(lambda x: replace(x, kind="datetime", options=None))
_methods(_MOMENTS[:1], "week", "weekofyear", is_attribute=True)(lambda x: _iso_calendar(x)[1])
_methods(_MOMENTS[:2], "date")(lambda x: replace(_floor(x, "D"), kind="date", zone=None, offset=None))
_methods(_DURATIONS, "total_seconds")(lambda x: number(x.value.astype(np.float64) / 1e6, x.lanes))
