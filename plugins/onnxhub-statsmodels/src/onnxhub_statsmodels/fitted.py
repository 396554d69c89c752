"""A fitted result, as much of it as `predict` uses."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from onnxhub import UnsupportedError
from onnxhub.ir import Table, Value
from onnxhub.ml import linear
from onnxhub_statsmodels.formulas.design import Design, linear_predictor
from onnxhub_statsmodels.models import Head, read_head
from onnxhub_statsmodels.parts import class_of, name_of


@dataclass(frozen=True)
class Fitted:
    name: str
    """That of the model's class."""
    head: Head
    design: Design | None
    names: list[str] | None
    """Those of the design matrix's columns, if it was a frame."""
    has_offset: bool
    """Whether it was fitted with an offset or an exposure."""

    def linear_predictor(self, x: Table, *, transform: bool = True) -> Value:
        """`[N, k]`. Without a formula, `predict` goes by the columns' order and not by their names."""
        if self.design is not None and transform:
            return linear_predictor(x.op, self.design, x, self.head.weights)
        return linear(x.op, x, self.head.weights, dtype=np.float64)

    def answer(self, linear_predictor: Value, which: str | None = None) -> Value:
        """What `predict` gives."""
        answers = self.head.answers
        if which is not None and which not in answers:
            raise UnsupportedError(f"which={which!r} of {self.name} has no converter, only {', '.join(answers)}")
        result = answers[which or next(iter(answers))](linear_predictor)
        return result if self.head.is_matrix else result.op.Squeeze(result, [1])


def engine(name: str) -> ModuleType:
    """The module that reads patsy's or formulaic's formulas. Only that engine is imported."""
    return importlib.import_module(f"onnxhub_statsmodels.formulas.{name}_designs")


def read_fitted(results: Any, spec: object = None) -> Fitted:
    """`spec` is the engine's description of the formula, where the model does not hold it."""
    model = results.model
    head = read_head(model, results.params)
    class_of(results)  # refuses a subclass that predicts by itself
    design = None
    if hasattr(model, "formula"):
        spec = spec or _spec_of(model)
        if getattr(model.data, "frame", None) is None:
            raise UnsupportedError("its model.data.frame, which tells the formula's columns, has been removed")
        design = engine(type(spec).__module__.partition(".")[0]).read_design(spec, training_frame(model))
    has_offset = any(getattr(model, name, None) is not None for name in ("offset", "exposure"))
    return Fitted(name_of(model), head, design, column_names(model), has_offset)


def training_frame(model: Any) -> Any:
    """A formula's data may also be a dict of columns, or a frame of Polars."""
    frame = model.data.frame
    return frame.to_pandas() if hasattr(frame, "to_pandas") else pd.DataFrame(frame)


def column_names(model: Any) -> list[str] | None:
    matrix = getattr(model.data, "orig_exog", None)
    if not hasattr(matrix, "iloc"):
        return None
    names = list(pd.DataFrame(matrix).columns)
    are_usable = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return names if are_usable else None


def _spec_of(model: Any) -> object:
    """Before 0.15 it was always patsy's, and had another name."""
    for key in ("model_spec", "design_info"):
        for holder in (model, model.data):
            if (spec := getattr(holder, key, None)) is not None:
                return spec
    raise UnsupportedError("it has a formula, and no longer holds what was learnt for it")
