"""FarmHash's Fingerprint64, in integer arithmetic.

onnxruntime-extensions has StringToHashBucketFast, but in 0.15 that computes another hash.
"""

import functools
from collections.abc import Callable

import numpy as np

from onnxhub.ir import Builder, Step, Value
from onnxhub.ml.text.words import LOW, masked, mixed, rotated, utf8_bytes, xor

K0, K1, K2 = (word - 2**64 for word in (0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F))

# Gives the eight bytes at an offset in each string.
Fetch = Callable[[int | Value], Value]


def word_reader(op: Builder, x: Value) -> tuple[Fetch, Value]:
    """A reader of the strings' words, and their lengths."""
    stream, lengths = utf8_bytes(x)
    stream = op.Pad(stream, [0, 8])
    words = functools.reduce(op.Add, (stream[i : i - 7 or None] * (1 << 8 * i) for i in range(8)))
    starts = op.CumSum(lengths, 0, exclusive=1)
    return lambda offset: words[op.Clip(starts + offset, 0, op.size(words, 0) - 1)], lengths


def _finish(u: Value, v: Value, factor: Value) -> Value:
    return mixed(xor(v, mixed(xor(u, v) * factor)) * factor) * factor


def _up_to_64(op: Builder, fetch: Fetch, length: Value) -> Value:
    factor, first, last = length * 2 + K2, fetch(0), fetch(length - 8)

    def halves(a: Value, b: Value, c: Value, d: Value, e: Value | int) -> tuple[Value, Value]:
        return rotated(a + b, 43) + rotated(c, 30) + d, a + rotated(b + e, 18) + c

    y = masked(first, 0xFF) + masked(fetch(length / 2), 0xFF) * 256
    tiny = mixed(xor(y * K2, (length + masked(fetch(length - 1), 0xFF) * 4) * K0)) * K2
    small = _finish(length + masked(first, LOW) * 8, masked(fetch(length - 4), LOW), factor)
    one = _finish(rotated(last, 37) * factor + first + K2, (rotated(first + K2, 25) + last) * factor, factor)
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
        return [a + w + x + y + z, rotated(b + a + w + z, 21) + rotated(a + w + x + y, 44) + a + w]

    x, y, z, v0, v1, w0, w1 = state
    x = xor(rotated(x + y + v0 + fetch(at + 8), 37) * factor, w1 * weight)
    y = rotated(y + v1 + fetch(at + 48), 42) * factor + v0 * weight + fetch(at + 40)
    z = rotated(z + w0, 33) * factor
    return [z, y, x, *weak(0, v1 * factor, x + w0), *weak(32, z + w1, y + fetch(at + 16))]


def _longer(op: Builder, fetch: Fetch, length: Value) -> Value:
    zero, blocks = length * 0, (length - 1) / 64
    x, y = (zero + 81) * K2 + fetch(0), (zero + 81) * K1 + 113

    def turn(block: Value, *state: Value) -> Step:
        mixed = _absorb(fetch, block * 64, list(state), K1, 1)
        return Step([op.Where(block < blocks, new, old) for new, old in zip(mixed, state, strict=True)])

    most = op.ReduceMax(op.Concat(blocks, [0], axis=0))
    start = [x, y, mixed(y * K2 + 113) * K2, zero, zero, zero, zero]
    x, y, z, v0, v1, w0, w1 = op.loop(turn, start, trips=most, keeps_shape=True)
    factor, w0 = masked(z, 0xFF) * 2 + K1, w0 + masked(length - 1, 63)
    x, y, z, v0, v1, w0, w1 = _absorb(fetch, length - 64, [x, y, z, v0 + w0, v1, w0 + v0 + w0, w1], factor, 9)
    return _finish(_finish(v0, w0, factor) + mixed(y) * K0 + z, _finish(v1, w1, factor) + x, factor)


def fingerprint64(texts: Value) -> Value:
    """The hash of each string's UTF-8 bytes, as uint64 `[N]`. TensorFlow and Keras bucket strings by it."""
    op = texts.op
    fetch, length = word_reader(op, texts)
    return op.Where(length > 64, _longer(op, fetch, length), _up_to_64(op, fetch, length)).astype(np.uint64)
