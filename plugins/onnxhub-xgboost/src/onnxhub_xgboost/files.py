"""A saved model, and XGBoost's own answers for it where XGBoost is installed."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub import OnnxHubError
from onnxhub.ir import Array
from onnxhub.plugins import install_hint, read_description
from onnxhub.verify import survives
from onnxhub_xgboost.model import Model, read_model
from onnxhub_xgboost.objectives import link_of

# XGBoost can crash on a damaged file, and on sound ones of some other releases.
# Leaving out scikit-learn and pandas makes the import several times faster.
_TRY = """
import sys
sys.modules.update(sklearn=None, pandas=None)
import scipy.sparse, xgboost
booster = xgboost.Booster(model_file=bytearray(sys.stdin.buffer.read()))
booster.predict(xgboost.DMatrix(scipy.sparse.csr_matrix((1, booster.num_features()))), validate_features=False)
"""


@dataclass
class SavedBooster:
    """Answers as a Booster does, or as the regressor that saved it."""

    model: Model
    source: Any
    """The file's content, or a Booster."""
    rounds: int = 0

    @functools.cached_property
    def booster(self) -> Any:
        xgboost = importlib.import_module("xgboost")
        return xgboost.Booster(model_file=bytearray(self.source)) if isinstance(self.source, bytes) else self.source

    def lack(self) -> str:
        """Why XGBoost cannot give the answers to compare with, if it cannot."""
        if not importlib.util.find_spec("xgboost"):
            return f"XGBoost is not installed: {install_hint('xgboost[xgboost]')}"
        installed = importlib.import_module("xgboost").__version__
        version, model = tuple(map(int, re.findall(r"\d+", installed)[:3])), self.model
        hint = f"install XGBoost {'.'.join(map(str, model.version))}, which saved it"
        if version[:2] < model.version[:2]:
            return f"XGBoost {installed} is older than the model: {hint}"
        alike = model.objective == "reg:quantileerror" and len(model.intercept) == 1
        if link_of(model.objective, version) is not link_of(model.objective, model.version) and not alike:
            return f"{model.objective} means something else in XGBoost {installed}: {hint}"
        if isinstance(self.source, bytes) and not survives(_TRY, self.source):
            return f"XGBoost {installed} cannot load it: {hint}"
        return ""

    def raw(self, data: Any, *, margin: bool = False) -> Array:
        xgboost = importlib.import_module("xgboost")
        matrix = xgboost.DMatrix(data, enable_categorical=True)
        return np.asarray(
            self.booster.predict(
                matrix, output_margin=margin, iteration_range=(0, self.rounds), validate_features=False
            )
        )

    def predict(self, data: Any) -> Array:
        return self.raw(data)


class SavedClassifier(SavedBooster):
    """Answers as the XGBClassifier that saved it, with no need for scikit-learn."""

    @property
    def classes_(self) -> Array:
        return np.arange(self.model.classes)

    def predict_proba(self, data: Any) -> Array:
        if self.model.objective == "multi:softmax":
            powers = np.exp((margins := self.raw(data, margin=True)) - margins.max(axis=1, keepdims=True))
            return np.asarray(powers / powers.sum(axis=1, keepdims=True))
        scores = self.raw(data)
        return scores if scores.ndim == 2 else np.stack([1 - scores, scores], axis=1)

    def predict(self, data: Any) -> Array:
        scores = self.raw(data)
        if self.model.objective == "multi:softmax":
            return scores.astype(np.int32)
        if scores.ndim == 2 and self.model.classes > 2:
            return np.asarray(scores.argmax(axis=1))
        return (scores > 0.5).astype(np.int64 if scores.ndim == 1 else np.float64)


def document_of(booster: Any) -> bytes:
    return bytes(booster.save_raw("ubj"))


def read_file(path: Path, *, old: bool) -> SavedBooster:
    content = _upgraded(path) if old else read_description(path).removeprefix(b"\xef\xbb\xbf")
    model = read_model(content, path)
    return (SavedClassifier if model.estimator == "classifier" else SavedBooster)(model, content)


def _upgraded(path: Path) -> bytes:
    try:
        return document_of(importlib.import_module("xgboost").Booster(model_file=str(path)))
    except (ImportError, ValueError) as error:
        raise OnnxHubError(
            f"{path} is in XGBoost's old binary format, and no installed XGBoost reads it. With XGBoost 3.0 or older, "
            "save it again: xgboost.Booster(model_file=OLD).save_model('model.ubj')"
        ) from error
