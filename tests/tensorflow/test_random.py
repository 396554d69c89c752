"""Random ops draw other numbers than TensorFlow's, from the same distributions."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from scipy.stats import ks_2samp

import onnxhub
from tests.tensorflow.parity import f32, i64, raw, run

SEED = [1, 2]


@functools.cache
def generator():
    with tf.init_scope():
        return tf.random.Generator.from_seed(0)


def stateful(name, **inputs):
    return getattr(raw, name)(resource=generator().state.handle, algorithm=i64(1), **inputs)


def shape(x):
    return tf.shape(x)


def crops(x):
    inputs = {"image_size": [40, 60, 3], "bounding_boxes": [[[0.1, 0.2, 0.5, 0.4]]], "min_object_covered": 0.6}

    def draw(turn):
        versions = raw.SampleDistortedBoundingBox(**inputs), raw.SampleDistortedBoundingBoxV2(**inputs)
        start, extent, box = raw.StatelessSampleDistortedBoundingBox(**inputs, seed=[turn, 0])
        return [start[0], extent[1], box[0, 0, 3], *(version.size[0] for version in versions)]

    return tf.map_fn(
        draw, tf.range(tf.size(x)), fn_output_signature=[tf.int32, tf.int32, tf.float32, tf.int32, tf.int32]
    )


DRAWS = {
    "uniform": lambda x: [
        tf.random.uniform(shape(x), -1, 3),
        tf.random.stateless_uniform(shape(x), SEED, dtype=tf.float64),
        raw.StatelessRandomUniform(shape=shape(x), seed=SEED),
        stateful("StatefulUniform", shape=shape(x)),
        generator().uniform(shape(x)),
    ],
    "integers": lambda x: [
        tf.random.uniform(shape(x), -2, 3, tf.int32),
        tf.random.stateless_uniform(shape(x), SEED, 0, 4, tf.int64),
        raw.StatelessRandomUniformInt(shape=shape(x), seed=SEED, minval=5, maxval=7),
        stateful("StatefulUniformInt", shape=shape(x), minval=0, maxval=3),
    ],
    "normal": lambda x: [
        tf.random.normal(shape(x), 1, 2),
        tf.random.stateless_normal(shape(x), SEED),
        raw.StatelessRandomNormal(shape=shape(x), seed=SEED),
        stateful("StatefulStandardNormalV2", shape=shape(x)),
    ],
    "truncated": lambda x: [
        tf.random.truncated_normal(shape(x)),
        tf.random.stateless_truncated_normal(shape(x), SEED),
        raw.StatelessTruncatedNormal(shape=shape(x), seed=SEED),
        stateful("StatefulTruncatedNormal", shape=shape(x)),
        tf.random.stateless_parameterized_truncated_normal(shape(x), SEED, 1.0, 2.0, 15.0, 30.0),
        raw.ParameterizedTruncatedNormal(shape=shape(x[None]), means=0.0, stdevs=1.0, minvals=-1.0, maxvals=0.5),
    ],
    "categorical": lambda x: [
        tf.random.categorical(f32([[0, 2, -np.inf, 1]]), tf.size(x)),
        tf.random.stateless_categorical(f32([[0, 1]]), tf.size(x), SEED, tf.int32),
    ],
    "crops": crops,
    "shuffle": lambda x: [y - x for y in (tf.random.shuffle(x), tf.random.experimental.stateless_shuffle(x, SEED))],
    "dropout": lambda x: [tf.nn.dropout(x, 0.3), tf.random.normal(shape(x)) - tf.random.normal(shape(x))],
}


@functools.cache
def traced_draw(name):
    return tf.function(lambda x: [*DRAWS[name](x), x * 2], autograph=False).get_concrete_function(tf.TensorSpec([None]))


@pytest.mark.parametrize("name", DRAWS)
def test_same_distribution(name):
    x = np.linspace(1, 2, 4_000 if name == "crops" else 20_000, dtype="f4")
    result = onnxhub.convert(traced_draw(name))
    assert any("draws other numbers" in notice for notice in result.report.notices)
    assert result.report.verification.status == "same"  # for the one output that is not random
    for ours, theirs in zip(run(result.model, x), traced_draw(name)(tf.constant(x)), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.numpy().dtype, theirs.shape)
        # Two samples of one distribution lie this far apart less than once in 10^7 times.
        assert ks_2samp(ours.ravel(), theirs.numpy().ravel()).statistic < 3 * (2 / len(x)) ** 0.5
