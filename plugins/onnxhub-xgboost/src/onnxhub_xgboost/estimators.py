"""Boosters and estimators in memory, alone or in a pipeline. They are read through their saved form."""

import dataclasses
from typing import Any

import numpy as np
import xgboost

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Builder, Table
from onnxhub.ml import Layout, parse_estimator
from onnxhub.plugins import Reference, Scope
from onnxhub_xgboost.converter import chosen_rounds, classification, margin, regression
from onnxhub_xgboost.files import SavedBooster, document_of
from onnxhub_xgboost.front_ends import saved
from onnxhub_xgboost.model import Model, read_model
from onnxhub_xgboost.plugin import registry

_ESTIMATORS = (
    xgboost.XGBClassifier,
    xgboost.XGBRegressor,
    xgboost.XGBRanker,
    xgboost.XGBRFClassifier,
    xgboost.XGBRFRegressor,
    xgboost.XGBModel,
)


def _read(source: Any) -> Model:
    try:
        content = document_of(source.get_booster() if isinstance(source, xgboost.XGBModel) else source)
    except (ValueError, AttributeError) as error:
        raise UnsupportedError(f"this {type(source).__name__} is not fitted: fit it before it is saved") from error
    return dataclasses.replace(read_model(content, "the booster"), estimator=None)


@dataclasses.dataclass
class _AtRounds:
    """An estimator whose methods use the rounds that --iterations chose."""

    estimator: Any
    rounds: int

    def __getattr__(self, method: str) -> Any:
        return lambda data: getattr(self.estimator, method)(data, iteration_range=(0, self.rounds))


@registry.front_end(xgboost.Booster)
def booster(scope: Scope, source: Any) -> Reference:
    return saved(scope, SavedBooster(_read(source), source))


@registry.front_end(xgboost.XGBModel)
def estimator(scope: Scope, source: Any) -> Reference:
    if not source.__sklearn_is_fitted__():
        _read(source)
    chosen = "iterations" in scope.options.plugin
    runnable = _AtRounds(source, chosen_rounds(_read(source), scope.options, stops_early=True)) if chosen else None
    scope.metadata["source"] = f"xgboost {xgboost.__version__}"
    fitted = source.get_booster()
    layout = Layout(fitted.feature_names, fitted.num_features())
    return parse_estimator(scope, source, framework="XGBoost", layout=layout, runnable=runnable)


@registry.converter(*_ESTIMATORS, takes="tables")
def fitted_estimator(op: Builder, source: Any, x: Table) -> Answers:
    model = _read(source)
    if "iterations" in op.options.plugin and op.operator and op.operator.path != type(source).__name__:
        raise UnsupportedError(
            "--iterations applies to a model on its own: in a pipeline it stops where its predict does"
        )
    missing = np.nan if source.missing is None else float(source.missing)
    margins = margin(op, model, x, chosen_rounds(model, op.options, stops_early=True), missing)
    if not isinstance(source, xgboost.XGBClassifier):
        return regression(op, model, margins)
    encoder = getattr(source, "_le", None)
    return classification(op, model, margins, None if encoder is None else encoder.classes_)
