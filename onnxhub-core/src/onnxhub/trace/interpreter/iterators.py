"""The interpreter's own iterators. They are objects on the heap, so each path has its own place in them."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.values.choices import ABSENT, narrowed
from onnxhub.trace.values.entries import Entry
from onnxhub.trace.values.unknown import Unknown


class Pulled:
    """What a library's iterator has given so far, so that every path gets the same items."""

    def __init__(self, iterator: Iterator[object]) -> None:
        self._iterator = iterator
        self._items: list[object] = []

    def at(self, index: int) -> Any:
        """The item at this place, or `ABSENT` past the last. Places must be asked for in order."""
        if index == len(self._items):
            try:
                self._items.append(next(self._iterator, ABSENT))
            except Exception as error:
                throw(error)
        return self._items[index]


@dataclass(eq=False)
class Cursor:
    source: Sequence[Any] | Pulled
    """A list is read as it is at each step, as in Python."""
    index: Any = 0
    is_spent: object = False
    """Whether it has handed out an entry that stands for several items, of which a loop may have left some."""
    watch: Callable[[int, object], object] | None = None
    """For a dict or a set, which may change meanwhile. Given a place and its entry, it gives that as it is by now."""

    def step(self) -> Any:
        """The next entry, or `ABSENT`."""
        heap, index = running().heap, narrowed(self.index)
        if not isinstance(index, int):
            refuse("it goes on with an iterator whose place depends on the data: make a list of it first")
        if isinstance(self.source, Pulled):
            entry = self.source.at(index)
        else:
            items = heap.current(self.source)
            if isinstance(items, Unknown):
                items.refuse()
            entry = items[index] if index < len(items) else ABSENT
        heap.touch(self).index = index + (entry is not ABSENT)
        self.is_spent = isinstance(entry, Entry)
        return entry if self.watch is None else self.watch(index, entry)


class Progress(enum.Enum):
    NEW = enum.auto()
    LEFT = enum.auto()
    """A loop has taken some of its items."""
    DONE = enum.auto()


@dataclass(eq=False)
class Generator:
    """A generator or a coroutine. Its items are not pulled: it runs, and calls the loop's body at each `yield`."""

    run: Callable[[Callable[[Any], None]], object]
    """Takes that body, and gives what the generator returns."""
    advance: Callable[[object, BaseException | None], tuple[object, object]]
    """Runs from a pause, or from the start, to the next `yield`. Gives the item and the pause, or raises."""
    progress: object = Progress.NEW
    """Or the pause at which it stands."""

    def feed(self, body: Callable[[object], None]) -> object:
        """Runs it to its end, with the body at each `yield`. Gives what it returns."""
        heap, progress = running().heap, narrowed(self.progress)
        if progress is Progress.DONE:
            return None
        if progress is not Progress.NEW:
            refuse("it goes on with a generator that it has left: make a list of it first")
        heap.touch(self).progress = Progress.LEFT
        result = self.run(body)
        heap.touch(self).progress = Progress.DONE
        return result

    def resumed(self, error: BaseException | None = None) -> object:
        """`next` or `throw`, for a context manager."""
        item, pause = self.advance(narrowed(self.progress), error)
        running().heap.touch(self).progress = pause
        return item
