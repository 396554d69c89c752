"""Pipelines, unions of features, and wrappers that answer as one inner estimator does."""

import functools
import importlib
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn import compose, linear_model, model_selection, pipeline, semi_supervised
from sklearn.model_selection import _search_successive_halving as halving

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Builder, Table, Value, Variable
from onnxhub.ml import map_entries
from onnxhub.plugins import Scope
from onnxhub_sklearn.estimators import RELEASE, joins, parses, table_of
from onnxhub_sklearn.maths.rows import as_column, as_vector

_FROZEN = importlib.import_module("sklearn.frozen").FrozenEstimator if RELEASE >= (1, 6) else None
_INNER = {
    model_selection.GridSearchCV: "best_estimator_",
    model_selection.RandomizedSearchCV: "best_estimator_",
    halving.HalvingGridSearchCV: "best_estimator_",
    halving.HalvingRandomSearchCV: "best_estimator_",
    linear_model.RANSACRegressor: "estimator_",
    semi_supervised.SelfTrainingClassifier: "estimator_" if RELEASE >= (1, 6) else "base_estimator_",
    _FROZEN: "estimator",
}


def working_steps(model: Any) -> list[tuple[str, Any]]:
    """A pipeline's steps, less those that do nothing once it is fitted."""
    present = [(name, step) for name, step in model.steps if step is not None and not isinstance(step, str)]
    return [(name, step) for name, step in present if not hasattr(step, "fit_resample")]


@parses(pipeline.Pipeline, "imblearn.pipeline.Pipeline")
def parse_pipeline(scope: Scope, model: Any, x: Variable) -> Variable:
    steps = working_steps(model)
    if scope.attributes.get("inverse"):
        for name, step in reversed(steps):
            x = inverse_of(scope, step, x, name)
        return scope.apply(lambda op, rows: Answers(inverse_transform=rows), x)
    for (name, step), (_, following) in itertools.pairwise([*steps, ("", None)]):
        transforms = step is not model.steps[-1][1] or scope.attributes.get("transforms", False)
        x = scope.parse(step, x, name=name, transforms=transforms, following=following)
    return x


def inverse_of(scope: Scope, step: Any, x: Variable, name: str) -> Variable:
    return scope.apply(
        lambda op, answers: answers.table("inverse_transform"), scope.parse(step, x, name=name, inverse=True)
    )


@parses(*_INNER)
def parse_wrapper(scope: Scope, model: Any, x: Variable) -> Variable:
    attribute = next(name for kind, name in _INNER.items() if kind and isinstance(model, kind))
    if not hasattr(model, attribute):
        raise UnsupportedError("it was fitted with refit=False, so it holds no model: fit it with refit=True")
    inner: Variable = scope.parse(getattr(model, attribute), x, **scope.attributes)
    return inner


def _working_columns(model: Any) -> list[tuple[str, Any, Any]]:
    places = model._transformer_to_input_indices
    return [(name, step, key) for name, step, key in model.transformers_ if places[name] and not _is(step, "drop")]


def _is(step: Any, word: str) -> bool:
    return isinstance(step, str) and step == word


def _branch(scope: Scope, step: Any, x: Variable, name: str) -> Variable:
    return x if _is(step, "passthrough") else scope.parse(step, x, name=name, transforms=True)


@parses(compose.ColumnTransformer)
def parse_columns(scope: Scope, model: Any, x: Variable) -> Variable:
    branches = [
        _branch(scope, step, scope.apply(functools.partial(_pick, model, name, key), x), name)
        for name, step, key in _working_columns(model)
    ]
    return scope.add(model, *branches)


def _pick(model: Any, name: str, key: Any, op: Builder, x: Any) -> Table:
    table, keys = table_of(x), [int(place) for place in model._transformer_to_input_indices[name]]
    by_name = table.names is not None and any(map(_holds_names, model._columns))
    picked = table.select([str(model.feature_names_in_[place]) for place in keys] if by_name else keys)
    return picked.replace(flat=np.isscalar(key))


def _holds_names(key: Any) -> bool:
    return any(isinstance(item, str) for item in ([key.start, key.stop] if isinstance(key, slice) else np.ravel(key)))


@joins(compose.ColumnTransformer)
def columns(op: Builder, model: Any, *branches: Any) -> Table:
    names = [name for name, _, _ in _working_columns(model)]
    return _weighted(names, branches, model.transformer_weights).replace(sparse=model.sparse_output_)


@parses(pipeline.FeatureUnion)
def parse_union(scope: Scope, model: Any, x: Variable) -> Variable:
    return scope.add(
        model, *(_branch(scope, step, x, name) for name, step in model.transformer_list if not _is(step, "drop"))
    )


@joins(pipeline.FeatureUnion)
def union(op: Builder, model: Any, *branches: Any) -> Table:
    return _weighted(
        [name for name, step in model.transformer_list if not _is(step, "drop")], branches, model.transformer_weights
    )


def _weighted(names: Sequence[str], branches: Sequence[Any], weights: Mapping[str, float] | None) -> Table:
    tables = []
    for name, table in zip(names, map(table_of, branches), strict=True):
        weight = (weights or {}).get(name)
        tables.append(table if weight is None else map_entries(table, lambda values, _, w=weight: values * w))  # type: ignore[misc]
    return Table.concat(tables).replace(names=None)


@parses(compose.TransformedTargetRegressor)
def parse_transformed_target(scope: Scope, model: Any, x: Variable) -> Variable:
    inner = scope.parse(model.regressor_, x, name="regressor")
    predicted = scope.apply(lambda op, answers: as_column(answers.value("predict")), inner)
    return scope.add(model, inverse_of(scope, model.transformer_, predicted, "transformer"))


@joins(compose.TransformedTargetRegressor)
def transformed_target(op: Builder, model: Any, restored: Table) -> Value:
    return as_vector(restored.tensor()) if model._training_dim == 1 else restored.tensor()
