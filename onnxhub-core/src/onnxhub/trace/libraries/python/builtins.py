"""The built-in functions that look at one value: its class, its length, its truth, its items and its number."""

from __future__ import annotations

import functools
import itertools
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from onnxhub.trace.flow.conditions import ALWAYS, NEVER, Condition
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter.arguments import PLAIN, holds_symbolic
from onnxhub.trace.interpreter.attributes import users_method
from onnxhub.trace.interpreter.calls import Bound, call, on_constants, truth
from onnxhub.trace.interpreter.iterators import Cursor, Generator, Pulled
from onnxhub.trace.libraries.python import dicts, in_python, lists, numbers, sets, texts, views
from onnxhub.trace.libraries.python.classes import class_of
from onnxhub.trace.libraries.python.operands import own, raise_where, reading, unsupported
from onnxhub.trace.rules import Native, rule, rule_named
from onnxhub.trace.values.choices import ABSENT, Case, Choice, one_of
from onnxhub.trace.values.entries import EachRow, are_plain, log_of, present
from onnxhub.trace.values.lists import Flat, count_of, home_of, item_at
from onnxhub.trace.values.local import Local
from onnxhub.trace.values.merging import for_each_case
from onnxhub.trace.values.one_row import OneRow
from onnxhub.trace.values.scalars import Moment, Number, Scalar, Text, as_scalar, truth_value
from onnxhub.trace.values.symbolic import RowLabel, Rows, Symbolic, mixes_rows
from onnxhub.trace.values.unknown import Unknown, unknown

_NO_ATTRIBUTE = object()
_OF_OURS = {Generator: types.GeneratorType, Cursor: type(iter([])), Bound: types.MethodType, Native: types.MethodType}


def _classes(x: object) -> list[Case]:
    """Its class in the user's code, which for a number may differ by row."""
    if isinstance(x, Number):
        exact = x.value.dtype.type
        numpys_int = np.int64 if x.is_float else exact
        pythons_other = bool if x.is_bool else float
        return [
            Case(x.is_int & x.is_numpy, numpys_int),
            Case(x.is_int & ~x.is_numpy, int),
            Case(~x.is_int & x.is_numpy, exact),
            Case(~x.is_int & ~x.is_numpy, pythons_other),
        ]
    if isinstance(x, Symbolic):
        return [Case(ALWAYS, x.real_class or object)]
    return [Case(ALWAYS, _OF_OURS.get(type(x), class_of(x)))]


@rule("builtins.type", raw=True, always=True)
@views.for_class_tests
@reading()
def _type(x: object, *more: object) -> object:
    if more:
        return on_constants(type, (x, *more), {})
    return one_of(_classes(x))


@rule("builtins.isinstance", raw=True, always=True)
@views.for_class_tests
@reading(2)
def _is_instance(x: Any, kinds: Any) -> object:
    try:
        if not isinstance(x, (Symbolic, *_OF_OURS)) and class_of(x) is type(x):
            return isinstance(x, kinds)
        return one_of(Case(holds, issubclass(kind, kinds)) for holds, kind in _classes(x))
    except TypeError as error:
        throw(error)


@rule("builtins.hasattr", raw=True, always=True)
@reading(2)
def _has_attribute(x: object, name: str) -> object:
    if isinstance(x, Scalar):
        return hasattr(x.example, name)
    if isinstance(x, Symbolic) and x.real_class is not None and hasattr(x.real_class, name):
        return True
    return call(operator.is_not, call(getattr, x, name, _NO_ATTRIBUTE), _NO_ATTRIBUTE)


@rule("builtins.callable", raw=True)
@reading()
def _callable(x: object) -> bool:
    return isinstance(x, Bound) or (callable(x) and not isinstance(x, Symbolic))


@rule("builtins.bool", "operator.truth", raw=True, always=True)
@reading()
def _bool(x: object = False) -> object:
    if type(x) in PLAIN:
        return bool(x)
    if (method := users_method(x, "__bool__") or users_method(x, "__len__")) is not None:
        return truth_value(truth(call(method, x)))
    found = _truth_of(x)
    if found is None:
        return on_constants(bool, (x,), {})
    return truth_value(found)


def _truth_of(x: object) -> Condition | None:
    """Where a value is true, or None for a constant that Python can be asked about."""
    if isinstance(x, Number):
        if x.is_bool:
            return running().test(x.value, x.lanes)
        return running().test(~x.value.op.Equal(x.value, 0), x.lanes)
    if isinstance(x, Text):
        return ~running().test(x.value.op.Equal(x.value, ""), x.lanes)
    if isinstance(x, Moment):
        if x.is_duration:
            return ~running().test(x.value.op.Equal(x.value, 0), x.lanes)
        return ALWAYS
    if isinstance(x, Symbolic):
        return x.truth()
    if isinstance(x, lists.SEQUENCES):
        return lists.has_items(present(x))
    if isinstance(x, dict | set):
        log = log_of(x) if running().heap.owns(x) else None
        if log is None or len(x) > 1:
            return ALWAYS if len(x) else NEVER
        return lists.has_items(present(log.entries))
    return ALWAYS if holds_symbolic(x, or_code=True) else None


@rule("builtins.len", raw=True, always=True)
@reading()
def _len(x: object) -> object:
    if (method := users_method(x, "__len__")) is not None:
        return call(method, x)
    if isinstance(x, Text):
        return texts.size_of(x)
    if isinstance(x, Scalar | Generator):
        throw(TypeError("the object has no len()"))
    if isinstance(x, Symbolic):
        return x.length()
    if isinstance(x, dict) and log_of(x) is not None:
        return lists.length(dicts.pairs_of(x))
    if isinstance(x, lists.SEQUENCES) or (isinstance(x, set) and log_of(x) is not None):
        return lists.length(present(_entries(x)))
    if isinstance(x, dict | set):
        return len(x)
    return on_constants(len, (x,), {})


def _entries(x: object) -> Any:
    """What a loop over it gets, or None if a library's iterator must tell."""
    if isinstance(x, lists.SEQUENCES):
        return x
    if isinstance(x, set | frozenset):
        return sets.entries_of(x)
    if isinstance(x, Text):
        return texts.characters(x)
    if isinstance(x, Scalar):
        throw(TypeError(f"{type(x.example).__name__!r} object is not iterable"))
    if isinstance(x, Rows):
        return [EachRow(RowLabel())]
    if isinstance(x, Symbolic):
        found = rule_named(f"{x.stands_for}.__iter__")
        if found is None or isinstance(x, Local | OneRow):
            return x.entries()
        return found(x)
    return None


@rule("builtins.iter", raw=True, always=True)
def _iter(x: object) -> Any:
    if isinstance(x, Choice) and not any(isinstance(case.value, views.View) for case in x.cases.values()):
        return _iterator_of(x)
    return for_each_case(x, _iterator_of_one)


def _iterator_of_one(x: object) -> object:
    """A loop over a view must keep the view, where any other reader takes its contents."""
    if isinstance(x, views.View):
        return own(x.cursor())
    return _iterator_of(x)


@reading()
def _iterator_of(x: Any) -> object:
    """A cursor over anything but a view. One that is an iterator already stays."""
    heap = running().heap
    if isinstance(x, Generator | Cursor):
        return x
    if (method := users_method(x, "__iter__")) is not None:
        made = call(method, x)
        if users_method(made, "__next__"):
            return call(in_python.pulled, made)
        return _iter(made)
    if isinstance(x, dict):
        return own(views.View(x, "keys").cursor())
    if isinstance(x, set):
        return own(views.set_cursor(x))
    if (entries := _entries(x)) is not None:
        return own(Cursor(entries))
    if isinstance(x, Iterator) and not heap.is_new(x):
        return unknown("it takes items from an iterator that outlives the call, so that each call gets others")
    try:
        cursor = Cursor(Pulled(iter(x)))
    except TypeError as error:
        throw(error)
    if isinstance(x, Iterator):
        heap.replace(x, cursor)
        return cursor
    return own(cursor)


@rule("builtins.next", raw=True, always=True)
@reading()
def _next(iterator: object, *default: object) -> object:
    if not isinstance(iterator, Generator | Cursor | Iterator):
        throw(TypeError("the object is not an iterator"))
    if not isinstance(made := _iter(iterator), Unknown):
        return call(in_python.first, iterator, *default)
    return made


@rule("builtins.zip", raw=True)
def _zip(*iterables: object, strict: bool = False) -> object:
    if not iterables:
        return own(Cursor([]))
    if any(isinstance(x, itertools.count | itertools.repeat | itertools.cycle) for x in iterables):
        refuse("zip with an endless iterator cannot be traced: use enumerate")
    iterators = [id(running().heap.current(x)) for x in iterables if isinstance(x, Generator | Cursor | Iterator)]
    if len(set(iterators)) < len(iterators):
        if len(iterators) < len(iterables) or len(set(iterators)) > 1:
            refuse("zip gets one iterator twice beside another argument: slice a list instead")
        return call(in_python.in_groups, iterables[0], len(iterables), strict)
    columns = list(map(lists.entries_of, iterables))
    if any(isinstance(entry, EachRow) for entries in columns for entry in entries):
        if not all(len(entries) == 1 and isinstance(entries[0], EachRow) for entries in columns):
            mixes_rows("zip of the rows with another list")
        return own(Cursor([EachRow(tuple(entries[0].item for entries in columns))]))
    if all(map(are_plain, columns)):
        if strict and len(set(map(len, columns))) > 1:
            throw(ValueError("the arguments of zip() differ in length"))
        return own(Cursor(list(zip(*columns, strict=False))))

    trace, home = running(), home_of([entry for entries in columns for entry in entries])
    counts = [trace.op.constant(count_of(entries, home), np.int64) for entries in columns]
    shortest = trace.op.Min(*counts)
    if strict:
        raise_where(trace.test(trace.op.Max(*counts) > shortest, home), ValueError, "zip()'s lists differ in length")
    lanes = home.repeated(shortest)
    return own(Cursor(Flat(lanes, tuple(item_at(entries, lanes.ranks, lanes) for entries in columns)).as_list()))


@rule("builtins.enumerate", raw=True)
def _enumerate(iterable: object, start: object = 0) -> Any:
    iterator = _iter(iterable)
    is_list = isinstance(iterator, Cursor) and isinstance(iterator.source, list)
    if is_list and len(iterator.source) == 1 and isinstance(only := iterator.source[0], EachRow):
        label = RowLabel() if start == 0 else unknown("it numbers the rows: loop over the values alone")
        return own(Cursor([EachRow((label, only.item))]))
    return call(in_python.numbered, iterator, start)


def _converter(
    function: Callable[..., object], on_number: Callable[..., object], on_text: Callable[[Text], object] | None = None
) -> None:
    """Registers `int`, `float` or their like, with what it does to one row's number and to its string."""
    name = function.__name__

    @reading()
    def convert(*arguments: object, **options: object) -> object:
        x = next(iter(arguments), None)
        more = [*arguments[1:], *options.values()]
        if (method := users_method(x, f"__{name}__")) is not None:
            return call(method, x, *more)
        if not holds_symbolic((x, more)):
            return on_constants(function, arguments, options)
        if isinstance(x, Symbolic) and not isinstance(x, Scalar):
            if name == "round" or not hasattr(type(x), "item"):
                return call(Native(rule_named(f"{x.stands_for}.__{name}__") or operator.index), x, *more)
            x = x.item()
        if numbers.is_number(x):
            return call(Native(on_number), as_scalar(x), *more)
        if isinstance(x, Text) and on_text is not None and more in ([], [10]):
            return on_text(x)
        unsupported(function, x, *more)

    rule(f"{function.__module__.lstrip('_')}.{name}", raw=True, always=True)(convert)


_converter(int, numbers.whole, texts.as_int)
_converter(float, numbers.as_float, texts.as_float)
_converter(round, lambda x, ndigits=None: numbers.rounded(x, ndigits))
_converter(operator.index, numbers.as_index)


def _holder(kind: type, /, *arguments: object, **options: object) -> object:
    """These only keep what they are given."""
    made = kind(*arguments, **options)
    return own(made) if kind is types.SimpleNamespace else made


for _kind in (slice, functools.partial, types.SimpleNamespace, super):
    rule(f"{_kind.__module__}.{_kind.__name__}", raw=True, always=True)(functools.partial(_holder, _kind))


@rule("builtins.object.__new__", raw=True, always=True)
def _new(kind: type) -> object:
    return own(object.__new__(kind))


@rule("builtins.object.__init__", raw=True, always=True)
def _init(x: object) -> None:
    """There is nothing to do."""


@rule("builtins.BaseException.__init__", "builtins.Exception.__init__", "builtins.ValueError.__init__", raw=True)
def _init_error(error: BaseException, *arguments: object) -> None:
    error.args = arguments


@rule("builtins.vars", raw=True)
@reading()
def _vars(x: object) -> object:
    return running().heap.freeze({name: value for name, value in vars(x).items() if value is not ABSENT})


@rule("builtins.id", "builtins.hash", raw=True)
def _identity(x: object) -> Unknown:
    return unknown("id() and hash() of its data differ from one process to the next: use a dict, or compare with ==")


@rule("builtins.eval", "builtins.exec", "builtins.locals", "builtins.globals", raw=True, always=True)
def _refuse_eval(*_: object) -> None:
    refuse("eval, exec, locals and globals cannot be traced: write the code out, or use a dict")
