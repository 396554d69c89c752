"""Works out `n_features_in_`, which estimators began to record in releases 0.23 to 1.0."""

from typing import Any

import numpy as np

from onnxhub.plugins import Record

_COUNTS = ("n_features_", "_n_features", "n_input_features_")
_LAST_AXIS = (
    "_fit_X X_fit_ X_train_ X_ x_mean_ mean_ scale_ center_ statistics_ lambdas_ quantiles_ n_bins_ "
    "scores_ variances_ coef_ components_ cluster_centers_ subcluster_centers_ centroids_ means_ theta_ location_ "
    "K_fit_rows_ _idf_diag"
)
"""Arrays with a column for each feature. The first that an estimator has counts."""
_NOT_BY_FEATURE = {"KernelPCA": "lambdas_", "BayesianRidge": "scores_", "ARDRegression": "scores_"}
_PARTS = ("estimator_", "regressor_", "initial_imputer_", "nbrs_", "_scaler", "base_estimator_", "base_estimator")
_LISTS_OF_PARTS = ("estimators_", "calibrated_classifiers_")


def add_width(record: Record) -> None:
    """Sets `n_features_in_` where the fitted state shows it. The record's parts have had theirs set."""
    if record.state.get("n_features_in_") is None:
        record.state.pop("n_features_in_", None)
        width = _own_width(record) or _width_of_parts(record.state)
        if width:
            record.state["n_features_in_"] = int(width)


def _own_width(record: Record) -> int | None:
    state = record.state
    if "ranking_" in state:
        return len(state["ranking_"])  # its `n_features_` counts the selected ones
    for name in _COUNTS:
        if state.get(name) is not None:
            return int(state[name])
    if "shape_fit_" in state:
        return int(state["shape_fit_"][-1])
    for name in ("categories_", "feature_count_"):
        if isinstance(state.get(name), list):
            return len(state[name])
    for name in (*_LAST_AXIS.split(), "feature_count_"):
        if name != _NOT_BY_FEATURE.get(record.name) and (shape := _shape(state.get(name))):
            return shape[-1]
    return _special_width(record)


def _special_width(record: Record) -> int | None:
    state = record.state
    if "random_weights_" in state:
        return len(state["random_weights_"])
    if "coefs_" in state:
        return len(state["coefs_"][0])
    if record.name == "FeatureAgglomeration" and "labels_" in state:
        return len(state["labels_"])
    if record.name == "KernelDensity" and "tree_" in state:
        return int(state["tree_"].state[0].shape[1])
    return None


def _shape(value: object) -> tuple[int, ...]:
    if isinstance(value, np.ndarray):
        return tuple(value.shape)
    if isinstance(value, Record) and value.module.startswith("scipy.sparse."):
        return tuple(value.state["_shape"])
    return ()


def _width_of_parts(state: dict[str, Any]) -> int | None:
    """A wrapper takes what its first fitted part takes."""
    if state.get("pairwise_indices_") is not None:
        return None  # each part sees only some columns of a precomputed kernel
    parts = [state[name][0] for name in _LISTS_OF_PARTS if len(state.get(name, ()))]
    parts += [state.get(name) for name in _PARTS]
    for part in parts:
        if isinstance(part, Record) and isinstance(part.state, dict):
            if part.name == "_CalibratedClassifier":
                return _width_of_parts({"estimator_": part.state.get("estimator")})
            if width := part.state.get("n_features_in_"):
                return int(width)
    return None
