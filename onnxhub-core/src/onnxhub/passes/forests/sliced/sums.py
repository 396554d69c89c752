"""The Loop over blocks of rows, and the sum of the leaves in each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from onnxhub.ir import Array, Builder, Step, Value
from onnxhub.passes.forests.forest import Forest
from onnxhub.passes.forests.sliced.bins import Binning, find_bins
from onnxhub.passes.forests.sliced.masks import MaskTable, Tests
from onnxhub.passes.forests.sliced.tops import Top, filled_top, ragged_top, symmetric_top
from onnxhub.passes.forests.sliced.walks import keys_by_eighth, walked
from onnxhub.passes.forests.sliced.words import WORD_BITS, Words
from onnxhub.passes.forests.symmetric import Symmetric

BLOCK_ROWS = 1024
FILLED_LEVELS = 6
"""Each further level doubles the work on masks, where walking it costs the same as the one before."""
_CHUNK_TREES = 334
"""So many trees' tensors stay in the cache."""
_MOST_CHUNKS = 12
"""Each has nodes of its own, so a larger forest gets larger chunks."""


class Method(Enum):
    """Which function of `tops.py` finds the numbers."""

    SYMMETRIC = auto()
    FILLED = auto()
    RAGGED = auto()


@dataclass(frozen=True)
class Slicing:
    """All that is settled before a node is built."""

    method: Method
    binning: Binning
    tests: Tests
    symmetric: Symmetric | None = None


def count_chunks(forest: Forest) -> int:
    """Into how many parts the trees are divided."""
    return min(math.ceil(forest.count / _CHUNK_TREES), _MOST_CHUNKS)


def sliced_sum(words: Words, forest: Forest, slicing: Slicing) -> Value:
    """The forest's sums, for one row or more."""
    op = words.op
    rows = op.size(forest.x, 0)
    blocks = (rows + (BLOCK_ROWS - 1)) / BLOCK_ROWS
    # All blocks have one size, and together little more than the batch's.
    word_count = (rows - 1) / (blocks * WORD_BITS) + 1
    size = word_count * WORD_BITS
    mask_table = MaskTable(op, slicing.tests, word_count)

    def one_block(index: Value) -> Step:
        picks = op.Min(op.Range(0, size, 1) + index * size, rows - 1)
        bins = find_bins(op, op.Gather(forest.x, picks), slicing.binning)
        totals = _block_sum(words, forest, slicing, bins, mask_table(bins))
        return Step(scanned=[op.Transpose(totals, perm=[1, 0])])

    (stacked,) = op.loop(one_block, trips=blocks)
    return op.Reshape(stacked, [-1, forest.outputs])[:rows]


def _block_sum(words: Words, forest: Forest, slicing: Slicing, bins: Value, masks: Value) -> Value:
    """`[outputs, rows]`."""
    op = words.op
    totals = []
    for chunk in _chunks(forest):
        planes, ends = _top(words, forest, slicing, masks, chunk)
        numbers: Sequence[Value] = words.numbers(planes)
        if (ends >= 0).any():
            keys = keys_by_eighth(op, bins, slicing.binning)
            numbers, ends = walked(op, slicing.binning, keys, numbers, ends)
        totals.append(_leaf_sum(op, forest, chunk, numbers, ends))
    return op.Sum(*totals)


def _chunks(forest: Forest) -> list[Array]:
    """The trees of each chunk, which are alike in their output and their size."""
    targets = np.zeros(forest.count) if forest.targets is None else forest.targets
    return np.array_split(np.lexsort([forest.sizes, forest.depths, targets]), count_chunks(forest))


def _top(words: Words, forest: Forest, slicing: Slicing, masks: Value, chunk: Array) -> Top:
    def goes_right(nodes: Array) -> Value:
        return words.op.Gather(masks, words.op.constant(slicing.tests.of(nodes)))

    roots = forest.trees.roots[chunk]
    if slicing.symmetric is not None:
        return symmetric_top(goes_right, slicing.symmetric.splits[:, chunk], slicing.symmetric.leaves[chunk])
    if slicing.method is Method.RAGGED:
        return ragged_top(words, goes_right, slicing.binning, roots)
    levels = min(int(forest.depths[chunk].max()), FILLED_LEVELS)
    return filled_top(words, goes_right, slicing.binning, roots, levels)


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
