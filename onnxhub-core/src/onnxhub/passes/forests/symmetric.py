"""Many symmetric trees as tensor ops, which are several times faster than a walk from node to node.

A tree asks every row the same questions, and the answers are the bits of the leaf's number. The runtime's kernels are
quick along the last axis only. So the graph has two forms: the trees lie along that axis for a few rows, and the rows
do for a batch.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onnxhub.ir import Array, Builder, Step, Value
from onnxhub.ir.ensembles import LEQ
from onnxhub.passes.forests.forest import Forest, next_level

_LEAVES_AT_ONCE = 40_000
"""Trees times rows in one turn of the loop, so that its tensors stay in the cache."""


@dataclass(frozen=True)
class Symmetric:
    """Trees that are filled up to one depth, and in which all splits of a level ask the same."""

    splits: Array
    """`[levels, trees]`: a split that asks each level's question. The first level gives the lowest bit."""
    leaves: Array
    """`[trees, 2 ** levels]`. A bit is set where a row goes to `no`."""


def as_symmetric(forest: Forest) -> Symmetric | None:
    """None if the trees are not symmetric, or would be mostly filling."""
    trees = forest.trees
    has_all_outputs = forest.outputs == 1 or forest.targets is None
    if not has_all_outputs or forest.count * 2**forest.depth > 2 * (forest.sizes + 1).sum():
        return None
    if (trees.mode != LEQ).any() or not np.isfinite(trees.threshold).all():
        return None
    nodes, levels = trees.roots[:, None], []
    for _ in range(forest.depth):
        # Where a level has only leaves, any question will do.
        asking = np.maximum(nodes.max(axis=1), trees.roots)
        splits = np.where(nodes < 0, asking[:, None], nodes)
        for part in (trees.feature, trees.threshold, trees.missing_yes):
            if (part[splits] != part[asking, None]).any():
                return None
        levels.append(asking)
        nodes = next_level(nodes, trees.yes, trees.no)
    return Symmetric(np.array(levels[::-1]), nodes)


@dataclass(frozen=True)
class Stack:
    """The trees as constants of the graph."""

    levels: int
    trees: int
    outputs: int
    columns: Value
    """`[levels, trees]`, like `borders`."""
    borders: Value
    leaves: Value
    """`[outputs, trees * 2 ** levels]`."""
    copies_missing: bool
    """Whether some columns are of a copy, after the plain ones, in which NaN is infinity."""


def few_rows_sum(op: Builder, stack: Stack, x: Value) -> Value:
    """The sums, with the trees along the last axis."""
    x = _with_copy(op, stack, x)
    columns = op.Expand(op.Reshape(stack.columns, [1, -1]), op.vector(op.size(x, 0), 1))
    values = op.Reshape(op.GatherElements(x, columns, axis=1), [-1, stack.levels, stack.trees])
    numbers = _leaf_numbers(stack, (values > stack.borders).astype(np.float32))
    places = op.Reshape(numbers + (np.arange(stack.trees) << stack.levels), [1, -1])
    reached = op.GatherElements(stack.leaves, _for_each_output(op, stack, places), axis=1)
    return op.Transpose(op.ReduceSum(op.Reshape(reached, [stack.outputs, -1, stack.trees]), [2], keepdims=0))


def many_rows_sum(op: Builder, stack: Stack, x: Value) -> Value:
    """The sums, with the rows along the last axis."""
    by_column, rows = op.Transpose(_with_copy(op, stack, x)), op.size(x, 0)
    per_turn = _LEAVES_AT_ONCE / rows + 1
    leaves_per_tree = 1 << stack.levels

    def turn(index: Value, total: Value) -> Step:
        start = index * per_turn
        stop = start + per_turn
        values = op.Gather(by_column, stack.columns[:, start:stop])
        bits = values > stack.borders[:, start:stop][:, :, None]
        numbers = op.Reshape(_leaf_numbers(stack, op.Flatten(bits.astype(np.float32))), op.vector(1, -1, rows))
        leaves = stack.leaves[:, start * leaves_per_tree : stop * leaves_per_tree]
        by_tree = op.Reshape(leaves, [stack.outputs, -1, leaves_per_tree])
        reached = op.GatherElements(by_tree, _for_each_output(op, stack, numbers), axis=2)
        return Step([total + op.ReduceSum(reached, [1], keepdims=0)])

    zeros = op.full([stack.outputs, rows], 0, stack.leaves.dtype)
    (total,) = op.loop(turn, [zeros], trips=(per_turn + (stack.trees - 1)) / per_turn, keeps_shape=True)
    return op.Transpose(total)


def _leaf_numbers(stack: Stack, bits: Value) -> Value:
    """Adds up the axis before the last, which holds the levels. It keeps that axis."""
    return (2 ** np.arange(stack.levels, dtype=np.float32)[None] @ bits).astype(np.int32)


def _for_each_output(op: Builder, stack: Stack, places: Value) -> Value:
    if stack.outputs == 1:
        return places
    return op.Expand(places, [stack.outputs] + [1] * (places.rank - 1))


def _with_copy(op: Builder, stack: Stack, x: Value) -> Value:
    if not stack.copies_missing:
        return x
    return op.Concat(x, op.Where(op.IsNaN(x), np.inf, x), axis=1)


def stack_of(op: Builder, forest: Forest, symmetric: Symmetric) -> Stack:
    """Both forms share these constants."""
    trees, splits = forest.trees, symmetric.splits
    # NaN is above no border, so a split at which it must be above all reads the copy.
    missing_holds = ~trees.missing_yes[splits]
    return Stack(
        levels=len(splits),
        trees=forest.count,
        outputs=forest.outputs,
        columns=op.constant(trees.feature[splits] + missing_holds * forest.width, np.int32),
        borders=op.constant(trees.threshold[splits]),
        leaves=op.constant(forest.values(symmetric.leaves).reshape(forest.outputs, -1)),
        copies_missing=bool(missing_holds.any()),
    )
