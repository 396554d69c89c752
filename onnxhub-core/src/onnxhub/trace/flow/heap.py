"""Variables, containers and objects, with one version of their contents for each path through the code.

An object is changed in place, and an undo log takes it from one path's version to another's. So a fork costs nothing,
and a merge costs what the two paths have changed. The user's own objects are never written to: a store goes to a copy.
"""

from __future__ import annotations

import collections
import contextlib
import copy
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from onnxhub.errors import UnsupportedError

T = TypeVar("T")

CONTAINERS = (list, dict, set, collections.deque)

State = Any
"""An object's contents: a list, a dict or a set for a container, and else a dict of its attributes."""


class Namespace:
    """Holds variables as its attributes."""


class Change(NamedTuple):
    holder: Any
    before: State
    after: State


@dataclass(eq=False)
class Version:
    parent: Version | None = None
    depth: int = 0
    changes: dict[int, Change] = field(default_factory=dict)
    born: set[int] = field(default_factory=set)

    def absorb_parents(self) -> None:
        """No path can go back to one that nobody else holds. Kept, a long loop's would each hold a copy of its list."""
        while self.parent is not None and self.parent.parent is not None and _holders_of_parent(self) == _ONLY_CHILD:
            earlier = self.parent
            for key, change in self.changes.items():
                earlier.changes[key] = change._replace(before=earlier.changes.get(key, change).before)
            earlier.born.update(self.born)
            self.parent, self.changes, self.born = earlier.parent, earlier.changes, earlier.born
            del earlier


def _holders_of_parent(version: Version) -> int:
    return sys.getrefcount(version.parent)


_ONLY_CHILD = _holders_of_parent(Version(Version()))


def state_of(holder: object) -> State:
    """A shallow copy of an object's contents."""
    if isinstance(holder, list | collections.deque):
        return list(holder)
    if isinstance(holder, dict):
        return dict(holder.items())
    if isinstance(holder, set):
        return set(holder)
    state = dict(getattr(holder, "__dict__", {}))
    for name in _slots(holder):
        with contextlib.suppress(AttributeError, ValueError):
            state[name] = object.__getattribute__(holder, name)
    return state


def set_state(holder: object, state: State) -> None:
    """The inverse of `state_of`. It goes round any `__setattr__` of the user's."""
    if isinstance(holder, CONTAINERS):
        holder.clear()
        if isinstance(holder, dict):
            for key, value in state.items():
                holder[key] = value
        else:
            (holder.update if isinstance(holder, set) else holder.extend)(state)
        return
    slots = _slots(holder)
    for name in slots:
        if name in state:
            object.__setattr__(holder, name, state[name])
        else:
            with contextlib.suppress(AttributeError, ValueError):
                object.__delattr__(holder, name)
    if hasattr(holder, "__dict__"):
        vars(holder).clear()
        vars(holder).update({name: value for name, value in state.items() if name not in slots})


def _slots(holder: object) -> list[str]:
    """The names of the attributes that lie outside the object's `__dict__`."""
    if isinstance(holder, types.CellType):
        return ["cell_contents"]
    classes = (kind for kind in type(holder).__mro__ if "__slots__" in vars(kind))
    return [name for kind in classes for name, x in vars(kind).items() if isinstance(x, types.MemberDescriptorType)]


class Heap:
    def __init__(self) -> None:
        self.lasting: dict[int, object] = {}
        """The copies and slots that stand for what was there before the call, and will be there after it."""
        self.finished: set[int] = set()
        """The namespaces of calls that have returned, which need no merging."""
        self._own: dict[int, object] = {}
        self._stand_ins: dict[int, tuple[object, object]] = {}
        self._new: dict[int, object] = {}
        self._frozen: dict[int, object] = {}
        self._originals: dict[int, int] = {}
        self._slots: dict[tuple[int, str], tuple[object, Namespace]] = {}
        self._at = Version()
        self._touched: dict[int, tuple[object, State]] = {}
        self._born: set[int] = set()

    def adopt(self, made: T, *, is_versioned: bool = True) -> T:
        """Notes that the running path has made this object, and gives it back. A library's own is never written to."""
        (self._own if is_versioned else self._new)[id(made)] = made
        self._born.add(id(made))
        return made

    def freeze(self, made: T) -> T:
        """Notes that a container is a copy of one of several, so that a store into it would be lost."""
        self._frozen[id(made)] = made
        return made

    def is_frozen(self, x: object) -> bool:
        return id(x) in self._frozen

    def owns(self, x: object) -> bool:
        return id(x) in self._own

    def is_new(self, x: object) -> bool:
        """Whether it was made during the trace."""
        return id(x) in self._own or id(x) in self._new

    def current(self, x: object) -> Any:
        """What holds the object's contents now: itself, or what has taken its place."""
        while id(x) in self._stand_ins:
            x = self._stand_ins[id(x)][1]
        return x

    def replace(self, x: object, stand_in: object) -> None:
        """Has another object take this one's place, on all paths. It counts as being as old."""
        self._stand_ins[id(x)] = x, stand_in
        self._own[id(stand_in)] = stand_in
        self._originals[id(stand_in)] = self._originals.get(id(x), id(x))
        if not self.is_new(x):
            self.lasting[id(stand_in)] = stand_in

    def alias(self, x: object, stand_in: object) -> None:
        """Has something that has already taken another object's place take this one's too."""
        self._stand_ins[id(x)] = x, stand_in

    def writable(self, container: object) -> Any:
        """What a store into the container goes to. Call it right before the store."""
        container = self.current(container)
        if self.is_frozen(container):
            raise UnsupportedError("it changes a container that it has looked up by its data: change a copy")
        if not self.owns(container):
            self.replace(container, copy.copy(container))
        return self.touch(self.current(container))

    def touch(self, holder: object) -> Any:
        """Call it right before an object of our own changes. Gives it back."""
        if id(holder) not in self._touched:
            self._touched[id(holder)] = holder, state_of(holder)
        return holder

    def slot(self, owner: object, name: str) -> Namespace | None:
        """Where the code has stored an attribute of an object that is not ours. It is the slot's `value`."""
        found = self._slots.get((id(owner), name))
        return found and found[1]

    def add_slot(self, owner: object, name: str, value: object) -> Namespace:
        """Makes the place for stores to an attribute of an object that is not ours."""
        slot = Namespace()
        vars(slot).update(value=value, name=name)
        self._slots[id(owner), name] = owner, slot
        self._originals[id(slot)] = id(owner)
        if not self.is_new(owner):
            self.lasting[id(slot)] = slot
        return slot

    def seal(self) -> Version:
        """The running path's version."""
        if self._touched or self._born:
            changes = {key: Change(x, before, state_of(x)) for key, (x, before) in self._touched.items()}
            self._at.absorb_parents()
            self._at = Version(self._at, self._at.depth + 1, changes, self._born)
            self._touched, self._born = {}, set()
        return self._at

    def go_to(self, version: Version) -> None:
        """Makes it the running path's version. What was not sealed is lost."""
        undone, redone = _ways(self.seal(), version)
        states = {}
        for step in undone:
            states.update({key: (change.holder, change.before) for key, change in step.changes.items()})
        for step in reversed(redone):
            states.update({key: (change.holder, change.after) for key, change in step.changes.items()})
        for holder, state in states.values():
            set_state(holder, state)
        self._at = version

    def changes_since(self, earlier: Version) -> list[Change]:
        """What the running path has changed, in objects that were there before."""
        whole = _squashed(_ways(self.seal(), earlier)[0])
        return [change for key, change in whole.changes.items() if not self._is_born(key, whole)]

    def merged(self, first: Version, second: Version, merge: Callable[[object, State, State], State]) -> Version:
        """One version for two paths. `merge(holder, first's state, second's state)` gives each state that differs."""
        ways = _ways(first, second)
        if not any(ways):
            return first
        fork = (ways[0] or ways[1])[-1].parent
        assert fork is not None
        a, b = map(_squashed, ways)
        changes = {}
        for key, change in (a.changes | b.changes).items():
            if key not in self.finished and self._is_born(key, a) == self._is_born(key, b):
                states = [side.changes[key].after if key in side.changes else change.before for side in (a, b)]
                change = change._replace(after=merge(change.holder, *states))
            changes[key] = change
        return Version(fork, fork.depth + 1, changes, a.born | b.born)

    def _is_born(self, key: int, version: Version) -> bool:
        return self._originals.get(key, key) in version.born


def _ways(a: Version, b: Version) -> tuple[list[Version], list[Version]]:
    """From each version back to where the two part."""
    from_a, from_b = [], []
    while a is not b:
        if a.depth >= b.depth:
            from_a.append(a)
            a = a.parent or a
        else:
            from_b.append(b)
            b = b.parent or b
    return from_a, from_b


def _squashed(way: list[Version]) -> Version:
    """One version with all changes along a way, which is given from its end."""
    whole = Version()
    for step in reversed(way):
        whole.born.update(step.born)
        for key, change in step.changes.items():
            whole.changes[key] = change._replace(before=whole.changes.get(key, change).before)
    return whole
