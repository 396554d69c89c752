"""Asks the `shap` package for a tree model's contributions. It also runs by itself, under `--source-python`."""

from __future__ import annotations

from typing import Any

import numpy as np


def contributions(model: Any, rows: Any) -> Any:
    """`[N, features + 1]`, or `[N, features + 1, outputs]` as shap has it. The last feature is the expected value."""
    model.predict(rows)  # which rejects some rows that shap would take
    if hasattr(model, "_predictors"):
        found = _of_histograms(model, rows)
    elif hasattr(model, "init_"):
        found = _of_boosting(model, _as_matrix(rows))
    else:
        found = _explained(_explainer(model), _as_matrix(rows))
    return found[:, :, 0] if found.shape[2] == 1 else found


def _as_matrix(rows: Any) -> Any:
    return np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows, np.float32)


def _explainer(model: Any) -> Any:
    import shap

    return shap.TreeExplainer(model, feature_perturbation="tree_path_dependent")


def _explained(explainer: Any, matrix: Any) -> Any:
    values = np.reshape(explainer.shap_values(matrix, check_additivity=False), (*matrix.shape, -1))
    expected = np.broadcast_to(np.ravel(explainer.expected_value), (len(matrix), 1, values.shape[2]))
    return np.concatenate([values, expected], axis=1)


def _of_boosting(model: Any, matrix: Any) -> Any:
    """Tree by tree, since shap knows neither more than two classes nor every loss's first score."""
    by_class = [sum(_explained(_explainer(tree), matrix) for tree in trees) for trees in model.estimators_.T]
    found = model.learning_rate * np.concatenate(by_class, axis=2)
    found[:, -1] += model._raw_predict_init(matrix)
    return found


def _of_histograms(model: Any, rows: Any) -> Any:
    """shap knows no set of categories. For rows of the same categories, each set becomes a threshold that agrees."""
    explainer = _explainer(model)
    if getattr(model, "_preprocessor", None) is None:
        return _explained(explainer, np.asarray(rows, float))
    matrix = model._preprocess_X(rows, reset=False)
    predictors = [predictor for stage in model._predictors for predictor in stage]
    splits = [
        (tree, node, int(predictor.nodes["feature_idx"][node]), predictor.raw_left_cat_bitsets[bitset])
        for tree, predictor in enumerate(predictors)
        for node, bitset in enumerate(predictor.nodes["bitset_idx"])
        if predictor.nodes["is_categorical"][node] and not predictor.nodes["is_leaf"][node]
    ]
    # The trees see the categories' codes first. A missing one follows the split's own side, whatever its threshold.
    codes = np.nan_to_num(matrix[:, : model.is_categorical_.sum()]).astype(int)
    found = np.zeros((len(matrix), matrix.shape[1] + 1, len(model._predictors[0])))
    for own in np.unique(codes, axis=0):
        for tree, node, feature, words in splits:
            goes_left = int(words[own[feature] // 32]) >> int(own[feature] % 32) & 1
            explainer.model.thresholds[tree, node] = np.inf if goes_left else -np.inf
        chosen = (codes == own).all(axis=1)
        found[chosen] = _explained(explainer, matrix[chosen])
    order = np.argsort(np.argsort(~model.is_categorical_, kind="stable"))
    return found[:, [*order, -1]]
