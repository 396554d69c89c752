"""One row's number, string or time. Its tensor holds that of every row."""

from __future__ import annotations

import datetime
import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from onnxhub.columns.column import DURATION, MOMENT, Column
from onnxhub.ir import STRING, Builder, Value
from onnxhub.ir.columns import LogicalType
from onnxhub.ir.types import DType
from onnxhub.trace.flow.conditions import ALWAYS, NEVER, Condition, constant, either
from onnxhub.trace.flow.lanes import Lanes, innermost
from onnxhub.trace.flow.state import running
from onnxhub.trace.values.symbolic import Move, Symbolic

LARGEST_INTEGER = 2**63 - 1
LONGEST = 2**31
"""A bound on the length of any text or list."""
MOST_OPTIONS = 1024
OWN_OFFSET = "of each text"
"""The zone of times that are read from texts with an offset."""

_TIMES = {
    "Timestamp": "pandas",
    "Timedelta": "pandas",
    "datetime": "datetime",
    "date": "datetime",
    "timedelta": "datetime",
}


@dataclass(frozen=True, eq=False, repr=False)
class Scalar(Symbolic):
    value: Value
    lanes: Lanes
    options: tuple[Any, ...] | None = field(default=None, kw_only=True)
    """The constants that it may be, if they are known. Any function can then be worked out for each."""

    priority = -1
    ndim: ClassVar[int] = 0
    flags: ClassVar[tuple[str, ...]] = ()
    """The fields that are conditions."""

    @property
    def example(self) -> Any:
        """A real value of its class."""
        raise NotImplementedError

    @property
    def stands_for(self) -> str:
        kind = type(self.example)
        return f"{kind.__module__.partition('.')[0]}.{kind.__name__}"

    def any_value(self) -> Value:
        return self.value

    def on(self, lanes: Lanes) -> Value:
        """Its tensor for lanes that lie within its own. That may be one value for all."""
        return lanes.brought(self.value, self.lanes)

    @property
    def vector(self) -> Value:
        """Its tensor, with an entry for each lane."""
        return self.lanes.filled(self.value)

    def blended(self, condition: Condition, other: Self) -> Self:
        """One `Where`, on the innermost lanes of the three. Flags and options are merged too."""
        assert condition.lanes is not None
        op, lanes = self.value.op, innermost([condition.lanes, self.lanes, other.lanes])
        dtype = np.result_type(self.value.dtype, other.value.dtype)
        if dtype.kind == "b":
            value = either(condition, *(running().test(x.value, x.lanes) for x in (self, other))).on(lanes, op)
        else:
            value = op.Where(condition.on(lanes, op), self.on(lanes).astype(dtype), other.on(lanes).astype(dtype))
        flags: dict[str, object] = {
            name: either(condition, getattr(self, name), getattr(other, name)) for name in self.flags
        }
        options = None
        if self.options is not None and other.options is not None:
            options = distinct([*self.options, *other.options])
        return replace(self, value=value, lanes=lanes, options=options, **flags)

    def moved(self, move: Move, home: Lanes, target: Lanes) -> Self:
        if home.sees(self.lanes):
            return self
        flags: dict[str, Any] = {name: moved_condition(getattr(self, name), move, home, target) for name in self.flags}
        return replace(self, value=move(self.value, self.lanes), lanes=target, **flags)


@dataclass(frozen=True, eq=False, repr=False)
class Number(Scalar):
    """A bool, an int or a float. Where branches give an int and a float, the tensor holds floats."""

    is_int: Condition = NEVER
    is_numpy: Condition = NEVER
    """Where it is one of NumPy's, which divide by zero without raising and round in another way."""
    bound: int = LARGEST_INTEGER + 1
    """On the size of an integer. Arithmetic that stays below the limit needs no guard."""

    flags = ("is_int", "is_numpy")

    @property
    def example(self) -> Any:
        """Where its class differs by row, that of a float of Python's."""
        one = np.int64(1) if self.is_int is ALWAYS and self.is_float else self.value.dtype.type(1)
        return one if self.is_numpy is ALWAYS else one.item()

    @property
    def is_bool(self) -> bool:
        return self.value.dtype.kind == "b"

    @property
    def is_float(self) -> bool:
        """Whether its tensor holds floats."""
        return self.value.dtype.kind == "f"

    def blended(self, condition: Condition, other: Self) -> Self:
        return replace(super().blended(condition, other), bound=max(self.bound, other.bound))


@dataclass(frozen=True, eq=False, repr=False)
class Text(Scalar):
    outline: str = "a value"
    """What stands for it in a guard's message."""

    example: ClassVar[Any] = "a"


class Bytes(Text):
    """The result of `encode`."""

    example = b"a"


@dataclass(frozen=True, eq=False, repr=False)
class Moment(Scalar):
    """A date, a time or a duration, in microseconds."""

    kind: str = "Timestamp"
    """The name of its class in pandas or in `datetime`."""
    zone: str | None = None
    offset: Value | None = None
    """In the zone `OWN_OFFSET`: the microseconds by which each one's clock is ahead of UTC."""

    def blended(self, condition: Condition, other: Self) -> Self:
        blend = super().blended(condition, other)
        if self.offset is None or other.offset is None:
            return blend
        offsets = (blend.lanes.brought(x.offset, x.lanes) for x in (self, other) if x.offset is not None)
        return replace(blend, offset=self.offset.op.Where(condition.on(blend.lanes, self.offset.op), *offsets))

    def moved(self, move: Move, home: Lanes, target: Lanes) -> Self:
        moved = super().moved(move, home, target)
        if moved is self or self.offset is None:
            return moved
        return replace(moved, offset=move(self.offset, self.lanes))

    @property
    def stands_for(self) -> str:
        return f"{_TIMES[self.kind]}.{self.kind}"

    @property
    def is_duration(self) -> bool:
        return self.kind.lower() == "timedelta"

    @property
    def example(self) -> Any:
        """A real value of its class, with a zone if it has one."""
        standard = datetime.timedelta if self.is_duration else datetime.datetime
        kind: Any = self.real_class or standard
        if self.is_duration:
            return kind(days=1)
        if self.zone is None:
            return kind(2000, 1, 1)
        return kind(2000, 1, 1, tzinfo=datetime.UTC)

    @property
    def column(self) -> Column:
        return Column(self.value, None, LogicalType(DURATION if self.is_duration else MOMENT, self.zone))


def zero_of(op: Builder, dtype: DType) -> Value:
    """What adds nothing: 0, False or the empty string."""
    return op.constant(np.array("" if dtype == STRING else 0, dtype))


def distinct(constants: list[object]) -> tuple[Any, ...] | None:
    """As a scalar's options."""
    kept = {(type(x), x): x for x in constants}
    if len(kept) > MOST_OPTIONS or any(x != x for x in kept.values()):
        return None
    return tuple(kept.values())


def moved_condition(condition: Condition, move: Move, home: Lanes, target: Lanes) -> Condition:
    """A condition in the target's lanes. One that the `home` lanes can see stays."""
    if condition.tensor is None or home.sees(condition.tensor.lanes):
        return condition
    return running().test(move(condition.tensor.mask, condition.tensor.lanes), target)


def number(value: Value, lanes: Lanes, *, is_numpy: Condition = NEVER, bound: int | None = None) -> Any:
    """A number whose class is that of its tensor."""
    kind = value.dtype.kind
    if kind == "b":
        return truth_value(running().test(value, lanes), is_numpy=is_numpy)
    if value.rank == 0 and value.const is not None:
        return value.const[()] if is_numpy is ALWAYS else value.const.item()
    if bound is None:
        bound = LARGEST_INTEGER + 1 if kind == "f" else int(np.iinfo(value.dtype).max) + 1
    return Number(value, lanes, constant(kind != "f"), is_numpy, bound)


def length(value: Value | int, lanes: Lanes) -> Any:
    """A count of items, or a place among them."""
    if isinstance(value, int):
        return value
    return number(value, lanes, bound=LONGEST)


def truth_value(condition: Condition, *, is_numpy: Condition = NEVER) -> object:
    """True or False, by row."""
    if condition.tensor is None:
        if is_numpy is ALWAYS:
            return np.bool_(condition is ALWAYS)
        return condition is ALWAYS
    options = (np.False_, np.True_) if is_numpy is ALWAYS else (False, True)
    return Number(condition.tensor.mask, condition.tensor.lanes, NEVER, is_numpy, 1, options=options)


def scalar_kind(x: Any) -> Hashable | None:
    """What scalars and constants that one tensor can hold have in common. None for anything else."""
    if isinstance(x, Number | np.number | np.bool_):
        dtype = x.value.dtype if isinstance(x, Number) else x.dtype
        if dtype in (np.int64, np.float64):
            return "number"
        return dtype.name if dtype.kind in "biuf" else None
    if isinstance(x, Text):
        return "text" if type(x) is Text else "bytes"
    if isinstance(x, Moment):
        return x.kind, x.zone
    kind = type(x)
    if kind in (str, np.str_):
        return "text"
    if kind is bool:
        return "bool"
    if kind is float or (kind is int and abs(x) <= LARGEST_INTEGER):
        return "number"
    if kind.__name__ in _TIMES and isinstance(x, datetime.date | datetime.timedelta):
        zone = getattr(x, "tzinfo", None)
        if zone is None or str(zone).upper() == "UTC":
            return (kind.__name__, zone and "UTC")
        return None
    return None


def as_scalar(x: Any) -> Any:
    """A scalar itself, or a constant that has a `scalar_kind` as one."""
    if isinstance(x, Scalar):
        return x
    trace, options = running(), distinct([x])
    if isinstance(x, str):
        return Text(trace.op.constant(np.array(str(x), object), STRING), trace.rows, str(x), options=options)
    if isinstance(x, datetime.date | datetime.timedelta):
        zone = getattr(x, "tzinfo", None) and "UTC"
        return Moment(trace.op.constant(microseconds(x)), trace.rows, type(x).__name__, zone, options=options)
    value = trace.op.constant(np.asarray(x))
    is_int = value.dtype.kind in "iu"
    bound = abs(int(x)) if math.isfinite(x) else 0
    return Number(value, trace.rows, constant(is_int), constant(isinstance(x, np.generic)), bound, options=options)


def microseconds(time: datetime.date | datetime.timedelta) -> np.int64:
    """A duration's length, or a time's distance from 1970 on its own clock."""
    if isinstance(time, datetime.timedelta):
        return np.timedelta64(time, "us").astype(np.int64)
    naive = time.replace(tzinfo=None) if isinstance(time, datetime.datetime) else time
    return np.datetime64(naive, "us").astype(np.int64)


def on_same_lanes(*given: object) -> tuple[Lanes, list[Value]]:
    """The tensors of scalars and constants, for the innermost of their lanes."""
    scalars = [as_scalar(x) for x in given]
    lanes = innermost(x.lanes for x in scalars)
    return lanes, [x.on(lanes) for x in scalars]
