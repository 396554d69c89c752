"""OpenCV's `resize`. On bytes it gives OpenCV's own pixels, by the same fixed-point steps."""

import cv2
import numpy as np

from onnxhub.ir import Value
from onnxhub_media.borders import cropped
from onnxhub_media.sizes import inverse, known_sizes

NEAREST, LINEAR, CUBIC, AREA = range(4)

_ONE = 2048


def resized(interpolation: int, x: Value, width: Value, height: Value, fx: Value, fy: Value) -> Value:
    """`x` is `[N, H, W, C]`. `fx` and `fy` are the factors by which it grows."""
    op = x.op
    rows, columns = _Axis(x, 1, height, fy), _Axis(x, 2, width, fx)
    if interpolation == NEAREST:
        result = columns.taken(rows.taken(x, rows.nearest()), columns.nearest())
    elif interpolation == LINEAR:
        result = _linear(x, rows, columns, by_area=False)
    elif interpolation == CUBIC:
        result = _cubic(x, rows, columns)
    else:
        shrinks = (rows.scale >= 1) & (columns.scale >= 1)
        result = op.Where(shrinks, _area(x, rows, columns), _linear(x, rows, columns, by_area=True))
    return result.refine((x.dims[0], *known_sizes(height, width), x.dims[3]))


def covering(x: Value, width: Value, height: Value) -> Value:
    """Scaled until it covers this size, and cut to it round the middle, as `blobFromImage` crops."""
    op, rows, columns = x.op, x.op.size(x, 1), x.op.size(x, 2)
    factors = [wanted.astype(np.float32) / own.astype(np.float32) for wanted, own in ((width, columns), (height, rows))]
    factor = op.Max(*factors).astype(np.float64)
    wide, high = (op.Round(size.astype(np.float64) * factor).astype(np.int64) for size in (columns, rows))
    scaled = resized(LINEAR, x, wide, high, factor, factor)
    return cropped([0], scaled, (wide - width) / 2, (high - height) / 2, width, height)


class _Axis:
    def __init__(self, x: Value, axis: int, count: Value, factor: Value) -> None:
        self.op, self.axis, self.size = x.op, axis, x.op.size(x, axis)
        self.factor = factor.astype(np.float64)
        self.scale = inverse(self.factor)
        self.places = x.op.Range(0, count[0], 1).astype(np.float64)

    def taken(self, x: Value, places: Value) -> Value:
        return self.op.Gather(x, self.op.Min(self.op.Max(places, 0), self.size - 1), axis=self.axis)

    def nearest(self) -> Value:
        return self.op.Floor(self.places * self.scale).astype(np.int64)

    def taps(self, by_area: bool) -> tuple[Value, Value]:
        """The first of two pixels, and the float32 share of the second."""
        op = self.op
        if by_area:
            first = op.Floor(self.places * self.scale)
            share = ((self.places + 1) - (first + 1) * self.factor).astype(np.float32)
            return first.astype(np.int64), op.Where(share <= 0, 0.0, share - op.Floor(share))
        centres = ((self.places + 0.5) * self.scale - 0.5).astype(np.float32)
        return op.Floor(centres).astype(np.int64), centres - op.Floor(centres)

    def spread(self, weights: Value) -> Value:
        return weights[:, None, None] if self.axis == 1 else weights[:, None]

    def overlaps(self) -> Value:
        """`[count, size]`: how much of each old pixel lies in each new one."""
        op, starts = self.op, (self.places * self.scale)[:, None]
        edges = op.Range(0, self.size, 1).astype(np.float64)
        parts = op.Min(starts + self.scale, edges + 1) - op.Max(starts, edges)
        cell = op.Min(self.scale, self.size.astype(np.float64) - starts)
        return op.Where(parts > 1e-3, parts / cell, 0.0)


def _linear(x: Value, rows: _Axis, columns: _Axis, *, by_area: bool) -> Value:
    op = x.op
    (top, down), (left, right) = rows.taps(by_area), columns.taps(by_area)
    right = op.Where((left < 0) | (left >= columns.size - 1), 0.0, right)
    is_bytes = x.dtype == np.uint8

    def weight(axis: _Axis, share: Value) -> Value:
        return axis.spread(op.Round(share * _ONE).astype(np.int32) if is_bytes else share.astype(x.dtype))

    def across(places: Value) -> Value:
        lines = rows.taken(x, places)
        first, second = (columns.taken(lines, left + step).astype(np.int32 if is_bytes else x.dtype) for step in (0, 1))
        return first * weight(columns, 1 - right) + second * weight(columns, right)

    upper, lower = across(top), across(top + 1)
    if not is_bytes:
        return upper * weight(rows, 1 - down) + lower * weight(rows, down)
    quarters = upper / 16 * weight(rows, 1 - down) / 65536 + lower / 16 * weight(rows, down) / 65536
    return ((quarters + 2) / 4).astype(np.uint8)


def _cubic_weights(share: Value) -> list[Value]:
    """For the pixel before the place, the two round it and the one after."""
    slope, far, rest = -0.75, share + 1, 1 - share
    before = ((slope * far - 5 * slope) * far + 8 * slope) * far - 4 * slope
    first, second = (((slope + 2) * near - (slope + 3)) * near * near + 1 for near in (share, rest))
    return [before, first, second, 1 - before - first - second]


def _cubic(x: Value, rows: _Axis, columns: _Axis) -> Value:
    op, is_bytes = x.op, x.dtype == np.uint8
    # Intel's library, which some builds use from 4 pixels on, does not round its weights.
    is_fixed = ~((rows.size >= 4) & (columns.size >= 4) & bool(cv2.ipp.useIPP())) & is_bytes
    result = x
    for axis in (columns, rows):
        first, share = axis.taps(by_area=False)
        weights = [op.Where(is_fixed, op.Round(weight * _ONE) / _ONE, weight) for weight in _cubic_weights(share)]
        taps = [axis.taken(result, first + step).astype(np.float64) for step in range(-1, 3)]
        result = op.Sum(
            *(tap * axis.spread(weight.astype(np.float64)) for tap, weight in zip(taps, weights, strict=True))
        )
    if not is_bytes:
        return result.astype(x.dtype)
    _doubt_halves(result)
    return op.Clip(op.Round(result), 0.0, 255.0).astype(np.uint8)


def _doubt_halves(levels: Value, unless: Value | bool = False) -> None:
    """OpenCV adds up in float32, so beside a half its own builds may round either way."""
    op = levels.op
    op.doubt((abs(levels - op.Floor(levels) - 0.5) < 2e-3) & ~op.constant(unless))


def _area(x: Value, rows: _Axis, columns: _Axis) -> Value:
    op = x.op
    planes = op.Transpose(x, perm=[0, 3, 1, 2]).astype(np.float64)
    means = op.Transpose(
        op.MatMul(rows.overlaps(), planes @ op.Transpose(columns.overlaps(), perm=[1, 0])), perm=[0, 2, 3, 1]
    )
    if x.dtype != np.uint8:
        return means.astype(x.dtype)
    is_halved = op.Equal(rows.scale, 2.0) & op.Equal(columns.scale, 2.0)
    _doubt_halves(means, unless=is_halved)
    return op.Where(is_halved, op.Floor(means + 0.5), op.Round(means.astype(np.float32)).astype(np.float64)).astype(
        np.uint8
    )
