"""The Keras and TensorFlow contests. The peer is tf2onnx, which Keras's own export calls."""

import numpy as np

from benchmarks.contest import Contest

_EXPORT = """
import sys, keras, numpy
model = keras.saving.load_model(sys.argv[1], compile=False)
model(numpy.zeros([dim or 1 for dim in model.inputs[0].shape], model.inputs[0].dtype))
model.export(sys.argv[2], format="onnx", verbose=False)
"""


def application(name):
    """With batch statistics of real size, so that the output depends on the input."""
    import keras

    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(weights=None, input_shape=(224, 224, 3), classifier_activation=None)
    images = np.random.default_rng(0).uniform(0, 255, (4, 224, 224, 3)).astype("float32")
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(images, training=True)
    return model, images[:1]


def from_keras_file(folder, model, rows):
    model.save(path := folder / "model.keras")
    return Contest(path, ["-c", _EXPORT, path], rows, model.predict_on_batch)


def resnet_keras(folder):
    """ResNet50 from .keras"""
    return from_keras_file(folder, *application("ResNet50"))


def resnet_saved_model(folder):
    """ResNet50 from a SavedModel"""
    model, rows = application("ResNet50")
    model.export(path := folder / "saved", verbose=False)
    return Contest(
        path, ["-m", "tf2onnx.convert", "--saved-model", path, "--opset", 18, "--output"], rows, model.predict_on_batch
    )


def mobilenet(folder):
    """MobileNetV3Small"""
    return from_keras_file(folder, *application("MobileNetV3Small"))


def mobilenet_tflite(folder):
    """MobileNetV2 from a float TFLite file"""
    import tensorflow as tf

    model, rows = application("MobileNetV2")
    (path := folder / "model.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    return Contest(
        path, ["-m", "tf2onnx.convert", "--tflite", path, "--opset", 18, "--output"], rows, model.predict_on_batch
    )


def masked_gru(folder):
    """Masked GRU, 100 steps, 128 units"""
    import keras

    layers = [
        keras.Input((100,), dtype="int32"),
        keras.layers.Embedding(1000, 64, mask_zero=True),
        keras.layers.GRU(128),
    ]
    tokens = np.random.default_rng(0).integers(1, 1000, (1, 100), "int32") * (np.arange(100) % 10 < 9)
    return from_keras_file(folder, keras.Sequential(layers), tokens.astype("int32"))
