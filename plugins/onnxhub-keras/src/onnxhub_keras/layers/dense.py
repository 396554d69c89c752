"""Dense layers and embeddings, with float or int8 weights."""

from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

from onnxhub import UnsupportedError, nn
from onnxhub.ir import Array, Builder, Value
from onnxhub_keras.description import Layer
from onnxhub_keras.layers.table import Activation, converts
from onnxhub_keras.masks import Masked
from onnxhub_keras.ops.table import EPSILON, dtype_of, floating

_INT8_LIMIT = 127


def _quantises_inputs(config: Any) -> bool:
    if not config:
        return True
    if (quantiser := config["config"]["activation_quantizer"]) is None:
        return False
    limits = quantiser["config"].get("value_range", ())
    limits = limits["config"]["value"] if isinstance(limits, dict) else limits
    plain = quantiser["config"].get("epsilon", EPSILON) == EPSILON and all(abs(end) == _INT8_LIMIT for end in limits)
    if quantiser["class_name"] != "AbsMaxQuantizer" or not plain:
        raise UnsupportedError("its activation_quantizer has no converter: use the default one, or None")
    return True


def _contract(op: Builder, x: Value, kernel: Array, axes: int, scale: Array | None, config: Any) -> Value:
    """Sums over the last `axes` of `x` and the first of the kernel. An int8 kernel stays int8 in the file."""
    lead, inner = ascii_lowercase[: x.rank - axes], ascii_lowercase[x.rank - axes : x.rank]
    columns = ascii_uppercase[: kernel.ndim - axes]
    if scale is None:
        return nn.einsum(op, f"{lead}{inner},{inner}{columns}->{lead}{columns}", x, op.constant(kernel, x.dtype))
    matrix = kernel.reshape(-1, scale.size)
    rows = x if axes == 1 else op.Reshape(x, [0] * len(lead) + [len(matrix)])
    if _quantises_inputs(config):
        codes, factor = _quantised(op, rows, [rows.rank - 1])
        y = op.MatMulInteger(codes.astype(np.int8), matrix).astype(x.dtype) / (factor * scale.ravel())
    else:
        y = (rows @ op.constant(matrix).astype(x.dtype)) / scale.ravel()
    return op.Reshape(y, [0] * len(lead) + list(kernel.shape[axes:]))


def _quantised(op: Builder, x: Value, axes: list[int]) -> tuple[Value, Value]:
    factor = _INT8_LIMIT / (op.ReduceMax(abs(x), axes) + EPSILON)
    scaled = x * factor
    # A value all but halfway between two codes may round either way.
    gaps = abs(scaled - op.Floor(scaled) - 0.5)
    op.doubt(op.ReduceMin(gaps, list(range(1, x.rank)), keepdims=0) < 3e-4)
    return op.Round(scaled), factor


def _add(y: Value, bias: Array | None) -> Value:
    return y if bias is None else y + bias


@converts("Dense", masks="keep")
def dense(
    op: Builder,
    x: Value,
    *,
    kernel: Array,
    bias: Array | None = None,
    kernel_scale: Array | None = None,
    quantization_config: Any = None,
    activation: Activation,
) -> Any:
    x = x.astype(np.result_type(kernel.dtype, np.float32) if kernel_scale is None else kernel_scale.dtype)
    return activation(_add(_contract(op, x, kernel, 1, kernel_scale, quantization_config), bias))


@converts("Projection")
def projection(
    op: Builder,
    x: Value,
    axes: int,
    *,
    kernel: Array,
    bias: Array | None = None,
    kernel_scale: Array | None = None,
    quantization_config: Any = None,
) -> Value:
    """A dense layer inside an attention layer."""
    return _add(_contract(op, floating(op, x), kernel, axes, kernel_scale, quantization_config), bias)


@converts("TernaryDense", masks="keep")
def ternary_dense(
    op: Builder, x: Value, *, kernel: Array, bias: Array | None = None, threshold: float | None, activation: Activation
) -> Any:
    mean = np.abs(kernel).mean()
    y = floating(op, x) @ (np.sign(kernel) * (np.abs(kernel) > (mean / 2 if threshold is None else threshold)))
    return activation(_add(y * mean if threshold is None else y, bias))


@converts("EinsumDense", ignores="output_shape bias_axes")
def einsum_dense(
    op: Builder,
    x: Value,
    *,
    equation: str,
    kernel: Array,
    bias: Array | None = None,
    kernel_scale: Array | None = None,
    quantization_config: Any = None,
    activation: Activation,
) -> Any:
    x = floating(op, x)
    if kernel_scale is None:
        return activation(_add(nn.einsum(op, equation, x, op.constant(kernel, x.dtype)), bias))
    given, weights, result = equation.replace("->", ",").split(",")
    summed = "".join(letter for letter in weights if letter not in result)
    if not summed or not given.endswith(summed) or result != given.removesuffix(summed) + weights.removeprefix(summed):
        raise UnsupportedError(f"int8 weights convert only if the last axes are summed over, and not for {equation}")
    return activation(_add(_contract(op, x, kernel, len(summed), kernel_scale, quantization_config), bias))


def _look_up(op: Builder, x: Value, table: Array, scale: Array | None) -> Value:
    op.hint(x, bounds=(0, len(table) - 1))
    places = x if x.dtype in (np.int32, np.int64) else x.astype(np.int32)
    rows = op.Gather(table, places)
    return rows if scale is None else rows.astype(scale.dtype) / op.Gather(scale, places)[..., None]


def _is_token(op: Builder, x: Value) -> Value:
    return ~op.Equal(x, 0)


@converts("Embedding", masks="own", ignores="input_dim output_dim input_length quantization_config")
def embedding(
    op: Builder, x: Value, *, embeddings: Array, embeddings_scale: Array | None = None, mask_zero: bool = False
) -> Value:
    return Masked(_look_up(op, x, embeddings, embeddings_scale), _is_token(op, x) if mask_zero else None)


@converts("ReversibleEmbedding", masks="own", ignores="input_dim output_dim tie_weights")
def reversible_embedding(
    op: Builder,
    x: Value,
    reverse: bool = False,
    *,
    layer: Layer,
    embeddings: Array,
    embeddings_scale: Array | None = None,
    reverse_embeddings: Array | None = None,
    reverse_embeddings_scale: Array | None = None,
    mask_zero: bool = False,
    reverse_dtype: str | None = None,
    logit_soft_cap: float | None = None,
    quantization_config: Any = None,
) -> Value:
    if not reverse:
        return embedding(op, x, embeddings=embeddings, embeddings_scale=embeddings_scale, mask_zero=mask_zero)
    kernel, scale = reverse_embeddings, reverse_embeddings_scale
    if kernel is None:
        kernel, scale = embeddings.T, embeddings_scale
    x = x.astype(np.result_type(dtype_of(reverse_dtype), np.float32) if reverse_dtype else layer.dtype)
    logits = _contract(op, x, kernel, 1, scale, quantization_config)
    return logits if logit_soft_cap is None else op.Tanh(logits / logit_soft_cap) * logit_soft_cap
