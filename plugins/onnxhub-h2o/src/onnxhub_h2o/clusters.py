"""K-means."""

from __future__ import annotations

import numpy as np

from onnxhub.ir import Answers, Builder, Table, Value
from onnxhub.ml import fill_missing
from onnxhub_h2o.mojo import Mojo
from onnxhub_h2o.plugin import registry
from onnxhub_h2o.rows import features_of


@registry.converter("h2o.kmeans", takes="tables")
def k_means(op: Builder, mojo: Mojo, x: Table) -> Answers:
    """Two levels that differ are 1 apart, and a missing value is left out. A row that is infinitely far gets -1."""
    width = len(mojo.features)
    centres = np.array([mojo.numbers(f"center_{place}", width) for place in range(mojo.count("center_num"))])
    if not len(centres):
        raise mojo.damaged("it has no centres")
    rows = features_of(mojo, x).matrix(np.float64)
    if mojo.flag("standardize"):
        rows = _standardised(op, mojo, rows)

    gaps = rows[:, None] - centres
    is_categorical = np.array([levels is not None for levels in mojo.levels])
    squares = op.Where(is_categorical, (abs(gaps) > 0).astype(np.float64), gaps * gaps)
    distances = op.ReduceSum(op.Where(op.IsNaN(rows)[:, None], 0, squares), [2], keepdims=0)
    least = op.ReduceMin(distances, [1])
    is_close = distances - least <= least * 1e-12
    op.doubt(op.ReduceSum(is_close.astype(np.float32), [1], keepdims=0) > 1)
    return Answers(prediction=op.Where(least[:, 0] < np.inf, op.ArgMin(distances, axis=1, keepdims=0), -1))


def _standardised(op: Builder, mojo: Mojo, rows: Value) -> Value:
    """Missing values become the mean or the mode. The mode -1 marks a numeric column."""
    width = len(mojo.features)
    means, modes = mojo.numbers("standardize_means", width), mojo.numbers("standardize_modes", width)
    is_numeric = modes == -1
    filled = fill_missing(op, rows, np.where(is_numeric, means, modes))
    if mojo.get("standardize_mults") is None:
        return filled
    factors = np.where(is_numeric, mojo.numbers("standardize_mults", width), 1.0)
    return (filled - np.where(is_numeric, means, 0.0)) * factors
