"""Random ops draw other numbers than TensorFlow's, from the same distributions."""

import functools

import keras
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


def candidates(x):
    def draw(_):
        samplers = [
            functools.partial(tf.random.uniform_candidate_sampler, unique=False),
            functools.partial(tf.random.log_uniform_candidate_sampler, unique=True),
            functools.partial(
                tf.random.fixed_unigram_candidate_sampler,
                unique=True,
                unigrams=[1, 9, 4, 2, 30],
                num_reserved_ids=1,
                distortion=0.7,
            ),
        ]
        found = [sampler(i64([[2]]), 1, 3, range_max=6) for sampler in samplers]
        return tf.stack(
            [
                tf.round(tf.cast(part[-1], tf.float32) * 999)
                for parts in found
                for part in (parts[0], parts[1][0], parts[2])
            ]
        )

    return tf.unstack(tf.map_fn(draw, x), 9, 1)


def fractional_pools(x):
    def draw(item):
        image = tf.reshape(tf.range(70.0), [1, 7, 10, 1]) + item / 9
        return tf.stack([tf.nn.fractional_max_pool(image, 1.5, pseudo)[0][0, 1, 2, 0] for pseudo in (False, True)])

    return tf.unstack(tf.map_fn(draw, x), 2, 1)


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
    "bits": lambda x: [
        tf.random.stateless_uniform(shape(x), SEED, None, None, tf.int32),
        raw.StatelessRandomUniformFullInt(shape=shape(x), seed=SEED, dtype=tf.int64),
        generator().uniform_full_int(shape(x), tf.uint32),
        stateful("StatefulUniformFullInt", shape=shape(x)),
    ],
    "gamma": lambda x: [
        *tf.unstack(tf.random.gamma(shape(x), [0.2, 1.0, 40.0], 2.0), 3, 1),
        tf.random.stateless_gamma(shape(x), SEED, x),
        raw.StatelessRandomGammaV2(shape=shape(x), seed=SEED, alpha=2.0),
        keras.random.beta(shape(x), 2.0, 0.5, seed=1),
    ],
    "counts": lambda x: [
        *tf.unstack(tf.random.poisson(shape(x), [0.0, 0.4, 700.0]), 3, 1),
        tf.random.stateless_poisson(shape(x), SEED, x),
        *tf.unstack(tf.random.stateless_binomial([tf.size(x), 4], SEED, [7.0, 500, 3, 3], [0.8, 0.3, 0, 1]), 4, 1),
        stateful("StatefulRandomBinomial", shape=shape(x), counts=5.0, probs=0.5),
    ],
    "candidates": candidates,
    "fractional pools": fractional_pools,
    "glimpses": lambda x: [
        tf.image.extract_glimpse(tf.reshape(x**3, [1, -1, 1, 1]), [tf.size(x), 1], [[0.0, 2.0]], False, False, noise)
        for noise in ("uniform", "gaussian")
    ],
    "branches": lambda x: [
        tf.subtract(*(tf.cond(x[0] > low, lambda f=f: f(shape(x)), lambda: x) for low in (0, -1)))
        for f in (tf.random.uniform, tf.random.normal)
    ],
    "crops": crops,
    "shuffle": lambda x: [y - x for y in (tf.random.shuffle(x), tf.random.experimental.stateless_shuffle(x, SEED))],
    "dropout": lambda x: [tf.nn.dropout(x, 0.3), tf.random.normal(shape(x)) - tf.random.normal(shape(x))],
}


@functools.cache
def traced_draw(name):
    tf.random.set_seed(None)  # Under a global seed, TensorFlow draws the same numbers in two branches.
    return tf.function(lambda x: [*DRAWS[name](x), x * 2], autograph=False).get_concrete_function(tf.TensorSpec([None]))


@pytest.mark.parametrize("name", DRAWS)
def test_same_distribution(name):
    x = np.linspace(1, 2, 4_000 if name in ("crops", "candidates", "fractional pools") else 20_000, dtype="f4")
    result = onnxhub.convert(traced_draw(name))
    assert any("draws other numbers" in notice for notice in result.report.notices)
    assert result.report.verification.status == "same"  # for the one output that is not random
    for ours, theirs in zip(run(result.model, x), traced_draw(name)(tf.constant(x)), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.numpy().dtype, theirs.shape)
        # Two samples of one distribution lie this far apart less than once in 10^7 times.
        assert ks_2samp(ours.ravel(), theirs.numpy().ravel()).statistic < 3 * (2 / len(x)) ** 0.5
