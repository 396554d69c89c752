"""The 64-bit hashes that take their input a word at a time. Each gives uint64, `[N]` for texts `[N]`."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from onnxhub.ir import Builder, Step, Value
from onnxhub.ml.text.words import mixed, rotated, utf8_bytes, xor

_MURMUR = 0xC6A4A7935BD1E995 - 2**64
_SIP_START = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">i8")

Absorb = Callable[[Sequence[Value], Value, Value], list[Value]]


def _absorbed(op: Builder, stream: Value, lengths: Value, state: Sequence[Value], absorb: Absorb) -> list[Value]:
    """Calls `absorb(state, word, bytes left)` for each whole word of each string, then for the rest, even if empty."""
    starts, stream, places = op.CumSum(lengths, 0, exclusive=1), op.Pad(stream, [0, 1]), np.arange(8)

    def turn(index: Value, *state: Value) -> Step:
        left = lengths - index * 8
        at = op.Where(places < left[:, None], (starts + index * 8)[:, None] + places, -1)
        # The runtime's ReduceSum would pass through floats.
        word = functools.reduce(op.Add, (stream[at][:, i] * (1 << 8 * i) for i in range(8)))
        return Step([op.Where(left >= 0, *pair) for pair in zip(absorb(state, word, left), state, strict=True)])

    longest = op.ReduceMax(op.Concat(lengths, [0], axis=0))
    return op.loop(turn, state, trips=longest / 8 + 1, keeps_shape=True)


def murmur64(texts: Value, seed: int) -> Value:
    """MurmurHash64A."""
    op, (stream, lengths) = texts.op, utf8_bytes(texts)

    def absorb(state: Sequence[Value], word: Value, left: Value) -> list[Value]:
        word = op.Where(left < 8, word, mixed(word * _MURMUR) * _MURMUR)
        return [op.Where(left > 0, xor(state[0], word) * _MURMUR, state[0])]

    (hashes,) = _absorbed(op, stream, lengths, [xor(lengths * _MURMUR, seed)], absorb)
    return mixed(mixed(hashes) * _MURMUR).astype(np.uint64)


def cross64(words: Sequence[Value], key: int) -> Value:
    """TensorFlow's FingerprintCat64 of a key and, item by item, integer tensors."""
    state = words[0].op.constant(key, np.int64)
    for word in words:
        spread = mixed(word.astype(np.int64) * _MURMUR) * _MURMUR
        state = mixed(mixed(xor(xor(state, _MURMUR), spread) * _MURMUR) * _MURMUR)
    return state.astype(np.uint64)


def _sip_rounds(op: Builder, state: Sequence[Value], count: int) -> list[Value]:
    def turn(_: Value, a: Value, b: Value, c: Value, d: Value) -> Step:
        for first, second in ((13, 16), (17, 21)):
            a, c = a + b, c + d
            a, b, c, d = c, xor(rotated(b, 64 - first), a), rotated(a, 32), xor(rotated(d, 64 - second), c)
        return Step([a, b, c, d])

    return op.loop(turn, state, trips=count, keeps_shape=True)


def siphash64(texts: Value, key: tuple[int, int]) -> Value:
    """SipHash-2-4."""
    op, (stream, lengths) = texts.op, utf8_bytes(texts)

    def absorb(state: Sequence[Value], word: Value, left: Value) -> list[Value]:
        word = op.Where(left < 8, word + lengths * (1 << 56), word)
        first, *rest = _sip_rounds(op, [*state[:3], xor(state[3], word)], 2)
        return [xor(first, word), *rest]

    keys = np.array([half % 2**64 for half in key] * 2, np.uint64).view(np.int64)
    start = [op.full(op.Shape(lengths), word, np.int64) for word in _SIP_START ^ keys]
    a, b, c, d = _absorbed(op, stream, lengths, start, absorb)
    return functools.reduce(xor, _sip_rounds(op, [a, b, xor(c, 0xFF), d], 4)).astype(np.uint64)
