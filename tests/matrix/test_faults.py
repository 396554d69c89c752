"""The smallest graph that runs into each known fault of onnxruntime, against NumPy's answer on every release."""

import numpy as np
import onnxruntime
import pytest

from onnxhub import nn
from onnxhub.ir import Step
from onnxhub.ml import Tree, tree_sum
from onnxhub.opsets.negotiation import oldest_runtime, used_opsets
from onnxhub.targets.releases import ceilings_of, parse_release
from tests.core.graphs import assert_same, build, feeds, lower, model_of, run
from tests.matrix.releases import RUNTIMES
from tests.runtimes import run_feeds

random = np.random.default_rng(0)
X, W = random.normal(size=(4, 3)), random.normal(size=(3, 3))
CUBE = random.normal(size=(2, 3, 4))
GAPS = np.where(random.random((4, 40)) < 0.2, np.nan, random.normal(size=(4, 40))).astype("float32")
HALVES = GAPS.astype("float16")
CODES = np.array([[np.nan, -1, 0, 1, 2, 31, 40, 64]], "float32").T
WHOLE = random.integers(2, 9, (4, 3))
BELOW_ZERO = np.full((1, 2, 4, 4), -1, "float32")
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


def pooled(name, width):
    pads = [0, 0, width, width] * 2
    return lambda op, x: op.node(name, op.Pad(x, pads), kernel_shape=[2, 2], strides=[2, 2])[0]


def framed(count):
    """The pools of `BELOW_ZERO` within a frame of zeros."""
    return np.pad(BELOW_ZERO[:, :, :count, :count], [(0, 0), (0, 0), (1, 1), (1, 1)])


def normalised(op, x):
    return x / op.Sqrt(op.ReduceMean(x**2.0, [-1]) + 1 / 7) * W[0]


def summed_rows(op, x):
    return op.ScatterND(np.zeros((2, 3)), [[1], [0], [1], [1]], x, reduction="add")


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
    "Pad and MaxPool": (pooled("MaxPool", 1), BELOW_ZERO, framed(1), None),
    "a wide Pad and AveragePool": (pooled("AveragePool", 2), BELOW_ZERO, framed(2), None),
    "a normalisation": (normalised, X, X / np.sqrt((X * X).mean(1, keepdims=True) + 1 / 7) * W[0], None),
    "a whole reciprocal": (lambda op, x: 1 / x * (x + 7), WHOLE, WHOLE * 0, None),
    "a reciprocal with more axes": (lambda op, x: np.ones((1, 1, 1)) / x * (x + 7), X, (1 + 7 / X)[None], None),
    "a factor near 1": (lambda op, x: abs(abs(x) * (1 + 1e-9)), X, abs(X) * (1 + 1e-9), None),
    "a divisor near 1": (lambda op, x: abs(abs(x) / (1 + 1e-9)), X, abs(X) / (1 + 1e-9), None),
    "a term near 0": (lambda op, x: abs(x * 1e-60 + 1e-60) * 1e60, X, abs(X + 1), None),
    "less a term near 0": (lambda op, x: abs(x * 1e-60 - 1e-60) * 1e60, X, abs(X - 1), None),
    "Gather of a Range": (lambda op, x: op.Gather(x, op.Range(op.size(x, 0) - 1, -1, -1)), X, X[::-1], None),
    "rounding to float32": (
        lambda op, x: abs(abs(x).astype("f4").astype("f8")),
        X,
        abs(X).astype("f4") + X * 0,
        "1.17",
    ),
    "a byte that wraps": (lambda op, x: (x * 100).astype("u1").astype("i8") + 1, WHOLE, WHOLE * 100 % 256 + 1, "1.17"),
    "ScatterND into one place": (summed_rows, X, np.array([X[1], X[[0, 2, 3]].sum(0)]), None),
    "a whole sum of nothing": (lambda op, x: op.ReduceSum(no_rows(op, x), [0]), WHOLE, WHOLE[:1] * 0, "1.17"),
    "TopK of nothing": (lambda op, x: op.TopK(x[:0], [2]), X, X[:0, :2], None),
    "a sum of nothing": (lambda op, x: op.ReduceSum(no_rows(op, x), [0]), X, np.zeros((1, 3)), "1.17"),
    "a maximum of nothing": (lambda op, x: op.ReduceMax(no_rows(op, x), [0]), X, np.full((1, 3), -np.inf), "1.21"),
    "Einsum of one operand": (lambda op, x: op.Einsum(x, equation="abc->ca"), CUBE, CUBE.sum(1).T, None),
    "allowzero and -1": (
        lambda op, x: op.Reshape(x, op.vector(op.size(x, 0), -1), allowzero=1),
        CUBE,
        CUBE.reshape(2, -1),
        None,
    ),
    "a constant output of strings": (lambda op, x: op.constant(TEXTS), X, TEXTS, None),
    "a Loop that stacks strings": (stacked_texts, TEXTS, TEXTS, "1.28"),
}
REFUSED_BEFORE = {"a constant output of strings": (1, 12), "a Loop that stacks strings": (1, 28)}


def named_release(lowered):
    return oldest_runtime(lowered.graph, used_opsets(lowered.graph, lowered.op.plan))


@pytest.mark.parametrize("name", CASES)
def test_the_summary_names_the_first_release_without_the_fault(name):
    function, x, expected, release = CASES[name]
    lowered = lower(build(function, x, free=1), opset=19, extra_opset="ai.onnx.ml:5")
    assert_same(run(lowered, x), [expected], rtol=1e-12, atol=1e-14)
    has_trees = any(node.op_type == "TreeEnsemble" for node in lowered.graph)
    assert named_release(lowered) == (release or ("1.21" if has_trees else "1.16"))


@pytest.mark.old_runtime
@pytest.mark.parametrize("free", [0, 1])
@pytest.mark.parametrize("name", CASES)
def test_a_file_for_the_release_avoids_the_fault(name, free):
    function, x, expected, _ = CASES[name]
    graph = build(function, x, free=free)
    for runtime, release in RUNTIMES.items():
        lowered = lower(graph, target=f"onnxruntime:{release}")
        if parse_release(release) < REFUSED_BEFORE.get(name, (1, 0)):
            assert [reason for _, reason in lowered.blocked] == [f"{name} is not available"]
            continue
        assert parse_release(named_release(lowered)) <= parse_release(release)
        assert_same(run_feeds(runtime, model_of(lowered), feeds(x)).values(), [expected], rtol=1e-12, atol=1e-14)


def recurrence(kind, backwards=False, masked=False):
    gates = {"LSTM": 4, "GRU": 3, "RNN": 1}[kind]
    cell = nn.Cell(kind, np.ones((4, 2 * gates), "float32"), np.ones((2, 2 * gates), "float32"))

    def layer(op, x):
        start = [op.full([op.size(x, 0), 2], 7, "float32")] * (2 if kind == "LSTM" else 1)
        result = nn.recurrent(op, cell, x, start, mask=x[:, :, 0] > 0 if masked else None, backwards=backwards)
        return [result.sequence, result.state[0]]

    return layer


def loading(opset):
    return [runtime for runtime, release in RUNTIMES.items() if ceilings_of(parse_release(release)).opset >= opset]


ON_NOTHING = {
    "TopK": lambda op, x: op.node("TopK", x, [2]),
    **{kind: recurrence(kind) for kind in ("LSTM", "GRU", "RNN")},
    "a backward GRU": recurrence("GRU", backwards=True),
    "a masked LSTM": recurrence("LSTM", masked=True),
}


@pytest.mark.old_runtime
@pytest.mark.parametrize("opset", [9, 10, 13, 18])
@pytest.mark.parametrize("name", ON_NOTHING)
def test_an_empty_batch_gets_an_empty_answer(name, opset):
    x = CUBE.astype("float32")
    if name == "a masked LSTM":
        opset = max(opset, 10)  # it sorts as many steps as there are
    lowered = lower(build(ON_NOTHING[name], x, free=2), opset=opset)
    whole = run(lowered, x)
    for runtime in loading(opset):
        assert_same(run_feeds(runtime, model_of(lowered), feeds(x)).values(), whole, atol=1e-5)
        assert_same(run_feeds(runtime, model_of(lowered), feeds(x[:0])).values(), [y[:0] for y in whole])


@pytest.mark.old_runtime
@pytest.mark.parametrize("kind", ["LSTM", "GRU", "RNN"])
def test_a_sequence_of_no_steps_leaves_the_state_as_it_was(kind):
    x = CUBE.astype("float32")
    model = model_of(lower(build(recurrence(kind), x, free=2), opset=18))
    for runtime in loading(18):
        expected = [np.zeros((2, 0, 2), "float32"), np.full((2, 2), 7, "float32")]
        assert_same(run_feeds(runtime, model, feeds(x[:, :0])).values(), expected)


def test_threads_that_scatter_into_one_place_lose_no_update():
    ones = np.ones((200_000, 1), "float32")
    places = np.zeros(ones.shape, np.int64)
    graph = build(lambda op, x, at: op.ScatterND(np.zeros((1, 1), "float32"), at, x, reduction="add"), ones, places)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 4
    session = onnxruntime.InferenceSession(model_of(lower(graph)).SerializeToString(), options)
    assert session.run(None, feeds(ones, places))[0].item() == len(ones)
