"""The transformers that make numbers of dates and text, and the scaler of `tabular_pipeline`."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np
import skrub

from onnxhub.ir import STRING, Array, Builder, Sparse, Table, Value
from onnxhub.ml import check_feature_count, fill_missing, linear, map_entries
from onnxhub.trace import trace
from onnxhub_skrub.parts import check_fitted, named_as_set, transformed
from onnxhub_skrub.plugin import registry

_EPOCH = datetime.datetime(1970, 1, 1)


@registry.converter(skrub.DatetimeEncoder, takes="tables")
def datetime_encoder(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "extracted_features_")
    plain, periodic = [], []
    for feature in model.extracted_features_:
        values = _date_part(x, feature)
        if feature in model._periodic_encoders:
            waves = _periodic(op, model._periodic_encoders[feature], fill_missing(op, values, 0.0), feature)
            periodic.append(op.Where(op.IsNaN(values), np.nan, waves))
        else:
            plain.append(values.astype(np.float32))
    return Table([*plain, *periodic], names=list(model.all_outputs_))


def _date_part(x: Table, feature: str) -> Value:
    """float64 `[N, 1]`, with NaN for a missing date."""

    def part(dates: Any) -> Any:
        if feature == "total_seconds":
            return (dates - _EPOCH).dt.total_seconds()
        if feature == "weekday":
            return dates.dt.day_of_week + 1
        if feature == "nanosecond":
            return dates.dt.microsecond * 0  # a file's dates are whole microseconds
        return getattr(dates.dt, feature)

    return trace(part, x).matrix(np.float64)


def _periodic(op: Builder, encoder: Any, values: Value, feature: str) -> Value:
    if hasattr(encoder, "transformer_"):
        return transformed(op, encoder.transformer_, Table([values]), feature).matrix()
    angle = values / encoder.period * 2 * np.pi
    return op.Concat(op.Sin(angle), op.Cos(angle), axis=1)


@registry.converter(skrub.StringEncoder, takes="tables")
def string_encoder(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "vectorizer_")
    texts = transformed(op, model.to_str, x, "to_str").column(0, STRING)
    terms = transformed(op, model.vectorizer_, Table([fill_missing(op, texts, "")], flat=True), "vectorizer")
    terms = map_entries(terms, lambda values, _: values.astype(np.float32))
    if hasattr(model, "tsvd_"):
        components = _projected(op, terms, model.tsvd_.components_.T)
    else:
        components = terms.select(range(min(terms.width, model.n_components))).matrix(np.float32)
    return Table([components / model.scaling_factor_], names=list(model.all_outputs_))


def _projected(op: Builder, terms: Table, weights: Array) -> Value:
    """`terms @ weights` with SciPy's own roundings: in float32, and term after term in the order of the columns.

    With few distinct words the last components are nothing but rounding, and trees still split on them.
    """
    (block,) = terms.parts(np.float32)
    if not isinstance(block, Sparse) or block.values is None:
        return linear(op, terms, weights, dtype=np.float32)
    # One more empty slot gives even a batch of empty texts a last sum.
    indices, values = op.Pad(block.indices, [0, 0, 0, 1], block.width), op.Pad(block.values, [0, 0, 0, 1])
    columns, order = op.node("TopK", indices, op.vector(op.size(indices, 1)), largest=0, outputs=2)
    rows = op.Gather(np.pad(weights.astype(np.float32), [(0, 1), (0, 0)]), columns)
    products = rows * op.GatherElements(values, order, axis=1)[:, :, None]
    return op.CumSum(products, 1)[:, -1]


@registry.converter(skrub.CatEncoder, takes="tables")
def category_encoder(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "target_encoder_")
    column = x.replace(names=None, flat=False)
    one_hot = transformed(op, model.one_hot_encoder_, column, "one_hot_encoder")
    means = transformed(op, model.target_encoder_, column, "target_encoder")
    return Table.concat([one_hot, means]).replace(names=list(model.all_outputs_))


@registry.converter(skrub.SquashingScaler, takes="tables")
def squashing_scaler(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "robust_cols_")
    check_feature_count(model.n_features_in_, x.width)
    given = x.matrix()
    # Each column is scaled by its quantiles, or else by its range, or else is constant and becomes 0.
    centres, divisors, factors = np.zeros(x.width), np.ones(x.width), np.where(model.zero_cols_, 0.0, 1.0)
    if model.robust_cols_.any():
        centres[model.robust_cols_] = model.robust_scaler_.center_
        divisors[model.robust_cols_] = model.robust_scaler_.scale_
    if model.minmax_cols_.any():
        centres[model.minmax_cols_] = model.minmax_scaler_.median_
        factors[model.minmax_cols_] = model.minmax_scaler_.scale_
    scaled = (given - centres) / divisors * factors

    limit = float(model.max_absolute_value)
    relative = scaled / limit
    squashed = op.Where(op.IsInf(given), op.Sign(given) * limit, scaled / op.Sqrt(relative * relative + 1))
    return named_as_set(model, Table([squashed]))
