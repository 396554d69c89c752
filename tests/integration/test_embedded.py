"""TensorFlow's, Keras's and Spark's models in chains and functions."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import onnxhub
from onnxhub.testing import assert_same_answers

random = np.random.default_rng(0)
ROWS = pd.DataFrame(random.normal(size=(60, 2)), columns=["a", "b"])
CLASSES = np.digitize(ROWS.a + ROWS.b, [-0.5, 0.5])
SCALER = StandardScaler().fit(ROWS)
WEIGHTS = random.normal(size=(2, 3)).astype("float32")
ROW_TYPE = tf.TensorSpec([None, 2], tf.float32, "rows")


class Network(tf.Module):
    def __init__(self):
        self.weights = tf.Variable(WEIGHTS)

    @tf.function(input_signature=[ROW_TYPE])
    def __call__(self, rows):
        return tf.nn.softmax(rows @ self.weights)

    @tf.function(input_signature=[ROW_TYPE])
    def serve(self, rows):
        return {"logits": rows @ self.weights, "scores": self(rows)}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    network, folder = Network(), tmp_path_factory.mktemp("models") / "network"
    tf.saved_model.save(network, folder, signatures=network.serve)
    return folder


def test_a_saved_model_ends_a_chain_with_its_own_outputs(saved):
    file = assert_same_answers([SCALER, saved], ROWS).model
    np.testing.assert_allclose(onnxhub.run(file, ROWS)["logits"], SCALER.transform(ROWS) @ WEIGHTS, atol=1e-5)


def test_labels_name_the_best_of_the_chosen_scores(saved):
    file = assert_same_answers([SCALER, f"{saved}:scores"], ROWS, labels=["x", "y", "z"]).model
    best = (SCALER.transform(ROWS) @ WEIGHTS).argmax(axis=1)
    assert onnxhub.run(file, ROWS)["label"].tolist() == ["xyz"[place] for place in best]


def test_a_saved_model_feeds_an_estimator(saved):
    rows = ROWS.to_numpy("float32")
    head = LogisticRegression().fit(rows @ WEIGHTS, CLASSES)
    file = assert_same_answers([f"{saved}:logits", head], rows).model
    assert onnxhub.run(file, rows)["label"].tolist() == head.predict(rows @ WEIGHTS).tolist()


def test_several_outputs_before_another_model_ask_for_a_choice(saved):
    with pytest.raises(
        onnxhub.UnsupportedError, match="gives logits, scores: name the one to use, as in network:logits"
    ):
        onnxhub.convert([saved, LogisticRegression().fit(ROWS.to_numpy() @ WEIGHTS, CLASSES)])


def test_a_width_that_does_not_fit_is_named(saved):
    with pytest.raises(onnxhub.UnsupportedError, match=r"takes rows as float32\[.*2\], and gets float64\[N,1\]"):
        onnxhub.convert([StandardScaler().fit(ROWS[["a"]]), saved])


def test_a_keras_model_of_images_feeds_an_estimator(tmp_path):
    import keras

    layers = [keras.Input((4, 4, 1)), keras.layers.Conv2D(3, 2), keras.layers.GlobalAveragePooling2D()]
    encoder, images = keras.Sequential(layers), random.normal(size=(60, 4, 4, 1)).astype("float32")
    encoder.save(tmp_path / "encoder.keras")
    head = LogisticRegression().fit(encoder.predict(images, verbose=0), CLASSES)
    assert_same_answers([tmp_path / "encoder.keras", head], images)


def test_a_function_calls_a_loaded_model_and_its_signature(saved):
    loaded = tf.saved_model.load(saved)

    def predict(frame):
        rows = tf.constant(SCALER.transform(frame), dtype=tf.float32)
        served = loaded.signatures["serving_default"](rows=rows)
        return {"best": loaded(rows).numpy().max(axis=1), "first": served["logits"].numpy()[:, 0]}

    assert_same_answers(predict, ROWS)
