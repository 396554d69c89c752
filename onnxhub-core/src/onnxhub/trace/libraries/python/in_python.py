"""Built-in functions and methods, written in Python. The interpreter runs these, so each needs no more than a loop."""

from __future__ import annotations

import copy
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from onnxhub.trace.rules import registry

IS_INTERPRETED = True

rule = registry.rule
_NOTHING = object()
_COMPENSATES = sys.version_info >= (3, 12)


@rule("builtins.any")
def _any(iterable: Iterable[object]) -> bool:
    for item in iterable:  # noqa: SIM110 - this is any
        if item:
            return True
    return False


@rule("builtins.all")
def _all(iterable: Iterable[object]) -> bool:
    for item in iterable:  # noqa: SIM110 - this is all
        if not item:
            return False
    return True


vars(_any)["only_tests"] = vars(_all)["only_tests"] = True


@rule("builtins.sum")
def _sum(iterable: Iterable[Any], start: float = 0) -> object:
    """From Python 3.12 on, a sum of floats keeps what each addition has lost (Neumaier, 1974)."""
    total, lost = start, 0.0
    for item in iterable:
        new = total + item
        if _COMPENSATES and type(item) is float and type(total) in (int, float):
            lost += (total - new) + item if abs(total) >= abs(item) else (item - new) + total
        total = new
    return total + lost if lost and math.isfinite(lost) else total


@rule("math.fsum")
def _exact_sum(iterable: Iterable[Any]) -> object:
    total = lost = 0.0
    for item in iterable:
        new = total + item
        lost += (total - new) + item if abs(total) >= abs(item) else (item - new) + total
        total = new
    return total + lost if math.isfinite(lost) else total


@rule("math.prod")
def _product(iterable: Iterable[object], *, start: Any = 1) -> object:
    for item in iterable:
        start = start * item
    return start


def numbered(iterable: Iterable[object], start: int) -> Iterator[Any]:
    """`enumerate`."""
    for item in iterable:
        yield start, item
        start += 1


def in_groups(iterator: Iterator[object], size: int, strict: bool) -> Iterator[object]:
    """`zip` of one iterator with itself."""
    items = list(iterator)
    return zip(*[items[place::size] for place in range(size)], strict=strict)


@rule("builtins.map")
def _map(function: Callable[..., object], *iterables: Iterable[object]) -> Iterator[object]:
    if len(iterables) == 1:
        return (function(item) for item in iterables[0])
    return (function(*items) for items in zip(*iterables, strict=False))


@rule("builtins.filter")
def _filter(function: Callable[..., object] | None, iterable: Iterable[object]) -> Iterator[object]:
    if function is None:
        return (item for item in iterable if item)
    return (item for item in iterable if function(item))


@rule("builtins.reversed")
def _reversed(sequence: Iterable[object]) -> Iterator[object]:
    return iter(list(sequence)[::-1])


@rule("builtins.divmod")
def _divmod(a: float, b: float) -> tuple[object, object]:
    return a // b, a % b


@rule("builtins.pow")
def _pow(base: float, exp: float, mod: int | None = None) -> object:
    return base**exp if mod is None else base**exp % mod


@rule("builtins.set.union", "builtins.frozenset.union")
def union(members: Iterable[object], *others: Iterable[object]) -> set[object]:
    return {*members, *[x for other in others for x in other]}


@rule("builtins.set.intersection", "builtins.frozenset.intersection")
def intersection(members: Any, *others: Any) -> set[object]:
    for other in others:
        allowed = set(other)
        members = [x for x in members if x in allowed]
    return set(members)


@rule("builtins.set.difference", "builtins.frozenset.difference")
def difference(members: Any, *others: Any) -> set[object]:
    for other in others:
        unwanted = set(other)
        members = [x for x in members if x not in unwanted]
    return set(members)


@rule("builtins.set.issubset", "builtins.frozenset.issubset")
def is_subset(members: object, other: object) -> bool:
    return not difference(members, other)


@rule("builtins.set.issuperset", "builtins.frozenset.issuperset")
def is_superset(members: object, other: object) -> bool:
    return not difference(other, members)


@rule("builtins.set.isdisjoint", "builtins.frozenset.isdisjoint")
def _is_disjoint(members: object, other: object) -> bool:
    return not intersection(members, other)


def of_collections(name: str, a: Any, b: Any) -> object:
    """An operator on two sets, or on two dicts."""
    if name == "ne":
        return not a == b  # noqa: SIM201 - this is !=
    if isinstance(a, Mapping):
        if name == "or":
            return {**a, **b}
        if name == "eq":
            return len(a) == len(b) and all(key in b and b[key] == value for key, value in a.items())
    elif name in _ON_SETS:
        return _ON_SETS[name](a, b)
    raise TypeError(f"unsupported operand types for {name}")


_ON_SETS: dict[str, Callable[[Any, Any], object]] = {
    "or": union,
    "and": intersection,
    "sub": difference,
    "xor": lambda a, b: union(difference(a, b), difference(b, a)),
    "le": is_subset,
    "ge": is_superset,
    "lt": lambda a, b: is_subset(a, b) and not is_subset(b, a),
    "gt": lambda a, b: is_subset(b, a) and not is_subset(a, b),
    "eq": lambda a, b: is_subset(a, b) and is_subset(b, a),
}


def by_methods(
    name: str, a: Any, b: object, forward: Callable[..., object] | None, mirrored: Callable[..., object] | None
) -> object:
    """An operator that a class defines in Python."""
    result = NotImplemented if forward is None else forward(a, b)
    if result is NotImplemented and mirrored is not None:
        result = mirrored(b, a)
    if result is not NotImplemented:
        return result
    if name in ("eq", "ne"):
        return (a is b) == (name == "eq")
    raise TypeError(f"unsupported operand types for {name}")


def ordered(comparison: Callable[[object, object], object], a: Sequence[object], b: Sequence[object]) -> Any:
    """`<` and its kin on two sequences: the first items that differ decide, or else the lengths."""
    for x, y in zip(a, b, strict=False):
        if x != y:
            return comparison(x, y)
    return comparison(len(a), len(b))


def are_equal(a: Sequence[object], b: Sequence[object]) -> bool:
    """`==` on two sequences."""
    return len(a) == len(b) and all(x == y for x, y in zip(a, b, strict=False))


def index(sequence: Iterable[object], value: Any) -> int:
    """`sequence.index(value)`."""
    for place, item in enumerate(sequence):
        if item == value:
            return place
    raise ValueError("a value is not in its list")


def count(sequence: Iterable[object], value: Any) -> int:
    """`sequence.count(value)`."""
    return sum(1 for item in sequence if item == value)


def has(iterable: Iterable[Any], value: Any) -> bool:
    """`value in iterable`."""
    return any(item == value for item in iterable)


def keyed(iterable: Iterable[object], key: Callable[..., object] | None) -> list[tuple[object, object]]:
    """Each item behind its key, for `sorted`, `max` and `min`."""
    return [(item if key is None else key(item), item) for item in iterable]


def best(pairs: Iterable[tuple[object, object]], beats: Callable[[object, object], object]) -> object:
    """The first item whose key no later one beats."""
    best_key = best_item = _NOTHING
    for key, item in pairs:
        if best_key is _NOTHING or beats(key, best_key):
            best_key, best_item = key, item
    return best_item


def first(iterator: Iterator[object], *default: object) -> Any:
    """`next`."""
    for item in iterator:
        return item
    if default:
        return default[0]
    raise StopIteration


def pulled(iterator: Iterator[object]) -> Iterator[object]:
    """For a class that has `__next__`."""
    while True:
        try:
            item = iterator.__next__()
        except StopIteration:
            return
        yield item


def pairs_in(other: Any) -> Any:
    """What `dict.update` takes."""
    if isinstance(other, dict):
        return other.items()
    return [(key, other[key]) for key in other.keys()] if hasattr(other, "keys") else other  # noqa: SIM118


def as_pair(pair: Iterable[object]) -> tuple[Any, Any]:
    """Raises unless it has two items."""
    key, value = pair
    return key, value


def pairs_without(pairs: Iterable[Sequence[object]], key: Any) -> list[object]:
    return [pair for pair in pairs if pair[0] != key]


def count_into(counter: dict[object, int], items: Iterable[object]) -> None:
    """What `Counter.update` does."""
    for item in items:
        counter[item] = counter.get(item, 0) + 1


def in_range(numbers: range, x: float) -> bool:
    """`x in numbers`, without a loop."""
    if not numbers:
        return False
    return bool(
        min(numbers[0], numbers[-1]) <= x <= max(numbers[0], numbers[-1]) and (x - numbers[0]) % numbers.step == 0
    )


def other_member(kind: Any, value: Any) -> object:
    """For a value that no member of an enum has."""
    found = kind._missing_(value)
    if found is None:
        raise ValueError(f"a value is not a valid {kind.__name__}")
    return found


def is_integer(x: float) -> bool:
    return bool(x % 1 == 0)


def is_close(a: float, b: float, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    if math.isinf(a) or math.isinf(b):
        return bool(a == b)
    return bool(abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


class ManagedGenerator:
    """What a function that is decorated with `contextlib.contextmanager` gives. `resume` runs it to its next stop."""

    def __init__(self, resume: Callable[..., object]) -> None:
        self.resume = resume

    def __enter__(self) -> Any:
        return self.resume()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        try:
            self.resume(error)
        except StopIteration:
            return error is not None
        raise RuntimeError("generator didn't stop")


def deep_copy(x: Any) -> object:
    """`copy.deepcopy`, for what holds data."""
    if isinstance(x, tuple):
        return tuple.__new__(type(x), [copy.deepcopy(item) for item in x])
    twin = copy.copy(x)
    if isinstance(x, list):
        twin[:] = [copy.deepcopy(item) for item in x]
    elif isinstance(x, dict):
        twin.update({key: copy.deepcopy(value) for key, value in x.items()})
    elif hasattr(x, "__dict__") and not hasattr(x, "__array__"):
        for name, value in vars(x).items():
            object.__setattr__(twin, name, copy.deepcopy(value))
    return twin
