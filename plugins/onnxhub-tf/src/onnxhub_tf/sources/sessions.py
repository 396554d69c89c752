"""Runs a model in TensorFlow, for verification. Nothing else that reads files imports TensorFlow."""

import importlib
import logging
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub.plugins import Scope, quiet_stderr
from onnxhub.verify import source_model
from onnxhub_tf.formats.values import Array, text_of
from onnxhub_tf.sources.source import Fetcher
from onnxhub_tf.sources.standalone import open_session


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


@dataclass(frozen=True)
class Loader:
    """One of the functions of `standalone`, with its arguments. Calling it loads the model in this Python."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __call__(self) -> Fetcher:
        return in_session(self.function(*self.arguments))

    def in_source_python(self, scope: Scope) -> Fetcher | None:
        """Loads it in the Python that --source-python names, if any."""
        session = source_model(scope, open_session, self.function.__name__, *self.arguments)
        return None if session is None else in_session(session)
