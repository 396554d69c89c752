"""Code that reads the clock reads an input of the graph instead, so that the day of the conversion is not frozen in."""

from __future__ import annotations

import datetime
import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from onnxhub.columns import calendar
from onnxhub.data.clock import CLOCK_TYPE
from onnxhub.ir import Value
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.calls import call, on_constants
from onnxhub.trace.libraries import pandas  # noqa: F401 - the rules here are put in front of its own
from onnxhub.trace.rules import Native, registry, rule, rule_target
from onnxhub.trace.values.scalars import Moment, number
from onnxhub.trace.values.unknown import unknown

_WORDS = ("now", "today")


def _microseconds(name: str) -> Value:
    """The clock input of this name, which is added when it is first read."""
    op = running().op
    interface = op.context.interface
    if name in interface.clocks:
        return next(x for x in op.inputs if x.raw.name == name)
    if name in (interface.feature_names or ()):
        refuse(f"it reads the clock, whose input {name} has the name of a column: rename the column")
    interface.clocks.append(name)
    return op.input(name, CLOCK_TYPE)


def _now(kind: str, tz: object = None) -> Moment:
    """The local time or that in UTC, as an instance of the class of this name."""
    if tz is not None and str(tz).upper() != "UTC":
        refuse(f"it reads the clock in the zone {tz}: use the local time or UTC")
    if tz is None:
        return Moment(_microseconds("now"), running().rows, kind)
    return Moment(_microseconds("now_utc"), running().rows, kind, "UTC")


def _floored(moment: Moment, unit: str) -> Moment:
    return replace(moment, value=calendar.floored(moment.column, unit).values, zone=None)


def _numpy_now(word: str, unit: str | None = None) -> Moment:
    """To NumPy, "today" is the local day, and "now" is the second in UTC."""
    if word.lower() == "today":
        return _floored(_now("Timestamp"), "D")
    return _floored(_floored(_now("Timestamp", datetime.UTC), "s"), unit or "s")


READERS: dict[str, Callable[..., object]] = {
    **dict.fromkeys(("pandas.Timestamp.now", "pandas.Timestamp.today"), functools.partial(_now, "Timestamp")),
    **dict.fromkeys(("datetime.datetime.now", "datetime.datetime.today"), functools.partial(_now, "datetime")),
    "pandas.Timestamp.utcnow": lambda: _now("Timestamp", datetime.UTC),
    "datetime.datetime.utcnow": lambda: replace(_now("datetime", datetime.UTC), zone=None),
    "datetime.date.today": lambda: _floored(_now("date"), "D"),
    "time.time": lambda: number(_microseconds("now_utc").astype(np.float64) / 1e6, running().rows),
    "time.time_ns": lambda: number(_microseconds("now_utc") * 1000, running().rows),
}
"""Functions that always read the clock."""

_BY_WORD: dict[str, Callable[..., object]] = {
    "pandas.Timestamp": lambda word, tz=None: _now("Timestamp", tz),
    "pandas.to_datetime": lambda word, utc=False: _now("Timestamp", datetime.UTC if utc else None),
    "numpy.datetime64": _numpy_now,
}
"""Those that read it when they are given "now" or "today"."""

_WITHOUT_A_TIME = {"time.localtime": 0, "time.gmtime": 0, "time.ctime": 0, "time.asctime": 0, "time.strftime": 1}
"""Those that read it when they get only so many arguments."""


def _by_word(name: str, on_data: object, /, *arguments: object, **options: object) -> object:
    """The rule for a function that reads the clock for "now" or "today". `on_data` is its rule for data."""
    if arguments and isinstance(arguments[0], str) and arguments[0].lower() in _WORDS:
        return call(Native(_BY_WORD[name]), *arguments, **options)
    if not holds_symbolic((arguments, options)):
        return on_constants(rule_target(name), arguments, options)
    return call(on_data or refuse(f"{name} cannot be traced on its data"), *arguments, **options)


def _through_calendar(name: str, /, *arguments: object) -> object:
    """The rule for a function of `time` that reads the clock unless it is given a time."""
    if len(arguments) == _WITHOUT_A_TIME[name] or holds_symbolic(arguments):
        return unknown("it reads the clock through the time module's calendar: use datetime.now()")
    return on_constants(rule_target(name), arguments, {})


for _name, _reader in READERS.items():
    rule(_name, always=True)(_reader)
for _name in _BY_WORD:
    rule(_name, raw=True, always=True)(functools.partial(_by_word, _name, registry.onnxhub_rules(()).get(_name)))
for _name in _WITHOUT_A_TIME:
    rule(_name, raw=True, always=True)(functools.partial(_through_calendar, _name))
