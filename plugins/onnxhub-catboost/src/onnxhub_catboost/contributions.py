"""What CatBoost calls ShapValues.

Its players are not the columns, but the sets of columns that splits read: a counter may cross several categorical
features. Each player's value is then divided equally among its columns.
"""

from __future__ import annotations

import dataclasses

import numpy as np

from onnxhub.ir import Array, Builder, Value
from onnxhub.ml import Tree, explained_by, tree_contributions
from onnxhub_catboost import standalone
from onnxhub_catboost.features import Features
from onnxhub_catboost.model import Model, SymmetricTree, UnevenTree
from onnxhub_catboost.trees import numbered_tree


def contributions(op: Builder, model: Model, features: Features) -> Value:
    """`[N, columns + 1]`, or `[N, outputs, columns + 1]`."""
    ask = standalone.contributions
    if isinstance(model.trees[0], UnevenTree):
        ask = standalone.contributions_by_way_of_json
        op.notice(
            "for trees that are not symmetric, CatBoost's ShapValues may not add up to its answer: "
            "the file gives those of the model as read from JSON, which do"
        )
    explained_by(op, ask, lack="" if model.scale == 1 else "CatBoost has none for a model with a scale")
    columns = len(model.names)
    read = _columns_read(model)
    crosses = list(dict.fromkeys(own for own in read if len(own) > 1))
    players = np.array([columns + crosses.index(own) if len(own) > 1 else own[0] for own in read])
    trees = [_with_weights(tree, features, model.scale) for tree in model.trees]
    found = tree_contributions(op, features.matrix, trees, features=players)

    player_count = players.max() + 1
    if player_count != columns or crosses:
        parts = np.zeros((player_count + 1, columns + 1))
        for player, own in zip(players, read, strict=True):
            parts[player, own] = 1 / len(own)
        parts[-1, -1] = 1
        found = found @ parts
    found = found + np.pad(model.bias[:, None], [(0, 0), (columns, 0)])
    if model.objective.loss == "RMSEWithUncertainty":
        return found[:, :1]  # it explains the mean alone
    return found[:, 0] if model.outputs == 1 else found


def _columns_read(model: Model) -> list[tuple[int, ...]]:
    """For each column of the trees' matrix, the input's columns that CatBoost credits."""
    numbers = [(feature.column,) for feature in model.numeric]
    one_hots = [(model.categorical[test.feature].column,) for test in model.one_hots]
    counters = [
        tuple(model.categorical[feature].column for feature in counter.statistics.combination.categories)
        for counter in model.counters
    ]
    return [*numbers, *one_hots, *counters]


def _with_weights(tree: SymmetricTree | UnevenTree, features: Features, scale: float) -> Tree:
    nodes = numbered_tree(tree, features)
    values = tree.values[nodes.values] * scale
    if tree.weights is None:
        return dataclasses.replace(nodes, values=values)
    visits = _summed_upwards(nodes, tree.weights[nodes.values])
    # CatBoost leaves out a leaf that no training row has reached.
    return dataclasses.replace(nodes, values=values * (visits > 0)[:, None], visits=visits)


def _summed_upwards(nodes: Tree, of_leaves: Array) -> Array:
    visits = np.where(nodes.left < 0, of_leaves, 0.0)
    levels = [np.zeros(1, np.int64)]
    while (splits := levels[-1][nodes.left[levels[-1]] >= 0]).size:
        levels[-1] = splits
        levels.append(np.concatenate([nodes.left[splits], nodes.right[splits]]))
    for splits in reversed(levels[:-1]):
        visits[splits] = visits[nodes.left[splits]] + visits[nodes.right[splits]]
    return visits
