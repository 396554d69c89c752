"""Puts plain data in the place of a pickle's results. Restoring the real ones would evaluate their formula."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxhub import OnnxHubError
from onnxhub.plugins import Pickled, Record
from onnxhub_statsmodels.models import MODELS, no_converter

_RESULT_MODULES = {dotted.rpartition(".")[0] for dotted in MODELS} | {"statsmodels.base.elastic_net"}
_PARTS = ("model", "data", "family", "_link", "dbn", "distr", "model_main", "model_infl", "model1", "model2")
"""The attributes that lead to objects which `predict` uses."""
_FRAMES = ("params", "frame", "orig_exog", "missing_row_idx")
_PLAIN = (str, int, float, np.generic, type(None))
_MOST_DEPTH = 5


def replace_results(pickled: Pickled) -> None:
    for record in pickled.records("statsmodels"):
        is_results = record.name.isidentifier() and record.name.endswith(("Results", "ResultsWrapper"))
        if record.kind != "instance" or pickled.find(record) is not None:  # the user trusts statsmodels
            continue
        if is_results and record.module in _RESULT_MODULES and not record.args and not record.keywords:
            results = _state(record, pickled).get("_results", record)
            state = {"results": _part(results, pickled, 0), "title": str(pickled.path)}
            record.replace(Record("onnxhub_statsmodels.saved", "SavedResults", state=state))
        elif record is pickled.root and is_results:
            raise no_converter(record.name.removesuffix("Wrapper"))
        elif record is pickled.root:
            raise OnnxHubError(f"{pickled.path} holds a {record.name}, and no result: save what fit() returns")


def _state(record: object, pickled: Pickled) -> dict[str, Any]:
    state = (record.state or {}) if isinstance(record, Record) else None
    if not isinstance(state, dict):
        raise OnnxHubError(f"{pickled.path} is a damaged statsmodels result: save it again")
    return state


def _part(record: Any, pickled: Pickled, depth: int) -> Record:
    """An object's numbers and texts, and the parts and frames that are named above. All else is dropped."""
    # Core has left out SciPy's distributions, whose names are all that we need.
    state = {} if getattr(record, "replaced", False) and record.module.startswith("scipy.") else _state(record, pickled)
    kept = {key: value for key, value in state.items() if isinstance(value, _PLAIN) or _is_numbers(value)}
    kept |= {key: _frame(state[key]) for key in _FRAMES if key in state}
    if depth < _MOST_DEPTH:
        kept |= {key: _part(state[key], pickled, depth + 1) for key in _PARTS if isinstance(state.get(key), Record)}
    kept["saved_class"] = record.dotted
    kept["has_formula"] = "formula" in state
    kept["by_formulaic"] = any(_is_model_matrix(state.get(key)) for key in ("orig_endog", "orig_exog"))
    return Record("onnxhub_statsmodels.parts", "SavedPart", state=kept)


def _is_numbers(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype != object


def _is_model_matrix(value: object) -> bool:
    return isinstance(value, Record) and value.dotted == "formulaic.model_matrix.ModelMatrix"


def _frame(value: Any) -> object:
    """formulaic wraps its frames."""
    return value.args[0] if _is_model_matrix(value) and value.args else value
