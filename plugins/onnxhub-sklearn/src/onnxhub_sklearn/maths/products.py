"""Products of rows with fitted weights."""

from typing import Any

import numpy as np

from onnxhub.ir import Table, Value
from onnxhub.ml import linear


def product(x: Table | Value, weights: Any, bias: Any = None, dtype: Any = None) -> Value:
    """`x @ weights + bias`, a vector if the weights are one. Sparse blocks stay sparse."""
    matrix = np.asarray(weights.toarray() if hasattr(weights, "toarray") else weights)
    result = linear(builder_of(x), x, matrix.reshape(len(matrix), -1), bias, dtype=dtype)
    return result if matrix.ndim == 2 else result.op.Squeeze(result, [1])


def builder_of(x: Table | Value) -> Any:
    part = x if isinstance(x, Value) else x.parts()[0]
    return part.op if isinstance(part, Value) else part.indices.op
