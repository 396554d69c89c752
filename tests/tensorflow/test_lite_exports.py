"""Files as TensorFlow's own converter writes them."""

import flatbuffers
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tensorflow.lite.python import schema_py_generated as schema

import onnxhub
from tests.tensorflow.lite_files import interpreted

X = np.random.default_rng(0).normal(size=(20, 8, 6)).astype("f")


def quantised(model, **settings):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    vars(converter).update(settings)
    return converter.convert()


@pytest.mark.parametrize("cell", [keras.layers.LSTM, keras.layers.GRU])
def test_int8_weights_in_a_loop(cell, tmp_path):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((8, 6), batch_size=1), cell(32)])
    (tmp_path / "model.tflite").write_bytes(quantised(model))
    (ours,) = onnxhub.run(onnxhub.convert(tmp_path / "model.tflite").model, X[:1]).values()
    np.testing.assert_allclose(ours, *interpreted(tmp_path / "model.tflite", X[:1]), atol=1e-5)


def test_a_signature_that_names_tensors_inside_the_uint8_ends(tmp_path):
    dense = tf_keras.Sequential([tf_keras.layers.Dense(4, input_shape=(6,))])
    ends = {"inference_input_type": tf.uint8, "inference_output_type": tf.uint8}
    content = quantised(dense, representative_dataset=lambda: ([row[:1]] for row in X), **ends)
    model = schema.ModelT.InitFromPackedBuf(content)
    operators, (signature,) = model.subgraphs[0].operators, model.signatureDefs
    signature.inputs[0].tensorIndex = int(operators[0].outputs[0])
    signature.outputs[0].tensorIndex = int(operators[-1].inputs[0])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    (tmp_path / "inner.tflite").write_bytes(builder.Output())
    (tmp_path / "sound.tflite").write_bytes(content)
    rows = np.arange(6, dtype=np.uint8)[None] * 40
    inner, sound = (
        onnxhub.run(onnxhub.convert(tmp_path / name).model, rows) for name in ("inner.tflite", "sound.tflite")
    )
    np.testing.assert_equal(inner, sound)
