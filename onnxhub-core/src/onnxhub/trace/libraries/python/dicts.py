"""Dicts, whose keys and values may depend on the data. `values/entries.py` says how they are held."""

from __future__ import annotations

import collections
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from onnxhub.columns import lists as ragged
from onnxhub.trace.flow.conditions import ALWAYS, NEVER, Condition
from onnxhub.trace.flow.heap import set_state
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.attributes import of_class
from onnxhub.trace.interpreter.calls import call, truth
from onnxhub.trace.interpreter.loops import for_each
from onnxhub.trace.libraries.python import in_python, lists
from onnxhub.trace.libraries.python.keys import is_found, place_among, value_at
from onnxhub.trace.libraries.python.operands import equal, own, raise_where, reading, writing
from onnxhub.trace.libraries.python.ordering import equality_codes
from onnxhub.trace.rules import F, rule
from onnxhub.trace.values.choices import ABSENT, select
from onnxhub.trace.values.entries import (
    EachRow,
    Maybe,
    Run,
    are_plain,
    condition_of,
    content_of,
    maybe,
    present,
    split_log,
    with_log,
)
from onnxhub.trace.values.lists import Flat, flattened, home_of
from onnxhub.trace.values.merging import branch
from onnxhub.trace.values.scalars import length
from onnxhub.trace.values.symbolic import mixes_rows

_MOST_STORED = 4096


def method(*names: str) -> Callable[[F], F]:
    """Registers a raw rule for methods of `dict` and `OrderedDict`."""
    kinds = ("builtins.dict", "collections.OrderedDict")
    return rule(*(f"{kind}.{name}" for kind in kinds for name in names), raw=True, always=True)


def is_in(key: Any, container: Any) -> bool:
    """For a constant key."""
    try:
        kind = dict if isinstance(container, dict) else type(container)
        return kind.__contains__(container, key)
    except TypeError as error:
        throw(error)


def looked_up(mapping: dict[object, object], key: object) -> tuple[Condition, object]:
    """Where the dict has the key, and there its value."""
    plain, log = split_log(mapping)
    if holds_symbolic(key):
        place = place_among(key, list(plain))
        found, value = is_found(place), value_at(place, list(plain.values()))
    elif is_in(key, plain):
        return ALWAYS, dict.__getitem__(plain, key)
    else:
        found, value = NEVER, None
    for entry in present(log):
        hit, new = _in_entry(entry, key)
        value = new if found is NEVER else select(hit, new, value)
        found |= hit
    return found, value


def _in_entry(entry: Any, key: Any) -> tuple[Condition, Any]:
    """Where an entry of the log has the key, and there its value."""
    if isinstance(entry, Maybe):
        hit, value = _in_entry(entry.entry, key)
        return hit & entry.condition, value
    if isinstance(entry, Run):
        hit, last = lists.matching(entry, key, operator.itemgetter(0))
        return hit, last()[1]
    return equal(entry[0], key), entry[1]


def item(mapping: dict[Any, Any], key: object) -> Any:
    """`mapping[key]`. Where the key is lacking, `__missing__` answers or the row raises."""
    found, value = looked_up(mapping, key)
    missing = of_class(type(mapping), "__missing__")
    if missing is not ABSENT:
        return branch(found, lambda: value, lambda: call(missing, mapping, key))
    if found is NEVER and not holds_symbolic(key):
        throw(KeyError(key))
    raise_where(~found, KeyError, "a value is no key of its dict")
    return value


@rule("collections.defaultdict.__missing__", raw=True, always=True)
def _default(mapping: Any, key: Any) -> object:
    value = call(mapping.default_factory or throw(KeyError(key)))
    # A later call would get the same from the factory, so this is no state that matters.
    if running().heap.is_new(mapping) or isinstance(value, list | dict | set):
        store(mapping, key, value)
    return value


@method("__setitem__")
@writing
def store(mapping: dict[object, object], key: object, value: object) -> None:
    heap = running().heap
    plain, log = split_log(mapping)
    is_new = ALWAYS
    if holds_symbolic(key):
        if len(plain) > _MOST_STORED:
            refuse(f"it stores by its data into a dict of over {_MOST_STORED:,} keys: store into a new dict")
        place = place_among(key, list(plain))
        hits = (truth(call(operator.eq, place, at)) for at in range(len(plain)))
        plain = {name: select(hit, value, old) for hit, (name, old) in zip(hits, plain.items(), strict=True)}
        is_new = ~is_found(place) if running().reach.meets(~is_found(place)) else NEVER
    elif is_in(key, plain) or not log:
        # A subclass's own method is what has brought us here.
        base = collections.OrderedDict if isinstance(mapping, collections.OrderedDict) else dict
        base.__setitem__(heap.writable(mapping), key, value)
        return
    set_state(heap.writable(mapping), with_log(plain, (*log, *maybe(is_new, [(key, value)]))))


def pairs_of(mapping: dict[object, object]) -> list[object]:
    """The entries of `list(mapping.items())`."""
    plain, log = split_log(mapping)
    return [*plain.items(), *without_repeats(present(log), has_values=True)]


def without_repeats(entries: Sequence[object], *, has_values: bool) -> list[object]:
    """Each key where it first stands. With `has_values` the entries are pairs, and a key gets its last value."""
    if any(isinstance(entry, EachRow) for entry in entries):
        mixes_rows("a set or a dict of all rows")
    if any(not are_plain([content_of(entry)]) for entry in entries):
        return _distinct_items(flattened(entries, home_of(entries)), has_values)
    kept: list[list[Any]] = []
    for entry in entries:
        is_there, inner = condition_of(entry), content_of(entry)
        key, value = inner if has_values else (inner, None)
        is_new = is_there
        for earlier in kept:
            if (hit := earlier[0] & is_there & equal(earlier[1], key)) is not NEVER:
                earlier[2] = select(hit, value, earlier[2])
                is_new &= ~hit
        kept.append([is_new, key, value])
    if has_values:
        return present(x for holds, key, value in kept for x in maybe(holds, [(key, value)]))
    return present(x for holds, key, _ in kept for x in maybe(holds, [key]))


def _distinct_items(flat: Flat, has_values: bool) -> list[object]:
    """`without_repeats`, for a list whose length depends on the data."""
    op, owners = running().op, flat.lanes.owners
    key = flat.item[0] if has_values else flat.item
    firsts = ragged.first_equals(equality_codes(key, flat.lanes), owners)
    places = ragged.places_in(owners)
    if has_values:
        last = Flat(flat.lanes, flat.item[1]).at(ragged.folded(places, places, firsts, "max"), flat.lanes)
        flat = Flat(flat.lanes, (flat.item[0], last))
    return flat.where(op.Equal(firsts, places)).as_list()


@method("get")
@reading()
def _get(mapping: dict[object, object], key: object, default: object = None) -> object:
    found, value = looked_up(mapping, key)
    return select(found, value, default)


@method("setdefault")
@writing
def _set_default(mapping: dict[object, object], key: object, default: object = None) -> object:
    found, value = looked_up(mapping, key)
    branch(~found, lambda: store(mapping, key, default))
    return select(found, value, default)


@method("pop", "__delitem__")
@writing
def pop(mapping: dict[object, object], key: object, *default: object) -> Any:
    found, value = looked_up(mapping, key)
    if not default:
        raise_where(~found, KeyError, "a value is no key of its dict")
    plain, log = split_log(mapping)
    if not holds_symbolic(key) and (not log or key in plain):
        set_state(running().heap.writable(mapping), with_log({k: v for k, v in plain.items() if k != key}, log))
    else:
        others = running().interpret(in_python.pairs_without, (own(pairs_of(mapping)), key), {})
        set_state(running().heap.writable(mapping), with_log({}, others))
    return select(found, value, default[0]) if default else value


@method("update", "__init__")
@writing
def update(mapping: dict[object, object], other: object = (), /, **more: object) -> None:
    def add(pair: object) -> None:
        if not isinstance(pair, tuple):
            pair = call(in_python.as_pair, pair)
        store(mapping, *pair)

    for_each(call(in_python.pairs_in, other), add)
    for key, value in more.items():
        store(mapping, key, value)


@rule("builtins.dict", raw=True, always=True)
def _dict(*other: object, **more: object) -> object:
    if len(other) == 1 and type(plain := running().heap.current(other[0])) is dict:
        made, other = own(dict(plain)), ()
    else:
        made = own({})
    update(made, *other, **more)
    return made


@rule("collections.OrderedDict", raw=True)
def _ordered_dict(*other: object, **more: object) -> object:
    made: dict[object, object] = own(collections.OrderedDict())
    update(made, *other, **more)
    return made


@rule("builtins.dict.fromkeys", raw=True)
def _from_keys(iterable: object, value: object = None) -> object:
    made: dict[object, object] = own({})
    for_each(iterable, lambda key: store(made, key, value))
    return made


@method("copy")
@reading()
def _copy(mapping: dict[object, object]) -> object:
    return own(mapping.copy())


@method("clear")
@writing
def _clear(mapping: dict[object, object]) -> None:
    set_state(running().heap.writable(mapping), {})


@rule("collections._count_elements", raw=True, always=True)
def _count(counter: dict[object, object], iterable: object) -> None:
    entries = lists.entries_of(iterable)
    if counter or not any(isinstance(entry, Run) for entry in entries):
        running().interpret(in_python.count_into, (counter, own(entries)), {})
        return
    flat = flattened(entries, home_of(entries))
    op, owners = running().op, flat.lanes.owners
    firsts = ragged.first_equals(equality_codes(flat.item, flat.lanes), owners)
    counts = op.Gather(ragged.totals(op.constant(1, np.int64), firsts, op.size(firsts, 0)), firsts)
    pairs = Run(flat.lanes, ((flat.item, length(counts, flat.lanes)),))
    set_state(running().heap.writable(counter), with_log({}, [pairs]))
