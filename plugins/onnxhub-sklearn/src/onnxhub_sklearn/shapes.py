"""The shape calculator of every estimator. It checks the input's width, and states what each family of them gives."""

from typing import Any

import numpy as np
from sklearn import base, compose, feature_selection, neighbors, preprocessing
from sklearn.feature_extraction import text

from onnxhub import UnsupportedError
from onnxhub.ir import TableType, TensorType

Type = TensorType | TableType

_BINARIZERS = ("label_binarizer_", "_label_binarizer")


def calculate_shapes(model: Any, x: Type | None) -> dict[str, Type | None]:
    """The type of each method's result, where the fitted state tells it."""
    stated = stated_types(model)
    # In a TransformedTargetRegressor, a step gets what it would give.
    if not hasattr(model, "inverse_transform"):
        check_width(model, _width(x))
    return stated


def stated_types(model: Any, *parts: Type | None) -> dict[str, Type | None]:
    """For an estimator that is made of others, which check their own inputs."""
    if isinstance(model, base.ClassifierMixin):
        return _of_classifier(model)
    if isinstance(model, base.RegressorMixin):
        return {"predict": _columns(_target_count(model), "y")}
    if isinstance(model, base.ClusterMixin | base.OutlierMixin) and hasattr(model, "predict"):
        return {"predict": _columns(1, "y")}
    return {"transform": _columns(_output_width(model), "x")}


def check_width(model: Any, width: int | None) -> None:
    fitted = getattr(model, "n_features_in_", None)
    if width is not None and fitted is not None and width != fitted:
        raise UnsupportedError(f"it was fitted on {fitted} columns, and gets {width}")


def _width(x: Type | None) -> int | None:
    if isinstance(x, TableType):
        return len(x.names)
    if x is not None and x.shape is not None and len(x.shape) == 2 and isinstance(x.shape[1], int):
        return x.shape[1]
    return None


def _columns(count: int | None, prefix: str) -> TableType | None:
    """Their dtype follows the input's, so it is left open."""
    if count is None:
        return None
    return TableType(tuple(f"{prefix}{index}" for index in range(count)), (None,) * count)


def _of_classifier(model: Any) -> dict[str, Type | None]:
    classes = getattr(model, "classes_", None)
    kinds = [getattr(model, name).y_type_ for name in _BINARIZERS if hasattr(model, name)]
    if not isinstance(classes, np.ndarray) or classes.ndim != 1 or "multilabel-indicator" in kinds:
        return {}
    label = TensorType(classes.dtype, ("N",)) if classes.dtype.kind in "biufU" else _columns(1, "y")
    if len(classes) < 2:
        return {"predict": label}
    return {"predict": label, "predict_proba": TableType(tuple(map(str, classes)), (None,) * len(classes))}


def _target_count(model: Any) -> int | None:
    if getattr(model, "n_outputs_", None) == 1 or np.ndim(vars(model).get("coef_")) == 1:
        return 1
    return None


def _output_width(model: Any) -> int | None:
    state = vars(model)
    if isinstance(model, compose.ColumnTransformer):
        return max((columns.stop for columns in state.get("output_indices_", {}).values()), default=None)
    if isinstance(model, preprocessing.TargetEncoder):
        return len(state.get("encodings_", ())) or None
    if isinstance(model, preprocessing.OneHotEncoder):
        return int(sum(state.get("_n_features_outs", ()))) or None
    if isinstance(model, text.CountVectorizer):
        return len(state.get("vocabulary_", ())) or None
    if isinstance(model, base.OneToOneFeatureMixin):
        return int(state.get("n_features_in_", 0)) or None
    if isinstance(model, feature_selection.SelectorMixin) and "support_" in state:
        return int(state["support_"].sum())
    if isinstance(model, neighbors.NeighborhoodComponentsAnalysis) and "components_" in state:
        return len(state["components_"])  # some releases record the input's width
    if state.get("split_sign"):
        return 2 * int(model._n_features_out)
    for name in ("n_output_features_", "n_features_out_", "_n_features_out"):
        if (width := getattr(model, name, None)) is not None:
            return int(width)
    return None
