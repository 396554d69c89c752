"""Selectors, and the classes that hold other estimators."""

from __future__ import annotations

from typing import Any

from feature_engine import selection
from feature_engine.pipeline import Pipeline
from feature_engine.wrappers import SklearnTransformerWrapper

from onnxhub.ir import Answers, Builder, Table, Variable
from onnxhub.plugins import Scope
from onnxhub_feature_engine.frames import Frame, edits
from onnxhub_feature_engine.plugin import registry

_EXPANDING = ("OneHotEncoder", "PolynomialFeatures")


@edits(*(getattr(selection, name) for name in selection.__all__))
def selector(op: Builder, model: Any, frame: Frame) -> None:
    frame.drop(model.features_to_drop_)


@edits(SklearnTransformerWrapper)
def wrapper(op: Builder, model: Any, frame: Frame) -> None:
    if hasattr(model, "features_to_drop_"):
        frame.drop(model.features_to_drop_)
        return
    inner = model.transformer_
    result = op.convert(inner, frame.table(model.variables_), "transformer")
    table = result.table() if isinstance(result, Answers) else Table.of(result)
    if type(inner).__name__ in _EXPANDING:
        frame.drop(model.variables_)
        frame.assign(inner.get_feature_names_out(model.variables_), table)
    else:
        frame.assign(model.variables_, table)


@registry.parser(Pipeline)
def pipeline(scope: Scope, model: Any, x: Variable) -> Variable:
    """It differs from scikit-learn's only in training."""
    return scope.parse(model, x, kind=Pipeline.__base__, **scope.attributes)  # type: ignore[no-any-return]
