"""Saved models and Boosters, which have no scikit-learn interface of their own."""

import dataclasses
import functools
from typing import Any

from onnxhub.ir import Answers, Builder, Table, TableType, TensorType
from onnxhub.ml import Layout, is_rejection, parse_estimator
from onnxhub.plugins import Reference, Scope
from onnxhub.verify import source_model
from onnxhub_xgboost.converter import (
    DMATRIX_REJECTS_INFINITY,
    answer_types,
    chosen_rounds,
    classification,
    margin,
    regression,
    reject_infinities,
    with_extras,
)
from onnxhub_xgboost.files import SavedBooster, SavedClassifier, StoredBooster
from onnxhub_xgboost.model import Model
from onnxhub_xgboost.plugin import registry
from onnxhub_xgboost.standalone import open_booster


@registry.front_end(SavedBooster)
def saved(scope: Scope, source: SavedBooster) -> Reference:
    model = source.model
    rounds, total = chosen_rounds(model, scope.options, stops_early=model.estimator is not None), len(model.rounds) - 1
    if (
        model.best_iteration is not None
        and model.best_iteration + 1 < total
        and "iterations" not in scope.options.plugin
    ):
        scope.notices.append(
            f"best_iteration is {model.best_iteration}, and the file uses {rounds} of {total} rounds, as "
            f"{'the estimator' if model.estimator else 'Booster.predict'} does: choose with --iterations best or all"
        )
    scope.saved_with("xgboost", model.release)
    trees_of_one_class = model.rounds[rounds] // len(model.intercept)
    elsewhere = source_model(scope, open_booster, float(model.missing), rounds, trees_of_one_class)
    source = dataclasses.replace(source, rounds=rounds, elsewhere=elsewhere)
    scope.metadata["source"] = f"xgboost {model.release}"
    is_guard = functools.partial(_is_guard, model)
    layout = Layout(model.names, model.features)
    return parse_estimator(
        scope, source, framework="XGBoost", layout=layout, runnable=source, lack=source.lack, is_guard=is_guard
    )


@registry.front_end(StoredBooster)
def pickled(scope: Scope, source: StoredBooster) -> Reference:
    return saved(scope, SavedBooster(source.model, source))


@registry.shape_calculator(SavedBooster, SavedClassifier)
def saved_shapes(source: SavedBooster, x: TensorType | TableType | None) -> dict[str, TensorType]:
    return answer_types(source.model, x, classifies=isinstance(source, SavedClassifier))


@registry.converter(SavedBooster, SavedClassifier, takes="tables")
def saved_model(op: Builder, source: SavedBooster, x: Table) -> Answers:
    model = source.model
    margins = margin(op, model, x, source.rounds, model.missing)
    if isinstance(source, SavedClassifier):
        answers = classification(op, model, margins, model.labels)
    else:
        answers = regression(op, model, margins)
    answers = with_extras(answers, model, x, source.rounds, model.missing)

    def through_a_dmatrix(method: str) -> Any:
        if _takes_no_infinity(model):
            reject_infinities(x, model.missing)
        return answers[method]

    methods = {method: functools.partial(through_a_dmatrix, method) for method in answers.methods}
    return Answers(**methods, inplace_predict=lambda: answers["predict"])


def _takes_no_infinity(model: Model) -> bool:
    return model.version >= DMATRIX_REJECTS_INFINITY and (model.estimator is None or model.weights is not None)


def _is_guard(model: Model, error: Exception) -> bool:
    """Every file is compared through the installed release's DMatrix, which may be stricter than its own source."""
    return is_rejection(error) and (_takes_no_infinity(model) or "contains `inf`" not in str(error))
