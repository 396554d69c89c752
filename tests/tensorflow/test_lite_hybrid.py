"""Ops with integer weights and float operands, which LiteRT rounds to 8 bits as it runs."""

import numpy as np
import pytest

import onnxhub
from tests.tensorflow.lite_files import LiteFile, interpreted

STRIDES = {"strideW": 1, "strideH": 1}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def weights(file, random, shape, axis=None):
    scale = 0.004 if axis is None else random.uniform(0.002, 0.006, shape[axis])
    return file.constant(random.integers(-127, 128, shape, np.int8), scale=scale, axis=axis or 0)


def assert_rounds_as_litert(file, folder, random):
    """The rows differ in size, and one is zero. Without the rounding, the answers lie fifty times as far."""
    path = file.save(folder)
    x = random.normal(0.5, 1, file.graph.tensors[0].shape).astype(np.float32)
    x[0] *= 3
    x[1] = 0
    (expected,) = interpreted(path, x)
    (ours,) = onnxhub.run(onnxhub.convert(path, verify=False).model, x).values()
    (floats,) = onnxhub.run(onnxhub.convert(path, verify=False, dequantize=True).model, x).values()
    np.testing.assert_allclose(ours, expected, atol=2e-5)
    assert 1e-3 < np.abs(floats - expected).max() < 0.3


@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize("axis", [None, 0])
def test_fully_connected(tmp_path, random, asymmetric, axis):
    file = LiteFile()
    inputs = [file.input([3, 2, 32]), weights(file, random, (8, 32), axis), -1]
    table = "FullyConnectedOptions"
    file.op("FULLY_CONNECTED", inputs, [file.tensor([6, 8])], table, asymmetricQuantizeInputs=asymmetric)
    assert_rounds_as_litert(file, tmp_path, random)


@pytest.mark.parametrize("options", [{}, {"adjX": True, "asymmetricQuantizeInputs": True}], ids=str)
def test_batch_matmul(tmp_path, random, options):
    file = LiteFile()
    inputs = [file.input([3, 16, 16]), weights(file, random, (16, 8))]
    file.op("BATCH_MATMUL", inputs, [file.tensor([3, 16, 8])], "BatchMatMulOptions", **options)
    assert_rounds_as_litert(file, tmp_path, random)


@pytest.mark.parametrize(
    ("name", "table", "shape", "axis"),
    [
        ("CONV_2D", "Conv2DOptions", (4, 3, 3, 4), None),
        ("CONV_2D", "Conv2DOptions", (4, 3, 3, 4), 0),
        ("DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions", (1, 3, 3, 4), 3),
        ("TRANSPOSE_CONV", "TransposeConvOptions", (4, 3, 3, 4), 0),
    ],
)
def test_convolution(tmp_path, random, name, table, shape, axis):
    file = LiteFile()
    x, kernel = file.input([3, 5, 5, 4]), weights(file, random, shape, axis)
    inputs = [x, kernel, file.constant(np.ones(4, np.float32))]
    if name == "TRANSPOSE_CONV":
        inputs = [file.constant(np.int32([3, 5, 5, 4])), kernel, x]
    file.op(name, inputs, [file.tensor([3, 5, 5, 4])], table, **STRIDES)
    assert_rounds_as_litert(file, tmp_path, random)


@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize("width", [5, 2], ids=["plain", "projected"])
def test_fused_lstm(tmp_path, random, asymmetric, width):
    file = LiteFile()
    inputs = [file.input([3, 4, 6])]
    inputs += [weights(file, random, shape) for shape in [(5, 6)] * 4 + [(5, width)] * 4]
    inputs += [-1] * 3 + [file.constant(np.ones(5, np.float32)) for _ in range(4)]
    inputs += [weights(file, random, (2, 5)) if width == 2 else -1, -1]
    inputs += [file.tensor([3, size], is_state=True) for size in (width, 5)]
    options = {"fusedActivationFunction": 4, "asymmetricQuantizeInputs": asymmetric}
    outputs = [file.tensor([3, 4, width])]
    file.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, "UnidirectionalSequenceLSTMOptions", **options)
    assert_rounds_as_litert(file, tmp_path, random)


def test_fused_rnn(tmp_path, random):
    file = LiteFile()
    inputs = [file.input([3, 4, 6]), weights(file, random, (5, 6)), weights(file, random, (5, 5))]
    inputs += [file.constant(np.ones(5, np.float32)), file.tensor([3, 5], is_state=True)]
    outputs = [file.tensor([3, 4, 5])]
    file.op("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, outputs, "SequenceRNNOptions", fusedActivationFunction=1)
    assert_rounds_as_litert(file, tmp_path, random)


def test_weights_that_are_dequantised_first_round_nothing(tmp_path, random):
    file = LiteFile()
    x, real = file.input([3, 64]), file.tensor([32, 64])
    file.op("DEQUANTIZE", [weights(file, random, (32, 64))], [real])
    path = file.op("FULLY_CONNECTED", [x, real, -1], [file.tensor([3, 32])], "FullyConnectedOptions").save(tmp_path)
    rows = random.normal(size=(3, 64)).astype(np.float32)
    (ours,) = onnxhub.run(onnxhub.convert(path).model, rows).values()
    np.testing.assert_allclose(ours, *interpreted(path, rows), atol=1e-5)
