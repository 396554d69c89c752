"""Decompositions and projections whose transform is one matrix product."""

import functools
from typing import Any

import numpy as np
from sklearn import cluster, cross_decomposition, decomposition, neighbors, neural_network, random_projection

from onnxhub.ir import Answers, Array, Builder, Table, Value
from onnxhub.trace import trace
from onnxhub_sklearn.estimators import RELEASE, converts
from onnxhub_sklearn.maths.norms import dense
from onnxhub_sklearn.maths.products import product
from onnxhub_sklearn.maths.rows import as_vector, expit, in_place, side_by_side, total, widened


def _centred(x: Table, mean: Array) -> Value:
    return widened(x.matrix(), mean) - mean


def _log_density(x: Table, model: Any) -> Value:
    precision, centred = model.get_precision(), _centred(x, model.mean_)
    constant = len(precision) * np.log(2 * np.pi) - np.linalg.slogdet(precision)[1]
    return -0.5 * (total(centred * (centred @ precision), keep=False) + float(constant))


@converts(decomposition.PCA, decomposition.IncrementalPCA)
def pca(op: Builder, model: Any, x: Table) -> Answers:
    axes, spread = model.components_, np.sqrt(model.explained_variance_)

    def forward() -> Value:
        projected = in_place(product(x, axes.T), "Sub", model.mean_ @ axes.T)
        return in_place(projected, "Div", np.maximum(spread, np.finfo(spread.dtype).eps)) if model.whiten else projected

    return Answers(
        transform=forward,
        inverse_transform=lambda: product(x, spread[:, None] * axes if model.whiten else axes, model.mean_),
        score_samples=lambda: _log_density(x, model),
    )


@converts(
    decomposition.TruncatedSVD, neighbors.NeighborhoodComponentsAnalysis, random_projection.GaussianRandomProjection
)
def projection(op: Builder, model: Any, x: Table) -> Value:
    return product(x, model.components_.T)


@converts(random_projection.SparseRandomProjection)
def sparse_projection(op: Builder, model: Any, x: Table) -> Table:
    return Table([product(x, dense(model.components_).T)], sparse=x.sparse and not model.dense_output)


@converts(decomposition.FastICA)
def independent_components(op: Builder, model: Any, x: Table) -> Value:
    return product(in_place(x.matrix(), "Sub", model.mean_) if model.whiten else x, model.components_.T)


@converts(decomposition.FactorAnalysis)
def factor_analysis(op: Builder, model: Any, x: Table) -> Answers:
    weighted = model.components_ / model.noise_variance_
    covariance = np.linalg.inv(np.eye(len(weighted)) + weighted @ model.components_.T)
    return Answers(
        transform=lambda: product(_centred(x, model.mean_), weighted.T @ covariance),
        score_samples=lambda: _log_density(x, model),
    )


@converts(decomposition.SparsePCA, decomposition.MiniBatchSparsePCA)
def sparse_pca(op: Builder, model: Any, x: Table) -> Value:
    axes = model.components_
    gram = axes @ axes.T + model.ridge_alpha * np.eye(len(axes), dtype=axes.dtype)
    return product(_centred(x, model.mean_), np.linalg.lstsq(gram, axes, rcond=None)[0].T)


@converts(cross_decomposition.PLSRegression, cross_decomposition.PLSCanonical, cross_decomposition.CCA)
def partial_least_squares(op: Builder, model: Any, x: Table) -> Answers:
    centred = in_place(x.matrix(), "Sub", model._x_mean)

    def predict() -> Value:
        scaled = in_place(centred, "Div", model._x_std) if RELEASE < (1, 5) else centred
        predicted = product(scaled, model.coef_.T, model.intercept_)
        return as_vector(predicted) if model._predict_1d else predicted

    return Answers(
        predict=predict, transform=lambda: product(in_place(centred, "Div", model._x_std), model.x_rotations_)
    )


@converts(cross_decomposition.PLSSVD)
def partial_least_squares_svd(op: Builder, model: Any, x: Table) -> Value:
    return product((x.matrix(np.float64) - model._x_mean) / model._x_std, model.x_weights_)


@converts(neural_network.BernoulliRBM)
def boltzmann_machine(op: Builder, model: Any, x: Table) -> Value:
    return expit(product(x, model.components_.T, model.intercept_hidden_))


@converts(cluster.FeatureAgglomeration)
def feature_agglomeration(op: Builder, model: Any, x: Table) -> Value:
    members = model.labels_[:, None] == np.unique(model.labels_)
    if model.pooling_func is np.mean:
        return product(x, members.astype(np.float64)) / np.asarray(members.sum(axis=0))
    op.must_verify = True
    rows = x.matrix()
    pool = functools.partial(model.pooling_func, axis=1)
    return side_by_side([trace(pool, rows[:, np.flatnonzero(group)]).tensor() for group in members.T])
