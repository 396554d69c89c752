"""Boosters and estimators in memory, alone or in a pipeline. They are read through their saved form."""

from typing import Any

import lightgbm

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Builder, Table, TableType, TensorType, Variable
from onnxhub.ml import best_label, both_classes, check_feature_count, is_rejection, parse_estimator
from onnxhub.plugins import Reference, Scope
from onnxhub_lightgbm.converters import as_predicted, contributions, leaf_numbers, prediction, raw_score, scores_type
from onnxhub_lightgbm.files import SavedBooster, StoredBooster, layout_of, saved
from onnxhub_lightgbm.model import Model, read_model
from onnxhub_lightgbm.plugin import registry

_AT_PREDICTION = (
    "pred_early_stop",
    "predict_raw_score",
    "is_predict_raw_score",
    "predict_rawscore",
    "predict_leaf_index",
    "is_predict_leaf_index",
    "predict_contrib",
    "is_predict_contrib",
)


def _booster(source: Any) -> Any:
    if not source.__sklearn_is_fitted__():
        raise UnsupportedError(f"this {type(source).__name__} is not fitted: fit it before it is saved")
    return source.booster_


def _read(source: Any) -> Model:
    if given := [name for name in _AT_PREDICTION if source.get_params().get(name)]:
        raise UnsupportedError(f"{given[0]} changes what predict gives, and is not supported: unset it")
    fitted = _booster(source)
    if isinstance(fitted, StoredBooster):
        return fitted.model
    # Like predict, this stops at the best iteration.
    return read_model(fitted.model_to_string(), "the booster")


@registry.front_end(lightgbm.Booster)
def booster(scope: Scope, source: Any) -> Reference:
    scope.metadata["source"] = f"lightgbm {lightgbm.__version__}"
    return saved(scope, SavedBooster(read_model(source.model_to_string(), "the booster"), source))


@registry.parser(lightgbm.Booster)
def booster_as_part(scope: Scope, source: Any, x: Variable) -> Variable:
    """In a chain, or called by traced code."""
    return scope.parse(SavedBooster(read_model(source.model_to_string(), "the booster"), source), x)


@registry.front_end(lightgbm.LGBMModel)
def estimator(scope: Scope, source: Any) -> Reference:
    layout = layout_of(scope, _booster(source).feature_name())
    return parse_estimator(
        scope, source, framework="LightGBM", package="lightgbm", layout=layout, is_guard=is_rejection
    )


@registry.shape_calculator(lightgbm.LGBMClassifier, lightgbm.LGBMRegressor, lightgbm.LGBMRanker, lightgbm.LGBMModel)
def estimator_shapes(source: Any, x: TensorType | TableType | None) -> dict[str, TensorType]:
    fitted = _booster(source)
    check_feature_count(fitted.num_feature(), x)
    outputs = fitted.num_model_per_iteration()
    if isinstance(source, lightgbm.LGBMClassifier):
        return {"predict_proba": scores_type(max(outputs, 2)), "decision_function": scores_type(outputs)}
    return {"predict": scores_type(outputs)}


@registry.converter(lightgbm.LGBMRegressor, lightgbm.LGBMRanker, lightgbm.LGBMModel, takes="tables")
def regressor(op: Builder, source: Any, x: Table) -> Answers:
    model = _read(source)
    predicted = as_predicted(op, prediction(op, model, raw_score(op, model, x)))
    return Answers(
        predict=predicted,
        leaves=lambda: leaf_numbers(op, model, x),
        contributions=lambda: contributions(op, model, x),
    )


@registry.converter(lightgbm.LGBMClassifier, takes="tables")
def classifier(op: Builder, source: Any, x: Table) -> Answers:
    if callable(source.objective):
        raise UnsupportedError(
            "with a function as its objective it gives no labels: convert its booster_ for the raw scores"
        )
    model = _read(source)
    total = raw_score(op, model, x)
    scores = prediction(op, model, total)
    if model.outputs == 1:
        scores = both_classes(op, scores)
    return Answers(
        predict=lambda: best_label(op, scores, source.classes_),
        predict_proba=scores,
        decision_function=lambda: as_predicted(op, total),
        leaves=lambda: leaf_numbers(op, model, x),
        contributions=lambda: contributions(op, model, x),
    )
