"""WordPiece with stock ops: all words take their longest known piece at once, turn after turn."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Step, Value
from onnxhub.ml.lookups import lookup
from onnxhub.ml.text.tokens import characters


def word_pieces(words: Value, vocabulary: Sequence[str], suffix: str, widest: int) -> tuple[Value, Value, Value]:
    """Cuts string `[W]` into pieces of at most `widest` characters. A word's later pieces start with `suffix`.

    Gives the pieces `[W, k]`, how many characters each covers (0 past the word's end), and the words that have a part
    which no piece covers.
    """
    op = words.op
    letters = characters(words).padded()
    counts = op.ReduceSum((~op.Equal(letters, "")).astype(np.int64), [1], keepdims=0)
    rows, length = op.Range(0, op.size(letters, 0), 1), op.size(letters, 1)
    all_letters = op.Reshape(letters, [-1])
    widths = np.arange(1, widest + 1)

    def turn(_: Value, at: Value, failed: Value) -> Step:
        piece = op.Gather(np.array(["", suffix], object), (at > 0).astype(np.int64))
        candidates = []
        for width in range(widest):
            piece = piece + all_letters[rows * length + op.Min(at + width, length - 1)]
            candidates.append(piece[:, None])
        joined = op.Concat(*candidates, axis=1)
        is_known = (lookup(op, joined, vocabulary) >= 0) & (at[:, None] + widths <= counts[:, None])
        taken = op.ReduceMax(is_known.astype(np.int64) * widths, [1], keepdims=0)
        best = op.Reshape(joined, [-1])[rows * widest + op.Max(taken - 1, 0)]
        is_stuck = (at < counts) & op.Equal(taken, 0)
        after = op.Where(is_stuck, counts, at + taken)
        return Step([after, failed | is_stuck], [best, taken], condition=op.ReduceSum(counts - after, keepdims=0) > 0)

    _, failed, pieces, taken = op.loop(turn, [counts * 0, counts < 0], keeps_shape=True)
    return op.Transpose(pieces, perm=[1, 0]), op.Transpose(taken, perm=[1, 0]), failed
