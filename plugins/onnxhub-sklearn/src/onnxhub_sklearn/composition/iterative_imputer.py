"""An imputer that predicts each column from the others, round after round."""

import functools
from typing import Any

import numpy as np
from sklearn.impute._iterative import IterativeImputer

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Builder, Table, Value, Variable
from onnxhub.ml import is_missing_value
from onnxhub.plugins import Scope
from onnxhub_sklearn.estimators import joins, parses, table_of
from onnxhub_sklearn.maths.rows import as_column, clip
from onnxhub_sklearn.preprocessing.imputers import allow_gaps, gaps_in, simple_imputer, with_indicator


@parses(IterativeImputer, limit="not `sample_posterior=True`, which answers at random")
def parse_iterative_imputer(scope: Scope, model: Any, x: Variable) -> Variable:
    if model.sample_posterior:
        raise UnsupportedError("with sample_posterior=True it answers at random")
    filled, gaps = scope.apply(functools.partial(_start, model), x, outputs=2)
    for index, (column, others, estimator) in enumerate(model.imputation_sequence_):
        known = scope.apply(lambda op, rows, others=others: rows[:, others], filled)
        estimate = scope.parse(estimator, known, name=str(index), finite=True)
        filled = scope.apply(functools.partial(_update, model, column), filled, gaps, estimate)
    return scope.add(model, x, filled)


def _start(model: Any, op: Builder, x: Any) -> list[Value]:
    allow_gaps(model, table_of(x))
    table = Table.of(table_of(x).matrix())
    table.require_finite(allow_nan=is_missing_value(model.missing_values))
    filled = simple_imputer(op, model.initial_imputer_, table).matrix()
    gaps = gaps_in(op, table.matrix(), model.missing_values)
    empty = getattr(model, "_is_empty_feature", np.isnan(model.initial_imputer_.statistics_.astype(float)))
    if model.keep_empty_features:
        return [filled, gaps & ~empty]
    kept = np.flatnonzero(~empty)
    return [filled if filled.dims[1] == len(kept) else filled[:, kept], gaps[:, kept]]


def _update(model: Any, column: int, op: Builder, filled: Value, gaps: Value, estimate: Answers) -> Value:
    value = clip(
        as_column(estimate.value("predict")).astype(filled.dtype), model._min_value[column], model._max_value[column]
    )
    return op.Where(gaps & (np.arange(Table.of(filled).width) == column), value, filled)


@joins(IterativeImputer)
def iterative_imputer(op: Builder, model: Any, x: Any, filled: Value) -> Table:
    return with_indicator(op, model, table_of(x), Table([filled]))
