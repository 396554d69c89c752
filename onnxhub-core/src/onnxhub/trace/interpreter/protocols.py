"""What Python's instructions for unpacking, `with` and `match` do, written in Python. The interpreter runs these."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from onnxhub.trace.rules import Native
from onnxhub.trace.values.unknown import unknown

IS_INTERPRETED = True

_MATCHED_WHOLE = (bool, bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple)

build_class = Native(builtins.__build_class__, raw=True)
earlier_error = Native(lambda _: unknown("it reads the cause of an exception: catch that one instead"), raw=True)
"""`raise` does not chain exceptions here."""


def unpacked(iterable: Iterable[object], before: int, after: int | None) -> tuple[object, ...]:
    """With `after`, a starred name takes the middle."""
    items = list(iterable)
    if after is None:
        if len(items) != before:
            raise ValueError(f"a list does not have {before} items to unpack")
        return tuple([items[place] for place in range(before)])
    if len(items) < before + after:
        raise ValueError("a list has too few items to unpack")
    first = [items[place] for place in range(before)]
    last = [items[place] for place in range(-after, 0)]
    return (*first, items[before : -after or None], *last)


def add_keywords(keywords: dict[str, object], more: Mapping[str, object]) -> None:
    """A `**` in a call."""
    for name in keywords:
        if name in more:
            raise TypeError("a call has two values for one keyword")
    keywords.update(more)


def attribute_or(x: object, name: str, default: object) -> object:
    """`getattr` with a default."""
    try:
        return getattr(x, name)
    except AttributeError:
        return default


def parent(super_: Callable[..., object], kind: type, x: object) -> object:
    """`super_` is whatever the code knows as `super`."""
    return super_(kind, x)


def enter(manager: Any) -> object:
    return manager.__enter__()


def bound_enter(manager: object) -> Callable[[], object]:
    return functools.partial(enter, manager)


def bound_exit(manager: Any) -> object:
    return manager.__exit__


def exit_with(leave: Callable[..., object], error: BaseException) -> object:
    """Calls a manager's `__exit__` for an exception. No traceback is kept."""
    return leave(type(error), error, None)


def is_mapping(subject: object) -> bool:
    return isinstance(subject, Mapping)


def is_sequence(subject: object) -> bool:
    """Whether a pattern such as `[a, b]` may match it."""
    return isinstance(subject, Sequence) and not isinstance(subject, str | bytes | bytearray)


def matched_keys(subject: Mapping[object, object], keys: tuple[object, ...]) -> tuple[object, ...] | None:
    """The values for a pattern such as `{"a": x}`, or None if a key is lacking."""
    for key in keys:
        if key not in subject:
            return None
    return tuple([subject[key] for key in keys])


def matched_class(subject: object, kind: type, names: tuple[str, ...], by_position: int) -> tuple[object, ...] | None:
    """The attributes for a pattern such as `Point(x, y=y)`, or None if it does not match."""
    if not isinstance(subject, kind):
        return None
    found = []
    if by_position and issubclass(kind, _MATCHED_WHOLE) and not hasattr(kind, "__match_args__"):
        found.append(subject)
    elif by_position:
        names = (*kind.__match_args__[:by_position], *names)  # type: ignore[attr-defined]
    for name in names:
        if not hasattr(subject, name):
            return None
        found.append(getattr(subject, name))
    return tuple(found)
