"""Sets, whose members may depend on the data. `values/entries.py` says how they are held."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from onnxhub.trace.flow.conditions import Condition, constant
from onnxhub.trace.flow.heap import set_state
from onnxhub.trace.flow.state import running
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.libraries.python import dicts, in_python, lists
from onnxhub.trace.libraries.python.classes import note_class
from onnxhub.trace.libraries.python.keys import is_found, place_among
from onnxhub.trace.libraries.python.operands import own, raise_where, reading, writing
from onnxhub.trace.rules import F, rule
from onnxhub.trace.values.entries import in_order, present, split_log, with_log


def method(name: str) -> Callable[[F], F]:
    """Registers a raw rule for a method of `set`."""
    return rule(f"builtins.set.{name}", raw=True, always=True)


def _parts(members: object) -> tuple[Any, tuple[object, ...]]:
    """Only a set of our own can have a log, and a large one of the user's need not be searched for it."""
    if running().heap.owns(members):
        return split_log(members)
    return (members, ())


def _in_plain(plain: Collection[object], x: Any) -> Condition:
    if holds_symbolic(x):
        return is_found(place_among(x, in_order(plain)))
    return constant(dicts.is_in(x, plain))


def contains(members: object, x: object) -> Condition:
    """Where `x in members` holds."""
    plain, log = _parts(members)
    return _in_plain(plain, x) | lists.contains(log, x)


def entries_of(members: object) -> list[object]:
    """What a loop over the set gets, with each member once."""
    plain, log = _parts(members)
    entries = [*in_order(plain), *present(log)]
    if log:
        return dicts.without_repeats(entries, has_values=False)
    return entries


@method("add")
@writing
def add(members: set[object], x: object) -> None:
    heap = running().heap
    if not holds_symbolic(x):
        dicts.is_in(x, members)  # raises if it cannot be hashed
        heap.writable(members).add(x)
        return
    plain, log = _parts(members)
    set_state(heap.writable(members), with_log(plain, (*log, x)))


@method("update")
@writing
def _update(members: set[object], *others: object) -> None:
    for other in others:
        entries = lists.entries_of(other)
        plain, log = _parts(running().heap.current(members))
        constants = [x for x in entries if not holds_symbolic(x) and not dicts.is_in(x, plain)]
        state = with_log({*plain, *constants}, (*log, *filter(holds_symbolic, entries)))
        set_state(running().heap.writable(members), state)


@rule("builtins.frozenset", raw=True)
def _as_frozenset(iterable: object = ()) -> object:
    return note_class(as_set(iterable), frozenset)


@rule("builtins.set", raw=True)
def as_set(iterable: object = ()) -> Any:
    made: set[object] = own(set())
    _update(made, iterable)
    return made


def _keep(members: set[object], kept: object) -> None:
    """Leaves just these members in the set."""
    made = as_set(kept)
    set_state(running().heap.writable(members), set(made))


@method("difference_update")
@writing
def _take_out(members: set[object], *others: object) -> None:
    _keep(members, call(in_python.difference, members, *others))


@method("intersection_update")
@writing
def _keep_shared(members: set[object], *others: object) -> None:
    _keep(members, call(in_python.intersection, members, *others))


@method("discard")
def _discard(members: Any, x: Any) -> None:
    _take_out(members, (x,))


@method("remove")
@writing
def _remove(members: set[object], x: object) -> None:
    raise_where(~contains(members, x), KeyError, "a value is not in its set")
    _discard(members, x)


@method("clear")
@writing
def _clear(members: set[object]) -> None:
    set_state(running().heap.writable(members), set())


@method("copy")
@reading()
def _copy(members: set[object]) -> object:
    return own(set(members))
