"""Opens a saved model in CatBoost. It also runs by itself, in the Python that `--source-python` names."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any


def contributions(model: Any, data: Any) -> Any:
    """The ShapValues of an estimator, or of a saved model that holds one."""
    import catboost

    model = getattr(model, "stored", model)
    pool = catboost.Pool(data, cat_features=model.get_cat_feature_indices())
    return model.get_feature_importance(pool, type="ShapValues")


def contributions_by_way_of_json(model: Any, data: Any) -> Any:
    """For trees that are not symmetric, whose ShapValues add up to the answer only after a trip through JSON."""
    import catboost

    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.json"))
        getattr(model, "stored", model).save_model(path, "json")
        return contributions(catboost.CatBoost().load_model(path, "json"), data)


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
