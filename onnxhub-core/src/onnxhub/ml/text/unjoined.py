"""Texts for opsets before 20, where no op joins two strings.

A string that is made by joining, such as a text in lower case or an n-gram, cannot be in such a file. So the functions
that make one attach its code points, and those that tokenise, look up or hash read these. The nodes that join are then
dropped. Any other reader keeps them, and lowering refuses the step.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import onnx_ir as ir

from onnxhub.ir import STRING, Builder, Value
from onnxhub.ir.annotations import CODE_POINTS
from onnxhub.ir.graphs import inner_nodes
from onnxhub.ml.text.code_points import END, CodePoints, code_points, known_points, take

FIRST_TO_JOIN = 20
"""The opset that has StringConcat."""


def can_join(op: Builder) -> bool:
    """Whether the file may join strings."""
    return op.context.opset is None or op.context.opset >= FIRST_TO_JOIN


def attach(texts: Value, points: Callable[[], CodePoints]) -> None:
    """Notes the code points of string `[N]`, if the file may not join strings."""
    if _is_concerned(texts) and texts.const is None and known_points(texts) is None:
        CODE_POINTS.set(texts.raw, points())


def points_in_place_of(texts: Value) -> CodePoints | None:
    """The code points to read, if the strings themselves cannot be in the file."""
    if not _is_concerned(texts) or not _comes_from_a_join(texts.raw):
        return None
    return known_points(texts)


def _is_concerned(texts: Value) -> bool:
    return not can_join(texts.op) and texts.dtype == STRING and texts.shape is not None and texts.rank == 1


def _comes_from_a_join(raw: ir.Value) -> bool:
    waiting, seen = [raw.producer()], set()
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        inner = inner_nodes(node)
        if any(each.op_type == "StringConcat" for each in (node, *inner)):
            return True
        waiting += [given.producer() for given in node.inputs if given is not None]
    return False


def spans(vector: Value, starts: Value, lengths: Value) -> Value:
    """These spans of a vector, one after another. At least one must not be empty."""
    op, is_filled = vector.op, lengths > 0
    starts, lengths = op.Compress(starts, is_filled, axis=0), op.Compress(lengths, is_filled, axis=0)
    stops = op.CumSum(lengths, 0)
    # The place to read moves on by one, and jumps where a span starts.
    jumps = starts - op.Concat([0], starts + lengths - 1, axis=0)[:-1]
    steps = op.ScatterElements(op.full(stops[-1:].refine((1,)), 1, np.int64), stops - lengths, jumps)
    return take(vector, op.CumSum(steps, 0))


def _composed(source: CodePoints, segments: Sequence[tuple[Value, Value]]) -> CodePoints:
    """A text for each item of these int64 `[M]` starts and lengths, made of its segments in turn."""
    op = source.op
    shape = op.Shape(segments[0][0])

    def in_order(parts: Sequence[Value], for_the_end: Value) -> Value:
        columns = [part[:, None] for part in (*parts, op.Expand(for_the_end, shape))]
        return op.Concat(op.Reshape(op.Concat(*columns, axis=1), [-1]), for_the_end, axis=0)

    starts = in_order([start + 1 for start, _ in segments], op.constant([0]))
    lengths = in_order([length for _, length in segments], op.constant([1]))
    return CodePoints(spans(op.Concat([END], source.codes, axis=0), starts, lengths), source.rare)


def cut(points: CodePoints, starts: Value, stops: Value) -> CodePoints:
    """Each span as a text of its own."""
    return _composed(points, [(starts, stops - starts)])


def selected(points: CodePoints, keep: Value) -> CodePoints:
    """The texts that bool `[N]` marks."""
    op = points.op
    return cut(points, op.Compress(points.starts, keep, axis=0), op.Compress(points.ends, keep, axis=0))


def overwritten(points: CodePoints, mask: Value, text: str) -> CodePoints:
    """With this text in place of each that bool `[N]` marks."""
    op = points.op
    source, (start, length) = points.with_constant(text)
    return _composed(source, [(op.Where(mask, start, points.starts), op.Where(mask, length, points.lengths))])


def ngrams(points: CodePoints, n: int, separator: str) -> CodePoints:
    """Each run of `n` texts as one."""
    op = points.op
    source, gap = points.with_constant(separator)
    count = op.Max(points.count - (n - 1), 0)
    gap_starts, gap_lengths = (op.Expand(op.constant(part), op.vector(count)) for part in gap)
    segments = []
    for offset in range(n):
        texts = op.Range(0, count, 1) + offset
        segments += [(gap_starts, gap_lengths), (op.Gather(points.starts, texts), op.Gather(points.lengths, texts))]
    return _composed(source, segments[1:])


def concatenated(parts: Sequence[CodePoints]) -> CodePoints:
    """The texts of one part after those of another."""
    whole, *others = parts
    op = whole.op
    for part in others:
        codes, rare = part.codes, whole.rare
        if part.rare.raw is not rare.raw:
            codes = op.Where(codes > END, codes + op.size(rare, 0), codes)
            rare = op.Concat(rare, part.rare, axis=0)
        whole = CodePoints(op.Concat(whole.codes[:-1], codes, axis=0), rare)
    return whole


def respelled(codes: Value, strings: Value) -> CodePoints:
    """With `strings[code]`, of any length, in place of each code but `END`, whose string must be empty."""
    op = codes.op
    table = code_points(strings)
    # The empty string is followed by an END of its own.
    lengths = take(table.lengths, codes) + op.Equal(codes, END).astype(np.int64)
    return CodePoints(spans(table.codes, take(table.starts, codes), lengths), table.rare)
