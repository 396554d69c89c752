"""A rule stands for a whole algorithm, and would pass over a part of it that a user has replaced."""

import inspect

from onnxhub import UnsupportedError

_ENTRY_POINTS = ("__init__", "__repr__", "stem", "lemmatize", "tokenize")
"""These run as the user wrote them, and reach a rule through `super()`."""


def refuse_overrides(tool: object) -> None:
    kinds = type(tool).__mro__
    of_nltk = [kind for kind in kinds if kind.__module__.startswith("nltk.")]
    for holder in (tool, *(kind for kind in kinds[:-1] if kind not in of_nltk)):
        for name, value in vars(holder).items():
            if inspect.isroutine(value) and name not in _ENTRY_POINTS and hasattr(of_nltk[0], name):
                raise UnsupportedError(f"{type(tool).__name__} replaces NLTK's {name}, which cannot be traced")
