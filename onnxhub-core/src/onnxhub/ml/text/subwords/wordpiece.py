"""WordPiece: a word takes its longest known piece, and then the longest of the rest, to its end."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onnxhub.ir import Value
from onnxhub.ml.text.code_points import take
from onnxhub.ml.text.regex import reached_from
from onnxhub.ml.text.subwords.piece_tables import PieceTable
from onnxhub.ml.text.subwords.streams import FIRST_TOKEN, Stream


class Pieces(NamedTuple):
    """Each has an item for each place of a stream."""

    is_taken: Value
    """Where a piece starts."""
    ids: Value
    lengths: Value
    has_failed: Value
    """Whether the place's word is too long, or has a part that no piece covers."""


@dataclass(frozen=True, eq=False)
class WordPiece:
    vocabulary: Mapping[str, int]
    unknown_id: int
    prefix: str
    """What a word's later pieces start with."""
    longest_word: int

    keeps_every_word = True

    def apply(self, stream: Stream) -> Stream:
        op = stream.op
        pieces = self.pieces(stream, self.longest_word)
        ids = op.Where(pieces.has_failed, self.unknown_id, pieces.ids)
        is_kept = stream.is_start | (pieces.is_taken & ~pieces.has_failed) | ~stream.is_character
        return stream.overwritten(stream.is_character, ids + FIRST_TOKEN).where(is_kept)

    def pieces(self, stream: Stream, widest: int) -> Pieces:
        """Cuts each word into pieces of at most `widest` characters."""
        op, last = stream.op, stream.size - 1
        first = {token: number for token, number in self.vocabulary.items() if 0 < len(token) <= widest}
        marked = (token for token in self.vocabulary if token.startswith(self.prefix))
        rests = {token[len(self.prefix) :]: self.vocabulary[token] for token in marked}
        later = {rest: number for rest, number in rests.items() if 0 < len(rest) <= widest}
        table = PieceTable.of([*later, *first], np.repeat([0, 1], [len(later), len(first)]))
        is_start = stream.is_start.astype(np.int64)
        found, lengths = table.longest(stream, stream.places, is_start)

        is_found = lengths > 0
        is_taken = reached_from(stream.is_start, op.Where(is_found, stream.places + lengths, last), last)
        # A place where the word is stuck weighs as much as too many characters.
        weights = op.Where(is_taken & ~is_found, self.longest_word + 1, 1) * stream.is_character.astype(np.int64)
        words = op.CumSum(is_start, 0)
        totals = op.ScatterElements(op.full([stream.size], 0, np.int64), words, weights, reduction="add")
        ids = take(op.constant([*later.values(), *first.values(), 0], np.int32), found).astype(np.int64)
        return Pieces(is_taken & is_found, ids, lengths, take(totals, words) > self.longest_word)


@dataclass(frozen=True, eq=False)
class WordLevel:
    """Each word is one token."""

    vocabulary: Mapping[str, int]
    unknown_id: int

    keeps_every_word = True

    def apply(self, stream: Stream) -> Stream:
        return whole_words_as_tokens(stream, self.vocabulary, self.unknown_id)


def whole_words_as_tokens(stream: Stream, vocabulary: Mapping[str, int], unknown_id: int | None) -> Stream:
    """Puts its token in place of each word that is one. Without an `unknown_id`, the other words stay."""
    op = stream.op
    known = {token: number for token, number in vocabulary.items() if token}
    ids = op.constant([*known.values(), -1 if unknown_id is None else unknown_id], np.int32)
    by_word = take(ids, PieceTable.of(list(known)).whole_words(stream)).astype(np.int64)
    by_place = take(op.Concat([-1], by_word, axis=0), op.CumSum(stream.is_start.astype(np.int64), 0))
    is_known = stream.is_character & (by_place >= 0)
    return stream.overwritten(is_known, by_place + FIRST_TOKEN).where(stream.is_start | ~is_known)
