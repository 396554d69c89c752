"""Many symmetric trees as tensor ops, which are several times faster than a walk from node to node.

A tree asks every row the same questions, and the answers are the bits of the leaf's number. The runtime's kernels are
quick along the last axis only. So the graph has two forms: the trees lie along that axis for a few rows, and the rows
do for a batch.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onnxhub.ir import Builder, Step, Table, Value
from onnxhub_catboost.features import Features
from onnxhub_catboost.model import SymmetricTree

_FEWEST_SPLITS = 1000
"""In a smaller model, the fixed cost of the extra nodes outweighs the gain for one row."""
_FEW_ROWS = 24
_LEAVES_AT_ONCE = 40_000
"""Trees times rows in one turn of the loop, so that its tensors stay in the cache."""
_HINTED_BORDERS = 48


@dataclass(frozen=True)
class _Stack:
    """All trees in arrays of one depth. A shallower tree is filled up with splits that never hold."""

    levels: int
    trees: int
    outputs: int
    columns: Value
    """`[levels, trees]`, like `borders`."""
    borders: Value
    leaves: Value
    """`[outputs, trees * 2 ** levels]`."""


def pays_off(op: Builder, trees: Sequence[SymmetricTree]) -> bool:
    """Whether to use this form. A file for a stated runtime or precision keeps to the plain one, which lowers best."""
    options = op.options
    if options.target or options.opset or options.precision:
        return False
    leaves = [len(tree.values) for tree in trees]
    is_mostly_filling = max(leaves) * len(trees) > 2 * sum(leaves)
    return sum(len(tree.splits) for tree in trees) >= _FEWEST_SPLITS and not is_mostly_filling


def symmetric_sum(op: Builder, trees: Sequence[SymmetricTree], features: Features) -> Value:
    """The sum of the leaves that each row reaches, `[N, outputs]`."""
    stack, x = _stacked(op, trees, features), _without_missing(op, features)
    _hint_borders(op, features)
    (total,) = op.if_(
        op.size(x, 0) <= _FEW_ROWS, lambda: [_for_few_rows(op, stack, x)], lambda: [_for_a_batch(op, stack, x)]
    )
    return total.refine((x.dims[0], stack.outputs))


def _for_few_rows(op: Builder, stack: _Stack, x: Value) -> Value:
    columns = op.Expand(op.Reshape(stack.columns, [1, -1]), op.vector(op.size(x, 0), 1))
    values = op.Reshape(op.GatherElements(x, columns, axis=1), [-1, stack.levels, stack.trees])
    numbers = _leaf_numbers(stack, (values > stack.borders).astype(np.float32))
    places = op.Reshape(numbers + (np.arange(stack.trees) << stack.levels), [1, -1])
    reached = op.GatherElements(stack.leaves, _for_each_output(op, stack, places), axis=1)
    return op.Transpose(op.ReduceSum(op.Reshape(reached, [stack.outputs, -1, stack.trees]), [2], keepdims=0))


def _for_a_batch(op: Builder, stack: _Stack, x: Value) -> Value:
    by_column, rows = op.Transpose(x), op.size(x, 0)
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

    zeros = op.full([stack.outputs, rows], 0, np.float64)
    (total,) = op.loop(turn, [zeros], trips=(per_turn + (stack.trees - 1)) / per_turn, keeps_shape=True)
    return op.Transpose(total)


def _leaf_numbers(stack: _Stack, bits: Value) -> Value:
    """Adds up the axis before the last, which holds the levels. It keeps that axis."""
    return (2 ** np.arange(stack.levels, dtype=np.float32)[None] @ bits).astype(np.int32)


def _for_each_output(op: Builder, stack: _Stack, places: Value) -> Value:
    if stack.outputs == 1:
        return places
    return op.Expand(places, [stack.outputs] + [1] * (places.rank - 1))


def _stacked(op: Builder, trees: Sequence[SymmetricTree], features: Features) -> _Stack:
    levels, outputs = max(len(tree.splits) for tree in trees), trees[0].values.shape[1]
    columns = np.zeros((levels, len(trees)), np.int32)
    borders = np.full((levels, len(trees)), np.inf, np.float32)
    leaves = np.zeros((outputs, len(trees), 1 << levels))
    for place, tree in enumerate(trees):
        columns[: len(tree.splits), place] = features.columns[tree.splits]
        borders[: len(tree.splits), place] = features.borders[tree.splits]
        leaves[:, place, : len(tree.values)] = tree.values.T
    flat_leaves = op.constant(leaves.reshape(outputs, -1))
    return _Stack(levels, len(trees), outputs, op.constant(columns), op.constant(borders), flat_leaves)


def _without_missing(op: Builder, features: Features) -> Value:
    """NaN is above no border, so it becomes infinity in the columns where it must be above all."""
    x = features.matrix
    if not features.missing_holds.any():
        return x
    is_largest = np.isin(np.arange(Table.of(x).width), features.columns[features.missing_holds])
    return op.Where(op.IsNaN(x) & is_largest, np.inf, x)


def _hint_borders(op: Builder, features: Features) -> None:
    """Verification finds the thresholds of a TreeEnsemble by itself, and must be told of these."""
    if features.numbers is None:
        return
    rows = np.zeros((_HINTED_BORDERS, Table.of(features.numbers).width), np.float32)
    for column in range(rows.shape[1]):
        borders = features.borders[features.columns == column]
        if len(borders):
            rows[:, column] = borders[np.linspace(0, len(borders) - 1, _HINTED_BORDERS).astype(int)]
    op.hint_thresholds(features.numbers, rows)
