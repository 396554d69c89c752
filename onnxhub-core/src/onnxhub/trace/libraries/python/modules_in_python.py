"""Functions of `itertools`, `statistics` and their like, written in Python. The interpreter runs these."""

from __future__ import annotations

import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from onnxhub.trace.rules import registry

IS_INTERPRETED = True

rule = registry.rule
_NOTHING = object()


@rule("functools.reduce")
def _reduce(function: Callable[..., object], iterable: Iterable[object], result: object = _NOTHING) -> object:
    for item in iterable:
        result = item if result is _NOTHING else function(result, item)
    if result is _NOTHING:
        raise TypeError("reduce() of an empty iterable")
    return result


@rule("itertools.chain")
def _chain(*iterables: Iterable[object]) -> Iterator[object]:
    return (item for iterable in iterables for item in iterable)


@rule("itertools.chain.from_iterable")
def _chained(iterables: Iterable[Iterable[object]]) -> Iterator[object]:
    return (item for iterable in iterables for item in iterable)


@rule("itertools.accumulate")
def _accumulate(
    iterable: Iterable[object], func: Callable[..., object] = operator.add, *, initial: object = None
) -> Iterator[object]:
    total: object = _NOTHING
    if initial is not None:
        total = initial
        yield total
    for item in iterable:
        total = item if total is _NOTHING else func(total, item)
        yield total


@rule("itertools.pairwise")
def _pairwise(iterable: Iterable[object]) -> Iterator[object]:
    items = list(iterable)
    return zip(items, items[1:], strict=False)  # noqa: RUF007 - this is pairwise


@rule("itertools.islice")
def _islice(iterable: Iterable[object], *bounds: Any) -> Iterator[object]:
    """It takes no item past the last that it gives."""
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    start, step = start or 0, 1 if step is None else step
    if start < 0 or step < 1 or (stop is not None and stop < 0):
        raise ValueError("a bound of islice() is negative")
    if stop == 0:
        return
    for place, item in enumerate(iterable):
        if place >= start and (place - start) % step == 0:
            yield item
        if place + 1 == stop:
            return


@rule("itertools.takewhile")
def _take_while(predicate: Callable[..., object], iterable: Iterable[object]) -> Iterator[object]:
    for item in iterable:
        if not predicate(item):
            return
        yield item


@rule("itertools.compress")
def _compress(data: Iterable[object], selectors: Iterable[object]) -> Iterator[object]:
    return (item for item, is_kept in zip(data, selectors, strict=False) if is_kept)


@rule("itertools.product")
def _cartesian(first: Iterable[object], *others: Iterable[object]) -> Iterator[object]:
    rests = list(itertools.product(*others))
    return ((item, *rest) for item in first for rest in rests)


@rule("itertools.combinations")
def _combinations(iterable: Iterable[object], r: int) -> Iterator[object]:
    items = list(iterable)
    return (tuple([items[place] for place in places]) for places in itertools.combinations(range(len(items)), r))


@rule("bisect.bisect_right")
def _bisect_right(a: Iterable[Any], x: Any) -> int:
    return _bisected(list(a), lambda item: not x < item)


@rule("bisect.bisect_left")
def _bisect_left(a: Iterable[Any], x: Any) -> int:
    return _bisected(list(a), lambda item: bool(item < x))


def _bisected(items: list[Any], comes_first: Callable[[object], bool]) -> int:
    """In a list that is sorted, counting gives the same place as halving, with no lookup."""
    if all(a <= b for a, b in itertools.pairwise(items)):
        return sum([comes_first(item) for item in items])
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        if comes_first(items[middle]):
            low = middle + 1
        else:
            high = middle
    return low


@rule("math.dist")
def _distance(p: Iterable[float], q: Iterable[float]) -> float:
    return math.hypot(*[a - b for a, b in zip(p, q, strict=True)])


@rule("heapq.nlargest")
def _largest(n: int, iterable: Iterable[object], key: Any = None) -> list[object]:
    return sorted(iterable, key=key, reverse=True)[:n]


@rule("heapq.nsmallest")
def _smallest(n: int, iterable: Iterable[object], key: Any = None) -> list[object]:
    return sorted(iterable, key=key)[:n]


@rule("statistics.mean")
def _exact_mean(data: Iterable[Any]) -> object:
    """A whole mean of integers is an integer."""
    items = list(data)
    mean = _mean(items)
    if all(isinstance(item, int) for item in items) and sum(items) % len(items) == 0:
        return sum(items) // len(items)
    return mean


@rule("statistics.fmean")
def _mean(data: Iterable[Any]) -> object:
    items = list(data)
    if not items:
        raise sys.modules["statistics"].StatisticsError("mean requires at least one data point")
    return math.fsum(items) / len(items)


@rule("operator.itemgetter.__call__")
def _get_items(getter: object, x: Any) -> object:
    keys = getter.__reduce__()[1]
    if len(keys) == 1:
        return x[keys[0]]
    return tuple([x[key] for key in keys])


@rule("operator.attrgetter.__call__")
def _get_attributes(getter: object, x: object) -> object:
    found = [_reduce(getattr, path.split("."), x) for path in getter.__reduce__()[1]]
    return found[0] if len(found) == 1 else tuple(found)
