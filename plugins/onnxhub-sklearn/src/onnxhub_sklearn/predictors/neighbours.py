"""Models that answer from the fitted points near each row."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import neighbors, semi_supervised

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Array, Builder, Sparse, Table, Value
from onnxhub.ml import label_at, stored_where
from onnxhub.trace import trace
from onnxhub_sklearn.estimators import converts
from onnxhub_sklearn.maths.distances import (
    check_search_tree,
    distances,
    fitted_distances,
    nearest,
    squared_distances,
    weights_by_distance,
)
from onnxhub_sklearn.maths.norms import dense
from onnxhub_sklearn.maths.rows import argmax, as_vector, largest, log_sum_exp, nonzero, one_hot, total
from onnxhub_sklearn.predictors.labels import (
    by_probability,
    doubt_ties,
    for_each_target,
    labels_side_by_side,
    outlier_answers,
)

TIES = "a tie between equally distant points goes to the first"
_VANISHES = -1075 * np.log(2)
"""Below this, `exp` is zero in float64."""


def _try_fitted_points(op: Builder, x: Table, points: Any) -> None:
    if not x.sparse:
        op.hint(x.matrix(), dense(points[:: points.shape[0] // 50 + 1]))


def _weights(op: Builder, model: Any, near: Value, present: Value | None = None) -> Value:
    if model.weights == "distance":
        return weights_by_distance(near, present)
    if not callable(model.weights):
        return op.full(op.Shape(near), 1, np.float64) if present is None else present.astype(np.float64)
    if present is not None:
        raise UnsupportedError("weights of your own have no converter within a radius: use 'uniform' or 'distance'")
    op.must_verify = True
    return trace(model.weights, near).matrix(np.float64)


def _targets(model: Any) -> tuple[list[Array], Array]:
    return model.classes_ if model.outputs_2d_ else [model.classes_], model._y.reshape(len(model._y), -1).T


@converts(neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor, limit=TIES)
def k_neighbours(op: Builder, model: Any, x: Table) -> Answers:
    _try_fitted_points(op, x, model._fit_X)
    near, positions = nearest(x, model, model.n_neighbors)
    weights = _weights(op, model, near)

    def mean(values: Value) -> Value:
        return total(values.astype(np.float64) * weights[..., None], 1, keep=False) / total(weights)

    if isinstance(model, neighbors.KNeighborsRegressor):
        predicted = mean(op.Gather(model._y.reshape(len(model._y), -1), positions))
        narrow = model._y.dtype == np.float32 and model.weights in (None, "uniform")
        return Answers(
            predict=(as_vector(predicted) if model._y.ndim == 1 else predicted).astype(np.float32 if narrow else float)
        )
    classes, codes = _targets(model)
    votes = [mean(one_hot(op.Gather(own, positions), len(known))) for known, own in zip(classes, codes, strict=True)]
    return for_each_target(classes, votes) if model.outputs_2d_ else by_probability(classes[0], lambda: votes[0])


def _within(op: Builder, model: Any, x: Table) -> tuple[Value, Value]:
    _try_fitted_points(op, x, model._fit_X)
    far = fitted_distances(x, model)
    on_edge = abs(far - model.radius) <= model.radius * (1e-6 if x.dtype == np.float32 else 1e-12)
    op.doubt(total(on_edge.astype(np.float32), keep=False) > 0)
    return far, far <= model.radius


@converts(neighbors.RadiusNeighborsRegressor)
def radius_regressor(op: Builder, model: Any, x: Table) -> Value:
    weights = _weights(op, model, *_within(op, model, x))
    predicted = weights @ model._y.reshape(len(model._y), -1).astype(np.float64) / total(weights)
    return (as_vector(predicted) if model._y.ndim == 1 else predicted).astype(
        np.result_type(model._y.dtype, np.float32)
    )


@converts(neighbors.RadiusNeighborsClassifier)
def radius_classifier(op: Builder, model: Any, x: Table) -> Answers:
    weights = _weights(op, model, *_within(op, model, x))
    alone = op.Equal(total(weights), 0)
    if model.outlier_label_ is None:
        op.require(~alone, "a row has no neighbour within the radius")
    labels, probabilities = [], []
    for target, (known, codes) in enumerate(zip(*_targets(model), strict=True)):
        outlier = known[0] if model.outlier_label_ is None else model.outlier_label_[target]
        votes = op.Where(alone, (known == outlier).astype(np.float64), weights @ np.eye(len(known))[codes])
        probabilities.append(votes / nonzero(total(votes)))
        doubt_ties(votes)
        labels.append(label_at(op, op.Where(alone[:, 0], len(known), argmax(votes)), np.append(known, outlier)))
    if model.outputs_2d_:
        return Answers(predict=labels_side_by_side(labels), predict_proba=probabilities)
    return Answers(predict=labels[0], predict_proba=probabilities[0])


@converts(neighbors.KNeighborsTransformer, limit=f"{TIES}; not before a step with `metric='precomputed'`")
def k_neighbours_graph(op: Builder, model: Any, x: Table) -> Table:
    measured = model.mode == "distance"
    near, positions = nearest(x, model, model.n_neighbors + measured)
    return Table.of(Sparse(positions, near if measured else None, model.n_samples_fit_))


@converts(neighbors.RadiusNeighborsTransformer)
def radius_graph(op: Builder, model: Any, x: Table) -> Table:
    far, present = _within(op, model, x)
    graph = op.Where(present, far, 0) if model.mode == "distance" else present.astype(np.float64)
    return Table([stored_where(graph, lambda: present)], sparse=True)


@converts(neighbors.LocalOutlierFactor, limit="needs `novelty=True`")
def local_outlier_factor(op: Builder, model: Any, x: Table) -> Answers:
    if not model.novelty:
        raise UnsupportedError("it cannot answer for new rows: fit it with novelty=True")
    _try_fitted_points(op, x, model._fit_X)
    count = model.n_neighbors_
    near, positions = nearest(x, model, count)
    reach = op.Max(near, op.Gather(model._distances_fit_X_[:, count - 1].astype(np.float64), positions))
    densities = total(op.Gather(model._lrd.astype(np.float64), positions), keep=False) / count
    return outlier_answers((-densities * (total(reach, keep=False) / count + 1e-10)).astype(x.dtype), model.offset_)


@converts(
    neighbors.KernelDensity, limit="not with `atol` or `rtol`; exact far from the data, where scikit-learn is not"
)
def kernel_density(op: Builder, model: Any, x: Table) -> Answers:
    if model.atol or model.rtol:
        raise UnsupportedError("with atol or rtol its answers depend on its search tree: set both to 0")
    check_search_tree(model.tree_)
    points = np.asarray(model.tree_.data)
    _try_fitted_points(op, x, points)
    d = distances(x, points, model.metric, model.metric_params) / model.bandwidth_
    bounded: dict[str, Callable[[], Value]] = {
        "tophat": lambda: d * 0 + 1,
        "epanechnikov": lambda: 1 - d * d,
        "linear": lambda: 1 - d,
        "cosine": lambda: op.Cos(d * (np.pi / 2)),
    }
    if model.kernel in bounded:
        heights = op.Log(op.Where(d < 1, bounded[model.kernel](), 0))
    else:
        heights = -0.5 * d * d if model.kernel == "gaussian" else -d
    weights = np.ones(len(points)) if model.tree_.sample_weight is None else np.asarray(model.tree_.sample_weight)
    scale = neighbors._kd_tree.kernel_norm(model.bandwidth_, x.width, model.kernel, return_log=True)
    density = log_sum_exp(heights + np.log(weights / weights.sum()))[:, 0]
    # scikit-learn gets there by subtracting from bounds, and so loses the digits of a density far below the peak.
    op.doubt(density < np.log(1e-9))
    return Answers(score_samples=density + scale)


@converts(semi_supervised.LabelPropagation, semi_supervised.LabelSpreading, limit="not a kernel function of your own")
def label_propagation(op: Builder, model: Any, x: Table) -> Answers:
    _try_fitted_points(op, x, model.X_)
    spread = dense(model.label_distributions_).astype(np.float64)
    if model.kernel == "knn":
        votes = total(op.Gather(spread, nearest(x, model.nn_fit, model.n_neighbors)[1]), 1, keep=False)
    elif model.kernel == "rbf":
        powers = squared_distances(x, model.X_) * -float(1 / x.width if model.gamma is None else model.gamma)
        # Taken relative to the nearest point, the weights fit float32 too. Far from every point scikit-learn's own
        # lose their digits, and then vanish.
        op.doubt(largest(powers, keep=False) < np.log(1e-290))
        votes = op.Where(largest(powers) < _VANISHES, 0, op.Softmax(powers) @ spread)
    else:
        raise UnsupportedError("a kernel function of your own has no converter: use 'rbf' or 'knn'")
    return by_probability(model.classes_, lambda: votes / total(votes))
