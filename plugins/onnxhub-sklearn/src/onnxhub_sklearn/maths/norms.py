"""Scales and norms of a table, whose sparse blocks stay sparse."""

import functools
from typing import Any

import numpy as np

from onnxhub.ir import Array, Table, Value
from onnxhub.ml import entries, map_entries
from onnxhub_sklearn.maths.rows import largest, total


def scale_columns(x: Table, factors: Array) -> Table:
    wide = np.result_type(x.dtype, factors.dtype)
    return map_entries(x, lambda values, pick: (values.astype(wide) * pick(factors.astype(wide))).astype(values.dtype))


def row_norms(x: Table, norm: str, dtype: Any = None) -> Value:
    """`[N, 1]`. The norm is l1, l2, max or squared."""
    parts = [entries(part) for part in x.parts(dtype)]
    op = parts[0].op
    if norm == "max":
        return op.Max(*(largest(abs(part)) for part in parts))
    summed: Value = functools.reduce(op.Add, (total(abs(part) if norm == "l1" else part * part) for part in parts))
    return op.Sqrt(summed) if norm == "l2" else summed


def normalize(x: Table, norm: str | None) -> Table:
    if norm is None:
        return x
    norms = row_norms(x, norm)
    # scikit-learn leaves a dense row alone if it is tiny, and a sparse one only if it is empty.
    empty = norms <= 0 if x.sparse else norms < 10 * np.finfo(norms.dtype).eps
    return map_entries(x, lambda values, _: values / norms.op.Where(empty, 1, norms))


def dense(array: Any) -> Array:
    """A fitted matrix, which may be sparse."""
    return np.asarray(array.toarray() if hasattr(array, "toarray") else array)
