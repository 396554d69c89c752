"""Generalised linear models."""

from __future__ import annotations

import math

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub.maths import erfc
from onnxhub.ml import both_classes, check_feature_count, linear, logistic
from onnxhub_coreml.classic.preprocessing import matrix, width
from onnxhub_coreml.messages import Message, choice, listed
from onnxhub_coreml.steps import classify


def regressor(op: Builder, model: Message, *features: Value) -> Value:
    """One column for each row of weights."""
    link = choice("postEvaluationTransform", model.postEvaluationTransform, [None, logistic, _probit])
    margins = _margins(op, model, features)
    return link(op, margins) if link else margins


def classifier(op: Builder, model: Message, *features: Value) -> tuple[Value, Value]:
    """One row of weights gives the second class's probability. One for each class gives shares of their sum."""
    classes = listed(model)
    link = choice("postEvaluationTransform", model.postEvaluationTransform, [logistic, _probit])
    encoding = choice("classEncoding", model.classEncoding, ["ReferenceClass", "OneVsRest"])
    chances = link(op, _margins(op, model, features))
    if len(model.weights) == 1:
        return classify(op, both_classes(op, chances), classes)
    if encoding == "ReferenceClass":
        raise UnsupportedError("the format gives no formula for its classEncoding ReferenceClass: use OneVsRest")
    return classify(op, chances / op.ReduceSum(chances, [1]), classes)


def _margins(op: Builder, model: Message, features: tuple[Value, ...]) -> Value:
    x = matrix(op, features)
    if not model.weights or len(model.offset) != len(model.weights):
        raise ValueError("its weights and offsets differ in number")
    weights = np.array([row.vector for row in model.weights])
    check_feature_count(weights.shape[1], width(x))
    return linear(op, x, weights.T, np.array(model.offset))


def _probit(op: Builder, x: Value) -> Value:
    return erfc(op, x * -math.sqrt(0.5)) * 0.5
