"""Scalers. Each rounds as scikit-learn does, since one bit moves a row across a later tree's threshold."""

from typing import Any

import numpy as np
from sklearn import preprocessing

from onnxhub.ir import Answers, Builder, Table, Value
from onnxhub.ml import map_entries, without_stored_zeros
from onnxhub_sklearn.estimators import RELEASE, converts
from onnxhub_sklearn.maths.norms import normalize, scale_columns
from onnxhub_sklearn.maths.rows import clip, in_place, total


def _shifted_and_scaled(x: Table, middle: Any, scale: Any) -> Answers:
    def forward() -> Table | Value:
        if x.sparse and middle is None:
            return x if scale is None else scale_columns(x, 1 / scale)
        centred = x.matrix() if middle is None else in_place(x.matrix(), "Sub", middle)
        # Multiplying by the reciprocal rounds differently.
        return centred if scale is None else in_place(centred, "Div", scale)

    def inverse(y: Value) -> Value:
        y = y if scale is None else in_place(y, "Mul", scale)
        return y if middle is None else in_place(y, "Add", middle)

    return Answers(transform=forward, inverse_transform=lambda: inverse(x.matrix()))


@converts(preprocessing.StandardScaler)
def standard_scaler(op: Builder, scaler: Any, x: Table) -> Answers:
    middle, scale = scaler.mean_ if scaler.with_mean else None, scaler.scale_ if scaler.with_std else None
    if RELEASE >= (1, 8) and not x.sparse:
        middle, scale = (None if given is None else given.astype(x.dtype) for given in (middle, scale))
    return _shifted_and_scaled(x, middle, scale)


@converts(preprocessing.RobustScaler)
def robust_scaler(op: Builder, scaler: Any, x: Table) -> Answers:
    middle = scaler.center_ if scaler.with_centering else None
    return _shifted_and_scaled(x, middle, scaler.scale_ if scaler.with_scaling else None)


@converts(preprocessing.MaxAbsScaler)
def max_abs_scaler(op: Builder, scaler: Any, x: Table) -> Answers:
    plain = _shifted_and_scaled(x, None, scaler.scale_)
    if not getattr(scaler, "clip", False):
        return plain
    return Answers(
        transform=lambda: map_entries(plain.table(), lambda values, _: clip(values, -1, 1)),
        inverse_transform=lambda: plain["inverse_transform"],
    )


@converts(preprocessing.MinMaxScaler)
def min_max_scaler(op: Builder, scaler: Any, x: Table) -> Answers:
    def forward() -> Value:
        scaled = in_place(in_place(x.matrix(), "Mul", scaler.scale_), "Add", scaler.min_)
        return clip(scaled, *scaler.feature_range) if scaler.clip else scaled

    return Answers(
        transform=forward,
        inverse_transform=lambda: in_place(in_place(x.matrix(), "Sub", scaler.min_), "Div", scaler.scale_),
    )


@converts(preprocessing.Normalizer)
def normalizer(op: Builder, model: Any, x: Table) -> Table:
    return normalize(x, model.norm)


@converts(preprocessing.Binarizer)
def binarizer(op: Builder, model: Any, x: Table) -> Table:
    return without_stored_zeros(binarize(x, model.threshold))


def binarize(x: Table, threshold: float) -> Table:
    rows = x if threshold >= 0 else Table.of(x.matrix())
    return map_entries(rows, lambda values, _: (values > threshold).astype(values.dtype))


@converts(preprocessing.KernelCenterer)
def kernel_centerer(op: Builder, model: Any, x: Table) -> Value:
    return centre_kernel(model, x.matrix())


def centre_kernel(model: Any, similarities: Value) -> Value:
    means = total(similarities) / len(model.K_fit_rows_)
    return similarities - np.asarray(model.K_fit_rows_) - means + float(model.K_fit_all_)
