"""Where the file cannot give TensorFlow's answer it fails, also inside loops and branches."""

import numpy as np
import pytest
import tensorflow as tf

import onnxhub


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
