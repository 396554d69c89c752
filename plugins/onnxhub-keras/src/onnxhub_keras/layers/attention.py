"""Attention layers."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub import nn
from onnxhub.ir import Array, Builder, Value
from onnxhub_keras.caller import LayerCaller
from onnxhub_keras.layers.activations import with_mask_added
from onnxhub_keras.layers.table import converts
from onnxhub_keras.masks import Masked, MaskRules, mask_of
from onnxhub_keras.network import Layer
from onnxhub_keras.ops import shaping
from onnxhub_keras.ops.table import axes_of, tensor


def _all(masks: list[Value | None]) -> Value | None:
    """One alone keeps its dtype."""
    present = [mask for mask in masks if mask is not None]
    return functools.reduce(lambda a, b: a.astype(bool) & b.astype(bool), present) if present else None


def _widened(op: Builder, mask: Value | None, axis: int) -> Value | None:
    return None if mask is None else shaping.expand_dims(op, mask, axis)


@converts("Attention", "AdditiveAttention", masks="own", ignores="use_scale")
def dense_attention(
    op: Builder,
    inputs: list[Value],
    mask: list[Value | None],
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
    *,
    layer: Layer,
    rules: MaskRules,
    scale: Array | float = 1.0,
    concat_weight: Array | float = 1.0,
    score_mode: str = "dot",
    causal: bool = False,
) -> Any:
    query, value, key = [*inputs, inputs[1]][:3]
    if layer.kind == "Attention" and score_mode == "dot":
        scores = (query @ shaping.swapaxes(op, key, -1, -2)) * scale
    else:
        pairs = query[..., None, :] + key[..., None, :, :]
        terms = op.Tanh(pairs) * scale if layer.kind == "AdditiveAttention" else op.Tanh(pairs * scale)
        scores = op.ReduceSum(terms, [terms.rank - 1], keepdims=0) * concat_weight
    past = nn.causal_mask(op, op.size(query, -2), op.size(key, -2)) if use_causal_mask or causal else None
    seen = _all([_widened(op, mask[1], -2), past])
    seen = None if seen is None else seen.astype(bool)
    y, weights = nn.attention(op, scores, value, mask=seen, zero_masked=rules.dense_attention_zeroes)
    y = Masked(y if mask[0] is None else op.Where(mask[0].astype(bool)[..., None], y, 0), mask[0])
    return (y, weights) if return_attention_scores else y


@converts(
    "MultiHeadAttention",
    masks="own",
    ignores="num_heads key_dim value_dim output_shape use_gate query_shape key_shape value_shape",
)
@converts("GroupedQueryAttention", masks="own", ignores="head_dim num_query_heads num_key_value_heads use_gate")
def multi_head_attention(
    op: Builder,
    query: Value,
    value: Value,
    key: Value | None = None,
    query_mask: Value | None = None,
    value_mask: Value | None = None,
    key_mask: Value | None = None,
    attention_mask: Any = None,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
    *,
    layer: Layer,
    caller: LayerCaller,
    rules: MaskRules,
    attention_axes: Any = None,
    sliding_window: int | None = None,
    dropout: float = 0.0,
    softmax_robust_masking: bool = False,
) -> Any:
    key = value if key is None else key
    own_mask = mask_of(query)
    query_mask, value_mask, key_mask = (
        mask_of(x) if given is None else given
        for x, given in ((query, query_mask), (value, value_mask), (key, key_mask))
    )
    if layer.kind == "MultiHeadAttention" and rules.attention_clears_inputs:
        query_mask = own_mask
        for x in (query, value, key):
            if isinstance(x, Masked):
                x.mask = None
    distances = op.Range(0, op.size(query, 1), 1)[:, None] - op.Range(0, op.size(value, 1), 1)
    mask = _all(
        [
            None if attention_mask is None else tensor(op, attention_mask),
            _widened(op, query_mask, -1),
            _widened(op, value_mask, -2),
            _widened(op, key_mask, -2),
            (distances >= 0)[None] if use_causal_mask else None,
            None if sliding_window is None else (abs(distances) < sliding_window)[None],
        ]
    )

    q, k, v = (
        caller.call(layer.parts[f"{name}_dense"], x, 1)
        for name, x in (("query", query), ("key", key), ("value", value))
    )
    if q.dims[-2] != k.dims[-2]:
        k, v = (shaping.repeat(op, x, q.dims[-2] // x.dims[-2], -2) for x in (k, v))
    is_fused = rules.attention_is_fused and not dropout and not return_attention_scores and q.rank == 4
    axes = list(range(1, query.rank - 1)) if attention_axes is None else axes_of(attention_axes, query.rank)

    def attend(scores: Value, values: Value, seen: Value | None) -> tuple[Value, Value]:
        if seen is None:
            return nn.attention(op, scores, values)
        if layer.legacy and not softmax_robust_masking:
            return nn.attention(op, with_mask_added(scores, seen), values)
        zeroes = rules.softmax_zeroes and not is_fused
        return nn.attention(op, scores, values, mask=seen.astype(bool), zero_masked=zeroes)

    mixed, weights = _over_axes(op, attend, q * (1 / math.sqrt(q.dims[-1])), k, v, axes, mask)
    if "gate_dense" in layer.parts:
        mixed = mixed * op.Sigmoid(caller.call(layer.parts["gate_dense"], query, 1))
    y = Masked(caller.call(layer.parts["output_dense"], mixed, 2), own_mask)
    return (y, weights) if return_attention_scores else y


def _over_axes(
    op: Builder,
    attend: Callable[..., tuple[Value, Value]],
    q: Value,
    k: Value,
    v: Value,
    axes: list[int],
    mask: Value | None,
) -> tuple[Value, Value]:
    """All are `[..., heads, width]`. The axes attended over are laid end to end, and the rest act as the batch."""
    batch = [axis for axis in range(q.rank - 1) if axis not in axes]
    order = [*batch, *axes, q.rank - 1]

    def sizes(x: Value, chosen: list[int]) -> list[Value]:
        return [op.size(x, axis) for axis in chosen]

    def arranged(x: Value) -> Value:
        y = op.Transpose(x, perm=order)
        return y if len(axes) == 1 else op.Reshape(y, [0] * len(batch) + [-1, x.dims[-1]])

    scores = arranged(q) @ shaping.swapaxes(op, arranged(k), -1, -2)
    whole = op.vector(*sizes(q, batch + axes), *sizes(k, axes))
    while mask is not None and mask.rank < len(batch) + 2 * len(axes):
        mask = shaping.expand_dims(op, mask, -min(2 * len(axes), mask.rank) - 1)
    if len(axes) == 1:
        mixed, weights = attend(scores, arranged(v), mask)
    else:
        mask = None if mask is None else op.Reshape(op.Expand(mask, whole), op.Shape(scores))
        mixed, weights = attend(scores, arranged(v), mask)
        mixed, weights = (
            op.Reshape(mixed, op.vector(*sizes(q, batch + axes), op.size(v, -1))),
            op.Reshape(weights, whole),
        )
    return op.Transpose(mixed, perm=np.argsort(order)), weights
