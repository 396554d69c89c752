"""Splits texts into tokens, and joins them again."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from onnxhub.ir import STRING, Step, Value
from onnxhub.ml.lookups import lookup
from onnxhub.ml.text import unjoined
from onnxhub.ml.text.code_points import code_points
from onnxhub.ml.text.counts import lay_out
from onnxhub.ml.text.pieces import pieces
from onnxhub.ml.text.runs import Runs
from onnxhub.ml.text.vocabularies import find_words


@dataclass(frozen=True, eq=False)
class Tokens:
    """The tokens of all rows in one vector, so that no work is spent on padding."""

    values: Value
    """string `[T]`."""
    rows: Value
    """int64 `[T]`: the row of each token."""
    count: Value
    """The number of rows, N."""
    _runs: Runs | None = None
    """The same tokens among code points, where those are quicker to look up."""

    @classmethod
    def of(cls, matrix: Value, present: Value | None = None) -> Tokens:
        """From `[N, k]`. `present` is bool `[N, k]`, and by default marks what is not the empty string."""
        op = matrix.op
        flat = op.Reshape(matrix, [-1])
        kept = ~op.Equal(flat, "") if present is None else op.Reshape(present, [-1])
        places = op.Compress(op.Range(0, op.size(flat, 0), 1), kept, axis=0)
        return cls(op.Gather(flat, places), places / op.Max(op.size(matrix, 1), 1), op.size(matrix, 0))

    @classmethod
    def concat(cls, parts: Sequence[Tokens]) -> Tokens:
        """One part after another, so no longer in the order of their rows."""
        if len(parts) == 1:
            return parts[0]
        op = parts[0].values.op
        values, rows = [part.values for part in parts], [part.rows for part in parts]
        whole = op.Concat(*values, axis=0)
        unjoined.attach(whole, lambda: unjoined.concatenated([code_points(part) for part in values]))
        return cls(whole, op.Concat(*rows, axis=0), parts[0].count)

    def changed(self, values: Value) -> Tokens:
        """Other values in the same places."""
        return Tokens(values, self.rows, self.count)

    def where(self, keep: Value) -> Tokens:
        op = keep.op
        values = op.Compress(self.values, keep, axis=0)
        unjoined.attach(values, lambda: unjoined.selected(code_points(self.values), keep))
        runs = self._runs and self._runs.where(keep)
        return Tokens(values, op.Compress(self.rows, keep, axis=0), self.count, runs)

    def overwritten(self, mask: Value, text: str) -> Tokens:
        """With this text in place of each token that bool `[T]` marks."""
        values = mask.op.Where(mask, text, self.values)
        unjoined.attach(values, lambda: unjoined.overwritten(code_points(self.values), mask, text))
        return self.changed(values)

    def places_in(self, words: Sequence[str], default: int = -1) -> Value:
        """int64 `[T]`: the place of the first word that equals each token, or else `default`."""
        if self._runs:
            return self._runs.places_in(words, default)
        if points := unjoined.points_in_place_of(self.values):
            return find_words(points, words, default)
        return lookup(self.values.op, self.values, words, default=default)

    def without(self, words: Collection[str]) -> Tokens:
        return self.where(self.places_in(sorted(words)) < 0) if words else self

    def ngrams(self, n: int, separator: str = " ", within: Value | None = None) -> Tokens:
        """Each run of `n` tokens in one row, or in one group of the ascending int64 `[T]` `within`."""
        if n == 1:
            return self
        op, groups = self.values.op, self.rows if within is None else within
        spaced = self.values + separator if separator else self.values
        grams = self.values[n - 1 :]
        for back in range(1, n):
            grams = spaced[n - 1 - back : -back] + grams
        unjoined.attach(grams, lambda: unjoined.ngrams(code_points(self.values), n, separator))
        return Tokens(grams, self.rows[n - 1 :], self.count).where(op.Equal(groups[: 1 - n], groups[n - 1 :]))

    def padded(self, fill: Any = "") -> Value:
        """`[N, k]`, for the longest row's k and at least 1. The values, of any dtype, must be in row order."""
        return lay_out(self.rows, self.count, [(self.values, fill)])[0]


def characters(texts: Value) -> Tokens:
    """Each text's code points."""
    return Tokens.of(pieces(texts, None))


def join(matrix: Value) -> Value:
    """Each row of `[N, k]` as one string. ONNX has no such op, so neighbours are joined until one is left."""
    op = matrix.op
    empty = op.full([op.size(matrix, 0), 1], "", STRING)

    def halve(_: Value, parts: Value) -> Step:
        joined = parts[:, ::2] + op.Concat(parts, empty, axis=1)[:, 1::2]
        return Step([joined], condition=op.size(joined, 1) > 1)

    # Each turn halves the width, so the bound is never reached.
    (whole,) = op.loop(halve, [op.Concat(matrix, empty, axis=1)], trips=64)
    return op.Reshape(whole, [-1]).refine(matrix.dims[:1])
