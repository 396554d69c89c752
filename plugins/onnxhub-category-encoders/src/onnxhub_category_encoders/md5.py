"""MD5 in integer arithmetic, for HashingEncoder. Its 32-bit words are held in int64."""

import numpy as np

from onnxhub.ir import Builder, Step, Value
from onnxhub.ml.text import utf8_bytes

_WORD = 2**32 - 1
_BLOCK = 64
_START = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476)
_ROTATIONS = np.array([[7, 12, 17, 22], [5, 9, 14, 20], [4, 11, 16, 23], [6, 10, 15, 21]])
_WORD_ORDERS = [(0, 1), (1, 5), (5, 3), (0, 7)]
"""For each round: the word of the block that it starts at, and how far it moves with each step."""
_SINES = (np.abs(np.sin(np.arange(1, 65))) * 2**32).astype(np.int64).reshape(4, 16)


def md5_remainder(op: Builder, texts: Value, divisor: int) -> Value:
    """Each text's digest as one big-endian number, modulo `divisor`: int64 `[N]`."""
    remainder = op.constant(0, np.int64)
    for word in _digest(op, texts):
        for byte in range(4):
            remainder = op.Mod(remainder * 256 + op.BitwiseAnd(word / 256**byte, 255), divisor)
    return remainder


def _digest(op: Builder, texts: Value) -> list[Value]:
    stream, lengths = utf8_bytes(texts)
    starts, stream = op.CumSum(lengths, 0, exclusive=1), op.Pad(stream, [0, 1])
    blocks = (lengths + 8) / _BLOCK + 1

    def turn(block: Value, *state: Value) -> Step:
        # The text is followed by one set bit, by zeros, and in the last block by its length in bits.
        places = (block * _BLOCK + np.arange(_BLOCK))[:, None]
        content = stream[op.Where(places < lengths, starts + places, -1)]
        content = content + op.Equal(places, lengths).astype(np.int64) * 0x80
        words = content[0::4] + content[1::4] * 2**8 + content[2::4] * 2**16 + content[3::4] * 2**24
        bits = op.Where(op.Equal(block + 1, blocks), lengths * 8, 0)
        words = words + (np.arange(16) == 14).astype(np.int64)[:, None] * bits

        stirred = list(state)
        for number in range(4):
            stirred = _round(op, number, stirred, words)
        pairs = zip(stirred, state, strict=True)
        return Step([op.Where(block < blocks, op.BitwiseAnd(new + old, _WORD), old) for new, old in pairs])

    start = [op.full(op.Shape(lengths), word, np.int64) for word in _START]
    return op.loop(turn, start, trips=op.ReduceMax(op.Concat(blocks, [0], axis=0)), keeps_shape=True)


def _round(op: Builder, number: int, state: list[Value], words: Value) -> list[Value]:
    """Sixteen steps, each of which takes in one of the block's `words`, `[16, N]`."""
    first, stride = _WORD_ORDERS[number]
    addends = op.Gather(words, (first + stride * np.arange(16)) % 16) + _SINES[number][:, None]
    factors = op.constant(1 << np.tile(_ROTATIONS[number], 4))

    def step(index: Value, a: Value, b: Value, c: Value, d: Value) -> Step:
        moved = op.BitwiseAnd(a + _blend(op, number, b, c, d) + addends[index], _WORD) * factors[index]
        rotated = moved + moved / 2**32
        return Step([d, op.BitwiseAnd(b + rotated, _WORD), b, c])

    return op.loop(step, state, trips=16, keeps_shape=True)


def _blend(op: Builder, number: int, b: Value, c: Value, d: Value) -> Value:
    if number == 0:
        return op.BitwiseAnd(b, c) + op.BitwiseAnd(_WORD - b, d)
    if number == 1:
        return op.BitwiseAnd(d, b) + op.BitwiseAnd(_WORD - d, c)
    if number == 2:
        return op.BitwiseXor(op.BitwiseXor(b, c), d)
    return op.BitwiseXor(c, op.BitwiseOr(b, _WORD - d))
