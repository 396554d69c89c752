"""What a container holds beside plain items, once its length depends on the data.

A list holds these in place. A dict or a set keeps its constant keys as they are, and all that has been added since the
first key that depends on the data stands, in order, in its `Log`.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from onnxhub.trace.flow.conditions import ALWAYS, NEVER, Condition
from onnxhub.trace.flow.lanes import Lanes
from onnxhub.trace.flow.state import running
from onnxhub.trace.values.choices import narrowed
from onnxhub.trace.values.unknown import Unknown


class Entry:
    """Stands for any number of items."""


@dataclass(frozen=True, eq=False)
class Maybe(Entry):
    """An entry that only some rows have."""

    condition: Condition
    entry: object


@dataclass(frozen=True, eq=False)
class Run(Entry):
    """These entries, once for each item of a list whose length depends on the data."""

    lanes: Lanes
    entries: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class EachRow(Entry):
    """One item for each row of the batch."""

    item: Any


@dataclass(frozen=True, eq=False)
class Gap(Entry):
    """Items that are not known."""

    marker: Unknown


@dataclass(frozen=True, eq=False)
class Log:
    """A member of a set, or a key of a dict. A dict's entries are pairs, of which a later one wins."""

    entries: tuple[Any, ...]


def content_of(entry: object) -> Any:
    """What the rows have that have the entry."""
    return entry.entry if isinstance(entry, Maybe) else entry


def condition_of(entry: object) -> Condition:
    """The rows that have the entry."""
    return entry.condition if isinstance(entry, Maybe) else ALWAYS


def maybe(condition: Condition, entries: Iterable[object]) -> list[Any]:
    """The entries, for the rows where the condition holds."""
    if condition.is_constant:
        return list(entries) if condition is ALWAYS else []
    kept = [Maybe(condition & condition_of(x), content_of(x)) for x in entries]
    return [x for x in kept if x.condition is not NEVER]


def present(entries: Iterable[object]) -> list[Any]:
    """The entries as the running path reads them: what all of its rows have is plain, and what none has is gone."""
    reach, kept = running().reach, []
    for entry in entries:
        if isinstance(entry, Maybe) and not reach.meets(entry.condition):
            continue
        inner = content_of(entry)
        if isinstance(inner, Gap):
            narrowed(inner.marker).refuse()
        is_sure = not reach.meets(~condition_of(entry))
        kept.append(inner if is_sure else entry)
    return kept


def are_plain(entries: Iterable[object]) -> bool:
    """Whether each entry is one item, for all rows."""
    return not any(isinstance(entry, Entry) for entry in entries)


def log_of(container: dict[object, object] | set[object]) -> Log | None:
    """The container's `Log`, if it has one. In a dict that is the last key."""
    if isinstance(container, dict):
        last = next(reversed(container), None)
        return last if isinstance(last, Log) else None
    return next((member for member in container if isinstance(member, Log)), None)


def split_log(state: Any) -> tuple[Any, tuple[Any, ...]]:
    """A dict's or a set's plain part, and the entries of its log."""
    log = log_of(state)
    if log is None:
        return state, ()
    if isinstance(state, dict):
        return {key: value for key, value in state.items() if key is not log}, log.entries
    return state - {log}, log.entries


def with_log(plain: Any, entries: Iterable[object]) -> Any:
    """The inverse of `split_log`."""
    log = Log(tuple(entries))
    if not log.entries:
        return plain
    if isinstance(plain, dict):
        return {**plain, log: None}
    return {*plain, log}


def in_order(members: Iterable[object]) -> list[object]:
    """The members of a set. The order of strings there changes from one process to the next, and a file must not."""
    listed = list(members)
    if any(isinstance(member, str | tuple) for member in listed):
        return sorted(listed, key=repr)
    return listed
