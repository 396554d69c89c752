"""Unigram: each word is cut into the pieces whose scores have the highest sum, by the Viterbi algorithm.

The stream is folded into lanes that start where words do, and a Scan walks along all lanes at once. Sums are formed
in the source's order, since their rounding decides between such cuts as "a aa" and "aa a".
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from onnxhub.ir import Array, Step, Value
from onnxhub.ml.text.code_points import following, take
from onnxhub.ml.text.regex import reached_from
from onnxhub.ml.text.subwords.piece_tables import PieceTable
from onnxhub.ml.text.subwords.streams import FIRST_TOKEN, Stream, in_bytes

UNKNOWN_PENALTY = 10.0
"""How far below the worst piece an unknown character scores."""

_IMPOSSIBLE = -1e30
_UNKNOWN = -2
_STEPS_AT_A_TIME = 4_096


@dataclass(frozen=True, eq=False)
class Unigram:
    vocabulary: Mapping[str, int]
    scores: Array
    """float64, by id."""
    unknown_id: int
    unknown_score: float
    byte_ids: Sequence[int] | None = None
    """The token of each byte, if unknown characters fall back on these."""
    keeps_float32: bool = False
    """Whether the best sum so far is rounded to float32, as in SentencePiece."""

    keeps_every_word = True

    def apply(self, stream: Stream) -> Stream:
        return stream.in_parts(self._tokens)

    def _tokens(self, stream: Stream) -> Stream:
        op = stream.op
        known = {piece[::-1]: number for piece, number in self.vocabulary.items() if piece}
        table, ids = PieceTable.of(list(known)), np.array(list(known.values()), np.int32)
        scores = np.append(self.scores[ids], [self.unknown_score, _IMPOSSIBLE])
        taken = _best_last_pieces(stream, table, scores, self.keeps_float32)
        last, lengths = stream.size - 1, take(op.constant(np.append(table.lengths, [1, 1]), np.int32), taken)
        is_last = stream.is_character & ~stream.after(stream.is_character)
        pointers = op.Where(stream.is_character, op.Mod(stream.places - lengths.astype(np.int64), stream.size), last)
        is_taken = reached_from(is_last, pointers, last) & stream.is_character
        codes = take(op.constant(np.append(ids, [self.unknown_id] * 2).astype(np.int32)), taken).astype(np.int64)
        is_kept = is_taken | ~stream.is_character

        if self.byte_ids is not None:
            mixed = stream.overwritten(is_taken & (taken >= 0), codes + FIRST_TOKEN).where(is_kept)
            return in_bytes(mixed, mixed.is_character, np.array(self.byte_ids) + FIRST_TOKEN)
        tokens = stream.overwritten(is_taken, codes + FIRST_TOKEN).where(is_kept)
        is_unknown = op.Compress(is_taken & op.Equal(codes, self.unknown_id), is_kept, axis=0)
        return tokens.where(~(is_unknown & tokens.before(is_unknown)))


def _lanes(stream: Stream) -> tuple[Value, Value]:
    """The starts and stops of stretches of whole words, each about as long as the longest word."""
    op = stream.op
    next_marks = following(~stream.is_character)
    stride = op.ReduceMax(next_marks - stream.places, keepdims=0) + 1
    ends = op.Concat(take(next_marks, op.Range(stride, stream.size, stride)), op.vector(stream.size - 1), axis=0)
    stops = op.Unique(ends) + 1
    return op.Concat([0], stops[:-1], axis=0), stops


def _after_rounding(best: Value, candidates: Value, is_unknown: Value) -> tuple[Value, Value]:
    """The best sum as float32 holds it, and numbers of which the first highest marks the winner.

    Each candidate in turn is compared with the rounded best so far. So the last that exceeds the final one wins, and
    if none does, the first that rounds to it. An unknown character's sum is rounded before it is compared.
    """
    op = best.op
    best, rounded = (x.astype(np.float32).astype(np.float64) for x in (best, candidates))
    later_is_higher = np.arange(cast(int, candidates.dims[1])) + 2.0
    return best, op.Where(
        (candidates > best) & ~is_unknown, later_is_higher, op.Equal(rounded, best).astype(np.float64)
    )


def _best_last_pieces(stream: Stream, table: PieceTable, scores: Array, keeps_float32: bool) -> Value:
    """For each place, the piece that ends the best cut of its word up to there, or else `_UNKNOWN`.

    `scores` has each piece's, then that of an unknown character, and then that of no piece.
    """
    op, width, padded = stream.op, table.width, table.padded(stream)
    starts, stops = _lanes(stream)
    lanes, length = op.size(starts, 0), op.ReduceMax(stops - starts, keepdims=0)
    steps = op.Min(length, _STEPS_AT_A_TIME)
    # A mark sets the sum back to zero.
    goes_on = stream.is_character.astype(scores.dtype)

    def step(sums: Value, own_scores: Value, goes_on: Value) -> Step:
        candidates = (sums + own_scores).refine((None, width))
        best = op.ReduceMax(candidates, [1])
        if keeps_float32:
            best, candidates = _after_rounding(best, candidates, op.Equal(own_scores, scores[_UNKNOWN]))
        return Step([op.Concat(sums[:, 1:], best * goes_on, axis=1)], [op.ArgMax(candidates, axis=1)])

    def some_steps(turn: Value, sums: Value) -> Step:
        offsets = op.Range(0, steps, 1) + turn * steps
        places = op.Reshape(op.Min(offsets[:, None] + starts, stream.size - 1), [-1])
        # Column 0 has the longest pieces, which win a tie.
        pieces = op.Transpose(table.ending_at(padded, places)[::-1])
        pieces = op.Where((np.arange(width) == width - 1) & (pieces < 0), _UNKNOWN, pieces)
        own_scores = op.Reshape(take(op.constant(scores), op.Reshape(pieces, [-1])), op.vector(steps, lanes, width))
        sums, columns = op.scan(
            step, [sums], [own_scores, op.Reshape(take(goes_on, places), op.vector(steps, lanes, 1))]
        )
        return Step([sums], [op.GatherElements(pieces, op.Reshape(columns, [-1, 1]), axis=1)])

    zeros = op.full([lanes, width], 0, scores.dtype)
    _, pieces = op.loop(some_steps, [zeros], trips=(length - 1) / steps + 1, keeps_shape=True)
    own_lanes = op.CumSum(stream.marked(starts).astype(np.int64), 0) - 1
    return take(op.Reshape(pieces, [-1]), (stream.places - take(starts, own_lanes)) * lanes + own_lanes)
