"""The layout pass keeps the answers, and leaves no more Transposes than it must."""

import numpy as np
import pytest

from onnxhub import nn
from onnxhub.ir import Step
from onnxhub.passes.layout import move_transposes
from tests.core.built_graphs import build, op_types, run

rng = np.random.default_rng(0)
X = rng.normal(size=(2, 5, 6, 4)).astype("float32")
KERNEL = rng.normal(size=(1, 1, 4, 4)).astype("float32")
WIDTHS = rng.normal(size=(6, 1)).astype("float32")


def conv(op, x):
    return nn.convolution(op, x, KERNEL)


def gate(op, x):
    return op.Reshape(nn.global_pool(op, x, "average") @ KERNEL[0, 0], [0, 1, 1, 4])


# Each takes channels-last data and gives the same.
BETWEEN = {
    "unary": lambda op, x: op.Relu(x),
    "by channel": lambda op, x: x * KERNEL[0, 0, 0] + 1,
    "by width": lambda op, x: WIDTHS - x,
    "clip": lambda op, x: op.Clip(x, None, 1.0),
    "where": lambda op, x: op.Where(x > 0, x, WIDTHS),
    "residual": lambda op, x: x + conv(op, x),
    "squeeze and excite": lambda op, x: x * gate(op, x),
    "pad": lambda op, x: op.Pad(x, [0, 1, 2, 0, 0, 3, 0, 0]),
    "pad on axes": lambda op, x: op.Pad(x, [1, 2], None, [-2]),
    "slice": lambda op, x: x[:, 1:, ::2],
    "slice with no axes": lambda op, x: op.Slice(x, np.int32([0, 1]), np.int32([9, 3])),
    "concat and split": lambda op, x: op.Concat(*op.node("Split", x, axis=-1, num_outputs=2)[::-1], axis=3),
    "gather": lambda op, x: op.Gather(x, [2, 0], axis=1),
    "reduce": lambda op, x: x - op.ReduceMean(x, [1, -2]),
    "softmax": lambda op, x: op.Softmax(x),
    "shape": lambda op, x: x * op.Shape(x, start=0, end=2)[0].astype("float32"),
}
# Each gives data of another rank, which is then in the right order by itself.
ENDS = {
    "mean": lambda op, x: op.ReduceMean(x, [1, 2], keepdims=0),
    "argmax": lambda op, x: op.ArgMax(x, axis=-1, keepdims=0),
    "one channel": lambda op, x: x[..., 1],
    "squeeze": lambda op, x: op.Squeeze(x[..., :1], [3]),
    "pooled": lambda op, x: nn.global_pool(op, x, "max", keepdims=True),
}


def assert_same_after_the_pass(function, free=(0,)):
    expected = run(build(function, [X], free), [X])
    graph = build(function, [X], free)
    move_transposes(graph)
    for actual, wanted in zip(run(graph, [X]), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5, strict=True)
    return graph


def transposes_left(function):
    return op_types(assert_same_after_the_pass(function)).count("Transpose")


@pytest.mark.parametrize("name", BETWEEN)
def test_nothing_is_left_between_two_convolutions(name):
    assert transposes_left(lambda op, x: conv(op, BETWEEN[name](op, conv(op, x)))) == 2


@pytest.mark.parametrize("name", ENDS)
def test_the_last_transpose_falls_away(name):
    assert transposes_left(lambda op, x: ENDS[name](op, conv(op, x))) == 1


def test_a_residual_from_the_input_shares_its_transpose():
    assert transposes_left(lambda op, x: conv(op, x + conv(op, x))) == 2


def test_an_output_in_the_middle_is_kept():
    assert transposes_left(lambda op, x: [y := op.Relu(conv(op, x)), conv(op, y)]) == 3


def test_transposes_that_cancel_at_an_output():
    assert transposes_left(lambda op, x: op.Transpose(op.Transpose(x, perm=[0, 2, 3, 1]), perm=[0, 3, 1, 2])) == 0


def test_inside_a_loop():
    def body(op, x):
        return op.loop(lambda _, y: Step([conv(op, op.Relu(conv(op, y)))]), [x], trips=2)

    assert transposes_left(body) == 2


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_keep_their_answers(seed):
    same_shape = ["unary", "by channel", "clip", "residual", "squeeze and excite", "reduce", "softmax", "shape"]

    def graph(op, x):
        choose = np.random.default_rng(seed)
        values = [x, conv(op, x)]
        for _ in range(8):
            a, b = (values[i] for i in choose.integers(len(values), size=2))
            values.append(op.Tanh(BETWEEN[choose.choice(same_shape)](op, a) + b))
        return [
            values[-1],
            op.Transpose(values[-2], perm=choose.permutation(4)),
            ENDS[choose.choice(list(ENDS))](op, b),
        ]

    assert_same_after_the_pass(graph, free=(0, 1, 2))
