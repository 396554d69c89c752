"""The methods of Python's `str` that work by position, for each text of string `[N]`."""

from __future__ import annotations

import re
from typing import Literal

import numpy as np

from onnxhub.ir import STRING, Value
from onnxhub.ir.annotations import REJECTED_GAPS, UNSTRIPPED
from onnxhub.ir.columns import TypedBlock
from onnxhub.ml.text.code_points import Segment, code_points, count_before, remembered, take
from onnxhub.ml.text.regex import all_matches, first_matches, ranks_in_rows
from onnxhub.ml.text.regex_engine import Engine
from onnxhub.ml.text.regex_syntax import Regex
from onnxhub.ml.text.tokens import Tokens, join

Side = Literal["left", "right", "both"]


def texts_of(column: Value) -> Value:
    """A table's column of strings as `[N]`, for a step that takes no missing value. The graph fails on one."""
    if not isinstance(column, TypedBlock) or column.gaps is None:
        return column[:, 0]
    if column.gaps.const is None:
        REJECTED_GAPS.set(column.gaps.raw, True)
        column.op.require(~column.gaps, "a text is missing", domain=True)
    return column.vector


def lengths(texts: Value) -> Value:
    """`len(text)`, as int64 `[N]`."""
    return code_points(texts).lengths.refine(texts.shape)


@remembered
def strip(texts: Value, characters: str | None = None, side: Side = "both") -> Value:
    """`text.strip(characters)`, or `lstrip` or `rstrip`. Without characters it strips white space."""
    if characters == "":
        return texts
    op, points = texts.op, code_points(texts)
    engine = Engine(points)
    pattern = r"\s" if characters is None else f"[{re.escape(characters)}]"
    is_kept = ~engine.everywhere(engine.compile(Regex(pattern).nodes)[0])
    starts, stops = points.starts, points.ends
    kept, ranks = points.where(is_kept), count_before(is_kept)
    if side != "right":
        starts = take(kept, take(ranks, starts))
    if side != "left":
        # The first text has no kept place before it.
        last_kept = take(op.Concat([-1], kept, axis=0), take(ranks, stops))
        stops = op.Max(last_kept + 1, starts)
    stripped = points.cut(starts, stops)
    if characters is None:
        UNSTRIPPED.set(stripped.codes.raw, points)
    return stripped.texts(texts)


@remembered
def substring(texts: Value, start: Value | int | None = None, stop: Value | int | None = None) -> Value:
    """`text[start:stop]`. Either bound may be int64 `[N]`."""
    op, points = texts.op, code_points(texts)

    def place(index: Value | int) -> Value:
        index = op.constant(index, np.int64)
        absolute = op.Where(index < 0, points.ends, points.starts) + index
        return op.Min(op.Max(absolute, points.starts), points.ends)

    starts = points.starts if start is None else place(start)
    stops = points.ends if stop is None else op.Max(place(stop), starts)
    return points.cut(starts, stops).texts(texts)


@remembered
def pad(texts: Value, width: int, side: Side = "left", fill: str = " ", after_sign: bool = False) -> Value:
    """`text.rjust`, `ljust` or `center`, by the side that is filled. `zfill` fills `after_sign`."""
    op, points = texts.op, code_points(texts)
    source, (filler, _) = points.with_constant(fill * max(width, 1))
    lacking = op.Max(width - points.lengths, 0)
    left = lacking
    if side == "right":
        left = lacking * 0
    elif side == "both":
        left = (lacking + width % 2) / 2
    sign = lacking * 0
    if after_sign:
        sign = first_matches(texts, Regex("[+-]"), "match")[0].astype(np.int64)
    end = (points.last, 1)
    text = (points.starts + sign, points.lengths - sign)
    segments: list[Segment] = [(points.starts, sign), (filler, left), text, (filler, lacking - left), end]
    return source.spliced(segments, points.count, end).texts(texts)


def find(texts: Value, part: str, *, last: bool = False) -> Value:
    """`text.find(part)`, or `rfind`."""
    before = "(?s:.*)" if last else "(?s:.*?)"
    found, matches = first_matches(texts, Regex(f"{before}({re.escape(part)})"), "match")
    return texts.op.Where(found, matches.span(1)[0] - matches.points.starts, -1).refine(texts.shape)


@remembered
def words(texts: Value, most: int = -1) -> Tokens:
    """`text.split(None, most)`."""
    matches = all_matches(texts, Regex(r"\S+"))
    if most < 0:
        return matches.tokens()
    matches = matches.where(matches.ranks <= most)
    op, points = texts.op, matches.points
    stops = op.Where(matches.ranks < most, matches.stops, op.Gather(points.ends, matches.rows))
    return Tokens(points.cut(matches.starts, stops).texts(), matches.rows, points.count)


def row_totals(tokens: Tokens, amounts: Value | None = None) -> Value:
    """`[N]`: the number of each row's tokens, or the sum of an amount for each."""
    op = tokens.rows.op
    if amounts is None:
        amounts = op.full(op.Shape(tokens.rows), 1, np.int64)
    return op.ScatterElements(op.full([tokens.count], 0, amounts.dtype), tokens.rows, amounts, reduction="add")


def token_at(tokens: Tokens, index: int) -> tuple[Value, Value]:
    """`row[index]` for each row's tokens, and whether the row has that many."""
    op = tokens.rows.op
    counts = row_totals(tokens)
    present = counts > (index if index >= 0 else -index - 1)
    places = op.CumSum(counts, 0, exclusive=int(index >= 0)) + index
    nothing = op.constant([""] if tokens.values.dtype == STRING else [0], tokens.values.dtype)
    return op.Gather(op.Concat(tokens.values, nothing, axis=0), op.Where(present, places, -1)), present


def sliced_tokens(tokens: Tokens, start: int | None, stop: int | None) -> Tokens:
    """`row[start:stop]` for each row's tokens."""
    ranks = ranks_in_rows(tokens.rows)
    from_end = ranks - tokens.rows.op.Gather(row_totals(tokens), tokens.rows)
    start = start or 0
    kept = (from_end if start < 0 else ranks) >= start
    if stop is not None:
        kept = kept & ((from_end if stop < 0 else ranks) < stop)
    return tokens.where(kept)


def join_tokens(tokens: Tokens, separator: str) -> Value:
    """`separator.join(row)` for each row's tokens, which must be in row order."""
    return _joined(tokens.values, tokens.rows, tokens.count, separator)


@remembered
def _joined(values: Value, rows: Value, count: Value, separator: str) -> Value:
    if separator:
        values = values.op.Where(ranks_in_rows(rows) > 0, separator + values, values)
    return join(Tokens(values, rows, count).padded())
