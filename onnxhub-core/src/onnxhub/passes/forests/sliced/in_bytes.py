"""Symmetric trees need no masks. Each answer is a byte, and one integer product makes the leaves' numbers of them."""

from __future__ import annotations

import numpy as np

from onnxhub.ir import Array, Builder, Value
from onnxhub.passes.forests.sliced.bins import Binning
from onnxhub.passes.forests.sliced.words import BYTE_BITS

_LAST_BYTE = 2**BYTE_BITS - 1


def fits_bytes(binning: Binning) -> bool:
    """It does for up to 254 thresholds a column, which is CatBoost's default."""
    return binning.steps <= BYTE_BITS


def numbers_of_symmetric(op: Builder, bins: Value, binning: Binning, splits: Array) -> Value:
    """int32 `[trees, rows]`, for `[levels, trees]` splits that each have a threshold."""
    ranges = binning.ranges
    levels, trees = splits.shape
    # In the second copy, NaN wraps round to the last byte, and so goes left.
    keys = op.Concat(bins, bins + _LAST_BYTE, axis=0).astype(np.uint8)
    read = op.Gather(keys, op.constant((ranges.column + ranges.start * len(binning.cuts))[splits], np.int32))
    answers = op.Flatten((read < (ranges.stop - ranges.start)[splits, None]).astype(np.uint8))

    def number(first: int) -> Value:
        """Of the eight levels from `first` on."""
        bits = np.arange(levels) - first
        weights = np.where((bits >= 0) & (bits < BYTE_BITS), 2.0**bits, 0)
        return op.MatMulInteger(op.constant(weights[None], np.uint8), answers) * (1 << first)

    lowest, *higher = map(number, range(0, levels, BYTE_BITS))
    return op.Reshape(sum(higher, lowest), [trees, -1])
