"""Code that reads the clock reads an input of the graph instead, so that the day of the conversion is not frozen in."""

import datetime
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub.data import clock
from onnxhub.errors import UnsupportedError
from onnxhub.ir import Builder
from onnxhub.trace.numpy.arrays import Array
from onnxhub.trace.scalar.moments import Moment
from onnxhub.trace.scalar.values import Number

_WORDS = ("now", "today")


def _microseconds(op: Builder, name: str) -> Array:
    """The clock input of this name, which is added when it is first read."""
    known = {x.raw.name: x for x in op.inputs}
    interface = op.context.interface
    if name in interface.clocks:
        return Array(known[name])
    if name in (interface.feature_names or ()):
        raise UnsupportedError(f"it reads the clock, whose input {name} has the name of a column: rename the column")
    interface.clocks.append(name)
    op.notice(f"the code reads the clock: `onnxhub run` fills in {name}, in microseconds since 1970")
    return Array(op.input(name, clock.CLOCK_TYPE))


def _now(op: Builder, tz: object = None) -> Moment:
    if tz is None:
        return Moment(Array.times(_microseconds(op, "now").value))
    if str(tz).upper() != "UTC":
        raise UnsupportedError(f"it reads the clock in the zone {tz}: use the local time or UTC")
    return Moment(Array.times(_microseconds(op, "now_utc").value))


def _utc_now(op: Builder) -> Moment:
    return _now(op, datetime.UTC)


def _numpy_now(op: Builder, word: str, unit: str | None = None) -> Moment:
    """To NumPy, "today" is the local day, and "now" is the second in UTC."""
    if word.lower() == "today":
        return _now(op).floor("D")
    return _utc_now(op).floor("s").floor(unit or "s")


def _to_datetime_now(op: Builder, word: str, utc: bool = False) -> Moment:
    return _utc_now(op) if utc else _now(op)


def _refuse_struct(op: Builder, *arguments: object) -> None:
    raise UnsupportedError("it reads the clock through the time module's calendar: use datetime.now()")


READERS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("pandas.Timestamp.now", "pandas.Timestamp.today"), _now),
    **dict.fromkeys(("datetime.datetime.now", "datetime.datetime.today"), _now),
    **dict.fromkeys(("pandas.Timestamp.utcnow", "datetime.datetime.utcnow"), _utc_now),
    "datetime.date.today": lambda op: _now(op).date(),
    "time.time": lambda op: Number(_microseconds(op, "now_utc") / np.float64(1e6)),
    "time.time_ns": lambda op: Number(_microseconds(op, "now_utc") * 1000),
}
"""Functions that always read the clock. Each stand-in takes the builder first."""

_BY_WORD: dict[str, Callable[..., Any]] = {
    "pandas.Timestamp": lambda op, word, tz=None: _now(op, tz),
    "pandas.to_datetime": _to_datetime_now,
    "numpy.datetime64": _numpy_now,
}
"""Those that read it when they are given "now" or "today"."""

_WITHOUT_A_TIME = {"time.localtime": 0, "time.gmtime": 0, "time.ctime": 0, "time.asctime": 0, "time.strftime": 1}
"""Those that read it when they get only so many arguments."""

NAMES = {*READERS, *_BY_WORD, *_WITHOUT_A_TIME, "datetime.datetime", "datetime.date", "pandas.Period"}
"""All functions and classes through which code can reach the clock."""


def clock_reader(name: str, arguments: tuple[object, ...]) -> Callable[..., Any] | None:
    """What stands in for this call, if it reads the clock."""
    if name == "pandas.Period.now" or len(arguments) == _WITHOUT_A_TIME.get(name):
        return _refuse_struct
    if arguments and isinstance(arguments[0], str) and arguments[0].lower() in _WORDS:
        return _BY_WORD.get(name)
    return READERS.get(name)
