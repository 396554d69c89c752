"""Runs both sides of a branch once, and merges what they have made and changed."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, cast

from onnxhub.errors import UnsupportedError
from onnxhub.trace.flow.conditions import ALWAYS, Condition, telling_apart
from onnxhub.trace.flow.heap import State, state_of
from onnxhub.trace.flow.state import DeadEnd, Path, refuse, running
from onnxhub.trace.values.choices import ABSENT, Case, Choice, narrowed, one_of, select
from onnxhub.trace.values.entries import Entry, in_order, maybe, present, split_log, with_log
from onnxhub.trace.values.symbolic import Mutable
from onnxhub.trace.values.unknown import unknown

MOST_CASES = 2048


def joined(paths: Sequence[Path]) -> Path:
    """One path for all rows of several. The latest share the most, so they are merged first."""
    *others, path = paths
    for earlier in reversed(others):
        path = _joined(earlier, path)
    return path


def _joined(first: Path, second: Path) -> Path:
    """One path for the rows of two, with their heaps and their stacks merged."""
    condition = telling_apart(first.reach, second.reach)
    version = running().heap.merged(first.version, second.version, functools.partial(merged_state, condition))
    stack = tuple(select(condition, a, b) for a, b in zip(first.stack, second.stack, strict=True))
    return Path(first.reach | second.reach, version, stack, first.is_raising and second.is_raising)


def split(branches: Iterable[tuple[Condition, Callable[[], object]]]) -> object:
    """Each row runs the first branch whose condition holds for it. Gives their results as one value."""
    trace = running()
    rest, version, ends = trace.reach, trace.heap.seal(), []
    for condition, run in branches:
        if not rest.meets(condition):
            continue
        trace.resume(Path(rest & condition, version, ()))
        rest &= ~condition
        with contextlib.suppress(DeadEnd):
            result = run()
            ends.append(trace.path(result))
    if not ends:
        raise DeadEnd
    end = joined(ends)
    trace.resume(end)
    return end.stack[0]


def branch(condition: Condition, then: Callable[[], object], otherwise: Callable[[], object] = lambda: None) -> Any:
    """`then() if condition else otherwise()`, with each side run once for its rows."""
    if condition.is_constant:
        return then() if condition is ALWAYS else otherwise()
    return split([(condition, then), (ALWAYS, otherwise)])


def for_each_case(x: object, function: Callable[[Any], object]) -> object:
    """`function(x)`, once for each alternative if it has several."""
    x = narrowed(x)
    if not isinstance(x, Choice):
        return function(x)
    if len(x.cases) > MOST_CASES:
        refuse(f"a variable may be one of over {MOST_CASES:,} objects: keep numbers or strings in its place")
    return split((case.condition, functools.partial(function, case.value)) for case in x.cases.values())


def by_value(x: object) -> Any:
    """For an operation that only reads: containers or tables of one shape, merged into a new one."""
    x = narrowed(x)
    if not isinstance(x, Choice):
        return x
    heap = running().heap
    groups: dict[Hashable, Case] = {}
    for kind, (condition, value) in x.cases.items():
        value = heap.current(value)
        key = _shape_of(value) or kind
        if key in groups:
            with contextlib.suppress(UnsupportedError):
                value = _blended(condition, value, groups[key].value)
                condition |= groups.pop(key).condition
        groups[kind if key in groups else key] = Case(condition, value)
    return one_of(groups.values()) if len(groups) < len(x.cases) else x


def _shape_of(x: object) -> Hashable | None:
    """Equal for two objects whose contents may be merged. None for one whose identity matters."""
    if type(x) in (list, dict, set) or isinstance(x, Mutable):
        return cast(Hashable, type(x))
    return None


def _blended(condition: Condition, chosen: object, other: Any) -> object:
    """A new object with the merged contents of two."""
    if isinstance(chosen, Mutable):
        return chosen.blended(condition, other)
    return running().heap.adopt(merged_state(condition, chosen, state_of(chosen), state_of(other)))


def merged_state(condition: Condition, holder: object, chosen: State, other: State) -> State:
    """An object's contents: the first where the condition holds, and else the second."""
    if isinstance(chosen, list):
        return _merged_entries(condition, chosen, other)
    if isinstance(chosen, set):
        return _merged_set(condition, chosen, other)
    if isinstance(holder, dict):
        return _merged_dict(condition, chosen, other)
    if isinstance(holder, Mutable):
        return _merged_data(condition, holder, chosen, other)
    return {name: select(condition, chosen.get(name, ABSENT), other.get(name, ABSENT)) for name in chosen | other}


def _merged_entries(condition: Condition, chosen: Sequence[object], other: Sequence[object]) -> list[object]:
    """Items are paired from the start. Those that are left over belong to one side's rows only."""
    paired = []
    for a, b in zip(chosen, other, strict=False):
        if a is not b and (isinstance(a, Entry) or isinstance(b, Entry)):
            break
        paired.append(select(condition, a, b))
    return [*paired, *maybe(condition, chosen[len(paired) :]), *maybe(~condition, other[len(paired) :])]


def _merged_set(condition: Condition, chosen: set[object], other: set[object]) -> State:
    """The members of both stay plain, and the others go into the log."""
    (first, first_log), (second, second_log) = split_log(chosen), split_log(other)
    only_first, only_second = maybe(condition, in_order(first - second)), maybe(~condition, in_order(second - first))
    return with_log(first & second, [*only_first, *only_second, *_merged_log(condition, first_log, second_log)])


def _merged_dict(condition: Condition, chosen: dict[object, object], other: dict[object, object]) -> State:
    """Keys stay plain as far as both have the same, in the same order. The others go into the log."""
    (first, first_log), (second, second_log) = split_log(chosen), split_log(other)
    shared = {}
    for (key, a), (other_key, b) in zip(first.items(), second.items(), strict=False):
        if key != other_key:
            break
        shared[key] = select(condition, a, b)
    first_log = (*list(first.items())[len(shared) :], *first_log)
    second_log = (*list(second.items())[len(shared) :], *second_log)
    return with_log(shared, _merged_log(condition, first_log, second_log))


def _merged_log(condition: Condition, chosen: Sequence[object], other: Sequence[object]) -> list[object]:
    """Entries are not paired here, so that a constant key stays one."""
    shared = next((n for n, (a, b) in enumerate(zip(chosen, other, strict=False)) if a is not b), None)
    if shared is None:
        shared = min(len(chosen), len(other))
    return [*chosen[:shared], *maybe(condition, chosen[shared:]), *maybe(~condition, other[shared:])]


def _merged_data(condition: Condition, holder: Mutable, chosen: State, other: State) -> State:
    """For an array or a frame. One that cannot be merged becomes unknown."""
    first, second = holder.copy(), holder.copy()
    vars(first).update(chosen)
    vars(second).update(other)
    try:
        return dict(vars(first.blended(condition, second)))
    except UnsupportedError as error:
        running().heap.replace(holder, unknown(str(error)))
        return chosen


def items_of(container: object) -> list[object]:
    """The entries of a list or a tuple, as the running path reads them."""
    return present(running().heap.current(container))
