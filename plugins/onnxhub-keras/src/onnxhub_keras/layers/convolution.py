"""Convolution and pooling layers."""

import math
from typing import Any, Literal

import numpy as np

from onnxhub import UnsupportedError, nn
from onnxhub.ir import Array, Builder, Value
from onnxhub_keras.layers.table import Activation, converts
from onnxhub_keras.network import Layer
from onnxhub_keras.ops import spatial
from onnxhub_keras.ops.spatial import is_last
from onnxhub_keras.ops.table import OPERATIONS, along, floating


def _padding(padding: str, kernel: Array, dilation_rate: Any) -> nn.Padding:
    return [(int(np.max(dilation_rate)) * (len(kernel) - 1), 0)] if padding == "causal" else padding


def add_bias(op: Builder, y: Value, bias: Array | None, data_format: str | None) -> Value:
    return y if bias is None else y + along(op, bias, [y.rank - 1 if is_last(data_format) else 1], y)


@converts("Conv#D", "DepthwiseConv1D", "DepthwiseConv2D", ignores="groups depth_multiplier")
def convolution(
    op: Builder,
    x: Value,
    *,
    layer: Layer,
    kernel: Array,
    bias: Array | None = None,
    strides: Any,
    padding: str,
    dilation_rate: Any = 1,
    data_format: str | None = None,
    activation: Activation,
) -> Any:
    convolve = nn.depthwise_convolution if layer.kind.startswith("Depthwise") else nn.convolution
    window = {"strides": strides, "padding": _padding(padding, kernel, dilation_rate), "dilations": dilation_rate}
    return activation(convolve(op, floating(op, x), kernel, bias, **window, channels_last=is_last(data_format)))


@converts("SeparableConv1D", "SeparableConv2D", ignores="groups depth_multiplier")
def separable_convolution(
    op: Builder,
    x: Value,
    *,
    depthwise_kernel: Array,
    pointwise_kernel: Array,
    bias: Array | None = None,
    strides: Any,
    padding: str,
    dilation_rate: Any = 1,
    data_format: str | None = None,
    activation: Activation,
) -> Any:
    pads = _padding(padding, depthwise_kernel, dilation_rate)
    y = spatial.depthwise_conv(op, floating(op, x), depthwise_kernel, strides, pads, data_format, dilation_rate)
    return activation(nn.convolution(op, y, pointwise_kernel, bias, channels_last=is_last(data_format)))


@converts("Conv#DTranspose", ignores="groups")
def transposed_convolution(
    op: Builder,
    x: Value,
    *,
    kernel: Array,
    bias: Array | None = None,
    strides: Any,
    padding: str,
    output_padding: Any = None,
    dilation_rate: Any = 1,
    data_format: str | None = None,
    activation: Activation,
) -> Any:
    y = spatial.conv_transpose(
        op, floating(op, x), kernel, strides, padding, output_padding, data_format, dilation_rate
    )
    return activation(add_bias(op, y, bias, data_format))


@converts("LocallyConnected1D", "LocallyConnected2D")
def locally_connected(
    op: Builder,
    x: Value,
    *,
    kernel: Array,
    bias: Array | None = None,
    kernel_size: Any,
    strides: Any,
    padding: str,
    implementation: int = 1,
    data_format: str | None = None,
    activation: Activation,
) -> Any:
    """The kernel is `[places, window * channels, filters]`."""
    if implementation != 1 or not is_last(data_format):
        raise UnsupportedError("it converts only with implementation=1 and channels_last")
    windows = nn.patches(op, x, kernel_size, strides=strides, padding=padding)
    places: Any = windows.dims[1:-1]
    y = nn.einsum(op, "npw,pwf->npf", op.Reshape(windows, [0, math.prod(places), -1]), op.constant(kernel))
    y = op.Reshape(y, [0, *places, kernel.shape[-1]])
    return activation(y if bias is None else y + bias)


def _kind(layer: Layer) -> Literal["max", "average"]:
    return "max" if "Max" in layer.kind else "average"


@converts("MaxPooling#D", "AveragePooling#D")
def pooling(
    op: Builder, x: Value, *, layer: Layer, pool_size: Any, strides: Any, padding: str, data_format: str | None = None
) -> Any:
    return OPERATIONS[f"{_kind(layer)}_pool"](op, x, pool_size, strides, padding, data_format)


@converts("AdaptiveMaxPooling#D", "AdaptiveAveragePooling#D")
def adaptive_pooling(op: Builder, x: Value, *, layer: Layer, output_size: Any, data_format: str | None = None) -> Value:
    return nn.adaptive_pool(op, x, _kind(layer), output_size, channels_last=is_last(data_format))


@converts("GlobalMaxPooling#D", "GlobalAveragePooling#D")
def global_pooling(
    op: Builder,
    x: Value,
    mask: Value | None = None,
    *,
    layer: Layer,
    keepdims: bool = False,
    data_format: str | None = None,
) -> Value:
    last = is_last(data_format)
    if x.rank > 3:
        return nn.global_pool(op, x, _kind(layer), keepdims=keepdims, channels_last=last)
    steps = [1 if last else 2]
    if _kind(layer) == "max" or mask is None:
        return (op.ReduceMax if _kind(layer) == "max" else op.ReduceMean)(x, steps, keepdims=keepdims)
    counts = op.Unsqueeze(mask.astype(bool), [2 if last else 1])
    total = op.ReduceSum(op.Where(counts, x, 0), steps, keepdims=keepdims)
    return total / op.ReduceSum(counts.astype(x.dtype), steps, keepdims=keepdims)
