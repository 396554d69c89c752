"""Saved models and Boosters, which have no scikit-learn interface of their own."""

import dataclasses

from onnxhub.ir import Answers, Builder, Table
from onnxhub.ml import Layout, parse_estimator
from onnxhub.plugins import Reference, Scope
from onnxhub_xgboost.converter import chosen_rounds, classification, margin, regression
from onnxhub_xgboost.files import SavedBooster, SavedClassifier
from onnxhub_xgboost.plugin import registry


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
    source = dataclasses.replace(source, rounds=rounds)
    scope.metadata["source"] = f"xgboost {'.'.join(map(str, model.version))}"
    layout = Layout(model.names, model.features)
    return parse_estimator(scope, source, framework="XGBoost", layout=layout, lack=source.lack)


@registry.converter(SavedBooster, SavedClassifier, takes="tables")
def saved_model(op: Builder, source: SavedBooster, x: Table) -> Answers:
    head = classification if isinstance(source, SavedClassifier) else regression
    return head(op, source.model, margin(op, source.model, x, source.rounds))
