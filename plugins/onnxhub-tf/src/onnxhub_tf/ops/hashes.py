"""Hashes of strings, in integer arithmetic. Words are int64, whose sums and products wrap as uint64's do."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Step, Value
from onnxhub.ml import text
from onnxhub_tf.ops.operands import END, filled, flat, largest, long, shaped_like
from onnxhub_tf.ops.ragged import places_of, splits_of
from onnxhub_tf.ops.scattering import segments
from onnxhub_tf.ops.table import converts

_MURMUR = 0xC6A4A7935BD1E995 - 2**64
_SIP_START = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">i8").tolist()


def _down(x: Value, bits: int) -> Value:
    return long(x.op.BitShift(x.astype(np.uint64), bits, direction="RIGHT"))


def _xor(*words: Value) -> Value:
    return functools.reduce(words[0].op.BitwiseXor, words)


def _mixed(x: Value) -> Value:
    return _xor(x, _down(x, 47))


def _bucket(hashes: Value, count: int, like: Value) -> Value:
    return shaped_like(long(hashes.op.Mod(hashes.astype(np.uint64), count)), like)


def _absorbed(
    op: Builder,
    stream: Value,
    lengths: Value,
    state: Sequence[Value],
    absorb: Callable[[Sequence[Value], Value, Value], list[Value]],
) -> list[Value]:
    """Calls `absorb(state, word, bytes left)` for each whole word of each string, then for the rest, even if empty."""
    starts, stream, places = op.CumSum(lengths, 0, exclusive=1), op.Pad(stream, [0, 1]), np.arange(8)

    def turn(index: Value, *state: Value) -> Step:
        left = lengths - index * 8
        at = op.Where(places < left[:, None], (starts + index * 8)[:, None] + places, -1)
        # The runtime's ReduceSum would pass through floats.
        word = functools.reduce(op.Add, (stream[at][:, i] * (1 << 8 * i) for i in range(8)))
        return Step([op.Where(left >= 0, *pair) for pair in zip(absorb(state, word, left), state, strict=True)])

    return op.loop(turn, state, trips=largest(lengths, 0) / 8 + 1, keeps_shape=True)


@converts("StringToHashBucketFast")
def farm_bucket(op: Builder, x: Value, *, num_buckets: int) -> Value:
    return _bucket(text.fingerprint64(flat(x)), num_buckets, x)


@converts("StringToHashBucket")
def murmur_bucket(op: Builder, x: Value, *, num_buckets: int) -> Value:
    """MurmurHash64A, with TensorFlow's seed."""

    def absorb(state: Sequence[Value], word: Value, left: Value) -> list[Value]:
        word = op.Where(left < 8, word, _mixed(word * _MURMUR) * _MURMUR)
        return [op.Where(left > 0, _xor(state[0], word) * _MURMUR, state[0])]

    stream, lengths = text.utf8_bytes(flat(x))
    (hashes,) = _absorbed(op, stream, lengths, [op.BitwiseXor(lengths * _MURMUR, 0xDECAFCAFFE)], absorb)
    return _bucket(_mixed(_mixed(hashes) * _MURMUR), num_buckets, x)


def _sip_rounds(op: Builder, state: Sequence[Value], count: int) -> list[Value]:
    def turned(x: Value, bits: int) -> Value:
        return x * (1 << bits) + _down(x, 64 - bits)

    def turn(_: Value, a: Value, b: Value, c: Value, d: Value) -> Step:
        for first, second in ((13, 16), (17, 21)):
            a, c = a + b, c + d
            a, b, c, d = c, _xor(turned(b, first), a), turned(a, 32), _xor(turned(d, second), c)
        return Step([a, b, c, d])

    return op.loop(turn, state, trips=count, keeps_shape=True)


@converts("StringToHashBucketStrong")
def sip_bucket(op: Builder, x: Value, *, num_buckets: int, key: list[int]) -> Value:
    """SipHash-2-4."""
    if len(key) != 2:
        raise UnsupportedError(f"its key has {len(key)} numbers, and TensorFlow too needs 2")
    stream, lengths = text.utf8_bytes(flat(x))

    def absorb(state: Sequence[Value], word: Value, left: Value) -> list[Value]:
        word = op.Where(left < 8, word + lengths * (1 << 56), word)
        first, *rest = _sip_rounds(op, [*state[:3], _xor(state[3], word)], 2)
        return [_xor(first, word), *rest]

    start = [op.full(op.Shape(lengths), word ^ key[i % 2], np.int64) for i, word in enumerate(_SIP_START)]
    a, b, c, d = _absorbed(op, stream, lengths, start, absorb)
    return _bucket(_xor(*_sip_rounds(op, [a, b, op.BitwiseXor(c, 0xFF), d], 4)), num_buckets, x)


def _column(op: Builder, values: Value, indices: Value | None, batch: Value) -> tuple[Value, Value]:
    """A feature's hashes in one vector, and how many each row has. An integer is its own hash."""
    hashes = long(text.fingerprint64(flat(values)) if values.dtype == STRING else flat(values))
    if indices is None:
        return hashes, op.Expand(op.size(values, 1), op.vector(batch))
    return hashes, segments("add", op, filled(hashes, 1), indices[:, 0], batch)


@converts("SparseCross", note="hashed")
def cross(op: Builder, *inputs: Value, N: int, hashed_output: bool, num_buckets: int, hash_key: int) -> list[Value]:
    """Every way to take one item of each feature in a row, the last feature changing fastest."""
    if not hashed_output:
        raise UnsupportedError("crossing into strings has no converter: hash the crosses")
    batch = inputs[2 * N][0] if N else op.size(inputs[0], 0)
    columns = [_column(op, inputs[N + i], inputs[i], batch) for i in range(N)]
    columns += [_column(op, dense, None, batch) for dense in inputs[3 * N :]]
    counts = functools.reduce(op.Mul, (lengths for _, lengths in columns))
    row, place = places_of(op, splits_of(op, counts))
    hashes, stride = filled(row, hash_key), counts[row]
    for items, lengths in columns:
        stride = stride / lengths[row]
        item = items[splits_of(op, lengths)[row] + op.Mod(place / stride, lengths[row])]
        joined = _xor(op.BitwiseXor(hashes, _MURMUR), _mixed(item * _MURMUR) * _MURMUR)
        hashes = _mixed(_mixed(joined * _MURMUR) * _MURMUR)
    indices = op.Concat(row[:, None], place[:, None], axis=1)
    return [indices, _bucket(hashes, num_buckets or END, row), op.vector(batch, largest(counts, 0))]
