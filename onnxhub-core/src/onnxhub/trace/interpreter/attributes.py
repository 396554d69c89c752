"""Reads and stores attributes. The user's properties are interpreted, and their objects left as they are."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from typing import Any

from onnxhub.errors import UnsupportedError
from onnxhub.trace.flow.heap import CONTAINERS
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter import protocols
from onnxhub.trace.interpreter.arguments import PLAIN, holds_symbolic, is_interpreted, package_of
from onnxhub.trace.interpreter.calls import MUTATORS, Bound, call, change, for_each_option
from onnxhub.trace.rules import Native, rule, rule_for, rule_named
from onnxhub.trace.values.choices import ABSENT, Choice, narrowed
from onnxhub.trace.values.local import current
from onnxhub.trace.values.merging import by_value, for_each_case
from onnxhub.trace.values.one_row import OneRow, wrapped
from onnxhub.trace.values.records import Row
from onnxhub.trace.values.scalars import Scalar
from onnxhub.trace.values.symbolic import Mutable, Symbolic
from onnxhub.trace.values.unknown import Unknown

_OF_ONE_VALUE = ("item", "sum", "mean", "max", "min")
"""What a Series of one row can be asked, and a column cannot."""


def of_class(kind: type, name: str) -> object:
    """What a class or its bases define, unbound, or else `ABSENT`."""
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), ABSENT)


def users_method(x: Any, name: str) -> object:
    """The special method of an object's class, if it must be interpreted. Else None."""
    if type(x) in PLAIN or isinstance(x, Symbolic):
        return None
    found = of_class(type(x), name)
    if isinstance(found, types.FunctionType) and package_of(found).startswith("onnxhub_"):
        return found  # of a plugin's stand-in, which holds data
    return found if is_interpreted(found) else None


@rule("builtins.getattr", raw=True, always=True)
def _getattr(x: Any, name: Any, *default: Any) -> object:
    if isinstance(name, Scalar) and name.options is not None:
        return for_each_option(name, lambda one: _getattr(x, one, *default))
    if not isinstance(name, str):
        refuse("it reads an attribute whose name depends on the data: use a dict")
    if default:
        return call(protocols.attribute_or, x, name, *default)
    return attribute(x, name)


def attribute(x: Any, name: str) -> Any:
    """`getattr(x, name)`. A method that changes its object is bound to the original, and not to its stand-in."""
    x = narrowed(x)
    if isinstance(x, Choice):
        if _is_method_of_all(x, name):
            return Native(functools.partial(_call_on_alternatives, x, name), raw=True)
        return for_each_case(x, lambda one: attribute(one, name))
    if name not in MUTATORS and (now := current(x)) is not x:
        if isinstance(now, Choice):
            return attribute(now, name)
        return _attribute(now, name)
    return _attribute(x, name)


def _is_method_of_all(x: Choice, name: str) -> bool:
    """Whether the alternatives are data of one class, which has this method."""
    values = [case.value for case in x.cases.values()]
    kinds = {value.real_class if isinstance(value, Mutable) else type(value) for value in values}
    is_data = all(isinstance(value, (*CONTAINERS, Mutable)) for value in values)
    return is_data and len(kinds) == 1 and inspect.isroutine(getattr(kinds.pop(), name, None))


def _call_on_alternatives(x: Choice, name: str, /, *arguments: Any, **options: Any) -> object:
    """Merging them first keeps their number from doubling at each branch."""
    is_change = name in MUTATORS or options.get("inplace")
    targets = x if is_change else by_value(x)
    return for_each_case(targets, lambda one: call(attribute(one, name), *arguments, **options))


def _attribute(x: Any, name: str) -> object:
    """For one alternative. It looks where Python does: at properties, then the object, then its class."""
    if isinstance(x, Unknown):
        return x
    if isinstance(x, Symbolic) and name == "__class__":
        return call(type, x)
    if isinstance(x, Symbolic):
        return _of_symbolic(x, name)
    heap = running().heap
    member = of_class(type(x), name)
    if isinstance(x, super):
        return _of_super(x, name)
    if isinstance(member, property) and (is_interpreted(member.fget) or (heap.owns(x) and holds_symbolic(x))):
        return call(member.fget, x)
    for holder in x.__mro__ if isinstance(x, type) else (x,):
        if (slot := heap.slot(holder, name)) is not None:
            return _or_missing(vars(slot)["value"], x, name)
    if member is ABSENT and (found := rule_for(of_class(type(x), "__getattr__"))) is not None:
        return running().interpret(found, (x, name), {})
    if name in getattr(x, "__dict__", ()) and not isinstance(x, type):
        if heap.owns(x):
            return _or_missing(vars(x)[name], x, name)
        return _natively(x, name)
    for base in type(x).__mro__:
        if (slot := heap.slot(base, name)) is not None:
            return _or_missing(vars(slot)["value"], x, name)
    return _from_class(x, name, member)


def _or_missing(value: Any, x: Any, name: str) -> object:
    """An attribute may be set for some rows only."""
    value = narrowed(value)
    if value is not ABSENT and not (isinstance(value, Choice) and id(ABSENT) in value.cases):
        return value

    def resolved(one: Any) -> object:
        if one is not ABSENT:
            return one
        member = of_class(type(x), name)
        if member is ABSENT or isinstance(member, types.MemberDescriptorType):
            throw(AttributeError(f"{type(x).__name__!r} object has no attribute {name!r}"))
        if hasattr(member, "__get__"):
            return _from_class(x, name, member)
        return member

    return for_each_case(value, resolved)


def _from_class(x: Any, name: str, member: Any) -> object:
    """An attribute that the object itself lacks: a descriptor's, a plain one, or that of `__getattr__`."""
    if isinstance(member, functools.cached_property):
        if is_interpreted(member.func) or holds_symbolic(x):
            value = call(member.func, x)
            store_attribute(x, name, value)
            return value
    elif (getter := users_method(member, "__get__")) is not None:
        return call(getter, member, x, type(x))
    elif member is ABSENT and (fallback := users_method(x, "__getattr__")) is not None:
        return call(fallback, x, name)
    elif isinstance(member, property) and (found := rule_for(member)) is not None and not isinstance(found, Native):
        return running().interpret(found, (x,), {})
    value = _natively(x, name)
    if isinstance(member, types.MemberDescriptorType):
        return _or_missing(value, x, name)
    return value


def _of_super(proxy: Any, name: str) -> object:
    """`super().name`. A parent's property is interpreted too."""
    order = proxy.__self_class__.__mro__
    later = order[order.index(proxy.__thisclass__) + 1 :]
    member = next((vars(base)[name] for base in later if name in vars(base)), None)
    if isinstance(member, property):
        return call(member.fget, proxy.__self__)
    return _natively(proxy, name)


def _natively(x: Any, name: str) -> object:
    """Has CPython read it. What that raises, the code raises."""
    try:
        return getattr(x, name)
    except UnsupportedError:
        raise
    except Exception as error:
        throw(error)


def _of_one_row(x: OneRow, name: str) -> object:
    """The batch's attribute, as the code would see it on a frame or a Series of one row."""
    if name in _OF_ONE_VALUE and x.stands_for == "pandas.Series":
        return attribute(x.values, name)
    if name == "index" and x.stands_for in ("pandas.Series", "pandas.DataFrame"):
        return sys.modules["pandas"].RangeIndex(1)
    found = _of_symbolic(x.batch, name)
    if isinstance(found, Bound):
        return Bound(found.function, x)
    if isinstance(found, Native):
        return Bound(Native(lambda _, *arguments, **options: found(*arguments, **options)), x)
    return wrapped(found)


def _of_symbolic(x: Symbolic, name: str) -> object:
    """An attribute of symbolic data comes from a rule of that name, or else from its own class."""
    if isinstance(x, OneRow):
        return _of_one_row(x, name)
    kind = x.real_class
    member = getattr(kind, name, None)
    found = rule_named(f"{x.stands_for}.{name}")
    if found is None and inspect.isroutine(member):
        found = rule_for(member) if isinstance(x, Scalar) else None
    if isinstance(found, Native) and (hasattr(type(x), name) or isinstance(x, Row)) and not isinstance(x, Scalar):
        found = None
    if isinstance(found, Native) and found.is_attribute:
        return call(found, x)
    if found is not None and not isinstance(found, Native):
        method = Native(lambda *arguments, **options: running().interpret(found, arguments, options), raw=True)
        if member is None or callable(member):
            return Bound(method, x)
        return call(method, x)
    if found is not None:
        return Bound(found, x)
    if isinstance(x, Scalar):
        if member is None:
            throw(AttributeError(f"{type(x.example).__name__!r} object has no attribute {name!r}"))
        if not callable(member):
            refuse(f"{type(x.example).__name__}.{name} cannot be traced")
        return Bound(member, x)
    try:
        value = x.attribute(name)
    except AttributeError as error:
        raise UnsupportedError(str(error)) from error
    if callable(value) and not isinstance(value, Symbolic | type | Native | Bound):
        return Native(value)
    return value


@rule("builtins.setattr", raw=True, always=True)
def _setattr(x: Any, name: Any, value: Any) -> None:
    if not isinstance(name, str):
        refuse("it sets an attribute whose name depends on the data: use a dict")

    def store(one: Any) -> None:
        setter = of_class(type(one), "__setattr__")
        if is_interpreted(setter):
            call(setter, one, name, value)
        else:
            store_attribute(one, name, value)

    for_each_case(x, store)


@rule("builtins.delattr", "builtins.object.__delattr__", raw=True, always=True)
def _delattr(x: Any, name: str) -> None:
    for_each_case(x, lambda one: store_attribute(one, name, ABSENT))


@rule("builtins.object.__setattr__", raw=True, always=True)
def store_attribute(x: Any, name: str, value: Any) -> None:
    heap, member = running().heap, of_class(type(x), name)
    if isinstance(x, Unknown):
        return
    if isinstance(now := current(x), Symbolic):
        call(Native(lambda target, new: target.set_attribute(name, new)), now, value)
    elif isinstance(member, property):
        call(member.fset or throw(AttributeError(f"property {name!r} has no setter")), x, value)
    elif (setter := users_method(member, "__set__")) is not None:
        call(setter, member, x, value)
    elif hasattr(x, "__array__"):
        change(x, lambda twin: functools.partial(setattr, twin, name), (value,), {})
    elif heap.owns(x) and not isinstance(x, (*CONTAINERS, type)):
        object.__setattr__(heap.touch(x), name, value)
    else:
        earlier = vars(x).get(name, ABSENT) if hasattr(x, "__dict__") else getattr(x, name, ABSENT)
        store_lasting(x, name, earlier, value)


def store_lasting(owner: Any, name: str, earlier: Any, value: Any) -> None:
    """Stores beside an object that was there before the call, and leaves that as it is."""
    heap = running().heap
    slot = heap.slot(owner, name) or heap.add_slot(owner, name, earlier)
    heap.touch(slot).value = value
