"""Boosters and estimators in memory, alone or in a pipeline. They are read through their saved form."""

import dataclasses
from typing import Any

import numpy as np
import xgboost

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Array, Builder, Table, TableType, TensorType, Value, Variable
from onnxhub.ml import Layout, check_feature_count, is_rejection, parse_estimator
from onnxhub.plugins import Reference, Scope
from onnxhub_xgboost import documents, standalone
from onnxhub_xgboost.converter import chosen_rounds, classification, margin, regression, reject_infinities, with_extras
from onnxhub_xgboost.files import SavedBooster, StoredBooster
from onnxhub_xgboost.front_ends import saved
from onnxhub_xgboost.model import Model, missing_value, read_model
from onnxhub_xgboost.plugin import registry


class LabelledClassifier(xgboost.XGBClassifier):  # type: ignore[misc, unused-ignore]
    """A classifier as releases up to 1.5 had it: one that takes and gives any class labels."""

    labels_: Array

    @property
    def classes_(self) -> Array:
        return self.labels_

    def predict(self, *args: Any, **kwargs: Any) -> Array:
        index = np.asarray(super().predict(*args, **kwargs))
        if index.ndim == 2:  # A softmax of two classes.
            index = index.argmax(axis=1)
        return np.asarray(self.labels_[index.astype(np.int64)])


_ESTIMATORS = (
    xgboost.XGBClassifier,
    xgboost.XGBRegressor,
    xgboost.XGBRanker,
    xgboost.XGBRFClassifier,
    xgboost.XGBRFRegressor,
    xgboost.XGBModel,
    LabelledClassifier,
)


def _booster(source: Any) -> Any:
    if not isinstance(source, xgboost.XGBModel):
        return source
    if getattr(source, "_Booster", None) is None:
        raise _not_fitted(source)
    return source.get_booster()


def _not_fitted(source: object) -> UnsupportedError:
    return UnsupportedError(f"this {type(source).__name__} is not fitted: fit it before it is saved")


def _read(source: Any) -> Model:
    fitted = _booster(source)
    if isinstance(fitted, StoredBooster):
        return fitted.model
    try:
        content = bytes(fitted.save_raw("ubj"))
    except ValueError as error:
        raise _not_fitted(source) from error
    with documents.XGBOOST.reading("the booster"):
        return read_model(documents.parse(content)).as_booster()


@dataclasses.dataclass
class _AtRounds:
    """An estimator whose methods use the rounds that --iterations chose."""

    estimator: Any
    rounds: int

    def contributions(self, data: Any) -> Any:
        return standalone.contributions(self.estimator, data, self.rounds)

    def __getattr__(self, method: str) -> Any:
        if method != "leaves" and not callable(getattr(self.estimator, method, None)):
            raise AttributeError(method)
        if method == "leaves":
            method = "apply"
        return lambda data: getattr(self.estimator, method)(data, iteration_range=(0, self.rounds))


@registry.front_end(xgboost.Booster)
def booster(scope: Scope, source: Any) -> Reference:
    return saved(scope, SavedBooster(_read(source), source))


@registry.parser(xgboost.Booster)
def booster_as_part(scope: Scope, source: Any, x: Variable) -> Variable:
    """Called by traced code."""
    model = _read(source)
    return scope.parse(SavedBooster(model, source, rounds=chosen_rounds(model, scope.options, stops_early=False)), x)


@registry.front_end(xgboost.XGBModel)
def estimator(scope: Scope, source: Any) -> Reference:
    fitted = _booster(source)
    chosen = "iterations" in scope.options.plugin
    runnable = _AtRounds(source, chosen_rounds(_read(source), scope.options, stops_early=True)) if chosen else None
    is_stored = isinstance(fitted, StoredBooster)
    scope.metadata["source"] = f"xgboost {fitted.model.release if is_stored else xgboost.__version__}"
    layout = Layout(fitted.feature_names, fitted.num_features())
    return parse_estimator(scope, source, framework="XGBoost", layout=layout, runnable=runnable, is_guard=is_rejection)


@registry.shape_calculator(*_ESTIMATORS)
def estimator_shapes(source: Any, x: TensorType | TableType | None) -> dict[str, TensorType]:
    """An estimator does not say how many targets or labels it has, short of having all its trees read."""
    check_feature_count(_booster(source).num_features(), x)
    if not isinstance(source, xgboost.XGBClassifier):
        return {"predict": TensorType(np.float32, None)}
    classes = source.n_classes_ if source.n_classes_ > 2 else None
    return {"predict_proba": TensorType(np.float32, ("N", classes))}


@registry.converter(*_ESTIMATORS, takes="tables")
def fitted_estimator(op: Builder, source: Any, x: Table) -> Answers:
    model = _read(source)
    if "iterations" in op.options.plugin and op.operator and op.operator.path != type(source).__name__:
        raise UnsupportedError(
            "--iterations applies to a model on its own: in a pipeline it stops where its predict does"
        )
    rounds, missing = chosen_rounds(model, op.options, stops_early=True), missing_value(source.missing)
    if model.weights is not None:
        reject_infinities(x, missing)
    answers = _answers(op, source, model, margin(op, model, x, rounds, missing))
    return with_extras(answers, model, x, rounds, missing)


def _answers(op: Builder, source: Any, model: Model, margins: Value) -> Answers:
    if not isinstance(source, xgboost.XGBClassifier):
        return regression(op, model, margins)
    if isinstance(source, LabelledClassifier):
        return classification(op, model, margins, source.labels_)
    encoder = getattr(source, "_le", None)
    return classification(op, model, margins, None if encoder is None else encoder.classes_)
