"""`keys()`, `values()` and `items()`, and loops over a dict or a set. All see later changes, as in Python."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.calls import call, truth
from onnxhub.trace.interpreter.iterators import Cursor
from onnxhub.trace.libraries.python import dicts, lists, sets
from onnxhub.trace.libraries.python.operands import own, raise_where, reading, writing
from onnxhub.trace.rules import F
from onnxhub.trace.values.choices import ABSENT
from onnxhub.trace.values.entries import Maybe, Run, content_of, log_of, split_log
from onnxhub.trace.values.local import Live
from onnxhub.trace.values.unknown import Unknown

Part = Literal["keys", "values", "items"]


@dataclass(eq=False)
class View(Live):
    mapping: dict[object, object]
    part: Part

    def now(self) -> object:
        return _snapshot(self.mapping, self.part)

    def cursor(self) -> Cursor:
        """For a loop over the view."""
        pairs = dicts.pairs_of(_contents(self.mapping))
        watch = _DictWatch(self, pairs)
        return Cursor([_part_of(pair, self.part) for pair in pairs], watch=watch.renewed)


def for_class_tests(rule: F) -> F:
    """For a raw rule that asks for the class of its first argument. A view then stands as an empty one of its kind."""

    @functools.wraps(rule)
    def run(x: object, *arguments: object) -> object:
        if isinstance(x, View):
            x = getattr({}, x.part)()
        return rule(x, *arguments)

    return cast(F, run)


def _view(part: Part, mapping: dict[object, object]) -> object:
    return own(View(mapping, part))


for _part in ("keys", "values", "items"):
    dicts.method(_part)(writing(functools.partial(_view, _part)))


@reading()
def _snapshot(mapping: dict[object, object], part: Part) -> object:
    """Python's own view where it holds only constants, and else a list."""
    has_data = log_of(mapping) is not None or (part != "keys" and holds_symbolic(mapping))
    if not has_data:
        return getattr(mapping, part)()
    return own([_part_of(pair, part) for pair in dicts.pairs_of(mapping)])


def _part_of(pair: Any, part: Part) -> object:
    """What a view has for one of the dict's entries."""
    if part == "items":
        return pair
    if isinstance(pair, Maybe):
        return Maybe(pair.condition, _part_of(pair.entry, part))
    if isinstance(pair, Run):
        return Run(pair.lanes, tuple(_part_of(inner, part) for inner in pair.entries))
    key, value = pair
    return key if part == "keys" else value


def _contents(container: object) -> Any:
    """The container as it is on the running path."""
    found = running().heap.current(container)
    if isinstance(found, Unknown):
        found.refuse()
    return found


def set_cursor(members: set[object]) -> Cursor:
    """For a loop over a set."""
    entries = sets.entries_of(members)
    size = _Size(members, entries)

    def watch(place: int, entry: object) -> object:
        size.check()
        return entry

    return Cursor(entries, watch=watch)


class _Size:
    """Raises where a container has grown or shrunk since a loop over it began."""

    def __init__(self, container: object, entries: Sequence[object]) -> None:
        self._container, self._entries = container, entries
        self._first = self._outline()

    def _outline(self) -> tuple[int, tuple[object, ...]]:
        """The number of constant keys, and the log."""
        contents = _contents(self._container)
        # Only the interpreter's own copy can have a log, and a large set need not be searched for one.
        if not running().heap.owns(contents):
            return len(contents), ()
        plain, log = split_log(contents)
        return len(plain), log

    def added(self) -> tuple[object, ...] | None:
        """What the log has gained. None if the keys have changed in any other way."""
        (first_count, first_log), (count, log) = self._first, self._outline()
        is_kept = len(log) >= len(first_log) and all(map(operator.is_, first_log, log))
        if is_kept and count == first_count:
            return log[len(first_log) :]
        return None

    def check(self) -> None:
        """Raises for the rows whose size is another by now."""
        if self.added() == ():
            return
        differs = call(operator.ne, call(len, self._container), lists.length(self._entries))
        raise_where(truth(differs), RuntimeError, "a dict or a set changed its size during a loop over it")


class _DictWatch:
    def __init__(self, view: View, pairs: Sequence[object]) -> None:
        self._view, self._pairs = view, pairs
        self._size = _Size(view.mapping, pairs)

    def renewed(self, place: int, entry: object) -> object:
        """The entry at this place, with the value that its key has by now."""
        if self._has_stored_at_own_keys(place):
            return entry
        self._size.check()
        if self._view.part == "keys":
            return entry
        if self._size.added() != () and not all(map(_is_one_pair, self._pairs)):
            refuse("it stores into a dict while it loops over the values of that dict: build a new dict instead")
        if entry is ABSENT:
            return entry
        return _part_of(self._renewed_pair(self._pairs[place]), self._view.part)

    def _has_stored_at_own_keys(self, place: int) -> bool:
        """Whether each turn so far has stored under its own key at most, and the next is for a key of the log."""
        added = self._size.added()
        if not added or _is_constant_pair(self._pairs[place : place + 1]):
            return False
        own_keys = set(map(id, _keys_in(self._pairs[:place])))
        return all(id(key) in own_keys for key in _keys_in(added))

    def _renewed_pair(self, pair: Any) -> object:
        """The pair with its value looked up again, if that may have changed."""
        if not _is_constant_pair([pair]) and self._size.added() == ():
            return pair
        if isinstance(pair, Maybe):
            return Maybe(pair.condition, self._renewed_pair(pair.entry))
        key, _ = pair
        is_there, value = dicts.looked_up(_contents(self._view.mapping), key)
        if not running().reach.meets(is_there):
            refuse("it takes keys out of a dict while it loops over it: loop over list(...) of it instead")
        return key, value


def _is_one_pair(entry: object) -> bool:
    return not isinstance(content_of(entry), Run)


def _is_constant_pair(entries: Sequence[object]) -> bool:
    """Whether the one entry is a pair that all rows have, with a constant key."""
    return any(isinstance(pair, tuple) and not holds_symbolic(pair[0]) for pair in entries)


def _keys_in(entries: Sequence[Any]) -> Iterator[object]:
    """The keys of all pairs in these entries."""
    for entry in entries:
        if isinstance(entry, Maybe):
            yield from _keys_in([entry.entry])
        elif isinstance(entry, Run):
            yield from _keys_in(entry.entries)
        else:
            yield entry[0]
