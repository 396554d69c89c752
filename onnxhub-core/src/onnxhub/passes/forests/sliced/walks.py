"""Takes each row through the levels below a tree's top, one level of all trees at a time.

A split is one int32: its last bin that goes right in the upper half, and the row of keys that it reads in the lower.
A key is a bin in the upper half, so one comparison of the two decides.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Array, Builder, Value
from onnxhub.passes.forests.forest import next_level
from onnxhub.passes.forests.sliced.bins import Binning, as_int32
from onnxhub.passes.forests.sliced.words import BYTE_BITS

_HALF = 1 << 16
_AFTER_ALL_BINS = _HALF // 2 - 1


def can_walk(binning: Binning, is_walked: Array) -> bool:
    """Whether these splits all have a threshold, and their bins and columns fit into half an int32."""
    columns = len(binning.cuts)
    fits = binning.ranges.stop.max() < _AFTER_ALL_BINS and 2 * columns <= _HALF
    return bool(fits and binning.is_ordered[is_walked].all())


def keys_by_eighth(op: Builder, bins: Value, binning: Binning) -> list[Value]:
    """For each eighth of the rows: the columns in which NaN goes right, and then those in which it goes left."""
    missing_last = bins + as_int32(op.Equal(bins, 0)) * _AFTER_ALL_BINS
    keys = op.Reshape(op.Concat(bins, missing_last, axis=0) * _HALF, [2 * len(binning.cuts), BYTE_BITS, -1])
    return [op.Gather(keys, eighth, axis=1) for eighth in range(BYTE_BITS)]


def walked(
    op: Builder, binning: Binning, keys: Sequence[Value], numbers: Sequence[Value], ends: Array
) -> tuple[Sequence[Value], Array]:
    """Goes on from these numbers and the nodes that they stand for, and gives the same for the leaves."""
    ranges = binning.ranges
    packed = np.zeros(len(binning.left), np.int32)
    packed[ranges.split] = (ranges.stop - 1) * _HALF + ranges.column + (ranges.start > 0) * len(binning.cuts)

    def step(splits: Value, own_keys: Value, places: Value) -> Value:
        asked = op.GatherElements(splits, places, axis=1)
        key = op.GatherElements(own_keys, asked.astype(np.uint16).astype(np.int32), axis=0)
        return places + places + as_int32(key <= asked)

    while (ends >= 0).any():
        level = op.constant(np.where(ends < 0, 0, packed[np.maximum(ends, 0)]), np.int32)
        numbers = [step(level, *eighth) for eighth in zip(keys, numbers, strict=True)]
        ends = next_level(ends, binning.left, binning.right)
    return numbers, ends
