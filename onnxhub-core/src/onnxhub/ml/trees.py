"""Decision trees from NumPy arrays, as TreeEnsemble nodes. Nothing here loops over a tree's nodes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from onnxhub.errors import OnnxHubError
from onnxhub.ir import Array, Builder, Table, TensorType, Value
from onnxhub.ir.ensembles import LEQ, LT, MEMBER, Ensemble, rounded
from onnxhub.ir.types import FLOAT32, FLOAT64, DType
from onnxhub.ml.tree_inputs import TreeInput, along_hot_paths

_GROUP_NODES = 36_000
"""onnxruntime walks a few rows through all of a node's trees, so it is far faster when those fit the cache."""
_GROUP_TREES = 25
"""But each node has a fixed cost, which one row must bear alone."""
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
    visits: Array | None = None
    """How much of the training data reached each node. It only makes the graph faster."""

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
    dtype: Any = np.float32,
    strict: bool = False,
    missing: Sequence[float] = (),
    outputs: int | None = None,
) -> Value:
    """The sum of the leaves that each row reaches, `[N, outputs]`, in the dtype of the trees' values.

    `x` is cast to `dtype`, and a row goes left if `x <= threshold`, or `x < threshold` if `strict`. The values in
    `missing` count as NaN. For each tree's own result, give each its own `target`.
    """
    read = np.concatenate([tree.feature[tree.left >= 0] for tree in trees])
    # A split that tests a code is a little slower, so a few one-hot columns are better built.
    given = TreeInput.of(op, Table.of(x), read, np.dtype(dtype), missing, most_hot=64 + len(trees))
    hot = _layout_pays(op, trees, given.x)
    widths = [tree.values.size // len(tree.left) for tree in trees]
    outputs = outputs or max(tree.target + width for tree, width in zip(trees, widths, strict=True))
    whole = op.options.optimize_for == "latency" or outputs > 16 * max(widths)
    groups = [trees] if whole else _groups(trees, 1 if op.options.optimize_for == "throughput" else _GROUP_TREES)
    parts = [_group_sum(op, given, group, strict, outputs, hot) for group in groups]
    result = trees[0].values.dtype if trees[0].values.dtype == FLOAT32 else FLOAT64
    # Whole numbers add up exactly in float32, so such parts are cast once, after their sum.
    sums = [op.Sum(*run).astype(result) for _, run in itertools.groupby(parts, lambda part: part.dtype)]
    return op.Sum(*sums)


def _layout_pays(op: Builder, trees: Sequence[Tree], x: Value) -> bool:
    """Whether a row takes so many splits that following the hot paths saves more than the extra columns cost."""
    # Narrowing moves thresholds back through the steps before the trees, and needs them as they are.
    if op.options.precision or op.options.target or any(tree.visits is None for tree in trees):
        return False
    with np.errstate(all="ignore"):
        splits = sum(t.visits[t.left >= 0].sum() / t.visits[0] for t in trees if t.visits is not None)
    return bool(splits > 500 + 4 * Table.of(x).width)


def _groups(trees: Sequence[Tree], fewest: int) -> Iterator[list[Tree]]:
    group: list[Tree] = []
    nodes = 0
    for tree in trees:
        if len(group) >= fewest and nodes + len(tree.left) > _GROUP_NODES:
            yield group
            group, nodes = [], 0
        group.append(tree)
        nodes += len(tree.left)
    yield group


def _group_sum(op: Builder, given: TreeInput, trees: Sequence[Tree], strict: bool, outputs: int, hot: bool) -> Value:
    def node(targets: Array, weights: Array, count: int, *, wide: bool) -> Value:
        ensemble, mostly_yes = _ensemble(trees, given.x.dtype, strict, targets, weights, count)
        x, ensemble = given.x, given.rewired(ensemble)
        if hot:
            x, ensemble = along_hot_paths(op, x, ensemble, mostly_yes)
        x = x.astype(FLOAT64) if wide else x
        typed = replace(ensemble, threshold=ensemble.threshold.astype(x.dtype), weight=ensemble.weight.astype(x.dtype))
        return op.TreeEnsemble(x, outputs=[TensorType(x.dtype, (x.dims[0], count))], **typed.attributes())

    leaves = [tree.values.reshape(len(tree.left), -1)[tree.left < 0] for tree in trees]
    values = np.concatenate(leaves)
    owner = np.repeat(np.arange(len(trees)), [len(part) for part in leaves])
    first = np.array([tree.target for tree in trees])[owner]
    # onnxruntime merges two tests of sets whose leaves weigh the same, even if those add to different columns.
    if values.shape[1] == 1 or ((np.count_nonzero(values, axis=1) <= 1).all() and not any(t.sets for t in trees)):
        column = np.abs(values).argmax(axis=1)
        weights = values[np.arange(len(values)), column]
        counts = bool((weights == np.round(weights)).all() and np.abs(weights).max() < _EXACT / 65_536)
        return node(first + column, weights, outputs, wide=not counts and values.dtype != FLOAT32)
    # A leaf of TreeEnsemble adds to one column only, so the trees pick rows of a table.
    if values.shape[1] != outputs:
        spread = np.zeros((len(values), outputs), values.dtype)
        np.put_along_axis(spread, first[:, None] + np.arange(values.shape[1]), values, axis=1)
        values = spread
    rows, chosen = _distinct_rows(values)
    picks = node(owner, chosen, len(trees), wide=len(rows) > _EXACT)
    return op.ReduceSum(op.Gather(rows, picks.astype(np.int64)), [1], keepdims=0)


def _distinct_rows(values: Array) -> tuple[Array, Array]:
    keys = np.ascontiguousarray(values).view(f"V{values.shape[1] * values.itemsize}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return values[first], inverse


def _ensemble(
    trees: Sequence[Tree], compared: DType, strict: bool, targets: Array, weights: Array, outputs: int
) -> tuple[Ensemble, Array]:
    """Also tells at which splits most rows go left."""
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
    yes, no = ((np.where(is_leaf, 0, side) + offset)[split] for side in (left, right))
    visits = np.concatenate([np.zeros(len(t.left)) if t.visits is None else t.visits for t in trees])
    ensemble = Ensemble(
        roots=number[starts],
        feature=np.where(is_leaf, 0, feature)[split],
        mode=modes,
        threshold=rounded(np.where(is_leaf, 0, threshold)[split], compared, modes == LT),
        yes=reference[yes],
        no=reference[no],
        missing_yes=np.concatenate(flags)[split].astype(bool),
        sets=sets,
        target=kinds % outputs,
        weight=distinct[kinds // outputs],
        outputs=outputs,
    )
    return ensemble, visits[yes] > visits[no]
