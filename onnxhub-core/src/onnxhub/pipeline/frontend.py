"""The plugins' half of a conversion: parse the model, calculate its shapes, and convert it to an opset 21 graph."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from onnxhub.context import ConversionContext
from onnxhub.data.samples import Sample, rows_of_several_sizes
from onnxhub.errors import OnnxHubError, UsageError
from onnxhub.frontends.chains import Chain
from onnxhub.frontends.clocks import settle_clocks
from onnxhub.frontends.embedded import Embedded, whole_front_end
from onnxhub.frontends.estimators.frontend import parse_estimator
from onnxhub.frontends.estimators.layout import Layout
from onnxhub.frontends.estimators.reference import is_rejection
from onnxhub.frontends.functions import function_of, parse_function
from onnxhub.frontends.requests.calls import Handler
from onnxhub.frontends.spellings import settle_spellings
from onnxhub.ir import Builder, Sparse, Table, TensorType, Value
from onnxhub.ir.answers import MAIN_METHODS
from onnxhub.ir.evaluation import Blocked, evaluate
from onnxhub.ir.guards import set_outputs
from onnxhub.options import Options
from onnxhub.pipeline.load import LoadedModel
from onnxhub.plugins.discovery import plugins
from onnxhub.plugins.hints import missing_plugin
from onnxhub.plugins.hookspecs import Reference
from onnxhub.plugins.scope import Scope, root_scope
from onnxhub.program.source import SourceGraph
from onnxhub.progress import step


def run_frontend(loaded: LoadedModel, options: Options, opset: int) -> SourceGraph:
    """Goes as far as it can. Refusals stay on the operators."""
    sample, *more_samples = _samples(loaded, options)
    context = ConversionContext(options, sample, loaded.input_dtypes, list(loaded.notices), opset=opset)
    context.more_samples = more_samples
    context.saved_file = loaded.saved_file
    context.interface.source_file = loaded.source_file
    context.interface.missing_string = options.missing_string or ""

    step("parsing")
    scope = root_scope(context, opset)
    reference = _parse(scope, loaded)
    context.interface.update(context.metadata)
    _check_source_python(loaded, options)

    step(f"converting {len(scope.topology.operators)} operators")
    op = Builder(context=context)
    context.convert_part = functools.partial(_convert_part, op, scope)
    source = SourceGraph(loaded.title, context, scope.topology, reference, op.graph)
    inputs = [op.input(x.name, x.type) for x in scope.topology.inputs if isinstance(x.type, TensorType)]
    with contextlib.suppress(Blocked):
        outputs = _named_outputs(source, evaluate(op, scope.topology, inputs, source.results))
        set_outputs(op.writer, list(outputs.values()))
        context.interface.update(context.metadata)
        settle_spellings(op)
        source.outputs = list(outputs)
        settle_clocks(op.graph, context)
        _name_graph_outputs(source)
    return source


def _samples(loaded: LoadedModel, options: Options) -> list[Any]:
    """The sample, or None. A network's may come as several, one for each size."""
    if loaded.sample is None:
        return [None]
    if whole_front_end(type(loaded.model)) and (by_size := rows_of_several_sizes(loaded.sample)):
        return by_size
    return [Sample(loaded.sample, table_format=options.table_format)]


def _parse(scope: Scope, loaded: LoadedModel) -> Reference:
    kind = type(loaded.model)
    if claim := whole_front_end(kind):
        reference: Reference = claim.function(scope, loaded.model)
        return reference
    if isinstance(loaded.model, Handler):
        from onnxhub.frontends.requests.frontend import parse_handler  # the tracer is slow to import

        return parse_handler(scope, loaded.model, loaded.title)
    if isinstance(loaded.model, Chain):
        layout = Layout(flat=loaded.model.takes_texts)
        own = parse_estimator(scope, loaded.model, framework="the chain", layout=layout, is_guard=is_rejection)
        return loaded.model.completed(own)
    # A network is an instance of the user's own class, which derives from its framework's.
    bases = kind.__mro__ if hasattr(kind, "forward") else (kind,)
    is_known_elsewhere = next(filter(None, (missing_plugin(base.__module__) for base in bases)), None)
    if not is_known_elsewhere and (function := function_of(loaded.model)):
        return parse_function(scope, function, loaded.title)
    if any(hasattr(loaded.model, method) for method in MAIN_METHODS):
        return parse_estimator(scope, loaded.model)
    fault = is_known_elsewhere or f"is no model that an installed plugin converts{plugins().faults()}"
    if loaded.title == kind.__name__:
        raise OnnxHubError(f"a {kind.__name__} {fault}")
    raise OnnxHubError(f"{loaded.title} holds a {kind.__name__}, which {fault}")


def _check_source_python(loaded: LoadedModel, options: Options) -> None:
    """A comparison in this Python must not pass for one in the other."""
    if options.source_python is None:
        return
    if loaded.saved_file is None:
        raise UsageError("source_python needs a saved model: give the path of its file")
    if loaded.saved_file.source_modules is None:
        raise UsageError(
            f"{loaded.title} cannot be run in another Python with these options: "
            "record its answers there, and give them with --expected"
        )


def _convert_part(op: Builder, scope: Scope, model: object, x: object, path: str, **attributes: Any) -> object:
    """For a model that turns up during conversion, as when traced code calls it."""
    body = scope.body(path)
    if isinstance(model, Embedded):
        body.output("", model.parse(body, body.input()))
    else:
        body.output("", body.parse(model, body.input(), **attributes))
    return evaluate(op, body.topology, [x])[0]


def _named_outputs(source: SourceGraph, results: Sequence[object]) -> dict[str, Value]:
    """An output of the topology may have come to a dict of several."""
    outputs = {}
    for (name, _), result in zip(source.topology.outputs, results, strict=True):
        parts = result if isinstance(result, Mapping) else {name: result}
        for part_name, part in parts.items():
            outputs[part_name] = _as_tensor(part)
    if not outputs:
        raise OnnxHubError(f"{source.title} has no outputs: name some with --outputs")
    return outputs


def _as_tensor(result: object) -> Value:
    if isinstance(result, Value):
        return result
    if isinstance(result, Table | Sparse):
        return Table.of(result).tensor()
    raise TypeError(f"an output came to a {type(result).__name__}, and must be a Value or a Table")


def _name_graph_outputs(source: SourceGraph) -> None:
    """In ONNX, no output may have the name of an input."""
    taken = {raw.name for raw in source.graph.inputs}
    for name, raw in zip(source.outputs, source.graph.outputs, strict=True):
        free_name = name
        while free_name in taken or (free_name != name and free_name in source.outputs):
            free_name += "_out"
        if free_name != name:
            source.context.notice(f"the output {name} is named {free_name}, since an input has its name")
        raw.name = free_name
        taken.add(free_name)
