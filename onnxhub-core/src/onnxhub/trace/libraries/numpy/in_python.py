"""NumPy's functions on a list whose length depends on the data, written in Python. The interpreter runs these."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

IS_INTERPRETED = True


def as_types(items: list[Any], kind: Any) -> list[Any]:
    return [kind(item) for item in items]


def places_of_true(mask: Any) -> list[int]:
    return [place for place, holds in enumerate(mask) if holds]


def at_places(array: Any, places: list[Any]) -> list[Any]:
    return [array[place] for place in places]


def _sum(items: list[Any]) -> Any:
    total: Any = np.int64(0) if items else np.float64(0)
    for item in items:
        total = total + item
    return total


def _mean(items: list[Any]) -> Any:
    return np.float64(_sum(items)) / len(items)


def _variance(items: list[Any]) -> Any:
    mean = _mean(items)
    return _mean([(item - mean) ** 2 for item in items])


def _median(items: list[Any]) -> Any:
    if not items:
        return np.float64("nan")
    ordered = sorted(items)
    return np.float64(ordered[(len(items) - 1) // 2] + ordered[len(items) // 2]) / 2


def _extreme(pick: Callable[..., Any]) -> Callable[[list[Any]], Any]:
    return lambda items: np.float64("nan") if any(item != item for item in items) else pick(items) + np.int64(0)


REDUCTIONS: dict[str, Callable[[list[Any]], Any]] = {
    "sum": _sum,
    **dict.fromkeys(("mean", "average"), _mean),
    "var": _variance,
    "std": lambda items: np.sqrt(_variance(items)),
    "median": _median,
    **dict.fromkeys(("max", "amax"), _extreme(max)),
    **dict.fromkeys(("min", "amin"), _extreme(min)),
    "any": any,
    "all": all,
    "count_nonzero": lambda items: sum(1 for item in items if item),
    "argmax": lambda items: items.index(max(items)),
    "argmin": lambda items: items.index(min(items)),
}


def store_at_places(array: Any, places: list[Any], value: Any) -> None:
    for place in places:
        array[place] = value
