"""The table of layers, and their weights. A layer's function takes the builder, its parameters and its inputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Value
from onnxhub_coreml.messages import Message, member
from onnxhub_coreml.ops.table import Function
from onnxhub_coreml.reader import unpack_bits
from onnxhub_coreml.steps import Results

LAYERS: dict[str, Callable[..., Results]] = {}


def layer(*kinds: str) -> Callable[[Function], Function]:
    """Adds a function for these kinds of layer."""

    def add(function: Function) -> Function:
        LAYERS.update(dict.fromkeys(kinds, function))
        return function

    return add


def integers(x: Value) -> Value:
    """Indices or sizes, which a network holds as floats."""
    return x.astype(np.int64)


def weights(stored: Message, shape: Sequence[int], *, channel_axis: int = 0) -> Array:
    """As float32. Linear quantisation has a scale and a bias for the whole, or for each output channel."""
    if min(shape) < 1:
        raise ValueError(f"its weights have the shape {list(shape)}")
    if stored.int8RawValue:
        raise UnsupportedError("its int8RawValue is not supported: quantise only the weights")
    if not stored.rawValue:
        return floats(stored).reshape(shape)
    kind, decoding = member(stored.quantization)
    packed = np.frombuffer(stored.rawValue, np.uint8)
    levels = unpack_bits(packed, stored.quantization.numberOfBits, math.prod(shape), lowest_first=False).reshape(shape)
    if kind == "table":
        return np.frombuffer(b"".join(decoding.parts), "<f4")[levels]
    along = [1] * len(shape)
    along[channel_axis] = -1
    scale, bias = (np.array(part, np.float32).reshape(along) for part in (decoding.scale, decoding.bias))
    return np.asarray(levels * scale + bias).reshape(shape)


def floats(stored: Message) -> Array:
    """Weights that are not quantised, as a float32 vector."""
    if stored.rawValue or stored.int8RawValue:
        raise UnsupportedError("its quantised weights are not supported: leave this layer unquantised")
    if stored.float16Value:
        return np.frombuffer(stored.float16Value, "<f2").astype(np.float32)
    return np.frombuffer(b"".join(stored.floatValue), "<f4")
