"""The registry of upgrade rules, and what they are written with."""

from collections.abc import Callable
from dataclasses import dataclass

from onnxhub.plugins import Record
from onnxhub_sklearn.releases import version_numbers

LEGACY = "onnxhub_sklearn.upgrades.legacy"

Upgrade = Callable[[Record], None]


class NoRuleError(Exception):
    """A record cannot be given its own release's answers. The message says what of it is to blame."""


@dataclass(frozen=True)
class Rule:
    """One change of state or behaviour in scikit-learn."""

    classes: frozenset[str]
    release: tuple[int, ...]
    """The first release with the change."""
    having: str | None
    apply: Upgrade

    def concerns(self, cls: type, record: Record) -> bool:
        """Whether the record is of one of the rule's classes or of a subclass, and holds what the rule needs."""
        if self.classes.isdisjoint(library_bases(cls)):
            return False
        return self.having is None or self.having in record.state


RULES: list[Rule] = []


def rule(classes: str, *, before: str, having: str | None = None) -> Callable[[Upgrade], Upgrade]:
    """Registers `function(record)`, which brings these classes from a release below `before` up to that release.

    With `having`, it applies only to records with that attribute, which passes over those that were never fitted.
    """

    def register(function: Upgrade) -> Upgrade:
        RULES.append(Rule(frozenset(classes.split()), version_numbers(before), having, function))
        return function

    return register


def renamed(classes: str, *, before: str, **new_names: str) -> None:
    """Registers a rule for attributes that only changed their names, each given as `old="new"`."""

    @rule(classes, before=before)
    def rename(record: Record) -> None:
        for old, new in new_names.items():
            if old in record.state:
                record.state[new] = record.state.pop(old)


def library_bases(cls: type) -> list[str]:
    """The names of scikit-learn's classes among a class and its bases."""
    return [base.__name__ for base in cls.__mro__ if base.__module__.startswith("sklearn.")]


def use_legacy_class(record: Record) -> None:
    """Makes the record an instance of the class of the same name in `legacy`."""
    if not record.module.startswith(("sklearn.", LEGACY)):
        raise NoRuleError("it derives from a class that has changed its answers since")
    record.module = LEGACY
