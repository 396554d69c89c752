"""Constants that meet a symbolic array, in the few forms that its operations take."""

import datetime
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from onnxhub.columns.column import DURATION, MOMENT
from onnxhub.ir.types import STRING, DType
from onnxhub.trace.flow.state import refuse


def constant_operand(x: object) -> object:
    """A Python scalar or a NumPy array."""
    if type(x).__name__ == "NaTType":
        return np.asarray(np.datetime64("NaT", "us"))
    if type(x).__name__ == "DateOffset":
        x = _as_duration(x)
    if isinstance(x, datetime.timedelta):
        return np.asarray(np.timedelta64(x, "us"))
    if isinstance(x, datetime.date):
        return np.asarray(np.datetime64(_naive(x), "us"))
    if x is None or type(x).__name__ == "NAType":
        return math.nan
    if isinstance(x, str):
        return str(x)
    if isinstance(x, bool | int | float) and not isinstance(x, np.generic):
        return x
    return np.asarray(x)


def _as_duration(offset: Any) -> datetime.timedelta:
    """A `DateOffset` that has a fixed length."""
    if offset.normalize or not offset.kwds.keys() <= {"weeks", "days", "hours", "minutes", "seconds"}:
        refuse("a DateOffset can be traced in weeks, days, hours, minutes and seconds only")
    duration: datetime.timedelta = datetime.timedelta(**offset.kwds or {"days": 1}) * offset.n
    return duration


def _naive(moment: datetime.date) -> datetime.date:
    """A time in UTC, without its zone."""
    if not isinstance(moment, datetime.datetime) or moment.tzinfo is None:
        return moment
    if str(moment.tzinfo).upper() != "UTC":
        refuse(f"it uses a time in the zone {moment.tzinfo}, and the file knows no zones: use times in UTC")
    return moment.replace(tzinfo=None)


def is_text(x: object) -> bool:
    """Whether it is a constant string, or an array of them."""
    return isinstance(x, str) or (isinstance(x, np.ndarray) and x.size > 0 and isinstance(x.flat[0], str))


def implied_by(constants: Iterable[object]) -> DType | None:
    """The type that an input takes from the constants which it meets, if they settle it."""
    return STRING if any(map(is_text, constants)) else None


def in_microseconds(dtype: DType) -> DType:
    """The type in which the graph holds moments or durations of any unit."""
    return MOMENT if dtype.kind == "M" else DURATION


def is_nan(x: object) -> bool:
    """Whether it is a constant NaN."""
    return isinstance(x, float) and math.isnan(x)
