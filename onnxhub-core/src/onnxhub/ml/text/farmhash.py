"""FarmHash's Fingerprint64, in integer arithmetic. Words are int64, whose sums and products wrap as uint64's do.

onnxruntime-extensions has StringToHashBucketFast, but in 0.15 that computes another hash.
"""

import functools
from collections.abc import Callable

import numpy as np

from onnxhub.ir import Builder, Step, Value
from onnxhub.ml.text.counts import murmur3
from onnxhub.ml.text.tokens import characters

K0, K1, K2 = (word - 2**64 for word in (0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F))
LOW = 0xFFFFFFFF

# Gives the eight bytes at an offset in each string.
Fetch = Callable[[int | Value], Value]


def _xor(a: Value, b: Value | int) -> Value:
    return a.op.BitwiseXor(a, b)


def _and(a: Value, b: int) -> Value:
    return a.op.BitwiseAnd(a, b)


def _shift(x: Value, bits: int) -> Value:
    return x.op.BitShift(x.astype(np.uint64), bits, direction="RIGHT").astype(np.int64)


def _rotate(x: Value, bits: int, width: int = 64) -> Value:
    return _shift(x, bits) + x * (1 << width - bits)


def _mix(x: Value, bits: int = 47) -> Value:
    return _xor(x, _shift(x, bits))


def _utf8(letters: Value, widths: Value) -> Value:
    """Each character's bytes as one number, lowest first. No op reads a string's bytes, but MurmurHash3 of at most
    four is one to one, and each of its steps can be undone."""

    def divided(x: Value, factor: int) -> Value:
        return _and(x * pow(factor, -1, 2**32), LOW)

    word = divided(_mix(_and(murmur3(letters), LOW), 16), 0xC2B2AE35)
    word = divided(_xor(_mix(word, 13), _shift(word, 26)), 0x85EBCA6B)
    word = _xor(_mix(word, 16), widths)
    word = letters.op.Where(widths < 4, word, _and(_rotate(divided(word - 0xE6546B64, 5), 13, 32), LOW))
    return divided(_rotate(divided(word, 0x1B873593), 15, 32), 0xCC9E2D51)


def utf8_bytes(x: Value) -> tuple[Value, Value]:
    """The bytes of all strings `[N]` in one int64 vector, and each string's count of them."""
    op, letters = x.op, characters(x)
    widths = op.full(op.Shape(letters.rows), 1, np.int64)
    for first in (0x80, 0x800, 0x10000):
        is_wider = op.RegexFullMatch(letters.values, pattern=f"[\\x{{{first:X}}}-\\x{{10FFFF}}]")
        widths = widths + is_wider.astype(np.int64)
    spread = _and(_utf8(letters.values, widths)[:, None] / np.array([1, 2**8, 2**16, 2**24]), 0xFF)
    present = op.Reshape(np.arange(4) < widths[:, None], [-1])
    lengths = op.ScatterElements(op.full([letters.count], 0, np.int64), letters.rows, widths, reduction="add")
    return op.Compress(op.Reshape(spread, [-1]), present, axis=0), lengths


def _bytes(op: Builder, x: Value) -> tuple[Fetch, Value]:
    """A reader of the strings' words, and their lengths."""
    stream, lengths = utf8_bytes(x)
    stream = op.Pad(stream, [0, 8])
    words = functools.reduce(op.Add, (stream[i : i - 7 or None] * (1 << 8 * i) for i in range(8)))
    starts = op.CumSum(lengths, 0, exclusive=1)
    return lambda offset: words[op.Clip(starts + offset, 0, op.size(words, 0) - 1)], lengths


def _finish(u: Value, v: Value, factor: Value) -> Value:
    return _mix(_xor(v, _mix(_xor(u, v) * factor)) * factor) * factor


def _up_to_64(op: Builder, fetch: Fetch, length: Value) -> Value:
    factor, first, last = length * 2 + K2, fetch(0), fetch(length - 8)

    def halves(a: Value, b: Value, c: Value, d: Value, e: Value | int) -> tuple[Value, Value]:
        return _rotate(a + b, 43) + _rotate(c, 30) + d, a + _rotate(b + e, 18) + c

    y = _and(first, 0xFF) + _and(fetch(length / 2), 0xFF) * 256
    tiny = _mix(_xor(y * K2, (length + _and(fetch(length - 1), 0xFF) * 4) * K0)) * K2
    small = _finish(length + _and(first, LOW) * 8, _and(fetch(length - 4), LOW), factor)
    one = _finish(_rotate(last, 37) * factor + first + K2, (_rotate(first + K2, 25) + last) * factor, factor)
    rest = fetch(8), last * factor, fetch(length - 16) * K2, K2
    two = _finish(*halves(first * K1, *rest), factor)
    y, other = halves(first * K2, *rest)
    g, h = (y + fetch(length - 32)) * factor, (_finish(y, other, factor) + fetch(length - 24)) * factor
    result = _finish(*halves(fetch(16) * factor, fetch(24), g, h, first * K2), factor)
    for longest, shorter in ((32, two), (16, one), (7, small), (3, tiny), (0, op.constant(K2))):
        result = op.Where(length <= longest, shorter, result)
    return result


def _absorb(fetch: Fetch, at: Value, state: list[Value], factor: Value | int, weight: int) -> list[Value]:
    """Mixes the 64 bytes at an offset into the state."""

    def weak(offset: int, a: Value, b: Value) -> list[Value]:
        w, x, y, z = (fetch(at + (offset + step)) for step in (0, 8, 16, 24))
        return [a + w + x + y + z, _rotate(b + a + w + z, 21) + _rotate(a + w + x + y, 44) + a + w]

    x, y, z, v0, v1, w0, w1 = state
    x = _xor(_rotate(x + y + v0 + fetch(at + 8), 37) * factor, w1 * weight)
    y = _rotate(y + v1 + fetch(at + 48), 42) * factor + v0 * weight + fetch(at + 40)
    z = _rotate(z + w0, 33) * factor
    return [z, y, x, *weak(0, v1 * factor, x + w0), *weak(32, z + w1, y + fetch(at + 16))]


def _longer(op: Builder, fetch: Fetch, length: Value) -> Value:
    zero, blocks = length * 0, (length - 1) / 64
    x, y = (zero + 81) * K2 + fetch(0), (zero + 81) * K1 + 113

    def turn(block: Value, *state: Value) -> Step:
        mixed = _absorb(fetch, block * 64, list(state), K1, 1)
        return Step([op.Where(block < blocks, new, old) for new, old in zip(mixed, state, strict=True)])

    most = op.ReduceMax(op.Concat(blocks, [0], axis=0))
    start = [x, y, _mix(y * K2 + 113) * K2, zero, zero, zero, zero]
    x, y, z, v0, v1, w0, w1 = op.loop(turn, start, trips=most, keeps_shape=True)
    factor, w0 = _and(z, 0xFF) * 2 + K1, w0 + _and(length - 1, 63)
    x, y, z, v0, v1, w0, w1 = _absorb(fetch, length - 64, [x, y, z, v0 + w0, v1, w0 + v0 + w0, w1], factor, 9)
    return _finish(_finish(v0, w0, factor) + _mix(y) * K0 + z, _finish(v1, w1, factor) + x, factor)


def fingerprint64(texts: Value) -> Value:
    """The hash of each string's UTF-8 bytes, as uint64 `[N]`. TensorFlow and Keras bucket strings by it."""
    op = texts.op
    fetch, length = _bytes(op, texts)
    return op.Where(length > 64, _longer(op, fetch, length), _up_to_64(op, fetch, length)).astype(np.uint64)
