"""Finds the pieces of a vocabulary at many places at once.

A piece is known by a 64-bit hash: the sum of its code points, each times a random factor for its offset. So one
CumSum hashes all lengths. Two different strings have the same hash with a chance of about one in 2**63.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Array, Value
from onnxhub.ml.lookups import lookup
from onnxhub.ml.text.code_points import take
from onnxhub.ml.text.groups import joined_turns
from onnxhub.ml.text.regex import reached_from
from onnxhub.ml.text.subwords.streams import END, PART, Stream
from onnxhub.ml.text.subwords.unicode import codes_of

WIDEST = 512
"""The most characters in a piece. Time and memory grow with the widest."""

_FACTORS = np.random.RandomState(0).randint(-(2**63), 2**63, WIDEST + 1, np.int64) | 1
_KIND_FACTOR = int(_FACTORS[-1])


@dataclass(frozen=True, eq=False)
class PieceTable:
    keys: Array
    lengths: Array

    @classmethod
    def of(cls, pieces: Sequence[str], kinds: Array | int = 0) -> PieceTable:
        """The pieces must not be empty. One with a kind, 0 or 1, is found only at places of that kind."""
        lengths = np.array([len(piece) for piece in pieces], np.int64)
        if lengths.max(initial=0) > WIDEST:
            raise UnsupportedError(f"the tokenizer has a token of over {WIDEST} characters, which is the limit")
        starts = np.cumsum(lengths) - lengths
        offsets = np.arange(lengths.sum()) - np.repeat(starts, lengths)
        terms = (codes_of("".join(pieces)) + 1) * _FACTORS[offsets]
        return cls(np.add.reduceat(terms, starts) + kinds * _KIND_FACTOR, lengths)

    @property
    def width(self) -> int:
        return int(self.lengths.max(initial=1))

    def padded(self, stream: Stream) -> Value:
        """The stream as it is hashed."""
        return stream.op.Concat(stream.codes, np.full(self.width, END), axis=0) + 1

    def _hashes(self, padded: Value, places: Value, direction: int) -> Value:
        """`[width, P]`: the hash of each length."""
        op = padded.op
        window = op.Reshape(places + direction * np.arange(self.width)[:, None], [-1])
        codes = op.Reshape(take(padded, window), [self.width, -1])
        return op.CumSum(codes * _FACTORS[: self.width, None], 0)

    def ending_at(self, padded: Value, places: Value) -> Value:
        """`[width, P]`: for each length, the piece that is read backwards from each place, or else -1."""
        return lookup(padded.op, self._hashes(padded, places, -1), self.keys)

    def longest(self, stream: Stream, places: Value, kinds: Value | None = None) -> tuple[Value, Value]:
        """The longest piece that starts at each place, and its length. Both are 0 where none does.

        There must be a place. `kinds` has an item for each.
        """
        op, count = stream.op, max(len(self.keys), 1)
        padded = self.padded(stream)

        def one_part(index: Value) -> list[Value]:
            start = op.vector(index * PART)
            hashes = self._hashes(padded, op.Slice(places, start, start + PART), 1)
            if kinds is not None:
                hashes = hashes + op.Slice(kinds, start, start + PART) * _KIND_FACTOR
            found = lookup(op, hashes, self.keys, self.lengths * count + np.arange(len(self.keys)), 0)
            return [op.ReduceMax(found, [0], keepdims=0)]

        (best,) = joined_turns((op.size(places, 0) + (PART - 1)) / PART, one_part, [np.int64])
        return op.Mod(best, count), best / count

    def whole_words(self, stream: Stream) -> Value:
        """For each word, the piece that equals it, or else -1."""
        op = stream.op
        starts = stream.select(stream.is_start)
        stops = stream.select(~stream.is_character & stream.before(stream.is_character))
        words = op.CumSum(stream.is_start.astype(np.int64), 0)
        offsets = stream.places - take(op.Concat([0], starts, axis=0), words)
        terms = (stream.codes + 1) * take(op.constant(_FACTORS), op.Min(offsets, WIDEST))
        sums = op.CumSum(terms, 0, exclusive=1)
        return lookup(op, take(sums, stops) - take(sums, starts), self.keys)


def taken_from_the_left(stream: Stream, lengths: Value) -> Value:
    """Where the matches start that a search from left to right takes. `lengths` is 0 where none starts."""
    op, last = stream.op, stream.size - 1
    pointers = op.Where(stream.is_character, stream.places + op.Max(lengths, 1), last)
    return reached_from(stream.is_start, pointers, last) & (lengths > 0)
