"""The sum of a model's trees, and the leaves that each row reaches."""

from __future__ import annotations

import dataclasses

import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub.ml import Tree, tree_sum
from onnxhub_catboost.features import Features
from onnxhub_catboost.model import Model, SymmetricTree, UnevenTree


def raw_score(op: Builder, model: Model, features: Features) -> Value:
    """What CatBoost calls RawFormulaVal, `[N, outputs]`."""
    trees = []
    for tree in model.trees:
        nodes = numbered_tree(tree, features)
        trees.append(dataclasses.replace(nodes, values=tree.values[nodes.values]))
    total = tree_sum(op, features.matrix, trees)
    return total * model.scale + model.bias


def leaf_numbers(op: Builder, model: Model, features: Features) -> Value:
    """What `calc_leaf_indexes` gives, `[N, trees]`."""
    trees = [dataclasses.replace(numbered_tree(tree, features), target=index) for index, tree in enumerate(model.trees)]
    return tree_sum(op, features.matrix, trees).astype(np.int64)


def numbered_tree(tree: SymmetricTree | UnevenTree, features: Features) -> Tree:
    """The tree on the matrix of features. Each leaf's value is its number."""
    nodes = _spelled_out(tree) if isinstance(tree, SymmetricTree) else tree.nodes
    is_leaf = nodes.left < 0
    leaves = np.where(is_leaf, nodes.values, 0)
    if is_leaf.all():
        return dataclasses.replace(nodes, values=leaves)
    splits = np.where(is_leaf, 0, nodes.feature)
    missing_left = ~features.missing_holds[splits]
    return Tree(nodes.left, nodes.right, features.columns[splits], features.borders[splits], leaves, missing_left)


def _spelled_out(tree: SymmetricTree) -> Tree:
    """The nodes level by level. The root takes the last split, so the leaves come in the order of their numbers."""
    leaves = len(tree.values)
    nodes = np.arange(2 * leaves - 1)
    is_leaf = nodes >= leaves - 1
    splits = np.repeat(tree.splits[::-1], 1 << np.arange(len(tree.splits)))
    return Tree(
        left=np.where(is_leaf, -1, 2 * nodes + 1),
        right=np.where(is_leaf, -1, 2 * nodes + 2),
        feature=np.pad(splits, (0, leaves)),
        threshold=np.zeros(len(nodes)),
        values=nodes - (leaves - 1),
    )
