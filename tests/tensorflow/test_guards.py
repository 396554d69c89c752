"""Where the file cannot give TensorFlow's answer it fails, also inside loops and branches."""

import numpy as np
import pytest
import tensorflow as tf

import onnxhub
from onnxhub.runtime.session import RunError, Session


def count_bytes(text):
    return tf.size(tf.strings.bytes_split(text))


def in_a_while_loop(texts):
    def turn(index, total):
        return index + 1, total + count_bytes(texts[index])

    return tf.while_loop(lambda index, total: index < tf.size(texts), turn, (0, 0))[1]


PLACES = {
    "alone": count_bytes,
    "map_fn": lambda texts: tf.map_fn(count_bytes, texts, fn_output_signature=tf.int32),
    "map_fn of text": lambda texts: tf.map_fn(lambda text: tf.strings.bytes_split(text)[0], texts),
    "while_loop": in_a_while_loop,
    "cond": lambda texts: tf.cond(tf.size(texts) > 0, lambda: count_bytes(texts), lambda: 0),
}


@pytest.mark.parametrize("place", PLACES)
def test_bytes_of_text_that_is_not_ascii(place):
    function = tf.function(PLACES[place], input_signature=[tf.TensorSpec([None], tf.string)])
    model = onnxhub.convert(function, verify=False).model
    plain = np.array(["cat", "a"], object)
    (actual,) = onnxhub.run(model, plain).values()
    expected = function(plain).numpy()
    np.testing.assert_array_equal(actual, expected.astype("S").astype(str) if actual.dtype == object else expected)
    with pytest.raises(onnxhub.OnnxHubError, match="not ASCII"):
        onnxhub.run(model, np.array(["cat", "naïve"], object))


TABLE = tf.constant([1.0, 2.0, 3.0])


def asserting(x):
    tf.debugging.assert_positive(x, message="x must be positive")
    return x * 2


def asserting_by_hand(x):
    with tf.control_dependencies([tf.Assert(tf.reduce_all(x > 0), ["x must be positive", x])]):
        return x * 2


def checking(x):
    tf.debugging.check_numerics(tf.math.log(x), "x must be positive")
    return x * 2


def gathering(x):
    return tf.gather(TABLE, tf.cast(x, tf.int32))


REJECTING = {
    asserting: "must be positive",
    asserting_by_hand: "must be positive",
    checking: "must be positive",
    gathering: "negative",
    (lambda x: tf.gather_nd(TABLE, tf.cast(x, tf.int32)[..., None])): "negative",
}
AROUND = {
    "alone": lambda f: f,
    "a call": lambda f: lambda x: tf.function(f)(x) + 1,
    "map_fn": lambda f: lambda x: tf.map_fn(f, x),
    "cond": lambda f: lambda x: tf.cond(tf.reduce_min(x) > -5, lambda: f(x + 0.0 * x), lambda: x),
    "cond in map_fn": lambda f: lambda x: tf.map_fn(lambda y: tf.cond(y > -5, lambda: f(y), lambda: y), x),
    "case": lambda f: lambda x: tf.switch_case(tf.cast(x[-1] < -5, tf.int32), [lambda: f(x), lambda: x]),
}


@pytest.mark.parametrize("around", AROUND)
@pytest.mark.parametrize("inner", REJECTING, ids=lambda function: function.__name__)
def test_the_file_fails_just_where_tensorflow_does(inner, around):
    function = tf.function(AROUND[around](inner), input_signature=[tf.TensorSpec([None], tf.float32, "x")])
    session = Session(onnxhub.convert(function, np.float32([1, 2, 1])).model)
    for rows in np.float32([[1, 2], [1, -1], [-1, 2], [1, -9]]):
        try:
            expected = function(rows).numpy()
        except tf.errors.InvalidArgumentError:
            with pytest.raises(RunError, match=f"{REJECTING[inner]}|out of|invalid index"):
                session.run({"x": rows})
        else:
            np.testing.assert_allclose(*session.run({"x": rows}).values(), expected)


def test_verification_feeds_no_infinity_to_a_loop_that_it_would_keep_going():
    def halved(x):
        return tf.while_loop(lambda y: ~tf.reduce_all(tf.abs(y) <= 1), lambda y: [y / 2], [x])[0]

    function = tf.function(halved, input_signature=[tf.TensorSpec([None], tf.float32)])
    assert onnxhub.convert(function).report.verification.status == "same"


def test_an_assert_of_a_frozen_graph_holds_unless_its_input_is_cut_off():
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None], "x")
        tf.identity(tf.identity(asserting_by_hand(x), "middle") + 1, "y")
    with pytest.raises(onnxhub.OnnxHubError, match="must be positive"):
        onnxhub.run(onnxhub.convert(graph, outputs=["y:0"]).model, np.float32([-1]))
    cut = onnxhub.convert(graph, inputs=["middle:0"], outputs=["y:0"]).model
    assert onnxhub.run(cut, np.float32([-1]))["y:0"].tolist() == [0]
