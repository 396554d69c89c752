"""Dense layers and embeddings."""

from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Value
from onnxhub_keras.layers.kernels import Kernel
from onnxhub_keras.layers.table import Activation, converts
from onnxhub_keras.masks import Masked
from onnxhub_keras.network import Layer
from onnxhub_keras.ops.table import dtype_of, floating


def _add(y: Value, bias: Array | None) -> Value:
    return y if bias is None else y + bias


@converts("Dense", masks="keep", ignores="quantization_config")
def dense(op: Builder, x: Value, *, layer: Layer, bias: Array | None = None, activation: Activation) -> Any:
    return activation(_add(Kernel.of(layer).contract(op, x.astype(layer.dtype)), bias))


def _columns(layer: Layer) -> list[int]:
    """The last dims of an EinsumDense's output, which its kernel gives. An int4 kernel is stored flat."""
    if layer.quantisation != "int4":
        return []
    _, weights, result = layer.config["equation"].replace("->", ",").split(",")
    return list(layer.config["output_shape"])[-sum(letter in result for letter in weights) :]


@converts("Projection", ignores="quantization_config equation output_shape")
def projection(op: Builder, x: Value, axes: int, *, layer: Layer, bias: Array | None = None) -> Value:
    """A dense layer inside an attention layer."""
    return _add(Kernel.of(layer).contract(op, floating(op, x), axes, _columns(layer)), bias)


@converts("TernaryDense", masks="keep")
def ternary_dense(
    op: Builder, x: Value, *, kernel: Array, bias: Array | None = None, threshold: float | None, activation: Activation
) -> Any:
    mean = np.abs(kernel).mean()
    y = floating(op, x) @ (np.sign(kernel) * (np.abs(kernel) > (mean / 2 if threshold is None else threshold)))
    return activation(_add(y * mean if threshold is None else y, bias))


@converts("EinsumDense", ignores="output_shape bias_axes quantization_config")
def einsum_dense(
    op: Builder, x: Value, *, layer: Layer, equation: str, bias: Array | None = None, activation: Activation
) -> Any:
    x, kernel = floating(op, x), Kernel.of(layer)
    if kernel.scale is None:
        return activation(_add(kernel.einsum(op, equation, x), bias))
    given, weights, result = equation.replace("->", ",").split(",")
    summed = "".join(letter for letter in weights if letter not in result)
    if not summed or not given.endswith(summed) or result != given.removesuffix(summed) + weights.removeprefix(summed):
        raise UnsupportedError(
            f"{layer.quantisation} weights convert only if the last axes are summed over, and not for {equation}"
        )
    return activation(_add(kernel.contract(op, x, len(summed), _columns(layer)), bias))


@converts("Embedding", masks="own", ignores="input_dim output_dim input_length quantization_config")
def embedding(op: Builder, x: Value, *, layer: Layer, mask_zero: bool = False) -> Value:
    if layer.version < (3,):  # Keras 3 counts back from the end, as ONNX does
        op.require(x.astype(np.int32) >= 0, "an index is negative", domain=True)
    return Masked(Kernel.of(layer, "embeddings").look_up(op, x), ~op.Equal(x, 0) if mask_zero else None)


@converts("ReversibleEmbedding", masks="own", ignores="input_dim output_dim quantization_config")
def reversible_embedding(
    op: Builder,
    x: Value,
    reverse: bool = False,
    *,
    layer: Layer,
    tie_weights: bool = True,
    mask_zero: bool = False,
    reverse_dtype: str | None = None,
    logit_soft_cap: float | None = None,
) -> Value:
    if not reverse:
        return embedding(op, x, layer=layer, mask_zero=mask_zero)
    kernel = Kernel.of(layer, "embeddings").transposed() if tie_weights else Kernel.of(layer, "reverse_embeddings")
    dtype = np.result_type(dtype_of(reverse_dtype), np.float32) if reverse_dtype else layer.dtype
    logits = kernel.contract(op, x.astype(dtype))
    return logits if logit_soft_cap is None else op.Tanh(logits / logit_soft_cap) * logit_soft_cap
