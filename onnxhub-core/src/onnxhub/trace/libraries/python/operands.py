"""What the rules for Python's own types share: one run for each alternative, and Python's own type errors."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import numpy as np

from onnxhub.trace.flow.conditions import Condition
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.calls import call, truth
from onnxhub.trace.rules import F
from onnxhub.trace.values.choices import Choice, cases_of
from onnxhub.trace.values.local import current
from onnxhub.trace.values.merging import by_value, for_each_case
from onnxhub.trace.values.scalars import Scalar, truth_value
from onnxhub.trace.values.unknown import Unknown, error_of

T = TypeVar("T")


def reading(count: int = 1) -> Callable[[F], F]:
    """For a raw rule that reads its first arguments. It gets one alternative of each, and is skipped for an unknown."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def run(*arguments: object, **options: object) -> Any:
            given = list(arguments)
            for place, x in enumerate(arguments[:count]):
                x = given[place] = current(by_value(x))
                if isinstance(x, Choice):
                    before, after = given[:place], given[place + 1 :]
                    return for_each_case(x, lambda one: run(*before, one, *after, **options))  # noqa: B023
                if isinstance(x, Unknown):
                    return x
            return function(*given, **options)

        return run  # type: ignore[return-value]

    return decorate


def writing(function: F) -> F:
    """For a raw rule that changes its first argument. It gets each alternative's own contents, not a merged copy."""

    @functools.wraps(function)
    def run(container: object, *arguments: object, **options: object) -> Any:
        def change(one: object) -> Any:
            found = running().heap.current(one)
            if isinstance(found, Unknown):
                return found
            return function(found, *arguments, **options)

        return for_each_case(container, change)

    return run  # type: ignore[return-value]


def own(made: T) -> T:
    """A container that a rule has made."""
    return running().heap.adopt(made)


def equal(a: object, b: object) -> Condition:
    """As containers compare their items: what is the same object is equal."""
    if _may_be_nan(a) and _may_be_nan(b) and Choice in (type(a), type(b)):
        return truth(for_each_case(a, lambda x: for_each_case(b, lambda y: truth_value(equal(x, y)))))
    return truth((a is b and not isinstance(a, Scalar | Choice)) or call(operator.eq, a, b))


def _may_be_nan(x: object) -> bool:
    """As a missing text is, which is always the same object."""
    return any(case.value is np.nan for case in cases_of(x).values())


def raise_where(condition: Condition, kind: type[BaseException], message: str) -> None:
    """Raises for these rows. The message is for the guard, and the code cannot read it."""
    running().raise_where(condition, error_of(kind, message))


def example_of(x: object) -> object:
    """A real value of the same class."""
    if isinstance(x, Scalar):
        return x.example
    if type(x) in (list, tuple, dict, set) and holds_symbolic(x):
        return type(x)()
    return x


def on_examples(function: Callable[..., object], *operands: object) -> object:
    """The result for other values of the same classes. A TypeError is the same for all values, so the code gets it."""
    try:
        return function(*map(example_of, operands))
    except TypeError as error:
        throw(error)
    except Exception:
        return None


def unsupported(function: Callable[..., object], *operands: object) -> NoReturn:
    """Raises as Python does for these classes. If Python would go on, the code is refused."""
    on_examples(function, *operands)
    kinds = " and ".join(type(example_of(x)).__name__ for x in operands)
    refuse(f"{function.__name__.strip('_')} of {kinds} cannot be traced")
