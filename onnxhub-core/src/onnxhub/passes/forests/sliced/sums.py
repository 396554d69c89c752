"""The Loop over blocks of rows, and the sum of the leaves in each."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from onnxhub.ir import Array, Builder, Step, Value
from onnxhub.passes.forests.forest import Forest
from onnxhub.passes.forests.sliced.bins import Binning, find_bins
from onnxhub.passes.forests.sliced.in_bytes import numbers_of_symmetric
from onnxhub.passes.forests.sliced.masks import MaskTable, Tests
from onnxhub.passes.forests.sliced.tops import filled_top, ragged_top
from onnxhub.passes.forests.sliced.walks import keys_by_eighth, walked
from onnxhub.passes.forests.sliced.words import WORD_BITS, Words
from onnxhub.passes.forests.symmetric import Symmetric

BLOCK_ROWS = 1024
FILLED_LEVELS = 6
"""Each further level doubles the work on masks, where walking it costs the same as the one before."""
_CHUNK_TREES = 334
_CHUNK_TREES_IN_BYTES = 64
"""So many trees' tensors stay in the cache."""
_MOST_CHUNKED_TREES = 4000
"""Each chunk has nodes of its own, so a larger forest gets larger chunks."""


class Method(Enum):
    """How the number of each row's leaf is found."""

    BYTES = auto()
    FILLED = auto()
    RAGGED = auto()


@dataclass(frozen=True)
class Slicing:
    """All that is settled before a node is built."""

    method: Method
    binning: Binning
    tests: Tests | None = None
    """For the methods that use masks."""
    symmetric: Symmetric | None = None
    """For the one that does not."""


def count_chunks(forest: Forest, method: Method) -> int:
    """Into how many parts the trees are divided."""
    size = _CHUNK_TREES_IN_BYTES if method is Method.BYTES else _CHUNK_TREES
    return math.ceil(min(forest.count, _MOST_CHUNKED_TREES) / size)


def sliced_sum(words: Words, forest: Forest, slicing: Slicing) -> Value:
    """The forest's sums, for one row or more."""
    op = words.op
    rows = op.size(forest.x, 0)
    blocks = (rows + (BLOCK_ROWS - 1)) / BLOCK_ROWS
    # All blocks have one size, and together little more than the batch's.
    word_count = (rows - 1) / (blocks * WORD_BITS) + 1
    size = word_count * WORD_BITS
    mask_table = None if slicing.tests is None else MaskTable(op, slicing.tests, word_count)

    def one_block(index: Value) -> Step:
        picks = op.Min(op.Range(0, size, 1) + index * size, rows - 1)
        bins = find_bins(op, op.Gather(forest.x, picks), slicing.binning)
        if mask_table is None:
            totals = _sums_by_bytes(op, forest, slicing, bins)
        else:
            totals = _sums_by_masks(words, forest, slicing, bins, mask_table(bins))
        return Step(scanned=[op.Transpose(functools.reduce(op.Add, totals), perm=[1, 0])])

    (stacked,) = op.loop(one_block, trips=blocks)
    return op.Reshape(stacked, [-1, forest.outputs])[:rows]


def _sums_by_bytes(op: Builder, forest: Forest, slicing: Slicing, bins: Value) -> Iterator[Value]:
    """`[outputs, rows]` for each chunk."""
    assert slicing.symmetric is not None
    for chunk in _chunks(forest, slicing.method):
        numbers = numbers_of_symmetric(op, bins, slicing.binning, slicing.symmetric.splits[:, chunk])
        yield _leaf_sum(op, forest, chunk, [numbers], slicing.symmetric.leaves[chunk])


def _sums_by_masks(words: Words, forest: Forest, slicing: Slicing, bins: Value, masks: Value) -> Iterator[Value]:
    """`[outputs, rows]` for each chunk."""
    op, binning, tests = words.op, slicing.binning, slicing.tests
    assert tests is not None

    def goes_right(nodes: Array) -> Value:
        return op.Gather(masks, op.constant(tests.of(nodes)))

    for chunk in _chunks(forest, slicing.method):
        roots = forest.trees.roots[chunk]
        if slicing.method is Method.RAGGED:
            planes, ends = ragged_top(words, goes_right, binning, roots)
        else:
            levels = min(int(forest.depths[chunk].max()), FILLED_LEVELS)
            planes, ends = filled_top(words, goes_right, binning, roots, levels)
        numbers: Sequence[Value] = words.numbers(planes)
        if (ends >= 0).any():
            numbers, ends = walked(op, binning, keys_by_eighth(op, bins, binning), numbers, ends)
        yield _leaf_sum(op, forest, chunk, numbers, ends)


def _chunks(forest: Forest, method: Method) -> list[Array]:
    """The trees of each chunk, which are alike in their output and their size."""
    targets = np.zeros(forest.count) if forest.targets is None else forest.targets
    return np.array_split(np.lexsort([forest.sizes, forest.depths, targets]), count_chunks(forest, method))


def _leaf_sum(op: Builder, forest: Forest, chunk: Array, numbers: Sequence[Value], leaves: Array) -> Value:
    """`[outputs, rows]`. A product adds along the first axis several times faster than ReduceSum does."""

    def summed(values: Array, weights: Array) -> Value:
        table, factors = op.constant(np.ascontiguousarray(values)), op.constant(weights, forest.dtype)
        return op.Concat(*(factors @ op.GatherElements(table, places, axis=1) for places in numbers), axis=1)

    values = forest.values(leaves)
    if forest.targets is None:
        return op.Concat(*(summed(of_output, np.ones((1, len(chunk)))) for of_output in values), axis=0)
    targets = forest.targets[chunk]
    own = np.unique(targets)
    sums = summed(values[0], np.equal.outer(own, targets))
    if len(own) == forest.outputs:
        return sums
    return op.constant(np.equal.outer(np.arange(forest.outputs), own), forest.dtype) @ sums
