"""Names the weights of quantised layers, and unpacks them into the forms that the converters take."""

from collections.abc import Sequence

import ml_dtypes
import numpy as np

from onnxhub_keras.network import Array, FinalError, Layer

_LARGEST_FLOAT8 = 448
_FLOAT8 = ("inputs_scale", "_inputs_history", "kernel_scale", "_kernel_history", "_grad_scale", "_grad_history")


def stored_names(layer: Layer, names: list[str], arrays: Sequence[Array]) -> list[str]:
    """All that the layer stores, given the names of its plain weights."""
    if names[0] not in ("kernel", "embeddings") or not arrays:
        return names
    is_coded = arrays[0].dtype == "int8"
    if layer.kind == "Projection" and not layer.quantisation and (len(arrays) > 3 or (is_coded and arrays[0].ndim < 3)):
        raise FinalError("a file does not say how its attention layers are quantised: convert the model in memory")
    if layer.quantisation == "float8":
        return [*names, *_FLOAT8]
    if not is_coded:
        return names
    # Blocks of int4 weights each have a scale and a zero, and `groups` gives each row's block.
    has_blocks = layer.quantisation == "int4" and len(arrays) > 2 * len(names)
    ends = ("scale", "zero") if has_blocks else ("scale",)
    own = [*(f"{names[0]}_{end}" for end in ends), *["groups"] * has_blocks]
    if names[0] == "kernel":
        return [*names, *own]
    return [names[0], *own, *(item for name in names[1:] for item in (name, *(f"{name}_{end}" for end in ends)))]


def unpacked(layer: Layer, weights: dict[str, Array]) -> dict[str, Array]:
    if layer.quantisation == "float8":
        return _from_float8(weights)
    if layer.quantisation != "int4":
        return weights
    if "groups" in weights:
        weights["groups"] = weights["groups"].astype(np.int64)
    # Each table's axis of pairs, and its axis of blocks.
    for name, paired, blocked in (("kernel", 1, 0), ("embeddings", 1, 1), ("reverse_embeddings", 0, 0)):
        if name in weights:
            length = weights["kernel_scale"].shape[-1] if name == "kernel" else layer.config["output_dim"]
            weights[name] = _nibbles(weights[name], paired, length)
            if (zero := weights.pop(f"{name}_zero", None)) is not None:
                weights[name] -= zero.take(weights["groups"], blocked)
    return weights


def _nibbles(packed: Array, axis: int, length: int) -> Array:
    """Each byte holds two signed numbers, the first in its low half."""
    pairs = np.stack([packed << 4 >> 4, packed >> 4], axis + 1)
    shape = [2 * size if at == axis else size for at, size in enumerate(packed.shape)]
    return pairs.reshape(shape).take(range(length), axis)


def _from_float8(weights: dict[str, Array]) -> dict[str, Array]:
    """Keras keeps the kernel whole, and rounds it on each call. It rounds the bias to bfloat16."""
    scale = weights["kernel_scale"]
    codes = np.clip(weights["kernel"] / scale, -_LARGEST_FLOAT8, _LARGEST_FLOAT8).astype(ml_dtypes.float8_e4m3fn)
    found = {"kernel": codes.astype(np.float32) * scale, "inputs_scale": weights["inputs_scale"]}
    return found | ({"bias": weights["bias"].astype(ml_dtypes.bfloat16)} if "bias" in weights else {})
