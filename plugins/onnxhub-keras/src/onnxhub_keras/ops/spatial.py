"""Convolution, pooling and resizing, with Keras's arguments."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from onnxhub import UnsupportedError, nn
from onnxhub.ir import Builder, Value
from onnxhub_keras.ops.shaping import moveaxis
from onnxhub_keras.ops.table import floating, integers, operation, static, tensor


def is_last(data_format: str | None) -> bool:
    return data_format != "channels_first"


def _convolve(
    function: Callable[..., Value],
    op: Builder,
    inputs: Value,
    kernel: Any,
    strides: Any = 1,
    padding: Any = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Value:
    last = is_last(data_format)
    return function(op, inputs, kernel, strides=strides, padding=padding, dilations=dilation_rate, channels_last=last)


conv = operation("conv")(functools.partial(_convolve, nn.convolution))
depthwise_conv = operation("depthwise_conv")(functools.partial(_convolve, nn.depthwise_convolution))


@operation("separable_conv")
def separable_conv(
    op: Builder,
    inputs: Value,
    depthwise_kernel: Any,
    pointwise_kernel: Any,
    strides: Any = 1,
    padding: Any = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Value:
    spread = depthwise_conv(op, inputs, depthwise_kernel, strides, padding, data_format, dilation_rate)
    return conv(op, spread, pointwise_kernel, data_format=data_format)


@operation("conv_transpose")
def conv_transpose(
    op: Builder,
    inputs: Value,
    kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    output_padding: Any = None,
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Value:
    spans = (np.array(tensor(op, kernel).dims[:-2]) - 1) * dilation_rate + 1
    if output_padding is None:
        last_step = np.maximum(spans, strides) if padding == "valid" else np.broadcast_to(strides, spans.shape)
    else:
        last_step = (spans if padding == "valid" else spans % 2) + output_padding
    options = {
        "strides": strides,
        "padding": padding,
        "dilations": dilation_rate,
        "channels_last": is_last(data_format),
    }
    return nn.transposed_convolution(op, inputs, kernel, last_step=last_step.tolist(), **options)


def _pool(
    function: Callable[..., Value],
    op: Builder,
    inputs: Value,
    pool_size: Any,
    strides: Any = None,
    padding: str = "valid",
    data_format: str | None = None,
) -> Value:
    options = {"strides": strides or pool_size, "padding": padding.lower(), "channels_last": is_last(data_format)}
    return function(op, inputs, pool_size, **options)


def _adaptive_pool(
    kind: Literal["max", "average"], op: Builder, inputs: Value, output_size: Any, data_format: str | None = None
) -> Value:
    return nn.adaptive_pool(op, inputs, kind, output_size, channels_last=is_last(data_format))


operation("max_pool")(functools.partial(_pool, nn.max_pool))
operation("average_pool")(functools.partial(_pool, nn.average_pool))
operation("adaptive_max_pool")(functools.partial(_adaptive_pool, "max"))
operation("adaptive_average_pool")(functools.partial(_adaptive_pool, "average"))


def on_image_batches(op: Builder, images: Value, data_format: str | None, function: Callable[[Value], Value]) -> Value:
    """Hands `function` a channels-last batch, whichever way the images come."""
    if images.rank not in (3, 4):
        raise UnsupportedError(f"it needs an image or a batch of them, and is given {images.type}")
    batch = images[None] if images.rank == 3 else images
    y = function(batch) if is_last(data_format) else moveaxis(op, function(moveaxis(op, batch, 1, -1)), -1, 1)
    return y[0] if images.rank == 3 else y


def centre(op: Builder, x: Value, sizes: Value) -> Value:
    """The middle `[height, width]` of a channels-last batch."""
    starts = (op.Shape(x)[1:3] - sizes) / 2
    y = op.Slice(x, starts, starts + sizes, [1, 2])
    return y if sizes.const is None else y.refine((None, *sizes.const, None))


@operation("resize")
def resize(
    op: Builder,
    images: Value,
    size: Any,
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
    data_format: str | None = None,
) -> Value:
    wanted = integers(op, size)
    if fill_mode != "constant":
        raise UnsupportedError(f"fill_mode={fill_mode!r} has no converter")

    def fit(x: Value) -> Value:
        sizes = op.Shape(x)[1:3]
        in_ratio = op.vector(sizes[1] * wanted[0] / wanted[1], sizes[0] * wanted[1] / wanted[0])
        if crop_to_aspect_ratio:
            x = centre(op, x, op.Max(op.Min(sizes, in_ratio), 1))
        elif pad_to_aspect_ratio:
            margin = (op.Max(sizes, in_ratio) - sizes) / 2
            padded = op.Pad(x, op.vector(0, margin, 0, 0, margin, 0), tensor(op, fill_value, x.dtype))
            x = padded.refine((x.dims[0], None, None, x.dims[3]))
        if x.dtype.kind in "iu" and interpolation == "bilinear" and not antialias:
            return _interpolate(op, _interpolate(op, x.astype(np.float32), 2, wanted[1]), 1, wanted[0])
        return nn.resize(op, x, wanted, interpolation, antialias=antialias)

    return on_image_batches(op, images, data_format, fit)


def _interpolate(op: Builder, x: Value, axis: int, length: Value) -> Value:
    """Bilinear resizing along one axis, in TensorFlow's own order of operations.

    Images of integers are rounded afterwards, and many pixels fall on a half, where the last bit decides.
    """
    given = op.size(x, axis)
    scale = given.astype(np.float32) / length.astype(np.float32)
    places = (op.Range(0, length, 1).astype(np.float32) + 0.5) * scale - 0.5
    floors = op.Floor(places)
    below = op.Gather(x, op.Max(floors, 0).astype(np.int64), axis=axis)
    above = op.Gather(x, op.Min(op.Ceil(places).astype(np.int64), given - 1), axis=axis)
    share = op.Unsqueeze(places - floors, list(range(1, x.rank - axis)))
    return below + (above - below) * share


@operation("rgb_to_grayscale")
def rgb_to_grayscale(op: Builder, images: Value, data_format: str | None = None) -> Value:
    def gray(x: Value) -> Value:
        return x if x.dims[3] == 1 else (floating(op, x) @ np.array([[0.2989], [0.587], [0.114]])).astype(x.dtype)

    return on_image_batches(op, images, data_format, gray)


@operation("extract_patches")
def extract_patches(
    op: Builder,
    images: Value,
    size: Any,
    strides: Any = None,
    dilation_rate: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
) -> Value:
    sizes = [size, size] if isinstance(size, int) else size
    options = {"strides": strides or sizes, "dilations": dilation_rate, "padding": padding}
    return on_image_batches(op, images, data_format, lambda x: nn.patches(op, x, sizes, **options))


@operation("extract_sequences")
def extract_sequences(op: Builder, x: Value, sequence_length: int, sequence_stride: int) -> Value:
    starts = op.Range(0, op.size(x, -1) - (sequence_length - 1), sequence_stride)
    return x[..., starts[:, None] + np.arange(sequence_length)]


@operation("stft")
def stft(
    op: Builder,
    x: Value,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    window: Any = "hann",
    center: bool = True,
) -> tuple[Value, Value]:
    """As a strided convolution with the Fourier basis, which every runtime has."""
    if isinstance(window, str):
        level = {"hann": 0.5, "hamming": 0.54}[window]
        # TensorFlow's periodic window is the symmetric one when its length is odd.
        period = max(sequence_length - sequence_length % 2, 1)
        window = level - (1 - level) * np.cos(2 * np.pi * np.arange(sequence_length) / period)
    margin = fft_length - sequence_length
    taper = (
        np.ones(fft_length) if window is None else np.pad(static(window, "window"), (margin // 2, margin - margin // 2))
    )
    angles = 2 * np.pi * np.outer(np.arange(fft_length), np.arange(fft_length // 2 + 1)) / fft_length
    signal = op.Reshape(x, op.vector(-1, op.size(x, -1), 1)) if x.rank != 2 else x[..., None]
    if center:
        signal = op.Pad(signal, [0, fft_length // 2, 0] * 2, mode="reflect")

    def part(basis: Any) -> Value:
        y = nn.convolution(op, signal, (basis * taper[:, None])[:, None], strides=sequence_stride)
        return op.Reshape(y, op.vector(op.Shape(x)[:-1], op.Shape(y)[1:])) if x.rank != 2 else y

    return part(np.cos(angles)), part(-np.sin(angles))
