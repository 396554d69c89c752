"""Models as they are served: with their own text cleaning, with sampling, and cut loose from their training inputs."""

import re
import string

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
import tf_keras
from keras import layers, ops

import onnxhub

TEXTS = np.array([["Good film.<br />Loved it!"], ["bad, BAD été"], [""]], object)
STANDARDIZE = """
import re, string, tensorflow as tf

def standardize(text):
    text = tf.strings.regex_replace(tf.strings.lower(text), "<br />", " ")
    return tf.strings.regex_replace(text, f"[{re.escape(string.punctuation)}]", "")
"""


def verified(model, sample=None, **options):
    result = onnxhub.convert(model, sample, **options)
    assert result.report.verification.status == "same", result.report.verification.reason
    return result


def dims(ports):
    return {port.name: [d.dim_param or d.dim_value for d in port.type.tensor_type.shape.dim] for port in ports}


def standardize(text):
    text = tf.strings.regex_replace(tf.strings.lower(text), "<br />", " ")
    return tf.strings.regex_replace(text, f"[{re.escape(string.punctuation)}]", "")


def text_model(package):
    vectors = package.layers.TextVectorization(standardize=standardize, output_sequence_length=5)
    vectors.adapt(tf.constant(TEXTS))
    return package.Sequential([package.Input((1,), dtype="string"), vectors, package.layers.Embedding(20, 2)])


@pytest.mark.parametrize("package", [keras, tf_keras])
def test_own_standardize_function(package):
    model = verified(text_model(package), TEXTS).model
    assert "ai.onnx.contrib" not in [opset.domain for opset in model.opset_import]


def test_own_standardize_function_in_a_file(tmp_path):
    text_model(keras).save(tmp_path / "model.keras")
    (tmp_path / "cleaning.py").write_text(STANDARDIZE)
    with pytest.raises(onnxhub.UnsupportedError, match=r"(?s)standardize function.*--import"):
        onnxhub.convert(tmp_path / "model.keras")
    verified(tmp_path / "model.keras", TEXTS, imports=[tmp_path / "cleaning.py"], trust=["tests"])


class Draw(layers.Layer):
    def __init__(self, draw):
        super().__init__(name="drawn")
        self.draw, self.seeds = draw, keras.random.SeedGenerator(1)

    def call(self, x):
        return self.draw(x, self.seeds)


@pytest.mark.parametrize(
    "draw",
    [
        lambda x, seed: x + keras.random.normal(ops.shape(x), 1.0, 3.0, seed=seed),
        lambda x, seed: keras.random.truncated_normal(ops.shape(x), 1.0, 3.0, seed=seed),
        lambda x, seed: keras.random.uniform(ops.shape(x), -1.0, 5.0, seed=seed),
        lambda x, seed: keras.random.randint(ops.shape(x), -2, 3, seed=seed),
        lambda x, seed: keras.random.categorical(x, 2, seed=seed),
        lambda x, seed: keras.random.dropout(x, 0.3, seed=seed),
    ],
)
def test_draws_follow_the_distribution_and_are_not_compared(draw):
    x, layer = keras.Input((3,), name="x"), Draw(draw)
    model = keras.Model(x, [layers.Dense(2)(x), layer(x)])
    seed = layer.seeds.state.numpy().copy()
    result = verified(model)
    assert result.report.verification.uncompared == ["drawn"]
    assert any("draws other numbers" in notice for notice in result.report.notices)
    np.testing.assert_array_equal(layer.seeds.state.numpy(), seed)

    rows = np.tile(np.float32([0.5, 1, 2]), (40_000, 1))
    ours = onnxruntime.InferenceSession(result.model.SerializeToString()).run(["drawn"], {"x": rows})[0]
    theirs = np.asarray(layer(rows))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    for statistic in (np.mean, np.std):
        np.testing.assert_allclose(statistic(ours, axis=0), statistic(theirs, axis=0), atol=0.04 * theirs.std())


def test_outputs_drop_the_inputs_that_they_do_not_need():
    image, label = keras.Input((4,), name="image"), keras.Input((2,), name="label")
    model = keras.Model([image, label], layers.Subtract()([layers.Dense(2, name="scores")(image), label]))
    rows = {"image": np.ones((3, 4), np.float32), "label": np.ones((3, 2), np.float32)}
    for sample in (None, rows, rows["image"]):
        assert list(dims(verified(model, sample, outputs=["scores"]).model.graph.input)) == ["image"]


def test_axes_that_the_model_ties_share_a_name():
    tokens, kinds, places, other = (keras.Input((None,), dtype="int32", name=name) for name in "abcd")
    summed = layers.Embedding(9, 4)(tokens) + layers.Embedding(9, 4)(kinds)
    joined = layers.Concatenate()([summed, layers.Embedding(9, 4)(places)])
    context = layers.MultiHeadAttention(2, 2)(joined, layers.Embedding(9, 4)(other))
    outputs = {
        "attention": context,
        "convolution": layers.Conv1D(2, 3, padding="same")(context),
        "recurrence": layers.Bidirectional(layers.LSTM(2, return_sequences=True))(joined),
        "each": layers.TimeDistributed(layers.Dense(2))(joined),
    }
    graph = verified(keras.Model([tokens, kinds, places, other], outputs)).model.graph
    assert [shape[1] for shape in dims(graph.input).values()] == ["a_dim1", "a_dim1", "a_dim1", "d_dim1"]
    assert [shape[:2] for shape in dims(graph.output).values()] == [["N", "a_dim1"]] * len(outputs)


@pytest.mark.parametrize("weights", [0, 1])
def test_own_class_with_the_name_of_a_built_in_one(tmp_path, weights):
    class Attention(tf_keras.layers.Layer):
        def build(self, shape):
            self.own = [self.add_weight(f"w{number}", [3]) for number in range(weights)]

        def get_config(self):
            return super().get_config() | ({} if weights else {"step_dim": 3})

    tf_keras.Sequential([tf_keras.Input((3,)), Attention()]).save(tmp_path / "model.h5")
    with pytest.raises(onnxhub.OnnxHubError, match="--import"):
        onnxhub.convert(tmp_path / "model.h5")
