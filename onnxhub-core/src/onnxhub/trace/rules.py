"""Finds the rule that stands for a library's function or method. Core's libraries use the same hook as plugins."""

from __future__ import annotations

import sys
import types
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from onnxhub.plugins.discovery import plugins
from onnxhub.plugins.registry import Registry
from onnxhub.trace.flow.state import is_tracing, running

F = TypeVar("F", bound=Callable[..., Any])

registry = Registry("core", api=1)


@dataclass(frozen=True)
class Native:
    """A rule that CPython runs, since it builds nodes. Any other rule is plain Python, and is interpreted."""

    function: Callable[..., Any]
    raw: bool = False
    """Whether it takes the interpreter's own containers and functions, and not finished copies of them."""
    always: bool = False
    """Whether it also stands for a call on constants."""
    is_attribute: bool = False

    def __call__(self, *arguments: object, **options: object) -> Any:
        return self.function(*arguments, **options)


def rule(*names: str, **kind: bool) -> Callable[[F], F]:
    """Registers one of core's native rules. The keywords are the fields of `Native`."""

    def add(function: F) -> F:
        registry.rule(*names)(Native(function, **kind))
        return function

    return add


class _Book:
    """The rules for the packages that are imported. A name is resolved once its module is there: none is imported."""

    def __init__(self) -> None:
        self.by_name: dict[str, Callable[..., object]] = {}
        self.by_object: dict[object, Callable[..., object]] = {}
        self.by_class: dict[type, Callable[..., object]] = {}
        """For calls of the instances of a class, and of its subclasses."""
        self._resolved: set[str] = set()
        self._modules = 0

    def renewed(self) -> _Book:
        """Itself, with the rules for the modules that have been imported since it was last asked."""
        if self._modules == len(sys.modules):
            return self
        self.by_name |= registry.onnxhub_rules(sys.modules)
        for _, rules in plugins().ask("onnxhub_rules", imported=sys.modules):
            self.by_name |= rules
        for name in self.by_name.keys() - self._resolved:
            if name.endswith(".__call__") and isinstance(kind := rule_target(name.removesuffix(".__call__")), type):
                self._resolved.add(name)
                self.by_class[kind] = self.by_name[name]
            elif (target := rule_target(name)) is not None and isinstance(target, Hashable):
                self._resolved.add(name)
                self.by_object[_key(target)] = self.by_name[name]
        self._modules = len(sys.modules)
        return self


def rule_target(name: str) -> object:
    """What a dotted name stands for, or None if its module is not imported."""
    first, *rest = name.split(".")
    found = sys.modules.get(first)
    for part in rest:
        if isinstance(found, types.ModuleType):
            found = vars(found).get(part, sys.modules.get(f"{found.__name__}.{part}"))
        else:
            found = getattr(found, part, None)
        if found is None:
            break
    return found


def _key(function: object) -> object:
    """A bound method is made anew each time that it is read, and compares equal."""
    if isinstance(function, types.MethodType | types.BuiltinMethodType):
        return function
    return id(function)


_OUTSIDE_A_TRACE = _Book()


def _book() -> _Book:
    """Each trace has its own, since a script may register a plugin at any time."""
    if not is_tracing():
        return _OUTSIDE_A_TRACE.renewed()
    shared = running().shared
    if _Book not in shared:
        shared[_Book] = _Book()
    book: _Book = shared[_Book]
    return book.renewed()


def rule_for(function: object) -> Callable[..., object] | None:
    """The rule that stands for this very function, if any."""
    return _book().by_object.get(_key(function))


def rule_for_instance(x: object) -> Callable[..., object] | None:
    """For an object that is called. The rule gets it as its first argument."""
    known = _book().by_class
    return next((known[kind] for kind in type(x).__mro__ if kind in known), None)


def rule_named(name: str) -> Callable[..., object] | None:
    """For a method of symbolic data, such as `pandas.Series.str`."""
    return _book().by_name.get(name)
