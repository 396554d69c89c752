"""What a loop over data carries from one turn to the next, and how that is held as plain tensors."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, cast

from onnxhub.ir import Value
from onnxhub.trace.flow.conditions import ALWAYS, NEVER, Condition
from onnxhub.trace.flow.heap import Change, Namespace, set_state, state_of
from onnxhub.trace.flow.lanes import Lanes
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.values.choices import ABSENT, Case, cases_of, choice
from onnxhub.trace.values.entries import Entry, in_order, split_log, with_log
from onnxhub.trace.values.scalars import Number, Scalar, as_scalar, scalar_kind, zero_of
from onnxhub.trace.values.symbolic import Symbolic

CARRIED_BOUND = 2**61
"""What a turn takes for granted of an integer that it is handed."""


class _Tail:
    """The type of `TAIL`."""


TAIL = _Tail()
"""The key of what is added to a container."""


@dataclass(frozen=True)
class Location:
    """A variable, an attribute, an item of a container, or its end."""

    holder: Any = field(compare=False)
    key: Hashable
    identity: int

    @classmethod
    def of(cls, holder: object, key: Hashable) -> Location:
        return cls(holder, key, id(holder))

    @property
    def title(self) -> str:
        """What a refusal calls it."""
        if isinstance(self.holder, Namespace):
            return str(vars(self.holder).get("name") if self.key == "value" else self.key)
        if self.key == "cell_contents":
            return "a variable"
        return f"a {type(self.holder).__name__}"

    def read(self, state: Any) -> Any:
        """What it holds in one of its holder's states."""
        if isinstance(state, list):
            return state[cast(int, self.key)]
        return state.get(self.key, ABSENT)


def write(values: dict[Location, Any]) -> None:
    """At a `TAIL`, the value is the entries to add."""
    heap, states = running().heap, {}
    for location, value in values.items():
        if location.identity not in states:
            states[location.identity] = [heap.touch(location.holder), state_of(location.holder)]
        state = states[location.identity][1]
        if location.key is not TAIL:
            state[location.key] = value
        elif isinstance(state, list):
            state += value
        else:
            plain, log = split_log(state)
            states[location.identity][1] = with_log(plain, (*log, *value))
    for holder, state in states.values():
        set_state(holder, state)


def differences(change: Change) -> dict[Location, object] | None:
    """What each location that has changed holds now. None if the holder has changed in some other way."""
    holder, before, after = change
    if isinstance(holder, Symbolic):
        return None
    if isinstance(before, list):
        slots, tail = _list_differences(before, after)
    elif isinstance(holder, dict | set):
        slots, tail = _keyed_differences(before, after)
    else:
        values = {name: after.get(name, ABSENT) for name in before | after}
        slots, tail = {name: x for name, x in values.items() if x is not before.get(name, ABSENT)}, []
    if slots is None:
        return None
    if tail:
        slots[TAIL] = tail
    return {Location.of(holder, key): x for key, x in slots.items()}


def _list_differences(before: list[object], after: list[object]) -> tuple[dict[Any, Any] | None, list[Any]]:
    """The places that have changed, and what was appended. The first is None if items have moved."""
    slots = {place: new for place, (old, new) in enumerate(zip(before, after, strict=False)) if old is not new}
    is_shifted = any(isinstance(x, Entry) for place, new in slots.items() for x in (new, before[place]))
    if is_shifted or len(after) < len(before):
        return None, []
    return slots, after[len(before) :]


def _keyed_differences(before: object, after: object) -> tuple[dict[object, object] | None, list[object]]:
    """The keys whose values have changed, and what was added. The first is None if any was removed."""
    (old, old_log), (new, new_log) = split_log(before), split_log(after)
    is_kept = len(new_log) >= len(old_log) and all(a is b for a, b in zip(old_log, new_log, strict=False))
    if not is_kept or any(key not in new for key in old):
        return None, []
    if isinstance(old, set):
        return {}, [*in_order(new - old), *new_log[len(old_log) :]]
    added = [(key, value) for key, value in new.items() if key not in old]
    return {key: new[key] for key in old if new[key] is not old[key]}, [*added, *new_log[len(old_log) :]]


def shape_of(template: object) -> Hashable:
    """Equal for two values that the same tensors can hold."""
    shapes = []
    for kind, (_, value) in cases_of(template).items():
        if isinstance(value, tuple):
            shapes.append((kind, tuple(map(shape_of, value))))
        elif isinstance(value, Scalar):
            flags = [getattr(value, name) for name in value.flags]
            known_flags = tuple(flag.node if flag.is_constant else None for flag in flags)
            shapes.append((kind, (value.value.dtype, *known_flags)))
        else:
            shapes.append((kind, ()))
    return frozenset(shapes)


def tensors_of(template: object, value: object, lanes: Lanes) -> Iterator[Value]:
    """A value's tensors, in the order of a template that has each of its alternatives."""
    op, shapes = running().op, cases_of(template)
    cases = {} if value is TAIL else cases_of(value)
    for kind, (_, shape) in shapes.items():
        holds, own = cases.get(kind, (NEVER, TAIL))
        if len(shapes) > 1:
            yield holds.on(lanes, op)
        if isinstance(shape, tuple):
            for place, part in enumerate(shape):
                yield from tensors_of(part, own if isinstance(own, _Tail) else own[place], lanes)
        elif isinstance(shape, Scalar):
            dtype = shape.value.dtype
            scalar = None if own is TAIL else as_scalar(own)
            if scalar is None:
                yield zero_of(op, dtype)
            else:
                yield scalar.on(lanes).astype(dtype)
            for name in _varying_flags(shape):
                yield (NEVER if scalar is None else getattr(scalar, name)).on(lanes, op)


def from_tensors(template: object, tensors: Iterator[Value], lanes: Lanes, bound: int = CARRIED_BOUND) -> object:
    """The inverse of `tensors_of`."""
    trace, shapes = running(), cases_of(template)
    cases, rest = {}, ALWAYS
    for place, (kind, (_, shape)) in enumerate(shapes.items(), 1):
        holds: Condition = ALWAYS if len(shapes) == 1 else trace.test(next(tensors), lanes)
        holds = rest if place == len(shapes) else rest & holds
        rest &= ~holds
        if isinstance(shape, tuple):
            shape = tuple.__new__(type(shape), [from_tensors(part, tensors, lanes, bound) for part in shape])
        elif isinstance(shape, Scalar):
            if getattr(shape, "offset", None) is not None:
                refuse("its loop carries a time with an offset: turn it into UTC first")
            shape = replace(shape, value=next(tensors), lanes=lanes, options=None)
            flags: dict[str, Any] = {name: trace.test(next(tensors), lanes) for name in _varying_flags(shape)}
            shape = replace(shape, **flags)
            if isinstance(shape, Number) and not shape.is_bool:
                shape = replace(shape, bound=bound)
        cases[kind] = Case(holds, shape)
    return choice(cases)


def _varying_flags(x: Scalar) -> list[str]:
    return [name for name in x.flags if not getattr(x, name).is_constant]


def for_each_integer(value: object, function: Callable[[Condition, Number], None]) -> None:
    """Calls the function with each number in a value, and with the rows for which that is an integer."""
    for holds, part in cases_of(value).values():
        if isinstance(part, tuple):
            for item in part:
                for_each_integer(item, function)
        elif scalar_kind(part) == "number" and (scalar := as_scalar(part)).is_int is not NEVER:
            function(holds & scalar.is_int, scalar)
