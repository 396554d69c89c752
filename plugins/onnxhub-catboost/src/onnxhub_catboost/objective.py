"""What a model's metadata says of its loss and its classes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub.ir import Array
from onnxhub.plugins import read_json

MULTILABEL = ("MultiLogloss", "MultiCrossEntropy")
_CLASSIFYING = ("Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiClassOneVsAll", *MULTILABEL)
_LABEL_TYPES = {"Integer": np.int64, "Float": np.float64, "Boolean": np.bool_, "String": object}
_MOST_CLASSES = 1 << 20
EXPONENTIAL = ("Poisson", "Tweedie")
_REVISION_OF_0_23 = 6_694_320
"""A model of that age names no release, but the revision that it was built from."""


@dataclass(frozen=True)
class Objective:
    loss: str
    """Empty if the model does not say, as after `sum_models` of different losses."""
    is_sum: bool
    """Whether `sum_models` made it. CatBoostRegressor then predicts the raw score, whatever the loss."""
    lacked_its_link: bool
    """Whether a release before 0.23 trained it, whose `predict` gave the raw score where later ones give its exp."""
    classes: Array
    """Empty if the target was no list of labels."""
    trained_classes: Array
    """For each output of a multiclass model, its place in `classes`. Training may have seen only some."""
    threshold: float
    """The probability above which a binary model predicts its second class, or a multilabel one a 1."""

    @property
    def classifies(self) -> bool:
        return self.loss in _CLASSIFYING or len(self.classes) > 0

    def is_multilabel(self, outputs: int) -> bool:
        """With one label, such a loss answers as a binary one does."""
        return self.loss in MULTILABEL and outputs > 1

    def labels(self, outputs: int) -> Array:
        """The classes, which are numbered if the model names none."""
        has_one_label = self.loss in MULTILABEL and outputs == 1
        if len(self.classes) and not has_one_label:
            return self.classes
        return np.arange(max(outputs, 2))

    def check(self, outputs: int) -> None:
        """Raises `ValueError` unless the classes suit a model with so many outputs."""
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"its probability threshold is {self.threshold}")
        if self.loss == "RMSEWithUncertainty" and outputs != 2:
            raise ValueError(f"it has {outputs} outputs for a mean and a variance")
        count = len(self.labels(outputs))
        if self.loss in MULTILABEL or count == max(outputs, 2):
            return
        places = self.trained_classes
        if (
            outputs == 1
            or len(set(places)) != outputs
            or len(places) != outputs
            or not np.isin(places, range(count)).all()
        ):
            raise ValueError(f"it has {count} classes and {outputs} outputs")


def read_objective(info: Mapping[str, Any]) -> Objective:
    parameters = _section(info, "params")
    labelling = _section(info, "class_params") or _section(info, "multiclass_params")
    loss = parameters.get("loss_function") or _section(info, "loss_function")
    revision = re.search(r"Last Changed Rev: (\d{1,12})", str(info.get("catboost_version_info")))
    is_before_0_23 = revision is not None and 0 < int(revision[1]) < _REVISION_OF_0_23
    return Objective(
        loss=str(loss.get("type", "")),
        lacked_its_link=is_before_0_23 and loss.get("type") in EXPONENTIAL,
        is_sum="loss_function" not in parameters,
        classes=_classes(labelling, parameters),
        trained_classes=np.array(labelling.get("class_to_label", []), np.float64).astype(np.int64).ravel(),
        threshold=float(info.get("binclass_probability_threshold", 0.5)),
    )


def _section(info: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    """A binary file holds each section as JSON text."""
    section = info.get(key) or {}
    if isinstance(section, str):
        section = read_json(section, f"its {key}")
    return dict(section)


def _classes(labelling: Mapping[str, Any], parameters: Mapping[str, Any]) -> Array:
    names = labelling.get("class_names") or parameters.get("data_processing_options", {}).get("class_names")
    if names:
        classes: Array = np.array(names, _LABEL_TYPES[labelling.get("class_label_type", "String")])
        if classes.ndim != 1:
            raise ValueError("its classes are not a list")
        return classes
    count = int(labelling.get("classes_count", 0))
    if count > _MOST_CLASSES:
        raise ValueError(f"it has {count:,} classes, and the limit is {_MOST_CLASSES:,}")
    if count > 0:
        return np.arange(count)
    return np.array(labelling.get("class_to_label", []), np.float64).astype(np.int64).ravel()
