"""Reads a forest from the lists of an op of ai.onnx.ml, in either of its two spellings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from onnxhub import limits
from onnxhub.frontends.onnx.forests import EQ, LEAF, MEMBER, Forest
from onnxhub.ir import Array
from onnxhub.ir.ensembles import member_sets

_MODES = {f"BRANCH_{name}": code for code, name in enumerate(("LEQ", "LT", "GTE", "GT", "EQ", "NEQ"))} | {"LEAF": LEAF}


def numbers(attributes: Mapping[str, Any], name: str) -> Array:
    """From version 3 on, a list of floats may be a tensor, which can hold float64."""
    return np.ravel(attributes.get(f"{name}_as_tensor", attributes.get(name, ())))


def _check_lengths(*arrays: Array) -> None:
    if len({len(array) for array in arrays}) > 1:
        raise ValueError("its lists differ in length")


def read_node_list(attributes: Mapping[str, Any], votes: str) -> Forest:
    """From a TreeEnsembleRegressor, whose `votes` attributes start with `target`, or a classifier, with `class`."""
    tree_ids, node_ids = attributes["nodes_treeids"], attributes["nodes_nodeids"]
    mode = np.array([_MODES[name] for name in attributes["nodes_modes"]])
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
    forest = Forest(roots, mode, feature, threshold, yes, no, missing_yes, leaf[counts], target[counts], weight[counts])
    has_shared_nodes = np.bincount(np.concatenate([yes[mode != LEAF], no[mode != LEAF]])).max(initial=0) > 1
    return _as_trees(_with_chains_as_sets(forest)) if has_shared_nodes else forest


def _keys(trees: Array, nodes: Array) -> Array:
    if any(((ids < 0) | (ids >= 2**31)).any() for ids in (trees, nodes)):
        raise ValueError("the number of a tree or a node is out of range")
    return np.asarray(trees << 32 | nodes)


def read_split_list(attributes: Mapping[str, Any]) -> Forest:
    """From a TreeEnsemble, which lists its splits and its leaves apart."""
    mode, feature, threshold = (np.ravel(attributes[f"nodes_{name}"]) for name in ("modes", "featureids", "splits"))
    missing_yes = np.asarray(attributes.get("nodes_missing_value_tracks_true", np.zeros(len(mode))), bool)
    ids = [attributes[f"nodes_{side}nodeids"] for side in ("true", "false")]
    are_leaves = [attributes[f"nodes_{side}leafs"] for side in ("true", "false")]
    target, weight = attributes["leaf_targetids"], np.ravel(attributes["leaf_weights"])
    _check_lengths(mode, feature, threshold, missing_yes, *ids, *are_leaves)
    _check_lengths(target, weight)
    if mode.max() > MEMBER or min(np.min(ids), attributes["tree_roots"].min()) < 0:
        raise ValueError("a mode or the number of a node is out of range")
    yes, no = np.where(are_leaves, len(mode) + np.array(ids), ids)

    def with_leaves(of_splits: Array, of_leaves: int = 0) -> Array:
        return np.concatenate([of_splits, np.full(len(weight), of_leaves, of_splits.dtype)])

    shared = Forest(
        roots=attributes["tree_roots"],
        mode=with_leaves(mode, LEAF),
        feature=with_leaves(feature),
        threshold=with_leaves(threshold),
        yes=with_leaves(yes),
        no=with_leaves(no),
        missing_yes=with_leaves(missing_yes),
        vote_leaf=len(mode) + np.arange(len(weight)),
        vote_target=target,
        vote_weight=weight,
        sets=member_sets(attributes),
    )
    return _as_trees(shared)


def _with_chains_as_sets(forest: Forest) -> Forest:
    """A categorical split is spelled as one test for each member, all of which lead to the same subtree."""
    following = forest.no
    goes_on = (forest.mode == EQ) & (forest.mode[following] == EQ)
    goes_on &= (forest.feature[following] == forest.feature) & (forest.yes[following] == forest.yes)
    mode, no, missing_yes = forest.mode.copy(), forest.no.copy(), forest.missing_yes.copy()
    sets = {}
    is_taken = np.zeros(len(mode), bool)
    for first in np.setdiff1d(np.flatnonzero(goes_on), following[goes_on]).tolist():
        chain = [first]
        while goes_on[chain[-1]] and not is_taken[chain[-1]]:
            is_taken[chain[-1]] = True
            chain.append(following[chain[-1]])
        mode[first], no[first], missing_yes[first] = MEMBER, following[chain[-1]], missing_yes[chain].any()
        sets[first] = np.unique(forest.threshold[chain])
    return replace(forest, mode=mode, no=no, missing_yes=missing_yes, sets=sets)


def _as_trees(shared: Forest) -> Forest:
    """Each node that a root leads to, once for each way there. The trees are walked one level at a time."""
    children = np.column_stack([shared.yes, shared.no])
    levels, owners = [shared.roots], [np.arange(len(shared.roots))]
    room = limits.SHARED_DATA_RATIO * (len(shared.mode) + len(shared.roots))
    while (is_split := shared.mode[levels[-1]] != LEAF).any():
        levels.append(children[levels[-1][is_split]].ravel())
        owners.append(np.repeat(owners[-1][is_split], 2))
        if (room := room - len(levels[-1])) < 0:
            raise ValueError("its splits form a cycle, or are shared too often")

    # In this order, the children of the kth split are the kth pair after the roots.
    source = np.concatenate(levels)
    is_split = shared.mode[source] != LEAF
    first_child = np.where(is_split, len(shared.roots) + 2 * (np.cumsum(is_split) - 1), 0)
    order = np.argsort(np.concatenate(owners), kind="stable")
    place = np.argsort(order)
    source, first_child = source[order], first_child[order]

    # Each copy of a leaf gets that leaf's run of votes.
    by_leaf = np.argsort(shared.vote_leaf, kind="stable")
    starts, ends = (np.searchsorted(shared.vote_leaf[by_leaf], source + side) for side in (0, 1))
    vote_leaf = np.repeat(np.arange(len(source)), ends - starts)
    votes = by_leaf[ends[vote_leaf] - np.cumsum(ends - starts)[vote_leaf] + np.arange(len(vote_leaf))]
    return Forest(
        roots=place[: len(shared.roots)],
        mode=shared.mode[source],
        feature=shared.feature[source],
        threshold=shared.threshold[source],
        yes=place[first_child],
        no=place[np.minimum(first_child + 1, len(place) - 1)],
        missing_yes=shared.missing_yes[source],
        vote_leaf=vote_leaf,
        vote_target=shared.vote_target[votes],
        vote_weight=shared.vote_weight[votes],
        sets={int(node): shared.sets[int(source[node])] for node in np.flatnonzero(shared.mode[source] == MEMBER)},
    )
