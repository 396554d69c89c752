"""Imputers, and indicators of missing values."""

from typing import Any

import numpy as np
from sklearn import impute

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Array, Builder, Step, Table, Value
from onnxhub.ml import fill_missing, is_missing, is_missing_value, missing_string, stored_entries, stored_where
from onnxhub_sklearn.estimators import converts
from onnxhub_sklearn.maths.distances import weights_by_distance
from onnxhub_sklearn.maths.rows import total


def gaps_in(op: Builder, x: Value, marker: Any) -> Value:
    if is_missing_value(marker):
        return is_missing(op, x)
    if isinstance(marker, str) != (x.dtype == STRING) or (x.dtype.kind in "biu" and marker % 1):
        return op.full(op.Shape(x), False, bool)
    return op.Equal(x, marker) if x.dtype.kind in "Of" else op.Equal(x.astype(np.int64), int(marker))


def allow_gaps(model: Any, x: Table) -> None:
    if is_missing_value(model.missing_values):
        x.allow_gaps()


def _gaps_in_table(op: Builder, x: Table, marker: Any) -> Value:
    if not isinstance(marker, str) and STRING not in [dtype for dtype in x.dtypes if dtype is not None]:
        return gaps_in(op, x.matrix(), marker)
    like = STRING if isinstance(marker, str) else None
    columns = [x.column(i, like if dtype is None else None) for i, dtype in enumerate(x.dtypes)]
    return op.Concat(*(gaps_in(op, column, marker) for column in columns), axis=1)


@converts(impute.MissingIndicator)
def missing_indicator(op: Builder, model: Any, x: Table) -> Table:
    allow_gaps(model, x)
    gaps = _gaps_in_table(op, x, model.missing_values)
    others = np.setdiff1d(np.arange(x.width), model.features_)
    if model.error_on_new and others.size:
        op.require(~gaps[:, others], "a value is missing in a column that had none missing in training")
    sparse = x.sparse and model.missing_values != 0 if model.sparse == "auto" else model.sparse
    return Table([gaps[:, model.features_]], sparse=sparse)


def with_indicator(op: Builder, model: Any, x: Table, filled: Table) -> Table:
    if not model.add_indicator or not len(model.indicator_.features_):
        return filled
    gaps = _gaps_in_table(op, x.select(model.indicator_.features_.tolist()), model.missing_values)
    objects = STRING in filled.dtypes
    return Table([*filled.blocks, gaps if objects else gaps.astype(filled.tensor().dtype)], sparse=filled.sparse)


@converts(impute.SimpleImputer)
def simple_imputer(op: Builder, model: Any, x: Table) -> Table:
    keeps_all = model.keep_empty_features or (model.strategy == "constant" and not hasattr(model, "_fill_dtype"))
    kept = [i for i, fill in enumerate(model.statistics_) if keeps_all or fill is None or not is_missing_value(fill)]
    fills, marker = model.statistics_[kept], model.missing_values
    allow_gaps(model, x.select([i for i, fill in zip(kept, fills, strict=True) if not isinstance(fill, str)]))
    if model._fit_dtype.kind == "O" or any(isinstance(fill, str) for fill in fills):
        following = op.operator.attributes.get("following") if op.operator else None
        seen = getattr(following, "categories_", [()] * len(kept))
        columns = [
            _fill_column(op, x, i, fill, marker, known) for i, fill, known in zip(kept, fills, seen, strict=False)
        ]
        return with_indicator(op, model, x, Table(columns))
    rows = x.select(kept)
    values = rows.tensor() if model.strategy in ("most_frequent", "constant") else rows.matrix()
    stored = fills.astype(getattr(model, "_fill_dtype", fills.dtype)).astype(values.dtype)
    if values.dtype.kind == "f" or not is_missing_value(marker):
        values = op.Where(gaps_in(op, values, marker), stored, values)
    if x.sparse:
        values = stored_where(values, lambda: stored_entries(rows, fills_gaps=is_missing_value(marker)))
    return with_indicator(op, model, x, Table([values], sparse=x.sparse))


def _fill_column(op: Builder, x: Table, column: int, fill: Any, marker: Any, categories: Any) -> Value:
    """A column of an array of objects, which may hold strings or numbers. `categories` are those of the next step."""
    if marker is not None and is_missing_value(marker) and any(category is None for category in categories):
        raise UnsupportedError(
            "it fills NaN and lets None through, and a file has one missing value: fit it on NaN only"
        )
    knows_no_string = len(categories) and not any(isinstance(category, str) for category in categories)
    if isinstance(fill, str) and is_missing_value(marker) and knows_no_string:
        # The encoder knows neither the string nor NaN, so one is as good as the other.
        return x.column(column)
    values = x.column(column, STRING if x.dtypes[column] is None and isinstance(fill, str) else None)
    if values.dtype.kind in "biu" and is_missing_value(marker):
        return values
    if fill is None:
        fill = missing_string(op) if values.dtype == STRING else np.nan
    if isinstance(fill, str) != (values.dtype == STRING):
        raise UnsupportedError(
            f"it would put {fill!r} into a column of {'strings' if values.dtype == STRING else 'numbers'}"
        )
    if is_missing_value(marker):
        return fill_missing(op, values, fill)
    if marker is not None:
        op.require(~is_missing(op, values), f"a value is missing, and the imputer fills only {marker!r}")
    return op.Where(gaps_in(op, values, marker), fill, values)


@converts(
    impute.KNNImputer, limit="a tie between equally distant points goes to the first; no `metric` or `weights` function"
)
def knn_imputer(op: Builder, model: Any, table: Table) -> Table:
    if model.metric != "nan_euclidean" or callable(model.weights):
        raise UnsupportedError("a metric or weights function of your own has no converter")
    allow_gaps(model, table)
    x, gaps = table.matrix(np.float64), gaps_in(op, table.matrix(), model.missing_values)
    known, points = ~model._mask_fit_X, np.where(model._mask_fit_X, 0, model._fit_X).astype(np.float64)
    means = points.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    op.hint(x, np.where(known, points, means)[:50])
    far = _partial_distances(op.Where(gaps, 0, x), (~gaps).astype(np.float64), points, known.astype(np.float64))
    count = min(model.n_neighbors, len(points))

    def smallest(usable: Value, distances: Value, count: int) -> list[Value]:
        return op.node("TopK", op.Where(usable, distances, np.inf), [count], axis=1, largest=0)

    def estimate(usable: Value, values: Value) -> Step:
        near, positions = smallest(usable, far, count)
        weights = weights_by_distance(near) if model.weights == "distance" else (near < np.inf).astype(np.float64)
        return Step(scanned=[total(op.Gather(values, positions) * weights, keep=False) / total(weights, keep=False)])

    def is_unsure(usable: Value) -> Step:
        # scikit-learn adds the squares of all columns, and takes those of the missing ones off again.
        sizes = total(op.Where(gaps, 0, x * x)) + (points**2).sum(axis=1)
        noise = sizes * (np.finfo(table.dtype).eps * 8 * table.width)
        last_inside = smallest(usable, far * far + noise, count)[0][:, -1]
        first_outside = smallest(usable, far * far - noise, count + 1)[0][:, -1]
        unsure = first_outside <= last_inside
        if model.weights == "distance":  # the weight of a very near point is mostly rounding
            unsure |= smallest(usable, far * far - noise * 1e7, 1)[0][:, 0] <= 0
        return Step(scanned=[unsure])

    estimates = op.Transpose(op.scan(estimate, [], [op.constant(known.T), op.constant(points.T)])[0])
    if count < len(points):
        unsure = op.Transpose(op.scan(is_unsure, [], [op.constant(known.T)])[0]) & gaps
        op.doubt(total(unsure.astype(np.float32), keep=False) > 0)
    filled = op.Where(gaps, op.Where(op.IsNaN(estimates), means, estimates), x).astype(table.dtype)
    valid = model._valid_mask
    kept = op.Where(valid, filled, 0) if model.keep_empty_features else filled[:, np.flatnonzero(valid)]
    return with_indicator(op, model, table, Table([kept]))


def _partial_distances(x: Value, present: Value, points: Array, known: Array) -> Value:
    """Over the columns that both sides have, scaled up to all columns. Infinite where they share none."""
    op = x.op
    squares = op.Max(x @ (-2 * points.T) + (x * x) @ known.T + present @ (points**2).T, 0)
    shared = present @ known.T
    return op.Where(shared > 0, op.Sqrt(squares / shared * points.shape[1]), np.inf)
