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


@functools.cache
def old_graph():
    """Ops that only a graph runs, or only one of an early version."""
    with tf1_session() as session:
        x, words = v1.placeholder(tf.float32, [None, 2, 2, 3], "x"), v1.placeholder(tf.string, [None], "words")
        table = raw.HashTable(key_dtype=tf.string, value_dtype=tf.float32)
        raw.InitializeTable(table_handle=table, keys=["cat", "dog"], values=[0.5, 2.0])
        for index, y in enumerate(
            [
                raw.LookupTableFind(table_handle=table, keys=words, default_value=-1.0),
                raw.LookupTableSize(table_handle=table),
                raw.AccumulateNV2(inputs=[x[0], x[0] * 2], shape=[2, 2, 3]),
                tf.parallel_stack([x[0], -x[0]]),
            ]
        ):
            tf.identity(y, f"y{index}")
        statistics = [tf.constant(positive(3) + shift).op.name for shift in range(4)]
    graph = session.graph.as_graph_def()
    graph.versions.producer = 6
    norm = graph.node.add(name="y4", op="BatchNormWithGlobalNormalization", input=["x", *statistics])
    norm.attr["variance_epsilon"].f, norm.attr["scale_after_normalization"].b = 0.01, True
    norm.attr["T"].type = tf.float32.as_datatype_enum
    return graph, [f"y{index}:0" for index in range(5)]


def test_old_ops():
    graph, outputs = old_graph()
    assert_same_answers(graph, outputs=outputs)
