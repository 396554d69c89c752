"""Whole networks from `keras.applications`, converted from their files."""

import keras
import numpy as np
import pytest

import onnxhub
from tests.keras.models import check_saved, op_types

pytestmark = pytest.mark.slow

FAMILIES = {
    "ConvNeXtTiny": 32,
    "DenseNet121": 32,
    "EfficientNetB0": 64,
    "EfficientNetV2B0": 64,
    "InceptionResNetV2": 96,
    "InceptionV3": 96,
    "MobileNet": 64,
    "MobileNetV2": 64,
    "MobileNetV3Small": 64,
    "NASNetMobile": 64,
    "ResNet50": 64,
    "ResNet50V2": 64,
    "VGG16": 32,
    "Xception": 96,
}


def calibrated(name, side):
    """A fresh network's signal fades, so that its output shows little. Real statistics keep every layer visible."""
    keras.utils.set_random_seed(0)
    network = getattr(keras.applications, name)(weights=None, input_shape=(side, side, 3), classifier_activation=None)
    images = np.random.default_rng(0).uniform(0, 255, (16, side, side, 3)).astype("float32")
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
        if "layer_scale" in layer.name:
            layer.gamma.assign(np.full(layer.gamma.shape, 0.3))
    network(images, training=True)
    return network, images[:3]


@pytest.mark.parametrize("name", FAMILIES)
def test_family(name, tmp_path):
    network, images = calibrated(name, FAMILIES[name])
    found = op_types(check_saved(network, path := tmp_path / "model.keras", images))
    if name in ("ResNet50", "MobileNetV3Small"):
        assert found.count("Transpose") == 1
        first = onnxhub.convert(path, inputs_as_nchw=[network.layers[0].name], verify=False)
        assert "Transpose" not in op_types(first)


def test_every_family_is_listed():
    modules = {getattr(keras.applications, name).__module__.rpartition(".")[2] for name in FAMILIES}
    offered = {value.__module__.rpartition(".")[2] for value in vars(keras.applications).values() if callable(value)}
    assert offered - modules <= {"vgg19"}
