"""The leaves' shares, summed by feature. One Loop takes blocks of rows, and one inside it takes chunks of leaves.

With a = f(t) for a row that passes and b = f(t) for one that misses, the product of all f is that of all a, times
exp(sum of log(b / a) over the misses). That sum and the two sums over the points are products of small matrices.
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
        sums = op.Reshape(some.by_bin() @ some.shares(columns, gaps, rows), op.vector(-1, rows))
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

    def shares(self, columns: Value, gaps: Value, rows: Value) -> Value:
        """`[chunks, slots, rows]`: each slot's share, for a leaf whose value is 1."""
        op, plan, dtype = self.op, self.plan, self.plan.values.dtype
        depth = plan.chunks.slots.shape[2]
        slots = op.Reshape(self.edges(plan.chunks.slots), [-1, depth])
        by_edge = op.Reshape(self.of(plan.shares[plan.chunks.edges].astype(dtype)), [-1])
        logarithms, if_passed, for_all = _factors(op, by_edge, slots)

        passed = self.passed(columns, gaps).astype(np.uint8).astype(dtype)
        products = op.Exp(logarithms @ op.Gather(1 - passed, slots))
        shares = op.Gather(passed, slots) * (if_passed @ products) + for_all @ products
        return op.Reshape(shares, op.vector(-1, CHUNK_LEAVES * depth, rows))

    def by_bin(self) -> Value:
        """`[chunks, k * bins, slots]`: the value of a slot's leaf in the bin of its feature, and else zero."""
        op, plan = self.op, self.plan
        chunk_count, width, bins = plan.totals.shape
        slot_count = plan.bins[0].size
        depth = slot_count // CHUNK_LEAVES
        places = self.places(plan.bins.reshape(chunk_count, 1, -1)) + bins * np.arange(width)[:, None]
        values = op.Expand(self.of(plan.values.transpose(0, 2, 1)[..., None]), [depth])
        zeros = op.full([op.size(places, 0), width * bins, slot_count], 0, plan.values.dtype)
        return op.ScatterElements(zeros, places, op.Reshape(values, [-1, width, slot_count]), axis=1)


def _factors(op: Builder, shares: Value, slots: Value) -> tuple[Value, Value, Value]:
    """The three matrices of each leaf: `[points, slots]`, `[slots, points]` and `[1, points]`.

    The first holds log(b / a). The quotient (o - z) / f is -1 / (1 - t) for a miss, and 1 / (a * (1 - t)) more for
    a pass. The third holds the former and the second the latter, both times the weights and the product of all a.
    """
    depth = slots.dims[1]
    assert isinstance(depth, int)
    roots, weights = np.polynomial.legendre.leggauss(math.ceil(depth / 2))
    t, weights = (roots[:, None] + 1) / 2, weights[:, None] / 2

    # The leaves lie along the last axis here, where the kernels are quick.
    b = shares[None] * (1 - t)
    a = b + t
    places = op.Expand(op.Reshape(op.Transpose(slots, perm=[1, 0]), [1, -1]), [len(t), 1])

    def by_slot(by_edge: Value) -> Value:
        return op.Reshape(op.GatherElements(by_edge, places, axis=1), [len(t), depth, -1])

    def by_leaf(x: Value, rows: int) -> Value:
        return op.Reshape(op.Transpose(op.Reshape(x, [len(t) * depth, -1]), perm=[1, 0]), [-1, rows, x.dims[1]])

    passing = by_slot(a)
    scale = op.ReduceProd(passing, [1]) * (weights / (1 - t))[:, None]
    logarithms = by_leaf(by_slot(op.Log(b / a)), len(t))
    if_passed = by_leaf(op.Transpose(scale / passing, perm=[1, 0, 2]), depth)
    return logarithms, if_passed, op.Transpose(-scale, perm=[2, 1, 0])
