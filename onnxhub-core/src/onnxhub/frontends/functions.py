"""The front end for a plain function of a frame, with the models that it calls."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from onnxhub.errors import OnnxHubError
from onnxhub.frontends.estimators.layout import Layout, input_columns
from onnxhub.frontends.estimators.outputs import Output
from onnxhub.frontends.estimators.reference import EstimatorRunner, is_rejection
from onnxhub.ir import Builder, Table, Value
from onnxhub.ir.tables import Unread
from onnxhub.plugins.claims import converted_base, front_end
from onnxhub.plugins.hookspecs import Reference
from onnxhub.plugins.scope import Scope
from onnxhub.process import stdout_muted


def function_of(model: Any) -> Callable[[Any], Any] | None:
    """A function itself, or the `predict` or call of a wrapper that no plugin knows and that records no columns."""
    if isinstance(model, types.FunctionType | types.MethodType | functools.partial):
        return model
    kind = type(model)
    if isinstance(model, type) or front_end(kind) or converted_base(kind):
        return None
    if hasattr(model, "feature_names_in_") or hasattr(model, "n_features_in_") or not hasattr(model, "__dict__"):
        return None
    if hasattr(model, "fit") and hasattr(model, "classes_"):
        return None
    return getattr(model, "predict", model if callable(model) else None)


def named_outputs(result: Any) -> dict[str, Any]:
    """A dict's keys or a frame's columns, or else `prediction`."""
    if isinstance(result, Mapping):
        return {str(key): part for key, part in result.items()}
    if isinstance(result, tuple):
        return {f"prediction_{place}": part for place, part in enumerate(result)}
    if getattr(type(result), "columns", None) is not None:
        return {str(label): result[label] for label in result.columns}
    return {"prediction": result}


@dataclass(frozen=True)
class _Source:
    function: Callable[[Any], Any]

    def outputs(self, rows: object) -> dict[str, Any]:
        with stdout_muted():  # it may print, or show a progress bar
            return named_outputs(self.function(rows))


def parse_function(scope: Scope, function: Callable[[Any], Any], title: str) -> Reference:
    if scope.sample is None:
        raise OnnxHubError(f"{title} is code, which does not say what it takes: give some rows with --sample")
    names = [key for key in scope.sample.arrays if isinstance(key, str)]
    layout = Layout(names, apart=bool(names))
    runner = EstimatorRunner(scope, _Source(function), layout)

    def convert(op: Builder) -> dict[str, Value]:
        from onnxhub.trace.tracing import trace_outputs  # slow to import

        op.must_verify = True
        columns = runner.columns = input_columns(op, None, layout)
        table = Table([Unread(columns, range(len(columns.names)))], names or None, runner.sparse, columns.flat)
        results = trace_outputs(function, table, named_outputs)
        for name in op.options.outputs:
            if name not in results:
                raise OnnxHubError(f"{title} has no output {name}: it has {', '.join(results)}")
        outputs = {name: _as_rows(results[name]) for name in op.options.outputs or results}
        runner.outputs = {name: Output(value, "outputs", name) for name, value in outputs.items()}
        columns.declare_inputs()
        if names:
            op.context.interface.feature_names = list(columns.inputs)
        return outputs

    scope.output("", scope.apply(convert))
    return Reference("the function", runner.run, tabular=True, run_sample=runner.run_sample, is_guard=is_rejection)


def _as_rows(result: Table | Value) -> Value:
    x = result if isinstance(result, Value) else result.tensor()
    return x.refine(("N", *[None] * (x.rank - 1)))
