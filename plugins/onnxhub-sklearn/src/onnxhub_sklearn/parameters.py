"""Refuses a parameter that a newer scikit-learn has added, so that none is ever ignored."""

import functools
import importlib.resources
import inspect
import tomllib
from typing import Any

from onnxhub import UnsupportedError

HARMLESS = frozenset({"cache_size", "copy", "memory", "n_jobs", "verbose"})


@functools.cache
def declared() -> dict[str, dict[str, set[str]]]:
    """By class name, the parameters that are `handled`, and those that only affect `training`."""
    listed = tomllib.loads(importlib.resources.files(__package__).joinpath("parameters.toml").read_text("utf-8"))
    return {
        kind: {role: set(row.get(role, "").split()) for role in ("handled", "training")} for kind, row in listed.items()
    }


@functools.cache
def undeclared(kind: type) -> dict[str, Any]:
    """The class's parameters that nobody has looked at, with their defaults."""
    known = HARMLESS.union(*declared().get(kind.__name__, {}).values())
    return {name: found.default for name, found in inspect.signature(kind).parameters.items() if name not in known}


def check_parameters(kind: type, model: Any) -> None:
    """A new parameter's default keeps the old behaviour, as a rule, and verification catches the exceptions."""
    if not kind.__module__.startswith("sklearn."):
        return
    for name, default in undeclared(kind).items():
        if repr(value := getattr(model, name, default)) != repr(default):
            raise UnsupportedError(
                f"{name}={value!r} is newer than this plugin: update onnxhub-sklearn, or leave it at {default!r}"
            )
