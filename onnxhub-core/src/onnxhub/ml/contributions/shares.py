"""The leaves' shares, summed by feature. One Loop takes blocks of rows, and one inside it takes chunks of leaves.

With a = f(t) for a row that passes and b = f(t) for one that misses, the product of all f is that of all a, times
exp(sum of log(b / a) over the misses). That sum and the two sums over the points are products of small matrices.
A product of matrices costs as much for one row as for thirty, so a lone row takes the formula as it stands.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from onnxhub.ir import Array, Builder, Step, Value
from onnxhub.ml.contributions.edges import EdgeTests, columns_and_gaps
from onnxhub.ml.contributions.paths import CHUNK_LEAVES, Chunks

_BLOCK_ROWS = 256
_BLOCK_ITEMS = 1 << 22
"""A block has fewer rows if its columns and its results would hold more items than this."""
_TURN_ITEMS = 100_000
"""Slots times rows in one turn of the inner loop, so that its tensors stay in the cache."""
_FEWEST_COUNTED_ROWS = 16
"""A turn also builds tables, which are as large for one row as its other tensors are for so many."""


@dataclass(frozen=True)
class Plan:
    """The arrays from which the graph is built."""

    tests: EdgeTests
    chunks: Chunks
    shares: Array
    """By edge, and none of them zero."""
    values: Array
    """`[chunks, CHUNK_LEAVES, k]`, in the type of the result."""
    bins: Array
    """Like the chunks' slots: which of its chunk's sums each slot adds to."""
    totals: Array
    """`[chunks, k, bins]`: which total each of those sums adds to. Total 0 takes what belongs to no feature."""
    layout: Array
    """For each column of the result, its total. The one after the last is zero."""


def summed_shares(op: Builder, x: Value, plan: Plan) -> Value:
    """`[N, columns]`."""
    most = min(max(_BLOCK_ITEMS // (plan.tests.width + len(plan.layout)), 1), _BLOCK_ROWS)
    rows = op.size(x, 0)
    # An empty batch gets one block too, of a row that is cut off again.
    filled = op.Max(rows, 1)
    blocks = (filled + (most - 1)) / most
    size = (filled - 1) / blocks + 1
    padded = op.Pad(x, op.vector(0, 0, blocks * size - rows, 0))

    def one_block(index: Value) -> Step:
        block = padded[index * size : (index + 1) * size].refine((None, x.dims[1]))
        totals = op.Pad(_totals(op, block, size, plan), [0, 0, 1, 0])
        return Step(scanned=[op.Transpose(op.Gather(totals, plan.layout), perm=[1, 0])])

    (stacked,) = op.loop(one_block, trips=blocks)
    return op.Reshape(stacked, [-1, len(plan.layout)])[:rows].refine((x.dims[0], len(plan.layout)))


def _totals(op: Builder, block: Value, rows: Value, plan: Plan) -> Value:
    """`[totals, rows]`."""
    columns, gaps = columns_and_gaps(op, block, plan.tests)
    chunk_count, _, depth = plan.chunks.slots.shape
    per_turn = _TURN_ITEMS // (CHUNK_LEAVES * depth) / op.Max(rows, _FEWEST_COUNTED_ROWS) + 1

    def turn(index: Value, totals: Value) -> Step:
        some = _SomeChunks(op, plan, index * per_turn, (index + 1) * per_turn)
        sums = some.sums(columns, gaps, rows)
        places = op.Expand(op.Reshape(some.places(plan.totals), [-1, 1]), op.vector(1, rows))
        return Step([op.ScatterElements(totals, places, sums, axis=0, reduction="add")])

    zeros = op.full([int(plan.totals.max()) + 1, rows], 0, plan.values.dtype)
    return op.loop(turn, [zeros], trips=(per_turn + (chunk_count - 1)) / per_turn, keeps_shape=True)[0]


@dataclass(frozen=True)
class _SomeChunks:
    """Builds the work of one turn, on the chunks from `start` to before `stop`."""

    op: Builder
    plan: Plan
    start: Value
    stop: Value

    def of(self, by_chunk: Array) -> Value:
        """These chunks' part of an array."""
        return self.op.constant(by_chunk)[self.start : self.stop]

    def places(self, by_chunk: Array) -> Value:
        """The same for indices, which the file holds in the smallest type."""
        smallest = next(dtype for dtype in (np.uint8, np.int16, np.int32) if by_chunk.max() <= np.iinfo(dtype).max)
        return self.of(by_chunk.astype(smallest)).astype(np.int32)

    def edges(self, within_chunk: Array) -> Value:
        """From places among one chunk's edges to those among all of this turn's, as a vector."""
        op = self.op
        places = self.places(within_chunk.reshape(len(within_chunk), -1))
        firsts = op.Range(0, op.size(places, 0), 1) * self.plan.chunks.edges.shape[1]
        return op.Reshape(places + firsts.astype(np.int32)[:, None], [-1])

    def passed(self, columns: Value, gaps: Value) -> Value:
        """`[edges, rows]`: whether a row passes an edge, and those before it of the same feature."""
        op, tests, chunks = self.op, self.plan.tests, self.plan.chunks

        def read(source: Value, by_edge: Array) -> Value:
            return op.Gather(source, op.Reshape(self.places(by_edge[chunks.edges]), [-1]))

        def as_column(by_edge: Array) -> Value:
            return op.Reshape(self.of(by_edge[chunks.edges]), [-1, 1])

        values, thresholds = read(columns, tests.column), as_column(tests.threshold)
        is_yes = values < thresholds if tests.is_strict else values <= thresholds
        passed = op.Xor(is_yes | read(gaps, tests.gap), as_column(tests.is_no))
        # Each round doubles the number of edges that an answer covers.
        previous = self.edges(chunks.previous)
        for _ in range((chunks.longest_chain - 1).bit_length()):
            passed = passed & op.Gather(passed, previous)
            previous = op.GatherElements(previous, previous)
        return passed

    def sums(self, columns: Value, gaps: Value, rows: Value) -> Value:
        """`[chunks * k * bins, rows]`: the shares in each bin."""
        op, plan, dtype = self.op, self.plan, self.plan.values.dtype
        chunk_count, width, bins = plan.totals.shape
        depth = plan.chunks.slots.shape[2]
        leaves = _Leaves(
            passed=self.passed(columns, gaps).astype(np.uint8).astype(dtype),
            shares=op.Reshape(self.of(plan.shares[plan.chunks.edges].astype(dtype)), [1, -1]),
            slots=op.Reshape(self.edges(plan.chunks.slots), [-1, depth]),
            values=self.of(plan.values.transpose(0, 2, 1)[..., None]),
            places=self.places(plan.bins.reshape(chunk_count, 1, -1)) + bins * np.arange(width)[:, None],
            depth=depth,
            width=width,
            bins=bins,
        )
        (sums,) = op.if_(op.Equal(rows, 1), lambda: [_of_one_row(op, leaves)], lambda: [_of_rows(op, leaves, rows)])
        return sums


@dataclass(frozen=True)
class _Leaves:
    """Those of one turn."""

    passed: Value
    """`[edges, rows]`: o."""
    shares: Value
    """`[1, edges]`: z."""
    slots: Value
    """`[leaves, depth]`."""
    values: Value
    """`[chunks, width, CHUNK_LEAVES, 1]`."""
    places: Value
    """`[chunks, width, slots]`: which of its chunk's `width * bins` sums a slot adds to."""
    depth: int
    width: int
    bins: int

    def points(self) -> tuple[Array, Array]:
        """Gauss's points between 0 and 1, and their weights. Each is a column."""
        roots, weights = np.polynomial.legendre.leggauss(math.ceil(self.depth / 2))
        return (roots[:, None] + 1) / 2, weights[:, None] / 2

    def by_slot(self, by_edge: Value, count: int) -> Value:
        """From `[count, edges]` to `[count, depth, leaves]`. The kernels are quick along the last axis."""
        op = by_edge.op
        places = op.Expand(op.Reshape(op.Transpose(self.slots, perm=[1, 0]), [1, -1]), [count, 1])
        return op.Reshape(op.GatherElements(by_edge, places, axis=1), [count, self.depth, -1])


def _of_one_row(op: Builder, leaves: _Leaves) -> Value:
    t, weights = leaves.points()
    passed = op.Reshape(leaves.passed, [1, -1])
    factors = leaves.by_slot(leaves.shares * (1 - t) + passed * t, len(t))
    integrals = op.constant(weights.T, passed.dtype) @ op.Flatten(op.ReduceProd(factors, [1]) / factors)
    shares = op.Reshape(integrals * op.Flatten(leaves.by_slot(passed - leaves.shares, 1)), [leaves.depth, -1])
    by_leaf = op.Reshape(op.Transpose(shares, perm=[1, 0]), [-1, 1, CHUNK_LEAVES, leaves.depth])
    amounts = op.Flatten(by_leaf * leaves.values)
    zeros = op.full([op.size(amounts, 0), leaves.width * leaves.bins], 0, passed.dtype)
    sums = op.ScatterElements(zeros, op.Flatten(leaves.places), amounts, axis=1, reduction="add")
    return op.Reshape(sums, [-1, 1])


def _of_rows(op: Builder, leaves: _Leaves, rows: Value) -> Value:
    logarithms, if_passed, for_all = _matrices(op, leaves)
    products = op.Exp(logarithms @ op.Gather(1 - leaves.passed, leaves.slots))
    shares = op.Gather(leaves.passed, leaves.slots) * (if_passed @ products) + for_all @ products

    # One more product weighs each share by its leaf's value, and adds it to its bin.
    slot_count = CHUNK_LEAVES * leaves.depth
    values = op.Reshape(op.Expand(leaves.values, [leaves.depth]), [-1, leaves.width, slot_count])
    zeros = op.full([op.size(values, 0), leaves.width * leaves.bins, slot_count], 0, values.dtype)
    by_bin = op.ScatterElements(zeros, leaves.places, values, axis=1)
    return op.Reshape(by_bin @ op.Reshape(shares, op.vector(-1, slot_count, rows)), op.vector(-1, rows))


def _matrices(op: Builder, leaves: _Leaves) -> tuple[Value, Value, Value]:
    """The three of each leaf: `[points, depth]`, `[depth, points]` and `[1, points]`.

    The first holds log(b / a). The quotient (o - z) / f is -1 / (1 - t) for a miss, and 1 / (a * (1 - t)) more for
    a pass. The third holds the former and the second the latter, both times the weights and the product of all a.
    """
    t, weights = leaves.points()
    b = leaves.shares * (1 - t)
    a = b + t

    def by_leaf(x: Value, height: int, width: int) -> Value:
        return op.Reshape(op.Transpose(op.Reshape(x, [height * width, -1]), perm=[1, 0]), [-1, height, width])

    passing = leaves.by_slot(a, len(t))
    scale = op.ReduceProd(passing, [1]) * (weights / (1 - t))[:, None]
    logarithms = by_leaf(leaves.by_slot(op.Log(b / a), len(t)), len(t), leaves.depth)
    if_passed = by_leaf(op.Transpose(scale / passing, perm=[1, 0, 2]), leaves.depth, len(t))
    return logarithms, if_passed, by_leaf(-scale, 1, len(t))
