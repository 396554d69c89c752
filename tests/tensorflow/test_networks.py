"""Whole networks, as SavedModels."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from onnxhub.testing import assert_same_answers
from tests.tensorflow.parity import floats, onnx_ops

pytestmark = pytest.mark.slow

IMAGES = floats(3, 64, 64, 3, low=0, high=255)
TOKENS = np.array([[3, 9, 0, 4, 0, 0], [0, 0, 5, 1, 2, 8], [0] * 6], "int32")


def application(name):
    """With real batch statistics and visible residual branches, so that the output depends on every layer."""
    network = getattr(keras.applications, name)(weights=None, input_shape=IMAGES.shape[1:], classifier_activation=None)
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
        if "layer_scale" in layer.name:
            layer.gamma.assign(tf.fill(layer.gamma.shape, 0.3))
    network(floats(24, *IMAGES.shape[1:], low=0, high=255), training=True)
    return network


def transformer():
    layers = keras.layers
    x = layers.Embedding(10, 32, mask_zero=True)(tokens := keras.Input((None,), dtype="int32"))
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 8)(x, x, use_causal_mask=True))
        x = layers.LayerNormalization()(x + layers.Dense(32)(layers.Dropout(0.1)(layers.Dense(64, "gelu")(x))))
    return keras.Model(tokens, layers.Dense(5)(x))


def masked_bilstm():
    layers = keras.layers
    recurrent = [layers.Bidirectional(layers.LSTM(16, return_sequences=more)) for more in (True, False)]
    return keras.Sequential([keras.Input((None,), dtype="int32"), layers.Embedding(10, 8, mask_zero=True), *recurrent])


@pytest.mark.parametrize(
    ("build", "sample", "counts"),
    [
        pytest.param(lambda: application("ResNet50"), IMAGES, {"Conv": 53, "Transpose": 1, "Mul": 0}, id="ResNet50"),
        pytest.param(lambda: application("EfficientNetB0"), IMAGES, {"Conv": 81, "Transpose": 1}, id="EfficientNetB0"),
        pytest.param(
            lambda: application("ConvNeXtTiny"), IMAGES, {"LayerNormalization": 23, "Gelu": 18}, id="ConvNeXtTiny"
        ),
        pytest.param(transformer, TOKENS, {"LayerNormalization": 4, "Gelu": 2}, id="transformer"),
        pytest.param(masked_bilstm, TOKENS, {"LSTM": 4, "Loop": 0}, id="masked BiLSTM"),
    ],
)
def test_network(tmp_path, build, sample, counts):
    keras.utils.set_random_seed(0)
    build().export(tmp_path, verbose=False)
    ops = onnx_ops(assert_same_answers(tmp_path, sample).model.graph)
    assert {op: ops.count(op) for op in counts} == counts
