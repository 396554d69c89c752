"""Looks an array's values up in a dict or a fitted Series."""

from __future__ import annotations

import datetime
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from onnxhub.columns.column import MOMENT
from onnxhub.ir import Value
from onnxhub.ir.columns import LogicalType
from onnxhub.ml import is_missing_value
from onnxhub.trace.flow.state import refuse
from onnxhub.trace.libraries.numpy.functions import places_among
from onnxhub.trace.values.arrays import Array, as_operand, gaps_of, operand, with_gaps
from onnxhub.trace.values.constant_operands import implied_by, is_text


def places_of_keys(x: Array, keys: Sequence[Hashable]) -> Value:
    """The place of each value among the keys, or else their count. A missing value finds a missing key."""
    x.read(implied_by(keys))
    op = x.op
    present = [None if is_missing_value(key) else key for key in keys]
    places = places_among(x, present)
    places = op.Where(places < 0, len(keys), places)
    gaps = gaps_of(x)
    if gaps is None:
        return places
    return op.Where(gaps, next((place for place, key in enumerate(present) if key is None), len(keys)), places)


def picked(places: Value, choices: Sequence[object]) -> Array:
    """`choices[place]` for each place. They are all strings, all numbers or all times, but for missing ones."""
    op = places.op
    are_missing = np.array([is_missing_value(choice) for choice in choices], bool)
    present = [choice for choice, is_missing in zip(choices, are_missing, strict=True) if not is_missing]
    if not are_alike(present):
        refuse("it looks up values that are not all strings or all numbers")
    filler = present[0] if present else 0.0
    table = [filler if is_missing else choice for choice, is_missing in zip(choices, are_missing, strict=True)]
    gaps = op.Gather(are_missing, places) if are_missing.any() else None
    if isinstance(filler, datetime.date | np.datetime64):
        times = operand(op, np.array([as_operand(time) for time in table], MOMENT), np.int64)
        return with_gaps(op.Gather(times, places), gaps, LogicalType(MOMENT))
    if is_text(filler):
        return with_gaps(op.Gather(np.array(list(map(str, table)), object), places), gaps)
    if gaps is None:
        return Array(op.Gather(np.array(table), places))
    return Array(op.Gather(np.where(are_missing, np.nan, np.array(table, np.float64)), places))


def are_alike(values: Sequence[object]) -> bool:
    """Whether one tensor can hold them."""
    kinds = (str, bool | int | float | np.number | np.bool_, datetime.date | np.datetime64)
    return any(all(isinstance(value, kind) for value in values) for kind in kinds)


def looked_up(x: Array, table: Any) -> Array:
    """`series.map(table)`."""
    pairs = list(table.items())
    default = table.default_factory() if getattr(table, "default_factory", None) else None
    places = places_of_keys(x, [key for key, _ in pairs])
    return picked(places, [*(value for _, value in pairs), default])
