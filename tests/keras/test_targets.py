"""Networks on the runtimes of Windows 10, on OpenVINO, and at old opsets."""

import numpy as np
import onnx
import pytest

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.keras.models import functional
from tests.keras.tables import SEQUENCE, TOKENS, embed, image
from tests.runtimes import run_feeds, run_on


def cnn(layers, x):
    x = layers.Conv2D(4, 3, strides=2, padding="same")(layers.Rescaling(1 / 255)(x))
    x = layers.ReLU(6.0)(layers.BatchNormalization()(x))
    x = layers.Add()([x, layers.SeparableConv2D(4, 3, padding="same", activation="hard_silu")(x)])
    x = layers.AveragePooling2D(2)(layers.MaxPooling2D(2, 1, "same")(layers.UpSampling2D()(x)))
    x = layers.Concatenate()([layers.Flatten()(x), layers.GlobalAveragePooling2D()(x)])
    return layers.Dense(3, "softmax")(x)


def lstm(layers, x):
    x = layers.Bidirectional(layers.LSTM(3, return_sequences=True))(x)
    return layers.Dense(2, "sigmoid")(layers.LSTM(3)(x))


MODELS = {
    "cnn": (cnn, image()),
    "lstm": (lstm, SEQUENCE),
    "embedding and gru": (lambda layers, x: layers.GRU(3)(layers.Embedding(5, 4)(x)), TOKENS),
    "masked lstm": (lambda layers, x: layers.LSTM(3, return_sequences=True)(embed(layers, x)), TOKENS),
    "masked gru": (lambda layers, x: layers.GRU(3, go_backwards=True)(embed(layers, x)), TOKENS),
    "state of a masked lstm": (lambda layers, x: layers.LSTM(3, return_state=True)(embed(layers, x))[2], TOKENS),
    "attention": (lambda layers, x: layers.LayerNormalization()(layers.MultiHeadAttention(2, 3)(x, x)), SEQUENCE),
}


@pytest.mark.old_runtime
@pytest.mark.parametrize("target", ["rs5", "rs6", "core-ops"])
@pytest.mark.parametrize("name", MODELS)
def test_runs_on_the_runtime_of_its_time(name, target):
    body, x = MODELS[name]
    model = functional(body, (x,))
    converted = onnxhub.convert(model, target=target).model
    for rows in (x, x[:1]):
        np.testing.assert_allclose(*run_on(target, converted, rows).values(), model(rows), atol=1e-5)


@pytest.mark.parametrize("opset", [7, 9, 11, 13, 17])
@pytest.mark.parametrize("name", MODELS)
def test_old_opsets(name, opset):
    body, x = MODELS[name]
    assert assert_same_answers(functional(body, (x,)), x, opset=opset).report.opsets == {"ai.onnx": opset}


def test_a_cnn_converts_for_rs4():
    converted = onnxhub.convert(functional(cnn, (image(),)), target="rs4", inputs=["in0[1,9,12,3]"]).model
    onnx.checker.check_model(converted)
    assert (converted.ir_version, converted.opset_import[0].version) == (3, 1)


@pytest.mark.old_runtime
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_image_with_a_gap_gets_no_class_on_openvino(value):
    x = image()
    converted = onnxhub.convert(functional(cnn, (x,)), target="core-ops").model
    convolved = {node.output[0] for node in converted.graph.node if node.op_type == "Conv"}
    assert next(node.op_type for node in converted.graph.node if convolved & set(node.input)) == "Clip"
    assert [node.op_type for node in converted.graph.node].count("Less") == 1
    spoilt = x.copy()
    spoilt[1, 2, 3] = value
    with pytest.raises(RuntimeError, match=r"(?i)slice"):
        run_feeds("core-ops", converted, {"in0": spoilt})
    with pytest.warns(UserWarning, match="a convolution gets NaN"):
        scored = onnxhub.run(converted, spoilt)
    assert np.isnan(*scored.values()).any(axis=1).tolist() == [row == 1 for row in range(len(x))]
