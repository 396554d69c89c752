"""Finds each value's place among sorted limits."""

import math
from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Array, Builder, Value

_HINTED = 24


def count_reached(op: Builder, x: Value, limits: Array | Sequence[Array]) -> Value:
    """How many ascending limits are at or below each item, as int64. NaN reaches none.

    `limits` is one array for all of `x`, or a list with one for each column of `[N, columns]`. They are compared in
    float64, unless both they and `x` are float32.
    """
    columns = [limits] if isinstance(limits, np.ndarray) else list(limits)
    op.hint(x, _cases(columns))
    x = x.astype(np.result_type(np.float32, x.dtype if x.dtype.kind == "f" else float, *{c.dtype for c in columns}))
    most = max(1, *map(len, columns))
    width = math.prod(dim if isinstance(dim, int) else 32 for dim in (x.shape or ())[1:])
    # Comparing with all limits takes fewer ops than halving, and more memory.
    at_once, depth = most <= 4 or (most <= 32 and most * width <= 1024), most.bit_length()
    # Nothing is at or above NaN, so the padding never counts.
    table = np.full((len(columns), most if at_once else 1 << depth), np.nan, x.dtype)
    for row, column in zip(table, columns, strict=True):
        row[: len(column)] = column
    if at_once:
        reached = op.Unsqueeze(x, [-1]) >= (table if len(columns) > 1 else table[0])
        return op.ReduceSum(reached.astype(np.float32), [-1], keepdims=0).astype(np.int64)
    starts = np.arange(len(columns)) << depth if len(columns) > 1 else 0
    entries, place = op.constant(np.roll(table, 1, axis=1).ravel()), op.constant(starts, np.int64)
    for level in reversed(range(depth)):
        further = place + (1 << level)
        place = op.Where(op.Gather(entries, further) <= x, further, place)
    return place - starts


def _cases(columns: Sequence[Array]) -> Array:
    """Rows of limits, spread over each column's, for verification to try."""
    spread = np.linspace(0, 1, _HINTED)
    finite = [column[np.isfinite(column)] for column in columns]
    return np.column_stack([c[np.rint(spread * (len(c) - 1)).astype(int)] if len(c) else spread for c in finite])
