"""What traced code may call of statsmodels."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from onnxhub import UnsupportedError
from onnxhub.ir import Table, Value
from onnxhub.trace import on_table
from onnxhub_statsmodels.fitted import Fitted
from onnxhub_statsmodels.front_end import fitted_of
from onnxhub_statsmodels.plugin import registry


@registry.rule("statsmodels.base.model.Results.predict", "onnxhub_statsmodels.saved.SavedResults.predict")
def predict(
    results: Any, exog: Any, transform: bool = True, *, which: Any = None, offset: Any = None, exposure: Any = None
) -> Any:
    fitted = fitted_of(results)
    for name, given in (("which", which), ("offset", offset), ("exposure", exposure)):
        if given is not None and name not in fitted.head.arguments:
            raise UnsupportedError(f"the argument {name} of this {fitted.name}'s predict has no converter")
    has_formula = transform and fitted.design is not None
    if has_formula and isinstance(exog, dict):
        is_one_row = all(np.ndim(value) == 0 for value in exog.values())
        exog = pd.DataFrame([exog] if is_one_row else exog)
    elif isinstance(exog, list) and not isinstance(exog[0], list):
        exog = [exog]

    scores = on_table(functools.partial(_linear_predictor, fitted, transform), exog)
    if offset is not None:
        scores = scores + np.asarray(offset).reshape(-1, 1)
    if exposure is not None:
        scores = scores + np.log(np.asarray(exposure)).reshape(-1, 1)
    answer = on_table(functools.partial(_answer, fitted, which), scores)
    if not isinstance(exog, pd.DataFrame | pd.Series):
        return answer
    if fitted.head.is_matrix:
        return pd.DataFrame(answer, index=exog.index)
    return pd.Series(answer, index=exog.index)


def _linear_predictor(fitted: Fitted, transform: bool, x: Table) -> Value:
    return fitted.linear_predictor(x, transform=transform)


def _answer(fitted: Fitted, which: str | None, scores: Table) -> Value:
    return fitted.answer(scores.matrix(np.float64), which)


@registry.rule("statsmodels.tools.tools.add_constant")
def add_constant(data: Any, prepend: bool = True, has_constant: str = "skip") -> Any:
    if has_constant != "add":
        raise UnsupportedError(
            'add_constant adds nothing if a column is constant in the batch, as in one row: pass has_constant="add"'
        )
    if isinstance(data, pd.Series):
        data = data.to_frame()
    if isinstance(data, pd.DataFrame):
        names = list(data.columns)
        return data.assign(const=1.0)[["const", *names] if prepend else [*names, "const"]]
    data = np.asarray(data)
    ones = np.ones(len(data))
    return np.column_stack([ones, data] if prepend else [data, ones])
