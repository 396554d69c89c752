"""What traced code may call of CatBoost, beside a model's own methods."""

from typing import Any

from onnxhub_catboost.plugin import registry


@registry.rule("catboost.Pool")
def pool(data: Any, *, cat_features: Any = None, feature_names: Any = None) -> Any:
    """It only wraps the model's input, and the model knows which columns are categories."""
    return data
