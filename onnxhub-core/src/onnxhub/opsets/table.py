"""The table of lowering rules, and the three decorators that fill it.

A rule takes an op as it stands at opset 21: `rule(op, *inputs, **attributes)`. It either builds it from other ops of
opset 21, which are lowered in turn, or spells it in an older form with `op.old`. It may return None, or
NotImplemented, to leave the op to the next rule.

Work-arounds are tried first, then the other rules from the lowest `below` up, and then those marked `last`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from onnxhub.ir import Value
from onnxhub.targets.quirks import Quirk

Result: TypeAlias = Value | Sequence[Value] | None
"""What a rule returns: the op's output, its outputs, or None if it declines."""
RuleFunction: TypeAlias = Callable[..., Result]
F = TypeVar("F", bound=RuleFunction)

ALWAYS = 1_000
"""As `below`, for a rule that applies at every opset."""


@dataclass(frozen=True)
class Rule:
    function: RuleFunction
    below: int
    """It applies to versions of the op's domain below this one."""
    quirk: Quirk | None = None
    """If set, it applies only to targets that have this quirk."""
    last: bool = False


RULES: dict[str, list[Rule]] = defaultdict(list)
"""For each op, its rules in the order in which they are tried."""
DECOMPOSITIONS: dict[str, RuleFunction] = {}
"""For an op, the rule that builds it from other ops where a runtime lacks its kernel."""


def lowering(*names: str, below: int, last: bool = False) -> Callable[[F], F]:
    """Registers a rule for these ops, at opsets below `below`."""

    def register(function: F) -> F:
        _add(names, Rule(function, below, last=last))
        return function

    return register


def decomposition(*names: str, below: int = 0) -> Callable[[F], F]:
    """Registers a rule that uses other ops only. It serves below `below`, and wherever a kernel is missing."""

    def register(function: F) -> F:
        _add(names, Rule(function, below))
        DECOMPOSITIONS.update(dict.fromkeys(names, function))
        return function

    return register


def workaround(quirk: Quirk, *names: str, last: bool = False) -> Callable[[F], F]:
    """Registers a rule for these ops, for the targets that have this quirk."""

    def register(function: F) -> F:
        _add(names, Rule(function, ALWAYS, quirk, last))
        return function

    return register


def _add(names: Sequence[str], rule: Rule) -> None:
    for name in names:
        RULES[name].append(rule)
        RULES[name].sort(key=lambda rule: (rule.last, rule.quirk is None, rule.below))
