"""Integer products on x86 without VNNI, where onnxruntime's kernel for uint8 by int8 saturates."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

import onnxhub
from onnxhub.passes.precision import quantising
from tests.core.graphs import build, feeds, lower, model_of
from tests.runtimes import WITHOUT_VNNI, run_feeds

pytestmark = pytest.mark.old_runtime
LITE = Path(__file__).parents[1] / "tensorflow" / "fixtures" / "lite"
HIGH, ONE = np.full((2, 64), 127, np.int8), np.float32(1)


def emulated(model, given):
    *_, last = run_feeds(WITHOUT_VNNI, model, given).values()
    return last


def test_the_emulated_processor_saturates():
    header = '<ir_version: 8, opset_import: ["" : 13]>'
    graph = "g (uint8[1,2] a, int8[2,1] b) => (int32[1,1] y) { y = MatMulInteger(a, b) }"
    given = {"a": np.full((1, 2), 255, np.uint8), "b": np.full((2, 1), 127, np.int8)}
    assert emulated(onnx.parser.parse_model(header + graph), given).item() == 2**15 - 1


def real(op, stored):
    return op.DequantizeLinear(stored, ONE, op.constant(0, stored.dtype))


def in_steps(op, y):
    return op.QuantizeLinear(y, np.float32(2**14), np.uint8(0))


PRODUCTS = {
    "signed rows": (lambda op, x: op.MatMulInteger(x, HIGH.T), HIGH, 64 * 127 * 127),
    "unsigned rows": (lambda op, x: op.MatMulInteger(x, HIGH.T), HIGH.view(np.uint8) * 2, 64 * 254 * 127),
    "transposed weights": (
        lambda op, x: in_steps(op, real(op, x) @ op.Transpose(real(op, op.constant(HIGH)))),
        HIGH.view(np.uint8) * 2,
        126,
    ),
    "two computed operands": (
        lambda op, x: in_steps(op, real(op, x.astype(np.uint8) * 2) @ real(op, op.Transpose(x))),
        HIGH,
        126,
    ),
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_the_largest_products_are_exact(name):
    function, x, expected = PRODUCTS[name]
    assert (emulated(model_of(lower(build(function, x))), feeds(x)) == expected).all()


@pytest.mark.parametrize(("channels", "group"), [(16, 1), (1, 1), (16, 16)])
def test_a_quantised_convolution_of_the_largest_values(channels, group):
    images, kernel = np.ones((1, channels, 5, 5), "float32"), np.ones((16, channels // group, 3, 3), "float32")
    graph = build(lambda op, x: op.Conv(x, kernel, group=group) * 2, images)
    layers = quantising.layers_for_int8(graph)
    ranges = {graph.inputs[0]: (0.0, 1.0), layers[0].outputs[0]: (0.0, float(kernel[0].size))}
    model = model_of(lower(quantising.quantise(graph, ranges, layers)))
    np.testing.assert_allclose(emulated(model, feeds(images)), 2 * kernel[0].size, rtol=1e-6)


def test_a_float_layer_between_quantised_ones_stays_in_float():
    images, kernel = np.ones((1, 16, 5, 5), "float32"), np.ones((16, 16, 1, 1), "float32") / 16
    graph = build(lambda op, x: op.Conv(op.Conv(op.Conv(x, kernel), kernel), kernel) * 2, images)
    first, _, last = quantising.layers_for_int8(graph)
    ranges = dict.fromkeys(quantising.values_to_calibrate(graph, [first, last]), (0.0, 1.0))
    model = model_of(lower(quantising.quantise(graph, ranges, [first, last])))
    np.testing.assert_allclose(emulated(model, feeds(images)), 2, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_a_file_keeps_its_budget():
    rows, digits = load_digits(return_X_y=True)
    rows = (rows / 16).astype("float32")
    model = MLPClassifier((128, 64), max_iter=20, random_state=0).fit(rows, digits)
    file = onnxhub.convert(model, rows[:400], quantize="int8", max_loss=0.01).model
    expected = model.predict_proba(rows[400:700])
    assert np.linalg.norm(emulated(file, {"X": rows[400:700]}) - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.parametrize("form", ["int8", "uint8"])
def test_a_tflite_file_gives_what_it_does_in_floats(form):
    model = onnxhub.convert(LITE / f"vision_{form}.tflite", verify=False).model
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    unfused = onnxruntime.InferenceSession(model.SerializeToString(), options)
    (port,) = unfused.get_inputs()
    shape = [dim if isinstance(dim, int) else 4 for dim in port.shape]
    given = {port.name: np.random.default_rng(0).integers(0, 256, shape).astype(form)}
    np.testing.assert_allclose(emulated(model, given), unfused.run(None, given)[-1].astype(int), atol=8)
