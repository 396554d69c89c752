"""Reads the trees of ai.onnx.ml, in its two spellings, into the `Tree`s that all our converters write."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from onnxhub import limits
from onnxhub.errors import UnsupportedError
from onnxhub.ir import Array, Builder, Value
from onnxhub.ir.ensembles import member_sets
from onnxhub.ir.types import FLOAT64, INT64
from onnxhub.ml.trees import Tree, tree_sum

LEQ, LT, GTE, GT, EQ, NEQ, MEMBER, LEAF = range(8)
"""The modes of a node. TreeEnsemble numbers its splits so."""
_MODE_NAMES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF")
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
        return tree_sum(op, x, trees, dtype=x.dtype, strict=strict, outputs=targets)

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


def numbers(attributes: Mapping[str, Any], name: str) -> Array:
    """From version 3 on, a list of floats may be a tensor, which can hold float64."""
    return np.ravel(attributes.get(f"{name}_as_tensor", attributes.get(name, ())))


def _check_lengths(*arrays: Array) -> None:
    if len({len(array) for array in arrays}) > 1:
        raise ValueError("its lists differ in length")


def read_node_list(attributes: Mapping[str, Any], votes: str) -> Forest:
    """From a TreeEnsembleRegressor, whose `votes` attributes start with `target`, or a classifier, with `class`."""
    tree_ids, node_ids = attributes["nodes_treeids"], attributes["nodes_nodeids"]
    codes = {name: code for code, name in enumerate(_MODE_NAMES) if code != MEMBER}
    mode = np.array([codes[name] for name in attributes["nodes_modes"]])
    missing_yes = np.asarray(attributes.get("nodes_missing_value_tracks_true", ()), bool)
    if not missing_yes.size:
        missing_yes = np.zeros(len(mode), bool)
    feature, threshold = attributes["nodes_featureids"], numbers(attributes, "nodes_values")
    sides = attributes["nodes_truenodeids"], attributes["nodes_falsenodeids"]
    _check_lengths(tree_ids, node_ids, mode, missing_yes, feature, threshold, *sides)
    roots = np.flatnonzero(np.diff(tree_ids, prepend=tree_ids[0] - 1))
    if len(set(tree_ids[roots])) < len(roots):
        raise ValueError("the nodes of a tree do not stand together")

    keys = _keys(tree_ids, node_ids)
    order = np.argsort(keys, kind="stable")

    def places(trees: Array, nodes: Array, counts: Array | bool = True) -> Array:
        wanted = _keys(trees, np.where(counts, nodes, 0))
        found: Array = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
        if (counts & (keys[found] != wanted)).any():
            raise ValueError("it refers to a node that it does not have")
        return found

    yes, no = (places(tree_ids, side, mode != LEAF) for side in sides)
    target, weight = attributes[f"{votes}_ids"], numbers(attributes, f"{votes}_weights")
    _check_lengths(target, weight, attributes[f"{votes}_treeids"], attributes[f"{votes}_nodeids"])
    leaf = places(attributes[f"{votes}_treeids"], attributes[f"{votes}_nodeids"])
    counts = mode[leaf] == LEAF  # old writers gave weights to splits too
    return Forest(roots, mode, feature, threshold, yes, no, missing_yes, leaf[counts], target[counts], weight[counts])


def _keys(trees: Array, nodes: Array) -> Array:
    if any(((ids < 0) | (ids >= 2**31)).any() for ids in (trees, nodes)):
        raise ValueError("the number of a tree or a node is out of range")
    return np.asarray(trees << 32 | nodes)


def read_split_list(attributes: Mapping[str, Any]) -> Forest:
    """From a TreeEnsemble, whose trees may share leaves and splits. They are walked one level at a time."""
    mode, feature, threshold = (np.ravel(attributes[f"nodes_{name}"]) for name in ("modes", "featureids", "splits"))
    missing_yes = np.asarray(attributes.get("nodes_missing_value_tracks_true", np.zeros(len(mode))), bool)
    ids, are_leaves = (
        [attributes[f"nodes_{side}{name}"] for side in ("true", "false")] for name in ("nodeids", "leafs")
    )
    _check_lengths(mode, feature, threshold, missing_yes, *ids, *are_leaves)
    if mode.max() > MEMBER or min(np.min(ids), attributes["tree_roots"].min()) < 0:
        raise ValueError("a mode or the number of a node is out of range")
    children = np.where(are_leaves, ~np.array(ids), ids).T  # ~index for a leaf

    levels, owners = [attributes["tree_roots"]], [np.arange(len(attributes["tree_roots"]))]
    most = limits.SHARED_DATA_RATIO * (2 * len(mode) + len(levels[0]))
    count = len(levels[0])
    while (is_split := levels[-1] >= 0).any():
        levels.append(children[levels[-1][is_split]].ravel())
        owners.append(np.repeat(owners[-1][is_split], 2))
        if (count := count + len(levels[-1])) > most:
            raise ValueError("its splits form a cycle, or are shared too often")

    # In this order, the children of the kth split are the kth pair after the roots.
    source, owner = np.concatenate(levels), np.concatenate(owners)
    first_child = np.where(source >= 0, len(levels[0]) + 2 * (np.cumsum(source >= 0) - 1), 0)
    order = np.argsort(owner, kind="stable")
    place = np.argsort(order)
    source, first_child = source[order], first_child[order]
    split, leaves = np.maximum(source, 0), np.flatnonzero(source < 0)
    modes = np.where(source < 0, LEAF, mode[split])
    sets = member_sets(attributes)
    return Forest(
        roots=place[: len(levels[0])],
        mode=modes,
        feature=feature[split],
        threshold=threshold[split],
        yes=place[first_child],
        no=place[first_child + 1],
        missing_yes=missing_yes[split],
        vote_leaf=leaves,
        vote_target=attributes["leaf_targetids"][~source[leaves]],
        vote_weight=attributes["leaf_weights"][~source[leaves]],
        sets={int(node): sets[int(split[node])] for node in np.flatnonzero(modes == MEMBER)},
    )
