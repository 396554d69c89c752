"""What a call leaves behind for the next, such as a counter or a model that is loaded on first use.

The function is traced again on what it has left, until that no longer changes. What keeps changing, or depends on the
data, is made unknown first. So it may be logged, and the code is refused only if an answer depends on it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from onnxhub.trace.flow.heap import Change, Version, set_state
from onnxhub.trace.flow.state import running
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.carried import TAIL, Location, differences, write
from onnxhub.trace.values.choices import ABSENT, Choice
from onnxhub.trace.values.entries import content_of
from onnxhub.trace.values.scalars import scalar_kind
from onnxhub.trace.values.unknown import Unknown

_CAUSE = (
    "an answer depends on {}, which an earlier call has changed, but a file keeps nothing between calls: "
    "take that as an argument, or for a cache use functools.cache"
)


@dataclass
class LastingState:
    _changed_before: set[Location] = field(default_factory=set)
    _lost: set[Location] = field(default_factory=set)
    _calls: int = 0

    def settle(self, start: Version) -> bool:
        """After a call. Gives whether another would start from something else."""
        heap = running().heap
        self._calls += 1
        changes = [change for change in heap.changes_since(start) if id(change.holder) in heap.lasting]
        return any([self._settle(change) for change in changes])  # noqa: C419 - each must be settled

    def _settle(self, change: Change) -> bool:
        """For one object that the call has changed. Gives whether it must be traced again."""
        heap, found = running().heap, differences(change)
        if heap.current(change.holder) is not change.holder:
            return False
        if found is None:
            heap.replace(change.holder, _lost(Location.of(change.holder, TAIL)))
            return True
        is_new = False
        for at, value in found.items():
            if at in self._lost:
                write({at: _lost(at)})
            elif at.key is TAIL or not _is_same(value, at.read(change.before)):
                is_new |= self._settle_location(at, value, change)
        return is_new

    def _settle_location(self, at: Location, value: object, change: Change) -> bool:
        """A first change to a constant is kept, as a load is. Any other makes the place unknown."""
        value = _once_loaded(value, at, change)
        if at not in self._changed_before and not holds_symbolic(value):
            self._changed_before.add(at)
            if at.key is TAIL:
                set_state(running().heap.touch(at.holder), change.before)
            write({at: value})
            # What only a later call meets is something that each call makes anew.
            return self._calls < 3
        if at.key is TAIL:
            running().heap.replace(at.holder, _lost(at))
        else:
            self._lost.add(at)
            write({at: _lost(at)})
        return True


def _lost(at: Location) -> Unknown:
    return Unknown(_CAUSE.format(at.title), "")


def _is_same(a: object, b: object) -> bool:
    return a is b or (scalar_kind(a) is not None and not holds_symbolic((a, b)) and type(a) is type(b) and a == b)


def _once_loaded(value: Any, at: Location, change: Change) -> object:
    """An object that only some paths load, into a place that was empty, counts as loaded."""
    if at.key is TAIL and isinstance(at.holder, dict):
        pairs = [content_of(entry) for entry in value]
        if all(isinstance(pair, tuple) and scalar_kind(pair[1]) is None for pair in pairs):
            return pairs
        return value
    if at.key is TAIL or not isinstance(value, Choice):
        return value
    empty = at.read(change.before)
    loaded = [case.value for case in value.cases.values() if case.value is not empty]
    is_load = (empty is None or empty is ABSENT) and len(loaded) == 1 and scalar_kind(loaded[0]) is None
    return loaded[0] if is_load else value
