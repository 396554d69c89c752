"""Convolutions in 1 to 3 dims. A kernel or bias is a Value or an array."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub.nn.windows import Padding, PerAxis, Window, from_channels_first, per_axis, to_channels_first


def _to_onnx_order(op: Builder, kernel: Value) -> Value:
    return op.Transpose(kernel, perm=[kernel.rank - 1, kernel.rank - 2, *range(kernel.rank - 2)])


def _window_sizes(kernel: Value) -> list[int]:
    """The channels may be free."""
    sizes = [dim for dim in kernel.dims[:-2] if isinstance(dim, int)]
    if len(sizes) != kernel.rank - 2:
        raise UnsupportedError(f"the window of a kernel must be known, and the kernel is {kernel.type}")
    return sizes


def _as_one_group(op: Builder, kernel: Value, channels: Value) -> Value:
    """Conv needs the number of groups beforehand. This kernel serves for any, as it is zero between them."""
    inputs, outputs = op.size(kernel, -2), op.size(kernel, -1)
    each_input, each_output = (op.Range(np.int64(0), count, np.int64(1)) for count in (channels, outputs))
    in_one_group = op.Equal((each_input / inputs)[:, None], each_output / (outputs / (channels / inputs)))
    return op.Where(in_one_group, op.Gather(kernel, op.Mod(each_input, inputs), axis=kernel.rank - 2), 0)


def convolution(
    op: Builder,
    x: Value,
    kernel: Any,
    bias: Any = None,
    *,
    strides: PerAxis = 1,
    padding: Padding = "valid",
    dilations: PerAxis = 1,
    groups: int | None = None,
    channels_last: bool = True,
) -> Value:
    """The kernel is `[*window, inputs of one group, outputs]`. The groups follow from the channels, if not given."""
    kernel = op.constant(kernel, x.dtype)
    sizes, inputs = _window_sizes(kernel), kernel.dims[-2]
    x = to_channels_first(op, x.refine((None,) * kernel.rank), channels_last)
    channels = x.dims[1]
    if not groups and isinstance(inputs, int) and isinstance(channels, int):
        groups = channels // inputs
    elif not groups:
        groups = 1
        if not all(isinstance(dim, int) for dim in kernel.dims):
            kernel = _as_one_group(op, kernel, op.size(x, 1))
            inputs = None
    if isinstance(channels, int) and isinstance(inputs, int) and channels != groups * inputs:
        raise UnsupportedError(f"its kernel is for {inputs} channels in each group, and it is given {channels}")
    window = Window(sizes, per_axis(strides, len(sizes)), per_axis(dilations, len(sizes)), padding)
    bias = None if bias is None else op.constant(bias, x.dtype)
    y = window.slide(op, "Conv", x, _to_onnx_order(op, kernel), bias, group=groups)
    return from_channels_first(op, y, channels_last)


def depthwise_convolution(op: Builder, x: Value, kernel: Any, bias: Any = None, **options: Any) -> Value:
    """The kernel is `[*window, channels, multiplier]`. The options are those of `convolution`."""
    kernel = op.constant(kernel, x.dtype)
    channels = kernel.dims[-2]
    groups = channels if isinstance(channels, int) else None
    return convolution(op, x, op.Reshape(kernel, [*_window_sizes(kernel), 1, -1]), bias, groups=groups, **options)


def patches(op: Builder, x: Value, sizes: Sequence[int], **options: Any) -> Value:
    """The window at each place of channels-last data, flattened onto the last axis. The options are `convolution`'s."""
    channels, count = x.dims[-1], math.prod(sizes)
    if not isinstance(channels, int):
        raise UnsupportedError("the number of channels must be known")
    picks = np.broadcast_to(np.eye(count, dtype=x.dtype).reshape(*sizes, 1, count), (*sizes, channels, count))
    by_channel = depthwise_convolution(op, x, picks, **options)
    return op.Gather(by_channel, np.arange(channels * count).reshape(channels, count).T.ravel(), axis=x.rank - 1)


def transposed_convolution(
    op: Builder,
    x: Value,
    kernel: Any,
    bias: Any = None,
    *,
    strides: PerAxis = 1,
    padding: Padding = "valid",
    dilations: PerAxis = 1,
    output_size: Value | Sequence[int] | None = None,
    last_step: Sequence[int] | None = None,
    channels_last: bool = True,
) -> Value:
    """The gradient of the convolution with these options. The kernel is `[*window, outputs, inputs]`.

    The spatial size of the result is `output_size`, or else `(input size - 1) * stride + last_step`.
    """
    kernel = op.constant(kernel, x.dtype)
    sizes, outputs = _window_sizes(kernel), kernel.dims[-2]
    rank = len(sizes)
    x = to_channels_first(op, x.refine((None,) * kernel.rank), channels_last)
    window = Window(sizes, per_axis(strides, rank), per_axis(dilations, rank), padding)
    if last_step is None:
        step = op.constant(output_size, np.int64) - (op.Shape(x)[2:] - 1) * window.strides
    else:
        step = op.constant(last_step, np.int64)
    # How much to cut from each end of the full result. Less than nothing adds zeros.
    excess = window.spans - step
    if isinstance(padding, str):
        before = op.Max(excess, 0) / 2 if padding == "same" else op.constant([0] * rank)
    else:
        before = op.constant([pair[0] for pair in padding])
    after = excess - before

    kernel, bias = _to_onnx_order(op, kernel), None if bias is None else op.constant(bias, x.dtype)
    common = {"kernel_shape": sizes, "strides": window.strides, "dilations": window.dilations}
    if before.const is not None and after.const is not None and (-after.const < window.strides).all():
        grown = np.maximum(-after.const, 0)
        pads = [*before.const, *(after.const + grown)]
        y = op.ConvTranspose(x, kernel, bias, **common, pads=pads, output_padding=grown if grown.any() else None)
    else:
        y = op.Pad(op.ConvTranspose(x, kernel, **common), op.vector(0, 0, -before, 0, 0, -after))
        y = y if bias is None else y + op.Reshape(bias, [-1] + [1] * rank)
    known = None if output_size is None else op.constant(output_size).const
    y.refine((x.dims[0], outputs, *([None] * rank if known is None else known)))
    return from_channels_first(op, y, channels_last)
