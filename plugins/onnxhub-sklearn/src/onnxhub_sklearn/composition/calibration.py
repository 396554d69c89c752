"""Calibrated probabilities, and decision thresholds."""

from typing import Any

import numpy as np
from sklearn import calibration, model_selection

from onnxhub.ir import Answers, Builder, Value, Variable
from onnxhub.ml import label_at
from onnxhub.plugins import Scope
from onnxhub_sklearn.composition.ensembles import mean_of
from onnxhub_sklearn.estimators import RELEASE, joins, parses, passed_on
from onnxhub_sklearn.maths.rows import as_column, both_classes, clip, expit, largest, shares, side_by_side, softmax
from onnxhub_sklearn.predictors.baselines import monotone
from onnxhub_sklearn.predictors.labels import by_probability, doubt_near, response

_THRESHOLDS = [
    getattr(model_selection, name, None) for name in ("FixedThresholdClassifier", "TunedThresholdClassifierCV")
]


@parses(calibration.CalibratedClassifierCV)
def parse_calibrated(scope: Scope, model: Any, x: Variable) -> Variable:
    folds = model.calibrated_classifiers_
    return scope.add(model, *(scope.parse(fold.estimator, x, name=str(index)) for index, fold in enumerate(folds)))


@joins(calibration.CalibratedClassifierCV)
def calibrated(op: Builder, model: Any, *members: Answers) -> Answers:
    mean = mean_of(list(map(_calibrated_fold, model.calibrated_classifiers_, members)))
    return by_probability(model.classes_, lambda: mean)


def _calibrated_fold(fold: Any, member: Answers) -> Value:
    # A fold of an earlier release says so itself.
    takes_logits = getattr(fold, "takes_logits", RELEASE >= (1, 10))
    scores = _logits(fold, member) if takes_logits else _raw_scores(fold, member)
    if fold.method == "temperature":
        return softmax((side_by_side([-scores, scores]) if scores.rank == 1 else scores) * fold.calibrators[0].beta_)
    columns = []
    for position, curve in enumerate(fold.calibrators):
        own = as_column(scores)[:, position]
        columns.append(
            monotone(curve, own) if fold.method == "isotonic" else expit(-(own.astype(float) * curve.a_ + curve.b_))
        )
    fitted = side_by_side(columns, np.float64)
    if len(fold.classes) == 2:
        return both_classes(fitted)
    # A fold may have lacked some classes.
    seen = np.asarray(fold.estimator.classes_)[: len(columns), None] == np.asarray(fold.classes)
    return shares(fitted if len(columns) == len(fold.classes) else fitted @ seen.astype(np.float64))


def _raw_scores(fold: Any, member: Answers) -> Value:
    method, scores = response(fold.estimator, member, ["decision_function", "predict_proba"])
    if fold.method == "temperature" and method == "predict_proba":
        return scores.op.Log((both_classes(scores) if scores.rank == 1 else scores) + 1e-12)
    return scores


def _logits(fold: Any, member: Answers) -> Value:
    method, scores = response(fold.estimator, member, ["predict_proba", "decision_function"])
    if method == "decision_function" or fold.method == "isotonic":
        return scores
    op, tiny = scores.op, np.finfo(scores.dtype).eps
    # Near 1 a probability has few digits left for its logit.
    op.doubt(largest(as_column(scores), keep=False) > 1 - np.sqrt(tiny))
    p = clip(scores, tiny, 1 - tiny)
    if fold.method == "sigmoid":
        return op.Log(p / (1 - p))
    return op.Log(both_classes(p) if p.rank == 1 else p)


def _inner(model: Any) -> Any:
    return getattr(model, "estimator_", model.estimator)


@parses(*_THRESHOLDS)
def parse_threshold(scope: Scope, model: Any, x: Variable) -> Variable:
    return scope.add(model, scope.parse(_inner(model), x, name="estimator"))


@joins(*_THRESHOLDS)
def threshold(op: Builder, model: Any, inner: Answers) -> Answers:
    classes, tuned = _inner(model).classes_, hasattr(model, "best_threshold_")
    methods = ["predict_proba", "decision_function"] if model.response_method == "auto" else [model.response_method]
    method, scores = response(_inner(model), inner, methods)
    positive = model._curve_scorer._get_pos_label() if tuned else model.pos_label
    if positive is not None and positive == classes[0]:
        scores, classes = inner.value(method)[:, 0] if method == "predict_proba" else -scores, classes[::-1]
    level = model.best_threshold_ if tuned else model.threshold
    level = (0.5 if method == "predict_proba" else 0.0) if level == "auto" else level
    doubt_near(scores, level)
    return passed_on(inner, predict=label_at(op, scores >= level, classes))
