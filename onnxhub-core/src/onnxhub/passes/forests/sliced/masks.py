"""The rows that go right at each split, as masks.

The bins of all columns lie in one line, which the ends of the ranges cut into slots. Each row adds its bit to one
slot of each column. The rows in a range are then the difference of two running sums, and overflows cancel in that.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onnxhub.ir import Array, Builder, Value
from onnxhub.passes.forests.sliced.bins import Binning
from onnxhub.passes.forests.sliced.words import WORD_BITS

NO_ROWS = 0
"""The place of a mask in which no bit is set."""


@dataclass(frozen=True)
class Tests:
    """The distinct tests of some splits. Those with a threshold come first, and then those with a set."""

    slots: Array
    """The slot of each column's bins."""
    ordered: Array
    """`[tests, 2]`: the running sums between which a test's rows lie."""
    runs: Array
    """The same for each range of each set."""
    set_ends: Array
    """For each set, how many runs belong to it and to the sets before."""
    place: Array
    """For each split, its test."""

    def of(self, nodes: Array) -> Array:
        """The test of each node. No row goes right at a leaf."""
        return np.where(nodes < 0, NO_ROWS, self.place[np.maximum(nodes, 0)]).astype(np.int32)


def plan_tests(binning: Binning, is_sliced: Array) -> Tests:
    """For the splits that `is_sliced` marks."""
    ranges = binning.ranges
    chosen = is_sliced[ranges.split]
    split = ranges.split[chosen]
    columns, bins = binning.cuts.shape
    ends = np.stack([ranges.start, ranges.stop], axis=1)[chosen] + ranges.column[chosen, None] * bins
    marks, sums = np.unique(ends.ravel(), return_inverse=True)
    sums = sums.reshape(-1, 2)
    slots = np.searchsorted(marks, np.arange(columns * bins), side="right").reshape(columns, bins)

    place = np.full(len(is_sliced), NO_ROWS)
    is_ordered = binning.is_ordered[split]
    keys, test_of_range = np.unique(np.append(0, sums[is_ordered] @ [len(marks), 1]), return_inverse=True)
    place[split[is_ordered]] = test_of_range[1:]
    ordered = np.stack(np.divmod(keys, len(marks)), axis=1)

    by_set, firsts = np.unique(split[~is_ordered], return_index=True)
    sets: dict[bytes, int] = {}
    runs: list[Array] = []
    for owner, own in zip(by_set, np.split(sums[~is_ordered], firsts)[1:], strict=True):
        if own.tobytes() not in sets:
            sets[own.tobytes()] = len(ordered) + len(runs)
            runs.append(own)
        place[owner] = sets[own.tobytes()]
    return Tests(slots, ordered, np.concatenate([ordered[:0], *runs]), np.cumsum(list(map(len, runs))), place)


class MaskTable:
    """Builds at once what all blocks share, and the masks of a block when it is called."""

    def __init__(self, op: Builder, tests: Tests, words: Value) -> None:
        self.op = op
        self.tests = tests
        self.words = words
        bits = (np.uint64(1) << np.arange(WORD_BITS, dtype=np.uint64)).view(np.int64)
        bit_of_row = op.Reshape(op.Expand(bits[:, None], op.vector(1, words)), [-1])
        self.bits = op.Tile(bit_of_row, [len(tests.slots)])
        self.word_of_row = op.Tile(op.Range(0, words, 1).astype(np.int32), [WORD_BITS])
        self.slot_starts = words.astype(np.int32) * tests.slots.astype(np.int32)
        self.slot_count = int(max(tests.slots.max(), tests.ordered.max(), tests.runs.max(initial=0))) + 1

    def __call__(self, bins: Value) -> Value:
        """uint64 `[tests, words]`."""
        op, tests = self.op, self.tests
        places = op.GatherElements(self.slot_starts, bins, axis=1) + self.word_of_row
        empty = op.full([self.words * self.slot_count], 0, np.int64)
        by_slot = op.ScatterElements(empty, op.Reshape(places, [-1]), self.bits, reduction="add")
        running = op.CumSum(op.Reshape(by_slot, [self.slot_count, -1]), 0)
        masks = self._between(running, tests.ordered)
        if len(tests.runs):
            # An empty run comes first, so that the first set too is a difference.
            by_run = op.CumSum(self._between(running, np.concatenate([[[0, 0]], tests.runs])), 0)
            set_starts = np.append(0, tests.set_ends[:-1])
            masks = op.Concat(masks, self._between(by_run, np.stack([set_starts, tests.set_ends], axis=1)), axis=0)
        return masks.astype(np.uint64)

    def _between(self, running: Value, pairs: Array) -> Value:
        before, after = (self.op.Gather(running, self.op.constant(places, np.int32)) for places in pairs.T)
        return after - before
