"""K-means, bisecting k-means and Gaussian mixtures."""

from __future__ import annotations

import numpy as np

from onnxhub.ir import Array, Builder, Value
from onnxhub.ml import Tree, linear, tree_sum
from onnxhub_spark.columns import Field, is_dense, scalar, stored, vector
from onnxhub_spark.models.labels import first_best
from onnxhub_spark.stages import Stage, decoded
from onnxhub_spark.wiring import Results, Step, converts, predicts

_EPSILON = np.finfo(float).eps


def _nearness(op: Builder, step: Step, column: Field, centres: Array) -> Value:
    """`[N, k]`, which falls with a row's distance from each centre. An infinite row is equally far from all."""
    nearness = _finite_nearness(op, step, column, centres)
    return op.Where(op.IsNaN(op.ReduceSum(nearness - nearness, [1])), 0, nearness)


def _finite_nearness(op: Builder, step: Step, column: Field, centres: Array) -> Value:
    table = column.table(centres.shape[1])
    name, items = step.reads[0].name, op.Concat(*stored(table), axis=1)
    if column.may_be_nan:
        step.rows.forbid(op.IsNaN(items), f"NaN in {name}")
    if step.stage.choice("distanceMeasure", "euclidean", "cosine") == "cosine":
        # Once saved and loaded, a KMeansModel answers for such a row.
        if step.stage.kind != "KMeansModel":
            step.rows.forbid(op.Equal(op.ReduceSum(abs(items), [1]), 0), f"{name} is all zeros, and has no cosine")
        return linear(op, table, centres.T / np.linalg.norm(centres, axis=1))
    if not is_dense(table):
        return linear(op, table, 2 * centres.T, -(centres**2).sum(axis=1))
    # Far from the origin, the squares would cancel each other.
    middle = centres.mean(axis=0)
    return linear(op, column.matrix() - middle, 2 * (centres - middle).T, -((centres - middle) ** 2).sum(axis=1))


def _centres(stage: Stage) -> Array:
    return np.array([decoded(row["clusterCenter"]) for row in sorted(stage.rows(), key=lambda row: row["clusterIdx"])])


@converts("KMeansModel", wiring=predicts(lambda stage: _centres(stage).shape[1]))
def k_means(op: Builder, step: Step, column: Field) -> Results:
    nearest = first_best(op, _nearness(op, step, column, _centres(step.stage)), may_be_nan=False)
    return {"prediction": lambda: scalar(nearest.astype(np.int32)[:, None])}


@converts("BisectingKMeansModel", wiring=predicts(lambda stage: len(decoded(stage.rows("data/data")[0]["center"]))))
def bisecting_k_means(op: Builder, step: Step, column: Field) -> Results:
    """A row goes down the tree to the nearer child, so it need not end at the nearest leaf."""
    root = step.stage.json("data/metadata")["rootId"]
    nodes = sorted(step.stage.rows("data/data"), key=lambda node: node["index"] != root)
    places = {node["index"]: place for place, node in enumerate(nodes)}
    children = [[places[child] for child in node["children"]] for node in nodes]
    # A node with one child gets a second that no row goes to.
    spare = [at for at, own in enumerate(children) if len(own) == 1]
    first, last = (np.array([own[end] if own else -1 for own in children] + [-1] * len(spare)) for end in (0, -1))
    nearness = _nearness(op, step, column, np.array([decoded(node["center"]) for node in nodes]))
    lead = op.Gather(nearness, np.maximum(last, 0), axis=1) - op.Gather(nearness, np.maximum(first, 0), axis=1)
    last[spare] = len(nodes) + np.arange(len(spare))
    labels, count = np.array([*places, *[0] * len(spare)], float), len(first)
    tree = Tree(first, last, np.arange(count), np.zeros(count), labels, np.ones(count, bool))
    tree.check(count)
    return {"prediction": lambda: scalar(tree_sum(op, lead, [tree], dtype=np.float64).astype(np.int32))}


@converts("GaussianMixtureModel", wiring=predicts(lambda stage: len(decoded(stage.value("mus")[0])), "probability"))
def gaussian_mixture(op: Builder, step: Step, column: Field) -> Results:
    stage, x = step.stage, column.matrix(step.reads[0].width)
    means, covariances = (np.array(list(map(decoded, stage.value(name)))) for name in ("mus", "sigmas"))
    variances, axes = np.linalg.eigh(covariances)
    kept = variances > _EPSILON * variances.max(axis=1, keepdims=True) * column.width
    # The components lie along the first axis.
    z = (x - means[:, None]) @ (axes / np.sqrt(np.where(kept, variances, np.inf))[:, None])
    constants = column.width * np.log(2 * np.pi) + np.log(np.where(kept, variances, 1)).sum(axis=1, keepdims=True)
    densities = op.Exp((op.ReduceSum(z * z, [2], keepdims=0) + constants) * -0.5)
    joint = op.Transpose(densities * np.array(stage.value("weights"))[:, None] + _EPSILON, perm=[1, 0])
    shares = joint / op.ReduceSum(joint, [1])
    return {
        "prediction": lambda: scalar(first_best(op, shares).astype(np.int32)[:, None]),
        "probability": lambda: vector(shares),
    }
