"""Feature selection."""

import functools
from typing import Any

from sklearn import feature_selection as selection

from onnxhub.ir import Answers, Builder, Table, Variable
from onnxhub.plugins import Scope
from onnxhub_sklearn.checks import check_input
from onnxhub_sklearn.estimators import converts, joins, parses, passed_on, passes_frames_unchecked, table_of


@converts(
    selection.GenericUnivariateSelect,
    selection.SelectFdr,
    selection.SelectFpr,
    selection.SelectFromModel,
    selection.SelectFwe,
    selection.SelectKBest,
    selection.SelectPercentile,
    selection.SequentialFeatureSelector,
    selection.VarianceThreshold,
)
def selector(op: Builder, model: Any, x: Table) -> Table:
    return x.select(model.get_support(indices=True).tolist()).replace(names=None)


@parses(selection.RFE, selection.RFECV)
def parse_elimination(scope: Scope, model: Any, x: Variable) -> Variable:
    chosen = scope.apply(functools.partial(_chosen, model), x)
    if scope.attributes.get("transforms") or not hasattr(model, "predict"):
        return scope.add(model, chosen)
    return scope.add(model, chosen, scope.parse(model.estimator_, chosen, name="estimator"))


def _chosen(model: Any, op: Builder, rows: Any) -> Table:
    x = table_of(rows)
    if not passes_frames_unchecked(model, x):
        check_input(selection.RFE, model, "transform", x)
    return selector(op, model, x)


@joins(selection.RFE, selection.RFECV)
def elimination(op: Builder, model: Any, chosen: Table, inner: Answers | None = None) -> Answers:
    return passed_on(inner or Answers(), transform=chosen)
