"""One running call of a Python function: its variables, and how its arguments are bound to them."""

from __future__ import annotations

import inspect
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from onnxhub.trace.flow.conditions import NEVER, Condition
from onnxhub.trace.flow.heap import Namespace
from onnxhub.trace.flow.state import Activation, running, throw
from onnxhub.trace.interpreter.control_flow import Code
from onnxhub.trace.values.choices import ABSENT, Choice, choice, select
from onnxhub.trace.values.entries import maybe, with_log


@dataclass(eq=False, kw_only=True)
class Frame(Activation):
    function: types.FunctionType
    code: Code
    variables: Namespace
    file: str | None = None
    """Its file, if it is the user's."""
    on_yield: Callable[[object], None] | None = None
    """The body of the loop that takes its items."""
    stack: list[Any] = field(default_factory=list)

    def pop(self, count: int) -> list[Any]:
        """The top items, deepest first."""
        cut = len(self.stack) - count
        items, self.stack[cut:] = self.stack[cut:], []
        return items

    def set(self, name: str, value: object) -> None:
        vars(running().heap.touch(self.variables))[name] = value


def bound_variables(
    function: types.FunctionType, arguments: tuple[object, ...], options: dict[str, object]
) -> Namespace:
    """The variables with which a call starts. Arguments that do not fit raise, as in Python."""
    values, faults = _bound(function, arguments, options)
    if faults:
        throw(TypeError(f"{function.__name__}() is called with {faults[0]}"))
    for name, x in options.items():
        if (absent := where_absent(x)) is not NEVER and values.get(name) is x:
            values[name] = _or_default(function, name, x, absent)
    variables: Namespace = running().heap.adopt(Namespace())
    vars(variables).update(values | dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)))
    return variables


def where_absent(x: object) -> Condition:
    """The rows that leave out a keyword argument."""
    if isinstance(x, Choice) and id(ABSENT) in x.cases:
        return x.cases[id(ABSENT)].condition
    return NEVER


def _given(x: Any) -> object:
    """A keyword's value for the rows that give it."""
    if where_absent(x) is NEVER:
        return x
    return choice({kind: case for kind, case in x.cases.items() if case.value is not ABSENT})


def _or_default(function: types.FunctionType, name: str, x: object, absent: Condition) -> object:
    """A keyword's value, with the default for the rows that leave it out. Without one, those raise."""
    defaults = _defaults(function)
    if name in defaults:
        return select(absent, defaults[name], _given(x))
    running().raise_where(absent, TypeError(f"{function.__name__}() is called with no argument {name}"))
    return _given(x)


def _defaults(function: types.FunctionType) -> dict[str, object]:
    """By the parameter's name."""
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    by_place = dict(zip(reversed(names), reversed(function.__defaults__ or ()), strict=False))
    return by_place | (function.__kwdefaults__ or {})


def _as_dict(options: dict[str, object]) -> object:
    """The dict of a `**kwargs`, in which some rows may lack a key."""
    if all(where_absent(x) is NEVER for x in options.values()):
        return options
    return with_log(
        {}, [entry for name, x in options.items() for entry in maybe(~where_absent(x), [(name, _given(x))])]
    )


def misfit(function: types.FunctionType, arguments: tuple[object, ...], options: dict[str, object]) -> str | None:
    """What is wrong with these arguments, if anything."""
    return next(iter(_bound(function, arguments, options)[1]), None)


def _bound(
    function: types.FunctionType, arguments: tuple[object, ...], options: dict[str, object]
) -> tuple[dict[str, object], list[str]]:
    """The value of each parameter, and what does not fit."""
    heap, code = running().heap, function.__code__
    names, keyword_names = code.co_varnames[: code.co_argcount], code.co_varnames[code.co_argcount :]
    keyword_names, starred = keyword_names[: code.co_kwonlyargcount], iter(keyword_names[code.co_kwonlyargcount :])
    values = dict(zip(names, arguments, strict=False))
    faults = []

    if code.co_flags & inspect.CO_VARARGS:
        values[next(starred)] = arguments[len(names) :]
    elif len(arguments) > len(names):
        faults.append("too many arguments")
    by_name = (*names[code.co_posonlyargcount :], *keyword_names)
    faults += [f"two values for {name}" for name in options if name in by_name and name in values]
    values |= {name: x for name, x in options.items() if name in by_name}
    others = {name: x for name, x in options.items() if name not in by_name}
    if code.co_flags & inspect.CO_VARKEYWORDS:
        values[next(starred)] = heap.adopt(_as_dict(others))
    else:
        faults += [f"the argument {name}" for name in others]

    values = _defaults(function) | values
    faults += [f"no argument {name}" for name in (*names, *keyword_names) if name not in values]
    return values, faults
