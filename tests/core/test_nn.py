"""`onnxhub.nn` against plain NumPy. tests/keras holds its convolutions and resizing to TensorFlow's."""

import itertools

import numpy as np
import pytest

from onnxhub import nn
from tests.core.built_graphs import build, evaluate, op_types

rng = np.random.default_rng(0)


def floats(*shape):
    return rng.normal(size=shape).astype("float32")


def close(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("free", [(0,), (0, 1)], ids=["fixed", "free"])
@pytest.mark.parametrize(("length", "size", "stride"), list(itertools.product([6, 7], [1, 2, 3], [1, 2, 4])))
def test_same_padding(length, size, stride, free):
    x, kernel = floats(2, length, 3), floats(size, 3, 2)
    count = -(-length // stride)
    first = -(max((count - 1) * stride + size - length, 0) // 2)
    padded = np.pad(x, [(0, 0), (size, size), (0, 0)], constant_values=np.nan)
    windows = np.stack([padded[:, size + first + i * stride :][:, :size] for i in range(count)], axis=1)
    options = {"strides": stride, "padding": "same"}
    conv, most, mean = evaluate(
        lambda op, x: [
            nn.convolution(op, x, kernel, **options),
            nn.max_pool(op, x, size, **options),
            nn.average_pool(op, x, size, **options),
        ],
        x,
        free=free,
    )
    close(conv, np.einsum("ntkc,kco->nto", np.nan_to_num(windows), kernel))
    close(most, np.nanmax(windows, axis=2))
    close(mean, np.nanmean(windows, axis=2))


@pytest.mark.parametrize("free", [(0,), (0, 1)], ids=["fixed", "free"])
@pytest.mark.parametrize("count", [1, 3, 4, 8, 11])
def test_adaptive_pool(count, free):
    x = floats(2, 8, 3)
    windows = [x[:, i * 8 // count : -(-(i + 1) * 8 // count)] for i in range(count)]
    most, mean = evaluate(
        lambda op, x: [nn.adaptive_pool(op, x, kind, count) for kind in ("max", "average")], x, free=free
    )
    close(most, np.stack([window.max(1) for window in windows], 1))
    close(mean, np.stack([window.mean(1) for window in windows], 1))


@pytest.mark.parametrize(
    "equation",
    [
        *["ab,bc->ac", "abc,cde->abde", "abcd,cde->abe", "aecd,abcd->acbe", "...c,cd->...d", "ab,cd->dbca", "ab,ab->"],
        *["ab,b", "a,ab->b", "abc,cd->a", "ab,ab->ab", "a...,a...->...", "aa,ab->b", "ab->ba", "ab,bc,cd->ad"],
        *["abcd,ade->abce", "ab,c->c"],
    ],
)
def test_einsum(equation):
    sizes = dict(zip("abcde.", [2, 3, 4, 5, 6, 2], strict=True))
    arrays = [floats(*map(sizes.get, term.replace("...", ".."))) for term in equation.split("->")[0].split(",")]
    close(evaluate(lambda op, *xs: nn.einsum(op, equation, *xs), *arrays, free=())[0], np.einsum(equation, *arrays))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def step(cell, x, state):
    a, b = x @ cell.kernel + cell.bias, state[0] @ cell.recurrent_kernel
    if cell.kind == "RNN":
        return [np.tanh(a + b)]
    if cell.kind == "LSTM":
        i, f, c, o = np.split(a + b, 4)
        carry = sigmoid(f) * state[1] + sigmoid(i) * np.tanh(c)
        return [sigmoid(o) * np.tanh(carry), carry]
    (az, ar, ah), (bz, br, bh) = np.split(a, 3), np.split(b, 3)
    return [sigmoid(az + bz) * state[0] + (1 - sigmoid(az + bz)) * np.tanh(ah + sigmoid(ar + br) * bh)]


@pytest.mark.parametrize("zero_masked", [False, True])
@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("kind", ["LSTM", "GRU", "RNN", "Scan"])
def test_every_mask_pattern(kind, backwards, zero_masked):
    mask = np.array(list(itertools.product([False, True], repeat=4)))
    width = 3 * {"LSTM": 4, "GRU": 3}.get(kind, 1)
    weights = floats(2, width), floats(3, width), floats(width)
    cell = nn.Cell(kind.replace("Scan", "RNN"), *weights, reset_after=kind == "GRU")
    x, state = floats(16, 4, 2), [floats(16, 3) for _ in range(1 + (kind == "LSTM"))]
    options = {"backwards": backwards, "zero_masked": zero_masked}

    def graph(op, x, mask, *state):
        def turn(item, state):
            new = op.Tanh(item @ cell.kernel + cell.bias + state[0] @ cell.recurrent_kernel)
            return new, [new]

        result = (nn.scan_cell if kind == "Scan" else nn.recurrent)(
            op, turn if kind == "Scan" else cell, x, state, mask=mask, **options
        )
        return [result.sequence, result.last, *result.state]

    assert kind in op_types(build(graph, [x, mask, *state]))
    sequence, last, *final = evaluate(graph, x, mask, *state)
    for row in range(16):
        current, output = [part[row] for part in state], np.zeros(3)
        for time in reversed(range(4)) if backwards else range(4):
            if mask[row, time]:
                current = step(cell, x[row, time], current)
                output = current[0]
            elif zero_masked:
                output = np.zeros(3)
            close(sequence[row, time], output)
        close(last[row], output)
        close(np.stack(final)[:, row], current)


def test_a_query_that_sees_nothing():
    scores, value = floats(1, 2, 3), floats(1, 3, 4)
    mask = np.array([[False] * 3, [True, False, False]])
    mean, zeros = evaluate(
        lambda op, s, v: [
            nn.attention(op, s, v, mask=op.constant(mask), zero_masked=zero)[0] for zero in (False, True)
        ],
        scores,
        value,
    )
    close(mean[0], [value[0].mean(0), value[0, 0]])
    close(zeros[0], [np.zeros(4), value[0, 0]])
