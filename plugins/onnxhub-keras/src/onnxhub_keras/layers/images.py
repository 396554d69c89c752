"""Layers that resize, crop or equalise images."""

from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_keras.caller import LayerCaller
from onnxhub_keras.layers.table import converts
from onnxhub_keras.network import Layer
from onnxhub_keras.ops import arithmetic, creation, shaping, spatial

_LEVELS = 256


@converts("Resizing")
def resizing(
    op: Builder,
    x: Value,
    *,
    layer: Layer,
    height: int,
    width: int,
    interpolation: str,
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
    data_format: str | None = None,
) -> Value:
    fitting = crop_to_aspect_ratio, pad_to_aspect_ratio, fill_mode, fill_value
    y = spatial.resize(op, x, (height, width), interpolation, antialias, *fitting, data_format)
    if x.dtype.kind == "f" or layer.legacy:
        return y.astype(layer.dtype)
    return y if y.dtype == x.dtype else arithmetic.saturate_cast(op, op.Round(y), x.dtype)


@converts("ImageConverter")
def image_converter(
    op: Builder, x: Value, *, layer: Layer, caller: LayerCaller, scale: Any, offset: Any, data_format: str
) -> Value:
    """KerasHub's, as the preprocessor of a task."""

    def per_channel(values: Any) -> Any:
        shape = (-1, 1, 1) if data_format == "channels_first" else (-1,)
        return np.reshape(values, shape).astype(layer.dtype)

    if "resizing" in layer.parts:
        x = caller.call(layer.parts["resizing"], x)
    x = x.astype(layer.dtype)
    if scale is not None:
        x = x * per_channel(scale)
    if offset is not None:
        x = x + per_channel(offset)
    return x


def fit_by_cropping(op: Builder, x: Value, height: int, width: int) -> Value:
    return spatial.resize(op, x, (height, width), crop_to_aspect_ratio=True).astype(x.dtype)


@converts("CenterCrop")
def center_crop(
    op: Builder, x: Value, *, layer: Layer, height: int, width: int, data_format: str | None = None
) -> Value:
    def crop(images: Value) -> Value:
        fits = (op.size(images, 1) >= height) & (op.size(images, 2) >= width)
        return op.if_(
            fits,
            lambda: [spatial.centre(op, images, op.vector(height, width))],
            lambda: [fit_by_cropping(op, images, height, width)],
        )[0]

    return spatial.on_image_batches(op, x.astype(layer.dtype), data_format, crop)


def _to_levels(x: Value, value_range: Any) -> Value:
    low, high = value_range
    return x if (low, high) == (0, 255) else (x - low) / (high - low) * 255


def _from_levels(x: Value, value_range: Any) -> Value:
    low, high = value_range
    return x if (low, high) == (0, 255) else x / 255 * (high - low) + low


@converts("AutoContrast", ignores="data_format")
def auto_contrast(op: Builder, x: Value, *, layer: Layer, value_range: Any) -> Value:
    def stretch(images: Value) -> Value:
        levels = _to_levels(images, value_range)
        low, high = op.ReduceMin(levels, [1, 2]), op.ReduceMax(levels, [1, 2])
        scale = 255 / (high - low)
        stretched = _from_levels(op.Clip(levels * scale - low * scale, 0, 255), value_range)
        return op.Where(high > low, stretched, images)

    # Keras takes axes 1 and 2 whatever the data format.
    return spatial.on_image_batches(op, x.astype(layer.dtype), None, stretch)


@converts("ContrastLimitedAdaptiveHistogramEqualization")
def clahe(
    op: Builder, x: Value, *, value_range: Any, clip_limit: float, tile_grid_size: Any, data_format: str | None = None
) -> Value:
    def equalise(images: Value) -> Value:
        shape: Any = images.dims[1:]
        if not all(isinstance(dim, int) for dim in shape):
            raise UnsupportedError("it needs images of a fixed size: give one with --inputs")
        (height, width, channels), (rows, columns) = shape, tile_grid_size
        tall, wide = -(-height // rows), -(-width // columns)
        levels = op.Clip(_to_levels(images.astype(np.float32), value_range), 0, 255).astype(np.int64)
        margins = [(0, 0), (0, rows * tall - height), (0, columns * wide - width), (0, 0)]
        tiles = op.Reshape(shaping.pad(op, levels, margins, "symmetric"), [0, rows, tall, columns, wide, channels])
        tiles = op.Reshape(op.Transpose(tiles, perm=[0, 1, 3, 5, 2, 4]), [-1, tall * wide])
        curves = op.Reshape(_tone_curves(op, tiles, tall * wide, clip_limit), [-1, rows * columns * channels * _LEVELS])

        places = levels + np.arange(channels) * _LEVELS
        blend = op.constant(0, np.float32)
        for row, row_share in _neighbours(height, tall, rows):
            for column, column_share in _neighbours(width, wide, columns):
                tile = (row[:, None] * columns + column)[..., None] * channels * _LEVELS
                mapped = op.GatherElements(curves, op.Flatten(places + tile), axis=1)
                blend = blend + op.Reshape(mapped, [-1, *shape]) * np.outer(row_share, column_share)[..., None]
        return _from_levels(blend, value_range).astype(images.dtype).refine(images.shape)

    return spatial.on_image_batches(op, x, data_format, equalise)


def _tone_curves(op: Builder, tiles: Value, area: int, clip_limit: float) -> Value:
    histograms = creation.counts(op, tiles, _LEVELS, np.float32)
    if clip_limit > 0:
        clipped = op.Min(histograms, clip_limit * area / _LEVELS)
        histograms = clipped + op.ReduceSum(histograms - clipped, [1]) / _LEVELS
    totals = op.CumSum(histograms, 1)
    rest = area - totals[:, :1]
    return op.Clip((totals - totals[:, :1]) * 255 / op.Where(op.Equal(rest, 0), 1, rest), 0, 255)


def _neighbours(length: int, tile: int, count: int) -> list[tuple[Any, Any]]:
    """For each pixel along an axis, the two nearest tiles and the share of each."""
    places = (np.arange(length) - tile / 2) / tile
    first = np.floor(places).astype(np.int64)
    return [(first.clip(0, count - 1), 1 - (places - first)), ((first + 1).clip(0, count - 1), places - first)]
