"""Core's half of a conversion: runs the stages, and checks that the result loads."""

from __future__ import annotations

import onnx

from onnxhub.errors import OnnxHubError
from onnxhub.opsets.plan import LOWEST, Plan
from onnxhub.pipeline.stages import STAGES
from onnxhub.program.program import Program
from onnxhub.program.runs import Compiled, StageRun
from onnxhub.program.source import SourceGraph
from onnxhub.progress import step
from onnxhub.runtime.session import RunError, Session


def compile_graph(source: SourceGraph, plan: Plan) -> Compiled:
    if source.reference.partial:
        source.context.metadata["incomplete"] = source.reference.partial
    program = Program(source, plan, source.graph)
    runs = []
    for stage in STAGES:
        step(f"stage: {stage.name}")
        result = stage.run(program)
        if result is not program:
            runs.append(StageRun(stage, program, result))
        program = result
    assert program.export is not None
    compiled = Compiled(runs, program.export)
    if not source.reference.partial:
        _check(compiled)
    return compiled


def _check(compiled: Compiled) -> None:
    step("checking the file")
    export = compiled.export
    model = export.weightless()
    try:
        if not compiled.foreign_domains and export.opsets[""] >= LOWEST:
            Session(model, optimize=False)
        # The checker wants a rank for every input and output. Runtimes do not.
        for port in (*model.graph.input, *model.graph.output):
            if port.type.HasField("tensor_type"):
                port.type.tensor_type.shape.SetInParent()
        onnx.checker.check_model(model)
    except (onnx.checker.ValidationError, RunError) as error:
        message = f"the converted graph does not load, which is a fault in onnxhub or a plugin: {error}"
        raise OnnxHubError(message) from error
