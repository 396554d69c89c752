"""Pillow's `reduce` on bytes, pixel for pixel: the mean of each block, in fixed point."""

import numpy as np

from onnxhub.ir import Value

_ONE = 1 << 24


def reduced(x: Value, across: Value, down: Value) -> Value:
    """`x` is uint8 `[N, H, W, C]`. The blocks at the right and the bottom may be smaller."""
    op = x.op
    (result,) = op.if_(op.Equal(across * down, 1), lambda: [x], lambda: [_block_means(x, across, down)])
    return result.refine((x.dims[0], None, None, x.dims[3]))


def _block_means(x: Value, across: Value, down: Value) -> Value:
    op, channels = x.op, x.op.size(x, 3)
    heights, widths = _block_sizes(op.size(x, 1), down), _block_sizes(op.size(x, 2), across)
    rows, columns = op.size(heights, 0), op.size(widths, 0)
    margins = op.vector(0, 0, 0, 0, 0, rows * down - op.size(x, 1), columns * across - op.size(x, 2), 0)
    # Strips of rows are summed first, in float32, so that a large photo takes little memory.
    strips = op.Reshape(op.Pad(x, margins), op.vector(0, rows, down, columns * across * channels))
    strip_sums = op.ReduceSum(strips.astype(np.float32), [2], keepdims=0)
    blocks = op.Reshape(strip_sums, op.vector(0, rows, columns, across, channels))
    sums = op.ReduceSum(blocks.astype(np.float64), [3], keepdims=0)

    counts = (heights[:, None] * widths)[..., None]
    # Pillow divides in float32, and cuts the result off.
    factors = op.Floor(np.float32(_ONE) / counts.astype(np.float32)).astype(np.float64)
    return op.Floor((sums + (counts / 2).astype(np.float64)) * factors / _ONE).astype(np.uint8)


def _block_sizes(size: Value, step: Value) -> Value:
    return size.op.Min(size - size.op.Range(0, size, step[0]), step)
