"""Models that ignore their input, or map one number to another."""

import functools
import warnings
from typing import Any

import numpy as np
from sklearn import dummy, isotonic, multiclass

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Builder, Table, Value
from onnxhub.ml import label_at
from onnxhub_sklearn.estimators import converts
from onnxhub_sklearn.maths.intervals import interpolate
from onnxhub_sklearn.maths.norms import dense
from onnxhub_sklearn.maths.rows import as_column, each_row


@converts(
    dummy.DummyClassifier,
    dummy.DummyRegressor,
    multiclass._ConstantPredictor,
    limit="not the strategies that answer at random",
)
def constant(op: Builder, model: Any, x: Table) -> Answers:
    if getattr(model, "strategy", None) in ("stratified", "uniform"):
        raise UnsupportedError(f"with strategy={model.strategy!r} it answers at random")
    rows = x.column(0)

    def repeated(method: str) -> Any:
        with warnings.catch_warnings(action="ignore"):
            answer = getattr(model, method)(np.zeros((1, x.width)))
        if isinstance(answer, list):
            return [each_row(rows, part[0]) for part in answer]
        answer = dense(answer)
        if answer.dtype.kind == "f":
            return each_row(rows, answer[0])
        return label_at(op, each_row(rows, np.arange(answer.size).reshape(answer.shape[1:])), answer.ravel())

    methods = {name: functools.partial(repeated, name) for name in ("predict", "predict_proba", "decision_function")}
    if isinstance(model, dummy.DummyRegressor):
        return Answers(**methods, std=lambda: repeated("predict") * 0)
    return Answers(**methods)


@converts(isotonic.IsotonicRegression)
def isotonic_regression(op: Builder, model: Any, x: Table) -> Answers:
    fitted = monotone(model, x.column(0))
    return Answers(predict=fitted, transform=fitted)


def monotone(model: Any, given: Value) -> Value:
    op, knots = given.op, model.X_thresholds_
    x = as_column(given).astype(knots.dtype)
    fitted = interpolate(x, [knots], [model.y_thresholds_]).astype(knots.dtype)
    inside = (x >= knots[0]) & (x <= knots[-1])
    if model.out_of_bounds == "raise" and len(knots) > 1:
        op.hint(x, bounds=(knots[0], knots[-1]))
        op.require(inside, "a value lies outside the range of the isotonic fit")
    return (op.Where(inside, fitted, np.nan) if model.out_of_bounds == "nan" and len(knots) > 1 else fitted)[:, 0]
