"""The table of rules that build an op of another version or domain at opset 21. It mirrors `opsets/table.py`.

A rule is `rule(op, node, *inputs, **attributes)`, with the inputs and attributes that the file's version has.
It returns the output, or a list with None for each that it cannot give. Or it returns None, to leave the op to the
next rule, and after the last to the plain replay. An attribute that its signature lacks is refused by name.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from onnxhub.frontends.onnx.graph import Node
from onnxhub.ir import Value

Result: TypeAlias = Value | Sequence[Value | None] | None
RuleFunction: TypeAlias = Callable[..., Result]
F = TypeVar("F", bound=RuleFunction)

_ALWAYS = 2**31


@dataclass(frozen=True)
class _Rule:
    function: RuleFunction
    versions: range


_RULES: dict[str, list[_Rule]] = defaultdict(list)


def raising(*titles: str, below: int) -> Callable[[F], F]:
    """Registers a rule for these ops, as they were at the versions below `below`."""
    return _registering(titles, range(below))


def newer(*titles: str, since: int) -> Callable[[F], F]:
    """Registers a rule for these ops, as they are from a version above 21 on."""
    return _registering(titles, range(since, _ALWAYS))


def rebuilding(*titles: str) -> Callable[[F], F]:
    """Registers a rule for every version of these ops. One of another domain is written `domain.Name`."""
    return _registering(titles, range(_ALWAYS))


def rules_for(node: Node) -> list[RuleFunction]:
    """That of the nearest version boundary comes first."""
    return [rule.function for rule in _RULES.get(node.title, ()) if node.version in rule.versions]


def _registering(titles: Sequence[str], versions: range) -> Callable[[F], F]:
    def register(function: F) -> F:
        for title in titles:
            _RULES[title].append(_Rule(function, versions))
            _RULES[title].sort(key=lambda rule: (rule.versions.stop, -rule.versions.start))
        return function

    return register
