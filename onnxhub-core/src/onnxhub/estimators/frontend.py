"""The front end for any model that answers through `predict`, `transform` and their kin."""

from __future__ import annotations

import importlib.metadata
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from onnxhub.errors import OnnxHubError, UnsupportedError, UsageError
from onnxhub.estimators.inputs import InputColumns
from onnxhub.estimators.reference import Oracle
from onnxhub.ir import Answers, Builder, Table, TensorType, Value
from onnxhub.ir.tables import Unread
from onnxhub.ir.types import DType, as_dtype
from onnxhub.plugins import Reference, Scope

_METHODS = {
    "probabilities": ["predict_proba"],
    "scores": ["decision_function", "score_samples"],
    "transformed": ["transform"],
}
_METHODS |= {"label": ["predict"], "prediction": ["predict"]}


@dataclass(frozen=True)
class Layout:
    """What an estimator takes, where `feature_names_in_`, `n_features_in_` and the sample do not tell."""

    names: Sequence[str] | None = None
    """Empty if the model has no names, whatever its `feature_names_in_` says."""
    width: int | None = None
    flat: bool = False
    """One value per row: the input is `X[N]`."""
    apart: bool = False
    """One input for each name, always."""
    tensor: TensorType | None = None
    """The input is this one tensor, and reaches the converter as a Value."""
    native: Callable[[Any], Any] | None = None
    """Turns the frame or array that verification makes into what the model's methods take."""


def parse_estimator(
    scope: Scope,
    model: Any,
    *,
    framework: str = "",
    package: str = "",
    layout: Layout | None = None,
    runnable: Any = None,
    lack: Callable[[], str] = str,
) -> Reference:
    """Declares an estimator's inputs and outputs as the public contract has them, and parses it.

    `package` names the distribution whose version goes into the metadata. `runnable` is the object whose methods
    verification calls, if that is not `model` itself. `lack` says why they cannot be called here, if so.
    """
    layout = layout or Layout()
    oracle = Oracle(scope, model if runnable is None else runnable, layout.native)
    names = layout.names if layout.names is not None else getattr(model, "feature_names_in_", None)
    names = None if names is None else [str(name) for name in names] or None

    def read(op: Builder) -> Table | Value:
        if layout.tensor is not None:
            return op.input(scope.options.inputs[0].name if scope.options.inputs else "X", layout.tensor)
        oracle.columns = columns = _columns(op, scope, model, layout, names)
        return Table([Unread(columns, range(len(columns.names)))], names, oracle.sparse, columns.flat)

    def finish(op: Builder, answers: Any) -> dict[str, Value]:
        outputs = _outputs(op, model, answers, oracle)
        if oracle.columns:
            oracle.columns.settle()
        return outputs

    scope.output("", scope.apply(finish, scope.parse(model, scope.apply(read))))
    if names is not None:
        scope.metadata["feature_names"] = json.dumps(names, ensure_ascii=False)
    if (classes := getattr(model, "classes_", None)) is not None:
        scope.metadata["classes"] = json.dumps(classes, ensure_ascii=False, default=_plain)
    if package:
        scope.metadata["source"] = f"{package} {importlib.metadata.version(package)}"
    absent = (lack() if scope.options.verify else "") or oracle.lack(names is not None)
    framework = framework or type(model).__module__.partition(".")[0].strip("_")
    return Reference(framework, None if absent else oracle.run, absent, oracle.steps, oracle.scores, tabular=True)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _columns(op: Builder, scope: Scope, model: Any, layout: Layout, names: list[str] | None) -> InputColumns:
    specs, sample = scope.options.inputs, scope.sample
    stated = {spec.name: spec for spec in specs}
    whole = specs[0] if len(specs) == 1 and specs[0].name not in (names or ()) else None
    width = len(names) if names else layout.width or (1 if layout.flat else getattr(model, "n_features_in_", None))
    flat = layout.flat or (width is None and sample is not None and sample.flat)
    if width is None:
        last = whole.shape[-1] if whole and whole.shape else len(specs) if len(specs) > 1 else None
        width = last if isinstance(last, int) else sample.width if sample is not None else None
    if width is None:
        raise OnnxHubError("the model does not say how many columns it takes: give --sample, or --inputs X[N,COLUMNS]")
    titles = names or (
        [spec.name for spec in specs] if len(specs) == width and not whole else [f"x{i}" for i in range(width)]
    )
    if unknown := [spec.name for spec in specs if spec is not whole and spec.name not in titles]:
        raise UsageError(f"the model has no column {unknown[0]!r}: it has {', '.join(titles[:20])}")
    for spec in specs:
        wanted = ("N",) if flat else ("N", width if spec is whole else 1)
        if not TensorType(bool, wanted).admits(TensorType(bool, spec.shape)):
            raise UsageError(f"the input {spec.name} must have the shape [{','.join(map(str, wanted))}]")
    dtypes: list[DType | None] = [None] * width if sample is None else sample.dtypes(names, width)
    for position, title in enumerate(titles):
        if dtypes[position] is None and (signed := scope._dtypes.get(title if names else "")):
            dtypes[position] = as_dtype(signed)
    typed = {i: given.dtype for i, title in enumerate(titles) if (given := whole or stated.get(title)) and given.dtype}
    for position, dtype in typed.items():
        dtypes[position] = as_dtype(dtype)
    levels = {} if sample is None else {name: values for name, values in sample.categories.items() if name in titles}
    apart = layout.apart or bool(specs and not whole) or bool(levels)
    rows = next((spec.shape[0] for spec in specs if spec.shape and spec.shape[0] is not None), "N")
    return InputColumns(
        op, titles, dtypes, bool(names), apart, whole.name if whole else "X", flat, rows, frozenset(typed), levels
    )


def _outputs(op: Builder, model: Any, answers: Any, oracle: Oracle) -> dict[str, Value]:
    if not isinstance(answers, Answers):
        answers = Answers(**{"predict" if hasattr(model, "predict") else "transform": answers})
    outputs = {}
    for name in op.options.outputs or _default_outputs(model):
        method = next((m for m in _METHODS.get(name, [name]) if hasattr(model, m)), None)
        if method is None or method not in answers:
            offered = [m for m in answers.methods if hasattr(model, m)]
            lack = f"has no {name}" if method is None else f"has a {method} that no converter covers"
            raise UnsupportedError(f"the model {lack}: with --outputs choose from {', '.join(offered)}")
        results = answers[method] if isinstance(answers[method], list | tuple) else None
        for index, result in enumerate(results or [answers[method]]):
            title = name if results is None else f"{name}_{index}"
            x = result if isinstance(result, Value) else Table.of(result).tensor()
            outputs[title] = x.refine(("N", *[None] * (x.rank - 1))) if x.shape else x
            oracle.methods[title] = (method, None if results is None else index)
    by_method = {method: title for title, (method, index) in oracle.methods.items() if index is None}
    scores = by_method.get("predict_proba") or by_method.get("decision_function")
    if scores and "predict" in by_method and (_classifies(model) or outputs[by_method["predict"]].dtype.kind != "f"):
        oracle.scores[by_method["predict"]] = scores
    return outputs


def _classifies(model: Any) -> bool:
    return getattr(model, "classes_", None) is not None


def _default_outputs(model: Any) -> list[str]:
    if not hasattr(model, "predict"):
        return ["transformed" if hasattr(model, "transform") else "scores"]
    scores = ["probabilities"] if hasattr(model, "predict_proba") else ["scores"] * hasattr(model, "decision_function")
    return ["label" if _classifies(model) else "prediction", *scores]
