"""In every form, each row reaches exactly the leaves that a plain walk reaches."""

from dataclasses import replace

import numpy as np
import pytest

from onnxhub.ir import Sparse, Table
from onnxhub.ir.graphs import all_nodes
from onnxhub.ml import tree_sum
from onnxhub.options import Options
from onnxhub.passes.forests import Runtime, choice, choose_forms, costs
from onnxhub.passes.forests.sliced import sums
from onnxhub.runtime.session import Session
from tests.core.graphs import build, feeds, lower, model_of
from tests.core.random_trees import NUMBERS, ODD, draw_rows, grow, grow_symmetric, walk

BATCHES = Options(optimize_for="batches")
SIZES = (0, 1, 2, 63, 64, 65, 1024, 1025, 2100)
MANY_CUTS = np.r_[ODD, np.linspace(-3, 3, 300)]


@pytest.fixture
def forced(monkeypatch):
    """Makes the stage slice by one method from two rows on, whatever that costs, and in several chunks."""
    every_slicing = choice.slicings

    def force(method):
        def slicings(*given):
            return [slicing for slicing in every_slicing(*given) if slicing.method.name == method]

        monkeypatch.setattr(choice, "slicings", slicings)
        monkeypatch.setattr(costs, "switch_rows", lambda few, sliced: 2)
        monkeypatch.setattr(sums, "_CHUNK_TREES", 7)

    return force


def op_types(graph):
    return [node.op_type for node in all_nodes(graph)]


def shaped(trees, rows, options=BATCHES, runtime=Runtime(), **settings):  # noqa: B008
    graph = build(lambda op, x: tree_sum(op, x, trees, dtype=rows.dtype, **settings), rows, free=1)
    return choose_forms(graph, options, runtime)


def assert_walked(graph, arrays, expected, **options):
    lowered = lower(graph, **options)
    assert not lowered.narrowed
    session = Session(model_of(lowered))
    for size in SIZES:
        (found,) = session.run(feeds(*(array[:size] for array in arrays))).values()
        np.testing.assert_array_equal(found, expected[:size])


def check_random_forest(forced, seed):
    random = np.random.default_rng(seed)
    method, depth, leaves = [("FILLED", 6, 40), ("RAGGED", 14, 70), ("FILLED", 9, 60), ("FILLED", 2, 4)][seed % 4]
    forced(method)
    dtype, strict = random.choice([np.float32, np.float64]), bool(random.integers(2))
    cuts = (ODD, MANY_CUTS)[random.integers(2)]
    width, targets = [(1, 1), (1, 3), (3, 1)][seed % 3]
    settings = {"depth": depth, "sets": depth != 9, "width": width, "cuts": cuts}
    counts = [leaves, 1, *random.integers(1, leaves + 1, 10)]
    trees = [grow(random, leaves=count, target=place % targets, **settings) for place, count in enumerate(counts)]
    if random.integers(2):
        trees = [replace(tree, values=tree.values.astype(np.float32) / 4) for tree in trees]
    rows = draw_rows(random, max(SIZES), dtype, cuts)
    is_old = seed % 5 == 4
    graph = shaped(trees, rows, runtime=Runtime(adds_words=not is_old), strict=strict).graph
    assert "ScatterElements" in op_types(graph)
    assert_walked(graph, [rows], walk(trees, rows, strict), target="onnxruntime:1.16" if is_old else None)


@pytest.mark.parametrize("seed", range(12))
def test_sliced_forest(forced, seed):
    check_random_forest(forced, seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12, 132))
def test_more_sliced_forests(forced, seed):
    check_random_forest(forced, seed)


def test_sliced_trees_of_256_leaves_that_each_vote_for_a_class(forced):
    forced("RAGGED")
    random = np.random.default_rng(0)
    trees = [grow(random, depth=30, leaves=count) for count in (256, 130)]
    trees = [replace(tree, values=np.eye(3)[random.integers(0, 3, len(tree.left))]) for tree in trees]
    rows = draw_rows(random, max(SIZES), np.float32)
    graph = shaped(trees, rows).graph
    assert "ScatterElements" in op_types(graph)
    assert_walked(graph, [rows], walk(trees, rows))


def test_sliced_one_hot_codes(forced):
    forced("FILLED")
    random = np.random.default_rng(0)
    trees = [grow(random, cuts=[-1, 0, 0.5, 0.5, 1]) for _ in range(12)]
    trees = [replace(tree, feature=random.integers(0, 200, len(tree.left))) for tree in trees]
    codes = random.integers(0, 201, (max(SIZES), 1))
    graph = build(lambda op, x: tree_sum(op, Table([Sparse(x, None, 200)]), trees), codes, free=1)
    graph = choose_forms(graph, BATCHES, Runtime()).graph
    assert "ScatterElements" in op_types(graph)
    assert "Equal" not in op_types(graph)
    assert_walked(graph, [codes], walk(trees, codes == np.arange(200)))


@pytest.mark.parametrize("optimize_for", [None, "batches"])
@pytest.mark.parametrize("width", [1, 3])
def test_symmetric_trees(forced, width, optimize_for):
    forced("BYTES")
    random = np.random.default_rng(0)
    trees = [grow_symmetric(random, depth, width) for depth in (0, 3, *[4] * 260)]
    rows = draw_rows(random, max(SIZES), np.float32)
    graph = shaped(trees, rows, Options(optimize_for=optimize_for)).graph
    assert "TreeEnsemble" not in op_types(graph)
    assert ("MatMulInteger" in op_types(graph)) == bool(optimize_for)
    assert_walked(graph, [rows], walk(trees, rows))


def test_both_forms_of_symmetric_trees_share_their_leaves():
    random = np.random.default_rng(0)
    trees = [grow_symmetric(random, 10) for _ in range(150)]
    graph = shaped(trees, np.zeros((1, NUMBERS), np.float32), Options()).graph
    assert "If" in op_types(graph)
    assert model_of(lower(graph)).ByteSize() < 1.1 * 150 * 2**10 * 8


def test_symmetric_trees_of_more_levels_than_a_byte_has_bits(forced):
    forced("BYTES")
    random = np.random.default_rng(0)
    trees = [grow_symmetric(random, depth) for depth in (10, 9)]
    rows = draw_rows(random, max(SIZES), np.float64)
    graph = shaped(trees, rows).graph
    assert "MatMulInteger" in op_types(graph)
    assert_walked(graph, [rows], walk(trees, rows))


@pytest.mark.parametrize(("borders", "in_bytes"), [(254, True), (255, False)])
def test_bytes_hold_254_borders(monkeypatch, borders, in_bytes):
    monkeypatch.setattr(costs, "switch_rows", lambda few, sliced: 2)
    random = np.random.default_rng(0)
    stumps = [grow_symmetric(random, 1) for _ in range(2 * borders)]
    cuts = np.arange(borders, dtype=float)
    trees = [replace(t, feature=np.zeros(3, int), threshold=np.full(3, cuts[i // 2])) for i, t in enumerate(stumps)]
    rows = draw_rows(random, max(SIZES), np.float32, cuts)
    graph = shaped(trees, rows).graph
    assert ("MatMulInteger" in op_types(graph)) == in_bytes
    assert_walked(graph, [rows], walk(trees, rows))


@pytest.mark.parametrize("width", [1, 3])
def test_groups(monkeypatch, width):
    monkeypatch.setattr(costs, "_GROUP_NODES", 200)
    random = np.random.default_rng(0)
    trees = [grow(random, leaves=count, sets=True, width=width) for count in (1, *[40] * 29)]
    rows = draw_rows(random, max(SIZES), np.float64)
    for optimize_for, groups in (("latency", 1), (None, 2), ("throughput", 15)):
        graph = shaped(trees, rows, Options(optimize_for=optimize_for)).graph
        assert op_types(graph).count("TreeEnsemble") == groups
        assert_walked(graph, [rows], walk(trees, rows))


@pytest.mark.parametrize(
    ("change", "runtime", "reason"),
    [
        ({}, Runtime(opset=17), "opset 18"),
        ({}, Runtime(is_onnxruntime=False), "needs onnxruntime"),
        ({"values": np.full(79, np.inf)}, Runtime(), "usual form"),
        ({"threshold": np.full(79, np.nan)}, Runtime(), "usual form"),
    ],
)
def test_forest_that_cannot_be_sliced_keeps_the_kernel_and_says_so(forced, change, runtime, reason):
    forced("FILLED")
    tree = replace(grow(np.random.default_rng(0)), **change)
    result = shaped([tree], np.zeros((1, NUMBERS + 1), np.float32), runtime=runtime)
    assert "If" not in op_types(result.graph)
    assert reason in result.notices[0]


def test_costs_slice_many_shallow_trees_and_leave_few_or_deep_ones():
    random = np.random.default_rng(0)
    rows = np.zeros((1, NUMBERS + 1), np.float32)
    shallow, deep = grow(random, leaves=64), grow(random, depth=25, leaves=600)
    assert shaped([shallow] * 300, rows).switches
    assert not shaped([shallow] * 3, rows).switches
    assert not shaped([deep] * 100, rows).switches
