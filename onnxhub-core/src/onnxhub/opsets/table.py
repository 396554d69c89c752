"""The table of lowering rules.

A rule takes an op as it stands at opset 21. It either builds it from other ops of opset 21, which are lowered in
turn, or spells it in an older form with `op.old`. It may return NotImplemented to leave the op to the next rule.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from onnxhub.plugins import Lowering

F = TypeVar("F", bound=Callable[..., Any])

RULES: dict[str, list[Lowering]] = defaultdict(list)
STAND_INS: dict[str, Callable[..., Any]] = {}
ALWAYS = 1_000


def lowering(*names: str, below: int, stands_in: bool = False) -> Callable[[F], F]:
    """With `stands_in`, the rule uses other ops only, and also serves where a runtime lacks the op's kernel."""

    def add(function: F) -> F:
        for name in names:
            RULES[name].append(Lowering(name, below, function))
            if stands_in:
                STAND_INS[name] = function
        return function

    return add
