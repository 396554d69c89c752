"""Splits texts into tokens, and joins them again."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Step, TensorType, Value
from onnxhub.ml.lookups import lookup
from onnxhub.ml.text.counts import lay_out
from onnxhub.ml.text.patterns import in_re2_syntax, re2_agrees
from onnxhub.ml.text.regex_syntax import Regex, tree_of
from onnxhub.ml.text.token_patterns import token_pattern


@dataclass(frozen=True, eq=False)
class Tokens:
    """The tokens of all rows in one vector, so that no work is spent on padding."""

    values: Value
    """string `[T]`."""
    rows: Value
    """int64 `[T]`: the row of each token."""
    count: Value
    """The number of rows, N."""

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
        op = parts[0].values.op
        values, rows = [part.values for part in parts], [part.rows for part in parts]
        return cls(op.Concat(*values, axis=0), op.Concat(*rows, axis=0), parts[0].count)

    def changed(self, values: Value) -> Tokens:
        """Other values in the same places."""
        return Tokens(values, self.rows, self.count)

    def where(self, keep: Value) -> Tokens:
        op = keep.op
        return Tokens(op.Compress(self.values, keep, axis=0), op.Compress(self.rows, keep, axis=0), self.count)

    def without(self, words: Collection[str]) -> Tokens:
        return self.where(lookup(self.values.op, self.values, sorted(words)) < 0) if words else self

    def ngrams(self, n: int, separator: str = " ", within: Value | None = None) -> Tokens:
        """Each run of `n` tokens in one row, or in one group of the ascending int64 `[T]` `within`."""
        if n == 1:
            return self
        op, groups = self.values.op, self.rows if within is None else within
        spaced = self.values + separator if separator else self.values
        grams = self.values[n - 1 :]
        for back in range(1, n):
            grams = spaced[n - 1 - back : -back] + grams
        return Tokens(grams, self.rows[n - 1 :], self.count).where(op.Equal(groups[: 1 - n], groups[n - 1 :]))

    def padded(self, fill: Any = "") -> Value:
        """`[N, k]`, for the longest row's k and at least 1. The values, of any dtype, must be in row order."""
        return lay_out(self.rows, self.count, [(self.values, fill)])[0]


def find_tokens(texts: Value, pattern: str) -> Tokens:
    """`re.findall(pattern, text)` for each text. A pattern outside the documented subset is refused."""
    translated = token_pattern(pattern)
    tokens = Tokens.of(pieces(texts, translated.find))
    if translated.keep is None:
        return tokens
    return tokens.where(texts.op.RegexFullMatch(tokens.values, pattern=translated.keep))


def characters(texts: Value) -> Tokens:
    """Each text's code points."""
    return Tokens.of(pieces(texts, None))


def matches(values: Value, pattern: str) -> Value:
    """`re.fullmatch(pattern, value)`, with Python's meaning of each class."""
    regex = Regex(pattern)
    if not re2_agrees(regex):
        raise UnsupportedError(
            rf"the pattern {pattern!r} cannot be converted: it has lookaround, a back reference, \b, $ or a huge count"
        )
    return values.op.RegexFullMatch(values, pattern=in_re2_syntax(tree_of(regex)))


def pieces(texts: Value, pattern: str | None) -> Value:
    """The longest matches of a pattern in the runtime's syntax, or else the characters: `[N, k]`, padded with ""."""
    return pieces_and_an_empty_row(texts, pattern)[:-1].refine((texts.dims[0], None))


def pieces_and_an_empty_row(texts: Value, pattern: str | None) -> Value:
    """`[N + 1, k]`. With no rows at all the kernel would give a vector, so it gets one more."""
    op = texts.op
    how: dict[str, Any] = {"separators": [""]} if pattern is None else {"tokenexp": pattern}
    (found,) = op.node(
        "Tokenizer",
        op.Concat(texts, np.array([""], object), axis=0),
        domain="com.microsoft",
        outputs=[TensorType(STRING, (None, None))],
        mark=0,
        mincharnum=1,
        pad_value="",
        **how,
    )
    return found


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
