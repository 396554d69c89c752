"""TensorFlow Text's WordPiece, with stock ops: all words take their longest known piece at once, turn after turn."""

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Step, Value
from onnxhub.ml import lookup, text
from onnxhub_tf.ops.lookups import LookupTable
from onnxhub_tf.ops.operands import arange, flat, known, long, positions, size, summed
from onnxhub_tf.ops.ragged import splits_of
from onnxhub_tf.ops.strings import length
from onnxhub_tf.ops.table import converts


@converts("WordpieceTokenizeWithOffsets", anything=True, note="with an unknown token")
def wordpiece(
    op: Builder,
    words: Value,
    table: LookupTable,
    *,
    suffix_indicator: str,
    max_bytes_per_word: int,
    use_unknown_token: bool,
    unknown_token: str,
    max_chars_per_token: int = 0,
    split_unknown_characters: bool = False,
    output_row_partition_type: str = "row_lengths",
) -> list[Value]:
    if split_unknown_characters or not use_unknown_token:
        raise UnsupportedError("WordPiece converts only with an unknown_token, and without split_unknown_characters")
    vocabulary = known(table.keys, "vocabulary").tolist()
    widest = min(max(map(len, vocabulary), default=1), max_chars_per_token if max_chars_per_token > 0 else 2**31)
    total = long(length(op, words, unit="BYTE"))
    is_short = total <= max_bytes_per_word
    letters = text.characters(op.Where(is_short, words, "")).padded()
    counts = summed(long(~op.Equal(letters, "")), [1])

    def turn(_: Value, at: Value, failed: Value) -> Step:
        piece = op.Gather(np.array(["", suffix_indicator], object), long(at > 0))
        starts, candidates = arange(op, size(letters, 0)) * size(letters, 1), []
        for width in range(widest):
            piece = piece + flat(letters)[starts + op.Min(at + width, size(letters, 1) - 1)]
            candidates.append(piece[:, None])
        joined, widths = op.Concat(*candidates, axis=1), np.arange(1, widest + 1)
        is_known = (lookup(op, joined, vocabulary) >= 0) & (at[:, None] + widths <= counts[:, None])
        taken = op.ReduceMax(long(is_known) * widths, [1], keepdims=0)
        best = flat(joined)[arange(op, size(letters, 0)) * widest + op.Max(taken - 1, 0)]
        is_stuck = (at < counts) & op.Equal(taken, 0)
        after = op.Where(is_stuck, counts, at + taken)
        return Step([after, failed | is_stuck], [best, taken], condition=summed(counts - after) > 0)

    _, failed, pieces, taken = op.loop(turn, [counts * 0, ~is_short], keeps_shape=True)
    pieces, taken = (op.Transpose(x, perm=[1, 0]) for x in (pieces, taken))
    is_first, failed = op.Equal(arange(op, size(taken, 1)), 0), failed[:, None]
    present = (failed & is_first) | (~failed & (taken > 0))
    bare = long(length(op, pieces, unit="BYTE")) - long(~is_first) * len(suffix_indicator.encode())
    widths = op.Where(failed, op.Where(is_short, total, len(unknown_token.encode()))[:, None], bare)
    ends, kept, lengths = op.CumSum(widths, 1), positions(flat(present)), summed(long(present), [1])
    partition = splits_of(op, lengths) if output_row_partition_type == "row_splits" else lengths
    return [flat(op.Where(failed, unknown_token, pieces))[kept], partition, flat(ends - widths)[kept], flat(ends)[kept]]
