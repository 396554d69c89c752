"""Weighted sums of a vector's items, which classifiers and regressors share."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxhub.ir import Array, Builder, Table, Value
from onnxhub.ml import linear
from onnxhub_spark.columns import Field, Scaled, mapped, spans
from onnxhub_spark.stages import Stage

_MOST_CANCELLED = 1e3
"""Taking a scaler's centre into the bias costs about this many roundings at most. Beyond it, the scaler stays."""


def _unscaled(op: Builder, column: Field, weights: Array, bias: Any) -> tuple[Table, Array, Any]:
    """The same sum, with a scaler just before it taken into the weights."""
    table, scaled = column.table(len(weights)), column.recipe
    if not isinstance(scaled, Scaled):
        return table, weights, bias
    if not np.isfinite(scaled.factors).all() or not np.all(abs(scaled.offsets) @ abs(weights) < _MOST_CANCELLED):
        return table, weights, bias
    # What has been scaled is mostly of the size of one.
    typical = (np.array([[-1.5], [0], [1.5]]) - scaled.offsets) / np.where(scaled.factors, scaled.factors, np.inf)
    for block, span in zip(scaled.table.blocks, spans(scaled.table.blocks), strict=True):
        if isinstance(block, Value):
            op.hint(block, typical[:, span])
    return scaled.table, weights * scaled.factors[:, None], bias + scaled.offsets @ weights


def weighted(op: Builder, column: Field, weights: Array, bias: Any, *, skips_zeros: bool = False) -> Value:
    """`x @ weights + bias`. Spark skips the zeros of sparse weights, which NaN or an infinity would spoil."""
    is_weighed = weights != 0
    table, weights, bias = _unscaled(op, column, weights, bias)
    is_finite = not column.may_be_nan and not any(isinstance(block, Value) for block in table.blocks)
    if not skips_zeros or is_finite or is_weighed.all():
        return linear(op, table, weights, bias)
    if (is_weighed == is_weighed[:, :1]).all() and (used := np.flatnonzero(is_weighed[:, 0]).tolist()):
        return linear(op, table.select(used), weights[used], bias)

    def pulled(sign: int) -> Value:
        """An infinity of this sign where an item pulls the sum there. NaN pulls both ways."""
        above = linear(op, mapped(table, lambda x: op.Equal(x, np.inf).astype(np.float64)), 1.0 * (weights * sign > 0))
        below = linear(op, mapped(table, lambda x: op.Equal(x, -np.inf).astype(np.float64)), 1.0 * (weights * sign < 0))
        gaps = linear(op, mapped(table, lambda x: op.IsNaN(x).astype(np.float64)), 1.0 * is_weighed)
        return op.Where(above + below + gaps > 0, op.constant(sign * np.inf, np.float64), 0)

    finite = linear(op, mapped(table, lambda x: op.Where(abs(x) < np.inf, x, 0)), weights, bias)
    return finite + pulled(1) + pulled(-1)


def is_sparse(stage: Stage, name: str) -> bool:
    return bool(stage.value(name)["type"] == 0)


def linear_term(op: Builder, stage: Stage, column: Field, name: str = "coefficients") -> Value:
    weights = stage.array(name)[:, None]
    return weighted(op, column, weights, stage.value("intercept"), skips_zeros=is_sparse(stage, name))


def factorisation(op: Builder, stage: Stage, column: Field) -> Value:
    factors, table = stage.array("factors"), column.table()
    sums = linear(op, table, factors)
    squares = linear(op, mapped(table, lambda x: x * x), factors**2)
    return linear_term(op, stage, column, "linear") + op.ReduceSum(sums * sums - squares, [1]) * 0.5
