"""Counters: what training saw of a row's categories, as numbers for the trees.

However many counters a model has, the graph hashes all their combinations at once and looks them up in one table.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Array, Builder, Value
from onnxhub.ml import lookup
from onnxhub_catboost.model import FREQUENCIES, MEANS, Counter, Statistics

_MULTIPLIER = 0x4906BA494954CB65
_TABLE_SPACING = 0x1E3779B97F4A7C15
"""Each table's hashes are moved by a multiple of this, so that equal hashes of two tables are different keys."""


def counter_bins(op: Builder, counters: Sequence[Counter], parts: Value, places: Sequence[Sequence[int]]) -> Value:
    """For each counter, how many of its borders it is above: float32 `[N, counters]`.

    `parts` is int64 `[N, k]`, with the hashes of categories and the outcomes of tests. `places` gives, for each
    counter, the columns of `parts` that its combination is made of.
    """
    places_by_table = {counter.statistics: where for counter, where in zip(counters, places, strict=True)}
    numbers = {table: number for number, table in enumerate(places_by_table)}
    moves = np.arange(len(numbers), dtype=np.int64) * _TABLE_SPACING
    keys = np.concatenate([table.hashes + moves[number] for table, number in numbers.items()])
    # Row 0 of each table stands for a value that training did not see.
    row_of_key = np.concatenate([np.arange(1, len(table.hashes) + 1) for table in numbers])
    rows = lookup(op, _combined_hashes(op, parts, list(places_by_table.values())) + moves, keys, row_of_key, 0)

    bins = [_bins(counter) for counter in counters]
    starts = np.cumsum([0, *map(len, bins[:-1])])
    all_bins = np.concatenate(bins)
    if all_bins.max() <= np.iinfo(np.uint8).max:
        all_bins = all_bins.astype(np.uint8)
    own_rows = op.Gather(rows, [numbers[counter.statistics] for counter in counters], axis=1)
    return op.Gather(all_bins, own_rows + starts).astype(np.float32)


def _combined_hashes(op: Builder, parts: Value, places: Sequence[Sequence[int]]) -> Value:
    """CatBoost takes in each part by `hash = M * (hash + M * part)`, which is a sum of the parts times powers of M."""
    longest = max(map(len, places))
    columns = np.zeros((longest, len(places)), np.int64)
    factors = np.zeros((longest, len(places)), np.uint64)
    for combination, where in enumerate(places):
        for turn, column in enumerate(where):
            columns[turn, combination] = column
            factors[turn, combination] = pow(_MULTIPLIER, len(where) - turn + 1, 2**64)
    terms = [op.Gather(parts, columns[turn], axis=1) * factors[turn].view(np.int64) for turn in range(longest)]
    total: Value = functools.reduce(op.Add, terms)
    return total


def _bins(counter: Counter) -> Array:
    """The bin of an unseen value, then that of each row of the statistics. CatBoost computes these in float32."""
    count, total = _count_and_total(counter.statistics, counter.target_border)
    with np.errstate(all="ignore"):
        share = (count.astype(np.float32) + counter.prior_count) / (total.astype(np.float32) + counter.prior_total)
        values = (share + counter.shift) * counter.scale
    return np.where(np.isnan(values), 0, np.searchsorted(counter.borders, values, side="left"))


def _count_and_total(statistics: Statistics, target_border: int) -> tuple[Array, Array]:
    rows = np.pad(statistics.rows, [(1, 0), (0, 0)])
    if statistics.kind in MEANS:
        return rows[:, 0], rows[:, 1]
    if statistics.kind in FREQUENCIES:
        return rows[:, 0], np.full(len(rows), float(statistics.denominator))
    if statistics.kind == "Buckets":
        return rows[:, target_border], rows.sum(axis=1)
    return rows[:, target_border + 1 :].sum(axis=1), rows.sum(axis=1)
