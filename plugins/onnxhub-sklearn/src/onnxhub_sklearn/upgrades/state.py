"""Accounts for every attribute of an estimator that another release saved."""

import functools
import importlib.resources
import inspect
import re
import sys
import tomllib
from pathlib import Path

import sklearn
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import make_constraint

from onnxhub.plugins import Record
from onnxhub_sklearn.releases import version_numbers
from onnxhub_sklearn.upgrades.rules import LEGACY, RULES, NoRuleError, library_bases

_SET_FROM_OUTSIDE = frozenset(
    {
        "_metadata_request",
        "_sklearn_output_config",
        "_sklearn_version",
        "feature_names_in_",
        "fitted_",
        "n_features_in_",
    }
)
_OTHER_TOOLS = ("mlflow", "wandb", "comet", "neptune", "clearml")
"""Those that track a run, and leave their notes on the estimator."""


def check_older(cls: type, record: Record) -> list[str]:
    """Drops what only training needed, and refuses other state that the installed release would not read.

    Attributes that are not named in scikit-learn's style are the user's own notes. Returns a notice for each.
    """
    if not issubclass(cls, BaseEstimator):
        return []
    unknown = _unknown(cls, record)
    for name in unknown & _retired(cls):
        del record.state[name]
    if not record.module.startswith("sklearn."):
        return []  # a subclass may hold anything
    others = sorted(unknown - _retired(cls))
    if own := [name for name in others if name.startswith("_") or name.endswith("_")]:
        raise NoRuleError(f"no rule accounts for its {', '.join(own)}")
    return [f"{record.name}.{name} is no attribute of scikit-learn's, and has no say in the answers" for name in others]


def check_newer(cls: type, record: Record, saved: tuple[int, ...]) -> None:
    """Refuses an estimator that has changed between the installed release and the newer one that saved it."""
    installed = version_numbers(sklearn.__version__)
    for rule in RULES:
        if installed < rule.release <= saved and not rule.classes.isdisjoint(library_bases(cls)):
            raise NoRuleError(f"it has changed in release {rule.release[0]}.{rule.release[1]}")
    if issubclass(cls, BaseEstimator) and record.module.startswith("sklearn."):
        if unknown := _unknown(cls, record):
            raise NoRuleError(f"this release does not know its {', '.join(sorted(unknown))}")
        if missing := _defaults(cls).keys() - record.state.keys():
            raise NoRuleError(f"it lacks {', '.join(sorted(missing))}")
        _check_choices(cls, record)


def _check_choices(cls: type, record: Record) -> None:
    """An earlier release takes a choice that it does not know, such as "deprecated", for one of the others."""
    for name, constraints in getattr(cls, "_parameter_constraints", {}).items():
        value = record.state.get(name)
        is_choice = isinstance(value, str) and isinstance(constraints, list)
        if is_choice and not any(make_constraint(constraint).is_satisfied_by(value) for constraint in constraints):
            raise NoRuleError(f"this release does not know {name}={value!r}")


def check_unversioned(cls: type, record: Record) -> None:
    """A file that holds only subclasses states no release. Retired attributes show that it was an earlier one."""
    if not issubclass(cls, BaseEstimator) or not isinstance(record.state, dict):
        return
    if retired := _unknown(cls, record) & _retired(cls):
        raise NoRuleError(f"this release does not know its {', '.join(sorted(retired))}")


def add_new_parameters(cls: type, record: Record) -> None:
    """A new parameter's default keeps the old behaviour. Where it does not, a rule has set the parameter."""
    for base in cls.__mro__:
        if base.__module__.startswith("sklearn.") and issubclass(base, BaseEstimator):
            for name, default in _defaults(base).items():
                record.state.setdefault(name, default)
            return


@functools.cache
def _defaults(cls: type) -> dict[str, object]:
    parameters = inspect.signature(cls.__init__).parameters.values()  # type: ignore[misc]
    return {found.name: found.default for found in parameters if found.default is not found.empty}


def _unknown(cls: type, record: Record) -> set[str]:
    if record.module == LEGACY:
        cls = getattr(importlib.import_module(LEGACY), record.name)
    known = _SET_FROM_OUTSIDE.union(*(_attributes_in(base.__module__) for base in cls.__mro__))
    return {name for name in record.state.keys() - known if not str(name).lstrip("_").startswith(_OTHER_TOOLS)}


@functools.cache
def _attributes_in(module: str) -> frozenset[str]:
    """The attributes that a module's classes read or write."""
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    if not file.endswith(".py"):
        return frozenset()
    return frozenset(re.findall(r"\bself\.(\w+)", Path(file).read_text("utf-8", "replace")))


@functools.cache
def _retired(cls: type) -> frozenset[str]:
    table = _retired_table()
    return frozenset(name for base in library_bases(cls) for name in table.get(base, "").split())


@functools.cache
def _retired_table() -> dict[str, str]:
    return tomllib.loads(importlib.resources.files(__package__).joinpath("retired.toml").read_text("utf-8"))
