"""What traced code may call of XGBoost, beside a model's own methods."""

from typing import Any

from onnxhub_xgboost.plugin import registry


@registry.rule("xgboost.DMatrix")
def matrix(data: Any, *, enable_categorical: bool = False, feature_names: Any = None, nthread: Any = None) -> Any:
    """It only wraps the booster's input."""
    return data
