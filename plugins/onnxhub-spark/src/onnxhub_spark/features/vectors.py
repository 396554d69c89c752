"""Scalers and other maps from a vector to a vector."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Sparse, Table, Value
from onnxhub.ml import linear
from onnxhub_spark.columns import Field, Scaled, mapped, spans, stored, vector
from onnxhub_spark.stages import decoded
from onnxhub_spark.wiring import Step, converts, each, length

_MOST_TERMS = 1 << 24


def _scaled(op: Builder, column: Field, factors: Array, centre: Array | None = None, low: Any = None) -> Field:
    """`(x - centre) * factors + low`. Without a centre, sparse blocks stay sparse."""
    table, offsets = column.table(len(factors)), np.zeros_like(factors)
    if centre is None:
        parts = table.parts(np.float64)
        blocks = [_times(op, part, factors[span]) for part, span in zip(parts, spans(parts), strict=True)]
    else:
        x, offsets = (column.matrix() - centre) * factors, (0 if low is None else low) - centre * factors
        blocks = [x if low is None else x + low]
    lacks_nan = column.lacks_nan and bool(np.isfinite([factors, offsets]).all())
    return Field(Table(blocks), recipe=Scaled(table, factors, offsets), lacks_nan=lacks_nan)


def _times(op: Builder, part: Value | Sparse, factors: Array) -> Value | Sparse:
    if not isinstance(part, Sparse):
        return part * factors
    picked = op.Gather(np.append(factors, 0), part.indices)
    return Sparse(part.indices, picked if part.values is None else part.values * picked, part.width)


def _ratio(top: float, bottom: Array, otherwise: float = 0) -> Array:
    """Spark multiplies by this. Dividing would round differently, and move rows across later tree thresholds."""
    return np.where(bottom != 0, top / np.where(bottom != 0, bottom, 1), otherwise)


@converts("StandardScalerModel", wiring=each("vector", length("std")))
def standard_scaler(op: Builder, step: Step, column: Field) -> Field:
    stage, std = step.stage, step.stage.array("std")
    factors = _ratio(1, std) if stage["withStd"] else np.ones_like(std)
    return _scaled(op, column, factors, stage.array("mean") if stage["withMean"] else None)


@converts("RobustScalerModel", wiring=each("vector", length("range")))
def robust_scaler(op: Builder, step: Step, column: Field) -> Field:
    stage, spread = step.stage, step.stage.array("range")
    factors = _ratio(1, spread) if stage["withScaling"] else np.ones_like(spread)
    return _scaled(op, column, factors, stage.array("median") if stage["withCentering"] else None)


@converts("MaxAbsScalerModel", wiring=each("vector", length("maxAbs")))
def max_abs_scaler(op: Builder, step: Step, column: Field) -> Field:
    return _scaled(op, column, _ratio(1, step.stage.array("maxAbs"), 1))


@converts("MinMaxScalerModel", wiring=each("vector", length("originalMin")))
def min_max_scaler(op: Builder, step: Step, column: Field) -> Field:
    low, high, least = step.stage["min"], step.stage["max"], step.stage.array("originalMin")
    factors = _ratio(high - low, step.stage.array("originalMax") - least)
    if not factors.all():  # an item that was constant goes to the middle, even if it is infinite
        x = column.matrix()
        column = vector(op.Where(op.IsInf(x) & (factors == 0), 0, x))
    return _scaled(op, column, factors, least, np.where(factors != 0, low, (low + high) / 2))


@converts("ElementwiseProduct", wiring=each("vector", lambda stage: len(decoded(stage["scalingVec"]))))
def elementwise_product(op: Builder, step: Step, column: Field) -> Field:
    return _scaled(op, column, decoded(step.stage["scalingVec"]))


@converts("IDFModel", wiring=each("vector", length("idf")))
def idf(op: Builder, step: Step, column: Field) -> Field:
    return _scaled(op, column, step.stage.array("idf"))


@converts("Normalizer", wiring=each("vector"))
def normalizer(op: Builder, step: Step, column: Field) -> Field:
    p, items = float(step.stage["p"]), op.Concat(*stored(column.table()), axis=1)
    if p == math.inf:
        norm = op.ReduceMax(op.Where(op.IsNaN(items), 0, abs(items)), [1])
    elif p == 2:
        norm = op.Sqrt(op.ReduceSum(items * items, [1]))
    else:
        norm = op.ReduceSum(abs(items), [1]) if p == 1 else op.ReduceSum(abs(items) ** p, [1]) ** (1 / p)
    return vector(mapped(column.table(), lambda x: x / op.Where(op.Equal(norm, 0), 1, norm)))


@converts("PCAModel", wiring=each("vector", length("pc"), length("pc", 1)))
def pca(op: Builder, step: Step, column: Field) -> Field:
    return vector(linear(op, column.table(step.reads[0].width), step.stage.array("pc")))


@converts("DCT", wiring=each("vector"))
def dct(op: Builder, step: Step, column: Field) -> Field:
    if (n := column.width) ** 2 > _MOST_TERMS:
        raise UnsupportedError(f"its matrix for {n:,} items would have over {_MOST_TERMS:,} entries")
    basis = np.cos(np.pi / n * np.outer(np.arange(n) + 0.5, np.arange(n))) * np.sqrt(np.where(np.arange(n), 2, 1) / n)
    return vector(linear(op, column.table(), basis.T if step.stage["inverse"] else basis))


@converts("PolynomialExpansion", wiring=each("vector", gives=None))
def polynomial_expansion(op: Builder, step: Step, column: Field) -> Field:
    degree, width = step.stage["degree"], column.width
    if degree > 1000 or math.comb(width + degree, degree) * degree > _MOST_TERMS:
        raise UnsupportedError(f"its terms have over {_MOST_TERMS:,} factors in all")
    # Factor 0 is the constant. Spark orders the terms by their last feature, then their last but one, and so on.
    terms = np.array(list(itertools.combinations_with_replacement(range(width, -1, -1), degree))[::-1][1:])
    x = op.Pad(column.matrix(), [0, 1, 0, 0], 1.0)
    # Spark stops at a product that is zero, so a later NaN does not reach it.
    factors = (op.Gather(x, places, axis=1) for places in terms.T)
    return vector(functools.reduce(lambda a, b: op.Where(op.Equal(a, 0), 0, a * b), factors))
