"""Transformers that replace numeric columns: cappers, transformations and discretisers."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from feature_engine import discretisation, outliers, scaling, transformation

from onnxhub.ir import Builder, Value
from onnxhub.maths import count_reached, expm1, log1p, log10
from onnxhub.ml import missing_string
from onnxhub_feature_engine.frames import Frame, edits, rounded, with_numpy


@edits(outliers.Winsorizer, outliers.ArbitraryOutlierCapper)
def capper(op: Builder, model: Any, frame: Frame) -> None:
    if model.missing_values == "raise":
        frame.require_finite(model.variables_)
    for name in model.variables_:
        given = capped = frame.floats(name)
        if (highest := model.right_tail_caps_.get(name)) is not None:
            capped = op.Where(capped > float(highest), float(highest), capped)
        if (lowest := model.left_tail_caps_.get(name)) is not None:
            capped = op.Where(capped < float(lowest), float(lowest), capped)
        frame[name] = capped
        if not getattr(model, "add_indicators", False):
            continue
        if model.tail != "right":
            frame[f"{name}_left"] = (capped > given).astype(np.float64)
        if model.tail != "left":
            frame[f"{name}_right"] = (capped < given).astype(np.float64)


def _finite_columns(model: Any, frame: Frame) -> dict[Hashable, Value]:
    frame.require_finite(model.variables_)
    return {name: frame.floats(name).astype(np.float64) for name in model.variables_}


@edits(transformation.LogTransformer, transformation.LogCpTransformer)
def logarithm(op: Builder, model: Any, frame: Frame) -> None:
    constants = getattr(model, "C_", 0)
    for name, x in _finite_columns(model, frame).items():
        shifted = x + (constants[name] if isinstance(constants, Mapping) else constants)
        op.require(shifted > 0, f"column {name!r} holds a value that has no logarithm", domain=True)
        frame[name] = op.Log(shifted) if model.base == "e" else log10(op, shifted)


@edits(transformation.PowerTransformer)
def power(op: Builder, model: Any, frame: Frame) -> None:
    for name, x in _finite_columns(model, frame).items():
        frame[name] = x ** float(model.exp)


@edits(transformation.ReciprocalTransformer)
def reciprocal(op: Builder, model: Any, frame: Frame) -> None:
    for name, x in _finite_columns(model, frame).items():
        op.require(abs(x) > 0, f"column {name!r} holds a zero", domain=True)
        frame[name] = 1 / x


@edits(transformation.ArcsinTransformer)
def arcsine(op: Builder, model: Any, frame: Frame) -> None:
    for name, x in _finite_columns(model, frame).items():
        op.hint(x, bounds=(0, 1))
        op.require((x >= 0) & (x <= 1), f"column {name!r} holds a value outside 0 to 1", domain=True)
        frame[name] = with_numpy(np.arcsin, op.Sqrt(x))


@edits(transformation.ArcSinhTransformer)
def area_sine(op: Builder, model: Any, frame: Frame) -> None:
    for name, x in _finite_columns(model, frame).items():
        frame[name] = with_numpy(np.arcsinh, (x - model.loc) / model.scale)


def _box_cox(op: Builder, logarithms: Value, exponent: float) -> Value:
    if abs(exponent) < np.spacing(1.0):
        return logarithms
    return expm1(op, logarithms * exponent) / exponent


@edits(transformation.BoxCoxTransformer)
def box_cox(op: Builder, model: Any, frame: Frame) -> None:
    for name, x in _finite_columns(model, frame).items():
        op.require(x > 0, f"column {name!r} holds a value that is not positive", domain=True)
        frame[name] = _box_cox(op, op.Log(x), model.lambda_dict_[name])


@edits(transformation.YeoJohnsonTransformer)
def yeo_johnson(op: Builder, model: Any, frame: Frame) -> None:
    for name, x in _finite_columns(model, frame).items():
        exponent, logarithms = model.lambda_dict_[name], log1p(op, abs(x))
        frame[name] = op.Where(x >= 0, _box_cox(op, logarithms, exponent), -_box_cox(op, logarithms, 2 - exponent))


@edits(scaling.MeanNormalizationScaler)
def mean_normalisation(op: Builder, model: Any, frame: Frame) -> None:
    for name, x in _finite_columns(model, frame).items():
        frame[name] = (x - model.mean_[name]) / model.range_[name]


@edits(
    discretisation.ArbitraryDiscretiser,
    discretisation.EqualFrequencyDiscretiser,
    discretisation.EqualWidthDiscretiser,
    discretisation.GeometricWidthDiscretiser,
)
def discretiser(op: Builder, model: Any, frame: Frame) -> None:
    for name, x in _finite_columns(model, frame).items():
        edges = model.binner_dict_[name]
        frame[name] = _cut(op, x, edges, model.precision, as_text=model.return_boundaries)
        if getattr(model, "errors", None) == "raise":
            op.require(
                (x >= float(edges[0])) & (x <= float(edges[-1])),
                f"column {name!r} holds a value in no bin",
                domain=True,
            )


@edits(discretisation.DecisionTreeDiscretiser)
def tree_discretiser(op: Builder, model: Any, frame: Frame) -> None:
    for name, x in _finite_columns(model, frame).items():
        fitted = model.binner_dict_[name]
        if model.bin_output != "prediction":
            frame[name] = _cut(op, x, fitted, model.precision, as_text=model.bin_output == "boundaries")
            continue
        answers = op.convert(fitted, frame.table([name]), str(name))
        if model.regression:
            frame[name] = rounded(answers.value("predict")[:, None], model.precision)
        else:
            frame[name] = rounded(answers.value("predict_proba")[:, 1:2], model.precision)


def _cut(op: Builder, x: Value, edges: list[float], precision: int, *, as_text: bool) -> Value:
    """`pandas.cut` with `include_lowest`: each value's bin, as its number or as the text of its interval."""
    limits = np.array(edges, np.float64)
    places = count_reached(op, x, np.append(limits[0], np.nextafter(limits[1:], np.inf)))
    if as_text:
        # A value in no bin has the text that pandas gives NaN, which in some releases is missing.
        examples = pd.Series([np.nan, *limits[1:], np.nan])
        texts = pd.cut(examples, edges, precision=precision, include_lowest=True).astype(str)
        return op.Gather(texts.fillna(missing_string(op)).to_numpy(object), places)
    if np.isinf(limits[[0, -1]]).all():
        return places - 1
    return op.Gather(np.array([np.nan, *range(len(limits) - 1), np.nan]), places)
