"""Verifies a compiled model, by walking the stages that it went through.

If no stage has lost precision, the file is held to the source. Otherwise the graph before the first loss is held to
the source, the file is held to the reference graph of the last loss, and the loss itself is measured.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import onnx
import onnx_ir as ir

from onnxhub.errors import OnnxHubError
from onnxhub.ir.serialising import PROTOBUF_BYTES, Export
from onnxhub.ir.types import FLOAT32, FLOAT64, DType, type_of
from onnxhub.opsets.lifting import lifted
from onnxhub.opsets.lowering import Lowered
from onnxhub.opsets.plan import LOWEST
from onnxhub.passes.precision.half import FLOAT16
from onnxhub.program.program import Program, exported, lowered_for_this_runtime
from onnxhub.program.runs import Compiled
from onnxhub.report import Verification
from onnxhub.runtime.session import RunError, Session
from onnxhub.verify.batches import Feeds, Side, in_company, in_parts
from onnxhub.verify.comparison import coarsest, working_precision
from onnxhub.verify.cost import with_cost
from onnxhub.verify.source_check import SourceCheck


@dataclass(frozen=True)
class Loss:
    full_precision: ir.Graph
    """The graph before the first stage that has lost precision."""
    reference_graph: ir.Graph
    """An opset 21 graph that has lost as much as the file."""


def verify_compiled(compiled: Compiled, check: SourceCheck, content: Callable[[], onnx.ModelProto]) -> Verification:
    """`content` gives the file as it will be written."""
    program = compiled.program
    assert program.lowered is not None
    framework = program.source.reference.framework
    if program.source.reference.partial:
        return Verification("not compared", framework, "the file is incomplete")
    if domains := compiled.foreign_domains:
        return Verification("not compared", framework, f"onnxruntime has no ops of {', '.join(domains)}")

    file = _as_side(check, program, program.graph, _open_file(compiled.export, content))
    file_precisions = _precisions(program, program.before_forms or program.graph, program.lowered)
    loss = _find_loss(compiled)
    if loss is None:
        verification = check.run(file, file_precisions, file=file)
        if verification.status == "different":
            return verification
        return _hold_forms_together(check, program, file, file_precisions) or verification

    baseline = lowered_for_this_runtime(loss.full_precision, program.options)
    full_export = exported(baseline)
    full = _as_side(check, program, loss.full_precision, Session(full_export))
    verification = check.run(full, _precisions(program, loss.full_precision, baseline), file=file)
    if verification.status == "different":
        return verification
    reference = _as_side(check, program, loss.reference_graph, check.open(loss.reference_graph))
    fault = "lowering changed the answers of the narrowed opset 21 graph"
    difference = _hold_to(check, reference, file, file_precisions, fault)
    if difference := difference or _hold_forms_together(check, program, file, file_precisions):
        return difference
    if not check.lifelike:
        return verification
    sizes = (_size(full_export), _size(compiled.export))
    return with_cost(verification, program, [batch.feeds for batch in check.lifelike], (full, file), sizes)


def _size(export: Export) -> int:
    return export.weight_bytes if export.weight_bytes > PROTOBUF_BYTES else export.proto().ByteSize()


def _find_loss(compiled: Compiled) -> Loss | None:
    loss = None
    for stage, before, after in compiled.runs:
        if stage.reference_graph and (graph := stage.reference_graph(after)) is not None:
            loss = Loss(loss.full_precision if loss else before.graph, graph)
    return loss


def _hold_forms_together(
    check: SourceCheck, program: Program, file: Side, precisions: Mapping[str, DType]
) -> Verification | None:
    """A batch takes only one of a forest's two forms, so each batch is run again in a size that takes the other."""
    if not program.switches or not program.source.reference.tabular:
        return None
    if any(isinstance(dim, int) for given in program.source.inputs.values() for dim in (given.shape or ())[:1]):
        return None  # no other size can be fed
    few, many = min(program.switches) - 1, max(program.switches)
    fault = "the trees' form for batches differs from their form for a few rows"
    return _hold_to(check, in_parts(file, few), in_company(file, many), precisions, fault)


def _hold_to(
    check: SourceCheck, reference: Side, file: Side, precisions: Mapping[str, DType], fault: str
) -> Verification | None:
    """Gives the verdict if they differ."""
    test = check.new_test(reference, file, precisions)
    for batch in check.compared:
        test.run(batch)
    if test.mismatch is None:
        return None
    reason = f"{fault}: {test.mismatch.what}"
    checks = list(test.tally.checks.values())
    return Verification("different", check.source.reference.framework, reason, outputs=checks, worst=test.tally.worst)


def _open_file(export: Export, content: Callable[[], onnx.ModelProto]) -> Session:
    try:
        if export.opsets[""] < LOWEST:
            return Session(lifted(export))
        if export.weight_bytes > PROTOBUF_BYTES:
            return Session(export)
        return Session(content())
    except RunError as error:
        message = f"the converted file does not load, which is a fault in onnxhub or a plugin: {error}"
        raise OnnxHubError(message) from error


def _as_side(check: SourceCheck, program: Program, graph: ir.Graph, session: Session) -> Side:
    """A graph that takes and gives what the source does, whatever its names, layout and precision."""
    dtypes = {raw.name or "": type_of(raw).dtype for raw in graph.inputs}
    is_packed = list(dtypes) != [edge.name for edge in program.inputs]

    def run(feeds: Feeds) -> dict[str, object]:
        given = {edge.name: edge.to_file(feeds[edge.source]) for edge in program.inputs}
        if program.packing and is_packed:
            given = program.packing.pack(given)
        with np.errstate(over="ignore"):
            given = {name: given[name].astype(dtype, copy=False) for name, dtype in dtypes.items()}
        results = session.run(given)
        return {edge.source: edge.from_file(results[edge.name]) for edge in program.outputs}

    return check.bounded(run)


def _precisions(program: Program, graph: ir.Graph, lowered: Lowered) -> dict[str, DType]:
    """The precision in which each output that can be compared is computed."""
    floor = FLOAT64
    if any(wide.kind == "f" for _, wide, _ in lowered.narrowed.values()):
        floor = FLOAT32
    if program.options.quantize and lowered is program.lowered:
        floor = FLOAT16  # two sound integer kernels may round a value to different steps
    source = program.source
    outputs = zip(source.outputs, graph.outputs, strict=True)
    return {
        name: coarsest(working_precision(raw), floor)
        for name, raw in outputs
        if name not in source.reference.uncompared
    }
