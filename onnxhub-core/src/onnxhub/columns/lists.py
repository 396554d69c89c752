"""Lists of any length, one for each row. Their items lie in one vector, beside the row that owns each."""

from __future__ import annotations

import numpy as np

from onnxhub.ir import STRING, Value


def starts_of(lengths: Value) -> Value:
    """The place of each list's first item."""
    return lengths.op.CumSum(lengths, 0, exclusive=1)


def owners_of(lengths: Value) -> Value:
    """The row of each item, for lists of these lengths."""
    op = lengths.op
    stops = op.CumSum(lengths, 0)
    total = op.Concat([0], stops, axis=0)[-1]
    ones = op.full(op.Shape(stops), 1, np.int64)
    ending_here = op.ScatterElements(op.full([total + 1], 0, np.int64), stops, ones, reduction="add")
    return op.CumSum(ending_here, 0)[:-1]


def places_in(x: Value) -> Value:
    """0, 1, 2 and so on, for each entry of `x`."""
    return x.op.Range(0, x.op.size(x, 0), 1)


def ranks_of(owners: Value, lengths: Value) -> Value:
    """The place of each item within its list."""
    return places_in(owners) - owners.op.Gather(starts_of(lengths), owners)


def totals(amounts: Value, owners: Value, count: Value) -> Value:
    """The sum of each row's amounts, where there are `count` rows. Booleans are counted."""
    op = amounts.op
    if amounts.dtype == bool:
        amounts = amounts.astype(np.int64)
    return folded(op.full([count], 0, amounts.dtype), amounts, owners, "add")


def folded(starts: Value, amounts: Value, owners: Value, how: str) -> Value:
    """Each row's start, with its amounts worked in from first to last, by `add`, `mul`, `max` or `min`."""
    op = amounts.op
    if amounts.dims != owners.dims or None in owners.dims:
        amounts = op.Expand(amounts, op.Shape(owners))
    return op.ScatterElements(starts, owners, amounts, reduction=how)


def totals_before(amounts: Value, owners: Value, lengths: Value) -> Value:
    """For each item, the sum of the integer amounts of those before it in its list."""
    op = amounts.op
    running = op.CumSum(op.Expand(amounts.astype(np.int64), op.Shape(owners)), 0, exclusive=1)
    return running - op.Gather(running, op.Gather(starts_of(lengths), owners))


def taken(x: Value, places: Value) -> Value:
    """`x[places]`, with some value where a place is out of range, also if `x` is empty."""
    op = x.op
    filler = op.full(op.vector(1, op.Shape(x)[1:]), "" if x.dtype == STRING else 0, x.dtype)
    inside = op.Min(op.Max(places, 0), op.size(x, 0))
    return op.Gather(op.Concat(x, filler, axis=0), inside, axis=0).refine((places.dims[0], *x.dims[1:]))


def order_codes(values: Value) -> Value:
    """int64 codes that compare as the values do. Strings compare by code point, as in Python."""
    op = values.op
    # One more item keeps the kernel's input from being empty.
    filler = op.constant([""] if values.dtype == STRING else [0], values.dtype)
    return op.node("Unique", op.Concat(values, filler, axis=0), outputs=3, sorted=1)[2][:-1]


def pair_codes(major: Value, minor: Value) -> Value:
    """Order codes for pairs, from the order codes or places of each half."""
    return order_codes(major * (major.op.size(minor, 0) + 1) + minor)


def sorting_order(codes: Value, owners: Value) -> Value:
    """The places of the items when each list is sorted by their order codes. Equal ones keep their order."""
    op, places = codes.op, places_in(codes)
    keys = pair_codes(owners, codes) * (op.size(codes, 0) + 1) + places
    return op.node("Unique", op.Concat(keys, [-1], axis=0), outputs=2, sorted=1)[1][1:]


def first_equals(codes: Value, owners: Value) -> Value:
    """For each item, the place of the first in its list that has the same order code."""
    op = codes.op
    keys = op.Concat(owners * (op.size(codes, 0) + 1) + codes, [-1], axis=0)
    _, firsts, groups = op.node("Unique", keys, outputs=3, sorted=1)
    return op.Gather(firsts, groups[:-1])
