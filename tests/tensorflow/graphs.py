"""Small TF1 graphs, and the files that TensorFlow makes of them."""

import contextlib

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1


def floats(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


@contextlib.contextmanager
def tf1_session(frames=True):
    """A session on a new graph, whose control flow is Switch and Merge."""
    if frames:
        v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), v1.Session() as session:
            yield session
    finally:
        v1.enable_control_flow_v2()


def dense_graph(resource=False):
    """x:0 -> hidden:0 -> y:0"""
    x = v1.placeholder(tf.float32, [None, 4], "x")
    first = v1.get_variable("first", initializer=floats(4, 5), use_resource=resource)
    second = v1.get_variable("second", initializer=floats(5, 3, seed=1), use_resource=resource)
    return x, tf.nn.softmax(tf.nn.relu(x @ first, "hidden") @ second, name="y")


def freeze(session, *outputs):
    return v1.graph_util.convert_variables_to_constants(session, session.graph.as_graph_def(), list(outputs))


def write_all_formats(folder):
    """The dense graph in each format, by name."""
    with tf1_session() as session:
        x, y = dense_graph()
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, f"{folder}/checkpoint/model.ckpt")
        v1.saved_model.simple_save(session, f"{folder}/saved", {"features": x}, {"scores": y})
        tf.io.write_graph(freeze(session, "y"), str(folder), "frozen.pb", as_text=False)
        tf.io.write_graph(freeze(session, "y"), str(folder), "frozen.pbtxt")
    names = {"checkpoint": "checkpoint/model.ckpt.meta", "saved": "saved", "binary": "frozen.pb"}
    return {kind: folder / name for kind, name in (names | {"text": "frozen.pbtxt"}).items()}


def save_module(folder, function, *specs, **attributes):
    module = tf.Module()
    for name, value in attributes.items():
        setattr(module, name, value)
    module.serve = tf.function(function, input_signature=specs)
    tf.saved_model.save(module, str(folder), signatures=module.serve)
    return module
