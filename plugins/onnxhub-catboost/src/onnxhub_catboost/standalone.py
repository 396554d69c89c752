"""Opens a saved model in CatBoost. It also runs by itself, in the Python that `--source-python` names."""

from __future__ import annotations

from pathlib import Path
from typing import Any


def open_model(saved: Any, class_name: str = "") -> Any:
    """`saved` is the path of a model, or the estimator from a pickle. By default a model with classes classifies."""
    import catboost

    if not isinstance(saved, Path):
        return saved
    with saved.open("rb") as file:
        form = "cbm" if file.read(4) == b"CBM1" else "json"
    if not class_name:
        plain = catboost.CatBoost().load_model(str(saved), form)
        classifies = len(plain.classes_) or "CrossEntropy" in plain.get_all_params().get("loss_function", "")
        class_name = "CatBoostClassifier" if classifies else "CatBoostRegressor"
    model = getattr(catboost, class_name)()
    model.load_model(str(saved), form)
    return model
