"""The plugins' half of a conversion: load, parse, calculate shapes and convert."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from onnxhub.context import ConversionContext
from onnxhub.data.samples import Sample, listed
from onnxhub.errors import OnnxHubError, UnsupportedError, UsageError, listing
from onnxhub.ir import Builder, Table, TensorType, Topology, Value, Variable
from onnxhub.ir.answers import MAIN_METHODS
from onnxhub.ir.evaluation import Blocked, evaluate
from onnxhub.ir.guards import set_outputs
from onnxhub.ir.types import type_of
from onnxhub.loading.models import load
from onnxhub.ml import parse_estimator
from onnxhub.options import Options
from onnxhub.plugins import Reference, Scope, import_file
from onnxhub.plugins.claims import front_end
from onnxhub.plugins.discovery import plugins
from onnxhub.plugins.hints import missing_plugin
from onnxhub.progress import step
from onnxhub.report import Step


@dataclass
class Draft:
    """The graph as the converters wrote it. Later stages work on copies, so a mismatch can be traced in it."""

    title: str
    scope: Scope
    reference: Reference
    op: Builder
    results: dict[Variable, Any] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    """The outputs' names as the source knows them."""
    timed: bool = False
    """Whether verification also measures latency."""

    @property
    def inputs(self) -> dict[str, TensorType]:
        return {raw.name or "": type_of(raw) for raw in self.op.graph.inputs}

    @property
    def features(self) -> list[str] | None:
        return listed(self.scope.metadata, "feature_names")

    def steps(self) -> list[Step]:
        steps: list[Step] = []
        makers: dict[Variable, list[int]] = defaultdict(list)
        for operator in self.scope.topology.walk():
            after = sorted({place for variable in operator.inputs for place in makers[variable]})
            if operator.kind:
                types = [str(variable.type or "?") for variable in operator.outputs]
                steps.append(Step(operator.path, operator.title, types, after, operator.refusal))
            makers.update(dict.fromkeys(operator.outputs, [len(steps) - 1] if operator.kind else after))
        return steps

    def raise_refusals(self) -> None:
        refused = [operator for operator in self.scope.topology.walk() if operator.refusal]
        if not refused:
            return
        cause = refused[0].cause
        if len(refused) == 1 and not refused[0].kind and isinstance(cause, OnnxHubError):
            raise cause
        rows = [(operator.path or "the model", operator.refusal or "") for operator in refused]
        raise UnsupportedError(refusal_text(self.title, rows, "cannot be converted")) from cause


def refusal_text(title: str, rows: list[tuple[str, str]], verdict: str) -> str:
    """Lists every cause once, with the first few steps that it stops."""
    places = defaultdict(list)
    for place, cause in rows:
        places[cause].append(place)
    shown = [
        (paths[0] + f" and {len(paths) - 1} more", cause) if len(paths) > 3 else (path, cause)
        for cause, paths in places.items()
        for path in (paths[:1] if len(paths) > 3 else paths)
    ]
    count = len({place for place, _ in rows})
    return listing(f"{count} step{'s' * (count > 1)} of {title} {verdict}", shown, most=200)


@dataclass(frozen=True)
class Opened:
    title: str
    """For messages."""
    model: Any
    sample: Any
    notices: list[str]
    dtypes: Mapping[str, str] = field(default_factory=dict)
    """Input types that came with the model."""


def open_model(model: Any, sample: Any, options: Options) -> Opened:
    if model is None:
        raise UsageError("no model was given")
    for file in options.imports:
        import_file(file)
    notices: list[str] = []
    if not isinstance(model, str | os.PathLike):
        return Opened(type(model).__name__, model, sample, notices)
    title = Path(model).resolve().name if Path(model).name in ("", "..") else Path(model).name
    if (Path(model) / "MLmodel").is_file():
        from onnxhub.loading.mlflow_folders import read_mlflow  # yaml is slow to import

        folder = read_mlflow(Path(model))
        if sample is None and (sample := folder.example) is not None:
            notices.append("the folder's input example is the sample")
        return Opened(title, load(folder.model, options, notices), sample, notices, folder.dtypes)
    return Opened(title, load(model, options, notices), sample, notices)


def make_draft(opened: Opened, options: Options, opset: int) -> Draft:
    """Goes as far as it can. Refusals stay on the operators."""
    step("parsing")
    title, model = opened.title, opened.model
    sample = None if opened.sample is None else Sample(opened.sample)
    scope = Scope(Topology(), options, sample, notices=list(opened.notices), _opset=opset, _dtypes=opened.dtypes)
    if claim := front_end(type(model)):
        reference = claim.function(scope, model)
    elif any(hasattr(model, method) for method in MAIN_METHODS):
        reference = parse_estimator(scope, model)
    else:
        kind = type(model)
        hint = missing_plugin(kind.__module__) or f"is no model that an installed plugin converts{plugins().faults()}"
        raise OnnxHubError(
            f"{title} holds a {kind.__name__}, which {hint}" if title != kind.__name__ else f"a {title} {hint}"
        )
    op = Builder(context=ConversionContext(options, sample, notices=scope.notices, metadata=scope.metadata))
    if options.missing_string:
        op.metadata["missing_string"] = options.missing_string
    draft = Draft(title, scope, reference, op)

    def convert_part(part: Any, x: Any, path: str) -> Any:
        inner = scope.body(path)
        inner.output("", inner.parse(part, inner.input()))
        return evaluate(op, inner.topology, [x])[0]

    op.context.convert_part = convert_part
    step(f"converting {len(scope.topology.operators)} operators")
    inputs = [op.input(v.name, v.type) for v in scope.topology.inputs if isinstance(v.type, TensorType)]
    with contextlib.suppress(Blocked):
        _declare_outputs(draft, evaluate(op, scope.topology, inputs, draft.results))
    return draft


def _declare_outputs(draft: Draft, results: list[Any]) -> None:
    outputs: dict[str, Value] = {}
    for (name, _), result in zip(draft.scope.topology.outputs, results, strict=True):
        for title, x in result.items() if isinstance(result, dict) else [(name, result)]:
            outputs[title] = x if isinstance(x, Value) else Table.of(x).tensor()
    if not outputs:
        raise OnnxHubError(f"{draft.title} has no outputs: name some with --outputs")
    draft.outputs = list(outputs)
    set_outputs(draft.op.writer, list(outputs.values()))
    taken = set(draft.inputs)
    for name, raw in zip(outputs, draft.op.graph.outputs, strict=True):
        raw.name = name
        while raw.name in taken or (raw.name != name and raw.name in outputs):
            raw.name += "_out"
        if raw.name != name:
            draft.op.notice(f"the output {name} is named {raw.name}, since an input has its name")
        taken.add(raw.name)
