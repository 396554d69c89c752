"""Whole networks as TFLite files. Making them takes minutes."""

import numpy as np
import pytest
import tf_keras as keras

import onnxhub
from tests.tensorflow.fixtures.make_lite import in_form, tf

pytestmark = pytest.mark.slow

SHAPE = (224, 224, 3)


def lite_network(name, form):
    """Batch norms get the statistics of real activations, as training gives them. Without that, all answers fade."""
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(weights=None, input_shape=SHAPE, classifier_activation=None)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(np.random.default_rng(0).normal(size=(4, *SHAPE)).astype(np.float32), training=True)
    return in_form(tf.lite.TFLiteConverter.from_keras_model(model), form, SHAPE).convert()


@pytest.mark.parametrize("form", ["float32", "int8"])
@pytest.mark.parametrize("name", ["MobileNetV2", "EfficientNetB0"])
def test_network_gives_the_interpreters_answers(tmp_path, name, form):
    (tmp_path / "model.tflite").write_bytes(lite_network(name, form))
    # Untrained networks amplify rounding, and more so far from the images that they were calibrated on.
    sample = np.random.default_rng(0).normal(0, 28 if form == "int8" else 1, (2, *SHAPE)).clip(-128, 127).astype(form)
    assert onnxhub.convert(tmp_path / "model.tflite", sample).report.verification.status == "same"
