"""Convolution, pooling and other ops that slide a window."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxhub import UnsupportedError, nn
from onnxhub.ir import Builder, Value
from onnxhub_tf.graph.nodes import Node
from onnxhub_tf.ops.neural import is_channels_last
from onnxhub_tf.ops.operands import (
    Size,
    arange,
    fixed_dim,
    items,
    known_ints,
    limits,
    long,
    product,
    reshape,
    size,
    sizes,
)
from onnxhub_tf.ops.shapes import mirror_pad, pad
from onnxhub_tf.ops.table import converts, rows


def _spatial(numbers: Sequence[int], channels_last: bool, what: str) -> list[int]:
    """The items of an attribute that has one for every axis."""
    if not numbers:
        return [1]
    if (numbers[0], numbers[-1 if channels_last else 1]) != (1, 1):
        raise UnsupportedError(f"its {what} {list(numbers)} reach across the batch or the channels")
    return list(numbers[1:-1] if channels_last else numbers[2:])


def _window(strides: Sequence[int], padding: str, explicit: Sequence[int], data_format: str) -> dict[str, Any]:
    last = is_channels_last(data_format)
    pairs = list(zip(explicit[::2], explicit[1::2], strict=True))
    chosen = (pairs[1:-1] if last else pairs[2:]) if padding == "EXPLICIT" else padding.lower()
    return {"strides": _spatial(strides, last, "strides"), "padding": chosen, "channels_last": last}


def convolve(
    function: Any,
    op: Builder,
    x: Value,
    kernel: Value,
    *,
    strides: list[int],
    padding: str,
    data_format: str = "NHWC",
    dilations: Sequence[int] = (),
    explicit_paddings: Sequence[int] = (),
    groups: int = 1,  # which follow from the kernel's shape
) -> Value:
    window = _window(strides, padding, explicit_paddings, data_format)
    y: Value = function(op, x, kernel, dilations=_spatial(dilations, window["channels_last"], "dilations"), **window)
    return y


rows(
    {
        "Conv Conv2D Conv3D": functools.partial(convolve, nn.convolution),
        "DepthwiseConv2dNative": functools.partial(convolve, nn.depthwise_convolution),
        "FusedPadConv2D": lambda op, x, amounts, kernel, *, mode, strides, padding: convolve(
            nn.convolution, op, mirror_pad(op, x, amounts, mode=mode), kernel, strides=strides, padding=padding
        ),
    }
)


@converts("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def transposed_convolution(
    op: Builder,
    shape: Value,
    kernel: Value,
    x: Value,
    *,
    strides: list[int],
    padding: str,
    data_format: str,
    dilations: list[int],
    explicit_paddings: Sequence[int] = (),
) -> Value:
    window = _window(strides, padding, explicit_paddings, data_format)
    last = window["channels_last"]
    wanted = shape if shape.dims == (kernel.rank - 2,) else shape[1:-1] if last else shape[2:]
    channels = None if wanted is shape else items(shape)[-1 if last else 1]
    if isinstance(channels, int) and isinstance(kernel.dims[-2], int) and channels != kernel.dims[-2]:
        raise UnsupportedError("a transposed convolution in groups has no converter")
    spacing = _spatial(dilations, last, "dilations")
    return nn.transposed_convolution(op, x, kernel, dilations=spacing, output_size=wanted, **window)


@converts("_DilatedConv")
def dilated_convolution(
    op: Builder, x: Value, kernel: Value, block: Value, amounts: Value, crops: Value, *, depthwise: bool
) -> Value:
    """What SpaceToBatchND, a convolution and BatchToSpaceND come to. Made by a pattern."""
    function = nn.depthwise_convolution if depthwise else nn.convolution
    dilations = known_ints(block, "block shape")
    kernel = reshape(kernel, sizes(kernel)[-len(dilations) - 2 :])
    if amounts.const is not None and crops.const is not None and (amounts.const >= crops.const).all():
        return function(op, x, kernel, dilations=dilations, padding=(amounts.const - crops.const).tolist())
    edge = np.zeros((1, 2), np.int64)
    padded = pad(op, x, op.Concat(edge, long(amounts) - long(crops), edge, axis=0))
    return function(op, padded.refine((x.dims[0], *[None] * len(dilations), x.dims[-1])), kernel, dilations=dilations)


def pool(
    function: Any,
    op: Builder,
    x: Value,
    *,
    ksize: list[int],
    strides: list[int],
    padding: str,
    data_format: str = "NHWC",
    explicit_paddings: Sequence[int] = (),
) -> Value:
    x.refine((None,) * len(ksize))
    if function is nn.max_pool and data_format == "NHWC" and ksize[:3] == [1, 1, 1] and ksize == strides:
        groups = op.constant(size(x, 3)) / ksize[3]
        return op.ReduceMax(reshape(x, [*sizes(x)[:3], groups, ksize[3]]), [4], keepdims=0)
    window = _window(strides, padding, explicit_paddings, data_format)
    exact = x.astype(np.float64) if x.dtype.kind in "iu" else x
    y: Value = function(op, exact, _spatial(ksize, window["channels_last"], "window sizes"), **window)
    return y.astype(x.dtype)


rows(
    {
        "MaxPool MaxPool3D": functools.partial(pool, nn.max_pool),
        "AvgPool AvgPool3D": functools.partial(pool, nn.average_pool),
    }
)


@converts("MaxPoolV2", note="constant window")
def max_pool_v2(op: Builder, x: Value, window: Value, steps: Value, *, padding: str, data_format: str) -> Value:
    ksize, strides = known_ints(window, "window"), known_ints(steps, "stride")
    return pool(nn.max_pool, op, x, ksize=ksize, strides=strides, padding=padding, data_format=data_format)


def _taps(
    x: Value, window: Sequence[int], strides: Sequence[int], rates: Sequence[int], padding: str, filler: Any
) -> list[Value]:
    """For each place in the window, what lies under it as the window slides. Only copies, so any dtype is exact."""
    op, amounts, reaches = x.op, [], []
    for axis, (width, stride, rate) in enumerate(zip(window, strides, rates, strict=True), 1):
        length, span = op.constant(size(x, axis), np.int64), (width - 1) * rate + 1
        total = op.Max((length - 1) / stride * stride + span - length, 0) * int(padding == "SAME")
        amounts += [total / 2, total - total / 2]
        reaches.append(length + total - span + 1)
    padded = pad(op, x, op.Reshape(op.vector(0, 0, *amounts, 0, 0), [-1, 2]), op.constant(filler, x.dtype))
    axes, taps = list(range(1, len(window) + 1)), []
    for place in itertools.product(*map(range, window)):
        starts = np.multiply(place, rates)
        taps.append(op.Slice(padded, starts, op.vector(*reaches) + starts, axes, list(strides)))
    return [tap.refine((x.dims[0], *[None] * len(window), x.dims[-1])) for tap in taps]


@converts("ExtractImagePatches", "ExtractVolumePatches")
def patches(
    op: Builder, x: Value, *, ksizes: list[int], strides: list[int], padding: str, rates: Sequence[int] = ()
) -> Value:
    window, steps, spacing = ksizes[1:-1], strides[1:-1], rates[1:-1] or [1] * (len(ksizes) - 2)
    x.refine((None,) * len(ksizes))
    if math.prod(window) > 64 and x.dtype == np.float32 and isinstance(x.dims[-1], int):
        return nn.patches(op, x, window, strides=steps, dilations=spacing, padding=padding.lower())
    return op.Concat(*_taps(x, window, steps, spacing, padding, 0), axis=x.rank - 1)


@converts("Dilation2D")
def dilation(op: Builder, x: Value, kernel: Value, *, strides: list[int], rates: list[int], padding: str) -> Value:
    window = [fixed_dim(kernel, axis, "kernel's size") for axis in (0, 1)]
    taps = _taps(x.astype(np.result_type(x.dtype, np.float16)), window, strides[1:3], rates[1:3], padding, -math.inf)
    heights = reshape(kernel, [len(taps), -1]).astype(taps[0].dtype)
    return op.Max(*(tap + heights[place] for place, tap in enumerate(taps)), limits(x.dtype)[0]).astype(x.dtype)


@converts("MaxPoolWithArgmax")
def max_pool_with_argmax(
    op: Builder,
    x: Value,
    *,
    ksize: list[int],
    strides: list[int],
    padding: str,
    include_batch_in_index: bool,
    Targmax: np.dtype[Any],
) -> list[Value]:
    y = pool(nn.max_pool, op, x, ksize=ksize, strides=strides, padding=padding)
    counted: list[Size] = sizes(x) if include_batch_in_index else [1, *sizes(x)[1:]]
    places = reshape(arange(op, op.ReduceProd(op.vector(*counted))), counted)
    window = ksize[1:3], strides[1:3], [1, 1], padding
    value_taps = _taps(x.astype(np.result_type(x.dtype, np.float16)), *window, math.nan)
    # Going backward leaves the first of equal values.
    best: Any = 0
    for values, place in reversed(list(zip(value_taps, _taps(places, *window, 0), strict=True))):
        best = op.Where(op.Equal(values, y.astype(values.dtype)), place, best)
    return [y, best.astype(Targmax)]


@converts("DepthwiseConv2dNativeBackpropInput", note="channels last")
def transposed_depthwise_convolution(
    op: Builder, shape: Value, kernel: Value, x: Value, *, strides: list[int], padding: str, dilations: list[int]
) -> Value:
    """As a full convolution whose kernel is zero between channels."""
    height, width, channels, multiplier = (fixed_dim(kernel, axis, "kernel's size") for axis in range(4))
    spread = kernel[:, :, None] * np.eye(channels, dtype=x.dtype)[:, :, None]
    full = reshape(spread, [height, width, channels, channels * multiplier])
    return transposed_convolution(
        op, shape, full, x, strides=strides, padding=padding, dilations=dilations, data_format="NHWC"
    )


@converts("Conv2DBackpropFilter", "Conv3DBackpropFilterV2", "DepthwiseConv2dNativeBackpropFilter", note="channels last")
def kernel_gradient(
    op: Builder,
    x: Value,
    shape: Value,
    slopes: Value,
    *,
    node: Node,
    strides: list[int],
    padding: str,
    dilations: list[int],
) -> Value:
    """What lay under each place of the kernel, times the slopes. Each group of channels has slopes of its own."""
    *window, inputs, outputs = known_ints(shape, "kernel's size")
    taps = _taps(x, window, _spatial(strides, True, "strides"), _spatial(dilations, True, "dilations"), padding, 0)
    is_depthwise, count = node.op.startswith("Depthwise"), product(sizes(slopes)[:-1])
    groups = inputs if is_depthwise else size(x, -1) / op.constant(inputs)
    under = reshape(op.Concat(*taps, axis=-1), [count, len(taps), groups, 1 if is_depthwise else inputs])
    slopes = reshape(slopes, [count, groups, outputs if is_depthwise else outputs / op.constant(groups)])
    return reshape(nn.einsum(op, "ntgi,ngo->tigo", under, slopes), shape)
