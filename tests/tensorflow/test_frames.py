"""The control flow cases again, as TF1 graphs of Switch, Merge and TensorArray ops, and TF1's other ops."""

import functools

import pytest
import tensorflow as tf

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.tensorflow.cases.control import BOTH
from tests.tensorflow.graphs import tf1_session, v1
from tests.tensorflow.parity import assert_close, by_type, flatten, positive, raw, run

CASES = by_type(BOTH)


@functools.cache
def as_tf1_graph(name):
    """The GraphDef, its outputs' names, and their values."""
    given = CASES[name]
    with tf1_session() as session:
        inputs = [v1.placeholder(tf.as_dtype(x.dtype), [None, *x.shape[1:]]) for x in given.arrays]
        outputs = [tf.identity(y).name for y in flatten(given.function(*inputs))]
        return session.graph.as_graph_def(), outputs, session.run(outputs, dict(zip(inputs, given.arrays, strict=True)))


@pytest.mark.parametrize("name", CASES)
def test_frames_match_tensorflow(name):
    graph, outputs, expected = as_tf1_graph(name)
    assert not graph.library.function
    assert_close(run(onnxhub.convert(graph, outputs=outputs, verify=False).model, *CASES[name].arrays), expected)
