"""Loads a model into a TensorFlow session.

With `--source-python` this file runs by itself in that Python, so it imports only TensorFlow, and suits Python 3.7.
"""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any


def new_session(graph: Any = None) -> Any:
    import tensorflow as tf

    config = tf.compat.v1.ConfigProto(allow_soft_placement=True, device_count={"GPU": 0})
    return tf.compat.v1.Session(graph=graph or tf.Graph(), config=config)


def saved_model(folder: Path, tags: Sequence[str], copies: Mapping[str, str]) -> Any:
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

        session.run([fill(*pair) for pair, is_ready in zip(handles, ready) if not is_ready])  # noqa: B905
    return session


def graph_file(path: Path, is_text: bool, setup: Sequence[str]) -> Any:
    import tensorflow as tf
    from google.protobuf import text_format

    data, graph_def = path.read_bytes(), tf.compat.v1.GraphDef()
    if is_text:
        text_format.Parse(data.decode(), graph_def)
    else:
        graph_def.ParseFromString(data)
    return graph_message(graph_def, setup)


def graph_message(graph_def: Any, setup: Sequence[str]) -> Any:
    import tensorflow as tf

    session = new_session()
    with session.graph.as_default():
        tf.graph_util.import_graph_def(graph_def, name="")
    session.run(list(setup))
    return session


def checkpoint(prefix: Path, setup: Sequence[str]) -> Any:
    import tensorflow as tf

    session = new_session()
    with session.graph.as_default():
        saver = tf.compat.v1.train.import_meta_graph(f"{prefix}.meta", clear_devices=True)
        if saver:
            saver.restore(session, str(prefix))
    session.run(list(setup))
    return session


def open_session(_saved: Path, loader: str, *arguments: Any) -> Any:
    """Calls one of the functions above by its name."""
    with contextlib.suppress(ImportError):
        importlib.import_module("tensorflow_text")  # it registers the ops of text models
    return globals()[loader](*arguments)
