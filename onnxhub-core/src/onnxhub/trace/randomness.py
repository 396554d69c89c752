"""Recognises random draws. A trace would freeze one draw into the file, so they are refused."""

import functools
import random
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from onnxhub.errors import UnsupportedError

_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_SEEDED = ("default_rng", "RandomState", "Random", "SeedSequence", "PCG64", "MT19937", "Philox", "SFC64")
_MODULES = ("random", "numpy.random", "secrets")
_FUNCTIONS = ("uuid1", "uuid4", "urandom")


class _RefusingGenerator:
    """A generator that lives longer than one call, so that each call draws other numbers."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, method: str) -> Callable[..., NoReturn]:
        return functools.partial(_refuse, f"{self._name}.{method}")


def _refuse(name: str, *arguments: object, **options: object) -> NoReturn:
    raise UnsupportedError(f"{name} draws at random, so no file can give the same answers: draw in fit, or not at all")


def _if_seeded(make: Callable[..., object], name: str, *arguments: object, **options: object) -> object:
    """A generator that the code makes from a seed gives the same numbers in each call."""
    if all(seed is None for seed in (*arguments, *options.values())):
        _refuse(f"{name} without a seed")
    return make(*arguments, **options)


def random_stand_in(thing: object) -> object | None:
    """What traced code sees in place of a source of random numbers. None for anything else."""
    if isinstance(thing, _GENERATORS):
        return _RefusingGenerator(type(thing).__name__)
    if not callable(thing):
        return None
    name = getattr(thing, "__name__", "")
    owner = getattr(thing, "__self__", None)
    module = str(getattr(thing, "__module__", ""))
    if isinstance(owner, random.Random):
        module = "random"
    elif isinstance(owner, _GENERATORS) or module.startswith("numpy.random"):
        module = "numpy.random"
    if module in _MODULES and name in _SEEDED:
        return functools.partial(_if_seeded, thing, f"{module}.{name}")
    if name in _FUNCTIONS or (module in _MODULES and not isinstance(thing, type)):
        return functools.partial(_refuse, f"{module}.{name}")
    return None
