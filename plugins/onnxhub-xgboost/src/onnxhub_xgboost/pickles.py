"""Brings the records of a pickle from any release to the installed one. No native code sees the file's bytes."""

import importlib
from typing import Any

from onnxhub.plugins import Pickled, Record
from onnxhub_xgboost import documents
from onnxhub_xgboost.binary import Document
from onnxhub_xgboost.documents import XGBOOST
from onnxhub_xgboost.files import StoredBooster
from onnxhub_xgboost.model import missing_value, own_labels, read_model

_ESTIMATORS = ("XGBClassifier", "XGBModel", "XGBRFClassifier", "XGBRFRegressor", "XGBRanker", "XGBRegressor")


def upgrade(pickled: Pickled) -> None:
    records = [record for record in pickled.records("xgboost") if record.kind != "name"]
    estimators = [record for record in records if record.module == "xgboost.sklearn" and record.name in _ESTIMATORS]
    with XGBOOST.reading(pickled.path):
        owners = {id(record.state.get("_Booster")): record for record in estimators}
        for record in records:
            if record.name == "Booster":
                booster = _stored_booster(record.state, owners.get(id(record)))
                pickled.releases["xgboost"] = booster.model.release
                record.replace(booster)
        # Without XGBoost, core says how to install it when it comes to an estimator.
        if not XGBOOST.why_absent():
            for record in estimators:
                _upgrade_estimator(record)


def _stored_booster(state: dict[str, Any], owner: Record | None) -> StoredBooster:
    content = state["handle"]
    if not isinstance(content, bytes | bytearray):
        raise ValueError("its booster is empty")

    def document() -> Document:
        parsed = documents.parse(bytes(content))
        _add_attributes(parsed, state, owner)
        return parsed

    return StoredBooster(read_model(document()).as_booster(), lambda: documents.dumps(document()))


def _add_attributes(document: Document, state: dict[str, Any], owner: Record | None) -> None:
    """Up to 1.3, the names of the features and the best round were attributes of the Python object alone."""
    learner = document["learner"]
    if documents.version_of(document) >= (1, 4):
        return
    names = [str(name) for name in state.get("feature_names") or ()]
    if names != [f"f{index}" for index in range(len(names))]:  # Those are made up for an array.
        learner["feature_names"] = names
    if "best_iteration" in state and "best_ntree_limit" in state:
        documents.set_best_round(document, int(state["best_iteration"]), int(state["best_ntree_limit"]))
    if owner is not None and (owner.name == "XGBRanker" or "best_ntree_limit" not in owner.state):
        learner.get("attributes", {}).pop("best_iteration", None)  # Its predict used every round.


def _upgrade_estimator(record: Record) -> None:
    """Gives it the parameters that later releases have added, and keeps its class labels."""
    defaults = vars(getattr(XGBOOST.module, record.name)())
    state = record.state = defaults | record.state
    state["missing"] = missing_value(state["missing"])
    if state.get("_Booster") is None:  # Early releases had this before they were fitted.
        state.pop("_Booster", None)
    encoder = state.pop("_le", None)
    if encoder is None:
        return
    labels = own_labels(encoder.state["classes_"], state["_Booster"].replacement.model.classes)
    if labels is not None:
        state["labels_"] = labels
        # Importing the module gives the class its converter, which admits it.
        record.rename(f"{importlib.import_module('onnxhub_xgboost.estimators').__name__}.LabelledClassifier")
