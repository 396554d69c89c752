"""However the trees are laid out, each row reaches the leaves that a plain walk reaches."""

import numpy as np
import pytest

from onnxhub.ir import Builder, Sparse, Table
from onnxhub.ml import Tree, tree_sum
from onnxhub.options import Options
from onnxhub.passes.forests import Runtime, choose_forms
from onnxhub.passes.precision.narrowing import Narrowed
from tests.core.graphs import assert_same, build, lower, run

ODD = np.array([0, -0.0, 0.5, 1, -1, 2.5, 1e-45, -1e-45, 3e38, np.inf, -np.inf, np.nan], "float32")
CODES = 400


def grow(random, features, thresholds, sides, depth=6):
    """A full tree in heap order. A leaf is worth a whole number, so that sums are exact."""
    nodes = np.arange(2 ** (depth + 1) - 1)
    left = np.where(nodes < 2**depth - 1, 2 * nodes + 1, -1)
    visits = np.ones(len(nodes))
    for node, share in zip(nodes[left >= 0], random.random(len(nodes)), strict=False):
        visits[left[node] : left[node] + 2] = visits[node] * share, visits[node] * (1 - share)
    feature, threshold, missing_left = (random.choice(given, len(nodes)) for given in (features, thresholds, sides))
    values = random.integers(0, 200, len(nodes)).astype(float)
    return Tree(left, left + 1, feature, threshold, values, missing_left, visits=visits)


def walk(trees, rows, strict):
    total = np.zeros(len(rows))
    for tree in trees:
        at = np.zeros(len(rows), int)
        while (tree.left[at] >= 0).all():
            x, limit = rows[np.arange(len(rows)), tree.feature[at]], tree.threshold[at]
            yes = np.where(np.isnan(x), tree.missing_left[at], x < limit if strict else x <= limit)
            at = np.where(yes, tree.left[at], tree.right[at])
        total += tree.values[at]
    return total[:, None]


def op_types(lowered):
    return {node.op_type for node in lowered.graph}


@pytest.mark.parametrize("opset", [21, 12])
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("thresholds", [ODD[:-1], ODD[:-2]], ids=["any", "above minus infinity"])
def test_hot_paths(thresholds, strict, opset):
    random = np.random.default_rng(0)
    trees = [grow(random, range(3), thresholds, [False, True]) for _ in range(100)]
    with np.errstate(over="ignore"):
        rows = random.choice(np.r_[ODD, np.nextafter(ODD, np.inf), np.nextafter(ODD, -np.inf)], (500, 3))
    graph = build(lambda op, x: tree_sum(op, x, trees, strict=strict), rows, free=1)
    lowered = lower(choose_forms(graph, Options(), Runtime(opset=opset)).graph, opset=opset)
    assert "Neg" in op_types(lowered)
    assert_same(run(lowered, rows), [walk(trees, rows, strict)], rtol=0, atol=0)


@pytest.mark.parametrize("options", [{}, {"opset": 12}, {"extra_opset": "ai.onnx.ml:1"}], ids=str)
@pytest.mark.parametrize(("strict", "missing"), [(False, []), (True, [0.0]), (True, [1.0])])
def test_one_hot_columns_are_read_from_their_codes(strict, missing, options):
    random = np.random.default_rng(0)
    features = [*range(2 + CODES), *[0, 1] * 100]
    trees = [grow(random, features, [-1, 0, 0.5, 0.5, 1, 2], [False, True]) for _ in range(100)]
    numbers, codes = random.choice(ODD, (2000, 2)), random.integers(0, CODES + 1, (2000, 1))
    rows = np.c_[numbers, codes == np.arange(CODES)]

    def forest(op, numbers, codes):
        return tree_sum(op, Table([numbers, Sparse(codes, None, CODES)]), trees, strict=strict, missing=missing)

    graph = build(forest, numbers, codes, free=1)
    assert all(node.outputs[0].shape[-1] <= 12 for node in graph)
    expected = walk(trees, np.where(np.isin(rows, missing), np.nan, rows), strict)
    assert_same(run(lower(graph, **options), numbers, codes), [expected], rtol=0, atol=0)
    narrow = Narrowed(Builder(), np.dtype("float32")).run(graph)
    assert_same(run(lower(narrow, **options), numbers, codes), [expected.astype("float32")], rtol=0, atol=0)


@pytest.mark.parametrize("by_sets", [False, True], ids=["codes", "sets"])
def test_leaves_of_one_weight_keep_their_own_classes(by_sets):
    """A chain of tests on one column, each with a pure leaf. The runtime would take those leaves for one."""
    nodes, codes = np.arange(2 * 80 + 1), np.arange(81)[:, None]
    is_split, classes = (nodes % 2 == 0) & (nodes < 160), np.eye(3)[nodes // 2 % 3]
    leaf, rest = nodes + 1, nodes + 2
    if by_sets:
        sets = {node: np.array([node // 2]) for node in nodes[is_split].tolist()}
        tree = Tree(np.where(is_split, leaf, -1), rest, nodes * 0, nodes * 0.0, classes, sets=sets)
    else:
        tree = Tree(np.where(is_split, rest, -1), leaf, nodes // 2, nodes * 0 + 0.5, classes)
    graph = build(lambda op, x: tree_sum(op, x if by_sets else Table([Sparse(x, None, 80)]), [tree]), codes, free=1)
    assert_same(run(lower(graph), codes), [np.eye(3)[codes[:, 0] % 3]])


def test_nothing_is_below_minus_infinity_where_float64_trees_are_fed_ranks():
    random = np.random.default_rng(0)
    trees, rows = [grow(random, [0], [-np.inf, 0.1], [False], depth=3)], np.array([[-np.inf], [0], [1]])
    graph = build(lambda op, x: tree_sum(op, x, trees, dtype=np.float64, strict=True), rows, free=1)
    assert_same(run(lower(graph, opset=18), rows), [walk(trees, rows, True)], rtol=0, atol=0)
