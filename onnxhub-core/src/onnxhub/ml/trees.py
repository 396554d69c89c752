"""Decision trees from NumPy arrays, as one TreeEnsemble node. Nothing here loops over a tree's nodes.

The node is written plainly. `passes/forests/` gives it the form that is fastest.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from onnxhub.errors import OnnxHubError
from onnxhub.ir import Array, Builder, Table, TensorType, Value
from onnxhub.ir.annotations import FOREST, Traffic
from onnxhub.ir.ensembles import LEQ, LT, MEMBER, Ensemble, rounded
from onnxhub.ir.types import FLOAT32, FLOAT64, DType, DTypeLike
from onnxhub.ml.noise import rounding_noise
from onnxhub.ml.tree_inputs import TreeInput

_EXACT = 2**24
"""Up to here, float32 holds every whole number."""
_MOST_TREES = 65_536
_HIDDEN_NOISE = 2.0**-8
"""A cast to a coarser type nearly always hides noise below this share of its last place."""


@dataclass(frozen=True)
class Tree:
    """Each array has an item for each node. Node 0 is the root, and a leaf is a node whose `left` is negative."""

    left: Array
    right: Array
    feature: Array
    threshold: Array
    values: Array
    """`[nodes]` or `[nodes, k]`. Only the leaves' are read."""
    missing_left: Array | None = None
    """Whether NaN goes left. By default it goes right."""
    sets: Mapping[int, Array] = field(default_factory=dict)
    """For categorical splits: the whole numbers, none negative, that go left. The input must be whole or NaN."""
    target: int = 0
    """The first output column that this tree adds to."""
    visits: Array | None = None
    """How much of the training data reached each node. It makes the graph faster, and contributions need it."""

    def check(self, features: int) -> None:
        """For trees from a file: refuses arrays that do not form a tree."""
        count = len(self.left)
        arrays = [self.right, self.feature, self.threshold, self.values, self.missing_left, self.visits]
        if not count or any(array is not None and len(array) != count for array in arrays):
            raise OnnxHubError("its arrays are empty or differ in length")
        inner = self.left >= 0
        children = np.concatenate([self.left[inner], self.right[inner]])
        if ((children < 0) | (children >= count)).any():
            raise OnnxHubError(f"a node's child is out of range: the tree has {count} nodes")
        if (np.bincount(np.append(children, 0)) > 1).any():
            raise OnnxHubError("it has a cycle, or a node with two parents")
        if ((self.feature[inner] < 0) | (self.feature[inner] >= features)).any():
            raise OnnxHubError(f"a split's feature is out of range: the model has {features} features")


def tree_sum(
    op: Builder,
    x: Value | Table,
    trees: Sequence[Tree],
    *,
    dtype: DTypeLike = np.float32,
    strict: bool = False,
    missing: Sequence[float] = (),
    outputs: int | None = None,
) -> Value:
    """The sum of the leaves that each row reaches, `[N, outputs]`, in the dtype of the trees' values.

    `x` is cast to `dtype`, and a row goes left if `x <= threshold`, or `x < threshold` if `strict`. The values in
    `missing` count as NaN. For each tree's own result, give each its own `target`.
    """
    table = Table.of(x)
    sum_for = functools.partial(_sum, op, trees, np.dtype(dtype), strict, missing, outputs)
    distances = _rounding_distances(table, trees, np.dtype(dtype))
    if distances.any():
        rows = table.matrix(FLOAT64)
        below, above = (sum_for(Table.of(rows + side * distances)) for side in (-2, 2))
        op.doubt(op.ReduceMax(abs(above - below), [1], keepdims=0) > 0)
    return sum_for(table)


def _rounding_distances(table: Table, trees: Sequence[Tree], dtype: DType) -> Array:
    """For each column: how near a threshold a value must be for the steps before to round it across."""
    shares = rounding_noise(table)
    shares[shares < np.finfo(dtype).eps * _HIDDEN_NOISE] = 0
    sizes = np.zeros(table.width)
    if shares.any():
        for tree in trees:
            is_read = (tree.left >= 0) & np.isfinite(tree.threshold)
            np.maximum.at(sizes, tree.feature[is_read], np.abs(tree.threshold[is_read]))
    return np.asarray(shares * sizes)


def _sum(
    op: Builder,
    trees: Sequence[Tree],
    dtype: DType,
    strict: bool,
    missing: Sequence[float],
    outputs: int | None,
    table: Table,
) -> Value:
    given = tree_input(op, table, trees, dtype, missing)
    result_dtype = FLOAT32 if trees[0].values.dtype == FLOAT32 else FLOAT64
    return _summed(op, given, trees, strict, outputs or count_outputs(trees)).astype(result_dtype)


def tree_input(op: Builder, table: Table, trees: Sequence[Tree], dtype: DType, missing: Sequence[float]) -> TreeInput:
    """The matrix that these trees read."""
    read = np.concatenate([tree.feature[tree.left >= 0] for tree in trees])
    # A split that tests a code is a little slower, so a few one-hot columns are better built.
    return TreeInput.of(op, table, read, dtype, missing, most_hot=64 + len(trees))


def count_outputs(trees: Sequence[Tree]) -> int:
    """How many columns the trees add to."""
    return max(tree.target + tree.values.size // len(tree.left) for tree in trees)


@dataclass(frozen=True)
class _Leaves:
    """For each leaf, in order: what it adds, and to which of the node's output columns."""

    weights: Array
    targets: Array
    outputs: int
    in_float64: bool
    """Whether the sum needs float64. The node sums in the type of its input, so that is widened."""


def _splits_per_row(trees: Sequence[Tree]) -> float | None:
    """How many splits a training row passed on average, if every tree tells."""
    total = 0.0
    for tree in trees:
        if tree.visits is None:
            return None
        with np.errstate(all="ignore"):
            total += tree.visits[tree.left >= 0].sum() / tree.visits[0]
    return total if np.isfinite(total) else None


def _summed(op: Builder, given: TreeInput, trees: Sequence[Tree], strict: bool, outputs: int) -> Value:
    values_by_tree = [tree.values.reshape(len(tree.left), -1)[tree.left < 0] for tree in trees]
    values = np.concatenate(values_by_tree)
    tree_of_leaf = np.repeat(np.arange(len(trees)), [len(part) for part in values_by_tree])
    first_column = np.array([tree.target for tree in trees])[tree_of_leaf]
    width = values.shape[1]

    pure_leaves = (np.count_nonzero(values, axis=1) <= 1).all()
    # onnxruntime merges two tests of sets whose leaves weigh the same, even if those add to different columns.
    has_sets = any(tree.sets for tree in trees)
    if width == 1 or (pure_leaves and not has_sets):
        column = np.abs(values).argmax(axis=1)
        weights = values[np.arange(len(values)), column]
        are_counts = (weights == np.round(weights)).all() and np.abs(weights).max() < _EXACT / _MOST_TREES
        in_float64 = not are_counts and values.dtype != FLOAT32
        return _node(op, given, trees, strict, _Leaves(weights, first_column + column, outputs, in_float64))

    # A leaf of TreeEnsemble adds to one column only, so each tree picks a row of a table.
    if width != outputs:
        spread = np.zeros((len(values), outputs), values.dtype)
        np.put_along_axis(spread, first_column[:, None] + np.arange(width), values, axis=1)
        values = spread
    table, row_of_leaf = _distinct_rows(values)
    rows = _node(op, given, trees, strict, _Leaves(row_of_leaf, tree_of_leaf, len(trees), len(table) > _EXACT))
    return op.ReduceSum(op.Gather(table, rows.astype(np.int64)), [1], keepdims=0)


def _distinct_rows(values: Array) -> tuple[Array, Array]:
    """The distinct rows, and each row's place among them."""
    keys = np.ascontiguousarray(values).view(f"V{values.shape[1] * values.itemsize}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return values[first], inverse


def _node(op: Builder, given: TreeInput, trees: Sequence[Tree], strict: bool, leaves: _Leaves) -> Value:
    x = given.x
    plain, mostly_yes = _ensemble(trees, leaves, x.dtype, strict)
    ensemble = given.rewired(plain)
    if leaves.in_float64:
        x = x.astype(FLOAT64)
    ensemble = replace(ensemble, threshold=ensemble.threshold.astype(x.dtype), weight=ensemble.weight.astype(x.dtype))
    result_type = TensorType(x.dtype, (x.dims[0], leaves.outputs))
    result = op.TreeEnsemble(x, outputs=[result_type], **ensemble.attributes())
    if node := result.raw.producer():
        splits_per_row = _splits_per_row(trees)
        FOREST.set(node, Traffic() if splits_per_row is None else Traffic(mostly_yes, splits_per_row))
    return result


def numbered_ensemble(trees: Sequence[Tree], compared_in: DType, strict: bool) -> tuple[Ensemble, Array]:
    """With the nodes of all trees numbered in a row: an ensemble whose leaves weigh their numbers, and the splits'."""
    is_leaf = np.concatenate([tree.left < 0 for tree in trees])
    leaves = np.flatnonzero(is_leaf)
    ensemble, _ = _ensemble(trees, _Leaves(leaves, np.zeros_like(leaves), 1, True), compared_in, strict)
    roots = np.cumsum([0, *(len(tree.left) for tree in trees[:-1])])
    return ensemble, np.union1d(np.flatnonzero(~is_leaf), roots)


def _ensemble(trees: Sequence[Tree], leaves: _Leaves, compared_in: DType, strict: bool) -> tuple[Ensemble, Array]:
    """The trees as one ensemble, and for each split whether most rows went left."""
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])

    def joined(name: str) -> Array:
        """One of the trees' arrays, for all nodes. Zeros stand for an array that a tree lacks."""
        arrays = [getattr(tree, name) for tree in trees]
        return np.concatenate([np.zeros(n) if a is None else a for a, n in zip(arrays, sizes, strict=True)])

    # A tree that is one leaf gets a split whose children are both that leaf.
    is_leaf = joined("left") < 0
    is_split = ~is_leaf
    is_split[roots] = True

    def of_splits(name: str) -> Array:
        return np.where(is_leaf, 0, joined(name))[is_split]

    root_of_split = np.repeat(roots, sizes)[is_split]
    left, right = root_of_split + of_splits("left"), root_of_split + of_splits("right")

    # Leaves that add the same weight to the same column are stored once.
    weights, weight_id = np.unique(leaves.weights, return_inverse=True)
    pairs, leaf_id = np.unique(weight_id * leaves.outputs + leaves.targets, return_inverse=True)
    split_id = np.cumsum(is_split) - 1
    as_child = split_id.copy()
    as_child[is_leaf] = ~leaf_id

    sets: dict[int, Array] = {}
    for tree, root in zip(trees, roots, strict=True):
        sets |= {int(split_id[root + node]): members for node, members in tree.sets.items()}
    modes = np.full(len(left), LT if strict else LEQ, np.uint8)
    modes[list(sets)] = MEMBER

    ensemble = Ensemble(
        roots=split_id[roots],
        feature=of_splits("feature"),
        mode=modes,
        threshold=rounded(of_splits("threshold"), compared_in, modes == LT),
        yes=as_child[left],
        no=as_child[right],
        missing_yes=joined("missing_left")[is_split].astype(bool),
        sets=sets,
        target=pairs % leaves.outputs,
        weight=weights[pairs // leaves.outputs],
        outputs=leaves.outputs,
    )
    visits = joined("visits")
    return ensemble, visits[left] > visits[right]
