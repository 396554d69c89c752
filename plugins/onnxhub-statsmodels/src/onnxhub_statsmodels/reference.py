"""statsmodels' own answers, for verification."""

from __future__ import annotations

import importlib
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from onnxhub.ir import Array
from onnxhub_statsmodels.formulas.design import Design


def predict_with(results: Any, design: Design | None, *arguments: Any, **options: Any) -> Any:
    """From 0.15, `predict` fails unless the global choice of engine is the one that the result was fitted with."""
    settings = getattr(importlib.import_module("statsmodels.formula"), "options", None)
    if design is None or settings is None:
        return results.predict(*arguments, **options)
    chosen, settings.formula_engine = settings.formula_engine, design.engine
    try:
        return results.predict(*arguments, **options)
    finally:
        settings.formula_engine = chosen


@dataclass(frozen=True)
class Predictor:
    """Gives `results.predict` the rows of verification in the form that it was fitted on."""

    results: Any
    design: Design | None
    constant: int | None
    """The place of a column of ones that the file adds itself."""

    def predict(self, rows: Any) -> Array:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            if self.design is not None:
                return self._with_formula(self.design, rows.to_pandas() if hasattr(rows, "to_pandas") else rows)
            matrix = np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows, np.float64)
            if self.constant is not None:
                matrix = np.insert(matrix, self.constant, 1.0, axis=1)
            return np.asarray(self.results.predict(matrix))

    def _with_formula(self, design: Design, frame: Any) -> Array:
        """The engines tell a categorical column by its type, and patsy also wants the very categories."""
        frame = frame.reset_index(drop=True)
        for name, column in frame.items():
            fitted_as = design.frame[name].dtype
            if isinstance(fitted_as, pd.CategoricalDtype):
                # The file takes the intervals of pd.cut as text.
                intervals = {str(level): level for level in fitted_as.categories if isinstance(level, pd.Interval)}
                values = pd.Series([intervals.get(value, value) for value in column], dtype=object)
                unknown = [value for value in values.dropna().unique() if value not in set(fitted_as.categories)]
                frame[name] = pd.Categorical(values, pd.Index([*fitted_as.categories, *unknown]), fitted_as.ordered)
        return np.asarray(predict_with(self.results, design, frame), np.float64)
