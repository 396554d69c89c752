"""The user's constant dicts, sets, lists and strings, as subclasses that can be asked about a symbolic value."""
# mypy: disable-error-code="misc, arg-type, call-overload, operator"

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from onnxhub.ml import is_missing_value
from onnxhub.trace.lookups import are_alike, picked, places_of_keys
from onnxhub.trace.numpy.functions import is_in
from onnxhub.trace.paths import fail, refuse
from onnxhub.trace.scalar.merging import gather
from onnxhub.trace.scalar.texts import Text, join
from onnxhub.trace.scalar.values import Scalar
from onnxhub.trace.symbolic import holds_symbolic

_MOST_SUBSTRINGS = 100
"""The longest string in which `text in string` can be traced."""


def _contains(members: Collection[Any], item: Scalar) -> bool:
    if holds_symbolic(list(members)):
        return any(item == member for member in members)
    return bool(item.derived(is_in(item.values, [member for member in members if not is_missing_value(member)])))


def _value_for(key: Any, keys: Sequence[Any], values: Sequence[Any], otherwise: Callable[[], Any]) -> Any:
    """The value at the key's place, or else the result of `otherwise()`."""
    if isinstance(key, tuple) or not are_alike(values) or any(map(is_missing_value, values)):
        for candidate, value in zip(keys, values, strict=True):
            if key == candidate:
                return value
        return otherwise()
    places = places_of_keys(key.values, keys)
    if not values or not key.derived(places < len(keys)):
        return otherwise()
    return key.derived(picked(places, [*values, values[0]]))


def _no_key() -> None:
    fail(KeyError("a value is no key of its dict"))


class Dict(dict[Any, Any]):
    default_factory: Any = None

    def __contains__(self, key: object) -> bool:
        key = gather(key)
        return _contains(self.keys(), key) if isinstance(key, Scalar) else super().__contains__(key)

    def __getitem__(self, key: Any) -> Any:
        if holds_symbolic(key):
            return _value_for(gather(key), list(self), list(self.values()), self.default_factory or _no_key)
        if self.default_factory and key not in self:
            self[key] = self.default_factory()
        return super().__getitem__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        if holds_symbolic(key):
            return _value_for(gather(key), list(self), list(self.values()), lambda: default)
        return super().get(key, default)


class _Members:
    def __contains__(self, item: object) -> bool:
        item = gather(item)
        return _contains(self, item) if isinstance(item, Scalar) else bool(super().__contains__(item))


class _Indexed(_Members):
    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, Scalar):
            return super().__getitem__(key)
        items = list(self)
        return _value_for(key, range(-len(items), len(items)), items * 2, _no_key)

    def index(self, item: Any) -> Any:
        if not isinstance(item, Scalar):
            return super().index(item)
        items = list(self)
        return _value_for(item, items, range(len(items)), lambda: fail(ValueError("a value is not in its list")))


class Set(_Members, set[Any]):
    pass


class FrozenSet(_Members, frozenset[Any]):
    pass


class List(_Indexed, list[Any]):
    pass


class Tuple(_Indexed, tuple[Any, ...]):
    __slots__ = ()


class String(str):
    __slots__ = ()

    def __contains__(self, part: object) -> bool:
        if not isinstance(part, Text):
            return super().__contains__(part)
        if len(self) > _MOST_SUBSTRINGS:
            refuse(f"it looks for its data in a string of over {_MOST_SUBSTRINGS} characters: use a set")
        return _contains({self[i:j] for j in range(len(self) + 1) for i in range(j + 1)}, part)

    def join(self, parts: Any) -> Any:
        return join(str(self), parts)


CONTAINERS: dict[type, type] = {set: Set, frozenset: FrozenSet, list: List, tuple: Tuple, str: String, dict: Dict}


@functools.cache
def fitted_series(series: Any) -> type:
    """A subclass of pandas' Series, for one that was learnt in `fit` and is indexed by one row's value."""

    def get(self: Any, key: Any, default: Any = None) -> Any:
        return Dict(self.items()).get(key, default) if holds_symbolic(key) else series.get(self, key, default)

    def get_item(self: Any, key: Any) -> Any:
        return Dict(self.items())[key] if holds_symbolic(key) else series.__getitem__(self, key)

    def contains(self: Any, key: Any) -> bool:
        return key in (Set(self.index) if holds_symbolic(key) else self.index)

    return type("Series", (series,), {"get": get, "__getitem__": get_item, "__contains__": contains})
