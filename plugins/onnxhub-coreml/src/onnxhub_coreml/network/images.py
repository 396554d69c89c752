"""Layers whose last three axes are channels, height and width. Any axes before those count as the batch."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Value
from onnxhub_coreml.messages import Message, choice, member
from onnxhub_coreml.network.table import LAYERS, layer, weights
from onnxhub_coreml.ops import neural, shapes, windows
from onnxhub_coreml.ops.table import size, sizes

ImageFunction = Callable[..., Value]
_SAMPLING = ("STRICT_ALIGN_CORNERS", "ALIGN_CORNERS", "DEFAULT", "OFFSET_CORNERS")


def image_layer(kind: str) -> Callable[[ImageFunction], ImageFunction]:
    """Adds a function that takes and gives `[batch, channels, height, width]`."""

    def add(function: ImageFunction) -> ImageFunction:
        LAYERS[kind] = functools.partial(_on_images, function)
        return function

    return add


def _on_images(function: Callable[..., Value], op: Builder, params: Message, x: Value, *others: Value) -> Value:
    if x.rank == 4:
        return function(op, params, x, *others)
    if x.rank == 3:
        return op.Squeeze(function(op, params, x[None], *others), [0])
    if x.rank != 5:
        raise ValueError(f"it needs 3 to 5 axes, and gets {x.type}")
    if x.dims[0] == 1:
        return function(op, params, op.Squeeze(x, [0]), *others)[None]
    y = function(op, params, op.Reshape(x, op.vector(-1, *sizes(op, x)[2:])), *others)
    return op.Reshape(y, op.vector(*sizes(op, x)[:2], *sizes(op, y)[1:]))


def _amounts(borders: Message) -> list[int]:
    """Top, bottom, left and right."""
    return [amount for edges in borders.borderAmounts for amount in (edges.start, edges.end)] or [0] * 4


def _padding(params: Message) -> tuple[str, list[int]]:
    kind, own = member(params)
    if kind == "same":
        return choice("asymmetryMode", own.mode, ["same", "same_lower"]), []
    if kind == "valid":
        return "custom", _amounts(own.paddingAmounts)
    height, width = own.paddingAmounts or (0, 0)
    return "custom", [height, height, width, width]


@image_layer("convolution")
def convolution(op: Builder, params: Message, x: Value, kernel: Value | None = None) -> Value:
    if kernel is not None:
        raise UnsupportedError("its weights are computed, and only constant ones are supported")
    groups, window = params.nGroups or 1, list(params.kernelSize) or [3, 3]
    pad_type, pad = _padding(params)
    bias = op.constant(weights(params.bias, [params.outputChannels])) if params.hasBias else None
    strides, dilations = list(params.stride), list(params.dilationFactor)
    if not params.isDeconvolution:
        weight = op.constant(weights(params.weights, [params.outputChannels, params.kernelChannels, *window]))
        return windows.conv(
            op, x, weight, bias, strides=strides, pad_type=pad_type, pad=pad, dilations=dilations, groups=groups
        )
    if set(dilations) - {1}:
        raise UnsupportedError("the format ignores a deconvolution's dilationFactor: save the model as an ML Program")
    shape = [params.kernelChannels, params.outputChannels // groups, *window]
    weight = op.constant(weights(params.weights, shape, channel_axis=1))
    stated = list(params.outputShape)
    return windows.conv_transpose(
        op, x, weight, bias, strides=strides, pad_type=pad_type, pad=pad, groups=groups, output_shape=stated
    )


@image_layer("pooling")
def pooling(op: Builder, params: Message, x: Value) -> Value:
    kind = choice("type", params.type, ["MAX", "AVERAGE", "L2"])
    if kind == "L2":
        raise UnsupportedError("its type L2 is not supported")
    if params.globalPooling:
        return op.GlobalMaxPool(x) if kind == "MAX" else op.GlobalAveragePool(x)
    pool: Callable[..., Value] = windows.max_pool
    if kind == "AVERAGE":
        pool = functools.partial(windows.avg_pool, exclude_padding_from_average=params.avgPoolExcludePadding)
    window, strides = list(params.kernelSize) or [3, 3], list(params.stride)
    pad_type, pad = _padding(params)
    ceil_mode = params.HasField("includeLastPixel")
    if ceil_mode and any(stride > items for stride, items in zip(strides, window, strict=False)):
        raise UnsupportedError("its includeLastPixel is not supported with strides above the kernel's size")
    return pool(op, x, kernel_sizes=window, strides=strides, pad_type=pad_type, pad=pad, ceil_mode=ceil_mode)


@image_layer("batchnorm")
def batch_normalization(op: Builder, params: Message, x: Value) -> Value:
    def vector(stored: Message) -> Value:
        return op.constant(weights(stored, [params.channels]))

    gamma, beta, epsilon = vector(params.gamma), vector(params.beta), params.epsilon or 1e-5
    if not params.computeMeanVar:
        return neural.batch_norm(op, x, vector(params.mean), vector(params.variance), gamma, beta, epsilon=epsilon)
    if not params.instanceNormalization:
        raise UnsupportedError("its computeMeanVar over the whole batch is not supported: save it in evaluation mode")
    return neural.instance_norm(op, x, gamma, beta, epsilon=epsilon)


@layer("mvn")
def mean_variance_normalization(op: Builder, params: Message, x: Value) -> Value:
    axes = [-3, -2, -1] if params.acrossChannels else [-2, -1]
    if not params.normalizeVariance:
        return x - op.ReduceMean(x, axes)
    return neural.standardised(op, x, axes, params.epsilon or 1e-6)


@layer("l2normalize")
def l2_normalization(op: Builder, params: Message, x: Value) -> Value:
    return neural.l2_norm(op, x, epsilon=params.alpha or 1e-6)


@image_layer("lrn")
def local_response_normalization(op: Builder, params: Message, x: Value) -> Value:
    k = params.k or 1.0
    return neural.local_response_norm(op, x, size=params.localSize, alpha=params.alpha, beta=params.beta, k=k)


@layer("scale")
def scale(op: Builder, params: Message, x: Value) -> Value:
    x = x * _per_channel(params.scale, params.shapeScale)
    return x + _per_channel(params.bias, params.shapeBias) if params.hasBias else x


@layer("bias")
def bias(op: Builder, params: Message, x: Value) -> Value:
    return x + _per_channel(params.data, params.shape)


def _per_channel(stored: Message, shape: Sequence[int]) -> Array:
    return weights(stored, [*shape, 1, 1] if len(shape) == 1 else list(shape))


@layer("padding")
def padding(op: Builder, params: Message, x: Value) -> Value:
    amounts = op.constant(_amounts(params.paddingAmounts), np.int64)
    return shapes.pad(op, x, amounts, mode=member(params)[0], constant_val=params.constant.alpha)


@layer("crop")
def crop(op: Builder, params: Message, x: Value, like: Value | None = None) -> Value:
    if like is None:
        amounts = _amounts(params.cropAmounts)
        return shapes.crop(op, x, crop_height=amounts[:2], crop_width=amounts[2:])
    top, left = params.offset
    return x[..., top : top + size(op, like, -2), left : left + size(op, like, -1)]


@image_layer("upsample")
def upsample(op: Builder, params: Message, x: Value) -> Value:
    height, width = params.fractionalScalingFactor or params.scalingFactor or (1, 1)
    factors = {"scale_factor_height": height, "scale_factor_width": width}
    if choice("mode", params.mode, ["NN", "BILINEAR"]) == "NN":
        return windows.upsample_nearest_neighbor(op, x, **factors)
    corners, centres = choice(
        "linearUpsampleMode", params.linearUpsampleMode, [(False, False), (True, False), (False, True)]
    )
    return windows.upsample_bilinear(op, x, align_corners=corners, half_pixel_centers=centres, **factors)


@image_layer("resizeBilinear")
def resize_bilinear(op: Builder, params: Message, x: Value) -> Value:
    height, width = params.targetSize or (1, 1)
    sampling = choice("samplingMethod", params.mode.mode, _SAMPLING)
    return windows.resize_bilinear(op, x, target_size_height=height, target_size_width=width, sampling_mode=sampling)


@image_layer("reorganizeData")
def reorganize_data(op: Builder, params: Message, x: Value) -> Value:
    mode = choice("mode", params.mode, [None, "DCR", "CRD"])
    if mode is None:
        return op.SpaceToDepth(x, blocksize=params.blockSize)
    return op.DepthToSpace(x, blocksize=params.blockSize, mode=mode)


@image_layer("flatten")
def flatten(op: Builder, params: Message, x: Value) -> Value:
    if choice("mode", params.mode, [False, True]):
        x = op.Transpose(x, perm=[0, 2, 3, 1])
    return op.Flatten(x, axis=1)[..., None, None]


@image_layer("reshape")
def reshape(op: Builder, params: Message, x: Value) -> Value:
    *steps, channels, height, width = params.targetShape
    items = [dim for dim in x.dims[1:] if isinstance(dim, int)]
    if steps not in ([], [1]) or (steps and math.prod(items) != channels * height * width):
        raise UnsupportedError("its targetShape changes the length of the sequence, which is not supported")
    if not choice("mode", params.mode, [False, True]):
        return op.Reshape(x, [0, channels, height, width])
    channels_last = op.Reshape(op.Transpose(x, perm=[0, 2, 3, 1]), [0, height, width, channels])
    return op.Transpose(channels_last, perm=[0, 3, 1, 2])
