"""The contributions are Shapley's values, as their definition gives them: by a sum over every set of features."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from onnxhub import UnsupportedError
from onnxhub.ir import Sparse, Table
from onnxhub.ml import Tree, tree_contributions
from tests.core.graphs import build, lower, model_of, run
from tests.core.random_trees import NUMBERS, draw_rows, goes_left, grow


def expected_sum(tree, rows, known, features, strict, node=0):
    """Where a split's feature is not known, both sides count as they did in training."""
    if tree.left[node] < 0:
        return np.tile(tree.values[node].astype(float), (len(rows), 1))
    left, right = (expected_sum(tree, rows, known, features, strict, side[node]) for side in (tree.left, tree.right))
    if features[tree.feature[node]] in known:
        return np.where(goes_left(tree, node, rows[:, tree.feature[node]].astype(float), strict)[:, None], left, right)
    return (left * tree.visits[tree.left[node]] + right * tree.visits[tree.right[node]]) / tree.visits[node]


def by_definition(trees, rows, features, strict=False):
    count = max(features) + 1
    found = np.zeros((len(rows), max(tree.target + tree.values.shape[1] for tree in trees), count + 1))
    for tree, size in itertools.product(trees, range(count + 1)):
        own = found[:, tree.target : tree.target + tree.values.shape[1]]
        for known in itertools.combinations(range(count), size):
            value = expected_sum(tree, rows, known, features, strict)
            own[:, :, -1] += value * (size == 0)
            for feature in range(count):
                if feature in known:
                    own[:, :, feature] += value / (size * math.comb(count, size))
                else:
                    own[:, :, feature] -= value / (count * math.comb(count - 1, size))
    return found


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 48))])
def test_random_trees(seed):
    random = np.random.default_rng(seed)
    dtype, strict = random.choice([np.float32, np.float64]), bool(seed % 2)
    width, targets = [(1, 1), (1, 3), (2, 1)][seed % 3]
    counts = enumerate([1, 70, 2, 20])
    trees = [grow(random, depth=20, leaves=n, sets=True, width=width, target=place % targets) for place, n in counts]
    features = [np.arange(NUMBERS + 1), np.array([2, 0, 2, 1, 3])][seed % 4 == 3]
    rows = draw_rows(random, 300, dtype)
    graph = build(
        lambda op, x: tree_contributions(op, x, trees, dtype=dtype, strict=strict, features=features), rows, free=1
    )
    expected, lowered = by_definition(trees, rows, features, strict), lower(graph, opset=[21, 21, 16][seed % 3])
    for size in (0, 1, 300):
        (found,) = run(lowered, rows[:size])
        assert found.shape == expected[:size].shape
        np.testing.assert_allclose(found, expected[:size], atol=1e-10)


def test_one_hot_columns_that_are_read_from_their_codes():
    random = np.random.default_rng(0)
    trees = [grow(random, cuts=[-1, 0.5, 0.5, 1]) for _ in range(4)]
    trees = [replace(tree, feature=random.integers(0, 200, len(tree.left))) for tree in trees]
    codes, features = np.arange(201)[:, None], np.arange(200) % 4

    def explained(op, x):
        return tree_contributions(op, Table([Sparse(x, None, 200)]), trees, features=features)

    (found,) = run(lower(build(explained, codes, free=1)), codes)
    np.testing.assert_allclose(found, by_definition(trees, codes == np.arange(200), features), atol=1e-10)


def chain(depth):
    """Each split has a leaf on its left, and a feature of its own."""
    nodes = np.arange(2 * depth + 1)
    left = np.where((nodes % 2 == 0) & (nodes < 2 * depth), nodes + 1, -1)
    visits = np.where(nodes % 2, 1, depth + 1 - nodes // 2)
    return Tree(left, left + 1, nodes // 2, nodes * 0.0, np.sin(nodes), visits=visits)


def test_deep_tree_gives_a_small_file_whose_values_add_up():
    tree = chain(60)
    rows = np.where(np.random.default_rng(0).random((200, 60)) < 0.03, -1, 1).astype(np.float32)
    lowered = lower(build(lambda op, x: tree_contributions(op, x, [tree]), rows, free=1))
    assert model_of(lowered).ByteSize() < 40_000
    reached = np.where((rows < 0).any(axis=1), 2 * (rows < 0).argmax(axis=1) + 1, 120)
    np.testing.assert_allclose(run(lowered, rows)[0].sum(axis=(1, 2)), np.sin(reached), atol=1e-12)


def test_trees_without_weights_are_refused():
    rows = np.zeros((1, 2), np.float32)
    with pytest.raises(UnsupportedError, match="weight of each node"):
        build(lambda op, x: tree_contributions(op, x, [replace(chain(2), visits=None)]), rows)
