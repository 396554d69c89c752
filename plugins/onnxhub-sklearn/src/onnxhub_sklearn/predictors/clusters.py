"""Clusterers that assign a new row to its nearest centre."""

from typing import Any

import numpy as np
from sklearn import cluster, neighbors

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Array, Builder, Table, Value
from onnxhub.ml import Tree, label_at, tree_sum
from onnxhub_sklearn.estimators import converts, passed_on
from onnxhub_sklearn.maths.distances import distances, squared_distances
from onnxhub_sklearn.maths.norms import dense, scale_columns
from onnxhub_sklearn.maths.products import product
from onnxhub_sklearn.maths.rows import argmin, each_row, total
from onnxhub_sklearn.predictors.bayes import by_discriminant


def _closest(far: Value, labels: Array, dtype: Any) -> Value:
    op, best = far.op, far.op.ReduceMin(far, [1])
    near = far - best <= best * (1e-4 if dtype == np.float32 else 1e-10)
    op.doubt(total(near.astype(np.float32), keep=False) > 1)
    return label_at(op, argmin(far), labels)


def _by_centres(op: Builder, x: Table, centres: Array, labels: Array | None = None) -> Answers:
    if not x.sparse:
        op.hint(x.matrix(), dense(centres))
    squares = squared_distances(x, centres)
    return Answers(
        predict=lambda: _closest(squares, np.arange(centres.shape[0]) if labels is None else labels, x.dtype),
        transform=lambda: op.Sqrt(squares).astype(np.result_type(x.dtype, centres.dtype)),
    )


@converts(cluster.KMeans, cluster.MiniBatchKMeans, cluster.MeanShift, cluster.AffinityPropagation)
def centres(op: Builder, model: Any, x: Table) -> Answers:
    if not hasattr(model, "cluster_centers_"):
        raise UnsupportedError("it was fitted on precomputed affinities, and cannot answer for new rows")
    if not model.cluster_centers_.shape[0]:
        return Answers(predict=each_row(x.matrix(), -1))
    return _by_centres(op, _as_fitted(model, x), model.cluster_centers_)


def _as_fitted(model: Any, x: Table) -> Table:
    """A k-means that was fitted on float32 takes nothing else."""
    is_k_means = isinstance(model, cluster.KMeans | cluster.MiniBatchKMeans | cluster.BisectingKMeans)
    narrow = is_k_means and model.cluster_centers_.dtype == np.float32
    return Table(x.parts(np.float32), sparse=x.sparse) if narrow else x


@converts(cluster.Birch)
def birch(op: Builder, model: Any, x: Table) -> Answers:
    return _by_centres(op, x, model.subcluster_centers_, model.subcluster_labels_)


@converts(cluster.BisectingKMeans)
def bisecting(op: Builder, model: Any, x: Table) -> Answers:
    """A decision tree, in which each split asks on which side of a plane the row lies."""
    x = _as_fitted(model, x)
    nodes, children, planes, offsets = [model._bisecting_tree], [], [], []
    for node in nodes:
        children.append(-1 if node.left is None else len(nodes))
        if node.left is not None:
            left, right = (side.center.astype(float) + getattr(model, "_X_mean", 0) for side in (node.left, node.right))
            planes.append(right - left)
            offsets.append((left - right) @ (left + right) / 2)
            nodes += [node.left, node.right]
    flat = _by_centres(op, x, model.cluster_centers_)
    if not planes:
        return flat
    first = np.array(children)
    labels = np.array([float(node.label) if node.left is None else 0.0 for node in nodes])
    tree = Tree(first, first + 1, np.cumsum(first >= 0) - 1, np.zeros(len(nodes)), labels)
    sides = product(x, np.transpose(planes), np.array(offsets))
    return passed_on(flat, predict=lambda: tree_sum(op, sides, [tree], dtype=np.float64)[:, 0].astype(np.int64))


@converts(neighbors.NearestCentroid)
def nearest_centroid(op: Builder, model: Any, x: Table) -> Answers:
    def closest() -> Value:
        return _closest(distances(x, model.centroids_, model.metric), model.classes_, x.dtype)

    if not hasattr(model, "class_prior_"):
        return Answers(predict=closest)
    factors = 1 / np.where(model.within_class_std_dev_, model.within_class_std_dev_, 1)
    far = distances(scale_columns(x, factors), model.centroids_ * factors, model.metric)
    answers = by_discriminant(model.classes_, 2 * np.log(model.class_prior_) - far * far)
    return (
        passed_on(answers, predict=closest)
        if np.isclose(model.class_prior_, 1 / len(model.classes_)).all()
        else answers
    )
