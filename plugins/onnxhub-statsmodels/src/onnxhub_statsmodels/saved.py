"""A result from a pickle. It converts with no statsmodels, and answers through statsmodels where that is installed."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ml import BoosterLibrary
from onnxhub.plugins import import_file
from onnxhub_statsmodels.fitted import Fitted, column_names, engine, read_fitted, training_frame
from onnxhub_statsmodels.formulas.allow_list import MODULES, MOST_CHARACTERS, AllowList
from onnxhub_statsmodels.links import DISTRIBUTIONS
from onnxhub_statsmodels.models import MODELS, read_head
from onnxhub_statsmodels.parts import SavedPart
from onnxhub_statsmodels.reference import predict_with

STATSMODELS = BoosterLibrary("statsmodels", "statsmodels", trial="")

_ROUNDING = 1e-9
_EVALUATED = ("formula", "model_spec", "design_info")
"""statsmodels would evaluate a text under these names, so only what has passed the allow-list is put there."""
_CLASS_MODULES = {dotted.rpartition(".")[0] for dotted in MODELS}
_CLASS_MODULES |= {"statsmodels.genmod.families.family", "statsmodels.genmod.families.links"}


class SavedResults:
    def __setstate__(self, state: dict[str, Any]) -> None:
        self._results = state["results"]
        self._title = str(state["title"])
        self._own_names: dict[str, Any] = {}

    def admit(self, files: Sequence[Path]) -> None:
        """Lets the formula use the functions and constants that the user's own files define."""
        for module in map(import_file, files):
            for name, value in vars(module).items():
                is_own = inspect.isfunction(value) and value.__module__ == module.__name__
                if not name.startswith("__") and (is_own or isinstance(value, np.ufunc | int | float | str | list)):
                    self._own_names[name] = value

    @functools.cached_property
    def fitted(self) -> Fitted:
        with STATSMODELS.reading(self._title), np.errstate(all="ignore"):
            model = self._results.model
            try:
                read_head(model, self._results.params)  # so that an unknown model is refused before its formula is read
                return read_fitted(self._results, self._learnt_formula() if model.has_formula else None)
            except ArithmeticError as error:
                raise ValueError(str(error)) from error

    def predict(self, exog: Any, transform: bool = True, **options: Any) -> Any:
        """statsmodels' own. A column must be there, or its name, such as `open`, would mean Python's function."""
        design = self.fitted.design
        if design and transform and (lacking := [name for name in design.columns if name not in exog]):
            raise KeyError(f"the formula reads the column {lacking[0]!r}, which the data lacks")
        return predict_with(self._restored, design, exog, transform, **options)

    def _learnt_formula(self) -> object:
        """statsmodels saves no more than the text, and learns it from the training frame again. So do we."""
        model = self._results.model
        formula = getattr(model, "formula", None)
        if not isinstance(formula, str) or len(formula) > MOST_CHARACTERS:
            raise UnsupportedError(f"its formula is no text of up to {MOST_CHARACTERS:,} characters, the limit")
        # The pickle names its engine only if no row was dropped.
        first, second = ("formulaic", "patsy") if model.data.by_formulaic else ("patsy", "formulaic")
        try:
            return self._learnt_by(first, formula)
        except UnsupportedError as error:
            with contextlib.suppress(UnsupportedError):
                return self._learnt_by(second, formula)
            raise error from None

    def _learnt_by(self, engine_name: str, formula: str) -> object:
        """The engine's description, if that gives the saved design matrix again."""
        model = self._results.model
        frame, saved, names = training_frame(model), model.data.orig_exog, column_names(model)
        kept = np.ones(len(frame), bool)
        kept[list(getattr(model.data, "missing_row_idx", ()))] = False
        allowed = AllowList(set(frame.columns), self._own_names)
        fit_again = engine(engine_name).fit_again
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                spec, matrix = fit_again(formula, frame, kept, names or (), MODULES | self._own_names, allowed)
        except UnsupportedError:
            raise
        except Exception as error:
            cause = " ".join(str(error).split())[:300]
            raise UnsupportedError(
                f"its formula fails on its own training rows ({cause}): convert it in Python"
            ) from error
        is_same_shape = list(matrix.columns) == names and matrix.shape == saved.shape
        if not is_same_shape or not np.allclose(matrix.to_numpy(float), saved.to_numpy(float), _ROUNDING, _ROUNDING):
            raise UnsupportedError(
                "its formula no longer gives the matrix that it was fitted on, as when the frame was changed after "
                "fit(), or a name meant something else: convert the result in the session that fitted it"
            )
        return spec

    @functools.cached_property
    def _restored(self) -> Any:
        """Real objects with the saved attributes. No `__setstate__` runs."""
        if absent := STATSMODELS.why_absent():
            raise UnsupportedError(absent)
        results = object.__new__(importlib.import_module("statsmodels.base.model").Results)
        results.params, results.model = self._results.params, _restored(self._results.model)
        if design := self.fitted.design:
            results.model.formula = self._results.model.formula
            results.model.data.model_spec = results.model.data.design_info = design.spec
        return results


def _restored(part: Any) -> Any:
    """A part of any other class, such as the model's data, stays plain attributes."""
    if not isinstance(part, SavedPart):
        return part
    module, _, name = part.saved_class.rpartition(".")
    if module.startswith("scipy.stats.") and name.removesuffix("_gen") in DISTRIBUTIONS:
        return getattr(importlib.import_module("scipy.stats"), name.removesuffix("_gen"))
    kind = getattr(importlib.import_module(module), name, None) if module in _CLASS_MODULES else SavedPart
    if not isinstance(kind, type) or kind.__module__ not in (module, SavedPart.__module__):
        raise UnsupportedError(f"the installed statsmodels has no {name}: install the release that saved the result")
    restored: object = object.__new__(kind)
    vars(restored).update({key: _restored(value) for key, value in vars(part).items() if key not in _EVALUATED})
    return restored
