"""Brings the records of a pickle from any release to the installed one. No native code sees the file's text."""

from typing import Any

from onnxhub.plugins import Pickled, Record
from onnxhub_lightgbm.files import StoredBooster
from onnxhub_lightgbm.model import LIGHTGBM

_ESTIMATORS = ("LGBMClassifier", "LGBMModel", "LGBMRanker", "LGBMRegressor")


def upgrade(pickled: Pickled) -> None:
    records = [record for record in pickled.records("lightgbm") if record.kind != "name"]
    for record in records:
        if record.name == "Booster":
            with LIGHTGBM.reading(pickled.path):
                text, best_iteration = _booster_state(record.state)
            record.replace(StoredBooster(text, pickled.path, best_iteration))
    # Without LightGBM, core says how to install it when it comes to an estimator.
    if LIGHTGBM.why_absent():
        return
    with LIGHTGBM.reading(pickled.path):
        for record in records:
            if record.module == "lightgbm.sklearn" and record.name in _ESTIMATORS:
                _upgrade_estimator(record)


def _booster_state(state: dict[str, Any]) -> tuple[str, int]:
    text = state.get("_handle", state.get("handle"))  # It was renamed in 4.0.
    if not isinstance(text, str):
        raise ValueError("its booster is empty")
    return text, int(state.get("best_iteration") or 0)


def _upgrade_estimator(record: Record) -> None:
    """Gives it the attributes that later releases have added."""
    saved = record.state
    defaults = vars(getattr(LIGHTGBM.module, record.name)())
    state = record.state = defaults | saved
    state.pop("_fobj", None)  # Up to 3.3, a wrapper of the objective for training.
    if state["_n_classes"] is None:
        state["_n_classes"] = defaults["_n_classes"]
    if state["_Booster"] is None:
        return
    names = state["_Booster"].replacement.feature_name()
    state["fitted_"] = True
    state["_n_features_in"] = len(names)
    if "_fitted_with_feature_names" not in saved:
        state["_fitted_with_feature_names"] = names != [f"Column_{index}" for index in range(len(names))]
