"""`x[key]`, its store and `in`, for whatever `x` is."""

from __future__ import annotations

import collections
import enum
import operator
import types
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.attributes import of_class, users_method
from onnxhub.trace.interpreter.calls import call, change, on_constants, truth
from onnxhub.trace.libraries.python import dicts, in_python, list_methods, lists, numbers, sets, texts
from onnxhub.trace.libraries.python.keys import is_found, place_among, value_at
from onnxhub.trace.libraries.python.operands import reading, unsupported
from onnxhub.trace.rules import Native, rule, rule_for, rule_named
from onnxhub.trace.values.arrays import Array
from onnxhub.trace.values.cells import column_of
from onnxhub.trace.values.choices import Choice
from onnxhub.trace.values.local import Local, as_local, current, local_of
from onnxhub.trace.values.merging import branch, for_each_case
from onnxhub.trace.values.one_row import OneRow
from onnxhub.trace.values.records import Row
from onnxhub.trace.values.scalars import Number, Scalar, Text, truth_value
from onnxhub.trace.values.symbolic import BINARY, COMPARISONS, Mutable, RowLabel, Symbolic
from onnxhub.trace.values.unknown import Unknown


def _special(x: object, name: str, *arguments: object) -> object:
    """A class's own method: the user's, one that has a rule, or one in Python that has to do with data."""
    method = of_class(type(x), name)
    if isinstance(x, OneRow):
        return _special(x.batch, name)
    if isinstance(x, Symbolic) and not isinstance(x, Scalar):
        found = rule_named(f"{x.stands_for}.{name}") if isinstance(x, Local | Array) else None
        if found is None and callable(method):
            return Native(method, raw=isinstance(x, Row))
        return found
    if users_method(x, name) or (not isinstance(x, dict) and rule_for(method) is not None):
        return method
    is_python = isinstance(method, types.FunctionType) and not hasattr(x, "__array__") and not isinstance(x, dict)
    if is_python and holds_symbolic((x, arguments)):
        return method
    return None


def _for_each_key(key: object, function: Callable[[object], object]) -> object:
    """A slice's bounds may be None for some rows."""
    if isinstance(key, slice):
        for name in ("start", "stop"):
            if isinstance(bound := getattr(key, name), Choice):
                parts = {"start": key.start, "stop": key.stop, "step": key.step}
                return for_each_case(bound, lambda one: _for_each_key(slice(*(parts | {name: one}).values()), function))  # noqa: B023

    def with_known(one: object) -> object:
        if isinstance(one, Unknown):
            one.refuse()
        return function(one)

    return for_each_case(key, with_known)


def _within_the_row(x: Any, key: Any) -> tuple[object, ...] | None:
    """The rest of a key that picks the row which the code is working on. None for any other."""
    first, *rest = key if isinstance(key, tuple) and key else (key,)
    if isinstance(x, OneRow):
        if isinstance(first, int) and first in (0, -1) and x.batch.is_indexed_by_row:
            return tuple(rest)
        return None
    if isinstance(first, RowLabel) and isinstance(x, Symbolic):
        return tuple(rest)
    return None


def _column_named_by_data(x: OneRow, key: object) -> object:
    """The key for the column, in a store into a frame of one row. None for any other store."""
    rest = _within_the_row(x, key)
    if hasattr(type(x.batch), "store_by_name"):
        return rest[0] if rest else key
    return None


def _own_row(x: object, rest: tuple[object, ...]) -> object:
    """`x[row, *rest]`, in a loop over the rows."""
    part = call(operator.getitem, x, (slice(None), *rest)) if rest or not isinstance(x, Mutable) else x
    if isinstance(part, Array):
        return local_of(part, running().rows)
    return part.row()


def _store_in_own_row(x: object, rest: tuple[object, ...], value: object) -> None:
    """`x[row, *rest] = value`, in a loop over the rows. That is a store into whole columns."""
    trace = running()
    is_many = isinstance(value, list | tuple | Symbolic) and not isinstance(value, Scalar)
    column = as_local(value).array if is_many else column_of(value)
    before = trace.heap.seal()
    call(operator.setitem, x, (slice(None), *rest) if rest else slice(None), column)
    trace.stored_by_row.update(id(change.holder) for change in trace.heap.changes_since(before))


@rule("operator.getitem", raw=True, always=True)
def get_item(x: object, key: object) -> object:
    # A view of a constant array must be one of that array, and not of what the code has made of it.
    if isinstance(x, np.ndarray):
        return call(np.ndarray.__getitem__, x, key)
    return _get_item(x, key)


@reading()
def _get_item(x: object, key: object) -> object:
    """`x[key]`, for anything but a constant array."""
    if (rest := _within_the_row(x, key)) is not None:
        return _own_row(getattr(x, "batch", x), rest)
    if isinstance(x, enum.EnumMeta) and holds_symbolic(key):
        x = x.__members__
    if (method := _special(x, "__getitem__", key)) is not None:
        return call(method, x, key)
    if isinstance(x, dict) or (isinstance(x, types.MappingProxyType) and holds_symbolic(key)):
        return dicts.item(x if isinstance(x, dict) else dict(x), key)
    if isinstance(x, lists.SEQUENCES) or (isinstance(x, range) and holds_symbolic(key)):
        return _for_each_key(key, lambda one: lists.item(x, one))
    if not holds_symbolic((x, key)):
        return on_constants(operator.getitem, (x, key), {})
    if isinstance(x, Text | str):
        return _for_each_key(key, lambda one: texts.item(x, one))
    return _for_each_key(key, lambda one: unsupported(operator.getitem, x, one))


@rule("operator.setitem", raw=True, always=True)
def _set_item(x: Any, key: Any, value: Any) -> None:
    def store(target: Any) -> None:
        now = target if isinstance(target, np.ndarray) else current(target)
        if isinstance(now, Choice):
            for_each_case(now, store)
        elif isinstance(now, Unknown):
            return
        elif isinstance(now, OneRow) and isinstance(name := _column_named_by_data(now, key), Text):
            now.batch.store_by_name(name, value)
        elif (rest := _within_the_row(now, key)) is not None:
            _store_in_own_row(getattr(now, "batch", now), rest, value)
        elif (method := _special(now, "__setitem__", key, value)) is not None:
            call(method, now, key, value)
        elif isinstance(now, dict):
            dicts.store(now, key, value)
        elif isinstance(now, list | collections.deque):
            _for_each_key(key, lambda one: lists.store(running().heap.current(now), one, value))
        elif isinstance(now, Scalar | tuple | str) or not hasattr(now, "__setitem__"):
            unsupported(operator.setitem, now, key, value)
        else:
            change(target, lambda twin: twin.__setitem__, (key, value), {})

    for_each_case(x, store)


@rule("operator.delitem", raw=True, always=True)
def _delete_item(x: object, key: object) -> None:
    def delete(target: object) -> None:
        now = current(target)
        if isinstance(now, Symbolic) or users_method(now, "__delitem__"):
            call(_special(now, "__delitem__") or refuse("del on this cannot be traced"), now, key)
        elif isinstance(now, dict):
            dicts.pop(now, key)
        elif isinstance(now, list) and isinstance(key, slice):
            lists.store(now, key, [])
        elif isinstance(now, list):
            list_methods.pop(now, key)
        else:
            change(target, lambda twin: twin.__delitem__, (key,), {})

    for_each_case(x, delete)


@rule("operator.contains", "builtins.dict.__contains__", raw=True, always=True)
@reading(2)
def _contains(x: object, item: object) -> object:
    if isinstance(x, dict) and not users_method(x, "__contains__"):
        if holds_symbolic(item) and not holds_symbolic(list(x)):
            return truth_value(is_found(place_among(item, list(x))))
        return truth_value(dicts.looked_up(x, item)[0])
    if (method := _special(x, "__contains__", item)) is not None and not isinstance(x, enum.EnumMeta):
        return truth_value(truth(call(method, x, item)))
    if isinstance(x, set | frozenset):
        return truth_value(sets.contains(x, item))
    if not holds_symbolic((x, item)):
        return on_constants(operator.contains, (x, item), {})
    if isinstance(x, lists.SEQUENCES):
        return truth_value(lists.contains(x, item))
    if isinstance(x, Text | str):
        return call(Native(texts.contains), x, item)
    if isinstance(x, range) and isinstance(item, Number):
        return call(in_python.in_range, x, item)
    if isinstance(x, Scalar) or x is None or numbers.is_number(x):
        unsupported(operator.contains, x, item)
    if isinstance(x, Collection) and not isinstance(x, enum.EnumMeta) and not holds_symbolic(x):
        return truth_value(is_found(place_among(item, _members(x))))
    return call(in_python.has, x, item)


def _members(x: Any) -> list[object]:
    """What `in` looks at."""
    if isinstance(x, np.ndarray):
        return list(x.ravel().tolist())
    return list(x.keys() if hasattr(x, "keys") else x)


@rule("enum.EnumMeta.__call__", raw=True)
@reading(2)
def _member(kind: Any, value: object) -> object:
    if not holds_symbolic(value):
        return on_constants(kind, (value,), {})
    members = list(kind)
    if issubclass(kind, enum.Flag):
        refuse("a Flag made from the data cannot be traced: test the bits")
    place = place_among(value, [member.value for member in members])
    return branch(is_found(place), lambda: value_at(place, members), lambda: call(in_python.other_member, kind, value))


def with_array(name: str, a: Any, b: Any) -> object:
    """An operator on one row's scalar and a constant array."""
    return (BINARY | COMPARISONS)[name](a, b)
