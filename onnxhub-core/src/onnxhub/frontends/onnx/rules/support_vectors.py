"""The support vector machines of ai.onnx.ml, for a target that lacks them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.frontends.onnx.graph import Node
from onnxhub.frontends.onnx.rules.scores import as_rows, both_scores, classes_of, transformed, untransformed
from onnxhub.frontends.onnx.table import Result, rebuilding
from onnxhub.ir import Array, Builder, Step, Value
from onnxhub.ir.types import FLOAT32, FLOAT64
from onnxhub.ml.heads import best_label, logistic
from onnxhub.ml.support_vectors import pair_weights

_LEAST_PROBABILITY = 1e-7
_MOST_SWEEPS = 100
_SETTLED = 0.005
_NEAR_ZERO = 1e-5


def _similarities(op: Builder, x: Value, count: int, attributes: Mapping[str, Any]) -> Value:
    """`[N, count]`, in float64."""
    vectors: Array = attributes["support_vectors"].reshape(count, -1).astype(FLOAT64)
    gamma, offset, degree = map(float, attributes.get("kernel_params", (0, 0, 0)))
    rows = as_rows(x).astype(FLOAT32).astype(FLOAT64)
    match attributes.get("kernel_type", "LINEAR"):
        case "LINEAR":
            return rows @ vectors.T
        case "POLY":
            return (rows @ vectors.T * gamma + offset) ** degree
        case "SIGMOID":
            return op.Tanh(rows @ vectors.T * gamma + offset)
        case "RBF":
            # Around the vectors' mean, the three terms cancel least.
            centre = vectors.mean(axis=0)
            rows, vectors = rows - centre, vectors - centre
            squares = op.ReduceSumSquare(rows, [1])
            distances = squares - rows @ (2 * vectors.T) + (vectors**2).sum(axis=1)
            is_endless = squares >= np.inf
            return op.Where(is_endless, 0, op.Exp(distances * -gamma))
    raise ValueError(f"its kernel {attributes['kernel_type']!r} is none of LINEAR, POLY, RBF and SIGMOID")


@rebuilding("ai.onnx.ml.SVMRegressor")
def regressor(op: Builder, node: Node, x: Value, coefficients: Array, rho: Array, **attributes: Any) -> Value:
    if count := attributes.get("n_supports"):
        features = _similarities(op, x, count, attributes)
    else:
        features = as_rows(x).astype(FLOAT64)
    scores = (features @ coefficients[:, None] + float(rho[0])).astype(FLOAT32)
    if attributes.get("one_class"):
        op.doubt(abs(scores[:, 0]) < _NEAR_ZERO)
        return (scores > 0).astype(FLOAT32) * 2 - 1
    return untransformed(op, scores, attributes.get("post_transform", "NONE"))


@rebuilding("ai.onnx.ml.SVMClassifier")
def classifier(op: Builder, node: Node, x: Value, coefficients: Array, rho: Array, **attributes: Any) -> Result:
    classes, transform = classes_of(attributes), attributes.get("post_transform", "NONE")
    sizes = attributes.get("vectors_per_class", ())
    if not sum(sizes):
        raise UnsupportedError("SVMClassifier without support vectors needs ai.onnx.ml: use another target")
    if len(sizes) != len(classes) or len(rho) != len(classes) * (len(classes) - 1) // 2:
        raise ValueError(f"its lists do not fit its {len(classes)} classes")

    # There is one margin for each pair of classes, which is positive for the first of the two.
    duals = coefficients.reshape(len(classes) - 1, sum(sizes))
    firsts, seconds = np.triu_indices(len(classes), 1)
    margins = (_similarities(op, x, sum(sizes), attributes) @ pair_weights(duals, sizes) + rho).astype(FLOAT32)
    op.doubt(op.ReduceMin(abs(margins), [1], keepdims=0) < _NEAR_ZERO)

    for_first, for_second = (np.eye(len(classes), dtype=FLOAT32)[side] for side in (firsts, seconds))
    votes = (margins > 0).astype(FLOAT32) @ (for_first - for_second) + for_second.sum(axis=0)
    label = best_label(op, votes, classes)
    if len(attributes.get("prob_a", ())):
        first_wins = logistic(op, -(margins * attributes["prob_a"] + attributes["prob_b"]))
        bounded = op.Clip(first_wins, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return [label, transformed(op, _coupled(op, bounded, for_first, for_second), transform)]
    if len(classes) == 2:
        return [label, both_scores(op, margins, transform, is_margin=transform == "NONE")]
    return [label, transformed(op, margins, transform)]


def _coupled(op: Builder, first_wins: Value, for_first: Array, for_second: Array) -> Value:
    """Each class's probability from each pair's, by Wu, Lin and Weng's iteration. It stops early, so steps matter."""
    count = for_first.shape[1]
    second_wins = 1 - first_wins
    diagonal = (second_wins * second_wins) @ for_first + (first_wins * first_wins) @ for_second

    def residuals(p: Value) -> Value:
        imbalance = second_wins * (p @ for_first.T) - first_wins * (p @ for_second.T)
        slopes = (imbalance * second_wins) @ for_first - (imbalance * first_wins) @ for_second
        return op.ReduceSum(slopes * p, [1]) - slopes

    def sweep(_: Value, before: Value) -> Step:
        is_unsettled = op.ReduceMax(abs(residuals(before)), [1]) >= _SETTLED / count
        p = before
        for one_class in np.eye(count, dtype=FLOAT32):
            step = residuals(p) / diagonal * one_class
            p = (p + step) / (op.ReduceSum(step, [1]) + 1)
        goes_on = op.ReduceSum(is_unsettled.astype(FLOAT32), keepdims=0) > 0
        return Step([op.Where(is_unsettled, p, before)], condition=goes_on)

    even = op.full(op.Shape(diagonal), 1 / count, FLOAT32)
    return op.loop(sweep, [even], trips=_MOST_SWEEPS, keeps_shape=True)[0]
