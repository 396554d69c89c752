"""Estimators in memory, alone or in a pipeline. They are read through their saved form."""

import catboost

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Builder, Table, TableType, TensorType
from onnxhub.ml import is_rejection, parse_estimator
from onnxhub.plugins import Reference, Scope
from onnxhub_catboost.converters import CLASS_NAMES, answer_types, answers
from onnxhub_catboost.files import layout_of, read_model
from onnxhub_catboost.model import Model
from onnxhub_catboost.plugin import registry

_CLASSES = [getattr(catboost, name) for name in CLASS_NAMES]


def _read(source: catboost.CatBoost) -> Model:
    if not source.is_fitted():
        raise UnsupportedError(f"this {type(source).__name__} is not fitted: fit it before it is saved")
    return read_model(source.__getstate__()["__model"], f"the {type(source).__name__}")


def _class_name(source: catboost.CatBoost) -> str:
    return next(name for name in CLASS_NAMES if isinstance(source, getattr(catboost, name)))


@registry.front_end(catboost.CatBoost)
def estimator(scope: Scope, source: catboost.CatBoost) -> Reference:
    return parse_estimator(
        scope, source, framework="CatBoost", package="catboost", layout=layout_of(_read(source)), is_guard=is_rejection
    )


@registry.shape_calculator(*_CLASSES)
def estimator_types(source: catboost.CatBoost, x: TensorType | TableType | None) -> dict[str, TensorType]:
    return answer_types(_read(source), _class_name(source), x)


@registry.converter(*_CLASSES, takes="tables")
def fitted_estimator(op: Builder, source: catboost.CatBoost, x: Table) -> Answers:
    return answers(op, _read(source), _class_name(source), x)
