"""Python's operators. Each finds out what its operands are, and hands them to the module for those."""

from __future__ import annotations

import collections
import functools
import itertools
import operator
from collections.abc import Callable, Mapping, Set

import numpy as np

from onnxhub.trace.flow.conditions import NEVER
from onnxhub.trace.flow.heap import CONTAINERS, set_state, state_of
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.attributes import of_class, users_method
from onnxhub.trace.interpreter.calls import call, on_constants, truth
from onnxhub.trace.interpreter.evidence import note_constant
from onnxhub.trace.libraries.python import formatting, in_python, items, lists, numbers, texts, times
from onnxhub.trace.libraries.python.classes import class_of
from onnxhub.trace.libraries.python.operands import on_examples, reading, unsupported
from onnxhub.trace.rules import Native, rule
from onnxhub.trace.values.arrays import Array
from onnxhub.trace.values.choices import Choice, constant_cases
from onnxhub.trace.values.local import current
from onnxhub.trace.values.merging import for_each_case
from onnxhub.trace.values.records import row_as_array
from onnxhub.trace.values.scalars import Moment, Number, Scalar, Text, scalar_kind, truth_value
from onnxhub.trace.values.symbolic import BINARY, COMPARISONS, Mutable, Symbolic
from onnxhub.trace.values.unknown import Unknown

_ARITHMETIC = (*BINARY, "lshift", "rshift")
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_IN_PLACE: dict[type, dict[str, object]] = {
    list: {"add": list.extend},
    collections.deque: {"add": collections.deque.extend},
    set: {"or": set.update, "and": set.intersection_update, "sub": set.difference_update},
    dict: {"or": dict.update},
}


def _function(name: str) -> Callable[..., object]:
    function: Callable[..., object] = getattr(operator, f"__{name}__")
    return function


def _is_data(x: object) -> bool:
    """Whether it is symbolic, and more than a scalar."""
    return isinstance(x, Symbolic) and not isinstance(x, Scalar)


def binary(name: str, a: object, b: object) -> object:
    """`a + b`, `a < b` and their kin, by their names in `operator`."""
    for unknown, other in ((a, b), (b, a)):
        if isinstance(unknown, Unknown) and _is_data(other):
            unknown.refuse()
    return _binary(a, b, name)


@reading(2)
def _binary(a: object, b: object, name: str) -> object:
    """For one alternative of each. A class's own methods come first, then arrays, sequences and scalars."""
    mirrored = f"__{_MIRRORED.get(name, f'r{name}')}__"
    if name == "ne" and not users_method(a, "__ne__") and (users_method(a, "__eq__") or users_method(b, "__eq__")):
        return _not(_binary(a, b, "eq"))
    methods = (_python_method(a, f"__{name}__", b), _python_method(b, mirrored, a))
    if any(methods):
        return call(Native(_interpreted, raw=True), in_python.by_methods, name, a, b, *methods)
    if name == "mod" and isinstance(a, str) and holds_symbolic(b, or_code=True):
        return formatting.percent(a, b)
    if _is_data(a) or _is_data(b):
        return call(Native(functools.partial(_on_data, name)), a, b)
    has_numpy = any(isinstance(x, np.ndarray) or (isinstance(x, Number) and x.is_numpy is not NEVER) for x in (a, b))
    if (isinstance(a, list | tuple) or isinstance(b, list | tuple)) and not has_numpy:
        return lists.binary(name, a, b)
    if not holds_symbolic((a, b)):
        return on_constants(_function(name), (a, b), {})
    if (isinstance(a, Set) and isinstance(b, Set)) or (isinstance(a, Mapping) and isinstance(b, Mapping)):
        return running().interpret(in_python.of_collections, (name, a, b), {})
    return call(Native(functools.partial(_on_scalars, name)), a, b)


def _interpreted(function: object, *arguments: object) -> object:
    return running().interpret(function, arguments, {})


def _python_method(x: object, name: str, other: object) -> object:
    """The user's own method, or one that a library has written for a class of theirs that holds data."""
    if (found := users_method(x, name)) is not None:
        return found
    found = of_class(type(x), name)
    is_python = hasattr(found, "__code__") and not isinstance(x, Symbolic)
    if is_python and running().heap.owns(x) and holds_symbolic((x, other)):
        return found
    return None


def _on_data(name: str, a: object, b: object) -> object:
    """Where an operand is an array, a Series or a frame."""
    are_lists = [isinstance(x, Array) and x.is_list for x in (a, b)]
    are_pythons = [is_list or isinstance(x, list | int) for is_list, x in zip(are_lists, (a, b), strict=True)]
    if any(are_lists) and all(are_pythons):
        refuse("it joins or compares lists that have an item for each row: make them arrays first")
    a, b = row_as_array(a), row_as_array(b)
    if isinstance(a, Scalar) or not isinstance(a, Symbolic):
        return getattr(b, f"__{_MIRRORED.get(name, f'r{name}')}__")(a)
    return _function(name)(a, b)


def _compared_by_case(name: str, a: object, b: object) -> object:
    """None unless one is a constant, and the other is made of a few of its kind."""
    firsts, seconds = constant_cases(a), constant_cases(b)
    if not firsts or not seconds or scalar_kind(a) != scalar_kind(b) or min(len(firsts), len(seconds)) > 1:
        return None
    holds = NEVER
    for (here, x), (there, y) in itertools.product(firsts, seconds):
        holds |= here & there if _function(name)(x, y) else NEVER
    return truth_value(holds)


def _on_scalars(name: str, a: object, b: object) -> object:
    """Where an operand is one row's number, string or time."""
    if name in COMPARISONS:
        note_constant(b)  # also that of a library's check, such as a bound of pydantic's
    if name in COMPARISONS and (found := _compared_by_case(name, a, b)) is not None:
        return found
    if numbers.is_number(a) and numbers.is_number(b):
        if name in COMPARISONS:
            return numbers.compare(name, a, b)
        return numbers.arithmetic(name, a, b)
    if _is_array_like(a) or _is_array_like(b):
        return items.with_array(name, a, b)
    if isinstance(a, Text | str) and isinstance(b, Text | str):
        return texts.binary(name, a, b)
    if name == "mul" and {scalar_kind(a), scalar_kind(b)} == {"text", "number"}:
        return texts.repeated(*((a, b) if isinstance(a, Text | str) else (b, a)))
    if isinstance(a, Moment) or isinstance(b, Moment):
        return times.binary(name, a, b)
    result = on_examples(_function(name), a, b)
    # Where one operand is a missing value or of another class, the answer does not depend on the other's value.
    if type(result).__name__ in ("NAType", "NaTType") or (name in ("eq", "ne") and _differ_in_class(a, b)):
        return result
    unsupported(_function(name), a, b)


def _is_array_like(x: object) -> bool:
    return type(x) is list or (hasattr(type(x), "__array__") and not isinstance(x, Scalar | str))


def _differ_in_class(a: object, b: object) -> bool:
    """Whether a scalar and the other operand are unequal whatever their values are."""
    other = b if isinstance(a, Scalar) else a
    has_own_equality = type(other).__module__ != "builtins" and type(other).__eq__ is not object.__eq__
    return isinstance(other, Scalar) or scalar_kind(other) is not None or not has_own_equality


def in_place(name: str, a: object, b: object) -> object:
    """`a += b` and its kin. What can be changed is, so that all who hold it see that."""

    def apply(target: object) -> object:
        now = current(target)
        if (method := users_method(now, f"__i{name}__")) is not None:
            return call(method, target, b)
        if isinstance(target, np.ndarray):
            call(operator.setitem, target, ..., binary(name, target, b))
        elif isinstance(now, Mutable):
            call(Native(_function(f"i{name}")), now, b)
        elif not isinstance(now, CONTAINERS) or not hasattr(class_of(now), f"__i{name}__"):
            return binary(name, target, b)
        elif name in _IN_PLACE.get(type(now), ()):
            call(_IN_PLACE[type(now)][name], target, b)
        else:
            for_each_case(binary(name, target, b), functools.partial(_refill, target))
        return target

    return for_each_case(a, apply)


def _refill(container: object, new: object) -> None:
    """Gives a container the contents of another, so that all who hold it see those."""
    contents = current(new)
    if isinstance(contents, Unknown):
        contents.refuse()
    set_state(running().heap.writable(container), state_of(contents))


@reading()
def _unary(x: object, name: str) -> object:
    """`-x`, `+x`, `~x` and `abs(x)`."""
    if (method := users_method(x, f"__{name}__")) is not None:
        return call(method, x)
    if isinstance(x, Number):
        return numbers.unary(name, x)
    if isinstance(x, Moment):
        return times.unary(name, x)
    if _is_data(x):
        return call(Native(_function(name)), x)
    if holds_symbolic(x):
        unsupported(_function(name), x)
    return on_constants(_function(name), (x,), {})


@rule("operator.not_", raw=True, always=True)
def _not(x: object) -> object:
    return x if isinstance(x, Unknown) else truth_value(~truth(x))


@rule("operator.is_", raw=True, always=True)
def is_(a: object, b: object) -> object:
    if isinstance(a, Choice):
        return for_each_case(a, lambda one: is_(one, b))
    if isinstance(b, Choice) or (isinstance(b, Scalar | Unknown) and not isinstance(a, Scalar | Unknown)):
        return is_(b, a)
    if isinstance(lost := running().heap.current(a), Unknown) and lost is a:
        return a
    if not isinstance(a, Scalar) or a is b:
        return a is b
    if scalar_kind(a) != scalar_kind(b):
        return False
    if isinstance(a, Number) and a.is_bool and isinstance(b, bool | np.bool_):
        holds = truth(a) if b else ~truth(a)
        is_same_class = a.is_numpy if isinstance(b, np.bool_) else ~a.is_numpy
        return truth_value(holds & is_same_class)
    if isinstance(a, Number) and b is np.nan:
        running().fail_where(truth(numbers.compare("ne", a, a)), "`is np.nan` cannot tell one NaN from another")
        return False
    refuse("`is` on a number or a string depends on how Python has stored it: use ==")


@rule("operator.is_not", raw=True, always=True)
def _is_not(a: object, b: object) -> object:
    return _not(is_(a, b))


def _register() -> None:
    for name in (*_ARITHMETIC, *COMPARISONS):
        rule(f"operator.__{name}__", raw=True, always=True)(functools.partial(binary, name))
    for name in _ARITHMETIC:
        rule(f"operator.__i{name}__", raw=True, always=True)(functools.partial(in_place, name))
    for name in ("neg", "pos", "abs", "invert"):
        names = (f"operator.{name}", *(["builtins.abs"] if name == "abs" else []))
        rule(*names, raw=True, always=True)(functools.partial(_unary, name=name))


_register()
