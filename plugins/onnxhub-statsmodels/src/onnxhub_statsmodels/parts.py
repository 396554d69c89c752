"""A model, family or link, whether statsmodels' own object or what a pickle holds of it."""

from __future__ import annotations

from typing import Any

from onnxhub import UnsupportedError

_ANSWERING = {"predict", "cdf", "prob", "fitted", "inverse", "_cdf", "_linpred", "_prob_nonzero"}


class SavedPart:
    """Has the saved attributes of an object, and none of its code."""

    saved_class: str
    """The dotted name of the object's class."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"a part of it lacks {name}")


def class_of(part: object) -> str:
    """The dotted name of the library's class that decides what the part answers."""
    if isinstance(part, SavedPart):
        return part.saved_class
    for kind in type(part).__mro__:
        if kind.__module__.startswith(("statsmodels.", "scipy.")):
            return f"{kind.__module__}.{kind.__name__}"
        if changed := _ANSWERING & vars(kind).keys():
            raise UnsupportedError(f"{kind.__name__} has its own {min(changed)}, which has no converter")
    raise UnsupportedError(f"{type(part).__name__} is not statsmodels' own, and has no converter")


def name_of(part: object) -> str:
    return class_of(part).rpartition(".")[2]
