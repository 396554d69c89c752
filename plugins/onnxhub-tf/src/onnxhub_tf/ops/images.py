"""Resizing, sampling, colour and drawing."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from onnxhub import UnsupportedError, nn
from onnxhub.ir import Builder, Step, Value
from onnxhub.maths import remainder
from onnxhub_tf.graph.nodes import Node
from onnxhub_tf.ops.arithmetic import round_away
from onnxhub_tf.ops.operands import Size, arange, items, long, reshape, size, sizes
from onnxhub_tf.ops.random import normal, uniform
from onnxhub_tf.ops.table import converts, rows


def resize(
    method: str, op: Builder, x: Value, wanted: Value, *, align_corners: bool, half_pixel_centers: bool = False
) -> Value:
    if align_corners and half_pixel_centers:
        raise UnsupportedError("align_corners and half_pixel_centers are both set, which TensorFlow refuses too")
    sampling: Any = "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"
    return nn.resize(op, x, wanted.refine((2,)), method, sampling=sampling)


rows({f"Resize{name}": partial(resize, name.lower()) for name in ("Bilinear", "Bicubic", "Area")})
rows({"ResizeNearestNeighbor": partial(resize, "nearest")})


@converts("ScaleAndTranslate")
def scale_and_translate(
    op: Builder, x: Value, wanted: Value, scale: Value, shift: Value, *, kernel_type: str, antialias: bool
) -> Value:
    x = x.refine((None,) * 4).astype(np.float32)
    for i, length in enumerate(items(wanted.refine((2,)))):
        x = nn.resample(op, x, i + 1, length, kernel_type, scale=scale[i], translation=shift[i], antialias=antialias)
    return x


def _pixels(images: Value, image: Value, y: Value, x: Value) -> Value:
    """The pixels at whole coordinates, which broadcast against each other. Those outside come from the edge."""
    op, (count, height, width, channels) = images.op, sizes(images)
    row, column = (op.Max(op.Min(long(at), dim - 1), 0) for at, dim in ((y, height), (x, width)))
    return op.Gather(reshape(images, [count * height * width, channels]), (long(image) * height + row) * width + column)


def _bilinear(op: Builder, read: Callable[[Value, Value], Value], y: Value, x: Value) -> Value:
    top, left = op.Floor(y), op.Floor(x)
    down, right = op.Unsqueeze(y - top, [-1]), op.Unsqueeze(x - left, [-1])
    upper, lower = (read(row, left) * (1 - right) + read(row, left + 1) * right for row in (top, top + 1))
    return upper + (lower - upper) * down


def _last(x: Value, axis: int) -> Value:
    return x.op.constant(size(x, axis) - 1).astype(np.float32)


@converts("CropAndResize")
def crop_and_resize(
    op: Builder, images: Value, boxes: Value, which: Value, wanted: Value, *, method: str, extrapolation_value: float
) -> Value:
    images, lines = images.astype(np.float32), []
    for axis, count in enumerate(items(wanted.refine((2,)))):
        start, stop, last = boxes[:, axis, None], boxes[:, axis + 2, None], _last(images, axis + 1)
        gaps = op.constant(count - 1).astype(np.float32)
        spread = start * last + arange(op, count).astype(np.float32) * ((stop - start) * last / op.Max(gaps, 1))
        lines.append(op.Where(gaps > 0, spread, (start + stop) * 0.5 * last))
    y, x = lines[0][:, :, None], lines[1][:, None, :]
    read = partial(_pixels, images, which[:, None, None])
    crops = _bilinear(op, read, y, x) if method == "bilinear" else read(round_away(op, y), round_away(op, x))
    outside = (y < 0) | (y > _last(images, 1)) | (x < 0) | (x > _last(images, 2))
    return op.Where(outside[..., None], extrapolation_value, crops)


def _brought_inside(op: Builder, at: Value, last: Value, mode: str) -> Value:
    if mode == "CONSTANT":
        return at
    if mode == "REFLECT":
        period = (last + 1) * 2
        below = at + period * op.Floor(-at / period)
        below = op.Where(below < -(last + 1), below + period, -below - 1)
        above = at - period * op.Floor(at / period)
        above = op.Where(above >= last + 1, period - above - 1, above)
        at = op.Where(at < 0, below, op.Where(at > last, above, at))
    elif mode == "WRAP":
        turns = op.Floor(abs(at) / op.Max(last, 1))
        at = op.Where(at < 0, at + (last + 1) * (turns + 1), op.Where(at > last, at - (last + 1) * turns, at))
    return op.Max(op.Min(at, last), 0)


@converts("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def projective_transform(
    op: Builder,
    images: Value,
    transforms: Value,
    wanted: Value,
    filler: Value | None = None,
    *,
    interpolation: str,
    fill_mode: str,
) -> Value:
    height, width = (arange(op, count).astype(np.float32) for count in items(wanted.refine((2,))))
    row, column, t = height[:, None], width[None, :], [transforms[:, i, None, None] for i in range(8)]
    depth = t[6] * column + t[7] * row + 1
    x = _brought_inside(op, (t[0] * column + t[1] * row + t[2]) / depth, _last(images, 2), fill_mode)
    y = _brought_inside(op, (t[3] * column + t[4] * row + t[5]) / depth, _last(images, 1), fill_mode)
    fill = op.constant(0.0 if filler is None else filler, np.float32).astype(images.dtype).astype(np.float32)

    def read(y: Value, x: Value) -> Value:
        inside = (y >= 0) & (y <= _last(images, 1)) & (x >= 0) & (x <= _last(images, 2))
        found = _pixels(images.astype(np.float32), arange(op, size(images, 0))[:, None, None], y, x)
        return op.Where(inside[..., None], found, fill)

    sampled = _bilinear(op, read, y, x) if interpolation == "BILINEAR" else read(round_away(op, y), round_away(op, x))
    return op.Where(op.Equal(depth, 0)[..., None], fill, sampled).astype(images.dtype)


@converts("AdjustContrastv2")
def adjust_contrast(op: Builder, x: Value, factor: Value) -> Value:
    mean = op.ReduceMean(x, [x.rank - 3, x.rank - 2])
    return (x - mean) * factor.astype(x.dtype) + mean


def _hue(op: Builder, rgb: Value) -> tuple[Value, Value, Value]:
    """The hue as a share of a turn, the largest channel, and how far the least lies below it."""
    red, green, blue = (rgb[..., i : i + 1] for i in range(3))
    top = op.Max(red, green, blue)
    spread = top - op.Min(red, green, blue)
    by_green = op.Where(op.Equal(green, top), (blue - red) / spread + 2, (red - green) / spread + 4)
    hue = op.Where(spread > 0, op.Where(op.Equal(red, top), (green - blue) / spread, by_green) / 6, 0)
    return op.Where(hue < 0, hue + 1, hue), top, spread


def _colour(op: Builder, hue: Value, top: Value, spread: Value) -> Value:
    ramps = abs(hue * 6 - np.array([3, 2, 4], hue.dtype)) * np.array([1, -1, -1], hue.dtype) + [-1, 2, 2]
    return top + spread * (op.Clip(ramps, 0, 1) - 1)


@converts("RGBToHSV")
def rgb_to_hsv(op: Builder, rgb: Value) -> Value:
    hue, top, spread = _hue(op, rgb)
    return op.Concat(hue, op.Where(top > 0, spread / top, 0), top, axis=rgb.rank - 1)


rows({"HSVToRGB": lambda op, hsv: _colour(op, hsv[..., :1], hsv[..., 2:], hsv[..., 1:2] * hsv[..., 2:])})


@converts("AdjustHue")
def adjust_hue(op: Builder, rgb: Value, turn: Value) -> Value:
    hue, top, spread = _hue(op, rgb)
    return _colour(op, remainder(op, hue + turn.astype(rgb.dtype), op.constant(1, rgb.dtype)), top, spread)


@converts("AdjustSaturation")
def adjust_saturation(op: Builder, rgb: Value, factor: Value) -> Value:
    hue, top, spread = _hue(op, rgb)
    return _colour(op, hue, top, op.Clip(op.Where(top > 0, spread / top, 0) * factor.astype(rgb.dtype), 0, 1) * top)


def _noise_of(attrs: Mapping[str, Any]) -> str:
    return attrs["noise"] or ("uniform" if attrs["uniform_noise"] else "gaussian")


def _noise(op: Builder, images: Value, shape: Value, kind: str) -> Value:
    """Uniform over each image's range, or normal with each channel's mean and spread, and within its range."""
    axes = [1, 2, 3] if kind == "uniform" else [1, 2]
    low, high, mean = op.ReduceMin(images, axes), op.ReduceMax(images, axes), op.ReduceMean(images, axes)
    if kind == "uniform":
        return low + (high - low) * uniform(op, shape, dtype=images.dtype)
    spread = op.Sqrt(op.ReduceMean((images - mean) ** 2, axes))
    return op.Max(op.Min(mean + spread * normal(op, shape, dtype=images.dtype), high), low)


@converts(
    "ExtractGlimpse",
    "ExtractGlimpseV2",
    note="random, unless noise='zero'",
    is_random=lambda attrs: _noise_of(attrs) != "zero",
)
def glimpse(
    op: Builder,
    images: Value,
    wanted: Value,
    at: Value,
    *,
    node: Node,
    centered: bool,
    normalized: bool,
    noise: str,
    uniform_noise: bool,
) -> Value:
    sides, extent = op.Shape(images)[1:3].astype(np.float32), wanted.astype(np.float32)
    is_old, kind = node.op == "ExtractGlimpse", _noise_of(node.attrs)
    at = at * sides if normalized else at
    if centered:
        at = (at / 2 if normalized or is_old else at) + sides / 2
    corner = long(at - extent / 2 if is_old or (centered and normalized) else at)
    height, width = items(wanted.refine((2,)))
    y, x = corner[:, 0, None, None] + arange(op, height)[:, None], corner[:, 1, None, None] + arange(op, width)
    inside = (y >= 0) & (y < size(images, 1)) & (x >= 0) & (x < size(images, 2))
    found = _pixels(images, arange(op, size(images, 0))[:, None, None], y, x)
    return op.Where(inside[..., None], found, 0 if kind == "zero" else _noise(op, images, op.Shape(found), kind))


# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia, as halves of red, green, blue and opacity.
_COLOURS = np.array([*map(list, "2202 0022 2002 0202 1012 1102 1002 0012 0222 2022".split())], np.float32) / 2  # noqa: SIM905


def _palette(op: Builder, colours: Value | None, depth: Size) -> Value:
    """The given colours, or TensorFlow's ten if there are none. On a grey image those are all white."""
    usual = op.Where(op.Equal(op.constant(depth), 1), 1, op.constant(_COLOURS))[:, :depth]
    if colours is None:
        return usual
    count = op.size(colours, 0)
    return op.Concat(colours[:, :depth], usual, axis=0)[: op.Where(count > 0, count, len(_COLOURS))]


@converts("DrawBoundingBoxes", "DrawBoundingBoxesV2")
def draw_boxes(op: Builder, images: Value, boxes: Value, colours: Value | None = None) -> Value:
    palette = _palette(op, colours, size(images, 3)).astype(images.dtype)
    y, x = arange(op, size(images, 1))[:, None, None], arange(op, size(images, 2))[:, None]

    def turn(index: Value, canvas: Value) -> Step:
        box = boxes[:, index]
        top, left, bottom, right = (long(box[:, i, None, None, None] * _last(images, 1 + i % 2)) for i in range(4))
        within = (y >= top) & (y <= bottom) & (x >= left) & (x <= right)
        inner = (y > top) & (y < bottom) & (x > left) & (x < right)
        return Step([op.Where(within & ~inner, palette[op.Mod(index, op.size(palette, 0))], canvas)])

    return op.loop(turn, [images], trips=size(boxes, 1), keeps_shape=True)[0]
