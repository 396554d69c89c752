"""Words that are runs of one class of characters, found among code points.

Code that has cleaned a text holds it as code points. If its words are only looked up, they need never be strings: that
saves joining each text, and splitting it again.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from onnxhub.ir import Value
from onnxhub.ir.annotations import UNSTRIPPED
from onnxhub.ml.text.code_points import END, CodePoints, take
from onnxhub.ml.text.patterns import in_re2_syntax
from onnxhub.ml.text.regex_syntax import Regex, tree_of
from onnxhub.ml.text.vocabularies import find_words

_RUNS = {
    r"\b\w\w+\b": (r"\w", 2),
    r"\w\w+": (r"\w", 2),
    r"\w{2,}": (r"\w", 2),
    r"\b\w+\b": (r"\w", 1),
    r"\w+": (r"\w", 1),
    r"\S+": (r"\S", 1),
}
"""The usual token patterns, each with its class and its least length. No class holds white space."""


@dataclass(frozen=True, eq=False)
class Runs:
    segments: CodePoints
    """The texts, with an `END` in place of each character that is not of the class."""
    chosen: Value
    """int64 `[T]`: the segments that are tokens."""

    def places_in(self, words: Sequence[str], default: int) -> Value:
        """As `Tokens.places_in`."""
        return take(find_words(self.segments, words, default), self.chosen)

    def where(self, keep: Value) -> Runs:
        return Runs(self.segments, keep.op.Compress(self.chosen, keep, axis=0))


def find_runs(points: CodePoints, pattern: str) -> tuple[Runs, Value, Value] | None:
    """The tokens of `re.findall`, the row of each, and the number of rows. None for a pattern of another kind."""
    if (run := _RUNS.get(pattern.removeprefix("(?u)"))) is None:
        return None
    members, least = run
    points = cast(CodePoints | None, UNSTRIPPED.get(points.codes.raw)) or points
    op = points.op
    of_ascii = np.array([*(bool(re.match(members, chr(code))) for code in range(END)), False])
    of_others = op.RegexFullMatch(points.rare, pattern=in_re2_syntax(tree_of(Regex(members))))
    is_member = op.Concat(of_ascii, of_others, axis=0)
    recoded = op.Where(is_member, op.Range(0, op.size(is_member, 0), 1), END)
    segments = CodePoints(points.has(recoded), points.rare)
    chosen = op.Compress(op.Range(0, segments.count, 1), segments.lengths >= least, axis=0)
    ends_text = op.Equal(take(points.codes, segments.ends), END)
    rows = take(op.CumSum(ends_text.astype(np.int64), 0, exclusive=1), chosen)
    return Runs(segments, chosen), rows, points.count
