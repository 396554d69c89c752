"""Classifiers other than trees, and the step from scores to a label that all share."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Sparse, Table, Value
from onnxhub.ml import both_classes, linear, logistic
from onnxhub_spark.columns import Column, in_any_item, mapped, stored, vector
from onnxhub_spark.stages import Stage
from onnxhub_spark.wiring import Step, converts, length, predicts

Results = dict[str, Callable[[], Column]]
SCORES = ("probability", "rawPrediction")
Scorer = Callable[[Builder, Stage, Column], Results]
SCORERS: dict[str, Scorer] = {}
"""By kind, for one-vs-rest."""
WIDTHS: dict[str, Callable[[Stage], int]] = {}
_ROUNDING = 1e-11


def classifier(*kinds: str, takes: Callable[[Stage], int], more: tuple[str, ...] = ()) -> Callable[[Scorer], Scorer]:
    def add(scorer: Scorer) -> Scorer:
        def convert(op: Builder, step: Step, column: Column) -> Results:
            column.table(step.reads[0].width)
            if step.stage.kind == "NaiveBayesModel":
                _check_counts(op, step, column.table())
            return scorer(op, step.stage, column)

        SCORERS.update(dict.fromkeys(kinds, scorer))
        WIDTHS.update(dict.fromkeys(kinds, takes))
        converts(*kinds, wiring=predicts(takes, *SCORES, *more))(convert)
        return scorer

    return add


def first_best(op: Builder, scores: Value) -> Value:
    """The place of each row's highest score, `[N, 1]`. As in Spark, NaN never wins, but keeps the first place."""
    best = op.ArgMax(op.Where(op.IsNaN(scores), -np.inf, scores), axis=1)
    top = op.GatherElements(scores, best, axis=1)
    close = (abs(scores - top) <= abs(top) * _ROUNDING).astype(np.float32)
    op.doubt(op.ReduceSum(close, [1]) > 1)
    return op.Where(op.IsNaN(scores[:, :1]), 0, best)


def classified(op: Builder, stage: Stage, raw: Value, probability: Value, label: Value | None = None) -> Results:
    def prediction() -> Column:
        if label is not None:
            return Column(label.astype(np.float64))
        if "thresholds" not in stage.params:
            return Column(first_best(op, raw).astype(np.float64))
        scaled = probability / np.array(stage["thresholds"], float)
        return Column(first_best(op, op.Where(op.IsNaN(scaled), -np.inf, scaled)).astype(np.float64))

    return {"prediction": prediction, "probability": lambda: vector(probability), "rawPrediction": lambda: vector(raw)}


def opposed(op: Builder, margin: Value) -> Value:
    return op.Concat(-margin, margin, axis=1)


def _above(op: Builder, margin: Value, limit: float) -> Value:
    if np.isfinite(limit):
        op.doubt(abs(margin - limit) <= _ROUNDING)
    return margin > limit


def _softmax(op: Builder, raw: Value) -> Value:
    return op.Softmax(raw, axis=1)


@classifier("LogisticRegressionModel", takes=lambda stage: stage.value("numFeatures"))
def logistic_regression(op: Builder, stage: Stage, column: Column) -> Results:
    margins = _product(op, stage, "coefficientMatrix", column.table(), stage.array("interceptVector"))
    if stage.value("isMultinomial"):
        return classified(op, stage, margins, _softmax(op, margins))
    with np.errstate(divide="ignore"):
        if "thresholds" in stage.params:
            first, second = np.array(stage["thresholds"], float)
            threshold = 1 / (1 + first / second)
        else:
            threshold = np.float64(stage["threshold"])
        label = _above(op, margins, np.log(threshold / (1 - threshold)))
    return classified(op, stage, opposed(op, margins), both_classes(op, logistic(op, margins)), label)


def linear_term(op: Builder, stage: Stage, column: Column, name: str = "coefficients") -> Value:
    return _product(op, stage, name, column.table(len(stage.array(name))), stage.value("intercept"))


def _product(op: Builder, stage: Stage, name: str, x: Table, bias: Any) -> Value:
    """Weights that Spark stores as sparse skip their zeros, so a NaN spoils only the outputs that weigh it."""
    weights, stored = np.atleast_2d(stage.array(name)).T, stage.value(name)
    if not isinstance(stored, dict) or stored.get("type") != 0 or any(isinstance(b, Sparse) for b in x.blocks):
        return linear(op, x, weights, bias)
    gaps = op.IsNaN(x.matrix())
    is_spoilt = gaps.astype(np.float32) @ (weights != 0).astype(np.float32) > 0
    return op.Where(is_spoilt, np.nan, linear(op, op.Where(gaps, 0, x.matrix()), weights, bias))


@classifier("LinearSVCModel", takes=length("coefficients"))
def linear_svc(op: Builder, stage: Stage, column: Column) -> Results:
    margin = linear_term(op, stage, column)
    label = _above(op, margin, float(stage["threshold"]))
    return {
        "prediction": lambda: Column(label.astype(np.float64)),
        "rawPrediction": lambda: vector(opposed(op, margin)),
    }


def factorisation(op: Builder, stage: Stage, column: Column) -> Value:
    factors, table = stage.array("factors"), column.table()
    sums = linear(op, table, factors)
    squares = linear(op, mapped(table, lambda x: x * x), factors**2)
    return linear_term(op, stage, column, "linear") + op.ReduceSum(sums * sums - squares, [1]) * 0.5


@classifier("FMClassificationModel", takes=length("linear"))
def fm_classifier(op: Builder, stage: Stage, column: Column) -> Results:
    margin = factorisation(op, stage, column)
    return classified(op, stage, opposed(op, margin), both_classes(op, logistic(op, margin)))


def _model_type(stage: Stage) -> str:
    return stage.choice("modelType", "multinomial", "bernoulli", "complement", "gaussian")


def _check_counts(op: Builder, step: Step, table: Table) -> None:
    kind, name = _model_type(step.stage), step.reads[0].name
    for x in stored(table) if kind != "gaussian" else ():
        if kind == "bernoulli":
            op.hint(x, np.arange(2))
            step.rows.forbid(in_any_item(~(op.Equal(x, 0) | op.Equal(x, 1))), f"{name} holds other values than 0 and 1")
        else:
            step.rows.forbid(in_any_item(~(x >= 0)), f"{name} holds a negative value or NaN")


@classifier("NaiveBayesModel", takes=length("theta", 1))
def naive_bayes(op: Builder, stage: Stage, column: Column) -> Results:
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
def perceptron(op: Builder, stage: Stage, column: Column) -> Results:
    weights, raw = stage.array("weights"), None
    for inputs, outputs in itertools.pairwise(_layers(stage)):
        matrix, bias, weights = np.split(weights, [inputs * outputs, (inputs + 1) * outputs])
        raw = linear(op, column.table() if raw is None else logistic(op, raw), matrix.reshape(inputs, outputs), bias)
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
def one_vs_rest(op: Builder, step: Step, column: Column) -> Results:
    scores = []
    column.table(step.reads[0].width)
    for index in range(step.stage.metadata["numClasses"]):
        with (member := _member(step.stage, index)).reading():
            scores.append(SCORERS[member.kind](op, member, column)["rawPrediction"]().matrix()[:, 1:2])
    raw = op.Concat(*scores, axis=1)
    # Where no score is a number, Spark gives -1.
    has_best = op.ReduceSum((raw > -np.inf).astype(np.float32), [1]) > 0
    label = op.Where(has_best, first_best(op, raw).astype(np.float64), -1)
    return {"prediction": lambda: Column(label), "rawPrediction": lambda: vector(raw)}
