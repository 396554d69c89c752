"""Unigram: each word is cut into the pieces whose scores have the highest sum, by the Viterbi algorithm.

The stream is folded into lanes that start where words do, and a Scan walks along all lanes at once. Sums are formed
in the source's order, since their rounding decides between such cuts as "a aa" and "aa a".
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from onnxhub.ir import Array, Step, Value
from onnxhub.ml.text.code_points import following, take
from onnxhub.ml.text.regex import reached_from
from onnxhub.ml.text.subwords.piece_tables import PieceTable
from onnxhub.ml.text.subwords.streams import FIRST_TOKEN, Stream, in_bytes

UNKNOWN_PENALTY = 10.0
"""How far below the worst piece an unknown character scores."""

_IMPOSSIBLE = -1e30


@dataclass(frozen=True, eq=False)
class Unigram:
    vocabulary: Mapping[str, int]
    scores: Array
    """By id. Sums have their dtype."""
    unknown_id: int
    unknown_score: float
    byte_ids: Sequence[int] | None = None
    """The token of each byte, if unknown characters fall back on these."""

    keeps_every_word = True

    def apply(self, stream: Stream) -> Stream:
        return stream.in_parts(self._tokens)

    def _tokens(self, stream: Stream) -> Stream:
        op = stream.op
        known = {piece[::-1]: number for piece, number in self.vocabulary.items() if piece}
        table, ids = PieceTable.of(list(known)), np.array(list(known.values()), np.int32)
        # Column 0 has the longest pieces, which win a tie. In the last, -2 is the unknown character.
        pieces = op.Transpose(table.ending_at(stream))[:, ::-1]
        is_single = np.arange(table.width) == table.width - 1
        pieces = op.Where(is_single & (pieces < 0), -2, pieces)
        scores = np.append(self.scores[ids], [self.unknown_score, _IMPOSSIBLE]).astype(self.scores.dtype)
        by_place = op.Reshape(take(op.constant(scores), op.Reshape(pieces, [-1])), [-1, table.width])
        columns = _best_last_pieces(stream, by_place, table.width)

        last, lengths = stream.size - 1, table.width - columns
        is_last = stream.is_character & ~stream.after(stream.is_character)
        pointers = op.Where(stream.is_character, op.Mod(stream.places - lengths, stream.size), last)
        is_taken = reached_from(is_last, pointers, last) & stream.is_character
        taken = take(op.Reshape(pieces, [-1]), stream.places * table.width + columns)
        codes = take(op.constant(np.append(ids, [self.unknown_id] * 2).astype(np.int32)), taken).astype(np.int64)
        is_kept = is_taken | ~stream.is_character

        if self.byte_ids is not None:
            mixed = stream.overwritten(is_taken & (taken >= 0), codes + FIRST_TOKEN).where(is_kept)
            return in_bytes(mixed, mixed.is_character, np.array(self.byte_ids) + FIRST_TOKEN)
        tokens = stream.overwritten(is_taken, codes + FIRST_TOKEN).where(is_kept)
        is_unknown = op.Compress(is_taken & op.Equal(codes, self.unknown_id), is_kept, axis=0)
        return tokens.where(~(is_unknown & tokens.before(is_unknown)))


def _best_last_pieces(stream: Stream, scores: Value, width: int) -> Value:
    """For each place, the column of `scores`, `[T, width]`, that ends the best cut of its word up to there."""
    op, last = stream.op, stream.size - 1
    next_marks = following(~stream.is_character)
    stride = op.ReduceMax(next_marks - stream.places, keepdims=0) / 2 + 1
    stops = op.Concat(take(next_marks, op.Range(stride, stream.size, stride)), op.vector(last), axis=0)
    stops = op.Unique(stops) + 1
    starts = op.Concat([0], stops[:-1], axis=0)
    lanes = op.size(starts, 0)
    grid = op.Min(op.Range(0, op.ReduceMax(stops - starts, keepdims=0), 1)[:, None] + starts, last)

    def step(sums: Value, own_scores: Value, goes_on: Value) -> Step:
        candidates = sums + own_scores
        best = op.ReduceMax(candidates, [1]) * goes_on
        return Step([op.Concat(sums[:, 1:], best, axis=1)], [op.ArgMax(candidates, axis=1, keepdims=0)])

    # A mark sets the sum back to zero.
    goes_on = op.Gather(stream.is_character.astype(scores.dtype)[:, None], grid)
    _, columns = op.scan(step, [op.full([lanes, width], 0, scores.dtype)], [op.Gather(scores, grid), goes_on])
    own_lanes = op.CumSum(stream.marked(starts).astype(np.int64), 0) - 1
    return take(op.Reshape(columns, [-1]), (stream.places - take(starts, own_lanes)) * lanes + own_lanes)
