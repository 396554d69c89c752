"""Opens a booster in the Python that `--source-python` names. It runs there by itself, on any XGBoost from 0.90."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any


class Margins:
    """Gives what `SavedBooster.raw` does."""

    def __init__(self, booster: Any, missing: float, rounds: int, trees: int) -> None:
        self.booster = booster
        self.missing = missing
        # Early releases count the trees of one class instead of rounds.
        takes_rounds = "iteration_range" in inspect.signature(booster.predict).parameters
        self.limit: dict[str, Any] = {"iteration_range": (0, rounds)} if takes_rounds else {"ntree_limit": trees}

    def raw(self, data: Any, margin: bool, leaves: bool, contributions: bool) -> Any:
        import xgboost

        has_categories = any(str(dtype) == "category" for dtype in getattr(data, "dtypes", ()))
        options = {"enable_categorical": True} if has_categories else {}
        matrix = xgboost.DMatrix(data, missing=self.missing, **options)
        kinds = {"output_margin": margin, "pred_leaf": leaves, "pred_contribs": contributions}
        return self.booster.predict(matrix, validate_features=False, **kinds, **self.limit)


def contributions(model: Any, data: Any, rounds: int = 0) -> Any:
    """What `pred_contribs` gives, for an estimator or one of the plugin's own models. By default as `predict` stops."""
    if hasattr(model, "contributions"):
        return model.contributions(data)
    best = getattr(model, "best_iteration", None)
    rounds = rounds or (0 if best is None else best + 1)
    missing = float("nan") if model.missing is None else model.missing
    trees = getattr(model, "best_ntree_limit", 0)
    return Margins(model.get_booster(), missing, rounds, trees).raw(data, False, False, True)


def open_booster(saved: Any, missing: float, rounds: int, trees: int) -> Margins:
    """`saved` is the path of a model, or the Booster from a pickle."""
    import xgboost

    booster = xgboost.Booster(model_file=str(saved)) if isinstance(saved, Path) else saved
    return Margins(booster, missing, rounds, trees)
