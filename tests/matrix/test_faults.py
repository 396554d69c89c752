"""The smallest graph that runs into each known fault of onnxruntime, against NumPy's answer on every release."""

import numpy as np
import pytest

from onnxhub.ir import Step
from onnxhub.ml import Tree, tree_sum
from onnxhub.opsets.negotiation import oldest_runtime, used_opsets
from onnxhub.targets.releases import parse_release
from tests.core.graphs import assert_same, build, feeds, lower, model_of, run
from tests.matrix.releases import RUNTIMES
from tests.runtimes import run_feeds

random = np.random.default_rng(0)
X, W = random.normal(size=(4, 3)), random.normal(size=(3, 3))
CUBE = random.normal(size=(2, 3, 4))
GAPS = np.where(random.random((4, 40)) < 0.2, np.nan, random.normal(size=(4, 40))).astype("float32")
HALVES = GAPS.astype("float16")
CODES = np.array([[np.nan, -1, 0, 1, 2, 31, 40, 64]], "float32").T
TEXTS = np.array([["a text too long to be stored in place", "b"], ["c", "d"]], object)


def forest(*trees):
    return lambda op, x: tree_sum(op, x, trees)


def tree(left, right, values, thresholds=0.5, **others):
    count = len(left)
    thresholds = np.zeros(count) + thresholds
    return Tree(np.array(left), np.array(right), np.zeros(count, int), thresholds, np.float32(values), **others)


def is_among(*members):
    return forest(tree([1, -1, -1], [2, -1, -1], [0, 1, 0], sets={0: np.array(members)}))


def no_rows(op, x):
    return op.Compress(x, x[:, 0] > 99, axis=0)


def stacked_texts(op, x):
    return op.loop(lambda turn: Step(scanned=[op.Gather(x, turn)]), trips=op.size(x, 0))


STUMP, LEAF = tree([1, -1, -1], [2, -1, -1], [0, 1, 2]), tree([-1], [-1], [7])
# The root's children are leaf 1 and split 1.
UNEVEN = tree([1, -1, 3, -1, -1], [2, -1, 4, -1, -1], [0, 2, 0, 1, 3], [0.5, 0, 5, 0, 0])

# For each fault: the graph, its input, its output, and the oldest release that its summary may name at opset 19.
CASES = {
    "a tree of one leaf": (forest(STUMP, LEAF), CODES, 9 - np.float32(CODES <= 0.5), None),
    "a leaf and a split": (forest(UNEVEN), CODES, np.float32([[3, 2, 2, 1, 1, 3, 3, 3]]).T, None),
    "a small set": (is_among(0, 1), CODES, np.float32(np.isin(CODES, [0, 1])), "1.23"),
    "NaN and a large set": (is_among(0, 40), CODES, np.float32(np.isin(CODES, [0, 40])), "1.23"),
    "Gemm and Tanh": (lambda op, x: op.Tanh(op.Gemm(x, W, W[0])), X, np.tanh(X @ W + W[0]), "1.18"),
    "Transpose and MatMul": (lambda op, x: op.Transpose(x) @ x, X, X.T @ X, None),
    "a transposed column and MatMul": (lambda op, x: op.Transpose(x) @ X, X[:, :1], X[:, :1].T @ X, None),
    "SiLU of a vector": (lambda op, x: x * op.Sigmoid(x), X[0], X[0] / (1 + np.exp(-X[0])), None),
    "scale and MatMul": (lambda op, x: (x * 0.1) @ W, X, X * 0.1 @ W, None),
    "MatMul and scale": (lambda op, x: x @ W / 3, X, X @ W / 3, None),
    "SiLU": (lambda op, x: x * op.Sigmoid(x), X, X / (1 + np.exp(-X)), None),
    "quick GELU": (lambda op, x: op.Sigmoid(x * 1.702) * x, X, X / (1 + np.exp(-1.702 * X)), None),
    "Relu and Clip": (lambda op, x: op.Clip(op.Relu(x), -1, 1), X, X.clip(0, 1), None),
    "Min with NaN": (lambda op, x: op.Min(x, x[::-1]), GAPS, np.minimum(GAPS, GAPS[::-1]), "1.19"),
    "Max with NaN in float16": (lambda op, x: op.Max(x, x[::-1]), HALVES, np.maximum(HALVES, HALVES[::-1]), "1.20"),
    "TopK of nothing": (lambda op, x: op.TopK(x[:0], [2]), X, X[:0, :2], None),
    "a sum of nothing": (lambda op, x: op.ReduceSum(no_rows(op, x), [0]), X, np.zeros((1, 3)), "1.17"),
    "a maximum of nothing": (lambda op, x: op.ReduceMax(no_rows(op, x), [0]), X, np.full((1, 3), -np.inf), "1.21"),
    "Einsum of one operand": (lambda op, x: op.Einsum(x, equation="abc->ca"), CUBE, CUBE.sum(1).T, None),
    "a constant output of strings": (lambda op, x: op.constant(TEXTS), X, TEXTS, None),
    "a Loop that stacks strings": (stacked_texts, TEXTS, TEXTS, "1.28"),
}


def named_release(lowered):
    return oldest_runtime(lowered.graph, used_opsets(lowered.graph, lowered.op.plan))


@pytest.mark.parametrize("name", CASES)
def test_the_summary_names_the_first_release_without_the_fault(name):
    function, x, expected, release = CASES[name]
    lowered = lower(build(function, x, free=1), opset=19, extra_opset="ai.onnx.ml:5")
    assert_same(run(lowered, x), [expected], rtol=1e-12, atol=1e-14)
    has_trees = any(node.op_type == "TreeEnsemble" for node in lowered.graph)
    assert named_release(lowered) == (release or ("1.21" if has_trees else "1.15"))


@pytest.mark.old_runtime
@pytest.mark.parametrize("free", [0, 1])
@pytest.mark.parametrize("name", CASES)
def test_a_file_for_the_release_avoids_the_fault(name, free):
    function, x, expected, _ = CASES[name]
    graph = build(function, x, free=free)
    for runtime, release in RUNTIMES.items():
        lowered = lower(graph, target=f"onnxruntime:{release}")
        if name == "a Loop that stacks strings" and parse_release(release) < (1, 28):
            assert [reason for _, reason in lowered.blocked] == [f"{name} is not available"]
            continue
        assert parse_release(named_release(lowered)) <= parse_release(release)
        assert_same(run_feeds(runtime, model_of(lowered), feeds(x)).values(), [expected], rtol=1e-12, atol=1e-14)
