"""The front end for an ONNX model: one operator for each node of its main graph."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from onnxhub.errors import UnsupportedError, UsageError
from onnxhub.frontends.onnx import standard, whole_ops
from onnxhub.frontends.onnx.edges import Edges, find_edges, is_plain
from onnxhub.frontends.onnx.graph import Node, OnnxModel
from onnxhub.frontends.onnx.integers import RoundingNoise, is_quantised, may_saturate
from onnxhub.frontends.onnx.reference import Original, is_rejection, random_outputs
from onnxhub.frontends.onnx.replay import Frame
from onnxhub.frontends.onnx.sources import as_model, zipped_outputs
from onnxhub.frontends.onnx.table import rules_for
from onnxhub.interface import Interface
from onnxhub.ir import Array, Builder, Operator, Value, Variable
from onnxhub.ir.schemas import ML
from onnxhub.ir.types import dtype_name
from onnxhub.opsets.plan import Plan, make_plan
from onnxhub.plugins.hookspecs import Reference
from onnxhub.plugins.scope import Scope


def parse_onnx(scope: Scope, given: object) -> Reference:
    model, plan = as_model(given), make_plan(scope.options)
    edges = find_edges(model, scope.options, plan)
    narrows = scope.options.quantize or scope.options.precision in ("float16", "mixed_float16")
    if narrows and is_quantised(model, edges.graph):
        raise UsageError("the model is quantised already: drop --precision and --quantize, or give its float original")
    _take_metadata(scope, model, edges)
    variables = {name: scope.input(name, given) for name, given in edges.inputs.items()}
    for node in edges.graph.nodes:
        _add_operator(scope, model, edges, plan, node, variables)

    computed = [name for name in edges.graph.outputs if name in variables]
    finish = functools.partial(_outputs, scope, model, edges, computed)
    scope.output("", scope.apply(finish, *(variables[name] for name in computed)))

    original = Original(model, edges, scope.notices)

    def steps(feeds: Mapping[str, Array]) -> dict[Variable, Any]:
        made = [name for name in variables if name not in edges.inputs]
        return {variables[name]: value for name, value in original.inner_values(made, feeds).items()}

    is_table = _is_table(model, edges)
    has_only_generated_rows = scope.sample is None and not scope.path and not is_table
    run = original.run_unless_nan if has_only_generated_rows else original.run
    noise = RoundingNoise(run, replace(original, optimize=True).run) if is_quantised(model, edges.graph) else None
    return Reference(
        "the original",
        noise.run if noise else run,
        steps=steps,
        scores=_scores(edges) if is_table else {},
        tabular=is_table,
        uncompared=random_outputs(model, edges),
        is_guard=is_rejection,
        tolerance=noise.tolerance if noise else None,
    )


def _add_operator(
    scope: Scope, model: OnnxModel, edges: Edges, plan: Plan, node: Node, variables: dict[str, Variable]
) -> None:
    read = [name for name in node.reads if name in variables]
    made = [name for name in node.outputs if name]
    prefix = f"{scope.path}/" if scope.path else ""

    def convert(op: Builder, source: Node, *inputs: Value) -> list[Value | None]:
        frame = Frame(op, model, plan, edges.graph, dict(zip(read, inputs, strict=True)))
        frame.build(source)
        return [frame.values[name] for name in made]

    variables |= {name: Variable(name) for name in made}
    inputs, outputs = [variables[name] for name in read], [variables[name] for name in made]
    operator = Operator(node.title, node, prefix + node.path, inputs, outputs, convert=convert, takes="anything")
    operator.refusal = _unknown_ops(model, plan, node)
    scope.topology.operators.append(operator)


def _unknown_ops(model: OnnxModel, plan: Plan, node: Node) -> str | None:
    """They are found before any node is built, so that one does not hide those behind it."""
    unknown = (inner for inner in model.within(node) if not standard.signature_of(inner) and not rules_for(inner))
    reasons = dict.fromkeys(whole_ops.why_not_passed(inner, plan) for inner in unknown)
    return "; ".join(filter(None, reasons)) or None


def _take_metadata(scope: Scope, model: OnnxModel, edges: Edges) -> None:
    metadata = model.metadata
    own = Interface.read(metadata)
    if scope.options.missing_string not in (None, "", own.missing_string):
        raise UsageError("an ONNX file has settled which string means missing: drop --missing-string")
    if own.packed and (scope.path or edges.is_cut or scope.options.rename_inputs):
        raise UsageError("a file with packed inputs converts only as a whole: make it again without --pack-inputs")
    if model.is_ours or own.zones or own.clocks or own.media or own.spellings:
        metadata = _within(own, model, edges).metadata(metadata)
    metadata.pop("source_file", None)
    scope.metadata.update(metadata)
    if fixed := [name for name in model.overridable if name in edges.graph.constants]:
        scope.notices.append(
            f"{len(fixed)} weights that a caller could also feed, such as {fixed[0]}, are fixed: --inputs frees one"
        )
    for name, keys in edges.map_keys.items():
        order = "in the order of their keys" if keys is None else "in the order of its vocabulary"
        scope.notices.append(f"the input {name} was a map, and is one row of its values, {order}")


def _within(interface: Interface, model: OnnxModel, edges: Edges) -> Interface:
    """What still holds of the interface between these edges."""
    inputs, outputs = {*edges.inputs, *interface.packed_names}, edges.graph.outputs
    has_all_inputs = edges.inputs.keys() == set(model.graph.inputs)
    is_request = bool(interface.request)
    return replace(
        interface,
        feature_names=interface.feature_names if has_all_inputs and not (is_request and edges.is_cut) else None,
        request={} if edges.is_cut else interface.request,
        answer={} if edges.is_cut else interface.answer,
        class_names={name: names for name, names in interface.class_names.items() if name in outputs},
        datetimes=[name for name in interface.datetimes if name in inputs],
        clocks=[name for name in interface.clocks if name in inputs],
        zones={name: zone for name, zone in interface.zones.items() if name in inputs},
        media={name: medium for name, medium in interface.media.items() if name in inputs},
        spellings={name: spelling for name, spelling in interface.spellings.items() if name in inputs},
    )


def _outputs(
    scope: Scope, model: OnnxModel, edges: Edges, computed: Sequence[str], op: Builder, *values: Value
) -> dict[str, Value]:
    graph = edges.graph
    by_name = dict(zip(computed, values, strict=True))
    outputs = {name: by_name[name] if name in by_name else op.constant(graph.constants[name]) for name in graph.outputs}
    for name, x in outputs.items():
        if not is_plain(x.dtype):
            raise UnsupportedError(f"the output {name} is {dtype_name(x.dtype)}: cut before its Cast with --outputs")

    original = op.context.original
    if may_saturate(model):
        original.keeps_int8 = True
        op.notice(
            "like the original, it may be inexact on x86 without VNNI, where its int8 products can saturate: "
            "--quantize int8 on the float model avoids that"
        )
    if scope.metadata is op.metadata:  # its inputs are the new file's
        original.has_settled_strings = True
    if not scope.path:  # and so are its outputs
        original.header = model.header
        original.metadata = {} if model.is_ours else dict(scope.metadata)
        original.maps = zipped_outputs(graph)
        if not scope.options.inputs:
            original.shapes = {name: graph.types[name].shape for name in outputs if name in graph.types}
    return outputs


def _is_table(model: OnnxModel, edges: Edges) -> bool:
    """Whether it is a classic model, which answers each row by itself."""
    is_classic = any(node.domain == ML for node in edges.graph.nodes)
    interface = Interface.read(model.metadata)
    if model.is_ours:
        is_classic = is_classic or bool(interface.feature_names or interface.classes)
    shapes = [given.shape for name, given in edges.inputs.items() if name not in interface.clocks]
    return is_classic and all(map(_has_rows, shapes))


def _has_rows(shape: Sequence[object] | None) -> bool:
    if shape is None or len(shape) not in (1, 2):
        return False
    return not isinstance(shape[0], int) and all(isinstance(dim, int) for dim in shape[1:])


def _scores(edges: Edges) -> dict[str, str]:
    """A classifier gives its label, and then its scores."""
    graph = edges.graph
    if len(graph.outputs) != 2:
        return {}
    label, scores = graph.outputs
    is_label = label in graph.types and graph.types[label].dtype.kind != "f"
    are_scores = scores not in graph.types or graph.types[scores].dtype.kind == "f"
    return {label: scores} if is_label and are_scores else {}
