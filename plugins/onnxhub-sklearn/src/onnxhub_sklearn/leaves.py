"""Gives `apply` to the tree models that lack it, so that verification can ask them for their leaves."""

import copy
import functools
from typing import Any

import numpy as np
from sklearn import ensemble

from onnxhub import UnsupportedError
from onnxhub.ir import Array
from onnxhub.plugins import Scope

_HISTOGRAMS = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)


def with_apply(scope: Scope, model: Any) -> Any:
    """A copy of the model whose last estimator has `apply`, or None if the model serves as it is."""
    is_wanted = {"leaves", "apply"} & set(scope.options.outputs)
    if not is_wanted or not isinstance(_last(model), (*_HISTOGRAMS, ensemble.IsolationForest)):
        return None
    if scope.options.source_python:
        raise UnsupportedError(f"{type(_last(model)).__name__} cannot be asked for its leaves under --source-python")
    model = copy.deepcopy(model)
    last = _last(model)
    last.apply = functools.partial(_of_histograms if isinstance(last, _HISTOGRAMS) else _of_isolation, last)
    return model


def _last(model: Any) -> Any:
    state = vars(model)
    if "steps" in state and hasattr(model.steps[-1][1], "__dict__"):
        return _last(model.steps[-1][1])
    inner = state.get("best_estimator_", None if "estimators_" in state else state.get("estimator_"))
    return model if inner is None else _last(inner)


def _of_isolation(model: Any, rows: Any) -> Array:
    matrix = rows.tocsr() if hasattr(rows, "tocsr") else np.asarray(rows)
    takes_all = model._max_features == matrix.shape[1]
    members = zip(model.estimators_, model.estimators_features_, strict=True)
    return np.column_stack([tree.apply(matrix if takes_all else matrix[:, features]) for tree, features in members])


def _of_histograms(model: Any, rows: Any) -> Array:
    """scikit-learn's own walk, through trees in which each node's value is its number."""
    matrix = model._preprocess_X(rows, reset=False)
    known, positions = model._bin_mapper.make_known_categories_bitsets()
    columns = []
    for stage in model._predictors:
        for predictor in copy.deepcopy(stage):
            predictor.nodes["value"] = np.arange(len(predictor.nodes))
            columns.append(predictor.predict(matrix, known, positions, 1))
    return np.column_stack(columns).astype(np.int64)
