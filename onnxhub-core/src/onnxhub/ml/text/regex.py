"""The functions of Python's `re`, for each text of string `[N]`. A pattern is a `Regex` or a string."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Step, Value
from onnxhub.ml.text.code_points import (
    CodePoints,
    Segment,
    code_points,
    count_before,
    following,
    places_of,
    remembered,
    take,
)
from onnxhub.ml.text.patterns import in_re2_syntax, re2_agrees
from onnxhub.ml.text.regex_engine import Engine, Marks, Walk, any_true
from onnxhub.ml.text.regex_syntax import Character, Nodes, Regex, Repeat, prefers_nothing, tree_of, width
from onnxhub.ml.text.tokens import Tokens

Mode = Literal["search", "match", "fullmatch"]

_REFERENCE = re.compile(r"\\(?:g<(?P<name>[^>]*)>|(?![0-7]{3})(?P<number>[1-9]\d?))|(?:\\[0-7]{3}|\\.|.)", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Matches:
    """Matches as places among the code points, in order."""

    points: CodePoints
    starts: Value
    marks: Marks

    @property
    def stops(self) -> Value:
        return self.marks[0]

    @property
    def rows(self) -> Value:
        return self.points.rows_at(self.starts)

    @property
    def ranks(self) -> Value:
        """How many matches of its text come before each."""
        return ranks_in_rows(self.rows)

    def span(self, group: int) -> tuple[Value, Value]:
        """The starts and stops of a group. Both are -1 where it took no part in the match."""
        if group == 0:
            return self.starts, self.stops
        return self.marks[2 * group - 1], self.marks[2 * group]

    def where(self, kept: Value) -> Matches:
        op = self.points.op
        starts, *marks = (op.Compress(places, kept, axis=0) for places in (self.starts, *self.marks))
        return Matches(self.points, starts, marks)

    def tokens(self, group: int = 0) -> Tokens:
        return Tokens(self.points.cut(*self.span(group)).texts(), self.rows, self.points.count)


def ranks_in_rows(rows: Value) -> Value:
    """For ascending rows: how many items of the same row come before each."""
    op = rows.op
    is_first = rows > op.Concat([-1], rows, axis=0)[:-1]
    firsts = op.Gather(places_of(is_first), op.CumSum(is_first.astype(np.int64), 0) - 1)
    return op.Range(0, op.size(rows, 0), 1) - firsts


def as_regex(pattern: str | Regex) -> Regex:
    return Regex(pattern) if isinstance(pattern, str) else pattern


def _walked(regex: Regex, walk: Walk, starts: Value) -> Marks:
    unset = starts.op.full(starts.op.Shape(starts), -1, np.int64)
    return walk([starts, *[unset] * (2 * regex.compiled.groups)])


@remembered
def first_matches(texts: Value, regex: Regex, mode: Mode = "search") -> tuple[Value, Matches]:
    """Whether each text matches, and one match for each text, whose spans are -1 where it does not."""
    points = code_points(texts)
    engine = Engine(points)
    viable, walk = engine.compile(regex.nodes, points.is_end if mode == "fullmatch" else None)
    viable = engine.everywhere(viable)
    starts = points.starts
    if mode == "search":
        starts = take(following(viable | points.is_end), starts)
    found = take(viable, starts).refine(texts.shape)
    starts, *marks = (texts.op.Where(found, places, -1) for places in (starts, *_walked(regex, walk, starts)))
    return found, Matches(points, starts, marks)


@remembered
def all_matches(texts: Value, regex: Regex) -> Matches:
    """`re.finditer`."""
    return matches_among(code_points(texts), regex)


def matches_among(points: CodePoints, regex: Regex) -> Matches:
    """`all_matches`, for texts that are code points already."""
    nodes = regex.nodes
    if prefers_nothing(nodes) and regex.dialect == "python":
        raise UnsupportedError(f"the pattern {regex.pattern!r} cannot be converted: it prefers to match nothing")
    engine = Engine(points)
    viable, walk = engine.compile(nodes)
    viable = engine.everywhere(viable)
    least, most = width(nodes)
    is_run = _is_one_run(nodes)
    if is_run:
        viable = viable & ~engine.behind(viable)
    starts = points.where(viable) if least else places_of(viable[:-1])
    matches = Matches(points, starts, _walked(regex, walk, starts))
    if not is_run and most > 1:
        matches = matches.where(_not_overlapped(matches, viable))
    if regex.dialect == "re2" and not least:
        # RE2 takes no empty match directly after another match.
        stops_before = points.op.Concat([-1], matches.stops, axis=0)[:-1]
        matches = matches.where(matches.stops > stops_before)
    return matches


def _is_one_run(nodes: Nodes) -> bool:
    """Whether it is like `\\s+`, whose matches start where no character of the class comes before."""
    if len(nodes) != 1 or not isinstance(repeat := nodes[0], Repeat):
        return False
    is_class = len(repeat.body) == 1 and isinstance(repeat.body[0], Character)
    return is_class and repeat.least > 0 and repeat.most is None and not repeat.lazy


def _not_overlapped(matches: Matches, viable: Value) -> Value:
    """Which of the matches at all places a search from left to right arrives at. Each points at the next behind it."""
    op = matches.points.op
    count = op.size(matches.starts, 0)
    rows = op.Concat(matches.rows, [-1], axis=0)
    behind = take(count_before(viable), op.Max(matches.stops, matches.starts + 1))
    behind = op.Concat(behind, op.vector(count), axis=0)
    pointers = op.Where(op.Equal(take(rows, behind), rows), behind, count)
    is_first = rows > op.Concat([-1], rows[:-1], axis=0)
    return reached_from(is_first, pointers, count)[:-1]


def reached_from(is_first: Value, pointers: Value, last: Value) -> Value:
    """The places that following the pointers from the first ones arrives at. Every path leads to `last`, and stays.

    Each turn doubles the pointers' reach.
    """
    op = pointers.op

    def turn(_: Value, reached: Value, pointers: Value) -> Step:
        further = take(pointers, pointers)
        reached = op.ScatterElements(reached, pointers, reached, reduction="add")
        return Step([op.Min(reached, 1), further], condition=any_true(further < last))

    state = [is_first.astype(np.int64), pointers]
    reached, _ = op.loop(turn, state, trips=64, condition=any_true(pointers < last), keeps_shape=True)
    return reached > 0


def regex_search(texts: Value, pattern: str | Regex, mode: Mode = "search") -> Value:
    """bool `[N]`: whether `re.search`, `re.match` or `re.fullmatch` finds a match. One node if `re2_agrees`."""
    regex = as_regex(pattern)
    if not re2_agrees(regex):
        return first_matches(texts, regex, mode)[0]
    before = "(?s:.*)" if mode == "search" else ""
    after = "" if mode == "fullmatch" else "(?s:.*)"
    return texts.op.RegexFullMatch(texts, pattern=before + in_re2_syntax(tree_of(regex)) + after)


@remembered
def regex_extract(texts: Value, pattern: str | Regex, group: int = 0, mode: Mode = "search") -> tuple[Value, Value]:
    """A group of each text's first match, and whether there is one. Where there is none, the string is empty."""
    _, matches = first_matches(texts, as_regex(pattern), mode)
    starts, stops = matches.span(group)
    return matches.points.cut(starts, stops).texts(texts), (starts >= 0).refine(texts.shape)


@remembered
def regex_findall(texts: Value, pattern: str | Regex) -> Tokens:
    """`re.findall`, for a pattern with at most one group."""
    regex = as_regex(pattern)
    if regex.compiled.groups > 1:
        raise UnsupportedError(f"findall gives tuples for {regex.pattern!r}: keep one group, and write the others (?:)")
    return all_matches(texts, regex).tokens(regex.compiled.groups)


@remembered
def regex_replace(texts: Value, pattern: str | Regex, replacement: str, count: int = 0) -> Value:
    """`re.sub`. The replacement may refer to groups, as `\\1` or `\\g<name>`. A `count` of 0 stands for all matches."""
    regex = as_regex(pattern)
    parts = _template(regex, replacement)
    if not count and not parts and (deleted := _without_characters(code_points(texts), regex.nodes)):
        return deleted.texts(texts)
    matches = all_matches(texts, regex)
    if count:
        matches = matches.where(matches.ranks < count)

    op = texts.op
    source = matches.points
    kept_from = op.Concat([0], matches.stops, axis=0)
    segments: list[Segment] = [(kept_from[:-1], matches.starts - kept_from[:-1])]
    for part in parts:
        if isinstance(part, str):
            source, segment = source.with_constant(part)
        else:
            starts, stops = matches.span(part)
            segment = (starts, stops - starts)
        segments.append(segment)
    tail = (kept_from[-1], matches.points.size - kept_from[-1])
    return source.spliced(segments, op.size(matches.starts, 0), tail).texts(texts)


def _without_characters(points: CodePoints, nodes: Nodes) -> CodePoints | None:
    """A short cut for deleting every character of a class."""
    if len(nodes) == 1 and isinstance(nodes[0], Repeat) and _is_one_run(nodes) and nodes[0].least == 1:
        nodes = nodes[0].body
    if len(nodes) != 1 or not isinstance(nodes[0], Character):
        return None
    return replace(points, codes=points.op.Compress(points.codes, ~Engine(points).mask(nodes[0]), axis=0))


def _template(regex: Regex, replacement: str) -> list[str | int]:
    """The replacement as constant strings and the numbers of groups."""
    compiled = regex.compiled
    try:
        compiled.sub(replacement, "")
    except (re.error, IndexError) as error:
        raise UnsupportedError(f"the replacement {replacement!r} is not valid: {error}") from error
    parts: list[str | int] = []
    for item in _REFERENCE.finditer(replacement):
        group = item["name"] or item["number"]
        if group:
            parts.append(int(group) if group.isdigit() else compiled.groupindex[group])
            continue
        text = re.sub("^", item[0], "")
        if parts and isinstance(parts[-1], str):
            parts[-1] += text
        else:
            parts.append(text)
    return parts


@remembered
def regex_split(texts: Value, pattern: str | Regex, most: int = 0, from_right: bool = False) -> Tokens:
    """`re.split`, for a pattern without groups, at no more than `most` matches unless that is 0."""
    regex = as_regex(pattern)
    if regex.compiled.groups:
        raise UnsupportedError(f"split keeps the groups of {regex.pattern!r}: write them as (?:)")
    matches = all_matches(texts, regex)
    op, points = texts.op, matches.points
    if most and from_right:
        matches = matches.where(ranks_in_rows(points.count - matches.rows[::-1])[::-1] < most)
    elif most:
        matches = matches.where(matches.ranks < most)

    # Each match ends one piece and starts the next, and each text has one piece more than it has matches.
    count = op.size(matches.starts, 0)
    ended = op.Range(0, count, 1) + matches.rows
    ends_text = op.ScatterElements(op.full([count + points.count], 1, np.int64), ended, ended * 0)
    rows = op.CumSum(ends_text, 0, exclusive=1)
    starts = op.ScatterElements(op.Gather(points.starts, rows), ended + 1, matches.stops)
    stops = op.ScatterElements(op.Gather(points.ends, rows), ended, matches.starts)
    return Tokens(points.cut(starts, stops).texts(), rows, points.count)
