"""The levels that OpenCV works out from a whole image of bytes."""

import numpy as np

from onnxhub.ir import Value


def counted(cells: int, places: Value) -> Value:
    """A histogram of each row, as int32. What is out of range goes to one more cell."""
    op = places.op
    flat = op.Flatten(op.Min(places, cells), axis=1)
    zeros = op.full([op.size(flat, 0), cells + 1], 0, np.int32)
    counts = op.ScatterElements(zeros, flat, op.full(op.Shape(flat), 1, np.int32), axis=1, reduction="add")
    return counts[:, :cells].refine((places.dims[0], cells))


def otsu_level(x: Value) -> Value:
    """`[N, 1]`: the first level that parts the pixels into two groups with the most variance between them."""
    op, counts = x.op, counted(256, x.astype(np.int64)).astype(np.float64)
    below, sums = op.CumSum(counts, 1), op.CumSum(counts * np.arange(256.0), 1)
    above = below[:, -1:] - below
    spread = sums * below[:, -1:] - sums[:, -1:] * below
    variances = spread * spread / op.Max(below * above, 1.0)
    # Between two partings that are equally good, OpenCV's rounding decides.
    is_best = (variances >= op.ReduceMax(variances, [1]) * (1 - 1e-12)) & (counts > 0)
    op.doubt(op.ReduceSum(is_best.astype(np.float32), [1], keepdims=0) > 1)
    return op.ArgMax(variances, axis=1)
