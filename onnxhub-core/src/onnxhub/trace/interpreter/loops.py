"""Runs a body for the items of any iterable: one by one where their number is known, and else all at once."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.interpreter.item_loops import loop_over_items
from onnxhub.trace.interpreter.iterators import Cursor, Generator
from onnxhub.trace.interpreter.row_loops import loop_over_rows
from onnxhub.trace.values.choices import ABSENT, narrowed
from onnxhub.trace.values.entries import EachRow, Entry, Maybe, Run, present
from onnxhub.trace.values.lists import flattened
from onnxhub.trace.values.merging import branch, by_value, for_each_case
from onnxhub.trace.values.unknown import Unknown

Body = Callable[[Any], None]


def for_each(iterable: object, body: Body) -> None:
    """`for item in iterable: body(item)`, for each alternative of the iterable."""
    for_each_case(by_value(iterable), lambda one: for_each_case(call(iter, one), functools.partial(_drain, body)))


def _drain(body: Body, iterator: object) -> None:
    """Runs the body for all that one of our iterators has left."""
    if isinstance(iterator, Unknown):
        iterator.refuse()
    if isinstance(iterator, Generator):
        iterator.feed(body)
        return
    assert isinstance(iterator, Cursor)
    if narrowed(iterator.is_spent) is not False:
        refuse("it goes on with an iterator whose place depends on the data: make a list of it first")
    while (entry := iterator.step()) is not ABSENT:
        _visit([entry], body)
        if isinstance(entry, Entry) and isinstance(iterator.source, list) and iterator.watch is None:
            items = running().heap.current(iterator.source)
            if isinstance(items, Unknown) or not any(item is entry for item in items[: iterator.index][-1:]):
                refuse("it changes a list while it loops over it: build a new list instead")


def _visit(entries: Sequence[object], body: Body) -> None:
    """Runs the body for the items that these entries stand for."""
    trace = running()
    for given in entries:
        for entry in present([given]):
            if isinstance(entry, Maybe):
                branch(entry.condition, functools.partial(_visit, [entry.entry], body))
            elif isinstance(entry, EachRow):
                loop_over_rows(functools.partial(body, entry.item))
            elif isinstance(entry, Run):
                if entry.lanes.parent is not trace.lanes:
                    flat = flattened([entry], trace.lanes)
                    entry = Run(flat.lanes, (flat.item,))
                loop_over_items(entry.lanes, functools.partial(_visit, entry.entries, body))
            else:
                body(narrowed(entry))
