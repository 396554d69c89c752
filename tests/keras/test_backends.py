"""Models in memory on the backend that KERAS_BACKEND names. Nothing here needs TensorFlow."""

import keras
import pytest
from keras import layers, ops

from onnxhub.testing import assert_same_answers
from tests.keras.models import check_saved, functional, randomised
from tests.keras.tables import MORE_TOKENS, SEQUENCE, embed, image


class Block(keras.Model):
    def __init__(self):
        super().__init__()
        self.attention, self.norm = layers.MultiHeadAttention(2, 3), layers.LayerNormalization()
        self.table, self.gain = ops.cos(ops.arange(300.0))[:, None], self.add_weight((4,))

    def call(self, x):
        batch, time, _ = ops.shape(x)
        x = x * self.gain + self.table[:time] * ops.arange(4.0)
        return ops.reshape(ops.gelu(self.norm(x + self.attention(x, x, use_causal_mask=True))), (batch, time * 4))


MODELS = {
    "cnn": (lambda _, x: layers.BatchNormalization()(layers.Conv2D(2, 3, 2, "same")(x / 255)), image()),
    "masked": (lambda _, x: layers.Bidirectional(layers.GRU(3))(embed(layers, x)), MORE_TOKENS),
    "mixed precision": (lambda _, x: layers.Dense(3, dtype="mixed_bfloat16")(ops.tanh(x)), SEQUENCE),
}


@pytest.mark.parametrize("name", MODELS)
def test_built_in_layers(name, tmp_path):
    body, x = MODELS[name]
    model = functional(body, (x,))
    assert_same_answers(model, x)
    check_saved(model, tmp_path / "model.keras")


def test_custom_code():
    model = Block()
    model(SEQUENCE)
    result = assert_same_answers(randomised(model), SEQUENCE, inputs=["x[N,T,4]"])
    assert [step.kind for step in result.report.steps] == ["keras.Custom"]
