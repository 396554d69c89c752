"""What libsvm predicts, from the arithmetic in `onnxhub.ml`."""

from __future__ import annotations

import functools

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Array, Builder, Table, Value
from onnxhub.ml import (
    best_label,
    coupled_probabilities,
    label_at,
    linear,
    pair_probabilities,
    pair_weights,
    pairwise_votes,
)
from onnxhub_libsvm.reader import DENSITY_MARKS, MOST_WEIGHTS, ONE_CLASS, REGRESSORS, Model

_ROUNDING = 1e-11


def answers(op: Builder, model: Model, x: Table) -> Answers:
    """The label or the value, the decision values, and the probabilities if the model was trained with `-b 1`."""
    if len(model.labels) == 1:
        raise UnsupportedError(f"it was trained on the one class {model.labels[0]}: train it on two, or with -s 2")
    x.require_finite()
    margins = _margins(op, model, x)
    if model.svm_type in REGRESSORS:
        return Answers(predict=op.Squeeze(margins, [1]))
    if model.svm_type == ONE_CLASS:
        return _one_class(op, model, margins)
    count = len(model.labels)
    if model.sigmoids is None:
        _doubt_near(op, margins)
        label = best_label(op, pairwise_votes(~(margins > 0), count), model.labels)
        return Answers(predict=label, decision_function=margins)

    first_wins = pair_probabilities(op, margins, *model.sigmoids)
    if count == 2:
        probabilities = op.Concat(first_wins, 1 - first_wins, axis=1)
    else:
        probabilities = coupled_probabilities(op, first_wins, count)
    label = best_label(op, probabilities, model.labels)
    return Answers(predict=label, predict_proba=probabilities, decision_function=margins)


def _margins(op: Builder, model: Model, x: Table) -> Value:
    """libsvm's decision values, `[N, pairs]`."""
    vectors, pairs = model.vectors, len(model.rho)
    if x.width < vectors.width:
        raise UnsupportedError(f"its support vectors have {vectors.width} columns, and it gets {x.width}")
    is_linear = model.kernel.name == "linear" or not vectors.count
    largest = max(x.width * (pairs if is_linear else vectors.count), vectors.count * pairs)
    if largest > MOST_WEIGHTS:
        raise UnsupportedError(f"it needs a matrix of {largest:,} weights, and the limit is {MOST_WEIGHTS:,}")

    weights = model.duals.T if model.vectors_per_class is None else pair_weights(model.duals, model.vectors_per_class)
    columns = vectors.indices - vectors.first_index
    if is_linear:
        planes = [np.bincount(columns, vectors.values * of_pair[vectors.rows], x.width) for of_pair in weights.T]
        return linear(op, x, np.transpose(planes), -model.rho, dtype=np.float64)
    dense = np.zeros((vectors.count, x.width))
    dense[vectors.rows, columns] = vectors.values
    # Far from every vector, an RBF model gives one answer, so verification must look near them.
    op.hint(x.matrix(), _spread(dense))
    return linear(op, model.kernel.similarities(op, x, dense), weights, -model.rho)


def _spread(rows: Array, count: int = 50) -> Array:
    return rows[:: max(1, len(rows) // count)]


def _one_class(op: Builder, model: Model, margins: Value) -> Answers:
    _doubt_near(op, margins)
    label = label_at(op, ~(margins[:, 0] > 0), model.labels)
    if model.density_marks is None:
        return Answers(predict=label, decision_function=margins)
    probabilities = functools.partial(_density, op, margins, model.density_marks)
    return Answers(predict=label, decision_function=margins, predict_proba=probabilities)


def _density(op: Builder, margins: Value, marks: Array) -> Value:
    """The probabilities of an inlier and an outlier, in steps of a tenth between the marks."""
    _doubt_near(op, margins - marks)
    passed = op.ReduceSum((margins >= marks).astype(np.float64), [1], keepdims=0)
    inlier = np.r_[0.001, np.arange(1, DENSITY_MARKS) / DENSITY_MARKS, 0.999]
    return op.Gather(np.column_stack([inlier, 1 - inlier]), passed.astype(np.int64))


def _doubt_near(op: Builder, margins: Value) -> None:
    op.doubt(op.ReduceMin(abs(margins), [1], keepdims=0) <= _ROUNDING)
