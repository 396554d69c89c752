"""A forest as TreeEnsemble nodes, in groups and in a layout that suit onnxruntime. No row moves to another leaf.

- It walks a few rows through all of a node's trees, so it is far faster when those fit the cache.
- It keeps a split's `no` child next in memory, so a split at which most rows go to `yes` is turned round.
- Its loop is fastest when all splits compare alike, so a turned split reads `-x` in place of comparing otherwise.
- That loop wants no split to have a side for NaN, so one that sends NaN to `yes` reads a copy with -inf in its place.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from onnxhub.ir import Array, Builder, TensorType, Value
from onnxhub.ir.ensembles import LEQ, LT, Ensemble
from onnxhub.passes.forests.forest import Forest


def kernel_sum(op: Builder, forest: Forest, starts: Sequence[int]) -> Value:
    """The forest's sums, by one node for each group of trees. `starts` has the first tree of each."""
    x = forest.x.astype(forest.trees.weight.dtype)
    trees = replace(forest.trees, threshold=forest.trees.threshold.astype(x.dtype))
    parts = []
    for first, end in itertools.pairwise([*starts, forest.count]):
        group = _some_trees(trees, first, end)
        if forest.table is None:
            parts.append(_node(op, x, group))
            continue
        # Each group has a table of its own, which stays in the cache with it.
        rows, places = np.unique(group.weight.astype(np.int64), return_inverse=True)
        group = replace(group, weight=places.astype(x.dtype), target=group.target - first, outputs=end - first)
        reached = op.Gather(forest.table[rows], _node(op, x, group).astype(np.int64))
        parts.append(op.ReduceSum(reached, [1], keepdims=0))
    return op.Sum(*parts)


def _node(op: Builder, x: Value, trees: Ensemble) -> Value:
    return op.TreeEnsemble(x, outputs=[TensorType(x.dtype, (x.dims[0], trees.outputs))], **trees.attributes())


def _some_trees(trees: Ensemble, first: int, end: int) -> Ensemble:
    """The trees from `first` to before `end`, with only their own leaves."""
    start, stop = np.append(trees.roots, len(trees.mode))[[first, end]].tolist()
    children = np.stack([trees.yes[start:stop], trees.no[start:stop]])
    is_leaf = children < 0
    leaves, places = np.unique(~children[is_leaf], return_inverse=True)
    children -= start
    children[is_leaf] = ~places
    return Ensemble(
        roots=trees.roots[first:end] - start,
        feature=trees.feature[start:stop],
        mode=trees.mode[start:stop],
        threshold=trees.threshold[start:stop],
        yes=children[0],
        no=children[1],
        missing_yes=trees.missing_yes[start:stop],
        sets={split - start: members for split, members in trees.sets.items() if start <= split < stop},
        target=trees.target[leaves],
        weight=trees.weight[leaves],
        outputs=trees.outputs,
    )


def along_hot_paths(op: Builder, forest: Forest, *, copies_missing: bool) -> Forest:
    """The same forest on more columns, laid out by where its training rows went."""
    assert forest.traffic.mostly_yes is not None
    trees = _turned(forest.trees, forest.traffic.mostly_yes, forest.width)
    x = op.Concat(forest.x, -forest.x, axis=1)
    all_ordered = np.isin(trees.mode, (LEQ, LT)).all()
    can_copy = trees.missing_yes.any() and all_ordered and not np.isneginf(trees.threshold).any()
    if can_copy and copies_missing:
        feature = trees.feature + trees.missing_yes * 2 * forest.width
        trees = replace(trees, feature=feature, missing_yes=np.zeros_like(trees.missing_yes))
        x = op.Concat(x, op.Where(op.IsNaN(x), -np.inf, x), axis=1)
    return replace(forest, x=x, trees=trees)


def _turned(trees: Ensemble, mostly_yes: Array, width: int) -> Ensemble:
    """The trees with their popular splits turned round. The negated columns come after the `width` plain ones."""
    dtype = trees.threshold.dtype
    outward = np.where(trees.mode == LT, np.inf, -np.inf).astype(dtype)
    negated = np.nextafter(-trees.threshold, outward)
    # A runtime may flush subnormal numbers to zero.
    normal = np.minimum(abs(negated), abs(trees.threshold)) >= np.finfo(dtype).tiny
    turn = mostly_yes & np.isin(trees.mode, (LEQ, LT)) & np.isfinite(trees.threshold) & normal
    return replace(
        trees,
        feature=trees.feature + turn * width,
        threshold=np.where(turn, negated, trees.threshold),
        yes=np.where(turn, trees.no, trees.yes),
        no=np.where(turn, trees.yes, trees.no),
        missing_yes=trees.missing_yes ^ turn,
    )
