"""Layers of `[batch, channels, depth, height, width]`."""

from __future__ import annotations

import functools
from collections.abc import Callable

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_coreml.messages import Message, choice
from onnxhub_coreml.network.table import layer, weights
from onnxhub_coreml.ops import windows


def _triple(params: Message, name: str) -> list[int]:
    return [getattr(params, name + axis) for axis in ("Depth", "Height", "Width")]


def _padding(params: Message) -> tuple[str, list[int]]:
    amounts = [params.front, params.back, params.top, params.bottom, params.left, params.right]
    return choice("paddingType", params.paddingType, ["custom", "valid", "same"]), amounts


@layer("convolution3d")
def convolution(op: Builder, params: Message, x: Value) -> Value:
    if params.isDeconvolution:
        raise UnsupportedError("its isDeconvolution is not supported: save the model as an ML Program")
    groups, channels = params.nGroups or 1, params.outputChannels
    shape = [channels, params.inputChannels // groups, *_triple(params, "kernel")]
    weight = op.constant(weights(params.weights, shape))
    bias = op.constant(weights(params.bias, [channels])) if params.hasBias else None
    strides, dilations = _triple(params, "stride"), _triple(params, "dilation")
    pad_type, pad = _padding(params)
    return windows.conv(
        op, x, weight, bias, strides=strides, pad_type=pad_type, pad=pad, dilations=dilations, groups=groups
    )


@layer("pooling3d")
def pooling(op: Builder, params: Message, x: Value) -> Value:
    average = functools.partial(windows.avg_pool, exclude_padding_from_average=params.countExcludePadding)
    kinds: list[Callable[..., Value]] = [windows.max_pool, average]
    pool = choice("type", params.type, kinds)
    window, strides = _triple(params, "kernel"), _triple(params, "stride")
    pad_type, pad = _padding(params)
    return pool(op, x, kernel_sizes=window, strides=strides, pad_type=pad_type, pad=pad)


@layer("globalPooling3d")
def global_pooling(op: Builder, params: Message, x: Value) -> Value:
    return op.node(choice("type", params.mode, ["GlobalMaxPool", "GlobalAveragePool"]), x)[0]
