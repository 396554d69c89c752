"""MurmurHash3: by the runtime's own op, or in integer arithmetic for texts that exist only as code points."""

import numpy as np

from onnxhub.ir import STRING, Step, TensorType, Value
from onnxhub.ir.types import INT64
from onnxhub.ml.text import unjoined
from onnxhub.ml.text.code_points import CodePoints, take
from onnxhub.ml.text.counts import murmur3_kernel
from onnxhub.ml.text.words import utf8_bytes

_WORD = 2**32
"""Words are int64 below this. Their products wrap without harm to the low half."""
_DIGITS = 16 ** np.arange(8)[:, None]
_XOR = np.bitwise_xor.outer(np.arange(16), np.arange(16)).ravel()


def murmur3(values: Value, seed: int = 0) -> Value:
    """The signed 32-bit MurmurHash3 of each string's UTF-8 bytes, as int64."""
    if points := unjoined.points_in_place_of(values):
        return _hashes(*_bytes_of(points), seed)[:-1]
    return murmur3_kernel(values, seed)


def _bytes_of(points: CodePoints) -> tuple[Value, Value]:
    """The bytes of all texts and then four more, and where each text stops. The closing `END` is an empty text."""
    op = points.op
    types = [TensorType(STRING, (None,)), TensorType(INT64, (None,)), TensorType(INT64, (None,))]
    letters, _, letter_of_code = op.node("Unique", points.alphabet, outputs=types)
    table, widths = utf8_bytes(letters)
    used = points.has(letter_of_code)
    starts, lengths = take(op.CumSum(widths, 0, exclusive=1), used), take(widths, used)
    stream = unjoined.spans(table, op.Concat(starts, [0], axis=0), op.Concat(lengths, [4], axis=0))
    return stream, op.Compress(op.CumSum(lengths, 0), points.is_end, axis=0)


def _hashes(stream: Value, stops: Value, seed: int) -> Value:
    op = stream.op
    starts = op.Concat([0], stops, axis=0)[:-1]
    lengths = stops - starts
    words = lengths / 4

    def scrambled(places: Value, modulus: Value | int) -> Value:
        word = take(stream, places)
        for offset in (1, 2, 3):
            word = word + take(stream, places + offset) * 256**offset
        return _times(_rotated(_times(op.Mod(word, modulus), 0xCC9E2D51), 15), 0x1B873593)

    def one_round(turn: Value, states: Value, going: Value) -> Step:
        states, going = op.Reshape(states, [-1]), op.Reshape(going, [-1])  # a Loop forgets their rank
        key = scrambled(take(starts, going) + 4 * turn, _WORD)
        mixed = op.Mod(_rotated(_xor(take(states, going), key), 13) * 5 + 0xE6546B64, _WORD)
        still_going = op.Compress(going, take(words, going) > turn + 1, axis=0)
        return Step([op.ScatterElements(states, going, mixed), still_going])

    # Each round works only on the texts that have a word left.
    going = op.Compress(op.Range(0, op.size(words, 0), 1), words > 0, axis=0)
    seeds = op.full(op.Shape(words), seed % _WORD, np.int64)
    states, _ = op.loop(one_round, [seeds, going], trips=op.ReduceMax(words, keepdims=0))

    states = op.Reshape(states, [-1])
    tail = scrambled(starts + 4 * words, take(op.constant(256 ** np.arange(4)), lengths - 4 * words))
    states = _times(_folded(_xor(_xor(states, tail), lengths), 16), 0x85EBCA6B)
    states = _folded(_times(_folded(states, 13), 0xC2B2AE35), 16)
    return op.Where(states < _WORD // 2, states, states - _WORD)


def _xor(a: Value, b: Value) -> Value:
    """By a table of hexadecimal digits. Before opset 18, BitwiseXor would be lowered bit by bit."""
    op = a.op
    pairs = op.Mod(a / _DIGITS, 16) * 16 + op.Mod(b / _DIGITS, 16)
    digits = op.Reshape(take(op.constant(_XOR), op.Reshape(pairs, [-1])), op.Shape(pairs))
    return op.Reshape(op.ReduceSum(digits * _DIGITS, [0], keepdims=0), [-1])


def _times(x: Value, factor: int) -> Value:
    return x.op.Mod(x * factor, _WORD)


def _rotated(x: Value, bits: int) -> Value:
    return _times(x, 1 << bits) + x / (1 << 32 - bits)


def _folded(x: Value, bits: int) -> Value:
    return _xor(x, x / (1 << bits))
