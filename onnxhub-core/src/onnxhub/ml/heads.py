"""Linear maps, links and labels: the last steps of most classic models."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Array, Builder, Sparse, Table, Value
from onnxhub.ir.schemas import as_array
from onnxhub.ir.tables import is_code

_FEW_CODES = 8
"""Up to so many one-hot columns, a lookup for each is quicker than joining their codes first."""


def linear(op: Builder, x: Value | Table, weights: Array, bias: Any = None, *, dtype: Any = None) -> Value:
    """`x @ weights + bias` for weights `[width, k]`, by default in NumPy's result type. Sparse blocks stay sparse."""
    table = Table.of(x)
    if table.width != len(weights):
        raise UnsupportedError(f"it was fitted on {len(weights)} columns, and gets {table.width}")
    weights = np.asarray(weights, np.result_type(table.dtype, weights) if dtype is None else dtype)
    parts = table.parts(weights.dtype)
    widths: list[Any] = [part.width if isinstance(part, Sparse) else part.dims[1] for part in parts]
    pairs = list(zip(parts, np.split(weights, np.cumsum(widths)[:-1]), strict=True))
    codes = [(part, rows) for part, rows in pairs if is_code(part)]
    terms = []
    for part, rows in pairs:
        if not isinstance(part, Sparse):
            terms.append(part @ rows)
        elif not is_code(part):
            terms.append(_summed_rows(op, _padded(rows), part.indices, part.values))
    if weights.shape[1] == 1 and len(codes) <= _FEW_CODES:
        terms += [_summed_rows(op, _padded(rows), part.indices, None) for part, rows in codes]
    elif codes:
        terms.append(_picked(op, codes))
    if bias is not None and np.any(bias):
        terms[0] += bias  # where a pass can make it part of the product
    return op.Sum(*terms)


def _padded(weights: Array) -> Array:
    """With a row of zeros for the empty slot."""
    return np.vstack([weights, np.zeros_like(weights[:1])])


def _picked(op: Builder, codes: list[tuple[Sparse, Array]]) -> Value:
    """All one-hot columns read one table at once."""
    starts = np.cumsum([0, *(part.width + 1 for part, _ in codes[:-1])])
    indices = op.Concat(*(part.indices for part, _ in codes), axis=1) + starts
    return _summed_rows(op, np.vstack([_padded(rows) for _, rows in codes]), indices, None)


def _summed_rows(op: Builder, table: Array, indices: Value, factors: Value | None) -> Value:
    if table.shape[1] == 1:
        picked = op.Gather(table[:, 0], indices)
        picked = picked if factors is None else picked * factors
        return picked if indices.dims[1] == 1 else op.ReduceSum(picked, [1])
    rows = op.Gather(table, indices)
    return op.ReduceSum(rows if factors is None else rows * factors[:, :, None], [1], keepdims=0)


def logistic(op: Builder, x: Value) -> Value:
    """The sigmoid, exact in the tails too, where the runtime's own Sigmoid is not."""
    return op.Reciprocal(op.Exp(-x) + 1)


def both_classes(op: Builder, p: Value) -> Value:
    """`[1 - p, p]` from the second class's probability, `[N]` or `[N, 1]`."""
    column = p[:, None] if p.rank == 1 else p
    return op.Concat(1 - column, column, axis=1)


def label_at(op: Builder, index: Value, classes: Any) -> Value:
    """The class at each index (an integer, or a bool for two classes), in the classes' own type."""
    labels = np.asarray(classes)
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        labels = np.array(labels.tolist())
        if labels.dtype.kind not in "biuf":
            raise UnsupportedError("its classes are neither all strings nor all numbers")
    if labels.dtype.kind in "mMc":
        raise UnsupportedError(f"its classes are of type {labels.dtype}, which ONNX lacks")
    if labels.dtype.kind in "biuf" and np.array_equal(labels, np.arange(len(labels))):
        return index.astype(labels.dtype)
    return op.Gather(as_array(labels), index.astype(np.int64))


def best_label(op: Builder, scores: Value, classes: Any) -> Value:
    """The class with the highest of `[N, classes]` scores. A tie goes to the first."""
    return label_at(op, op.ArgMax(scores, axis=1, keepdims=0), classes)
