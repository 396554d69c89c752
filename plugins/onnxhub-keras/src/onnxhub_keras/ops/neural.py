"""Normalisation and attention."""

from typing import Any

import numpy as np

from onnxhub import nn
from onnxhub.ir import Builder, Value
from onnxhub_keras.ops.reductions import mean as mean_of
from onnxhub_keras.ops.reductions import norm, sum_, var
from onnxhub_keras.ops.shaping import repeat
from onnxhub_keras.ops.table import EPSILON, along, axes_of, floating, operation, tensor


@operation("batch_normalization")
def batch_normalization(
    op: Builder,
    x: Value,
    mean: Any,
    variance: Any,
    axis: Any,
    offset: Any = None,
    scale: Any = None,
    epsilon: float = 1e-3,
) -> Value:
    """One product and one sum, as TensorFlow has it. Both fold into a convolution before them."""
    axes = sorted(axes_of(axis, x.rank))

    def spread(given: Any) -> Value:
        value = tensor(op, given, x.dtype)
        return value if value.rank == x.rank else along(op, value, axes, x)

    factor = 1 / op.Sqrt(spread(variance) + epsilon)
    factor = factor if scale is None else factor * spread(scale)
    return x * factor + ((0 if offset is None else spread(offset)) - spread(mean) * factor)


@operation("layer_normalization")
def layer_normalization(
    op: Builder,
    x: Value,
    gamma: Any = None,
    beta: Any = None,
    axis: Any = -1,
    epsilon: float | None = None,
    rms_scaling: bool = False,
) -> Value:
    axes, epsilon = sorted(axes_of(axis, x.rank)), EPSILON if epsilon is None else epsilon
    gamma, beta = (None if given is None else along(op, given, axes, x) for given in (gamma, beta))
    if axes == list(range(axes[0], x.rank)) and gamma is not None and not rms_scaling and x.dtype == np.float32:
        return op.LayerNormalization(x, gamma, beta, axis=axes[0] - x.rank, epsilon=epsilon)
    centred = x if rms_scaling else x - mean_of(op, x, axes, keepdims=True)
    y = centred / op.Sqrt(var(op, x, axes, keepdims=True) + epsilon)
    y = y if gamma is None else y * gamma
    return y if beta is None or rms_scaling else y + beta


@operation("rms_normalization")
def rms_normalization(op: Builder, x: Value, scale: Any = None, axis: Any = -1, epsilon: float | None = None) -> Value:
    y = x / op.Sqrt(mean_of(op, x * x, axis, keepdims=True) + (EPSILON if epsilon is None else epsilon))
    return y if scale is None else y * tensor(op, scale, x.dtype)


@operation("normalize")
def normalize(op: Builder, x: Value, axis: Any = -1, order: int = 2, epsilon: float | None = None) -> Value:
    x, epsilon = floating(op, x), EPSILON if epsilon is None else epsilon
    if order == 2:
        return x / op.Sqrt(op.Max(sum_(op, x * x, axis, keepdims=True), epsilon * epsilon))
    return x / op.Max(norm(op, x, order, axis, keepdims=True), epsilon)


@operation("dot_product_attention")
def dot_product_attention(
    op: Builder,
    query: Value,
    key: Value,
    value: Value,
    bias: Any = None,
    mask: Any = None,
    scale: Any = None,
    is_causal: bool = False,
    flash_attention: bool | None = None,
    attn_logits_soft_cap: float | None = None,
) -> Value:
    """All are `[batch, time, heads, width]`."""
    if query.dims[2] != key.dims[2] != 1:
        key, value = (repeat(op, x, op.size(query, 2) / op.size(x, 2), 2) for x in (key, value))
    scale = 1 / op.Sqrt(op.size(key, 3).astype(query.dtype)) if scale is None else tensor(op, scale, query.dtype)
    scores = (op.Transpose(query, perm=[0, 2, 1, 3]) @ op.Transpose(key, perm=[0, 2, 3, 1])) * scale
    if attn_logits_soft_cap:
        scores = op.Tanh(scores / attn_logits_soft_cap) * attn_logits_soft_cap
    scores = scores if bias is None else scores + tensor(op, bias, scores.dtype)
    mask = None if mask is None else tensor(op, mask, bool)
    if is_causal:
        causal = nn.causal_mask(op, op.size(query, 1), op.size(key, 1))
        mask = causal if mask is None else mask & causal
    mixed, _ = nn.attention(op, scores, op.Transpose(value, perm=[0, 2, 1, 3]), mask=mask)
    return op.Transpose(mixed, perm=[0, 2, 1, 3])
