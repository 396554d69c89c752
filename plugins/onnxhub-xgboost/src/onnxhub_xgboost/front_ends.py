"""Saved models and Boosters, which have no scikit-learn interface of their own."""

import dataclasses

from onnxhub.ir import Answers, Builder, Table, TableType, TensorType
from onnxhub.ml import Layout, parse_estimator
from onnxhub.plugins import Reference, Scope
from onnxhub.verify import source_model
from onnxhub_xgboost.converter import answer_types, chosen_rounds, classification, margin, regression, with_leaves
from onnxhub_xgboost.files import SavedBooster, SavedClassifier, StoredBooster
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
    layout = Layout(model.names, model.features)
    return parse_estimator(scope, source, framework="XGBoost", layout=layout, runnable=source, lack=source.lack)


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
    return with_leaves(answers, model, x, source.rounds, model.missing)
