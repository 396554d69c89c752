"""WordPiece, for words that are strings already."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Value
from onnxhub.ml.text.code_points import count_before, take
from onnxhub.ml.text.counts import lay_out
from onnxhub.ml.text.subwords.streams import END, Stream
from onnxhub.ml.text.subwords.wordpiece import WordPiece

_ANY_LENGTH = 2**31


def word_pieces(words: Value, vocabulary: Sequence[str], suffix: str, widest: int) -> tuple[Value, Value, Value]:
    """Cuts string `[W]` into pieces of at most `widest` characters. A word's later pieces start with `suffix`.

    Gives the pieces `[W, k]`, how many characters each covers (0 past the word's end), and the words that have a part
    which no piece covers.
    """
    op, stream = words.op, Stream.of(words)
    numbers = {piece: number for number, piece in enumerate(vocabulary)}
    found = WordPiece(numbers, 0, suffix, _ANY_LENGTH).pieces(stream, widest)
    is_end = stream.equals(END)
    rows, ids, lengths = (
        op.Compress(x, found.is_taken, axis=0) for x in (count_before(is_end), found.ids, found.lengths)
    )
    strings = take(op.constant(np.array([*vocabulary, ""], object)), ids)
    pieces, taken = lay_out(rows, op.size(words, 0), [(strings, ""), (lengths, 0)])
    ends_badly = stream.before(found.has_failed & stream.is_character)
    return pieces, taken, op.Compress(ends_badly, is_end, axis=0)[:-1]
