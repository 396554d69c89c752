"""Layers that turn values into indices, and indices into one-hot vectors or counts."""

from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Array, Builder, Value
from onnxhub.ml import text
from onnxhub_keras.layers.table import converts
from onnxhub_keras.network import Layer
from onnxhub_keras.ops import arithmetic, creation

_CROSSING_KEY = 0xDECAFCAFFE


def encode(op: Builder, indices: Value, mode: str, depth: int, dtype: Any, weights: Value | None = None) -> Value:
    """An index out of range counts for nothing."""
    if mode == "int":
        return indices.astype(dtype)
    if mode == "one_hot":
        return creation.one_hot(
            op, indices[..., 0] if indices.rank > 1 and indices.dims[-1] == 1 else indices, depth, dtype=dtype
        )
    if mode in ("multi_hot", "binary"):
        return creation.multi_hot(op, indices, depth, dtype=dtype)
    if mode != "count":
        raise UnsupportedError(f"output_mode={mode!r} has no converter")
    return creation.counts(op, indices, depth, dtype, weights)


@converts("CategoryEncoding")
def category_encoding(
    op: Builder, x: Value, count_weights: Value | None = None, *, layer: Layer, num_tokens: int, output_mode: str
) -> Value:
    op.hint(x, bounds=(0, num_tokens - 1))
    if layer.version < (3,):
        codes = x.astype(np.int64)
        op.require((codes >= 0) & (codes < num_tokens), "a value is not in 0 to num_tokens - 1", domain=True)
    return encode(op, x, output_mode, num_tokens, layer.dtype, count_weights)


def _adapted_boundaries(summary: Array, count: int) -> Array:
    """Keras 2 saves only the quantiles that adapt() saw: a row of values, and a row of their weights."""
    (values, weights), step = summary, 1 / count
    if len(values) * step >= 1:
        values = np.interp(step + np.arange(0, 1, step), weights.cumsum() / weights.cumsum()[-1], values)
    return np.asarray(values[:-1], np.float32)


@converts("Discretization", ignores="epsilon")
def discretization(
    op: Builder,
    x: Value,
    *,
    layer: Layer,
    bin_boundaries: Any,
    summary: Array | None = None,
    num_bins: int = 1,
    output_mode: str = "int",
) -> Value:
    if summary is not None and summary.size:
        bin_boundaries = _adapted_boundaries(summary, num_bins)
    if bin_boundaries is None:
        raise UnsupportedError("it has no boundaries yet: call adapt() first")
    dtype = layer.dtype if output_mode != "int" else np.int32 if layer.version >= (3, 16) else np.int64
    return encode(op, arithmetic.digitize(op, x, bin_boundaries), output_mode, len(bin_boundaries) + 1, dtype)


def hash_buckets(op: Builder, x: Value, count: int, salt: Any) -> Value:
    """The hash of each value's text, modulo `count`."""
    texts = x if x.dtype == STRING else x.astype(np.int64).astype(STRING)
    return op.Mod(_hashes(op, texts, salt), count).astype(np.int64)


def _hashes(op: Builder, texts: Value, salt: Any = None) -> Value:
    """FarmHash, or SipHash with a salt of one number or two."""
    key = (salt, salt) if isinstance(salt, int) else salt

    def one_group(part: Value, _: Value) -> list[Value]:
        return [text.fingerprint64(part) if key is None else text.siphash64(part, key)]

    (hashes,) = text.in_groups(op.Reshape(texts, [-1]), one_group, [np.uint64])
    return op.Reshape(hashes, op.Shape(texts)).refine(texts.shape)


@converts("Hashing")
def hashing(
    op: Builder,
    x: Value,
    *,
    layer: Layer,
    num_bins: int,
    salt: Any = None,
    mask_value: Any = None,
    output_mode: str = "int",
) -> Value:
    if mask_value is None or num_bins == 1:
        indices = hash_buckets(op, x, num_bins, salt)
    else:
        indices = op.Where(op.Equal(x, mask_value), 0, hash_buckets(op, x, num_bins - 1, salt) + 1)
    return encode(op, indices, output_mode, num_bins, np.int64 if output_mode == "int" else layer.dtype)


@converts("HashedCrossing")
def hashed_crossing(op: Builder, inputs: list[Value], *, layer: Layer, num_bins: int, output_mode: str) -> Value:
    words = [_hashes(op, x) if x.dtype == STRING else x for x in inputs]
    indices = op.Mod(text.cross64(words, _CROSSING_KEY), num_bins).astype(np.int64)
    return encode(op, indices, output_mode, num_bins, np.int64 if output_mode == "int" else layer.dtype)
