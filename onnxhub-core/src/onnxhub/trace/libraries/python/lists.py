"""Lists and tuples, whose items, places and lengths may depend on the data."""

from __future__ import annotations

import collections
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from onnxhub.columns.lists import folded, places_in
from onnxhub.ir import Value
from onnxhub.trace.flow.conditions import ALWAYS, NEVER, Condition
from onnxhub.trace.flow.heap import set_state
from onnxhub.trace.flow.lanes import Lanes, innermost
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.calls import call, on_constants, truth
from onnxhub.trace.interpreter.iterators import Cursor
from onnxhub.trace.interpreter.loops import for_each
from onnxhub.trace.libraries.python import in_python, numbers
from onnxhub.trace.libraries.python.classes import class_of, has_noted_tuples, note_class
from onnxhub.trace.libraries.python.keys import is_found, place_among
from onnxhub.trace.libraries.python.operands import equal, own, raise_where, reading, unsupported
from onnxhub.trace.rules import rule
from onnxhub.trace.values import scalars
from onnxhub.trace.values.choices import Choice, select
from onnxhub.trace.values.entries import EachRow, Maybe, Run, are_plain, present
from onnxhub.trace.values.lists import Flat, count_of, flattened, home_of, item_at
from onnxhub.trace.values.scalars import Number, Scalar, as_scalar, truth_value
from onnxhub.trace.values.symbolic import RowLabel, Rows, Symbolic, mixes_rows
from onnxhub.trace.values.unknown import Unknown

SEQUENCES = (list, tuple, collections.deque)


@rule("builtins.list", raw=True, always=True)
@reading()
def as_list(iterable: Any = ()) -> Any:
    if type(iterable) in SEQUENCES:
        return own(present(iterable))
    iterator = call(iter, iterable)
    if isinstance(iterator, Cursor) and iterator is not iterable and isinstance(iterator.source, list):
        return own(present(iterator.source[iterator.index :]))
    made: list[object] = own([])
    for_each(iterator, lambda item: running().heap.touch(made).append(item))
    return made


def entries_of(iterable: object) -> list[Any]:
    """For an iterable that is no choice of several."""
    made = running().heap.current(as_list(iterable))
    if isinstance(made, Choice):
        return entries_of(made)
    if isinstance(made, Unknown):
        made.refuse()
    return present(made)


@rule("builtins.tuple", raw=True)
def _as_tuple(iterable: object = ()) -> object:
    return _tuple_of(entries_of(iterable))


def _tuple_of(entries: list[object]) -> object:
    """One whose length depends on the data is held as a list, and noted."""
    if are_plain(entries):
        return tuple(entries)
    return note_class(own(entries), tuple)


def _are_alike(a: object, b: object) -> bool:
    """Whether both are lists, both tuples or both ranges."""
    if not isinstance(a, list | tuple | range) or not isinstance(b, list | tuple | range):
        return False
    kinds = [next(kind for kind in (tuple, range, object) if issubclass(class_of(x), kind)) for x in (a, b)]
    if kinds[0] is kinds[1]:
        return True
    listed = a if kinds[0] is object else b
    # A copy that a branch or a loop has made of a noted list is not noted.
    if object in kinds and has_noted_tuples() and not are_plain(listed):
        refuse("it compares or joins tuples whose length depends on the data: use lists")
    return False


def is_tuple(x: object) -> bool:
    """Whether it is one in the user's code."""
    return issubclass(class_of(x), tuple)


@rule("builtins.tuple.__new__", raw=True)
def _new_tuple(kind: type[tuple[object, ...]], iterable: object = ()) -> object:
    entries = entries_of(iterable)
    if not are_plain(entries):
        refuse("a tuple's length cannot depend on the data")
    return tuple.__new__(kind, entries)


def length(entries: Sequence[Any]) -> Any:
    """`len` of the list that has these entries."""
    if len(entries) == 1 and isinstance(entries[0], EachRow):
        return Rows(as_scalar(scalars.number(running().rows.example(), running().rows)))
    home = home_of(entries)
    return scalars.length(count_of(entries, home), home)


def has_items(entries: Sequence[Any]) -> Condition:
    """Where the list that has these entries is not empty."""
    if not all(isinstance(entry, Maybe | Run) for entry in entries):
        return ALWAYS
    found = NEVER
    for entry in entries:
        is_single = isinstance(entry, Maybe) and are_plain([entry.entry])
        found |= entry.condition if is_single else truth(call(operator.gt, length([entry]), 0))
    return found


def checked_place(index: object, size: object, what: str = "list") -> tuple[Value, Lanes]:
    """An index as a place from 0 up. One that is out of range raises."""
    trace, op = running(), running().op
    if not isinstance(index, Number | int | np.integer):
        unsupported(operator.getitem, [0], index)
    lanes, (place, count) = scalars.on_same_lanes(numbers.as_index(as_scalar(index)), size)
    raise_where(trace.test((place >= count) | (place < -count), lanes), IndexError, f"a {what} index is out of range")
    return op.Where(place < 0, place + count, place), lanes


def item(sequence: Any, key: Any) -> Any:
    """`sequence[key]`, for an index or a slice."""
    entries = present(sequence)
    if isinstance(key, slice):
        return _sliced(sequence, entries, key)
    if isinstance(key, RowLabel) and len(entries) == 1 and isinstance(entries[0], EachRow):
        return entries[0].item
    if isinstance(key, Symbolic) and not isinstance(key, Scalar):
        key = call(operator.index, key)
    if any(isinstance(entry, EachRow) for entry in entries):
        mixes_rows("picking some rows")
    if isinstance(key, int | np.integer) and are_plain(entries[: key + 1] if key >= 0 else entries[key:]):
        if not -len(entries) <= key < len(entries):
            throw(IndexError("list index out of range"))
        return entries[key]
    place, lanes = checked_place(key, length(entries))
    return item_at(entries, place, lanes)


def slice_bounds(key: slice, size: object, lanes: Lanes) -> tuple[Value, Value, int]:
    """The first place, the number of items, and the step."""
    op, step = running().op, 1 if key.step is None else key.step
    if not isinstance(step, int) or not step:
        refuse("the step of a slice must be a constant")
    count = as_scalar(size).on(lanes)
    low, high = (op.constant(0), count) if step > 0 else (op.constant(-1), count - 1)

    def bound(given: object, default: Value) -> Value:
        if given is None:
            return default
        place = numbers.as_index(as_scalar(given)).on(lanes)
        return op.Min(op.Max(op.Where(place < 0, place + count, place), low), high)

    first, last = (low, high) if step > 0 else (high, low)
    start, stop = bound(key.start, first), bound(key.stop, last)
    span = stop - start if step > 0 else start - stop
    return start, op.Max(span + (abs(step) - 1), 0) / abs(step), step


def lanes_of_slice(key: slice) -> list[Lanes]:
    """Those of the bounds that are data."""
    return [x.lanes for x in (key.start, key.stop) if isinstance(x, Scalar)]


def _sliced(sequence: Sequence[object], entries: list[object], key: slice) -> object:
    """`sequence[key]`, whose length depends on the data if its bounds or the sequence's do."""
    is_whole = key.start is key.stop is key.step is None
    if is_whole or (are_plain(entries) and not holds_symbolic(key)):
        if is_tuple(sequence):
            return _tuple_of(entries[key])
        return own(entries[key])
    home = innermost([home_of(entries), *lanes_of_slice(key)])
    start, count, step = slice_bounds(key, length(entries), home)
    lanes = home.repeated(count)
    part = Flat(lanes, item_at(entries, lanes.brought(start, home) + lanes.ranks * step, lanes)).as_list()
    return _tuple_of(part) if is_tuple(sequence) else part


def store(sequence: Any, key: Any, value: Any) -> None:
    """`sequence[key] = value`. At an index that is data, each item becomes a choice between old and new."""
    heap = running().heap
    if isinstance(key, int | np.integer) and are_plain(sequence[: key + 1] if key >= 0 else sequence[key:]):
        if not -len(sequence) <= key < len(sequence):
            throw(IndexError("list assignment index out of range"))
        heap.writable(sequence)[key] = value
        return
    entries = present(sequence)
    if isinstance(key, slice):
        if key.step is not None:
            refuse("a store into a slice can be traced only without a step")
        before = item(entries, slice(key.start or 0))
        after = [] if key.stop is None else item(entries, slice(key.stop, None))
        rewrite(sequence, [*before, *entries_of(value), *after])
        return
    if isinstance(key, RowLabel) and len(entries) == 1 and isinstance(entries[0], EachRow):
        refuse("it stores into a list at the number of a row: append to the list instead")
    place, lanes = checked_place(key, length(entries))
    op, trace = place.op, running()
    if are_plain(entries):
        hits = (trace.test(op.Equal(place, at), lanes) for at in range(len(entries)))
        rewrite(sequence, [select(hit, value, old) for hit, old in zip(hits, entries, strict=True)])
        return
    flat = flattened(entries, lanes)
    is_hit = trace.test(op.Equal(flat.lanes.ranks, flat.lanes.brought(place, lanes)), flat.lanes)
    rewrite(sequence, Flat(flat.lanes, select(is_hit, value, flat.item)).as_list())


def rewrite(sequence: Sequence[object], entries: Sequence[object]) -> None:
    """Gives a list these entries, on the running path."""
    set_state(running().heap.writable(sequence), list(entries))


def contains(sequence: Sequence[object], x: object) -> Condition:
    """Where `x in sequence` holds. All constants together are one lookup."""
    entries = present(sequence)
    constants = [entry for entry in entries if not holds_symbolic(entry)]
    found = is_found(place_among(x, constants)) if constants else NEVER
    for entry in entries:
        if isinstance(entry, Maybe):
            found |= entry.condition & contains([entry.entry], x)
        elif isinstance(entry, Run):
            found |= matching(entry, x, lambda item: item)[0]
        elif isinstance(entry, EachRow):
            mixes_rows("looking for a value among all rows")
        elif holds_symbolic(entry):
            found |= equal(entry, x)
    return found


def matching(run: Run, x: object, key: Callable[[Any], object]) -> tuple[Condition, Callable[[], Any]]:
    """Where some item's key equals `x`, and what gives the last such item."""
    trace = running()
    home = innermost([home_of([run]), *_lanes_in(x)])
    flat = flattened([run], home)
    op, holds = trace.op, equal(key(flat.item), x).on(flat.lanes, trace.op)

    def last() -> Any:
        places = op.Where(holds, places_in(flat.lanes.owners), -1)
        return flat.at(folded(op.full([home.count], -1, np.int64), places, flat.lanes.owners, "max"), home)

    return trace.test(flat.lanes.totals(holds) > 0, home), last


def _lanes_in(x: object) -> list[Lanes]:
    if isinstance(x, Choice):
        return [lanes for case in x.cases.values() for lanes in (case.condition.lanes, *_lanes_in(case.value)) if lanes]
    if isinstance(x, tuple):
        return [lanes for part in x for lanes in _lanes_in(part)]
    return [x.lanes] if isinstance(x, Scalar) else []


def binary(name: str, a: Any, b: Any) -> object:
    """An operator, of which an operand is a list or a tuple."""
    if name == "mul":
        sequence, times = (a, b) if isinstance(a, list | tuple) else (b, a)
        return _repeated(sequence, times)
    are_alike = _are_alike(a, b)
    if not are_alike and name in ("eq", "ne"):
        return name == "ne"
    if not are_alike or name not in ("add", "eq", "ne", "lt", "le", "gt", "ge"):
        unsupported(getattr(operator, f"__{name}__"), a, b)
    if name == "add":
        entries = [*present(a), *present(b)]
        return _tuple_of(entries) if is_tuple(a) else own(entries)
    if not holds_symbolic((a, b)):
        return on_constants(getattr(operator, name), (a, b), {})
    if name not in ("eq", "ne"):
        return running().interpret(in_python.ordered, (getattr(operator, name), a, b), {})
    first, second = present(a), present(b)
    if are_plain(first) and are_plain(second):
        same = ALWAYS if len(first) == len(second) else NEVER
        for x, y in zip(first, second, strict=False):
            if same is not NEVER:
                same = same & equal(x, y)
    else:
        same = truth(running().interpret(in_python.are_equal, (a, b), {}))
    return truth_value(same if name == "eq" else ~same)


def _repeated(sequence: Any, times: object) -> object:
    """`sequence * times`."""
    entries = present(sequence)
    if isinstance(times, Rows) and len(entries) == 1 and are_plain(entries):
        return own([EachRow(entries[0])])
    if isinstance(times, int | np.integer):
        if isinstance(sequence, list):
            return own(entries * times)
        return sequence * times
    if not isinstance(times, Number) or not are_plain(entries):
        unsupported(operator.mul, sequence, times)
    return own([Run(counted_lanes(numbers.as_index(times)), tuple(entries))])


MOST_ITEMS = 1_000_000


def counted_lanes(count: Number) -> Lanes:
    """So many lanes for each of the count's, or none for a negative one. Rows that do not get here have none."""
    trace, op = running(), count.value.op
    lanes = innermost([count.lanes, trace.reach.lanes or count.lanes])
    value = op.Max(count.on(lanes), 0)
    trace.fail_where(trace.test(value > MOST_ITEMS, lanes), f"a list or a range has over {MOST_ITEMS:,} items")
    is_wanted = trace.reach.on(lanes, op) & (value <= MOST_ITEMS)
    return lanes.repeated(op.Where(is_wanted, value, 0))


@rule("builtins.range")
def _range(*bounds: object) -> object:
    is_from_zero = len(bounds) == 1 or (len(bounds) == 2 and isinstance(bounds[0], int) and not bounds[0])
    if is_from_zero and isinstance(bounds[-1], Rows):
        return own([EachRow(RowLabel())])
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if not isinstance(step, int) or not step or not all(map(numbers.is_number, (start, stop))):
        refuse("a range can be traced over numbers of one row, with a constant step")
    start, stop = (numbers.as_index(as_scalar(x)) for x in (start, stop))
    span = numbers.arithmetic("sub", *((stop, start) if step > 0 else (start, stop)))
    lanes = counted_lanes(numbers.arithmetic("floordiv", numbers.arithmetic("add", span, abs(step) - 1), abs(step)))
    bound = min(max(start.bound, stop.bound), start.bound + MOST_ITEMS * abs(step))
    item = scalars.number(start.on(lanes) + lanes.ranks * step, lanes, bound=bound)
    return note_class(Flat(lanes, item).as_list(), range)
