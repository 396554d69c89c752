"""Support vector machines, which Core ML stores as libsvm does."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxhub import UnsupportedError, ml
from onnxhub.ir import Array, Builder, Value
from onnxhub_coreml.classic.preprocessing import matrix, width
from onnxhub_coreml.messages import Message, listed, member
from onnxhub_coreml.steps import classify

MOST_CLASSES = 256
MOST_WEIGHTS = 1 << 27


def regressor(op: Builder, model: Message, *features: Value) -> Value:
    """`[N, 1]`."""
    weights = np.array(model.coefficients.vector)[:, None]
    return _margins(op, model, matrix(op, features), weights, np.array([model.rho]))


def classifier(op: Builder, model: Message, *features: Value) -> tuple[Value, Value]:
    """With probabilities the label is the most probable class, and otherwise it is the vote's."""
    classes, sizes = listed(model), list(model.numberOfSupportVectorsPerClass)
    count, vectors = len(classes), len(member(model)[1].vectors)
    if count > MOST_CLASSES:
        raise UnsupportedError(f"it has {count:,} classes, and the limit is {MOST_CLASSES}")
    pairs = count * (count - 1) // 2
    check_size(vectors * pairs)
    if (len(sizes), sum(sizes), len(model.coefficients) + 1, len(model.rho)) != (count, vectors, count, pairs):
        raise ValueError("its classes, support vectors, coefficients and rho differ in number")
    weights = ml.pair_weights(np.array([row.vector for row in model.coefficients]), sizes)
    margins = _margins(op, model, matrix(op, features), weights, np.array(model.rho))
    if not model.probA:
        return classify(op, ml.pairwise_votes(~(margins > 0), count), classes)

    slopes, offsets = np.reshape([model.probA, model.probB], (2, pairs))
    first_wins = ml.pair_probabilities(op, margins, slopes, offsets)
    if count == 2:
        return classify(op, op.Concat(first_wins, 1 - first_wins, axis=1), classes)
    return classify(op, ml.coupled_probabilities(op, first_wins, count), classes)


def check_size(weights: int) -> None:
    """Refuses a dense matrix that is past the limit."""
    if weights > MOST_WEIGHTS:
        raise UnsupportedError(f"it needs a matrix of {weights:,} weights, and the limit is {MOST_WEIGHTS:,}")


def _margins(op: Builder, model: Message, x: Value, weights: Array, rho: Array) -> Value:
    vectors = _vectors(model, width(x))
    if not len(vectors) or len(vectors) != len(weights):
        raise ValueError("its support vectors and coefficients differ in number")
    name: Any
    name, parameters = member(model.kernel)
    if name == "linear":
        return ml.linear(op, x, vectors.T @ weights, -rho)
    kernel = ml.Kernel(name, **{field.name: getattr(parameters, field.name) for field in parameters.DESCRIPTOR.fields})
    return ml.linear(op, kernel.similarities(op, x, vectors), weights, -rho)


def _vectors(model: Message, columns: int) -> Array:
    kind, stored = member(model)
    check_size(len(stored.vectors) * columns)
    if kind == "denseSupportVectors":
        return np.array([row.vector for row in stored.vectors]).reshape(len(stored.vectors), columns)
    dense = np.zeros((len(stored.vectors), columns))
    for row, vector in zip(dense, stored.vectors, strict=True):
        for node in vector.nodes:
            if not 1 <= node.index <= columns:
                raise ValueError(f"a support vector has the index {node.index}, outside 1 to {columns}")
            row[node.index - 1] = node.value
    return dense
