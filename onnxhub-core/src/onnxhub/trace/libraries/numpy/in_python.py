"""NumPy's functions on a list whose length depends on the data, written in Python. The interpreter runs these."""

from __future__ import annotations

import math
import operator
import types
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir.types import DTypeLike

IS_INTERPRETED = True


def _with_each(function: Callable[[Any, Any], object]) -> Callable[[Any, Any], Any]:
    """An elementwise operator, with a scalar or with a sequence of the same length."""

    def method(self: AnyLength, other: object) -> AnyLength:
        if not isinstance(other, list | tuple | np.ndarray):
            return any_length([function(item, other) for item in self])
        return any_length([function(a, b) for a, b in zip(self, other, strict=True)])

    return method


def _of_each(function: Callable[[Any], object]) -> Callable[[AnyLength], AnyLength]:
    """An elementwise operator with one operand."""
    return lambda array: AnyLength([function(item) for item in array])


class AnyLength(list[Any]):
    """Stands for an array whose length depends on the data."""

    class_in_code = np.ndarray

    def __init__(self, items: list[object]) -> None:
        self.extend(items)

    __add__ = __radd__ = _with_each(operator.add)
    __mul__ = __rmul__ = _with_each(operator.mul)
    __sub__, __rsub__ = _with_each(operator.sub), _with_each(lambda a, b: b - a)
    __truediv__, __rtruediv__ = _with_each(operator.truediv), _with_each(lambda a, b: b / a)
    __floordiv__, __mod__ = _with_each(operator.floordiv), _with_each(operator.mod)
    __pow__, __rpow__ = _with_each(operator.pow), _with_each(lambda a, b: b**a)
    __and__, __or__ = _with_each(operator.and_), _with_each(operator.or_)
    __neg__, __abs__, __invert__ = _of_each(operator.neg), _of_each(abs), _of_each(operator.invert)
    __eq__, __ne__ = _with_each(operator.eq), _with_each(operator.ne)
    __lt__, __le__ = _with_each(operator.lt), _with_each(operator.le)
    __gt__, __ge__ = _with_each(operator.gt), _with_each(operator.ge)

    def __getitem__(self, key: Any) -> Any:
        items = list(self)
        if isinstance(key, slice):
            return AnyLength(items[key])
        if not isinstance(key, list | np.ndarray):
            return items[key]
        if all(isinstance(part, bool | np.bool_) for part in key):
            return AnyLength([items[place] for place in places_of_true(key)])
        return AnyLength(at_places(items, list(key)))

    @property
    def size(self) -> int:
        return len(self)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def tolist(self) -> list[Any]:
        return [item if isinstance(item, str) else item.item() for item in self]

    def astype(self, dtype: DTypeLike) -> AnyLength:
        return any_length(self, np.dtype(dtype).type)

    def reshape(self, *shape: Any) -> Any:
        sizes = shape[0] if isinstance(shape[0], tuple | list) else shape
        if tuple(sizes) == (1, -1):
            return [self]
        if tuple(sizes) == (-1,):
            return self
        return np.array(of_length(self, math.prod(sizes))).reshape(sizes)


def any_length(items: list[object], kind: object = None) -> AnyLength:
    """`np.array(items, kind)`."""
    if kind is None and any(isinstance(item, float) for item in items):
        items = [item if isinstance(item, str) else np.float64(item) for item in items]  # type: ignore[arg-type]
    return AnyLength([_as_numpy(item, kind) for item in items])


def _as_numpy(item: object, kind: Any) -> object:
    """An item as the array holds it."""
    if kind is not None:
        return kind(item)
    if isinstance(item, bool):
        return np.bool_(item)
    return item + np.int64(0) if isinstance(item, int | float) else item


def of_length(items: list[object], length: int) -> list[object]:
    """The same items in a list whose length is known. Rows that have another number raise."""
    if length < 0:
        raise UnsupportedError(
            "an array whose length depends on the data can be reshaped to (1, -1), or to fixed sizes"
        )
    if len(items) != length:
        raise ValueError(f"a list does not have the {length} values that are needed")
    return [items[place] for place in range(length)]


def places_of_true(mask: Iterable[object]) -> list[int]:
    """`np.flatnonzero`."""
    return [place for place, holds in enumerate(mask) if holds]


def at_places(array: Any, places: list[object]) -> list[Any]:
    """`array[places]`."""
    return [array[place] for place in places]


def _sum(items: list[Any]) -> Any:
    """To NumPy, the sum of no items is a float."""
    total: object = np.int64(0) if items else np.float64(0)
    for item in items:
        total = total + item
    return total


def _mean(items: list[object]) -> object:
    return np.float64(_sum(items)) / len(items)


def _variance(items: list[Any]) -> Any:
    mean = _mean(items)
    return _mean([(item - mean) ** 2 for item in items])


def _median(items: list[Any]) -> object:
    if not items:
        return np.float64("nan")
    ordered = sorted(items)
    return np.float64(ordered[(len(items) - 1) // 2] + ordered[len(items) // 2]) / 2


def _extreme(pick: Callable[..., Any]) -> Callable[[list[object]], object]:
    """`np.max` or `np.min`, which a NaN makes NaN."""

    def extreme(items: list[Any]) -> object:
        if any(item != item for item in items):
            return np.float64("nan")
        return pick(items) + np.int64(0)

    return extreme


def _extreme_place(pick: Callable[..., Any]) -> Callable[[list[Any]], object]:
    """`np.argmax` or `np.argmin`, to which the first NaN is the extreme."""

    def place(items: list[Any]) -> object:
        for at, item in enumerate(items):
            if item != item:
                return at
        return list(items).index(pick(items))

    return place


REDUCTIONS: dict[str, Callable[[list[Any]], Any]] = {
    "sum": _sum,
    **dict.fromkeys(("mean", "average"), _mean),
    "var": _variance,
    "std": lambda items: np.sqrt(_variance(items)),
    "median": _median,
    **dict.fromkeys(("max", "amax"), _extreme(max)),
    **dict.fromkeys(("min", "amin"), _extreme(min)),
    "any": lambda items: any(items),
    "all": lambda items: all(items),
    "count_nonzero": lambda items: sum(1 for item in items if item),
    "argmax": _extreme_place(max),
    "argmin": _extreme_place(min),
}


def store_at_places(array: Any, places: list[object], value: Any) -> None:
    """`array[places] = value`."""
    for place in places:
        array[place] = value


for _name, _function in REDUCTIONS.items():
    if hasattr(np.ndarray, _name) and isinstance(_function, types.FunctionType):
        setattr(AnyLength, _name, _function)
