"""Whether each row passes each edge's test. A test of categories gets a column, so that all compare alike."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onnxhub.ir import Array, Builder, Value
from onnxhub.ir.ensembles import EQ, LT, Ensemble
from onnxhub.maths import count_reached

_FLAG_LIMIT = 0.5
"""The column of a test of categories holds 0 where the answer is yes, and else 1."""


@dataclass(frozen=True)
class EdgeTests:
    """A row passes if `column <= threshold` or it is missing in `gap`, or else if `is_no` and neither holds."""

    features: Array
    """Those that are read. They are the first columns."""
    codes: Array
    """`[tests, 2]`: the column and the code of each test for one code. Their columns come next."""
    sets: list[tuple[int, tuple[int, ...]]]
    """The column and the members of each test for a set. Their columns come last."""
    is_strict: bool
    """Whether the comparison is `<`."""
    column: Array
    threshold: Array
    gap: Array
    """A feature's column, or the one after the last for an edge whose split sends NaN to `no`."""
    is_no: Array

    @property
    def width(self) -> int:
        """How many columns there are."""
        return len(self.features) + len(self.codes) + len(self.sets)


def plan_tests(trees: Ensemble) -> EdgeTests:
    """The trees' thresholds must all be strict, or none."""
    features, read = np.unique(trees.feature, return_inverse=True)
    column, threshold = read.copy(), trees.threshold.copy()

    by_code = np.flatnonzero(trees.mode == EQ)
    asked = np.stack([read[by_code], threshold[by_code].astype(np.int64)], axis=1)
    codes, test_of_split = np.unique(asked, axis=0, return_inverse=True)
    column[by_code] = len(features) + test_of_split.ravel()

    sets: dict[tuple[int, tuple[int, ...]], int] = {}
    for split, members in trees.sets.items():
        test = (int(read[split]), tuple(members.astype(np.int64).tolist()))
        column[split] = sets.setdefault(test, len(features) + len(codes) + len(sets))
    threshold[column >= len(features)] = _FLAG_LIMIT

    # The edge of no test is the `no` of a comparison that never holds.
    return EdgeTests(
        features=features,
        codes=codes,
        sets=list(sets),
        is_strict=bool((trees.mode == LT).any()),
        column=np.append(np.repeat(column, 2), 0),
        threshold=np.append(np.repeat(threshold, 2), np.nan).astype(threshold.dtype),
        gap=np.append(np.repeat(np.where(trees.missing_yes, read, len(features)), 2), len(features)),
        is_no=np.append(np.tile([False, True], len(read)), True),
    )


def columns_and_gaps(op: Builder, rows: Value, tests: EdgeTests) -> tuple[Value, Value]:
    """From `[rows, features]`: what `column` and `gap` refer to, with the rows along the last axis."""
    read = op.Gather(op.Transpose(rows, perm=[1, 0]), tests.features)
    parts = [read]
    if len(tests.codes):
        columns, codes = tests.codes.T
        parts.append((~op.Equal(op.Gather(read, columns).astype(np.int32), codes[:, None])).astype(read.dtype))
    if tests.sets:
        parts.append(_outside_sets(op, read, tests).astype(read.dtype))
    gaps = op.IsNaN(read)
    return op.Concat(*parts, axis=0), op.Concat(gaps, gaps[:1] & False, axis=0)


def _outside_sets(op: Builder, read: Value, tests: EdgeTests) -> Value:
    """The table goes by a value's rank among the members, so large codes cost no more than small ones."""
    columns, place_of_set = np.unique([column for column, _ in tests.sets], return_inverse=True)
    known: list[set[int]] = [{0} for _ in columns]
    for place, (_, members) in zip(place_of_set, tests.sets, strict=True):
        known[place].update(members)
    limits = [np.union1d(list(members), np.array(list(members)) + 1).astype(float) for members in known]
    is_outside = np.ones((len(tests.sets), max(map(len, limits)) + 1), bool)
    for row, place, (_, members) in zip(is_outside, place_of_set, tests.sets, strict=True):
        row[np.searchsorted(limits[place], members) + 1] = False
    ranks = count_reached(op, op.Transpose(op.Gather(read, columns), perm=[1, 0]), limits)
    return op.GatherElements(is_outside, op.Gather(op.Transpose(ranks, perm=[1, 0]), place_of_set), axis=1)
