"""The parts of `onnxhub.nn` that follow TensorFlow's own rules, on fixed and on free sizes."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from onnxhub import nn
from tests.core.built_graphs import evaluate

rng = np.random.default_rng(0)
IMAGE = rng.uniform(0, 1, size=(2, 7, 10, 3)).astype("float32")
SIZES = [(3, 23), (14, 5), (1, 10), (21, 1)]
pytestmark = pytest.mark.parametrize("free", [(0,), (0, 1, 2)], ids=["fixed", "free"])


def check(function, expected, free, x=IMAGE):
    np.testing.assert_allclose(evaluate(function, x, free=free)[0], expected.numpy(), atol=2e-5, rtol=1e-5, strict=True)


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize(
    "method", ["nearest", "bilinear", "bicubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"]
)
def test_resize(method, antialias, free):
    for size in SIZES:
        expected = tf.image.resize(IMAGE, size, method, antialias=antialias)
        check(lambda op, x, size=size: nn.resize(op, x, size, method, antialias=antialias), expected, free)


@pytest.mark.parametrize("sampling", ["asymmetric", "align_corners"])
@pytest.mark.parametrize("method", ["nearest", "bilinear", "bicubic", "area"])
def test_resize_of_tensorflow_1(method, sampling, free):
    for size in SIZES:
        expected = tf.compat.v1.image.resize(IMAGE, size, method, align_corners=sampling == "align_corners")
        check(lambda op, x, size=size: nn.resize(op, x, size, method, sampling=sampling), expected, free)


@pytest.mark.parametrize(
    ("size", "stride", "padding"), list(itertools.product([1, 2, 3], [1, 2, 3], ["same", "valid"]))
)
def test_transposed_convolution(size, stride, padding, free):
    kernel = rng.normal(size=(size, size, 3, 2)).astype("float32")
    x = tf.nn.conv2d(IMAGE, kernel, stride, padding.upper()).numpy()
    expected = tf.nn.conv2d_transpose(x, kernel, IMAGE.shape, stride, padding.upper())
    options = {"strides": stride, "padding": padding, "output_size": IMAGE.shape[1:3]}
    check(lambda op, x: nn.transposed_convolution(op, x, kernel, **options), expected, free, x)


def test_dilation_with_strides(free):
    kernel = rng.normal(size=(2, 3, 3, 2)).astype("float32")
    expected = tf.nn.conv2d(IMAGE, kernel, 2, "SAME", dilations=2)
    check(lambda op, x: nn.convolution(op, x, kernel, strides=2, dilations=2, padding="same"), expected, free)


def test_patches(free):
    expected = tf.image.extract_patches(IMAGE, [1, 2, 3, 1], [1, 2, 2, 1], [1] * 4, "SAME")
    check(lambda op, x: nn.patches(op, x, [2, 3], strides=2, padding="same"), expected, free)
