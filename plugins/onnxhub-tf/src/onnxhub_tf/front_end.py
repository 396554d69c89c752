"""Registers the front end and the converters."""

import dataclasses
import functools
import importlib.util
import json
import re
from collections.abc import Mapping
from typing import Any

from onnxhub import UnsupportedError, UsageError
from onnxhub.ir import Array, Builder, Value, Variable
from onnxhub.plugins import Reference, Scope, install_hint
from onnxhub_tf.graph.library import split_name
from onnxhub_tf.graph.nodes import Node, Tensor, all_nodes
from onnxhub_tf.graph.program import Program, Selection, select
from onnxhub_tf.inputs import input_types
from onnxhub_tf.operators import Parser, convert_node, pass_through
from onnxhub_tf.ops.table import OPS, Complex, is_random
from onnxhub_tf.options import PluginOptions
from onnxhub_tf.patterns import apply_patterns
from onnxhub_tf.plugin import registry
from onnxhub_tf.serving import ServedProgram, select_served
from onnxhub_tf.sources import sessions
from onnxhub_tf.sources.source import Fetcher, Labels, Source

# By name, so that listing the plugin's converters does not import TensorFlow.
IN_MEMORY = (
    "tensorflow.python.types.core.Callable",
    "tensorflow.python.trackable.autotrackable.AutoTrackable",
    "tensorflow.python.framework.ops.Graph",
    "tensorflow.python.client.session.BaseSession",
    "tensorflow.core.framework.graph_pb2.GraphDef",
)
_NO_KERNEL = re.compile(r"No (?:OpKernel was registered to support Op|registered) '(\w+)'")
_REJECTION = re.compile(r"assertion failed|Tensor had |indices.* = .* (is not in \[0, |does not index into)")
CONCRETE_FUNCTION = "tensorflow.python.eager.polymorphic_function.concrete_function.ConcreteFunction"

registry.converter(*(f"tf.{name}" for name in OPS), takes="anything")(convert_node)
registry.converter("tf._Custom", takes="anything")(pass_through)


@registry.front_end(*IN_MEMORY)
def parse_object(scope: Scope, model: Any) -> Reference:
    from onnxhub_tf.sources import memory

    arguments = functools.partial(memory.trace_arguments, scope.options.inputs, scope.sample)
    return parse_source(scope, memory.read_object(model, scope.options.plugin.get("signature_def"), arguments))


@registry.parser(CONCRETE_FUNCTION)
def parse_part(scope: Scope, function: Any, *inputs: Variable) -> list[Variable]:
    """A traced function inside another plugin's model. It takes and gives flat lists of tensors."""
    from onnxhub_tf.sources import memory

    program = select(memory.read_object(function, None, lambda: None), Selection())
    apply_patterns(program.graph)
    return Parser(program.graph, PluginOptions.of(scope.options)).parse(scope, program.graph, inputs, program.changes)


@registry.front_end(Source)
def parse_source(scope: Scope, source: Source) -> Reference:
    if scope.options.plugin.get("all_signatures"):
        raise UsageError("all_signatures writes several files, which only the command line does: pass signature_def")
    settings = PluginOptions.of(scope.options)
    served = select_served(source, settings.selection)
    program = served.program
    scope.notices.extend(replacement.notice for replacement in served.replacements)
    _refuse_to_narrow_integers(scope, program)
    inputs = [scope.input(name, given) for name, given in input_types(scope, program).items()]
    apply_patterns(program.graph)
    parser = Parser(program.graph, settings)
    results = parser.parse(scope, program.graph, inputs, program.changes)
    for name, result in zip(program.outputs, results, strict=True):
        output = scope.apply(functools.partial(_output, name), result)
        labels = source.labels.get(split_name(program.outputs[name])[0])
        if labels and not scope.path:  # within a chain, the classes are another step's
            output = scope.apply(functools.partial(_name_classes, scope, name, labels), output)
        scope.output(name, output)
    if source.version:
        scope.metadata["tensorflow_version"] = source.version
    scope.saved_with("tensorflow", source.version)

    random = _random_nodes(program)
    uncompared = [name for name, t in zip(program.outputs, program.graph.results, strict=True) if t.node in random]
    if source.reference is None:
        reference = _tensorflow_reference(scope, served, parser, uncompared)
    else:
        reference = source.reference(scope, program, uncompared)
    if settings.continue_on_error:
        return dataclasses.replace(reference, partial=_incomplete(scope, parser))
    return reference


def _refuse_to_narrow_integers(scope: Scope, program: Program) -> None:
    narrows = scope.options.quantize or scope.options.precision in ("float16", "mixed_float16")
    if narrows and any(node.op in ("_DequantizeLinear", "_ScaledWeights") for node in all_nodes(program.graph)):
        raise UsageError("the model is quantised already: drop --precision and --quantize, or add --dequantize")


def _tensorflow_reference(scope: Scope, served: ServedProgram, parser: Parser, uncompared: list[str]) -> Reference:
    program = served.program
    source = program.source
    elsewhere = source.start.in_source_python(scope) if isinstance(source.start, sessions.Loader) else None
    start = functools.cache(lambda: elsewhere or _start(source))

    def run(feeds: Mapping[str, Array], fetches: Mapping[Any, str] = program.outputs) -> dict[Any, Array]:
        given = served.source_feeds(feeds)
        try:
            return dict(zip(fetches, start()(given, list(fetches.values())), strict=True))
        except Exception as error:
            if lacking := _NO_KERNEL.search(str(error)):
                raise UnsupportedError(f"TensorFlow has no kernel for {lacking[1]} on this machine") from error
            raise

    def steps(feeds: Mapping[str, Array]) -> dict[Variable, Array]:
        nodes = source.library.node_defs
        plain = {t: v for t, v in parser.variables.items() if v.type and t.node.inputs and not t.node.blocks}
        return run(feeds, {v: f"{t.node.name}:{t.port}" for t, v in plain.items() if t.node.name in nodes})

    absent = _why_absent(program, is_elsewhere=elsewhere is not None)
    return Reference(
        "TensorFlow", None if absent else run, absent, steps=steps, uncompared=uncompared, is_guard=_is_guard
    )


def _is_guard(error: Exception) -> bool:
    """Of all that TensorFlow raises, these are about the values of a row. Most others are about shapes."""
    return _REJECTION.search(str(error)) is not None


def _output(name: str, op: Builder, x: Any) -> Value:
    if not isinstance(x, Value):
        way = "return its real and imaginary parts" if isinstance(x, Complex) else "return a tensor of its content"
        raise UnsupportedError(f"the output {name} is a {type(x).__name__}, which no runtime gives: {way}")
    return x


def _name_classes(scope: Scope, output: str, labels: Labels, op: Builder, x: Value) -> Value:
    width = x.shape[-1] if x.shape else None
    if not labels.of_values and width != len(labels.names):
        op.notice(f"its {len(labels.names)} packed labels do not fit {output}, which is {x.type}, and are left out")
    elif "classes" in scope.metadata:
        op.notice(f"the classes are those of an earlier output: to get the labels of {output}, give it to --outputs")
    else:
        scope.metadata["classes"] = json.dumps(labels.names)
        scope.metadata["class_scores"] = "" if labels.of_values else output
    return x


def _start(source: Source) -> Fetcher:
    assert source.start is not None
    sessions.import_tensorflow()
    if any(op.startswith(("Sentencepiece", "Wordpiece", "RegexSplit")) for op in source.library.ops_met):
        importlib.import_module("tensorflow_text")
    try:
        return source.start()
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        raise UnsupportedError(f"TensorFlow cannot load the model: {cause}") from error


def _why_absent(program: Program, *, is_elsewhere: bool) -> str:
    if not is_elsewhere and not importlib.util.find_spec("tensorflow"):
        return f"TensorFlow is not installed: {install_hint('tf[tensorflow]')}"
    tensors = [*program.outputs.values(), *(entry.tensor for entry in program.inputs.values())]
    if inner := [name for name in tensors if split_name(name)[0] not in program.source.library.node_defs]:
        return f"{inner[0]} lies inside a function, where TensorFlow cannot feed or fetch it"
    return ""


def _random_nodes(program: Program) -> set[Node]:
    """The outer nodes that depend on a random op."""
    tainted: set[Node] = set()
    for node in program.graph.nodes:
        within = [node, *(inner for block in node.blocks for inner in all_nodes(block))]
        read: list[Tensor] = [tensor for inner in within for tensor in inner.inputs]
        read += [tensor for inner in within for block in inner.blocks for tensor in block.results]
        varies = node.op not in ("Shape", "Size", "Rank") and any(tensor.node in tainted for tensor in read)
        if varies or any(map(is_random, within)):
            tainted.add(node)
    return tainted


def _incomplete(scope: Scope, parser: Parser) -> str | None:
    """Some ops fail only when they are converted, so they are tried once beforehand."""
    op = Builder(scope.options)
    inputs = [op.input(variable.name, variable.type) for variable in scope.topology.inputs]  # type: ignore[arg-type]
    op.inline(
        dataclasses.replace(scope.topology, operators=[o for o in scope.topology.operators if o.kind], outputs=[]),
        *inputs,
    )
    causes = {cause: name for name, cause in reversed(parser.failures.items())}
    return "; ".join(f"{name}: {cause}" for cause, name in causes.items()) or None
