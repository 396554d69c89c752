"""Small questions about Python's own containers, which many rules ask."""

from collections.abc import Collection, Iterable
from typing import Any


def parts_of(key: object) -> tuple[Any, ...]:
    """An index, or anything else that may be one value or a tuple of them, as a tuple."""
    return key if isinstance(key, tuple) else (key,)


def members_of(container: Iterable[object]) -> Iterable[object]:
    """The items of a list or a tuple, or the values of a dict."""
    return container.values() if isinstance(container, dict) else container


def are_same(first: Collection[object], second: Collection[object]) -> bool:
    """Whether both hold the very same objects, in the same order."""
    return len(first) == len(second) and all(a is b for a, b in zip(first, second, strict=True))
