"""Which runtimes an ONNX file reaches without a conversion, and which of their known faults it meets."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.frontends.onnx.graph import OnnxModel
from onnxhub.frontends.onnx.integers import may_saturate
from onnxhub.frontends.onnx.typed import typed_graph
from onnxhub.ir import schemas
from onnxhub.ir.graphs import all_nodes
from onnxhub.ir.schemas import MICROSOFT, ML, WRITTEN
from onnxhub.ir.types import dtype_name, numpy_dtype
from onnxhub.opsets.dtypes import main_variable
from onnxhub.opsets.lowering import Lowered
from onnxhub.opsets.negotiation import oldest_runtime
from onnxhub.opsets.plan import LOWEST, Plan
from onnxhub.opsets.workarounds.onnxruntime import faults_met
from onnxhub.pipeline.stages import bound_integers
from onnxhub.program.program import Program
from onnxhub.runtime.session import RunError, Session
from onnxhub.targets.profiles import Target, all_targets
from onnxhub.targets.quirks import Quirk
from onnxhub.targets.releases import CEILINGS, FIXED_IN, format_release, parse_release


@dataclass(frozen=True)
class Reach:
    """What one runtime makes of the file."""

    runtime: str
    loads: bool
    detail: str
    """Why it does not load the file or, for onnxruntime, which releases give the right answers."""
    faults: list[str]

    def text(self) -> str:
        verdict = (self.detail or "yes") if self.loads else f"no: {self.detail}"
        if not self.faults:
            return verdict
        return f"{self.detail or 'it loads'}, and meets known faults: {'; '.join(self.faults)}"


def reaches(model: OnnxModel, program: Program | None) -> list[Reach]:
    """For onnxruntime and each target. `program` is the model at opset 21, unless some op of it was refused."""
    graph = typed_graph(model)
    used = {node.domain for node in all_nodes(graph)}
    opsets = {"": LOWEST} | {domain: version for domain, version in model.opsets.items() if domain in used | {""}}
    targets = [_target_reach(target, model, graph, opsets, program) for target in all_targets()]
    return [_onnxruntime_reach(model, graph, opsets), *targets]


def _onnxruntime_reach(model: OnnxModel, graph: ir.Graph, opsets: dict[str, int]) -> Reach:
    try:
        Session(model.origin, optimize=False, extensions=schemas.EXTENSIONS in opsets)
    except RunError as error:
        return Reach("onnxruntime", False, f"the installed release says: {error}", [])
    faults = [f"{fault} (before {format_release(FIXED_IN[fault])})" for fault in sorted(faults_met(graph))]
    if may_saturate(model):
        faults.append("int8 products saturate (every release, on x86 without VNNI)")

    # A release refuses a file for a version that it states, even if no node is of that domain.
    stated = opsets | {"": max(opsets[""], LOWEST), ML: model.opsets.get(ML, 0)}
    by_ir_version = [release for release, highest in CEILINGS.items() if highest.ir_version >= model.header.ir_version]
    by_ops = oldest_runtime(graph, stated)
    if not by_ops or not by_ir_version:
        return Reach("onnxruntime", True, "the installed release", faults)
    oldest = max(parse_release(by_ops), min(by_ir_version))
    return Reach("onnxruntime", True, f"{format_release(oldest)} or later", faults)


def _target_reach(
    target: Target, model: OnnxModel, graph: ir.Graph, opsets: dict[str, int], program: Program | None
) -> Reach:
    plan = Plan(max(opsets[""], LOWEST), {}, (target,))
    obstacle = next(_past_ceilings(target, model, opsets), None) or next(_without_kernels(plan, graph, opsets), None)
    if obstacle:
        return Reach(target.name, False, obstacle, [])
    if program is None:
        return Reach(target.name, True, "it loads, and its known faults were not looked for", [])
    return Reach(target.name, True, "", [str(quirk) for quirk in target.quirks if _meets(quirk, program, plan)])


def _past_ceilings(target: Target, model: OnnxModel, opsets: dict[str, int]) -> Iterator[str]:
    for domain, version in opsets.items():
        ceiling = target.ceilings.get(domain, version if domain in (*WRITTEN, MICROSOFT) else 0)
        if not ceiling:
            yield f"it has no {domain}"
        elif version > ceiling:
            yield f"it stops at {domain or 'opset'} {ceiling}"
    if opsets[""] < (target.lowest_opset or 0):
        yield f"it starts at opset {target.lowest_opset}"
    if target.ir_version and model.header.ir_version > target.ir_version:
        yield f"it stops at IR version {target.ir_version}"


def _without_kernels(plan: Plan, graph: ir.Graph, opsets: dict[str, int]) -> Iterator[str]:
    for node in all_nodes(graph):
        if plan.targets[0].precision and any(x is not None and x.dtype == ir.DataType.DOUBLE for x in node.inputs):
            yield "it has no float64"
        signature = schemas.signature(node.op_type, node.domain, opsets[node.domain])
        if not plan.has_op(node.op_type) or (signature is None and node.domain in WRITTEN):
            yield f"it has no {node.op_type}"
        if signature is None:
            continue
        for index, x in enumerate(node.inputs):
            picks_the_kernel = signature.input(index) == main_variable(signature)
            if x is None or not isinstance(x.type, ir.TensorType) or not picks_the_kernel:
                continue
            if not plan.has_kernel(signature, dtype := numpy_dtype(x.type.dtype)):
                yield f"it has no {node.op_type} for {dtype_name(dtype)}"


def _meets(quirk: str, program: Program, plan: Plan) -> bool:
    """Whether a conversion would write other nodes, or refuse, on account of this quirk."""
    (target,) = plan.targets
    if quirk == Quirk.INT64_AS_INT32:
        try:
            bound_integers(replace(program, plan=plan))
        except UnsupportedError:
            return True
        return False
    plans = (replace(plan, targets=(replace(target, quirks=quirks),)) for quirks in ((), (quirk,)))
    without, within = (Lowered(program.graph, each, program.options) for each in plans)
    return without.blocked != within.blocked or _op_types(without.graph) != _op_types(within.graph)


def _op_types(graph: ir.Graph) -> list[str]:
    return [node.op_type for node in all_nodes(graph)]
