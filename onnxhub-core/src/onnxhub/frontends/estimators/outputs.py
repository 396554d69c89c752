"""An estimator's outputs: their names, and the methods that they stand for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from onnxhub.errors import UnsupportedError
from onnxhub.ir import ESTIMATOR_METHODS, Answers, Table, Value

CONTRIBUTIONS = "contributions"
_EXTRAS = {"std": "std", "leaves": "leaves", "apply": "leaves", CONTRIBUTIONS: CONTRIBUTIONS}
"""Answers that each framework gives in its own way. A model has one if its converter offers it."""


class Output(NamedTuple):
    value: Value
    method: str
    place: int | str | None
    """If the method returns a list, as it does for several targets, or a dict: the place in that."""


def build_outputs(model: object, answers: Answers, names: Sequence[str]) -> dict[str, Output]:
    """Builds the outputs that the user has named, or else the usual ones."""
    outputs = {}
    for name in names or _default_names(model):
        method = _method_for(name, model, answers)
        result = answers[method]
        if isinstance(result, list | tuple):
            for place, part in enumerate(result):
                outputs[f"{name}_{place}"] = Output(_as_rows(part), method, place)
        else:
            outputs[name] = Output(_as_rows(result), method, None)
    return outputs


def scores_of_labels(model: object, outputs: Mapping[str, Output]) -> dict[str, str]:
    """For the output that is a label: the output that holds its scores."""
    names = {output.method: name for name, output in outputs.items() if output.place is None}
    label = names.get("predict")
    scores = names.get("predict_proba") or names.get("decision_function")
    if label and scores and (_classifies(model) or outputs[label].value.dtype.kind != "f"):
        return {label: scores}
    return {}


def _classifies(model: object) -> bool:
    """Some regressors have an empty list of classes."""
    classes = getattr(model, "classes_", None)
    return classes is not None and len(classes) > 0


def _default_names(model: object) -> list[str]:
    if not hasattr(model, "predict"):
        return ["transformed"] if hasattr(model, "transform") else ["scores"]
    names = ["label"] if _classifies(model) else ["prediction"]
    if hasattr(model, "predict_proba"):
        names.append("probabilities")
    elif hasattr(model, "decision_function"):
        names.append("scores")
    return names


def _method_for(name: str, model: object, answers: Answers) -> str:
    if name in _EXTRAS and _EXTRAS[name] in answers:
        return _EXTRAS[name]
    # A name that stands for no method is that of a method.
    candidates = [method for method, outputs in ESTIMATOR_METHODS.items() if name in outputs] or [name]
    method = next((method for method in candidates if hasattr(model, method)), None)
    if method is not None and method in answers:
        return method
    lack = f"has no {name}" if method is None else f"has a {method} that no converter covers"
    offered = [method for method in answers.methods if hasattr(model, method) or method in _EXTRAS]
    raise UnsupportedError(f"the model {lack}: with --outputs choose from {', '.join(offered)}")


def _as_rows(result: Value | Table) -> Value:
    """One tensor, whose first axis counts the rows."""
    x = result if isinstance(result, Value) else Table.of(result).tensor()
    if not x.shape:
        return x
    return x.refine(("N", *[None] * (x.rank - 1)))
