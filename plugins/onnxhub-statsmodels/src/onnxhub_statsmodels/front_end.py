"""A result as a whole model. The file gives `results.predict(rows)`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub import OnnxHubError
from onnxhub.ir import Builder, Table, Value
from onnxhub.ml import Layout, is_rejection, parse_estimator
from onnxhub.plugins import Reference, Scope
from onnxhub_statsmodels.fitted import Fitted, read_fitted
from onnxhub_statsmodels.plugin import registry
from onnxhub_statsmodels.reference import Predictor
from onnxhub_statsmodels.saved import STATSMODELS, SavedResults

_CONSTANT = "const"
"""What `add_constant` calls its column."""


@dataclass(frozen=True)
class Results(Predictor):
    fitted: Fitted


def fitted_of(results: Any) -> Fitted:
    if isinstance(results, SavedResults):
        return results.fitted
    return read_fitted(getattr(results, "_results", results))


@registry.front_end("statsmodels.base.wrapper.ResultsWrapper", "statsmodels.base.model.Results", SavedResults)
def whole_results(scope: Scope, results: Any) -> Reference:
    if isinstance(results, SavedResults):
        results.admit(scope.options.imports)
    fitted = fitted_of(results)
    if fitted.has_offset:
        scope.notices.append(
            "it was fitted with an offset or exposure, which predict(rows) leaves out, and so does the file: "
            "to add one, convert a function that passes it to predict"
        )
    constant = None
    if fitted.design is not None:
        layout = Layout(fitted.design.columns, apart=True)
        if not layout.names:
            raise OnnxHubError("its formula reads no column of its data: name the columns as they are, as in y ~ x")
    elif fitted.names is None:
        layout = Layout((), len(fitted.head.weights))
    else:
        names = list(fitted.names)
        if _lacks_constant(scope, names):
            constant = names.index(_CONSTANT)
            names.remove(_CONSTANT)
            scope.notices.append(f"the sample has no column {_CONSTANT}, so the file adds it")
        layout = Layout(names)
    estimator = Results(results, fitted.design, constant, fitted)
    return parse_estimator(
        scope,
        estimator,
        framework="statsmodels",
        layout=layout,
        runnable=estimator,
        lack=STATSMODELS.why_absent,
        is_guard=is_rejection,
    )


def _lacks_constant(scope: Scope, names: list[str]) -> bool:
    """Whether the sample has the columns from before `add_constant`."""
    if scope.sample is None or _CONSTANT not in names or len(names) < 2:
        return False
    return set(names) - set(scope.sample.arrays) == {_CONSTANT}


@registry.front_end("statsmodels.base.model.Model")
def unfitted(scope: Scope, model: Any) -> Reference:
    raise OnnxHubError(f"this {type(model).__name__} is not fitted: convert the result that its fit() returns")


@registry.converter(Results, takes="tables")
def prediction(op: Builder, source: Results, x: Table) -> Value:
    if source.constant is not None:
        matrix = x.matrix(np.float64)
        ones = op.full([op.size(matrix, 0), 1], 1, np.float64)
        x = Table([op.Concat(matrix[:, : source.constant], ones, matrix[:, source.constant :], axis=1)])
    return source.fitted.answer(source.fitted.linear_predictor(x))
