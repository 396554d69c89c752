"""MinHashEncoder's default hash: the least product of a text's runs of bytes with seeded random integers."""

from __future__ import annotations

from typing import Any

import numpy as np
import skrub
from skrub._fast_hash import gen_atom

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Table, Value
from onnxhub.ml import fill_missing
from onnxhub.ml.text import lengths, utf8_bytes
from onnxhub_skrub.parts import check_fitted
from onnxhub_skrub.plugin import registry


@registry.converter(skrub.MinHashEncoder, takes="tables")
def minhash_encoder(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "hash_dict_")
    if model.hashing != "fast":
        raise UnsupportedError(f"hashing={model.hashing!r} has no converter: use 'fast'")
    texts = fill_missing(op, x.column(0, STRING), "")[:, 0]
    seeds = model.n_components // 2 if model.minmax_hash else model.n_components
    shortest, longest = model.ngram_range
    # An empty text has only runs of zeros, and so gets skrub's 0.
    hashes = op.Concat(*(_run_hashes(op, texts, size, seeds) for size in range(shortest, longest + 1)), axis=1)
    result = op.ReduceMin(hashes, [1], keepdims=0)
    if model.minmax_hash:
        pairs = op.Concat(result[:, :, None], op.ReduceMax(hashes, [1], keepdims=0)[:, :, None], axis=2)
        result = op.Reshape(pairs, [-1, 2 * seeds])
    return Table([result.astype(np.float32)], names=list(model.get_feature_names_out()))


def _run_hashes(op: Builder, texts: Value, size: int, seeds: int) -> Value:
    """The hash of each run of `size` bytes, as float64 `[N, runs, seeds]`. A shorter text repeats its last run."""
    stream, byte_counts = utf8_bytes(texts)
    signed = op.Pad(op.Where(stream < 128, stream, stream - 256), [0, 1])
    starts = op.CumSum(byte_counts, 0, exclusive=1)[:, None, None]
    # skrub reads as many bytes as the text has characters.
    length = lengths(texts)[:, None, None]
    # A text that is shorter than a run slides within it, as in `numpy.correlate`.
    slack = length - size
    most = op.ReduceMax(op.Concat(op.Reshape(abs(slack), [-1]), [0], axis=0), keepdims=0)
    steps = op.Range(0, most + 1, 1)[:, None]
    offsets = op.Where(steps < abs(slack), steps, abs(slack)) + op.Where(slack < 0, slack, 0) + np.arange(size)
    runs = signed[op.Where((offsets >= 0) & (offsets < length), starts + offsets, -1)]

    factors = np.column_stack([gen_atom(size, seed=seed) for seed in range(seeds)]).astype(np.float64)
    products = runs.astype(np.float64) @ factors
    return products - op.Floor(products / 2**32 + 0.5) * 2**32  # as int32 wraps
