"""`strptime` and `strftime`, for formats of fixed fields."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from onnxhub.columns.calendar import (
    DAY_NAMES,
    ISO_CALENDAR,
    MONTH_NAMES,
    OF_MOMENTS,
    Calendar,
    Field,
    calendar_of,
    days_since_1970,
)
from onnxhub.columns.column import MOMENT, Column, choose
from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Value
from onnxhub.ir.columns import LogicalType
from onnxhub.ml import lookup
from onnxhub.ml.text import Regex, lower, matches, regex_extract
from onnxhub.ml.text.parsing import digits_of
from onnxhub.ml.text.regex import first_matches

ISO = "ISO8601"
READ = {
    "Y": r"\d{4}",
    "y": r"\d\d",
    "m": r"1[0-2]|0?[1-9]",
    "d": r"3[01]|[12]\d|0?[1-9]",
    "H": r"2[0-3]|[01]?\d",
    "I": r"1[0-2]|0?[1-9]",
    "M": r"[0-5]?\d",
    "S": r"[0-5]?\d",
    "f": r"\d{1,6}",
    "z": r"Z|(?P<sign>[+-])(?P<hours>2[0-3]|[01]\d)(?::?(?P<minutes>[0-5]\d))?",
    "p": "AM|PM",
    "B": "|".join(MONTH_NAMES),
    "b": "|".join(name[:3] for name in MONTH_NAMES),
    "A": "|".join(DAY_NAMES),
    "a": "|".join(name[:3] for name in DAY_NAMES),
}
"""The pattern of each field that can be read."""


def _names(names: list[str], compute: Field) -> Callable[[Calendar], Value]:
    return lambda time: time.micros.op.Gather(np.array(names, object), compute(time).values)


def _two_digits(compute: Field) -> Callable[[Calendar], Value]:
    return _names([f"{number:02}" for number in range(100)], compute)


WRITTEN: dict[str, Callable[[Calendar], Value]] = {
    "Y": lambda time: time.date[0].values.astype(STRING),
    "y": _two_digits(lambda time: time.date[0] % 100),
    "m": _two_digits(OF_MOMENTS["month"]),
    "d": _two_digits(OF_MOMENTS["day"]),
    "H": _two_digits(OF_MOMENTS["hour"]),
    "I": _two_digits(lambda time: (OF_MOMENTS["hour"](time) + 11) % 12 + 1),
    "p": _names(["AM", "PM"], lambda time: OF_MOMENTS["hour"](time) // 12),
    "V": _two_digits(ISO_CALENDAR["week"]),
    "j": _names([f"{number:03}" for number in range(367)], OF_MOMENTS["day_of_year"]),
    "M": _two_digits(OF_MOMENTS["minute"]),
    "S": _two_digits(OF_MOMENTS["second"]),
    "w": _names(list("1234560"), OF_MOMENTS["weekday"]),
    "A": _names(DAY_NAMES, OF_MOMENTS["weekday"]),
    "a": _names([name[:3] for name in DAY_NAMES], OF_MOMENTS["weekday"]),
    "B": _names(["", *MONTH_NAMES], OF_MOMENTS["month"]),
    "b": _names(["", *(name[:3] for name in MONTH_NAMES)], OF_MOMENTS["month"]),
}
"""How each field is written."""


def _parts(format: str, known: Collection[str]) -> list[str]:
    """Fields such as `%Y`, and the text between them."""
    parts = [part for part in re.split("(%.)", format) if part]
    for part in parts:
        if part.startswith("%") and part[1:] not in known:
            advice = f"use %{', %'.join(known)}"
            raise UnsupportedError(f"the field {part} of the format {format!r} cannot be traced: {advice}")
    return parts


def format_times(times: Column, format: str) -> Column:
    """`strftime` of each moment."""
    op, time = times.op, calendar_of(times)
    texts = [WRITTEN[part[1]](time) if part[0] == "%" else part for part in _parts(format, WRITTEN)]
    return Column(functools.reduce(op.StringConcat, [op.constant(text) for text in texts]), times.missing)


def _between_fields(text: str) -> str:
    """The pattern for a format's own text. As in `strptime`, a space stands for any run of white space."""
    return r"\s+".join(map(re.escape, re.split(r"\s+", text)))


def _pattern(format: str) -> str:
    if format == ISO:
        seconds = rf"(?:{_pattern(':%S')}(?:\.{_pattern('%f')}\d{{0,3}})?)?"
        return f"{_pattern('%Y-%m-%d')}(?:[ T]{_pattern('%H:%M')}{seconds}(?: ?{_pattern('%z')})?)?"
    pattern = ""
    for part in _parts(format, READ):
        if part[0] == "%":
            pattern += f"(?P<{part[1]}>{READ[part[1]]})"
        else:
            pattern += _between_fields(part)
    return pattern


class Parsed(NamedTuple):
    clock: Column
    """The time as the text shows it. It is missing where the text is no time of the format."""
    offset: Column | None
    """If the format may have one: the microseconds by which the text is ahead of UTC, missing where it does not say."""
    has_form: Value
    """Where the text has the format's fields, though it may name a day that does not exist."""
    is_time: Value

    @property
    def in_utc(self) -> Column:
        """A text that has no offset counts as UTC."""
        if self.offset is None:
            return self.clock
        return Column(self.clock.values - self.offset.values, self.clock.missing, self.clock.type)


def parse_times(texts: Value, format: str) -> Column:
    """`strptime` of string `[N]`, in UTC. It is missing where a text does not fit the format, such as "ISO8601"."""
    return parse_fields(texts, format).in_utc


def parse_fields(texts: Value, format: str) -> Parsed:
    op = texts.op
    has_words = bool(re.search("%[pBbAa]", format))
    regex = Regex(_pattern(format), re.ASCII | re.IGNORECASE * has_words)
    groups = regex.compiled.groupindex
    found, first = first_matches(texts, regex, "fullmatch")

    def number(name: str, default: Any = 0) -> Any:
        if name not in groups:
            return default
        value, count = digits_of(first, groups[name], {"Y": 4, "f": 6}.get(name, 2))
        return Column(value * op.Gather(10 ** np.arange(6, -1, -1), count) if name == "f" else value)

    def word(name: str) -> tuple[Value, Value]:
        return regex_extract(texts, regex, groups[name], "fullmatch")

    def place(name: str) -> Column:
        return Column(lookup(op, lower(word(name)[0]), READ[name].lower().split("|"), default=0))

    year = number("Y", 1900)
    if "y" in groups:
        year = number("y") + choose(number("y") < 69, 2000, 1900)
    month = next((place(name) + 1 for name in "Bb" if name in groups), number("m", 1))
    hour = number("H", number("I") % 12)
    if "I" in groups and "p" in groups:
        hour = hour + 12 * place("p")
    days = days_since_1970(year, month, number("d", 1))
    exists = Column(found) & (days < days_since_1970(year + month // 12, month % 12 + 1, 1)) & (year > 0)
    seconds = ((days * 24 + hour) * 60 + number("M")) * 60 + number("S")
    micros = (seconds * 1_000_000 + number("f")).values.refine(texts.shape)

    offset = None
    if "z" in groups:
        size = ((number("hours") * 60 + number("minutes")) * 60_000_000).values
        offset = Column(op.Where(op.Equal(word("sign")[0], "-"), -size, size).refine(texts.shape), ~word("z")[1])
    return Parsed(Column(micros, ~exists.values.refine(texts.shape), LogicalType(MOMENT)), offset, found, exists.values)


def may_be_time(texts: Value, format: str, *, is_guessed: bool = False) -> Value:
    """Where a lenient parser may read a time, though the text lacks the format's exact form."""
    if is_guessed:
        names = "|".join(name[:3] for name in (*MONTH_NAMES, *DAY_NAMES))
        return matches(texts, rf"(?s:.*)(?:\d|(?i:{names}|now|today))(?s:.*)")
    if format == ISO:
        return matches(texts, r"\s*(?:-|\+?\d\d\d)\d(?s:.*)|now|today")
    # Longer fractions, leap seconds, seconds in an offset, padding by spaces and other scripts' digits.
    loose = {"f": r"\d+", "S": r"6[01]|[0-5]?\d", "d": rf" [1-9]|{READ['d']}", "z": r"Z|[+-][\d:.]+"}
    pattern = ""
    for part in _parts(format, READ):
        if part[0] == "%":
            pattern += f"(?:{loose.get(part[1], READ[part[1]])})"
        else:
            pattern += _between_fields(part)
    return matches(texts, f"(?i:{pattern})|now|today")
