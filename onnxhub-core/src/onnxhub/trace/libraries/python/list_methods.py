"""The methods of lists, tuples and deques."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.interpreter.iterators import Generator
from onnxhub.trace.interpreter.loops import for_each
from onnxhub.trace.libraries.python import in_python
from onnxhub.trace.libraries.python.keys import is_found, place_among
from onnxhub.trace.libraries.python.lists import as_list, checked_place, entries_of, item, length, rewrite
from onnxhub.trace.libraries.python.operands import raise_where, reading, writing
from onnxhub.trace.rules import F, rule
from onnxhub.trace.values.choices import select
from onnxhub.trace.values.entries import are_plain, present
from onnxhub.trace.values.lists import flattened


def method(name: str, *kinds: str) -> Callable[[F], F]:
    """Registers a raw rule for a method of lists, and of these other types."""
    return rule(*(f"{kind}.{name}" for kind in ("builtins.list", *kinds)), raw=True, always=True)


@method("append", "collections.deque")
@writing
def _append(sequence: Sequence[object], value: object) -> None:
    if getattr(sequence, "maxlen", None) is not None and not are_plain(sequence):
        refuse("it adds to a full deque whose length depends on the data")
    running().heap.writable(sequence).append(value)


@method("extend", "collections.deque")
@writing
def _extend(sequence: Sequence[object], iterable: object) -> None:
    if isinstance(iterable, Generator):
        for_each(iterable, lambda value: _append(sequence, value))
    else:
        entries = entries_of(iterable)
        running().heap.writable(sequence).extend(entries)


@rule("collections.deque.appendleft", raw=True, always=True)
@writing
def _append_left(sequence: Sequence[object], value: object) -> None:
    running().heap.writable(sequence).appendleft(value)


@method("insert", "collections.deque")
@writing
def _insert(sequence: Sequence[object], index: object, value: object) -> None:
    if isinstance(index, int) and index == 0:
        rewrite(sequence, [value, *present(sequence)])
    else:
        rewrite(sequence, [*item(list(sequence), slice(index)), value, *item(list(sequence), slice(index, None))])


@method("pop", "collections.deque")
@writing
def pop(sequence: Any, index: object = -1) -> Any:
    entries = present(sequence)
    found = item(entries, index)
    if isinstance(index, int) and are_plain(entries[: index + 1] if index >= 0 else entries[index:]):
        del entries[index]
    elif are_plain(entries):
        place, lanes = checked_place(index, len(entries))
        pairs = enumerate(itertools.pairwise(entries))
        entries = [select(running().test(place > at, lanes), kept, following) for at, (kept, following) in pairs]
    else:
        place, lanes = checked_place(index, length(entries))
        flat = flattened(entries, lanes)
        entries = flat.where(~place.op.Equal(flat.lanes.ranks, flat.lanes.brought(place, lanes))).as_list()
    rewrite(sequence, entries)
    return found


@rule("collections.deque.popleft", raw=True, always=True)
def _pop_left(sequence: Sequence[object]) -> object:
    return pop(sequence, 0)


@method("remove", "collections.deque")
@writing
def _remove(sequence: Sequence[object], value: object) -> None:
    pop(sequence, _index(sequence, value))


@method("clear", "collections.deque")
@writing
def _clear(sequence: Sequence[object]) -> None:
    rewrite(sequence, [])


@method("reverse", "collections.deque")
@writing
def _reverse(sequence: Sequence[object]) -> None:
    rewrite(sequence, item(list(sequence), slice(None, None, -1)))


@method("sort")
@writing
def _sort(sequence: Sequence[object], **options: object) -> None:
    rewrite(sequence, entries_of(call(sorted, sequence, **options)))


@method("copy")
def _copy(sequence: Sequence[object]) -> object:
    return as_list(sequence)


@method("index", "builtins.tuple")
@reading()
def _index(sequence: Sequence[object], value: object) -> object:
    if holds_symbolic(sequence):
        return running().interpret(in_python.index, (sequence, value), {})
    place = place_among(value, sequence)
    raise_where(~is_found(place), ValueError, "a value is not in its list")
    return place


@method("count", "builtins.tuple")
def _count(sequence: Sequence[object], value: object) -> object:
    return running().interpret(in_python.count, (sequence, value), {})
