"""A string's bytes, and the arithmetic of hashes. Words are int64, whose sums and products wrap as uint64's do."""

import numpy as np

from onnxhub.ir import Value
from onnxhub.ml.text.counts import murmur3_kernel
from onnxhub.ml.text.tokens import characters

LOW = 0xFFFFFFFF


def xor(a: Value, b: Value | int) -> Value:
    return a.op.BitwiseXor(a, b)


def masked(a: Value, b: int) -> Value:
    return a.op.BitwiseAnd(a, b)


def shifted(x: Value, bits: int) -> Value:
    return x.op.BitShift(x.astype(np.uint64), bits, direction="RIGHT").astype(np.int64)


def rotated(x: Value, bits: int, width: int = 64) -> Value:
    return shifted(x, bits) + x * (1 << width - bits)


def mixed(x: Value, bits: int = 47) -> Value:
    return xor(x, shifted(x, bits))


def _utf8(letters: Value, widths: Value) -> Value:
    """Each character's bytes as one number, lowest first. No op reads a string's bytes, but MurmurHash3 of at most
    four is one to one, and each of its steps can be undone."""

    def divided(x: Value, factor: int) -> Value:
        return masked(x * pow(factor, -1, 2**32), LOW)

    word = divided(mixed(masked(murmur3_kernel(letters), LOW), 16), 0xC2B2AE35)
    word = divided(xor(mixed(word, 13), shifted(word, 26)), 0x85EBCA6B)
    word = xor(mixed(word, 16), widths)
    word = letters.op.Where(widths < 4, word, masked(rotated(divided(word - 0xE6546B64, 5), 13, 32), LOW))
    return divided(rotated(divided(word, 0x1B873593), 15, 32), 0xCC9E2D51)


def _widths(letters: Value) -> Value:
    op = letters.op
    widths = op.full(op.Shape(letters), 1, np.int64)
    for first in (0x80, 0x800, 0x10000):
        is_wider = op.RegexFullMatch(letters, pattern=f"[\\x{{{first:X}}}-\\x{{10FFFF}}]")
        widths = widths + is_wider.astype(np.int64)
    return widths


def _spread_bytes(letters: Value, widths: Value) -> Value:
    """`[T, 4]`: each character's bytes, and then zeros."""
    return masked(_utf8(letters, widths)[:, None] / np.array([1, 2**8, 2**16, 2**24]), 0xFF)


def ordinals(letters: Value) -> Value:
    """`ord` of each character of string `[T]`."""
    op, widths = letters.op, _widths(letters)
    used_bits = np.array([[0, 0, 0, 0], [127, 0, 0, 0], [31, 63, 0, 0], [15, 63, 63, 0], [7, 63, 63, 63]])
    weights = np.array([[64 ** max(width - 1 - place, 0) for place in range(4)] for width in range(5)])
    digits = op.BitwiseAnd(_spread_bytes(letters, widths), op.Gather(used_bits, widths))
    return op.ReduceSum(digits * op.Gather(weights, widths), [1], keepdims=0)


def utf8_bytes(x: Value) -> tuple[Value, Value]:
    """The bytes of all strings `[N]` in one int64 vector, and each string's count of them."""
    op, letters = x.op, characters(x)
    widths = _widths(letters.values)
    spread = _spread_bytes(letters.values, widths)
    present = op.Reshape(np.arange(4) < widths[:, None], [-1])
    lengths = op.ScatterElements(op.full([letters.count], 0, np.int64), letters.rows, widths, reduction="add")
    return op.Compress(op.Reshape(spread, [-1]), present, axis=0), lengths
