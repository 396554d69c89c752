"""The model of cost, from which a forest's form is chosen.

A form costs a time for each call and a time for each row. The constants are nanoseconds on one thread of onnxruntime's
CPU provider, fitted to `python -m benchmarks forms`. Only their ratios matter. A conversion times nothing.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from onnxhub.passes.forests.forest import Forest
from onnxhub.passes.forests.sliced.sums import BLOCK_ROWS, FILLED_LEVELS, Method, Slicing, count_chunks

_NODE = 1000.0
"""Running any node, whatever its size."""

# The kernel, for one row.
_SPLIT = 4.0
_WIDE_SPLIT = 5.6
"""In float64, in which fewer nodes fit the cache."""
_COLD_SPLIT = 18.0
"""For a row that comes alone, and finds the trees neither in the cache nor in the branch predictor."""
_TABLE_ITEM = 1.0
"""Fetching and adding one output of a leaf that has several."""
_GROUP_NODES = 36_000
"""So many of the trees' nodes fit the cache."""
_GROUP_TREES = 25
"""So many trees outweigh a group's node, even for one row."""
_MOST_GROUPED_OUTPUTS = 16
"""Each group writes every output. Past so many, that outweighs the cache."""
_LAYOUT_GAIN = 0.25
"""The share of each split's time that the layout saves."""
_LAYOUT = 500.0
_LAYOUT_COLUMN = 4.0
_COPY_NODES = 3
_COPY_GAIN = 1.2
"""What the layout's copy for NaN saves of each split, for a row that comes alone."""

# Symmetric trees as tensor ops, for one row.
_SYMMETRIC_NODES = 15
_SYMMETRIC_SPLIT = 2.0
SYMMETRIC_BATCH_ROWS = 25
"""From so many rows on, they are better along the last axis than the trees."""

# The bit-sliced form, for one row.
_SEARCH_STEP = 2.0
_SCATTER = 6.0
"""Both for each column."""
_MASK_OP = 0.012
"""One op on a 64th of a word."""
_OPS_FOR_A_TEST = 6
_OPS_FOR_A_SPLIT = {Method.FILLED: 4, Method.RAGGED: 9}
_NUMBER = 1.3
_LEAF = 1.1
_WALKED_LEVEL = 4.2
"""These three for each tree."""
_SPLIT_IN_BYTES = 0.2
_FETCH = 4.0
"""A Gather costs so much for each mask or row of bytes that it fetches, however short that is."""
_NODES_FOR_A_CHUNK_IN_BYTES = 7
_NODES_FOR_A_CHUNK = 130
_NODES_FOR_A_WALKED_LEVEL = 72
_NODES_FOR_A_BLOCK = 150
_LEAST_GAIN = 1.2
"""The form for batches makes the file two to three times as large, which a smaller gain does not repay."""
_FEWEST_BATCH_ROWS = 48


class Cost(NamedTuple):
    per_call: float
    per_row: float


def group_starts(forest: Forest, optimize_for: str | None) -> list[int]:
    """The first tree of each group. A group fits the cache, or by default has trees enough to outweigh its node."""
    adds_to_few = forest.targets is not None and forest.outputs > _MOST_GROUPED_OUTPUTS
    if optimize_for == "latency" or adds_to_few or forest.outputs > _MOST_GROUPED_OUTPUTS**2:
        return [0]
    fewest = 1 if optimize_for == "throughput" else _GROUP_TREES
    starts, nodes = [0], 0
    for tree, size in enumerate((2 * forest.sizes + 1).tolist()):
        if tree - starts[-1] >= fewest and nodes + size > _GROUP_NODES:
            starts.append(tree)
            nodes = 0
        nodes += size
    return starts


def layout_pays(forest: Forest) -> bool:
    """Whether following the hot paths saves more than the extra columns cost."""
    if forest.traffic.mostly_yes is None:
        return False
    return _LAYOUT_GAIN * _SPLIT * forest.splits_per_row > _LAYOUT + _LAYOUT_COLUMN * forest.width


def copy_pays_for_one_row(forest: Forest) -> bool:
    """Whether the layout's copy for NaN repays its nodes even there. For a batch it always does."""
    return _COPY_GAIN * forest.splits_per_row > _COPY_NODES * _NODE


def symmetric_pays(forest: Forest) -> bool:
    """Whether symmetric trees are faster as tensor ops even for one row, which bears all their nodes alone."""
    as_tensors = _SYMMETRIC_NODES * _NODE + _SYMMETRIC_SPLIT * forest.count * forest.depth
    return as_tensors < _NODE + _COLD_SPLIT * forest.splits_per_row


def kernel_cost(forest: Forest) -> Cost:
    """Of the TreeEnsemble nodes, on a batch."""
    per_split = _WIDE_SPLIT if forest.trees.weight.dtype == np.float64 else _SPLIT
    per_row = per_split * forest.splits_per_row
    if forest.table is not None:
        per_row += _TABLE_ITEM * forest.table.shape[1] * forest.count
    return Cost(_NODE, per_row)


def symmetric_cost(forest: Forest) -> Cost:
    """Of the form for a few rows."""
    per_tree = _SYMMETRIC_SPLIT * forest.depth + _LEAF * forest.outputs
    return Cost(_SYMMETRIC_NODES * _NODE, per_tree * forest.count)


def sliced_cost(forest: Forest, slicing: Slicing) -> Cost:
    """Of the bit-sliced form, in which a call stands for a block of rows."""
    lookups = forest.outputs if forest.targets is None else 1
    chunks, columns = count_chunks(forest, slicing.method), len(slicing.binning.cuts)
    if slicing.tests is None:
        nodes = chunks * (_NODES_FOR_A_CHUNK_IN_BYTES + 2 * lookups)
        splits = forest.depth * forest.count
        numbering = Cost(_NODE * nodes + _FETCH * splits, _SPLIT_IN_BYTES * splits)
    else:
        numbering = _cost_of_masks(forest, slicing.method, len(slicing.tests.ordered) + len(slicing.tests.runs))
        numbering = Cost(numbering.per_call + _NODE * chunks * 16 * lookups, numbering.per_row + _SCATTER * columns)
    # A chunk's product has a row for each of its outputs.
    products = 0 if forest.targets is None else _MASK_OP * len(np.unique(forest.targets)) / chunks
    per_row = _SEARCH_STEP * slicing.binning.steps * columns + (_LEAF * lookups + products) * forest.count
    return Cost(numbering.per_call + _NODE * _NODES_FOR_A_BLOCK, numbering.per_row + per_row)


def _cost_of_masks(forest: Forest, method: Method, tests: int) -> Cost:
    """From the running sums to the numbers of the leaves."""
    walked_levels = 0
    if method is Method.RAGGED:
        splits = int(forest.sizes.mean())
        nodes = 4 * int(forest.sizes.max()) + 8 * forest.depth
    else:
        walked_levels = max(forest.depth - FILLED_LEVELS, 0)
        splits = 2 ** (forest.depth - walked_levels) - 1
        nodes = 4 * splits + _NODES_FOR_A_WALKED_LEVEL * walked_levels
    per_tree = _MASK_OP * _OPS_FOR_A_SPLIT[method] * splits + _NUMBER + _WALKED_LEVEL * walked_levels
    fetched = splits * forest.count + 2 * tests
    per_call = _NODE * count_chunks(forest, method) * (nodes + _NODES_FOR_A_CHUNK) + _FETCH * fetched
    return Cost(per_call, per_tree * forest.count + _MASK_OP * _OPS_FOR_A_TEST * tests)


def for_a_full_block(cost: Cost) -> float:
    """The time for each row of a large batch."""
    return cost.per_row + cost.per_call / BLOCK_ROWS


def switch_rows(few: Cost, sliced: Cost) -> int | None:
    """The fewest rows for which the bit-sliced form is the faster. None if even a large batch gains too little."""
    if for_a_full_block(few) < _LEAST_GAIN * for_a_full_block(sliced):
        return None
    return max(math.ceil((sliced.per_call - few.per_call) / (few.per_row - sliced.per_row)), _FEWEST_BATCH_ROWS)
