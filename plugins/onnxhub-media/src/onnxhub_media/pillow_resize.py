"""Pillow's `resize` on bytes, pixel for pixel: a product with integer weights for the columns, and one for the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from onnxhub.ir import Value
from onnxhub_media.sizes import inverse, known_sizes

NEAREST, LANCZOS, BILINEAR, BICUBIC, BOX, HAMMING, MKS2013, MKS2021 = range(8)

_BAND = 8
_ONE = 1 << 22
"""A weight of 1, in Pillow's fixed point. A float64 holds any sum of such products exactly."""


def _sinc(x: Value) -> Value:
    return x.op.Where(x.op.Equal(x, 0.0), 1.0, x.op.Sin(x * math.pi) / (x * math.pi))


def _bicubic(x: Value) -> Value:
    size = abs(x)
    outer = x.op.Where(size < 2, (((size - 5) * size + 8) * size - 4) * -0.5, 0.0)
    return x.op.Where(size < 1, (1.5 * size - 2.5) * size * size + 1, outer)


def _hamming(x: Value) -> Value:
    # Pillow's two constants are float32.
    window = float(np.float32(0.54)) + float(np.float32(0.46)) * x.op.Cos(x * math.pi)
    return x.op.Where(x.op.Equal(x, 0.0), 1.0, x.op.Where(abs(x) < 1, _sinc(x) * window, 0.0))


def _parabolas(peak: float, fall: float, *outer: tuple[float, float, float]) -> Callable[[Value], Value]:
    """Costella's Magic Kernel Sharp. Past the middle, each piece of width 1 is a factor and two roots."""

    def shape(x: Value) -> Value:
        size = abs(x)
        result: Value | float = 0.0
        for piece, (factor, first, second) in reversed(list(enumerate(outer, 1))):
            result = x.op.Where(size < piece + 0.5, factor * (size - first) * (size - second), result)
        return x.op.Where(size < 0.5, peak - fall * size * size, result)

    return shape


_SHARP_2021 = ((35 / 36, 1, 239 / 140), (-1 / 6, 2, 65 / 24), (1 / 36, 3, 15 / 4), (-1 / 288, 4.5, 4.5))
_FILTERS: dict[int, tuple[Callable[[Value], Value], float]] = {
    BOX: (lambda x: ((x > -0.5) & (x <= 0.5)).astype(np.float64), 0.5),
    BILINEAR: (lambda x: x.op.Max(1 - abs(x), 0.0), 1),
    HAMMING: (_hamming, 1),
    BICUBIC: (_bicubic, 2),
    LANCZOS: (lambda x: x.op.Where((x >= -3) & (x < 3), _sinc(x) * _sinc(x / 3), 0.0), 3),
    MKS2013: (_parabolas(17 / 16, 7 / 4, (1, 1, 7 / 4), (-1 / 8, 2.5, 2.5)), 2.5),
    MKS2021: (_parabolas(577 / 576, 239 / 144, *_SHARP_2021), 4.5),
}
"""Each with how far it reaches."""


def resized(resample: int, x: Value, width: Value, height: Value, *box: Value) -> Value:
    """`x` is uint8 `[N, H, W, C]`. The box is its part that is used: left, top, right and bottom."""
    op = x.op
    left, top, right, bottom = (edge.astype(np.float32) for edge in box)
    if resample == NEAREST:
        rows, columns = _nearest(top, bottom, height, op.size(x, 1)), _nearest(left, right, width, op.size(x, 2))
        result = op.Gather(op.Gather(x, rows, axis=1), columns, axis=2)
    else:
        across = _weights(resample, left, right, width, op.size(x, 2))
        down = _weights(resample, top, bottom, height, op.size(x, 1))

        def along_rows(pixels: Value) -> Value:
            return _lines_as_image(down.applied(_as_lines(pixels)), op.Shape(pixels)[2:])

        def along_columns(pixels: Value) -> Value:
            # As a matrix, bytes have a fast transpose. Each channel of a column then lies in one piece.
            rows, channels = op.size(pixels, 1), op.size(pixels, 3)
            turned = op.Transpose(_as_lines(pixels), perm=[0, 2, 1])
            columns = across.applied(op.Reshape(turned, op.vector(0, op.size(pixels, 2), channels * rows)))
            back = op.Transpose(op.Reshape(columns, op.vector(0, width * channels, rows)), perm=[0, 2, 1])
            return _lines_as_image(back, op.vector(width, channels))

        rows_first = _takes_rows_first(op.size(x, 1), op.size(x, 2), height, width)
        (result,) = op.if_(rows_first, lambda: [along_columns(along_rows(x))], lambda: [along_rows(along_columns(x))])
    return result.refine((x.dims[0], *known_sizes(height, width), x.dims[3]))


def _as_lines(pixels: Value) -> Value:
    """`[N, H, W * C]`."""
    op = pixels.op
    return op.Reshape(pixels, op.vector(0, 0, op.size(pixels, 2) * op.size(pixels, 3)))


def _lines_as_image(lines: Value, width_and_channels: Value) -> Value:
    return lines.op.Reshape(lines, lines.op.vector(0, 0, width_and_channels))


def _takes_rows_first(rows: Value, columns: Value, height: Value, width: Value) -> Value:
    """Each pass rounds, so their order shows. It differs by release, and the installed one is asked for its way."""
    shrinks = rows > height
    if _resizes_rows_first(40, 9):
        return shrinks & (rows - height > 2 * (columns - width))
    return shrinks & (rows > 100 * columns) & _resizes_rows_first(1000, 9)


def _resizes_rows_first(rows: int, columns: int) -> bool:
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (rows, columns), np.uint8))
    return np.array_equal(image.resize((7, 20)), image.resize((columns, 20)).resize((7, 20)))


def _scale(start: Value, end: Value, count: Value) -> Value:
    return (end - start).astype(np.float64) / count.astype(np.float64)


def _nearest(start: Value, end: Value, count: Value, size: Value) -> Value:
    """Pillow steps from pixel to pixel by adding, so its rounding errors add up."""
    op, scale = start.op, _scale(start, end, count)
    steps = op.Concat(start.astype(np.float64) + scale * 0.5, op.Expand(scale, count - 1), axis=0)
    return op.Min(op.CumSum(steps, 0).astype(np.int64), size - 1)


@dataclass(frozen=True)
class _Bands:
    """The weights of one pass. Each band of new lines is made from one window of old ones."""

    windows: Value
    """int64 `[bands, window]`."""
    weights: Value
    """float64 `[bands, _BAND, window]`."""
    count: Value

    def applied(self, lines: Value) -> Value:
        """Along the second axis of uint8 `[N, lines, length]`."""
        op = lines.op
        # In two parts, so that only half of a large photo is held as floats at a time.
        middle = (op.Shape(self.windows)[:1] + 1) / 2
        parts = []
        for start, end in (([0], middle), (middle, op.Shape(self.windows)[:1])):
            windows, weights = (op.Slice(x, start, end, [0]) for x in (self.windows, self.weights))
            sums = op.MatMul(weights, op.Gather(lines, windows, axis=1).astype(np.float64))
            parts.append(op.Clip(sums + 0.5, 0.0, 255.0).astype(np.uint8))
        levels = op.Concat(*parts, axis=1)
        in_order = op.Reshape(levels, op.vector(0, op.size(self.windows, 0) * _BAND, op.size(lines, 2)))
        return op.Slice(in_order, [0], self.count, [1])


def _weights(resample: int, start: Value, end: Value, count: Value, size: Value) -> _Bands:
    """The filter is worked out only where it reaches. An axis that stays as it is has no filter."""
    op, (shape, reach), scale = start.op, _FILTERS[resample], _scale(start, end, count)
    padded = op.Max((count + (_BAND - 1)) / _BAND, 2) * _BAND
    new_lines = op.Min(op.Range(0, padded[0], 1), count - 1).astype(np.float64)
    spread = op.Max(scale, 1.0)
    centres = (start.astype(np.float64) + (new_lines + 0.5) * scale)[:, None]
    first = op.Max((centres - reach * spread + 0.5).astype(np.int64), 0)
    beyond = op.Min((centres + reach * spread + 0.5).astype(np.int64), size)
    places = first + op.Range(0, op.Ceil(reach * spread).astype(np.int64)[0] * 2 + 1, 1)
    weights = op.Where(places < beyond, shape((places.astype(np.float64) - centres + 0.5) * inverse(spread)), 0.0)
    is_kept = op.Equal(start, 0.0) & op.Equal(end, size.astype(np.float32)) & op.Equal(count, size)
    weights = op.Where(is_kept, op.Equal(places, op.Floor(centres).astype(np.int64)).astype(np.float64), weights)
    totals = op.ReduceSum(weights, [1])
    weights = weights / op.Where(op.Equal(totals, 0.0), 1.0, totals) * _ONE
    whole = op.Where(weights < 0, op.Ceil(weights - 0.5), op.Floor(weights + 0.5))

    in_bands = op.vector(padded / _BAND, _BAND, -1)
    places, whole = op.Reshape(places, in_bands), op.Reshape(whole, in_bands)
    starts = places[:, :1, :1]
    window = op.ReduceMax(places - starts, keepdims=0) + 1
    zeros = op.full(op.vector(padded / _BAND, _BAND, window), 0, np.float64)
    windows = op.Min(starts[:, 0] + op.Range(0, window, 1), size - 1)
    return _Bands(windows, op.ScatterElements(zeros, places - starts, whole / _ONE, axis=2), count)
