"""TensorFlow Text's WordPiece."""

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub.ml import text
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
    pieces, taken, failed = text.word_pieces(op.Where(is_short, words, ""), vocabulary, suffix_indicator, widest)
    is_first, failed = op.Equal(arange(op, size(taken, 1)), 0), (failed | ~is_short)[:, None]
    present = (failed & is_first) | (~failed & (taken > 0))
    bare = long(length(op, pieces, unit="BYTE")) - long(~is_first) * len(suffix_indicator.encode())
    widths = op.Where(failed, op.Where(is_short, total, len(unknown_token.encode()))[:, None], bare)
    ends, kept, lengths = op.CumSum(widths, 1), positions(flat(present)), summed(long(present), [1])
    partition = splits_of(op, lengths) if output_row_partition_type == "row_splits" else lengths
    return [flat(op.Where(failed, unknown_token, pieces))[kept], partition, flat(ends - widths)[kept], flat(ends)[kept]]
