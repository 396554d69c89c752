"""A saved model, and XGBoost's own answers for it where XGBoost is installed."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub.ir import Array
from onnxhub.ml import CheckedBooster
from onnxhub.plugins import read_description
from onnxhub_xgboost import documents
from onnxhub_xgboost.documents import XGBOOST
from onnxhub_xgboost.model import Model, read_model
from onnxhub_xgboost.objectives import link_of


class StoredBooster(CheckedBooster):
    """The Booster of a file or a pickle, which our own reader has checked."""

    def __init__(self, model: Model, content: Callable[[], bytes]) -> None:
        """`content` gives the model in a form that the installed XGBoost reads."""
        self.model = model
        self.content = content

    @property
    def feature_names(self) -> Sequence[str] | None:
        return self.model.names

    def num_features(self) -> int:
        return self.model.features

    def why_not_loadable(self) -> str:
        if absent := XGBOOST.why_absent():
            return absent
        model, installed = self.model, XGBOOST.module.__version__
        version = tuple(map(int, re.findall(r"\d+", installed)[:3]))
        hint = f"install XGBoost {model.release}, which saved it"
        if version[:2] < model.version[:2]:
            return f"XGBoost {installed} is older than the model: {hint}"
        is_one_quantile = model.objective == "reg:quantileerror" and len(model.intercept) == 1
        if link_of(model.objective, version) is not link_of(model.objective, model.version) and not is_one_quantile:
            return f"{model.objective} means something else in XGBoost {installed}: {hint}"
        if not XGBOOST.can_load(self.content()):
            return f"XGBoost {installed} cannot load it: {hint}"
        return ""

    def load(self) -> Any:
        return XGBOOST.module.Booster(model_file=bytearray(self.content()))


@dataclass
class SavedBooster:
    """Answers as a Booster does, or as the regressor that saved it."""

    model: Model
    booster: Any
    """A `StoredBooster`, or a Booster in memory."""
    rounds: int = 0
    elsewhere: Any = None
    """With --source-python: the booster in that Python."""

    def lack(self) -> str:
        """Why XGBoost cannot give the answers to compare with, if it cannot."""
        return self.booster.obstacle if isinstance(self.booster, StoredBooster) else ""

    @property
    def n_features_in_(self) -> int:
        return self.model.features

    def raw(self, data: Any, *, margin: bool = False, leaves: bool = False, contributions: bool = False) -> Array:
        if self.elsewhere is not None:
            return np.asarray(self.elsewhere.raw(data, margin, leaves, contributions))
        matrix = XGBOOST.module.DMatrix(data, missing=self.model.missing, enable_categorical=True)
        return np.asarray(
            self.booster.predict(
                matrix,
                output_margin=margin,
                pred_leaf=leaves,
                pred_contribs=contributions,
                iteration_range=(0, self.rounds),
                validate_features=False,
            )
        )

    def predict(self, data: Any) -> Array:
        return self.raw(data)

    def leaves(self, data: Any) -> Array:
        return self.raw(data, leaves=True)

    def contributions(self, data: Any) -> Array:
        return self.raw(data, contributions=True)


class SavedClassifier(SavedBooster):
    """Answers as the XGBClassifier that saved it, with no need for scikit-learn."""

    @property
    def classes_(self) -> Array:
        return np.arange(self.model.classes) if self.model.labels is None else self.model.labels

    def predict_proba(self, data: Any) -> Array:
        if self.model.objective == "multi:softmax":
            margins = self.raw(data, margin=True)
            powers = np.exp(margins - margins.max(axis=1, keepdims=True))
            return np.asarray(powers / powers.sum(axis=1, keepdims=True))
        scores = self.raw(data)
        return scores if scores.ndim == 2 else np.stack([1 - scores, scores], axis=1)

    def predict(self, data: Any) -> Array:
        scores = self.raw(data)
        if self.model.objective == "multi:softmax":
            index = scores.astype(np.int32)
        elif scores.ndim == 1:
            index = (scores > 0.5).astype(np.int64)
        elif self.model.is_multilabel:
            return (scores > 0.5).astype(np.float64)
        else:
            index = scores.argmax(axis=1)
        return index if self.model.labels is None else self.model.labels[index]


def read_file(path: Path) -> SavedBooster:
    content = read_description(path).removeprefix(b"\xef\xbb\xbf")
    with XGBOOST.reading(path):
        model = read_model(documents.parse(content))

    def for_xgboost() -> bytes:
        is_current = model.version >= (1, 6) and content.startswith(b"{")
        return content if is_current else documents.dumps(documents.parse(content))

    kind = SavedClassifier if model.estimator == "classifier" else SavedBooster
    return kind(model, StoredBooster(model, for_xgboost))
