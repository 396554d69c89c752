"""The length of a list, its item at a place, and all its items in lanes of their own, whatever its entries are."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from onnxhub.columns.lists import places_in, taken
from onnxhub.ir import STRING, Value
from onnxhub.trace.flow.conditions import ALWAYS, Condition, constant
from onnxhub.trace.flow.heap import set_state, state_of
from onnxhub.trace.flow.lanes import Lanes, innermost, is_shared
from onnxhub.trace.flow.state import running
from onnxhub.trace.values.choices import Case, Choice, kind_of, one_of, select
from onnxhub.trace.values.containers import are_same
from onnxhub.trace.values.entries import EachRow, Log, Maybe, Run, are_plain, content_of, log_of, maybe, present
from onnxhub.trace.values.scalars import Number, Scalar, as_scalar, distinct, moved_condition, scalar_kind
from onnxhub.trace.values.symbolic import Symbolic, mixes_rows

MOST_SPELLED_OUT = 64
"""A longer list has its items in lanes of their own, even if its length is known."""

_MOST_SELECTS = 8
"""Among more values than this, one is picked by a Gather."""


class Flat(NamedTuple):
    """A list's items, one in each lane."""

    lanes: Lanes
    item: Any

    def where(self, keep: Value) -> Flat:
        """The items for which the mask holds, in lanes of their own."""
        parent, op = self.lanes.parent, keep.op
        assert parent is not None
        places = op.Compress(places_in(self.lanes.owners), self.lanes.filled(keep), axis=0)
        lanes = parent.items(op.Gather(self.lanes.owners, places))
        return Flat(lanes, self.at(places, lanes))

    def at(self, places: Value, target: Lanes) -> Any:
        """For each of the target's lanes, the item that is in the lane with that number."""
        assert self.lanes.parent is not None
        return _Transfer(self.lanes, places, self.lanes.parent, target).of(self.item)

    def as_list(self) -> list[Any]:
        """The list that the code gets. A short one of a known length has plain items."""
        assert self.lanes.parent is not None
        entries = [Run(self.lanes, (self.item,))]
        if self.lanes.fixed_length is not None and self.lanes.fixed_length <= MOST_SPELLED_OUT:
            starts = self.lanes.starts
            entries = [self.at(starts + place, self.lanes.parent) for place in range(self.lanes.fixed_length)]
        made: list[Any] = running().heap.adopt(entries)
        return made


def home_of(entries: Sequence[object]) -> Lanes:
    """The outermost lanes in which the list has a length."""
    found = [running().rows]
    for entry in entries:
        if isinstance(entry, Maybe):
            found += [entry.condition.lanes or found[0], home_of([entry.entry])]
        elif isinstance(entry, Run):
            found.append(entry.lanes.parent or found[0])
    return innermost(found)


def count_of(entries: Sequence[object], lanes: Lanes) -> Value | int:
    """The number of items for each lane, or one int if all have as many."""
    counts = [_count(entry, lanes) for entry in entries]
    fixed = sum(count for count in counts if isinstance(count, int))
    varying = [count for count in counts if isinstance(count, Value)]
    if varying:
        return functools.reduce(Value.__add__, varying) + fixed
    return fixed


def _count(entry: object, lanes: Lanes) -> Value | int:
    """The number of items that one entry stands for."""
    op = running().op
    if isinstance(entry, Maybe):
        return entry.condition.on(lanes, op).astype(np.int64) * _count(entry.entry, lanes)
    if isinstance(entry, Run):
        assert entry.lanes.parent is not None
        each = count_of(entry.entries, entry.lanes)
        if isinstance(each, int) and entry.lanes.fixed_length is not None:
            return each * entry.lanes.fixed_length
        return lanes.brought(entry.lanes.totals(op.constant(each, np.int64)), entry.lanes.parent)
    if isinstance(entry, EachRow):
        mixes_rows("counting the items of a list of all rows")
    return 1


def flattened(entries: Sequence[object], home: Lanes) -> Flat:
    """`home` must see the list's own."""
    if len(entries) == 1 and isinstance(run := entries[0], Run) and run.lanes.parent is home:
        return _flattened_run(run)
    lanes = home.repeated(running().op.constant(count_of(entries, home), np.int64))
    return Flat(lanes, item_at(entries, lanes.ranks, lanes))


def _flattened_run(run: Run) -> Flat:
    """The items of a `Run`, whose entries may stand for none or for several each."""
    op, entries = running().op, present(run.entries)
    assert run.lanes.parent is not None
    if len(entries) == 1 and are_plain(entries):
        return Flat(run.lanes, entries[0])
    if len(entries) == 1 and isinstance(only := entries[0], Maybe) and are_plain([only.entry]):
        return Flat(run.lanes, only.entry).where(only.condition.on(run.lanes, op))
    inner = flattened(entries, run.lanes)
    lanes = run.lanes.parent.items(op.Gather(run.lanes.owners, inner.lanes.owners))
    return Flat(lanes, _Transfer(inner.lanes, None, run.lanes.parent, lanes).of(inner.item))


def item_at(entries: Sequence[object], places: Value, lanes: Lanes) -> object:
    """The item at each lane's place. Where that is out of range, it is any of them."""
    if are_plain(entries):
        return pick(entries, places, lanes)
    trace = running()
    start: Value | int = 0
    ends = []
    for entry in entries:
        inner = content_of(entry)
        if isinstance(inner, Run):
            assert inner.lanes.parent is not None
            flat = _flattened_run(inner)
            inner = flat.at(lanes.brought(flat.lanes.starts, inner.lanes.parent) + (places - start), lanes)
        start = _count(entry, lanes) + start
        ends.append((start, inner))
    found = ends.pop()[1]
    for end, item in reversed(ends):
        found = select(trace.test(places < end, lanes), item, found)
    return found


def pick(values: Sequence[object], places: Value, lanes: Lanes) -> Any:
    """`values[place]` for each lane. Where that is out of range, it is any of them."""
    trace, op = running(), places.op
    if not values:
        return None
    places = op.Min(op.Max(places, 0), len(values) - 1)
    if places.const is not None:
        return values[places.const.item()]
    groups: dict[Hashable, list[int]] = {}
    for place, value in enumerate(values):
        groups.setdefault(_table_kind(value), []).append(place)
    cases, rest = [], ALWAYS
    for number, members in enumerate(groups.values(), 1):
        is_member = np.zeros(len(values), bool)
        is_member[members] = True
        holds = rest
        if number < len(groups):
            mask = op.Equal(places, members[0]) if len(members) == 1 else op.Gather(is_member, places)
            holds &= trace.test(mask, lanes)
            rest &= ~holds
        filled = [value if is_in else values[members[0]] for value, is_in in zip(values, is_member, strict=True)]
        cases.append(Case(holds, _picked_alike(filled, places, lanes)))
    return one_of(cases)


def _table_kind(x: Any) -> Hashable:
    """The rows of a constant table are picked field by field. Containers that the code has made keep their identity."""
    heap = running().heap
    if type(x) in (list, dict) and not heap.owns(heap.current(x)):
        return tuple(x) if isinstance(x, dict) else len(x)
    return "choice" if isinstance(x, Choice) else kind_of(x)


def _picked_alike(values: Sequence[Any], places: Value, lanes: Lanes) -> object:
    """`pick`, for values of one kind. Containers are picked field by field."""
    first = values[0]
    if all(value is first for value in values):
        return first
    if isinstance(first, tuple):
        return tuple.__new__(type(first), [pick(field, places, lanes) for field in zip(*values, strict=True)])
    if isinstance(first, list):
        return running().heap.freeze([pick(field, places, lanes) for field in zip(*values, strict=True)])
    if isinstance(first, dict):
        return running().heap.freeze({key: pick([row[key] for row in values], places, lanes) for key in first})
    if not any(isinstance(value, Scalar | Choice) for value in values):
        return _looked_up(values, places, lanes)
    if len(values) > _MOST_SELECTS and (stacked := _stacked(values, places, lanes)) is not None:
        return stacked
    found = first
    for place, value in enumerate(values):
        if value is not first:
            found = select(running().test(places.op.Equal(places, place), lanes), value, found)
    return found


def _looked_up(constants: Sequence[Any], places: Value, lanes: Lanes) -> object:
    """For constants of one kind."""
    trace, op, first = running(), places.op, as_scalar(constants[0])
    if isinstance(constants[0], str):
        table = np.array(list(map(str, constants)), STRING)
    elif isinstance(first, Number):
        table = np.array(constants)
    else:
        table = np.array([as_scalar(time).value.const for time in constants])
    found = replace(first, value=op.Gather(table, places), lanes=lanes, options=distinct(list(constants)))
    if not isinstance(found, Number):
        return found

    def flag(kinds: Any) -> Condition:
        holds = np.array([isinstance(x, kinds) and not isinstance(x, bool) for x in constants])
        if holds.any() != holds.all():
            return trace.test(op.Gather(holds, places), lanes)
        return constant(holds[0])

    bound = max((abs(int(x)) for x in constants if isinstance(x, int | np.integer | np.bool_)), default=0)
    return replace(found, is_int=flag(int | np.integer), is_numpy=flag(np.generic), bound=bound)


def _stacked(values: Sequence[object], places: Value, lanes: Lanes) -> Scalar | None:
    """For scalars that differ in nothing but their values."""
    if any(scalar_kind(value) is None for value in values):
        return None
    op, scalars = places.op, [as_scalar(value) for value in values]
    first = scalars[0]
    if len({(x.value.dtype, *(getattr(x, name) for name in x.flags)) for x in scalars}) > 1:
        return None
    target = innermost([lanes, *(x.lanes for x in scalars)])
    home = innermost(x.lanes for x in scalars)
    table = op.Concat(*(home.filled(x.on(home))[:, None] for x in scalars), axis=1)
    starts = target.brought(places_in(table), home) * len(scalars)
    value = op.Gather(op.Reshape(table, [-1]), starts + target.brought(places, lanes))
    found: Scalar = replace(first, value=target.sized(value), lanes=target, options=None)
    if isinstance(found, Number):
        return replace(found, bound=max(x.bound for x in scalars))
    return found


class _Transfer:
    """Takes values from some of the source's lanes to the target's. What the `home` lanes can see stays as it is."""

    def __init__(self, source: Lanes, places: Value | None, home: Lanes, target: Lanes) -> None:
        self._source, self._places, self._home, self._target = source, places, home, target
        self._seen: dict[int, object] = {}

    def _move(self, x: Value, lanes: Lanes) -> Value:
        """Takes one tensor to the target's lanes."""
        x = self._source.brought(x, lanes)
        if self._places is None or is_shared(x):
            return x
        return self._target.sized(taken(x, self._target.filled(self._places)))

    def of(self, x: object) -> Any:
        """The value in the target's lanes. One that holds nothing to move stays the same object."""
        heap = running().heap
        if isinstance(x, Symbolic):
            return x.moved(self._move, self._home, self._target)
        if isinstance(x, Choice):
            return one_of(Case(self._condition(holds), self.of(value)) for holds, value in x.cases.values())
        if isinstance(x, tuple):
            parts = [self.of(part) for part in x]
            return x if are_same(parts, x) else tuple.__new__(type(x), parts)
        if isinstance(x, BaseException):
            return x
        holder = heap.current(x)
        if not heap.owns(holder) and not heap.is_frozen(holder):
            return x
        if id(x) not in self._seen:
            self._seen[id(x)] = x
            self._seen[id(x)] = self._object(x, holder)
        return self._seen[id(x)]

    def _condition(self, condition: Condition) -> Condition:
        return moved_condition(condition, self._move, self._home, self._target)

    def _object(self, x: object, holder: object) -> object:
        """A copy of a container or an object, with its contents moved."""
        state = state_of(holder)
        if isinstance(state, list):
            moved: Any = self._entries(state)
            is_same = are_same(moved, state)
        elif isinstance(state, set):
            log = log_of(state)
            moved = {self._log(member) for member in state}
            is_same = log is None or log in moved
        else:
            moved = {self._log(key): self.of(value) for key, value in state.items()}
            is_same = are_same([*moved, *moved.values()], [*state, *state.values()])
        if is_same:
            return x
        kind: Any = type(holder)
        twin = kind.__new__(kind)
        set_state(twin, moved)
        return running().heap.adopt(twin)

    def _log(self, key: object) -> object:
        """A key or a member, of which only a `Log` holds anything to move."""
        if not isinstance(key, Log):
            return key
        entries = self._entries(key.entries)
        if are_same(entries, key.entries):
            return key
        return Log(tuple(entries))

    def _entries(self, entries: Sequence[object]) -> list[object]:
        moved: list[object] = []
        for entry in entries:
            if isinstance(entry, Maybe):
                condition, inner = self._condition(entry.condition), self._entries([entry.entry])
                is_same = condition is entry.condition and are_same(inner, [entry.entry])
                moved += [entry] if is_same else maybe(condition, inner)
            elif isinstance(entry, Run):
                moved.append(self._run(entry))
            else:
                moved.append(self.of(entry))
        return moved

    def _run(self, run: Run) -> Run:
        """An inner list gets new lanes, within the target's."""
        if run.lanes.parent is not None and self._home.sees(run.lanes.parent):
            return run
        flat = flattened([run], self._source)
        lanes = self._target.repeated(self._move(flat.lanes.lengths, self._source))
        places = lanes.brought(self._move(flat.lanes.starts, self._source), self._target) + lanes.ranks
        return Run(lanes, (_Transfer(flat.lanes, places, self._home, lanes).of(flat.item),))
