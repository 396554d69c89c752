"""MinHashEncoder: for each seed, the least hash of a text's n-grams."""

from __future__ import annotations

from typing import Any

import numpy as np
import skrub
from skrub._fast_hash import gen_atom

from onnxhub.ir import STRING, Builder, Table, Value
from onnxhub.ml import fill_missing
from onnxhub.ml.text import Tokens, characters, lengths, lower, murmur3, regex_replace, strip, utf8_bytes
from onnxhub_skrub.parts import check_fitted
from onnxhub_skrub.plugin import registry

_LARGEST_MURMUR = 2**32 - 1


@registry.converter(skrub.MinHashEncoder, takes="tables")
def minhash_encoder(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "hash_dict_")
    texts = fill_missing(op, x.column(0, STRING), "")[:, 0]
    shortest, longest = model.ngram_range
    least = _least_murmur if model.hashing == "murmur" else _least_product
    hashes = least(op, model, texts, range(shortest, longest + 1))
    return Table([hashes.astype(np.float32)], names=list(model.get_feature_names_out()))


def _least_murmur(op: Builder, model: Any, texts: Value, sizes: range) -> Value:
    spaced = " " + strip(regex_replace(lower(texts), r"\s+", " ")) + " "
    letters = characters(op.Where(op.Equal(texts, ""), "", spaced))
    grams = Tokens.concat([letters.ngrams(size, "") for size in sizes])
    signed = op.Concat(*(murmur3(grams.values, seed)[:, None] for seed in range(model.n_components)), axis=1)
    hashes = op.Mod(signed, 2**32).astype(np.float64) / _LARGEST_MURMUR
    rows = op.Expand(grams.rows[:, None], op.Shape(hashes))
    least = op.ScatterElements(
        op.full([grams.count, model.n_components], np.inf, np.float64), rows, hashes, reduction="min"
    )
    return op.Where(least < np.inf, least, 0)  # a text with no n-gram gets zeros


def _least_product(op: Builder, model: Any, texts: Value, sizes: range) -> Value:
    """The default hash, which multiplies each run of bytes with seeded random integers."""
    seeds = model.n_components // 2 if model.minmax_hash else model.n_components
    # An empty text has only runs of zeros, and so gets skrub's 0.
    hashes = op.Concat(*(_run_hashes(op, texts, size, seeds) for size in sizes), axis=1)
    least = op.ReduceMin(hashes, [1], keepdims=0)
    if not model.minmax_hash:
        return least
    pairs = op.Concat(least[:, :, None], op.ReduceMax(hashes, [1], keepdims=0)[:, :, None], axis=2)
    return op.Reshape(pairs, [-1, 2 * seeds])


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
