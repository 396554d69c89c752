"""Builds the graph of a model: its raw score, then its objective's link."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Table, TensorType, Value
from onnxhub.ml import Tree, category_codes, check_feature_count, explained_by, logistic, tree_contributions, tree_sum
from onnxhub_lightgbm import standalone
from onnxhub_lightgbm.categories import category_columns
from onnxhub_lightgbm.model import Model

_ZERO = float(np.float32(1e-35))
"""LightGBM reads anything this small as zero."""

Link = Callable[[Builder, Value, Mapping[str, str]], Value]
_PLAIN = ("regression", "regression_l1", "huber", "fair", "quantile", "mape", "lambdarank", "rank_xendcg", "custom")
_LOGISTIC = ("binary", "multiclassova", "cross_entropy", "xentropy")
LINKS: dict[str, Link] = {
    **dict.fromkeys(_PLAIN, lambda op, x, settings: x * abs(x) if "sqrt" in settings else x),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), lambda op, x, settings: op.Exp(x)),
    **dict.fromkeys(_LOGISTIC, lambda op, x, settings: logistic(op, x * _slope(settings))),
    "multiclass": lambda op, x, settings: op.Softmax(x),
    **dict.fromkeys(("cross_entropy_lambda", "xentlambda"), lambda op, x, settings: op.Softplus(x)),
}


def _slope(settings: Mapping[str, str]) -> float:
    try:
        return float(settings.get("sigmoid", 1))
    except ValueError:
        raise UnsupportedError(f"the objective's sigmoid is {settings['sigmoid']!r}, which is no number") from None


def prediction(op: Builder, model: Model, total: Value) -> Value:
    """What `Booster.predict` makes of the raw score, as `[N, outputs]`."""
    if model.averages:
        total = total / (len(model.trees) // model.outputs)
    if not model.has_link:
        op.notice("it gives the trees' mean with no link, as LightGBM did up to 2.2.2, which saved this random forest")
        return total
    objective, *words = model.objective.split(" ")
    settings = dict(word.partition(":")[::2] for word in words)
    if objective not in LINKS or settings.keys() - {"sqrt", "sigmoid", "num_class"}:
        raise UnsupportedError(
            f"the objective {model.objective!r} is unknown, and so is its link: the plugin has {', '.join(LINKS)}"
        )
    return LINKS[objective](op, total, settings)


def raw_score(op: Builder, model: Model, x: Table) -> Value:
    """The sum of the trees, `[N, outputs]`."""
    check_feature_count(len(model.names), x.width)
    return _sum_of_trees(op, model, _coded(op, model, x))


def scores_type(outputs: int) -> TensorType:
    """The type of a prediction or a raw score, which is a vector if the model has one output."""
    return TensorType(np.float64, ("N",) if outputs == 1 else ("N", outputs))


def _coded(op: Builder, model: Model, x: Table) -> Table:
    columns = category_columns(op, model, x)
    coded = {i: category_codes(op, x, i, values, unseen=np.nan) for i, values in columns.items()}
    # An array of integers goes through float32, and a frame of them does not.
    if not x.names and all(dtype is not None and dtype.kind in "biu" for dtype in x.dtypes):
        return Table.of(x.matrix(np.float32))
    x.allow_gaps()
    return x.with_columns(coded)


def leaf_numbers(op: Builder, model: Model, x: Table) -> Value:
    """What `pred_leaf` gives, `[N, trees]`."""
    trees = [
        dataclasses.replace(tree, values=np.cumsum(tree.left < 0) - 1.0, target=place)
        for place, tree in enumerate(model.trees)
    ]
    return raw_score(op, dataclasses.replace(model, trees=trees, formulas=()), x).astype(np.int64)


def contributions(op: Builder, model: Model, x: Table) -> Value:
    """What `pred_contrib` gives, `[N, outputs * (features + 1)]`."""
    if model.formulas:
        raise UnsupportedError("LightGBM has no contributions for linear trees: fit it without linear_tree")
    check_feature_count(len(model.names), x.width)
    explained_by(op, standalone.contributions)
    given = _given(op, model, _coded(op, model, x))
    width = len(model.names)
    # The copy of a column in which zero is missing stands for the same feature.
    features = np.resize(given.used, Table.of(given.x).width)
    found = tree_contributions(op, given.x, given.trees, dtype=given.x.dtype, features=features)
    if (unread := width - 1 - features.max()) > 0:
        found = op.Concat(op.Pad(found[:, :, :-1], [0, 0, 0, 0, 0, unread]), found[:, :, -1:], axis=2)
    return op.Reshape(found, [0, model.outputs * (width + 1)])


class _Given(NamedTuple):
    """The matrix that the trees read."""

    x: Value
    trees: list[Tree]
    plain: Value
    """The features in `used`, as they came."""
    used: Array
    places: Array
    """For each feature, its column."""


def _given(op: Builder, model: Model, table: Table) -> _Given:
    width = len(model.names)
    read = [tree.feature[tree.left >= 0] for tree in model.trees] + [formula.features for formula in model.formulas]
    used = np.unique(np.concatenate([[0], *read]) % width) if table.sparse else np.arange(width)
    places = np.zeros(2 * width, np.int64)
    places[np.r_[used, used + width]] = np.arange(2 * len(used))
    x = plain = (table.select(used.tolist()) if table.sparse else table).matrix()
    if by_set := [tree.feature[node] for tree in model.trees for node in tree.sets]:
        x = op.Where(np.isin(used, by_set), op.Sign(x) * op.Floor(abs(x)), x)
    if any((features >= width).any() for features in read):
        x = op.Concat(x, op.Where(abs(plain) <= _ZERO, np.nan, x), axis=1)
    trees = [
        dataclasses.replace(t, feature=places[t.feature], threshold=t.threshold if table.sparse else _around_zero(t))
        for t in model.trees
    ]
    return _Given(x, trees, plain, used, places)


def _sum_of_trees(op: Builder, model: Model, table: Table) -> Value:
    x, trees, plain, _, places = _given(op, model, table)
    if not model.formulas:
        return tree_sum(op, x, trees, dtype=x.dtype)
    first = np.cumsum([0, *((tree.left < 0).sum() for tree in trees)])
    numbered = [
        dataclasses.replace(t, values=first[i] + np.cumsum(t.left < 0) - 1.0, target=i) for i, t in enumerate(trees)
    ]
    leaves = tree_sum(op, x, numbered, dtype=x.dtype).astype(np.int64)
    results = _linear_leaves(op, model, plain.astype(np.float64), leaves, places)
    # The trees take the outputs in turn.
    return op.ReduceSum(op.Reshape(results, [0, len(trees) // model.outputs, model.outputs]), [1], keepdims=0)


def _around_zero(tree: Tree) -> Array:
    """Thresholds that send a tiny value the way of zero, as LightGBM reads one that is not in a sparse matrix."""
    outside = np.where(tree.threshold < 0, np.nextafter(-_ZERO, -1), _ZERO)
    return np.where(np.abs(tree.threshold) <= _ZERO, outside, tree.threshold)


def _linear_leaves(op: Builder, model: Model, x: Value, leaves: Value, places: Any) -> Value:
    """Each tree's result, `[N, trees]`: its leaf's formula, or the leaf's plain value if that would read a NaN."""
    most = max(1, *(len(formula.features) for formula in model.formulas))
    # Unused slots read a column of zeros, which is added at the end.
    features, weights = np.full((len(model.formulas), most), x.dims[1]), np.zeros((len(model.formulas), most))
    for index, formula in enumerate(model.formulas):
        features[index, : len(formula.features)], weights[index, : len(formula.weights)] = (
            places[formula.features],
            formula.weights,
        )
    read = op.GatherElements(op.Pad(x, [0, 0, 0, 1]), op.Flatten(op.Gather(features, leaves)), axis=1)
    read = op.Reshape(read, [0, len(model.trees), most])
    terms = read * op.Gather(weights, leaves)
    result = op.ReduceSum(terms, [2], keepdims=0) + op.Gather(np.array([f.constant for f in model.formulas]), leaves)
    reads_nan = op.IsNaN(op.ReduceSum(abs(read), [2], keepdims=0))
    return op.Where(reads_nan, op.Gather(np.concatenate([t.values[t.left < 0] for t in model.trees]), leaves), result)


def as_predicted(op: Builder, scores: Value) -> Value:
    return op.Squeeze(scores, [1]) if scores.dims[1] == 1 else scores
