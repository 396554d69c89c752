"""Regressors other than trees, and ALS."""

from __future__ import annotations

import numpy as np

from onnxhub.ir import Array, Builder, Value
from onnxhub.maths import count_reached
from onnxhub.ml import logistic, lookup
from onnxhub_spark.columns import Field, scalar, vector
from onnxhub_spark.models.linear import factorisation, linear_term
from onnxhub_spark.stages import Stage
from onnxhub_spark.wiring import Read, Results, Step, converts, length, predicts

_EPSILON, _LARGEST = 1e-16, np.finfo(float).max
_DEFAULT_LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log", "gamma": "inverse"}
_POWER_LINKS = {0: "log", 1: "identity", -1: "inverse", 0.5: "sqrt"}


@converts("LinearRegressionModel", wiring=predicts(length("coefficients")))
def linear_regression(op: Builder, step: Step, column: Field) -> Results:
    return {"prediction": lambda: scalar(linear_term(op, step.stage, column))}


@converts("FMRegressionModel", wiring=predicts(length("linear")))
def fm_regressor(op: Builder, step: Step, column: Field) -> Results:
    column.table(step.reads[0].width)
    return {"prediction": lambda: scalar(factorisation(op, step.stage, column))}


def _unlinked(op: Builder, stage: Stage, family: str, eta: Value) -> Value:
    inverses = {
        "identity": lambda: eta,
        "log": lambda: op.Exp(eta),
        "inverse": lambda: 1 / eta,
        "sqrt": lambda: eta * eta,
        "logit": lambda: logistic(op, eta),
        "probit": lambda: (op.Erf(eta / np.sqrt(2)) + 1) * 0.5,
        "cloglog": lambda: 1 - op.Exp(-op.Exp(eta)),
    }
    if family != "tweedie":
        return inverses[stage.choice("link", *dict.fromkeys([_DEFAULT_LINKS[family], *inverses]))]()
    power = stage.get("linkPower", 1 - stage["variancePower"])
    return inverses[_POWER_LINKS[power]]() if power in _POWER_LINKS else eta ** (1 / power)


@converts("GeneralizedLinearRegressionModel", wiring=predicts(length("coefficients"), "linkPrediction"))
def glm(op: Builder, step: Step, column: Field, offset: Field | None = None) -> Results:
    stage = step.stage
    family, eta = stage.choice("family", *_DEFAULT_LINKS, "tweedie"), linear_term(op, stage, column)
    eta = eta if offset is None else eta + offset.number
    is_gaussian = family == "gaussian" or (family == "tweedie" and not stage["variancePower"])
    low, high = -_LARGEST if is_gaussian else _EPSILON, 1 - _EPSILON if family == "binomial" else _LARGEST
    mean = _unlinked(op, stage, family, eta)
    mean = op.Where(mean < low, low, op.Where(mean > high, high, mean))
    return {"prediction": lambda: scalar(mean), "linkPrediction": lambda: scalar(eta)}


@converts("AFTSurvivalRegressionModel", wiring=predicts(length("coefficients"), "quantiles"))
def survival(op: Builder, step: Step, column: Field) -> Results:
    stage = step.stage
    time = op.Exp(linear_term(op, stage, column))
    shares = (-np.log1p(-np.array(stage["quantileProbabilities"]))) ** stage.value("scale")
    return {"prediction": lambda: scalar(time), "quantiles": lambda: vector(time * shares)}


@converts("IsotonicRegressionModel", wiring=predicts(None, kind="numbers"))
def isotonic(op: Builder, step: Step, column: Field) -> Results:
    place = step.stage["featureIndex"]
    x = column.table(max(column.width, place + 1)).column(place)
    xs, ys = (np.array(step.stage.value(name), float) for name in ("boundaries", "predictions"))
    at = count_reached(op, x, xs[1:])
    rise, run = np.append(np.diff(ys), 0), np.append(np.diff(xs), 1)
    between = op.Gather(ys, at) + op.Gather(rise, at) * (x - op.Gather(xs, at)) / op.Gather(run, at)
    return {"prediction": lambda: scalar(op.Where(x < xs[0], ys[0], op.Where(x < xs[-1], between, ys[-1])))}


def _als_steps(stage: Stage) -> list[Step]:
    return [
        Step(stage, [Read(stage[name], "number") for name in ("userCol", "itemCol")], [(stage["predictionCol"], 1)])
    ]


def _factors(stage: Stage, part: str) -> tuple[Array, Array]:
    table = stage.table(part)
    return table["id"].to_numpy(), table["features"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)


@converts("ALSModel", wiring=_als_steps)
def als(op: Builder, step: Step, users: Field, items: Field) -> Field:
    sides = []
    for read, column, part in zip(step.reads, (users, items), ("userFactors", "itemFactors"), strict=True):
        x, (ids, factors) = column.number, _factors(step.stage, part)
        is_id = op.Equal(op.Floor(x), x) & (x >= -(2.0**31)) & (x < 2.0**31)
        step.rows.forbid(~is_id, f"{read.name} is null or no whole number of 32 bits")
        sides.append(lookup(op, x, ids, factors, np.nan))
    rating = op.ReduceSum(sides[0] * sides[1], [2], keepdims=0)
    if step.stage.choice("coldStartStrategy", "nan", "drop") == "drop":
        step.rows.drop(op.IsNaN(rating))
    return scalar(rating)
