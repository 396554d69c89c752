"""Opens a model in the Python that `--source-python` names. It runs there by itself, on Keras 2 or 3."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

import numpy as np


def _mapped(function: Any, nest: Any) -> Any:
    if isinstance(nest, dict):
        return {key: _mapped(function, item) for key, item in nest.items()}
    if isinstance(nest, (list, tuple)):
        return [_mapped(function, item) for item in nest]
    return None if nest is None else function(nest)


class Predictor:
    """Calls the model for inference, on arrays in any nesting."""

    def __init__(self, keras: Any, model: Any) -> None:
        self.keras = keras
        self.model = model

    def run(self, args: Any) -> Any:
        return _mapped(self._as_array, self.model(*_mapped(self._as_tensor, args), training=False))

    def _as_tensor(self, array: Any) -> Any:
        if self.keras.backend.backend() == "tensorflow":
            return sys.modules["tensorflow"].constant(array, "string" if array.dtype == object else None)
        return array

    def _as_array(self, result: Any) -> Any:
        if type(result).__name__ == "SparseTensor":
            result = sys.modules["tensorflow"].sparse.to_dense(result)
        if hasattr(result, "detach"):
            result = result.detach().cpu()
        return np.asarray(result)


def _keras(is_legacy: bool) -> Any:
    if not is_legacy:
        return importlib.import_module("keras")
    if importlib.util.find_spec("tf_keras"):
        return importlib.import_module("tf_keras")
    return importlib.import_module("tensorflow").keras


def open_model(_saved: Path, path: Path, weights: Path | None, is_json: bool, is_legacy: bool, trusted: bool) -> Any:
    """The user's own classes are those of the files that --import names."""
    keras = _keras(is_legacy)
    own = {name: value for name, value in vars(sys.modules["__main__"]).items() if callable(value)}
    if trusted and hasattr(getattr(keras, "config", None), "enable_unsafe_deserialization"):
        keras.config.enable_unsafe_deserialization()
    if is_json:
        model = keras.models.model_from_json(path.read_text("utf-8-sig"), own)
    else:
        model = keras.models.load_model(str(path), own, compile=False)
    if weights:
        model.load_weights(str(weights))
    return Predictor(keras, model)
