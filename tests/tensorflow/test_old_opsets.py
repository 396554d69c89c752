"""Ops that older converters could not take to old opsets, on today's runtime and on Windows ML's stand-in."""

import pytest
import tensorflow as tf

from onnxhub.testing import assert_same_answers
from tests.runtimes import run_on
from tests.tensorflow.parity import assert_close, floats, i32

X, SIGNED = floats(3, 4), i32([-3, 7, 0, -10])
CASES = {
    "cross-entropy": (lambda x: tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(-x), x), X),
    "sparse cross-entropy": (lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(tf.argmin(x, 1), x), X),
    "one-hot": (lambda x: tf.one_hot(x, 8, 5, -1), SIGNED),
    "sign": (tf.sign, SIGNED),
    "select by row": (lambda x: tf.compat.v1.where(x[:, 0] > 0, x, -x), X),
    "select past NaN": (lambda x: tf.where(tf.math.is_nan(tf.sqrt(x)), 0.0, tf.sqrt(x)), X),
    "range": (lambda x: tf.range(1, tf.shape(x)[0] * 3, 2), X),
    "gather_nd": (lambda x: tf.gather_nd(x, tf.stack([tf.range(tf.shape(x, tf.int64)[0]), tf.argmax(x, 1)], 1)), X),
}


def traced(name):
    function, x = CASES[name]
    spec = tf.TensorSpec([None, *x.shape[1:]], x.dtype)
    return tf.function(lambda x: function(x), input_signature=[spec], autograph=False), x


@pytest.mark.parametrize("opset", [7, 9])
@pytest.mark.parametrize("name", CASES)
def test_opset(name, opset):
    assert assert_same_answers(*traced(name), opset=opset).report.opsets["ai.onnx"] == opset


@pytest.mark.old_runtime
@pytest.mark.parametrize("name", CASES)
def test_rs6(name):
    function, x = traced(name)
    model = assert_same_answers(function, x, target="rs6").model
    for rows in (x, x[:2]):
        assert_close(list(run_on("rs6", model, rows).values()), [function(rows).numpy()])
