"""Tokens that are found in the text before it is split, such as `[SEP]`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from onnxhub.ir import Value
from onnxhub.ml.lookups import lookup
from onnxhub.ml.text.code_points import take
from onnxhub.ml.text.regex_engine import any_true
from onnxhub.ml.text.subwords import unicode
from onnxhub.ml.text.subwords.normalizers import spaces_beside
from onnxhub.ml.text.subwords.piece_tables import PieceTable, taken_from_the_left
from onnxhub.ml.text.subwords.streams import FIRST_TOKEN, Stream


@dataclass(frozen=True)
class AddedToken:
    content: str
    id: int
    single_word: bool = False
    """Whether it counts only where no word character is beside it."""
    lstrip: bool = False
    """Whether it takes the white space on its left."""
    rstrip: bool = False
    normalized: bool = False
    """Whether it is looked for in the normalized text, and not in the given one."""


def with_added_tokens(stream: Stream, tokens: Mapping[str, AddedToken]) -> Stream:
    """Puts each token in place of its text. The leftmost match wins, and then the longest."""
    if not tokens:
        return stream
    may_start = lookup(stream.op, stream.codes, sorted({ord(text[0]) for text in tokens})) >= 0

    def replaced() -> list[Value]:
        return [_replaced(stream, stream.select(may_start), tokens).codes]

    return Stream(stream.op.if_(any_true(may_start), replaced, lambda: [stream.codes])[0])


def _replaced(stream: Stream, places: Value, tokens: Mapping[str, AddedToken]) -> Stream:
    op = stream.op
    zeros = op.full([stream.size], 0, np.int64)
    found, lengths = (op.ScatterElements(zeros, places, x) for x in PieceTable.of(list(tokens)).longest(stream, places))
    stops = stream.places + lengths
    is_token = taken_from_the_left(stream, lengths)

    def flag(name: str) -> Value | None:
        flags = [getattr(token, name) for token in tokens.values()]
        return is_token & take(op.constant(flags), found) if any(flags) else None

    if (is_single_word := flag("single_word")) is not None:
        is_word = stream.has(unicode.members("word"))
        is_token = is_token & ~(is_single_word & (stream.before(is_word) | take(is_word, stops)))
    is_inside = stream.covered(stream.select(is_token), op.Compress(stops, is_token, axis=0))
    strips_left, strips_right = flag("lstrip"), flag("rstrip")
    if strips_right is not None:
        strips_right = stream.marked(op.Compress(stops - 1, strips_right, axis=0))
    if strips_left is not None or strips_right is not None:
        is_space = stream.has(unicode.members("space")) & ~is_inside
        is_inside = is_inside | spaces_beside(is_space, strips_right, strips_left)
    codes = take(op.constant([FIRST_TOKEN + token.id for token in tokens.values()]), found)
    return stream.overwritten(is_token, codes).where(is_token | ~is_inside)
