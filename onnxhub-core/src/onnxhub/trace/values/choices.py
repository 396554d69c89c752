"""A variable that holds different things for different rows.

Numbers merge into one number, and strings into one string. Whatever no tensor can hold side by side, such as None and a
string or two lists, stays apart in a `Choice`, and the next operation runs once for each alternative.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from onnxhub.trace.flow.conditions import ALWAYS, NEVER, Condition, either
from onnxhub.trace.flow.state import DeadEnd, running
from onnxhub.trace.values.scalars import Scalar, as_scalar, scalar_kind
from onnxhub.trace.values.unknown import Earlier, ReadEarlier

_MOST_CONSTANT_CASES = 12


class _Absent:
    """The type of `ABSENT`."""


ABSENT = _Absent()
"""The value of a variable or an attribute that is not set."""


class Case(NamedTuple):
    condition: Condition
    value: Any


@dataclass(frozen=True, eq=False)
class Choice:
    cases: dict[Hashable, Case]
    """By kind. For each row that gets here, one condition holds."""


def kind_of(x: object) -> Hashable:
    """Values of one kind can be blended."""
    if isinstance(x, tuple):
        return type(x), len(x)
    return scalar_kind(x) or id(x)


def cases_of(x: object) -> dict[Hashable, Case]:
    """A value's alternatives by kind. Anything but a `Choice` has one."""
    if isinstance(x, Choice):
        return x.cases
    return {kind_of(x): Case(ALWAYS, x)}


def select(condition: Condition, chosen: object, other: object) -> Any:
    """`chosen` where the condition holds, and else `other`."""
    if chosen is other or condition is ALWAYS:
        return chosen
    if condition is NEVER:
        return other
    firsts = {kind: case for kind, case in cases_of(chosen).items() if case.condition.meets(condition)}
    seconds = {kind: case for kind, case in cases_of(other).items() if case.condition.meets(~condition)}
    cases = {}
    for kind in firsts | seconds:
        first, second = firsts.get(kind), seconds.get(kind)
        if first is not None and second is not None:
            holds = either(condition, first.condition, second.condition)
            cases[kind] = Case(holds, _blended(condition, first.value, second.value))
        elif first is not None:
            cases[kind] = Case(condition & first.condition, first.value)
        elif second is not None:
            cases[kind] = Case(~condition & second.condition, second.value)
    return choice(cases) if cases else chosen


def choice(cases: dict[Hashable, Case]) -> object:
    """The inverse of `cases_of`."""
    if len(cases) > 1:
        return Choice(cases)
    return next(iter(cases.values())).value


def one_of(cases: Iterable[Case]) -> object:
    """For conditions that exclude each other, and of which one holds."""
    merged: dict[Hashable, Case] = {}
    for outer, value in cases:
        for kind, (inner, part) in cases_of(value).items():
            if not outer.meets(inner):
                continue
            condition = outer & inner
            if kind in merged:
                merged[kind] = Case(merged[kind].condition | condition, _blended(condition, part, merged[kind].value))
            else:
                merged[kind] = Case(condition, part)
    if not merged:
        raise DeadEnd
    return choice(merged)


def _blended(condition: Condition, chosen: object, other: Any) -> object:
    """`select`, for two values of one kind."""
    if chosen is other or condition.is_constant:
        return other if condition is NEVER else chosen
    if isinstance(chosen, tuple):
        return tuple.__new__(type(chosen), [select(condition, a, b) for a, b in zip(chosen, other, strict=True)])
    if not isinstance(chosen, Scalar) and type(chosen) is type(other) and repr(chosen) == repr(other):
        return chosen
    blend = as_scalar(chosen).blended(condition, as_scalar(other))
    if not blend.value.rank:
        return blend.value.const.item()
    firsts, seconds = constant_cases(chosen), constant_cases(other)
    if firsts and seconds and len(firsts) + len(seconds) <= _MOST_CONSTANT_CASES and blend.value.dtype.kind != "b":
        cases = [
            Case(side & holds, x) for side, own in ((condition, firsts), (~condition, seconds)) for holds, x in own
        ]
        running().shared.setdefault(constant_cases, {})[blend.value.raw] = cases
    return blend


def constant_cases(x: object) -> list[Case]:
    """Where a scalar is which constant, if branches have made it of a few. A test of it then needs no node."""
    if not isinstance(x, Scalar):
        return [Case(ALWAYS, x)] if type(x) in (int, float, str) else []
    cases: list[Case] = running().shared.get(constant_cases, {}).get(x.value.raw, [])
    return cases if x.options is not None else []


def narrowed(x: object) -> Any:
    """A value as the running path reads it: without the alternatives that none of its rows can have."""
    if isinstance(x, Choice):
        reach = running().reach
        cases = {kind: case for kind, case in x.cases.items() if reach.meets(case.condition)}
        if not cases:
            raise DeadEnd
        for case in cases.values():
            narrowed(case.value)
        return x if len(cases) == len(x.cases) else choice(cases)
    if isinstance(x, Earlier) and x.is_watched:
        raise ReadEarlier(x)
    return x
