"""What the predictors of ai.onnx.ml share: rows in, and transformed scores and labels out.

The standard leaves much of this open, so it is as onnxruntime has it.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Array, Builder, Value
from onnxhub.ml.heads import logistic

TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
"""In the order in which TreeEnsemble numbers them."""
_COUNTS_AS_ZERO = 1e-7
_WINITZKI = 0.147
"""The constant of the approximation by which the runtime inverts the error function."""


def as_rows(x: Value) -> Value:
    """A vector is one row."""
    if x.rank not in (1, 2):
        raise ValueError(f"it takes a vector or a matrix, and gets {x.type}")
    return x[None] if x.rank == 1 else x


def classes_of(attributes: Mapping[str, Any]) -> Array:
    for name in ("classlabels_strings", "classlabels_ints", "classlabels_int64s"):
        if len(attributes.get(name, ())):
            return np.asarray(attributes[name])
    raise ValueError("it has no classes")


def transformed(op: Builder, scores: Value, transform: str) -> Value:
    """Each row of several scores, after `post_transform`."""
    match transform:
        case "NONE":
            return scores
        case "SOFTMAX":
            return op.Softmax(scores, axis=1)
        case "LOGISTIC":
            return logistic(op, scores)
        case "SOFTMAX_ZERO":
            largest = op.ReduceMax(scores, [1])
            powers = op.Where(abs(scores) > _COUNTS_AS_ZERO, op.Exp(scores - largest), scores * op.Exp(-largest))
            return powers / op.ReduceSum(powers, [1])
        case "PROBIT":
            return _probit(op, scores)
    raise ValueError(f"its post_transform {transform!r} is none of {', '.join(TRANSFORMS)}")


def predictions(op: Builder, scores: Value, transform: str) -> Value:
    """A regressor's result. The runtime takes only the probit of a single target."""
    if scores.dims[1] != 1 or transform in ("NONE", "PROBIT") or transform not in TRANSFORMS:
        return transformed(op, scores, transform)
    return untransformed(op, scores, transform)


def untransformed(op: Builder, scores: Value, transform: str) -> Value:
    if transform != "NONE":
        op.notice(f"onnxruntime passes over the post_transform {transform} of {op.writer.path}, and so does the file")
    return scores


def both_scores(op: Builder, second: Value, transform: str, *, is_margin: bool) -> Value:
    """`[N, 2]` from the one score `[N, 1]` that two classes have: a margin around 0, or a probability."""
    if transform == "PROBIT":
        raise UnsupportedError("PROBIT of the one score of two classes has no defined result")
    if transform == "LOGISTIC":
        return logistic(op, op.Concat(-second, second, axis=1))
    return untransformed(op, op.Concat(-second if is_margin else 1 - second, second, axis=1), transform)


def _probit(op: Builder, p: Value) -> Value:
    centred = p * 2 - 1
    logarithm = op.Log((1 - centred) * (1 + centred))
    middle = logarithm / 2 + 2 / (math.pi * _WINITZKI)
    size = op.Sqrt(op.Sqrt(middle * middle - logarithm / _WINITZKI) - middle) * math.sqrt(2)
    return op.Where(centred < 0, -size, size)
