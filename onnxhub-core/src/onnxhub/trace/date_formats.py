"""`strptime` and `strftime`, for formats of fixed fields."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from onnxhub.ir import STRING, Value
from onnxhub.ml import lookup
from onnxhub.ml.text import Regex, lower, regex_extract
from onnxhub.ml.text.parsing import digits_of
from onnxhub.ml.text.regex import first_matches
from onnxhub.trace.calendar import DAY_NAMES, MONTH_NAMES, OF_MOMENTS, Calendar, calendar_of, days_since_1970
from onnxhub.trace.numpy.arrays import Array
from onnxhub.trace.numpy.elementwise import where
from onnxhub.trace.paths import refuse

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
    "p": "AM|PM",
    "B": "|".join(MONTH_NAMES),
    "b": "|".join(name[:3] for name in MONTH_NAMES),
    "A": "|".join(DAY_NAMES),
    "a": "|".join(name[:3] for name in DAY_NAMES),
}
"""The pattern of each field that can be read."""


def _names(names: list[str], compute: Callable[[Calendar], Any]) -> Callable[[Calendar], Value]:
    return lambda time: time.micros.op.Gather(np.array(names, object), compute(time).read())


def _two_digits(compute: Callable[[Calendar], Any]) -> Callable[[Calendar], Value]:
    return _names([f"{number:02}" for number in range(100)], compute)


WRITTEN: dict[str, Callable[[Calendar], Value]] = {
    "Y": lambda time: time.date[0].read().astype(STRING),
    "y": _two_digits(lambda time: time.date[0] % 100),
    "m": _two_digits(OF_MOMENTS["month"]),
    "d": _two_digits(OF_MOMENTS["day"]),
    "H": _two_digits(OF_MOMENTS["hour"]),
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
            refuse(f"the field {part} of the format {format!r} cannot be traced: use %{', %'.join(known)}")
    return parts


def format_times(times: Array, format: str) -> Value:
    """`strftime`."""
    time = calendar_of(times)
    texts = [WRITTEN[part[1]](time) if part[0] == "%" else part for part in _parts(format, WRITTEN)]
    return functools.reduce(times.op.StringConcat, [times.op.constant(text) for text in texts])


def _pattern(format: str) -> str:
    if format == ISO:
        return f"{_pattern('%Y-%m-%d')}(?:[ T]{_pattern('%H:%M')}(?:{_pattern(':%S')}(?:{_pattern('.%f')})?)?)?"
    pattern = ""
    for part in _parts(format, READ):
        if part[0] == "%":
            pattern += f"(?P<{part[1]}>{READ[part[1]]})"
        else:
            pattern += r"\s+".join(map(re.escape, re.split(r"\s+", part)))
    return pattern


def parse_times(texts: Value, format: str) -> tuple[Value, Value]:
    """`strptime`: microseconds since 1970, and where the text is a time of this format."""
    has_words = bool(re.search("%[pBbAa]", format))
    regex = Regex(_pattern(format), re.ASCII | re.IGNORECASE * has_words)
    groups = regex.compiled.groupindex
    found, matches = first_matches(texts, regex, "fullmatch")

    def number(name: str, default: Any = 0) -> Any:
        if name not in groups:
            return default
        value, count = digits_of(matches, groups[name], {"Y": 4, "f": 6}.get(name, 2))
        return Array(value * texts.op.Gather(10 ** np.arange(6, -1, -1), count) if name == "f" else value)

    def place(name: str) -> Any:
        words = lower(regex_extract(texts, regex, groups[name], "fullmatch")[0])
        return Array(lookup(texts.op, words, READ[name].lower().split("|"), default=0))

    year = number("Y", 1900)
    if "y" in groups:
        year = number("y") + where(number("y") < 69, 2000, 1900)
    month = next((place(name) + 1 for name in "Bb" if name in groups), number("m", 1))
    hour = number("H", number("I") % 12)
    if "I" in groups and "p" in groups:
        hour = hour + 12 * place("p")
    days = days_since_1970(year, month, number("d", 1))
    exists = days < days_since_1970(year + month // 12, month % 12 + 1, 1)
    seconds = ((days * 24 + hour) * 60 + number("M")) * 60 + number("S")
    return (seconds * 1_000_000 + number("f")).read().refine(texts.shape), (Array(found) & exists).read()
