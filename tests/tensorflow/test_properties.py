"""Seeded random programs, where the ways to combine an op's options are too many to list."""

import numpy as np
import pytest
import tensorflow as tf

import onnxhub
from tests.tensorflow.graphs import tf1_session, v1
from tests.tensorflow.parity import assert_close, case, check, floats, run


def random_key(random):
    def bound():
        return None if random.random() < 0.3 else int(random.integers(-7, 8))

    def item():
        return (
            int(random.integers(-3, 3))
            if random.random() < 0.25
            else slice(bound(), bound(), int(random.choice([1, 1, 2, -1, -3])))
        )

    key = [item() for _ in range(random.integers(1, 4))]
    for extra in (None, ..., None):
        if random.random() < 0.4:
            key.insert(random.integers(len(key) + 1), extra)
    return key


@pytest.mark.parametrize("seed", range(3))
def test_strided_slices(seed):
    random = np.random.default_rng(seed)
    keys = [random_key(random) for _ in range(25)]

    def function(x, zero):
        def computed(item):
            if isinstance(item, slice):
                return slice(*map(computed, (item.start, item.stop, item.step)))
            return item + zero if isinstance(item, int) else item

        return [x[tuple(form)] for key in keys for form in (key, map(computed, key))]

    check(case(function, floats(3, 4, 5), np.int32(0)))


def random_program(random, values, depth):
    """One more value from those in reach, through nested loops and branches."""
    a, b = (values[i] for i in random.integers(len(values), size=2))
    seeds, kind = random.integers(2**32, size=2), random.integers(4) if depth else 3

    def inner(which, *more):
        return random_program(np.random.default_rng(seeds[which]), [*values, *more], depth - 1)

    if kind == 0:
        return tf.add(*tf.cond(a[0] > b[1], lambda: (inner(0), a), lambda: (b, inner(1))))
    if kind == 1:
        return tf.add(*tf.while_loop(lambda i, *_: i < 2, lambda i, u, v: (i + 1, inner(0, u, v), u), [0, a, b])[1:])
    if kind == 2:
        return inner(1, inner(0))
    return tf.sin(a) + b / 2


@pytest.mark.parametrize("frames", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_nested_control_flow(seed, frames):
    random = np.random.default_rng(seed)
    with tf1_session(frames) as session:
        values = [x := v1.placeholder(tf.float32, [3], "x")]
        for _ in range(3):
            values.append(random_program(random, values, 3))
        y = tf.stack(values, name="y")
        model = onnxhub.convert(session.graph, outputs=["y:0"], verify=False).model
        for row in floats(6, 3):
            assert_close(run(model, row), [session.run(y, {x: row})])
