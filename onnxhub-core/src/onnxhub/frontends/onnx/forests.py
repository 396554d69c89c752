"""Trees with every kind of split that ai.onnx.ml has, and their way to the `Tree`s that all our converters write."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from onnxhub import limits
from onnxhub.errors import UnsupportedError
from onnxhub.ir import Array, Builder, Value
from onnxhub.ir.types import FLOAT64, INT64
from onnxhub.ml.trees import Tree, tree_sum

LEQ, LT, GTE, GT, EQ, NEQ, MEMBER, LEAF = range(8)
"""The modes of a node. TreeEnsemble numbers its splits so."""
_LARGEST_MEMBER = 1 << 20


@dataclass(frozen=True)
class Forest:
    """Most arrays have an item for each node. A tree's nodes stand together, with its root first."""

    roots: Array
    mode: Array
    feature: Array
    threshold: Array
    yes: Array
    no: Array
    missing_yes: Array
    vote_leaf: Array
    """A vote is a weight that one leaf adds to one target."""
    vote_target: Array
    vote_weight: Array
    sets: Mapping[int, Array] = field(default_factory=dict)

    @property
    def tree_of_node(self) -> Array:
        return np.repeat(np.arange(len(self.roots)), np.diff([*self.roots, len(self.mode)]))

    def reaches_always(self, targets: int) -> Array:
        """`[trees, targets]`: whether each leaf of the tree has a vote for the target."""
        tree_of_node = self.tree_of_node
        pairs = np.unique(self.vote_leaf * targets + self.vote_target)
        voting = np.zeros((len(self.roots), targets), INT64)
        np.add.at(voting, (tree_of_node[pairs // targets], pairs % targets), 1)
        return np.asarray(voting == np.bincount(tree_of_node[self.mode == LEAF])[:, None])

    def sums(self, op: Builder, x: Value, targets: int) -> Value:
        """`[N, targets]`, in the dtype of the weights."""
        if len(self.vote_target) and not 0 <= self.vote_target.min() <= self.vote_target.max() < targets:
            raise ValueError(f"a leaf votes for a target that is out of range: it has {targets}")
        splits = self.mode != LEAF
        if not isinstance(x.dims[1], int):
            x = op.Gather(x, np.arange(self.feature[splits].max(initial=0) + 1), axis=1)
        if ((self.feature[splits] < 0) | (self.feature[splits] >= _width(x))).any():
            raise ValueError(f"a split's feature is out of range: it gets {_width(x)}")
        x, forest = self._without_equalities(op, x)
        x, forest = forest._on_whole_numbers(op, x)
        strict = bool(np.isin(forest.mode, (LT, GTE, MEMBER, LEAF)).all())
        trees = forest._trees(targets, x.dtype, strict=strict)
        for tree in trees:
            tree.check(_width(x))
        # A file does not say where the training rows went. Trees grow more leaves where there were more.
        visits = np.split(forest._leaves_below(), forest.roots[1:])
        trees = [replace(tree, visits=own) for tree, own in zip(trees, visits, strict=True)]
        return tree_sum(op, x, trees, dtype=x.dtype, strict=strict, outputs=targets)

    def _leaves_below(self) -> Array:
        """For each node of trees that have been checked."""
        levels = [self.roots[self.mode[self.roots] != LEAF]]
        while levels[-1].size:
            children = np.concatenate([self.yes[levels[-1]], self.no[levels[-1]]])
            levels.append(children[self.mode[children] != LEAF])
        counts = np.ones(len(self.mode))
        for splits in reversed(levels):
            counts[splits] = counts[self.yes[splits]] + counts[self.no[splits]]
        return counts

    def _without_equalities(self, op: Builder, x: Value) -> tuple[Value, Forest]:
        """Adds a column for each value that a split asks for: 0 where a row has it, NaN for NaN, and else 1."""
        splits = np.flatnonzero(np.isin(self.mode, (EQ, NEQ)))
        if not splits.size:
            return x, self
        pairs = np.column_stack([self.feature[splits], self.threshold[splits]]).astype(FLOAT64)
        distinct, column = np.unique(pairs, axis=0, return_inverse=True)
        values = op.Gather(x, distinct[:, 0].astype(INT64), axis=1)
        flags = op.Where(op.IsNaN(values), values, (~op.Equal(values, distinct[:, 1])).astype(x.dtype))

        feature, mode, threshold = self.feature.copy(), self.mode.copy(), self.threshold.copy()
        feature[splits] = _width(x) + column.ravel()
        mode[splits] = np.where(self.mode[splits] == EQ, LEQ, GT)
        threshold[splits] = 0.5
        missing_yes = self.missing_yes | (self.mode == NEQ)  # NaN differs from every number
        changed = replace(self, feature=feature, mode=mode, threshold=threshold, missing_yes=missing_yes)
        return op.Concat(x, flags, axis=1), changed

    def _on_whole_numbers(self, op: Builder, x: Value) -> tuple[Value, Forest]:
        """Our sets take whole numbers only, so they read copies of their columns in which a fraction is -1."""
        if not self.sets:
            return x, self
        splits = list(self.sets)
        copied, column = np.unique(self.feature[splits], return_inverse=True)
        values = op.Gather(x, copied, axis=1)
        is_fraction = op.Floor(values) < values
        op.doubt(is_fraction)  # for some sets, some releases of onnxruntime drop the fraction first
        members = np.concatenate(list(self.sets.values()))
        if ((members < 0) | (members > _LARGEST_MEMBER) | (members % 1 != 0)).any():
            return self._with_sets_as_flags(op, x)
        is_no_member = is_fraction | (abs(values) > _LARGEST_MEMBER)
        feature = self.feature.copy()
        feature[splits] = _width(x) + column
        return op.Concat(x, op.Where(is_no_member, -1, values), axis=1), replace(self, feature=feature)

    def _with_sets_as_flags(self, op: Builder, x: Value) -> tuple[Value, Forest]:
        """For sets of any numbers: a column for each, with 0 for a member, NaN for NaN, and else 1."""
        feature, mode, threshold = self.feature.copy(), self.mode.copy(), self.threshold.copy()
        columns = []
        for place, (split, members) in enumerate(self.sets.items()):
            values = op.Gather(x, [feature[split]], axis=1)
            matches = op.ReduceMax(op.Equal(values, np.append(members, np.nan)).astype(x.dtype), [1])
            columns.append(op.Where(op.IsNaN(values), values, 1 - matches))
            feature[split], mode[split], threshold[split] = _width(x) + place, LEQ, 0.5
        return op.Concat(x, *columns, axis=1), replace(self, feature=feature, mode=mode, threshold=threshold, sets={})

    def _trees(self, targets: int, dtype: Any, *, strict: bool) -> list[Tree]:
        is_leaf, is_turned = self.mode == LEAF, np.isin(self.mode, (GTE, GT))
        threshold = self.threshold.astype(dtype)
        if np.isnan(threshold[self.mode < EQ]).any():
            raise UnsupportedError("a split compares with NaN")
        if not strict:
            excludes_threshold = np.isin(self.mode, (LT, GTE))
            if np.isneginf(threshold[excludes_threshold]).any():
                raise UnsupportedError("a split asks for values below minus infinity")
            threshold = np.where(excludes_threshold, np.nextafter(threshold, dtype.type(-np.inf)), threshold)

        first = self.roots[self.tree_of_node]
        left = np.where(is_leaf, -1, np.where(is_turned, self.no, self.yes) - first)
        right = np.where(is_leaf, -1, np.where(is_turned, self.yes, self.no) - first)
        if (left[~is_leaf] < 0).any():
            raise ValueError("a split leads into another tree")
        values, first_targets = self._leaf_values(targets)
        arrays = (left, right, self.feature, threshold, values, self.missing_yes ^ is_turned)
        sets: list[dict[int, Array]] = [{} for _ in self.roots]
        for split, owner in zip(self.sets, self.tree_of_node[list(self.sets)], strict=True):
            sets[owner][int(split - first[split])] = self.sets[split].astype(INT64)
        parts = zip(*(np.split(array, self.roots[1:]) for array in arrays), sets, first_targets.tolist(), strict=True)
        return [Tree(*part) for part in parts]

    def _leaf_values(self, targets: int) -> tuple[Array, Array]:
        """Each node's values, and each tree's first target. A booster's trees have one target each."""
        counts = self.vote_weight != 0
        leaf, target, weight = self.vote_leaf[counts], self.vote_target[counts], self.vote_weight[counts]
        tree_of_vote = self.tree_of_node[leaf]
        first_targets = np.zeros(len(self.roots), INT64)
        first_targets[tree_of_vote] = target
        if (first_targets[tree_of_vote] == target).all():
            targets, target = 1, np.zeros_like(target)
        else:
            first_targets[:] = 0
        limits.check_unpacked("the table of its leaves", len(self.mode) * targets * weight.itemsize, len(self.mode))
        values = np.zeros((len(self.mode), targets), weight.dtype)
        np.add.at(values, (leaf, target), weight)
        return values, first_targets


def _width(x: Value) -> int:
    width = x.dims[1]
    assert isinstance(width, int)
    return width
