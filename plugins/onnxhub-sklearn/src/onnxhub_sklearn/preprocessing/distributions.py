"""Maps of each column onto another distribution, or into bins."""

from typing import Any

import numpy as np
from sklearn import preprocessing

from onnxhub.ir import Answers, Array, Builder, Sparse, Table, Value
from onnxhub.maths import count_reached, erfc, expm1, log1p, normal_quantile
from onnxhub.ml import stored_entries, stored_where
from onnxhub_sklearn.checks import require_not_negative
from onnxhub_sklearn.estimators import ask, converts
from onnxhub_sklearn.maths.intervals import interpolate
from onnxhub_sklearn.maths.rounding import snapped
from onnxhub_sklearn.maths.rows import clip
from onnxhub_sklearn.preprocessing.scalers import standard_scaler

_MARGIN = 1e-7


@converts(preprocessing.QuantileTransformer)
def quantile_transformer(op: Builder, model: Any, table: Table) -> Answers:
    x, normal = table.matrix(), model.output_distribution == "normal"
    quantiles, levels = list(model.quantiles_.T), [model.references_] * table.width
    lowest, highest = model.quantiles_[0], model.quantiles_[-1]

    def at_ends(given: Value, low: Any, high: Any) -> tuple[Value, Value]:
        if normal:
            return (given - _MARGIN).astype(np.float64) < low, (given + _MARGIN).astype(np.float64) > high
        return op.Equal(given.astype(np.float64), low), op.Equal(given.astype(np.float64), high)

    def stored(y: Value) -> Table:
        y = y.astype(x.dtype)
        if not table.sparse:
            return Table([y])
        # Only what a sparse matrix stores is transformed. A uniform output keeps a lowest quantile of zero.
        is_stored = stored_entries(table, changes_zero=normal or bool((lowest != 0).any()))
        return Table([stored_where(op.Where(is_stored, y, x), lambda: is_stored)], sparse=True)

    def forward() -> Table:
        if table.sparse and not model.ignore_implicit_zeros:
            require_not_negative(table)
        x = snapped(table, table.matrix(), quantiles)
        # The mean of both directions puts a repeated value in the middle of its run.
        backward = interpolate(-x, [-column[::-1] for column in quantiles], [-column[::-1] for column in levels])
        low, high = at_ends(x, lowest, highest)
        level = op.Where(low, 0, op.Where(high, 1, 0.5 * (interpolate(x, quantiles, levels) - backward)))
        if not normal:
            return stored(level)
        least = _MARGIN - np.spacing(1)
        return stored(normal_quantile(op, clip(level.astype(x.dtype).astype(np.float64), least, 1 - least)))

    def inverse() -> Table:
        level = erfc(op, x.astype(np.float64) / -np.sqrt(2)) / 2 if normal else x
        low, high = at_ends(level, 0, 1)
        return stored(op.Where(low, lowest, op.Where(high, highest, interpolate(level, levels, quantiles))))

    return Answers(transform=forward, inverse_transform=inverse)


def _power(logarithm: Value, exponents: Array) -> Value:
    """`(exp(logarithm) ** exponents - 1) / exponents`, and its limit where an exponent is zero."""
    zero = np.abs(exponents) < np.spacing(1.0)
    return logarithm.op.Where(
        zero, logarithm, expm1(logarithm.op, logarithm * exponents) / np.where(zero, 1, exponents)
    )


def _root(y: Value, exponents: Array) -> Value:
    """The logarithm that `_power` turns into y."""
    zero = np.abs(exponents) < np.spacing(1.0)
    return y.op.Where(zero, y, log1p(y.op, y * exponents) / np.where(zero, 1, exponents))


@converts(preprocessing.PowerTransformer)
def power_transformer(op: Builder, model: Any, table: Table) -> Answers:
    exponents, box_cox = model.lambdas_.astype(np.float64), model.method == "box-cox"

    def standardised(x: Value, method: str) -> Value:
        return standard_scaler(op, model._scaler, Table.of(x)).value(method) if model.standardize else x

    def forward() -> Value:
        x = table.matrix(np.float64)
        if model.standardize:
            usual_results = np.linspace(-2, 2, 200).repeat(table.width).reshape(-1, table.width)
            op.hint(x, ask(model, "inverse_transform", usual_results))
        if box_cox:
            op.hint(table.matrix(), bounds=(1e-6, np.inf))
            op.require(~(x <= 0), "Box-Cox takes only positive values", domain=True)
            y = _power(op.Log(x), exponents)
        else:
            logarithm = log1p(op, abs(x))
            y = op.Where(x >= 0, _power(logarithm, exponents), -_power(logarithm, 2 - exponents))
        return standardised(y.astype(table.dtype), "transform")

    def inverse() -> Value:
        y = standardised(table.matrix(), "inverse_transform").astype(np.float64)
        if box_cox:
            return op.Exp(_root(y, exponents)).astype(table.dtype)
        above, below = (expm1(op, _root(abs(y), side)) for side in (exponents, 2 - exponents))
        return op.Where(y >= 0, above, -below).astype(table.dtype)

    return Answers(transform=forward, inverse_transform=inverse)


@converts(preprocessing.KBinsDiscretizer)
def bins_discretizer(op: Builder, model: Any, table: Table) -> Table | Value:
    x, edges = table.matrix(model.dtype), [column[1:-1] for column in model.bin_edges_]
    bins = count_reached(op, snapped(table, x, edges), edges)
    if model.encode == "ordinal":
        return bins.astype(x.dtype)
    starts = np.cumsum([0, *model.n_bins_])
    return Table([Sparse(bins + starts[:-1], None, int(starts[-1]), x.dtype)], sparse=model.encode == "onehot")
