"""The front end for a plain function of a frame, with the models that it calls."""

from __future__ import annotations

import functools
import re
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from onnxhub.errors import OnnxHubError, UnsupportedError
from onnxhub.frontends.embedded import whole_front_end
from onnxhub.frontends.estimators.layout import Layout, input_columns
from onnxhub.frontends.estimators.outputs import Output
from onnxhub.frontends.estimators.reference import EstimatorRunner, is_rejection
from onnxhub.ir import Builder, Table, TensorType, Value
from onnxhub.ir.tables import Unread
from onnxhub.ir.types import as_dtype
from onnxhub.plugins.claims import converted_base
from onnxhub.plugins.hookspecs import Reference
from onnxhub.plugins.scope import Scope
from onnxhub.process import stdout_muted

_SIGNS_OF_ONE_REQUEST = re.compile(
    r"(picking some rows|this reshape|fixed number of rows) mixes|as a whole|hands its data|values of one row"
    r"|for every row|(float|int|str|DataFrame|json\.\w+) (of \S+ )?can(not)? be traced"
)


def function_of(model: Any) -> Callable[[Any], Any] | None:
    """A function itself, or the `predict` or call of a wrapper that no plugin knows and that records no columns."""
    if isinstance(model, types.FunctionType | types.MethodType | functools.partial):
        return model
    kind = type(model)
    if isinstance(model, type) or whole_front_end(kind) or converted_base(kind):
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
    tensor = _tensor_input(scope)
    if scope.sample is None and tensor is None:
        raise OnnxHubError(
            f"{title} is code, which does not say what it takes: give some rows with --sample, "
            "or for a function of one request some of those with --calls"
        )
    names = [] if tensor or scope.sample is None else [key for key in scope.sample.arrays if isinstance(key, str)]
    layout = Layout(names, apart=bool(names), tensor=tensor)
    runner = EstimatorRunner(scope, _Source(function), layout)

    def read_input(op: Builder) -> Table | Value:
        if tensor is not None:
            return op.input(op.options.inputs[0].name if op.options.inputs else "X", tensor)
        columns = runner.columns = input_columns(op, None, layout)
        return Table([Unread(columns, range(len(columns.names)))], names or None, runner.sparse, columns.flat)

    def convert(op: Builder) -> dict[str, Value]:
        from onnxhub.trace.tracing import trace_outputs  # slow to import

        op.must_verify = True
        try:
            results = trace_outputs(function, read_input(op), named_outputs)
        except UnsupportedError as error:
            if not _SIGNS_OF_ONE_REQUEST.search(str(error)):
                raise
            advice = "if it serves one request at a time, give its requests with --calls, or calls=[...] in Python"
            raise UnsupportedError(f"{error}\n  {advice}") from error
        for name in op.options.outputs:
            if name not in results:
                raise OnnxHubError(f"{title} has no output {name}: it has {', '.join(results)}")
        outputs = {name: _as_rows(results[name]) for name in op.options.outputs or results}
        runner.outputs = {name: Output(value, "outputs", name) for name, value in outputs.items()}
        if runner.columns is not None:
            runner.columns.declare_inputs()
        if runner.columns is not None and names:
            op.context.interface.feature_names = list(runner.columns.inputs)
        return outputs

    scope.output("", scope.apply(convert))
    return Reference(
        "the function", runner.run, tabular=tensor is None, run_sample=runner.run_sample, is_guard=is_rejection
    )


def _tensor_input(scope: Scope) -> TensorType | None:
    """For a batch of images, say, and for any array with a size that `--inputs` leaves free."""
    arrays = [] if scope.sample is None else list(scope.sample.arrays.values())
    specs = scope.options.inputs
    if len(arrays) > 1 or len(specs) > 1:
        return None
    shape = specs[0].shape if specs and specs[0].shape else arrays[0].shape if arrays else ()
    dtype = specs[0].dtype if specs and specs[0].dtype else arrays[0].dtype if arrays else None
    if dtype is None or (len(shape) < 3 and all(isinstance(size, int) for size in shape[1:])):
        return None
    return TensorType(as_dtype(dtype), ("N", *shape[1:]))


def _as_rows(result: Table | Value) -> Value:
    x = result if isinstance(result, Value) else result.tensor()
    return x.refine(("N", *[None] * (x.rank - 1)))
