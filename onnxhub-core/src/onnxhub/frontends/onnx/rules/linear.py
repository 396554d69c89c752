"""The linear models of ai.onnx.ml."""

from typing import Any

import numpy as np

from onnxhub.frontends.onnx.graph import Node
from onnxhub.frontends.onnx.rules.scores import as_rows, both_scores, classes_of, predictions, transformed
from onnxhub.frontends.onnx.table import Result, rebuilding
from onnxhub.ir import Array, Builder, Value
from onnxhub.ir.types import FLOAT32
from onnxhub.ml.heads import best_label, label_at


@rebuilding("ai.onnx.ml.LinearRegressor")
def linear_regressor(
    op: Builder,
    node: Node,
    x: Value,
    coefficients: Array,
    intercepts: Array | None = None,
    targets: int = 1,
    post_transform: str = "NONE",
) -> Value:
    scores = as_rows(x).astype(FLOAT32) @ coefficients.reshape(targets, -1).T
    if intercepts is not None and len(intercepts) == targets:
        scores = scores + intercepts
    return predictions(op, scores, post_transform)


@rebuilding("ai.onnx.ml.LinearClassifier")
def linear_classifier(
    op: Builder, node: Node, x: Value, coefficients: Array, intercepts: Array, **attributes: Any
) -> Result:
    """`multi_class` only says how it was trained."""
    classes, transform = classes_of(attributes), attributes.get("post_transform", "NONE")
    if len(classes) != max(len(intercepts), 2):
        raise ValueError(f"it has {len(classes)} classes and {len(intercepts)} intercepts")
    scores = as_rows(x).astype(FLOAT32) @ np.reshape(coefficients, (len(intercepts), -1)).T + intercepts
    if len(intercepts) > 1:
        return [best_label(op, scores, classes), transformed(op, scores, transform)]
    return [label_at(op, scores[:, 0] > 0, classes), both_scores(op, scores, transform, is_margin=False)]
