"""Classifiers other than trees."""

from __future__ import annotations

import contextlib
import importlib.metadata
import itertools
from collections.abc import Callable

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Table, Value
from onnxhub.ml import linear, logistic
from onnxhub_spark.columns import Field, scalar, stored, vector
from onnxhub_spark.models.labels import classified, first_best, two_classes
from onnxhub_spark.models.linear import factorisation, is_sparse, linear_term, weighted
from onnxhub_spark.stages import Stage, release_of
from onnxhub_spark.wiring import Results, Step, converts, length, predicts

Scorer = Callable[[Builder, Stage, Field], Results]
SCORERS: dict[str, Scorer] = {}
"""By kind, for one-vs-rest."""
WIDTHS: dict[str, Callable[[Stage], int]] = {}


def classifier(*kinds: str, takes: Callable[[Stage], int], more: tuple[str, ...] = ()) -> Callable[[Scorer], Scorer]:
    def add(scorer: Scorer) -> Scorer:
        def convert(op: Builder, step: Step, column: Field) -> Results:
            column.table(step.reads[0].width)
            if step.stage.kind == "NaiveBayesModel":
                _check_counts(op, step, column.table())
            return scorer(op, step.stage, column)

        SCORERS.update(dict.fromkeys(kinds, scorer))
        WIDTHS.update(dict.fromkeys(kinds, takes))
        converts(*kinds, wiring=predicts(takes, "probability", "rawPrediction", *more))(convert)
        return scorer

    return add


def _softmax(op: Builder, raw: Value) -> Value:
    return op.Softmax(raw, axis=1)


@classifier("LogisticRegressionModel", takes=lambda stage: stage.value("numFeatures"))
def logistic_regression(op: Builder, stage: Stage, column: Field) -> Results:
    weights, bias = stage.array("coefficientMatrix").T, stage.array("interceptVector")
    margins = weighted(op, column, weights, bias, skips_zeros=is_sparse(stage, "coefficientMatrix"))
    if stage.value("isMultinomial"):
        return classified(op, stage, margins, _softmax(op, margins))
    with np.errstate(divide="ignore"):
        if "thresholds" in stage.params:
            first, second = np.array(stage["thresholds"], float)
            threshold = 1 / (1 + first / second)
        else:
            threshold = np.float64(stage["threshold"])
        limit = np.log(threshold / (1 - threshold))
    return two_classes(op, stage, margins, limit)


@classifier("LinearSVCModel", takes=length("coefficients"))
def linear_svc(op: Builder, stage: Stage, column: Field) -> Results:
    return two_classes(op, stage, linear_term(op, stage, column), float(stage["threshold"]))


@classifier("FMClassificationModel", takes=length("linear"))
def fm_classifier(op: Builder, stage: Stage, column: Field) -> Results:
    return two_classes(op, stage, factorisation(op, stage, column), link=lambda raw: logistic(op, raw))


def _model_type(stage: Stage) -> str:
    return stage.choice("modelType", "multinomial", "bernoulli", "complement", "gaussian")


def _check_counts(op: Builder, step: Step, table: Table) -> None:
    kind, name = _model_type(step.stage), step.reads[0].name
    for x in stored(table) if kind != "gaussian" else ():
        if kind == "bernoulli":
            op.hint(x, np.arange(2))
            step.rows.forbid(~(op.Equal(x, 0) | op.Equal(x, 1)), f"{name} holds other values than 0 and 1")
        else:
            step.rows.forbid(~(x >= 0), f"{name} holds a negative value or NaN")


@classifier("NaiveBayesModel", takes=length("theta", 1))
def naive_bayes(op: Builder, stage: Stage, column: Field) -> Results:
    kind, prior, theta, table = _model_type(stage), stage.array("pi"), stage.array("theta"), column.table()
    if kind == "multinomial":
        raw = linear(op, table, theta.T, prior)
    elif kind == "bernoulli":
        absent = np.log1p(-np.exp(theta))
        raw = linear(op, table, (theta - absent).T, prior + absent.sum(axis=1))
    elif kind == "complement":
        raw = op.LogSoftmax(linear(op, table, theta.T), axis=1)
    else:
        variances, gaps = stage.array("sigma"), column.matrix()[:, None, :] - theta
        raw = prior - (op.ReduceSum(gaps * gaps / variances, [2], keepdims=0) + np.log(variances).sum(axis=1)) / 2
    return classified(op, stage, raw, _softmax(op, raw))


def _layers(stage: Stage) -> list[int]:
    return list(stage.value("layers") if "layers" in stage.table().column_names else stage["layers"])


@classifier("MultilayerPerceptronClassificationModel", takes=lambda stage: _layers(stage)[0])
def perceptron(op: Builder, stage: Stage, column: Field) -> Results:
    weights, raw = stage.array("weights"), None
    for inputs, outputs in itertools.pairwise(_layers(stage)):
        matrix, bias, weights = np.split(weights, [inputs * outputs, (inputs + 1) * outputs])
        raw = weighted(op, column if raw is None else vector(op.Sigmoid(raw)), matrix.reshape(inputs, outputs), bias)
    if raw is None or weights.size:
        raise ValueError("its weights do not fit its layers")
    return classified(op, stage, raw, _softmax(op, raw))


def _member(stage: Stage, index: int) -> Stage:
    member = stage.child(f"model_{index}")
    if member.kind not in SCORERS:
        raise UnsupportedError(f"its classifier {member.kind} has no converter")
    return member


def _members_width(stage: Stage) -> int:
    with (member := _member(stage, 0)).reading():
        return WIDTHS[member.kind](member)


@converts("OneVsRestModel", wiring=predicts(_members_width, "rawPrediction"))
def one_vs_rest(op: Builder, step: Step, column: Field) -> Results:
    scores = []
    column.table(step.reads[0].width)
    for index in range(step.stage.metadata["numClasses"]):
        with (member := _member(step.stage, index)).reading():
            made = SCORERS[member.kind](op, member, column)
            scores.append(made["margin"]().number if "margin" in made else made["rawPrediction"]().matrix()[:, 1:2])
    raw = op.Concat(*scores, axis=1)
    label = _winner(op, raw, step.stage.version)[:, None]
    return {"prediction": lambda: scalar(label), "rawPrediction": lambda: vector(raw)}


def _winner(op: Builder, scores: Value, version: tuple[int, ...]) -> Value:
    """Each release has its own way with NaN, whichever saved the model. So an installed one goes first."""
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        version = release_of(importlib.metadata.version("pyspark"))
    if version < (4, 0):
        return first_best(op, scores).astype(np.float64)
    missing = op.IsNaN(scores)
    best = first_best(op, op.Where(missing, -np.inf, scores), may_be_nan=False).astype(np.float64)
    if version < (4, 1):
        flags = missing.astype(np.float32)
        first_missing = op.ArgMax(flags, axis=1, keepdims=0).astype(np.float64)
        return op.Where(op.ReduceSum(flags, [1], keepdims=0) > 0, first_missing, best)
    return op.Where(op.ReduceSum((scores > -np.inf).astype(np.float32), [1], keepdims=0) > 0, best, -1)
