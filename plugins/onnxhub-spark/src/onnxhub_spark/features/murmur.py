"""Spark's hashes of a string. Spark 2 strayed from MurmurHash3 in how it takes the last one to three bytes."""

import numpy as np

from onnxhub.ir import Step, Value
from onnxhub.ml import text

_SEED, _LOW = 42, 0xFFFFFFFF


def spark_hash(texts: Value) -> Value:
    return text.murmur3(texts, _SEED)


def _times(x: Value, factor: int) -> Value:
    """Words are int64 below 2**32, whose products wrap without harm to the low half."""
    return x.op.BitwiseAnd(x * factor, _LOW)


def _rotated(x: Value, bits: int) -> Value:
    return _times(x, 1 << bits) + x / (1 << 32 - bits)


def _folded(x: Value, bits: int) -> Value:
    return x.op.BitwiseXor(x, x / (1 << bits))


def spark2_hash(texts: Value) -> Value:
    """The tokens are taken in groups, since one may be far longer than the rest."""
    (hashes,) = text.in_groups(texts, lambda part, _: [_spark2_hash(part)], [np.int64])
    return hashes.refine(texts.shape)


def _spark2_hash(texts: Value) -> Value:
    """Each whole word is one round, and so is each byte after them, with its sign extended."""
    op = texts.op
    stream, lengths = text.utf8_bytes(texts)
    stream, starts, words = op.Pad(stream, [0, 4]), op.CumSum(lengths, 0, exclusive=1), lengths / 4
    rounds = lengths - 3 * words

    def one_round(i: Value, state: Value) -> Step:
        at = op.Where(i < rounds, starts + op.Where(i < words, 4 * i, 3 * words + i), 0)
        first = stream[at]
        word = first + stream[at + 1] * 2**8 + stream[at + 2] * 2**16 + stream[at + 3] * 2**24
        key = op.Where(i < words, word, op.Where(first < 128, first, first + 0xFFFFFF00))
        mixed = _rotated(op.BitwiseXor(state, _times(_rotated(_times(key, 0xCC9E2D51), 15), 0x1B873593)), 13)
        return Step([op.Where(i < rounds, op.BitwiseAnd(mixed * 5 + 0xE6546B64, _LOW), state)])

    trips = op.ReduceMax(op.Concat(rounds, [0], axis=0), keepdims=0)
    (state,) = op.loop(one_round, [op.full(op.Shape(lengths), _SEED, np.int64)], trips=trips, keeps_shape=True)
    state = _times(_folded(op.BitwiseXor(state, lengths), 16), 0x85EBCA6B)
    state = _folded(_times(_folded(state, 13), 0xC2B2AE35), 16)
    return op.Where(state < 2**31, state, state - 2**32)
