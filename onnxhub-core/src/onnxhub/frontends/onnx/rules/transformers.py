"""onnxruntime's fused embeddings and attention, in the forms that its optimiser writes for encoders."""

import math
from collections.abc import Sequence

from onnxhub.errors import UnsupportedError
from onnxhub.frontends.onnx.graph import Node
from onnxhub.frontends.onnx.rules.fused import SKIP_EPSILON, plus
from onnxhub.frontends.onnx.table import Result, rebuilding
from onnxhub.ir import Builder, Value
from onnxhub.ir.types import INT64
from onnxhub.nn.attention import causal_mask

MASKED = -10_000.0


@rebuilding("com.microsoft.EmbedLayerNormalization")
def embed(
    op: Builder,
    node: Node,
    ids: Value,
    segments: Value | None,
    word_table: Value,
    position_table: Value,
    segment_table: Value | None,
    scale: Value,
    shift: Value,
    mask: Value | None = None,
    positions: Value | None = None,
    epsilon: float = SKIP_EPSILON,
    mask_index_type: int = 1,
) -> Result:
    if positions is None:
        positions = op.Range(0, op.size(ids, 1), 1)
    total = op.Gather(word_table, ids) + op.Gather(position_table, positions)
    if segments is not None:
        total = total + op.Gather(segment_table, segments)
    if mask is None:
        lengths = op.full([op.size(ids, 0)], 0, ids.dtype)
    else:
        lengths = op.ReduceSum(op.Equal(mask, 1).astype(ids.dtype), [1], keepdims=0)
    return [op.LayerNormalization(total, scale, shift, epsilon=epsilon), lengths, total]


@rebuilding("com.microsoft.Attention")
def projected_attention(
    op: Builder,
    node: Node,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    past: Value | None = None,
    score_bias: Value | None = None,
    *others: Value | None,
    num_heads: int,
    qkv_hidden_sizes: Sequence[int] = (),
    unidirectional: int = 0,
    scale: float = 0,
    mask_filter_value: float = MASKED,
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
) -> Value:
    if past is not None or others or do_rotary:
        raise UnsupportedError(
            f"{node.title} with a cache or rotary positions needs onnxruntime: use no target or opset"
        )
    parts = split_projections(op, plus(x @ weights, bias), qkv_hidden_sizes)
    return attend(op, parts, mask, score_bias, num_heads, scale, mask_filter_value, is_causal=bool(unidirectional))


def split_projections(op: Builder, joined: Value, sizes: Sequence[int] = ()) -> list[Value]:
    """The queries, keys and values."""
    return op.node("Split", joined, list(sizes) or None, axis=2, num_outputs=None if sizes else 3, outputs=3)


@rebuilding("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    op: Builder,
    node: Node,
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    bias: Value | None = None,
    mask: Value | None = None,
    score_bias: Value | None = None,
    *others: Value | None,
    num_heads: int,
    unidirectional: int = 0,
    scale: float = 0,
    mask_filter_value: float = MASKED,
) -> Value:
    if key is None or value is None or others or {query.rank, key.rank, value.rank} != {3}:
        raise UnsupportedError(f"{node.title} with a cache or packed heads needs onnxruntime: use no target or opset")
    if unidirectional and (query.dims[1] is None or query.dims[1] != key.dims[1]):
        raise UnsupportedError(f"a causal {node.title} converts only if it has as many queries as keys")
    parts = [query, key, value]
    if bias is not None:
        biases = op.node("Split", bias, op.vector(*(op.size(x, 2) for x in parts)), outputs=3)
        parts = [x + own for x, own in zip(parts, biases, strict=True)]
    return attend(op, parts, mask, score_bias, num_heads, scale, mask_filter_value, is_causal=bool(unidirectional))


def attend(
    op: Builder,
    parts: Sequence[Value],
    mask: Value | None,
    score_bias: Value | None,
    heads: int,
    scale: float,
    masked: float,
    *,
    is_causal: bool,
) -> Value:
    """From the queries, keys and values, each `[batch, length, width]`. `masked` is added to a hidden key's score."""
    query, key, value = (op.Reshape(x, op.vector(0, 0, heads, op.size(x, 2) / heads)) for x in parts)
    if not scale and not isinstance(query.dims[3], int):
        raise UnsupportedError("the width of its heads is not fixed")
    scores = op.Transpose(query, perm=[0, 2, 1, 3]) @ op.Transpose(key, perm=[0, 2, 3, 1])
    scores = plus(scores * (scale or 1 / math.sqrt(int(query.dims[3] or 1))), score_bias)
    if mask is not None:
        scores = scores + _hidden_keys(op, mask, query, key).astype(scores.dtype) * masked
    if is_causal:
        scores = op.Where(causal_mask(op, op.size(query, 1), op.size(key, 1)), scores, -math.inf)
    mixed = op.Softmax(scores, axis=3) @ op.Transpose(value, perm=[0, 2, 1, 3])
    return op.Reshape(op.Transpose(mixed, perm=[0, 2, 1, 3]), op.vector(0, 0, op.size(parts[2], 2)))


def _hidden_keys(op: Builder, mask: Value, query: Value, key: Value) -> Value:
    """In a shape that broadcasts to the scores. A vector has each row's length, and may then have each row's start."""
    if mask.rank == 2:
        return (mask < 1)[:, None, None]
    if mask.rank == 3:
        return (mask < 1)[:, None]
    if mask.rank != 1:
        raise UnsupportedError(f"a mask of {mask.rank} axes cannot be converted")
    batch = op.size(query, 0)
    bounds = op.Concat(mask.astype(INT64), op.full([batch], 0, INT64), axis=0)
    ends, starts = bounds[:batch][:, None], bounds[batch : batch * 2][:, None]
    places = op.Range(0, op.size(key, 1), 1)
    return ((places >= ends) | (places < starts))[:, None, None]
