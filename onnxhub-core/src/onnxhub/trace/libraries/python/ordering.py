"""`sorted`, `max` and `min`, where the data decides the order."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from onnxhub.columns import lists as ragged
from onnxhub.ir import Value
from onnxhub.trace.flow.lanes import Lanes, innermost
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.calls import call, truth
from onnxhub.trace.libraries.python import in_python, lists
from onnxhub.trace.libraries.python.operands import own, raise_where
from onnxhub.trace.rules import rule
from onnxhub.trace.values.cells import column_of, is_gap
from onnxhub.trace.values.choices import Choice, narrowed
from onnxhub.trace.values.entries import EachRow, Run, are_plain, condition_of, content_of, maybe
from onnxhub.trace.values.lists import Flat, flattened, home_of
from onnxhub.trace.values.merging import branch
from onnxhub.trace.values.scalars import Number, scalar_kind
from onnxhub.trace.values.symbolic import mixes_rows


def codes_of(key: object, lanes: Lanes) -> Value:
    """int64 codes for each lane, that compare as the keys do."""
    key = narrowed(key)
    if isinstance(key, tuple) or (isinstance(key, list) and key and are_plain(key)):
        return functools.reduce(ragged.pair_codes, [codes_of(part, lanes) for part in key])
    if isinstance(key, Choice):
        key = _without_gaps(key, lanes)
    if scalar_kind(key) is None:
        refuse("it sorts or tells apart items that are not all numbers, all strings or tuples of those")
    values = column_of(key, lanes).read()
    if values.dtype.kind == "f":
        _fail_for_nan(values, lanes)
        values = values.op.Where(values.op.IsNaN(values), 0, values)
    if values.dtype.kind in "biu":
        values = values.astype(np.int64)
    return ragged.order_codes(values)


def _without_gaps(key: Choice, lanes: Lanes) -> object:
    """A string that may be missing. Python raises once it compares a missing one, so in a list of two or more."""
    present = [case for case in key.cases.values() if not is_gap(case.value)]
    if len(present) != 1 or scalar_kind(present[0].value) != "text" or lanes.parent is None:
        return key
    trace = running()
    has_gap = lanes.totals((~present[0].condition).on(lanes, trace.op)) > 0
    raise_where(trace.test(has_gap & (lanes.lengths > 1), lanes.parent), TypeError, "a missing value has no order")
    return present[0].value


def equality_codes(key: object, lanes: Lanes) -> Value:
    """int64 codes for each lane, that are equal where the keys are. A key may be missing, which has no order."""
    key = narrowed(key)
    if isinstance(key, tuple) and key:
        return functools.reduce(ragged.pair_codes, [equality_codes(part, lanes) for part in key])
    cases = list(key.cases.values()) if isinstance(key, Choice) else []
    gaps = [case for case in cases if case.value is None or case.value is np.nan]
    others = [case.value for case in cases if case.value is not None and case.value is not np.nan]
    if len(others) != 1:
        return codes_of(key, lanes)
    op, codes = running().op, equality_codes(others[0], lanes) + len(gaps)
    for code, gap in enumerate(gaps):
        codes = op.Where(gap.condition.on(lanes, op), code, codes)
    return ragged.order_codes(codes)


def _fail_for_nan(values: Value, lanes: Lanes) -> None:
    """Python's order then depends on where the NaN stands."""
    trace = running()
    assert lanes.parent is not None
    has_nan = trace.test(lanes.totals(values.op.IsNaN(values)) > 0, lanes.parent)
    trace.fail_where(has_nan, "a list that is sorted holds NaN, which has no place in the order")


def _keyed(iterable: object, key: object, title: str) -> list[object]:
    """The entries of a list of `(key, item)`."""
    entries = lists.entries_of(call(in_python.keyed, iterable, key))
    if any(isinstance(entry, EachRow) for entry in entries):
        mixes_rows(title)
    return entries


def _flat(entries: list[object]) -> Flat:
    return flattened(entries, innermost([home_of(entries), running().lanes]))


@rule("builtins.sorted", raw=True)
def _sorted(iterable: object, *, key: Any = None, reverse: Any = False) -> Any:
    if isinstance(reverse, Number):
        return branch(
            truth(reverse), *(functools.partial(_sorted, iterable, key=key, reverse=way) for way in (True, False))
        )
    entries = _keyed(iterable, key, "sorted")
    pairs = [content_of(entry) for entry in entries]
    if are_plain(pairs) and not holds_symbolic([pair[0] for pair in pairs]):
        try:
            order = sorted(range(len(pairs)), key=lambda place: pairs[place][0], reverse=reverse)
        except TypeError as error:
            throw(error)
        items = [(entries[place], pairs[place][1]) for place in order]
        return own([x for entry, item in items for x in maybe(condition_of(entry), [item])])
    flat = _flat(entries)
    codes = codes_of(flat.item[0], flat.lanes)
    if reverse:
        codes = codes.op.size(codes, 0) - codes
    order_ = ragged.sorting_order(codes, flat.lanes.owners)
    return Flat(flat.lanes, Flat(flat.lanes, flat.item[1]).at(order_, flat.lanes)).as_list()


def _extreme(how: str, *arguments: object, key: object = None, **default: object) -> object:
    """`max` or `min`, as `how` says."""
    entries = _keyed(arguments[0] if len(arguments) == 1 else arguments, key, how)
    has_items = lists.has_items(entries)
    if not default:
        raise_where(~has_items, ValueError, f"{how}() of an empty list")

    def found() -> Any:
        if any(isinstance(content_of(entry), Run) for entry in entries):
            return _extreme_item(how, _flat(entries))
        return call(in_python.best, own(entries), {"max": operator.gt, "min": operator.lt}[how])

    if default:
        return branch(has_items, found, lambda: default["default"])
    return found()


def _comparable(key: object, lanes: Lanes) -> Value:
    """Numbers as they are, and any other keys as codes."""
    if isinstance(key, Number) and not key.is_bool:
        return lanes.filled(key.on(lanes))
    return codes_of(key, lanes)


def _extreme_item(how: str, flat: Flat) -> object:
    """The first that no other beats. A NaN beats none, and none beats it."""
    op, lanes, key = running().op, flat.lanes, flat.item[0]
    assert lanes.parent is not None
    keys = _comparable(key, lanes)
    first = ragged.taken(keys, lanes.starts)
    if keys.dtype.kind == "f":
        keys = op.Where(op.IsNaN(keys), op.Gather(first, lanes.owners), keys)
    is_best = op.Equal(keys, op.Gather(ragged.folded(first, keys, lanes.owners, how), lanes.owners))
    beyond = op.size(keys, 0)
    places = ragged.folded(
        first.op.Expand(beyond, op.Shape(first)), op.Where(is_best, ragged.places_in(keys), beyond), lanes.owners, "min"
    )
    if keys.dtype.kind == "f":
        places = op.Where(op.IsNaN(first), lanes.starts, places)
    return Flat(lanes, flat.item[1]).at(places, lanes.parent)


rule("builtins.max", raw=True)(functools.partial(_extreme, "max"))
rule("builtins.min", raw=True)(functools.partial(_extreme, "min"))
