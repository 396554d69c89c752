"""Traces a function of one request, and declares the file's inputs and outputs."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

from onnxhub.data.samples import Sample
from onnxhub.errors import OnnxHubError
from onnxhub.frontends.clocks import remove_with_readers
from onnxhub.frontends.estimators.reference import is_rejection
from onnxhub.frontends.requests.answers import open_answer
from onnxhub.frontends.requests.calls import Handler
from onnxhub.frontends.requests.names import Path, names_of
from onnxhub.frontends.requests.runner import Runner
from onnxhub.frontends.requests.shapes import Leaf, Media, Opaque, called
from onnxhub.frontends.requests.symbolic_answer import TracedAnswer
from onnxhub.frontends.requests.symbolic_request import encoded, symbolic_value, unknown_of
from onnxhub.frontends.requests.templates import answer_template
from onnxhub.frontends.requests.tensors import is_padded, is_time, type_of
from onnxhub.interface import Spelling
from onnxhub.ir import STRING, Builder, TensorType, Value
from onnxhub.ir.graphs import sources_of
from onnxhub.ir.types import INT64
from onnxhub.plugins.hookspecs import Reference
from onnxhub.plugins.scope import Scope
from onnxhub.trace.flow.state import DeadEnd, refuse, running
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.interpreter.iterators import Generator
from onnxhub.trace.libraries.python.formatting import hide_error_texts
from onnxhub.trace.tracing import traced


def parse_handler(scope: Scope, handler: Handler, title: str) -> Reference:
    runner = Runner(handler)

    def convert(op: Builder) -> dict[str, Value]:
        op.must_verify = True
        runner.interface = op.context.interface
        inputs = {leaf: op.input(leaf.name, type_of(leaf)) for leaf in handler.leaves if not isinstance(leaf, Media)}
        # It is connected last, so that counting the rows keeps no input that nothing else reads.
        (rows,) = op.writer.append("Identity", "", [None], [], [TensorType(INT64, ("N",))])
        found = traced(op, lambda: rows, handler.function, lambda: _trace(handler, inputs, runner))
        for name in op.options.outputs:
            if name not in found:
                raise OnnxHubError(f"{title} has no output {name}: it has {', '.join(found)}")
        outputs = {name: _as_rows(found[name]) for name in op.options.outputs or found}
        _describe(op, handler, _kept(op, inputs, outputs, rows, title))
        if handler.is_by_call:
            op.context.sample, *op.context.more_samples = [
                Sample(handler.sample_of(n)) for n in range(len(handler.calls))
            ]
        return outputs

    scope.output("", scope.apply(convert))
    return Reference(
        "the function", runner.run, tabular=True, run_sample=runner.run_sample, is_guard=is_rejection, by_row=True
    )


def _trace(handler: Handler, inputs: dict[Leaf, Value], runner: Runner) -> dict[str, Any]:
    trace = running()
    trace.is_in_row = True
    hide_error_texts()
    values = {leaf: _value(handler, leaf, inputs) for leaf in handler.shape.leaves()}
    answer = call(
        called, handler.function, handler.positional_only, call(handler.shape.built, trace.heap.adopt(values))
    )
    if isinstance(answer, Generator) and not inspect.isgeneratorfunction(handler.function):
        answer = answer.feed(lambda _: None)
    sink = TracedAnswer()
    try:
        call(open_answer, answer, sink)
    except DeadEnd:
        if sink.only_error is not None:
            refuse(f"it answers every request with the text of an error: {sink.only_error}")
        raise
    outputs = sink.outputs()
    names: dict[Path, str] = names_of(outputs)
    runner.outputs = {path: (names[path], value) for path, value in outputs.items()}
    runner.json_paths = sink.json_paths
    wanted = [path for path, name in names.items() if name in (trace.op.options.outputs or names.values())]
    leaves = {path: {"tensor": names[path], **sink.described(path)} for path in wanted}
    trace.op.context.interface.answer = answer_template(leaves, sink.json_paths)
    return dict(runner.outputs.values())


def _value(handler: Handler, leaf: Leaf | Opaque, inputs: dict[Leaf, Value]) -> Any:
    if isinstance(leaf, Opaque):
        return unknown_of(leaf)
    return (
        encoded(leaf, inputs) if isinstance(leaf, Media) else symbolic_value(leaf, inputs[leaf], _text(handler, leaf))
    )


def _text(handler: Handler, leaf: Leaf) -> str | None:
    cells: Any = [] if handler.sample is None or leaf.kind is not str else handler.sample[leaf.name].flat
    return next((cell for cell in cells if cell), None)


def _as_rows(x: Any) -> Value:
    refined: Value = x.refine(("N", *[None] * (x.rank - 1)))
    return refined


def _kept(
    op: Builder, inputs: Mapping[Leaf, Value], outputs: Mapping[str, Value], rows: Value, title: str
) -> list[Leaf]:
    """Removes the inputs that no answer and no guard depends on."""
    guarded = [guard.x for guard in op.writer.block.guards.values()]
    needed = sources_of(op.graph, [x.raw for x in (*outputs.values(), *guarded)])
    kept = [leaf for leaf, x in inputs.items() if x.raw in needed]
    if not kept:
        raise OnnxHubError(f"the answer of {title} depends on nothing in its request")
    node = rows.raw.producer()
    assert node is not None
    with op.writer.before(op.graph[0]):
        node.replace_input_with(0, op.Range(0, op.Shape(inputs[kept[0]])[0], 1).raw)
    for leaf in inputs.keys() - set(kept):
        remove_with_readers(op.graph, inputs[leaf].raw)
    return kept


def _describe(op: Builder, handler: Handler, kept: list[Leaf]) -> None:
    interface = op.context.interface
    interface.feature_names = [leaf.name for leaf in kept]
    interface.datetimes += [leaf.name for leaf in kept if is_time(leaf)]
    for leaf in kept:
        if isinstance(leaf, Media) and leaf.medium is not None:
            interface.media[leaf.name] = leaf.medium
        elif type_of(leaf).dtype == STRING:
            takes_gaps = leaf.gap is not None or is_padded(leaf)
            interface.spellings[leaf.name] = interface.spelling(leaf.name) if takes_gaps else Spelling(None)
    interface.request = handler.shape.template()
