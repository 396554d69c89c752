"""Works through texts in groups of neighbours, so that memory follows their total length.

A runtime's tokeniser pads every text of a batch to the longest, and so does a table of terms. In a group, the number
of texts times the longest's bytes is at most 256,000, or else the group is one text.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from onnxhub.ir import Builder, Step, TensorType, Value
from onnxhub.ir.types import INT64, DTypeLike

_LENGTHS = (250, 1_000, 4_000, 8_000)
"""Much past the last, RE2 runs out of memory for its states."""
_GROUP_SIZES = np.array([1_024, 256, 64, 32, 1])
"""For a text that has reached none of the lengths, then one of them, and so on. Each size divides those before it."""
_MOST_COPIES = 1_000
"""RE2's limit on one count."""


def in_groups(
    texts: Value, function: Callable[[Value, Value], Sequence[Value]], dtypes: Sequence[DTypeLike]
) -> list[Value]:
    """Calls `function(part, first_row)` for parts of string `[N]`, and joins its results, which have these dtypes,
    along their first axes.

    Use it round text functions in a network, so that one long text does not make all others as long. For an estimator
    or a function of a table, core does so itself.
    """

    def one_group(start: Value, stop: Value) -> Sequence[Value]:
        return function(texts.op.Slice(texts, start, stop, [0]), texts.op.Reshape(start, []))

    return by_groups([texts], one_group, dtypes)


def by_groups(
    columns: Sequence[Value], function: Callable[[Value, Value], Sequence[Value]], dtypes: Sequence[DTypeLike]
) -> list[Value]:
    """The same for tensors of strings that have the same rows. `function` gets the start and the stop, each `[1]`."""
    op = columns[0].op
    count = op.size(columns[0], 0)
    if count.const is not None and count.const <= 1:
        return list(function(op.constant([0]), op.vector(count)))

    def several() -> list[Value]:
        bounds = _bounds(op, columns)[:, None]
        return [bounds[:-1], bounds[1:], op.size(bounds, 0) - 1]

    starts, stops, groups = op.if_(count > 1, several, lambda: [op.constant([[0]]), op.constant([[1]]), op.constant(1)])
    return joined_turns(groups, lambda index: function(op.Gather(starts, index), op.Gather(stops, index)), dtypes)


def joined_turns(
    count: Value, function: Callable[[Value], Sequence[Value]], dtypes: Sequence[DTypeLike]
) -> list[Value]:
    """Calls `function(index)` in a Loop of one turn or more, and joins its results along their first axes."""
    op = count.op
    lists = [TensorType(dtype, None, sequence=True) for dtype in dtypes]
    results: list[Value] = []

    def turn(index: Value, *earlier: Value) -> Step:
        results[:] = function(index)
        items = zip(earlier, results, lists, strict=True)
        return Step([op.node("SequenceInsert", parts, x, outputs=[given])[0] for parts, x, given in items])

    empty = [op.node("SequenceEmpty", dtype=given.dtype, outputs=[given])[0] for given in lists]
    filled = op.loop(turn, empty, trips=count, keeps_shape=True)
    wholes = [TensorType(x.dtype, x.shape and (None, *x.shape[1:])) for x in results]
    pairs = zip(filled, wholes, strict=True)
    return [op.node("ConcatFromSequence", parts, axis=0, outputs=[whole])[0] for parts, whole in pairs]


def _bounds(op: Builder, columns: Sequence[Value]) -> Value:
    """The first row of each group, and then the number of rows. A long text cuts out the block that it lies in."""
    count = op.size(columns[0], 0)
    cells = op.Concat(*(op.Flatten(x, axis=1) for x in columns), axis=1)
    texts = op.Reshape(cells, [-1])
    places = op.Reshape(op.NonZero(_has_bytes(texts, _LENGTHS[0])), [-1])
    long_texts, rows = op.Gather(texts, places), places / op.size(cells, 1)
    reached = 1 + sum(_has_bytes(long_texts, length).astype(np.int64) for length in _LENGTHS[1:])
    sizes = op.Gather(_GROUP_SIZES, reached)
    starts = rows / sizes * sizes
    blocks = op.Range(0, count, _GROUP_SIZES[0])
    cuts = op.Concat(blocks, starts, op.Min(starts + sizes, count), op.vector(count), axis=0)
    return op.node("Unique", cuts, outputs=[TensorType(INT64, (None,))])[0]


def _has_bytes(texts: Value, count: int) -> Value:
    """Whether each has so many bytes or more. No op gives a string's length."""
    thousands, rest = divmod(count, _MOST_COPIES)
    return texts.op.RegexFullMatch(texts, pattern=rf"\C{{{_MOST_COPIES}}}" * thousands + rf"\C{{{rest},}}")
