"""Finds one row's value among constant keys, with one lookup."""

from __future__ import annotations

import datetime
import operator
from collections.abc import Sequence
from dataclasses import replace
from numbers import Number as AnyNumber
from typing import Any

import numpy as np

from onnxhub import ml
from onnxhub.trace.flow.conditions import ALWAYS, Condition, constant
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.attributes import users_method
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.libraries.python.operands import equal
from onnxhub.trace.values.cells import check_digits
from onnxhub.trace.values.choices import select
from onnxhub.trace.values.lists import pick
from onnxhub.trace.values.merging import for_each_case
from onnxhub.trace.values.scalars import LARGEST_INTEGER, Moment, Number, Scalar, Text, distinct, length, microseconds
from onnxhub.trace.values.unknown import Unknown


def place_among(key: object, keys: Sequence[object]) -> Any:
    """The place of the first key that equals it, or else -1."""
    return for_each_case(key, lambda one: _place(one, keys))


def is_found(place: Number | int) -> Condition:
    """Where a result of `place_among` is not -1."""
    if not isinstance(place, Number):
        return constant(place >= 0)
    if place.options and -1 not in place.options:
        return ALWAYS
    return running().test(place.value >= 0, place.lanes)


def value_at(place: Number | int, values: Sequence[Any]) -> Any:
    """Where the place is -1, it is any of them."""
    if not isinstance(place, Number):
        return values[place] if values else None
    if place.options is not None:
        possible, filler = set(place.options), values[max(place.options)]
        values = [value if at in possible else filler for at, value in enumerate(values)]
    return pick(values, place.value, place.lanes)


def _place(key: Any, keys: Sequence[object]) -> object:
    """`place_among`, for one alternative of the key."""
    if isinstance(key, Unknown):
        key.refuse()
    if isinstance(key, tuple) and holds_symbolic(key):
        return _place_of_tuple(key, keys)
    if isinstance(key, Scalar) and not any(users_method(other, "__eq__") for other in keys):
        return _looked_up(key, keys)
    if not holds_symbolic(key) and not users_method(key, "__eq__"):
        return next((place for place, other in enumerate(keys) if other is key or _is_true(other == key)), -1)
    found: object = -1
    for place, other in reversed(list(enumerate(keys))):
        found = select(equal(key, other), place, found)
    return found


def _is_true(answer: object) -> bool:
    """`pd.NA == 1` is neither, and a dict would not get as far as asking."""
    return isinstance(answer, bool | np.bool_) and bool(answer)


def _looked_up(key: Scalar, keys: Sequence[object]) -> Any:
    """One lookup in the graph, among those keys that can equal the scalar."""
    usable = {place: found for place, other in enumerate(keys) if (found := _comparable(key, other)) is not None}
    options = None
    if key.options is not None:
        first_places = {found: place for place, found in reversed(usable.items())}
        options = distinct([first_places.get(_comparable(key, option), -1) for option in key.options])
        usable = {place: found for place, found in usable.items() if place in (options or ())}
    if not usable:
        return -1
    if isinstance(key, Number) and max(map(abs, usable.values())) >= 2**53:
        check_digits(key)
    places = ml.lookup(key.value.op, key.value, list(usable.values()), np.array(list(usable), np.int64))
    return replace(length(places, key.lanes), options=options)


def _comparable(key: Scalar, other: object) -> Any:
    """The other as the key's tensor would hold it, or None if they cannot be equal."""
    if isinstance(key, Text):
        return str.__str__(other) if isinstance(other, str) else None
    if isinstance(key, Moment):
        if isinstance(other, np.datetime64):
            other = other.astype("datetime64[us]").item()
        if not isinstance(other, datetime.date | datetime.timedelta) or other != other:
            return None
        if getattr(other, "tzinfo", None) is not None or key.zone is not None:
            refuse("it looks up a time that has a zone: take the zone off both")
        kinds = [(isinstance(x, datetime.timedelta), isinstance(x, datetime.datetime)) for x in (key.example, other)]
        return int(microseconds(other)) if kinds[0] == kinds[1] else None
    if not isinstance(other, AnyNumber | np.bool_) or other != other:
        return None
    if isinstance(other, int | np.integer | np.bool_):
        return int(other) if abs(int(other)) <= LARGEST_INTEGER else None
    return float(other) if not isinstance(other, complex) and float(other) == other else None  # type: ignore[arg-type, comparison-overlap]


def _place_of_tuple(key: tuple[object, ...], keys: Sequence[object]) -> object:
    """The parts' places among their own known values make one number."""
    alike = {place: other for place, other in enumerate(keys) if isinstance(other, tuple) and len(other) == len(key)}
    code: object = 0
    codes = dict.fromkeys(alike, 0)
    for position, part in enumerate(key):
        try:
            levels = {level: n for n, level in enumerate(dict.fromkeys(other[position] for other in alike.values()))}
        except TypeError as error:
            throw(error)
        base = len(levels) + 1
        place = place_among(part, list(levels))
        if isinstance(place, Number):
            place = replace(place, bound=base)
        code = call(operator.add, call(operator.mul, code, base), place)
        codes = {at: earlier * base + levels[alike[at][position]] for at, earlier in codes.items()}
    # A part that is not found counts as -1, which borrows from the place before and leaves a digit that no key has.
    return place_among(code, [codes.get(place) for place in range(len(keys))])
