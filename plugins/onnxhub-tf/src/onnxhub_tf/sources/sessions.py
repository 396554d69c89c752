"""Runs a model in TensorFlow, for verification. Nothing else that reads files imports TensorFlow."""

import importlib
import logging
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub.plugins import quiet_stderr
from onnxhub_tf.formats import protos
from onnxhub_tf.formats.values import Array, text_of
from onnxhub_tf.sources.source import Fetcher


def import_tensorflow() -> None:
    """Its log follows ours, unless the user has set its level."""
    if "tensorflow" in sys.modules or "TF_CPP_MIN_LOG_LEVEL" in os.environ:
        return
    is_verbose = logging.getLogger("onnxhub").isEnabledFor(logging.INFO)
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "0" if is_verbose else "3"
    with quiet_stderr():  # as it starts, it talks past any setting
        importlib.import_module("tensorflow")
    logging.getLogger("tensorflow").setLevel(logging.INFO if is_verbose else logging.ERROR)


def to_numpy(value: Any) -> Array:
    """Strings come back as text, as onnxruntime gives them."""
    if isinstance(value, bytes):
        return np.array(text_of(value), object)
    array = np.asarray(value)
    if array.dtype.names:  # a quantised type
        return array[array.dtype.names[0]]
    if array.dtype.kind == "O":
        return np.array([text_of(item) for item in array.flat], object).reshape(array.shape)
    return array


def in_session(session: Any) -> Fetcher:
    def run(feeds: Mapping[str, Array], fetches: Sequence[str]) -> list[Array]:
        return [to_numpy(value) for value in session.run(list(fetches), dict(feeds))]

    return run


def new_session(graph: Any = None) -> Any:
    import tensorflow as tf

    config = tf.compat.v1.ConfigProto(allow_soft_placement=True, device_count={"GPU": 0})
    return tf.compat.v1.Session(graph=graph or tf.Graph(), config=config)


def saved_model(folder: Path, tags: Sequence[str], copies: Mapping[str, str]) -> Fetcher:
    """The session loader takes TF1 and TF2 models alike, as TensorFlow Serving does."""
    import tensorflow as tf
    from tensorflow.python.saved_model.loader_impl import SavedModelLoader

    session = new_session()
    with session.graph.as_default():
        SavedModelLoader(str(folder)).load(session, tags, clear_devices=True)
        handles = [[session.graph.get_tensor_by_name(f"{name}:0") for name in pair] for pair in copies.items()]
        ready = session.run([tf.raw_ops.VarIsInitializedOp(resource=variable) for variable, _ in handles])

        def fill(variable: Any, copy: Any) -> Any:
            value = tf.raw_ops.ReadVariableOp(resource=copy, dtype=copy.op.get_attr("dtype"))
            return tf.raw_ops.AssignVariableOp(resource=variable, value=value)

        session.run([fill(*pair) for pair, is_ready in zip(handles, ready, strict=True) if not is_ready])
    return in_session(session)


def graph_file(path: Path, setup: Sequence[str]) -> Fetcher:
    import tensorflow as tf
    from google.protobuf import text_format

    data, graph_def = path.read_bytes(), tf.compat.v1.GraphDef()
    if protos.looks_like_text(data):
        text_format.Parse(data.decode(), graph_def)
    else:
        graph_def.ParseFromString(data)
    return graph_message(graph_def, setup)


def graph_message(graph_def: Any, setup: Sequence[str]) -> Fetcher:
    import tensorflow as tf

    session = new_session()
    with session.graph.as_default():
        tf.graph_util.import_graph_def(graph_def, name="")
    session.run(list(setup))
    return in_session(session)


def checkpoint(prefix: Path, setup: Sequence[str]) -> Fetcher:
    import tensorflow as tf

    session = new_session()
    with session.graph.as_default():
        saver = tf.compat.v1.train.import_meta_graph(f"{prefix}.meta", clear_devices=True)
        if saver:
            saver.restore(session, str(prefix))
    session.run(list(setup))
    return in_session(session)
