"""Turns values into bins, and each split into the ranges of bins that go right.

A column has its cuts in falling order, from infinity down. A value's bin is the number of cuts that it is at or below,
so NaN has bin 0, and the values above cut k have the bins 1 to k.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onnxhub.ir import Array, Builder, Value
from onnxhub.ir.ensembles import EQ, LEQ, LT
from onnxhub.passes.forests.forest import Forest

_DIRECT_STEPS = 3
"""The first steps of the search cost less as comparisons with every limit that they could meet."""


@dataclass(frozen=True)
class Ranges:
    """A row goes right at `split` if its bin in `column` is from `start` to before `stop`. They are sorted by split."""

    split: Array
    column: Array
    start: Array
    stop: Array


@dataclass(frozen=True)
class Binning:
    """A forest's splits in terms of bins."""

    features: Array
    """For each column, the feature that it reads."""
    is_negated: Array
    """For each column. `x < t` is not `-x <= -t`, so that all columns compare alike."""
    cuts: Array
    """`[columns, 2 ** steps]`, filled up with NaN."""
    left: Array
    right: Array
    """For each split, its children."""
    is_ordered: Array
    """For each split, whether it has a threshold. It then has one range, which starts at 0 or 1."""
    ranges: Ranges

    @property
    def steps(self) -> int:
        """Of a binary search."""
        return int(self.cuts.shape[1]).bit_length() - 1


def plan_bins(forest: Forest) -> Binning:
    """The forest must have no threshold that is NaN."""
    trees = forest.trees
    is_strict = trees.mode == LT
    is_ordered = is_strict | (trees.mode == LEQ)
    keys, column_of_split = np.unique(2 * trees.feature + is_strict, return_inverse=True)
    # The members of a set go right, as the values above a threshold do.
    is_swapped = trees.mode != LEQ
    missing_right = trees.missing_yes == is_swapped

    # Each range holds the values above `low`, up to `high`.
    ordered = np.flatnonzero(is_ordered)
    by_set, first_members, last_members = _runs_of_members(forest)
    split = np.concatenate([ordered, by_set])
    limits = np.where(is_strict, -trees.threshold, trees.threshold)[ordered]
    low = np.concatenate([limits, first_members - 1]).astype(forest.x.dtype)
    high = np.concatenate([np.full(len(ordered), np.inf), last_members]).astype(forest.x.dtype)
    column = column_of_split[split]
    cuts, places = _falling_cuts(np.tile(column, 2), np.concatenate([high, low]), len(keys))
    start, stop = np.split(places + 1, 2)
    start[: len(ordered)] -= missing_right[ordered]

    with_missing = np.flatnonzero(~is_ordered & missing_right)
    split = np.concatenate([split, with_missing])
    start = np.concatenate([start, np.zeros_like(with_missing)])
    stop = np.concatenate([stop, np.ones_like(with_missing)])
    order = np.argsort(split, kind="stable")
    return Binning(
        features=keys // 2,
        is_negated=keys % 2 == 1,
        cuts=cuts,
        left=np.where(is_swapped, trees.no, trees.yes),
        right=np.where(is_swapped, trees.yes, trees.no),
        is_ordered=is_ordered,
        ranges=Ranges(split[order], column_of_split[split[order]], start[order], stop[order]),
    )


def _runs_of_members(forest: Forest) -> tuple[Array, Array, Array]:
    """For each run of whole numbers in a row that a split asks for: the split, the first number and the last."""
    trees = forest.trees
    by_code = np.flatnonzero(trees.mode == EQ)
    sets = [np.unique(members) for members in trees.sets.values()]
    split = np.concatenate([by_code, np.repeat(np.array(list(trees.sets), np.int64), list(map(len, sets)))])
    members = np.concatenate([trees.threshold[by_code], *sets])
    is_first = (np.diff(split, prepend=-1) != 0) | (np.diff(members, prepend=np.nan) != 1)
    return split[is_first], members[is_first], members[np.roll(is_first, -1)]


def _falling_cuts(column: Array, limits: Array, columns: int) -> tuple[Array, Array]:
    """The table of each column's distinct limits, and the place of each limit in its row."""
    column = np.concatenate([column, np.arange(columns)])
    limits = np.concatenate([limits, np.full(columns, np.inf, limits.dtype)])
    negated, rank = np.unique(-limits, return_inverse=True)
    pairs, pair_of_limit = np.unique(column * len(negated) + rank, return_inverse=True)
    column_of_pair = pairs // len(negated)
    places = np.arange(len(pairs)) - np.searchsorted(column_of_pair, column_of_pair)
    cuts = np.full((columns, 2 ** int(places.max() + 1).bit_length()), np.nan, limits.dtype)
    cuts[column_of_pair, places] = -negated[pairs % len(negated)]
    return cuts, places[pair_of_limit[:-columns]]


def find_bins(op: Builder, rows: Value, binning: Binning) -> Value:
    """From `[rows, features]` to the int32 bins, `[columns, rows]`."""
    x = op.Gather(op.Transpose(rows, perm=[1, 0]), binning.features)
    if binning.is_negated.any():
        x = x * np.where(binning.is_negated, -1, 1)[:, None]
    later_steps = max(binning.steps - _DIRECT_STEPS, 0)
    coarse_cuts = binning.cuts[:, 2**later_steps - 1 : -1 : 2**later_steps]
    first, *others = [as_int32(x <= limits[:, None]) for limits in coarse_cuts.T]
    bins = sum(others, first)
    for step in reversed(range(later_steps)):
        middle = op.GatherElements(binning.cuts[:, 2**step - 1 :: 2 ** (step + 1)], bins, axis=1)
        bins = bins + bins + as_int32(x <= middle)
    return bins


def as_int32(flags: Value) -> Value:
    """onnxruntime casts bool to int32 several times faster by way of uint8."""
    return flags.astype(np.uint8).astype(np.int32)
