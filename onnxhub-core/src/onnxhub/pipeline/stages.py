"""The one list of what happens between the front end and the file. A new stage goes into `STAGES`."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub import passes
from onnxhub.errors import UnsupportedError, UsageError
from onnxhub.interface import Interface
from onnxhub.ir import Builder, TensorType, schemas
from onnxhub.ir.schemas import MICROSOFT, ML
from onnxhub.ir.types import dtype_name, refined, set_type, type_of
from onnxhub.opsets.guards import NO_CLASS
from onnxhub.opsets.hoisting import hoist_guards
from onnxhub.opsets.lowering import Lowered
from onnxhub.opsets.negotiation import obstacles
from onnxhub.opsets.plan import LOWEST
from onnxhub.passes import class_indices
from onnxhub.passes.edges import copy_with_edges, plan_edges
from onnxhub.passes.forests import Runtime, choose_forms
from onnxhub.passes.packing import pack_inputs, plan_packing
from onnxhub.passes.precision.narrowing import NarrowedInPlaces
from onnxhub.passes.row_blocks import in_row_blocks
from onnxhub.passes.text_groups import in_text_groups
from onnxhub.passes.wide_integers import BoundedIntegers
from onnxhub.passes.zipmap import ZipMap, plan_zipmap
from onnxhub.pipeline import lossy
from onnxhub.program.program import Program, exported, lowered_for_this_runtime
from onnxhub.program.refusals import refusal_text
from onnxhub.program.runs import Stage
from onnxhub.progress import step
from onnxhub.targets.quirks import Quirk

_FIRST_FOR_BLOCKS = 13
_SHOWN_KEYS = 8


def optimise(program: Program) -> Program:
    """Renames and transposes inputs and outputs as the user asks, and runs the passes."""
    inputs, outputs = plan_edges(program.graph, program.source.outputs, program.options)
    graph = copy_with_edges(program.graph, inputs, outputs, program.options)
    passes.optimise(graph, for_integer_kernels=bool(program.options.quantize))
    return replace(program, graph=graph, inputs=inputs, outputs=outputs)


def index_classes(program: Program) -> Program:
    """Gives labels as the indices of their classes, if a target has no strings."""
    if not program.plan.has(Quirk.NO_STRINGS):
        return program
    graph, class_names = class_indices.index_classes(program.graph)
    if not class_names:
        return program
    program.context.interface.class_names = class_names
    for name in class_names:
        program.context.notice(
            f"{name} is the class's index, since {program.plan.title} has no strings: "
            "the names are in the file's metadata, under class_names"
        )
    outputs = [replace(edge, class_names=class_names.get(edge.name)) for edge in program.outputs]
    return replace(program, graph=graph, outputs=outputs)


def make_room_for_marks(program: Program) -> Program:
    """A target that cannot fail marks a rejected row, with a value that is none of its answers."""
    if not program.plan.has(Quirk.TENSORRT_RESTRICTIONS):
        return program
    graph, dtypes = class_indices.widen_full_types(hoist_guards(program.graph))
    for name, dtype in dtypes.items():
        program.context.notice(f"{name} is int64 in place of {dtype}, so that a rejected row can be {NO_CLASS}")
    outputs = [replace(edge, dtype=dtypes.get(edge.name)) for edge in program.outputs]
    return replace(program, graph=graph, outputs=outputs)


def bound_integers(program: Program) -> Program:
    """Refuses or guards the integers that a target would change."""
    if not program.plan.has(Quirk.INT64_AS_INT32):
        return program
    bounding = BoundedIntegers(Builder(program.options))
    graph = bounding.run(program.graph)
    interface = program.context.interface
    dates = [raw.name for raw in graph.inputs if raw.name in (*interface.datetimes, *interface.clocks) and raw.uses()]
    reasons = {f"input {name}": "it counts microseconds" for name in dates}
    reasons = reasons or {path: f"it computes with {number:,}" for path, number in bounding.wide_constants.items()}
    if reasons:
        limit = "OpenVINO's integers are exact only below 2**24"
        way_out = "use another target, or turn dates, hashes and long ids into small numbers before the model"
        causes = [(path, f"{reason}, and {limit}: {way_out}") for path, reason in reasons.items()]
        what = f"cannot be converted to {program.plan.title}"
        raise UnsupportedError(refusal_text(program.source.title, causes, what))
    return replace(program, graph=graph)


def shape_forests(program: Program) -> Program:
    """Gives each forest the form that costs least on the plan's runtime."""
    plan = program.plan
    addition = schemas.signature("Add", "", plan.opset)
    adds_words = addition is not None and plan.has_kernel(addition, np.dtype(np.uint64))
    shaped = choose_forms(program.graph, program.options, Runtime(plan.is_for_onnxruntime, plan.opset, adds_words))
    for notice in shaped.notices:
        program.context.notice(notice)
    if shaped.graph is program.graph:
        return program
    return replace(program, graph=shaped.graph, before_forms=program.graph, switches=shaped.switches)


def bound_memory(program: Program) -> Program:
    """Works through large rows in blocks, and texts in groups. Only onnxruntime has a good Loop for that."""
    plan = program.plan
    if not program.source.reference.tabular or not plan.is_for_onnxruntime or plan.opset < _FIRST_FOR_BLOCKS:
        return program
    if program.context.original.header is not None:  # nothing vouches that another writer's rows are independent
        return program
    graph = in_row_blocks(program.graph) or program.graph
    return replace(program, graph=in_text_groups(graph) or graph)


def pack(program: Program) -> Program:
    """Puts the columns into two inputs, if `--pack-inputs` asks for that."""
    if not program.options.pack_inputs or program.context.interface.packed:
        return program
    interface = _interface_of(program)
    is_narrowed = bool(program.options.precision) or any(target.precision for target in program.plan.targets)
    packing = plan_packing(program.graph, interface.clocks, is_narrowed=is_narrowed)
    if all(list(inputs) == [port] for port, inputs in packing.members.items()):
        return program
    if interface.datetimes and packing.ports["numbers"].dtype != np.float64:
        raise UsageError(f"--pack-inputs needs float64 for the times in {interface.datetimes[0]}: drop it")
    for port, inputs in packing.members.items():
        more = f" and {len(inputs) - _SHOWN_KEYS} more, as the metadata lists" if len(inputs) > _SHOWN_KEYS else ""
        program.context.notice(f"{port} holds {', '.join(list(inputs)[:_SHOWN_KEYS])}{more}")
    return replace(program, graph=pack_inputs(program.graph, packing, interface, program.options), packing=packing)


def _interface_of(program: Program) -> Interface:
    """Under the names that the file has."""
    names = ({edge.source: edge.name for edge in edges} for edges in (program.inputs, program.outputs))
    interface = program.context.interface.renamed(*names)
    return replace(interface, packed=program.packing.document()) if program.packing else interface


def _own_graph(program: Program) -> ir.Graph:
    return program.graph


def lower(program: Program) -> Program:
    """Rewrites the graph for the opsets and the kernels of the plan."""
    plan, context = program.plan, program.context
    step(f"lowering to {plan.title}")
    lowered = Lowered(program.graph, plan, program.options)
    if lowered.blocked:
        causes = obstacles(program.graph, lowered, program.options)
        raise UnsupportedError(refusal_text(program.source.title, causes, f"cannot be converted to {plan.title}"))
    interface = _interface_of(program)
    _state_output_shapes(program, lowered.graph)
    export = exported(lowered, context.original.metadata | interface.metadata(context.metadata))
    export.header = context.original.header
    if program.switches:
        export.move_constants_into_bodies()
    for notice in (*_notices_of_narrowing(lowered), *lowered.op.notices):
        context.notice(notice)
    if MICROSOFT in export.opsets:
        context.notice(f"it uses ops of {MICROSOFT}, which stock onnxruntime has and other runtimes may lack")
    return replace(program, lowered=lowered, export=export)


def _state_output_shapes(program: Program, graph: ir.Graph) -> None:
    """Gives the outputs the dims that an ONNX source states. It comes last, since nothing vouches for them."""
    for edge, raw in zip(program.outputs, graph.outputs, strict=True):
        inferred, stated = type_of(raw), program.context.original.shapes.get(edge.source)
        if stated and not edge.perm and inferred.admits(TensorType(inferred.dtype, stated)):
            set_type(raw, refined(TensorType(inferred.dtype, stated, sequence=inferred.sequence), inferred.shape))


def _notices_of_narrowing(lowered: Lowered) -> list[str]:
    ops_by_change = defaultdict(set)
    for op_type, wide, narrower in lowered.narrowed.values():
        ops_by_change[f"from {dtype_name(wide)} to {narrower}"].add(op_type)
    return [
        f"{', '.join(sorted(op_types))} narrowed {change}: {lowered.op.plan.title} has no kernel"
        for change, op_types in ops_by_change.items()
    ]


def _narrowed_like_lowering(program: Program) -> ir.Graph | None:
    """What no onnxruntime has a kernel for counts as the graph's own precision, and not as a loss."""
    assert program.lowered is not None
    options, narrowed = program.options, program.lowered.narrowed
    if not narrowed or not (options.opset or options.target or options.extra_opset):
        return None
    if narrowed.keys() <= lowered_for_this_runtime(program.graph, options).narrowed.keys():
        return None
    return NarrowedInPlaces(Builder(options), narrowed).run(program.graph)


def add_zipmap(program: Program) -> Program:
    """Gives the probabilities as one map for each row, if `--zipmap` asks for that."""
    assert program.export is not None
    if maps := program.context.original.maps:
        return _with_maps_of_the_source(program, maps)
    if not program.options.zipmap:
        return program
    return replace(program, zipmap=plan_zipmap(program.export, program.outputs, program.plan))


def _with_maps_of_the_source(program: Program, maps: Mapping[str, Sequence[Any]]) -> Program:
    plan = program.plan
    keys = {edge.name: maps[edge.source] for edge in program.outputs if edge.source in maps}
    if plan.version(ML) and len(keys) == 1:
        ((name, classes),) = keys.items()
        return replace(program, zipmap=ZipMap(name, classes, {ML: plan.version(ML)}, plan.opset < LOWEST))
    if program.options.zipmap:
        raise UnsupportedError(f"--zipmap needs {ML} and one output of probabilities: drop it")
    assert program.export is not None
    for name, classes in keys.items():
        shown = ", ".join(map(str, classes[:_SHOWN_KEYS])) + (" and so on" if len(classes) > _SHOWN_KEYS else "")
        program.context.notice(f"{name} gave maps, and is a matrix with the columns {shown}")
    if len(keys) == 1:
        program.export.metadata.setdefault("classes", json.dumps(*keys.values(), ensure_ascii=False))
    return program


STAGES = (
    Stage("optimise", optimise),
    Stage("index classes", index_classes),
    Stage("make room for marks", make_room_for_marks),
    Stage("narrow", lossy.narrow, reference_graph=_own_graph),
    Stage("quantise", lossy.quantise, reference_graph=_own_graph),
    Stage("halve", lossy.halve, reference_graph=_own_graph),
    Stage("bound integers", bound_integers),
    Stage("shape forests", shape_forests),
    Stage("bound memory", bound_memory),
    Stage("pack inputs", pack),
    Stage("lower", lower, reference_graph=_narrowed_like_lowering),
    Stage("zipmap", add_zipmap),
)
