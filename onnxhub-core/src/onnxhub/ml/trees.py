"""Decision trees from NumPy arrays, as TreeEnsemble nodes. Nothing here loops over a tree's nodes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxhub.errors import OnnxHubError
from onnxhub.ir import Array, Builder, Sparse, Table, TensorType, Value
from onnxhub.ir.ensembles import LEQ, LT, MEMBER, Ensemble, rounded
from onnxhub.ir.types import FLOAT32, FLOAT64, DType

_GROUP_NODES = 36_000
"""onnxruntime walks a few rows through all of a node's trees, so it is far faster when those fit the cache."""
_EXACT = 2**24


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

    def check(self, features: int) -> None:
        """For trees from a file: refuses arrays that do not form a tree."""
        count = len(self.left)
        arrays = [self.right, self.feature, self.threshold, self.values, self.missing_left]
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
    dtype: Any = np.float32,
    strict: bool = False,
    missing: Sequence[float] = (),
    outputs: int | None = None,
) -> Value:
    """The sum of the leaves that each row reaches, `[N, outputs]`, in the dtype of the trees' values.

    `x` is cast to `dtype`, and a row goes left if `x <= threshold`, or `x < threshold` if `strict`. The values in
    `missing` count as NaN. For each tree's own result, give each its own `target`.
    """
    table, features = _needed(Table.of(x), trees)
    x = table.matrix(dtype)
    for value in missing:
        x = op.Where(op.Equal(x, value), np.nan, x)
    widths = [tree.values.size // len(tree.left) for tree in trees]
    outputs = outputs or max(tree.target + width for tree, width in zip(trees, widths, strict=True))
    whole = op.options.optimize_for == "latency" or outputs > 16 * max(widths)
    parts = [_group_sum(op, x, group, features, strict, outputs) for group in ([trees] if whole else _groups(trees))]
    result = trees[0].values.dtype if trees[0].values.dtype == FLOAT32 else FLOAT64
    # Whole numbers add up exactly in float32, so such parts are cast once, after their sum.
    sums = [op.Sum(*run).astype(result) for _, run in itertools.groupby(parts, lambda part: part.dtype)]
    return op.Sum(*sums)


def _needed(table: Table, trees: Sequence[Tree]) -> tuple[Table, Array]:
    """Drops the columns of a sparse table that no split reads. Gives each feature's new place too."""
    places = np.arange(table.width)
    if not any(isinstance(block, Sparse) for block in table.blocks):
        return table, places
    used = np.unique(np.concatenate([[0], *(tree.feature[tree.left >= 0] for tree in trees)])).astype(np.int64)
    places[used] = np.arange(len(used))
    return table.select(used.tolist()), places


def _groups(trees: Sequence[Tree]) -> Iterator[list[Tree]]:
    group: list[Tree] = []
    nodes = 0
    for tree in trees:
        if group and nodes + len(tree.left) > _GROUP_NODES:
            yield group
            group, nodes = [], 0
        group.append(tree)
        nodes += len(tree.left)
    yield group


def _group_sum(op: Builder, x: Value, trees: Sequence[Tree], features: Array, strict: bool, outputs: int) -> Value:
    leaves = [tree.values.reshape(len(tree.left), -1)[tree.left < 0] for tree in trees]
    values = np.concatenate(leaves)
    owner = np.repeat(np.arange(len(trees)), [len(part) for part in leaves])
    first = np.array([tree.target for tree in trees])[owner]
    if values.shape[1] == 1 or (np.count_nonzero(values, axis=1) <= 1).all():
        column = np.abs(values).argmax(axis=1)
        weights = values[np.arange(len(values)), column]
        counts = bool((weights == np.round(weights)).all() and np.abs(weights).max() < _EXACT / 65_536)
        wide = x.astype(x.dtype if counts or values.dtype == FLOAT32 else FLOAT64)
        return _ensemble(op, wide, x.dtype, trees, features, strict, first + column, weights, outputs)
    # A leaf of TreeEnsemble adds to one column only, so the trees pick rows of a table.
    if values.shape[1] != outputs:
        spread = np.zeros((len(values), outputs), values.dtype)
        np.put_along_axis(spread, first[:, None] + np.arange(values.shape[1]), values, axis=1)
        values = spread
    rows, chosen = _distinct_rows(values)
    wide = x if len(rows) <= _EXACT else x.astype(FLOAT64)
    picks = _ensemble(op, wide, x.dtype, trees, features, strict, owner, chosen, len(trees))
    return op.ReduceSum(op.Gather(rows, picks.astype(np.int64)), [1], keepdims=0)


def _distinct_rows(values: Array) -> tuple[Array, Array]:
    keys = np.ascontiguousarray(values).view(f"V{values.shape[1] * values.itemsize}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return values[first], inverse


def _ensemble(
    op: Builder,
    x: Value,
    compared: DType,
    trees: Sequence[Tree],
    features: Array,
    strict: bool,
    targets: Array,
    weights: Array,
    outputs: int,
) -> Value:
    sizes = [len(tree.left) for tree in trees]
    starts = np.cumsum([0, *sizes[:-1]])
    left, right, feature, threshold = (
        np.concatenate([getattr(tree, name) for tree in trees]) for name in ("left", "right", "feature", "threshold")
    )
    flags = [np.zeros(n, bool) if t.missing_left is None else t.missing_left for t, n in zip(trees, sizes, strict=True)]
    is_leaf, offset = left < 0, np.repeat(starts, sizes)
    # A tree that is one leaf gets a split whose sides are both that leaf.
    split = ~is_leaf
    split[starts] = True
    # Leaves that hold the same are stored once.
    distinct, weight_id = np.unique(weights, return_inverse=True)
    kinds, leaf_id = np.unique(weight_id * outputs + targets, return_inverse=True)
    number = np.cumsum(split) - 1
    reference = number.copy()
    reference[is_leaf] = ~leaf_id
    modes = np.full(int(split.sum()), LT if strict else LEQ, np.uint8)
    sets = {
        int(number[start + node]): members
        for tree, start in zip(trees, starts, strict=True)
        for node, members in tree.sets.items()
    }
    modes[list(sets)] = MEMBER
    ensemble = Ensemble(
        roots=number[starts],
        feature=features[np.where(is_leaf, 0, feature)[split]],
        mode=modes,
        threshold=rounded(np.where(is_leaf, 0, threshold)[split], compared, modes == LT).astype(x.dtype),
        yes=reference[(np.maximum(left, 0) + offset)[split]],
        no=reference[(np.where(is_leaf, 0, right) + offset)[split]],
        missing_yes=np.concatenate(flags)[split].astype(bool),
        sets=sets,
        target=kinds % outputs,
        weight=distinct[kinds // outputs].astype(x.dtype),
        outputs=outputs,
    )
    return op.TreeEnsemble(x, outputs=[TensorType(x.dtype, (x.dims[0], outputs))], **ensemble.attributes())
