"""What each of CatBoost's classes makes of the raw score."""

from __future__ import annotations

import numpy as np

from onnxhub.ir import Answers, Builder, Table, TableType, TensorType, Value
from onnxhub.ml import best_label, both_classes, check_feature_count, label_at, logistic
from onnxhub_catboost.contributions import contributions
from onnxhub_catboost.features import build_features
from onnxhub_catboost.model import Model
from onnxhub_catboost.objective import EXPONENTIAL
from onnxhub_catboost.trees import leaf_numbers, raw_score

CLASSIFIER, REGRESSOR = "CatBoostClassifier", "CatBoostRegressor"
CLASS_NAMES = (CLASSIFIER, REGRESSOR, "CatBoostRanker", "CatBoost")
LIMITS = dict.fromkeys(CLASS_NAMES, "no text or embedding features")
"""What the support table says beside a class."""


def answers(op: Builder, model: Model, class_name: str, x: Table) -> Answers:
    """The answers of the model in one of CatBoost's classes. CatBoostRanker and CatBoost predict the raw score."""
    features = build_features(op, model, x)
    if model.categorical and not op.has_sample:
        op.notice("the model holds only hashes of its categories: give --sample, so that the real ones are compared")
    raw = raw_score(op, model, features)

    extras = {
        "leaves": lambda: leaf_numbers(op, model, features),
        "contributions": lambda: contributions(op, model, features),
    }
    if class_name == CLASSIFIER:
        label, probabilities = _classified(op, model, raw)
        return Answers(predict=label, predict_proba=probabilities, **extras)
    if class_name == REGRESSOR and not model.objective.is_sum:
        raw = _linked(op, model.objective.loss, raw)
    if model.outputs == 1:
        raw = op.Squeeze(raw, [1])
    return Answers(predict=raw, **extras)


def answer_types(model: Model, class_name: str, x: TensorType | TableType | None) -> dict[str, TensorType]:
    check_feature_count(len(model.names), x)
    if class_name == CLASSIFIER and model.objective.is_multilabel(model.outputs):
        return {"predict_proba": TensorType(np.float64, ("N", model.outputs))}
    if class_name == CLASSIFIER:
        return {"predict_proba": TensorType(np.float64, ("N", len(model.objective.labels(model.outputs))))}
    if model.outputs == 1:
        return {"predict": TensorType(np.float64, ("N",))}
    return {"predict": TensorType(np.float64, ("N", model.outputs))}


def _linked(op: Builder, loss: str, raw: Value) -> Value:
    if loss in EXPONENTIAL:
        return op.Exp(raw)
    if loss == "RMSEWithUncertainty":
        mean, log_deviation = raw[:, :1], raw[:, 1:]
        return op.Concat(mean, op.Exp(log_deviation * 2), axis=1)
    return raw


def _classified(op: Builder, model: Model, raw: Value) -> tuple[Value, Value]:
    """The label and the probabilities."""
    objective = model.objective
    classes = objective.labels(model.outputs)
    with np.errstate(divide="ignore"):
        limit = np.log(objective.threshold) - np.log1p(-objective.threshold)
    if objective.is_multilabel(model.outputs):
        return (raw > limit).astype(np.int64), logistic(op, raw)
    if model.outputs == 1:
        return label_at(op, op.Squeeze(raw, [1]) > limit, classes), both_classes(op, logistic(op, raw))

    probabilities = logistic(op, raw) if objective.loss == "MultiClassOneVsAll" else op.Softmax(raw)
    if len(classes) > model.outputs:
        # A class that training never saw has the probability 0.
        probabilities = probabilities @ np.equal.outer(objective.trained_classes, range(len(classes))).astype(float)
        classes = classes[objective.trained_classes]
    return best_label(op, raw, classes), probabilities
