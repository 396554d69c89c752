"""Transformers that add columns made from numeric ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from feature_engine import creation
from feature_engine.creation.geo_features import EARTH_RADIUS

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub.trace import as_symbolic, as_table
from onnxhub_feature_engine.frames import Frame, edits, rounded, with_numpy

AGGREGATES = ("sum", "prod", "mean", "min", "max", "std", "var", "median")
_NUMPY_AGGREGATES = {np.sum: "sum", np.prod: "prod", np.mean: "mean", np.min: "min", np.max: "max"}
_DIVISIONS = {"div": np.divide, "truediv": np.divide, "floordiv": np.floor_divide, "mod": np.remainder}
_OPERATIONS = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "pow": np.power, **_DIVISIONS}
_KILOMETRES_PER_DEGREE = 111.0


@edits(creation.CyclicalFeatures)
def cyclical(op: Builder, model: Any, frame: Frame) -> None:
    frame.require_finite(model.variables_)
    for name in model.variables_:
        angle = frame.floats(name) * (2.0 * np.pi / model.max_values_[name])
        frame[f"{name}_sin"] = with_numpy(np.sin, angle)
        frame[f"{name}_cos"] = with_numpy(np.cos, angle)
    if model.drop_original:
        frame.drop(model.variables_)


@edits(creation.MathFeatures)
def aggregates(op: Builder, model: Any, frame: Frame) -> None:
    if model.missing_values == "raise":
        frame.require_finite(model.variables_)
    functions = model.func if isinstance(model.func, list) else [model.func]
    columns = as_symbolic(frame.table(model.variables))
    for name, function in zip(model.get_feature_names_out()[-len(functions) :], functions, strict=True):
        result = getattr(columns, _aggregate_name(function))(axis=1)
        frame.assign([name], as_table(result))
    if model.drop_original:
        frame.drop(model.variables)


def _aggregate_name(function: str | Callable[..., object]) -> str:
    name = function if isinstance(function, str) else _NUMPY_AGGREGATES.get(function)
    if name not in AGGREGATES:
        shown = getattr(function, "__name__", function)
        raise UnsupportedError(f"its func {shown} has no converter: give one of {', '.join(AGGREGATES)} by name")
    return str(name)


@edits(creation.RelativeFeatures)
def relative(op: Builder, model: Any, frame: Frame) -> None:
    if model.missing_values == "raise":
        frame.require_finite([*model.variables, *model.reference])
    for function in model.func:
        for reference in model.reference:
            right = frame.floats(reference)
            if function in _DIVISIONS and model.fill_value is None:
                op.require(~op.Equal(right, 0), f"column {reference!r} holds a zero, and is divided by", domain=True)
            for name in model.variables:
                result = with_numpy(_OPERATIONS[function], frame.floats(name), right)
                if function in _DIVISIONS and model.fill_value is not None:
                    result = op.Where(op.Equal(right, 0), float(model.fill_value), result)
                frame[f"{name}_{function}_{reference}"] = result
    if model.drop_original:
        frame.drop([*model.variables, *model.reference])


@edits(creation.DecisionTreeFeatures)
def tree_features(op: Builder, model: Any, frame: Frame) -> None:
    frame.require_finite(model.variables_)
    for features, search in zip(model.input_features_, model.estimators_, strict=True):
        name = f"tree({features})"
        answers = op.convert(search, frame.table([features] if isinstance(features, str) else features), name)
        if model.regression:
            frame[name] = rounded(answers.value("predict")[:, None], model.precision)
        elif len(search.classes_) == 2:
            frame[name] = rounded(answers.value("predict_proba")[:, 1:2], model.precision)
        else:
            frame[name] = answers.value("predict")[:, None]
    if model.drop_original:
        frame.drop(model.variables_)


@edits(creation.GeoDistanceFeatures)
def distance(op: Builder, model: Any, frame: Frame) -> None:
    degrees = [frame.floats(name) for name in (model.lat1, model.lon1, model.lat2, model.lon2)]
    frame.require_present(model.variables_)
    radius = EARTH_RADIUS[model.output_unit]
    if model.method == "haversine":
        frame[model.output_col] = with_numpy(_central_angle, *degrees) * radius
    else:
        frame[model.output_col] = _flat_kilometres(op, model.method, degrees) * (radius / EARTH_RADIUS["km"])
    if model.drop_original:
        frame.drop(model.variables_)


def _central_angle(*degrees: Any) -> Any:
    lat1, lon1, lat2, lon2 = map(np.radians, degrees)
    haversine = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * np.arcsin(np.sqrt(haversine))


def _flat_kilometres(op: Builder, method: str, degrees: list[Value]) -> Value:
    lat1, lon1, lat2, lon2 = degrees
    if method == "manhattan":
        return (abs(lat2 - lat1) + abs(lon2 - lon1)) * _KILOMETRES_PER_DEGREE
    north, east = (lat2 - lat1) * _KILOMETRES_PER_DEGREE, (lon2 - lon1) * _KILOMETRES_PER_DEGREE
    return op.Sqrt(north * north + east * east)
