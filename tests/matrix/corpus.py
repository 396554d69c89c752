"""The models that the runtime matrix converts.

A plugin joins with a file tests/NAME/corpus.py. Its `MODELS` maps names to functions that each give an `Entry`, and
runs in CI. Its `MORE`, if it has one, is the same but runs only in the `matrix` session.
"""

import importlib
from dataclasses import dataclass, field
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Entry:
    model: object
    """Anything that `onnxhub.convert` takes."""
    rows: object
    options: dict = field(default_factory=dict)
    verify: bool = True
    """False for a model that another test holds to its framework."""
    has_op: str = ""
    """An op of the form that the entry is there for, if a model of cost chooses that."""


def split(models, every):
    """`MODELS` and `MORE` from one long table: the first takes one row in `every`."""
    chosen = list(models)[::every]
    return {name: models[name] for name in chosen}, {name: models[name] for name in models if name not in chosen}


def entries():
    """A pytest parameter for each model of each plugin."""
    for path in sorted(Path(__file__).parents[1].glob("*/corpus.py")):
        folder = path.parent.name
        if folder == "matrix":
            continue
        module = importlib.import_module(f"tests.{folder}.corpus")
        for name, make in module.MODELS.items():
            yield pytest.param(make, id=f"{folder}-{name}")
        for name, make in getattr(module, "MORE", {}).items():
            yield pytest.param(make, id=f"{folder}-{name}", marks=pytest.mark.slow)
