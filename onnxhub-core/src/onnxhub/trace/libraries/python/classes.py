"""The class that the code sees of a container: a tuple or a range of any length is held as a list."""

from typing import TypeVar

from onnxhub.trace.flow.state import running

T = TypeVar("T")


def _noted() -> dict[int, type]:
    found: dict[int, type] = running().shared.setdefault(_noted, {})
    return found


def note_class(container: T, kind: type) -> T:
    """For one of the heap's own containers, which lives as long as the trace. Gives it back."""
    _noted()[id(container)] = kind
    return container


def has_noted_tuples() -> bool:
    """Whether any list stands for a tuple."""
    return tuple in _noted().values()


def class_of(x: object) -> type:
    """`type(x)` in the user's code, for anything but symbolic data. A class of ours may name another."""
    kind: type = vars(type(x)).get("class_in_code", type(x))
    return _noted().get(id(x), kind)
