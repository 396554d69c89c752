"""Core's half of a conversion: runs the stages, and checks that the result loads."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import onnx

from onnxhub.errors import OnnxHubError
from onnxhub.ir.schemas import EXTENSIONS, MICROSOFT, ML
from onnxhub.ir.serialising import Export
from onnxhub.opsets.plan import LOWEST, Plan
from onnxhub.pipeline.frontend import SourceGraph
from onnxhub.pipeline.program import Program
from onnxhub.pipeline.stages import STAGES, Stage
from onnxhub.progress import step
from onnxhub.runtime.session import RunError, Session

_STOCK_DOMAINS = ("", ML, MICROSOFT, EXTENSIONS)


class StageRun(NamedTuple):
    stage: Stage
    before: Program
    after: Program


@dataclass(frozen=True)
class Compiled:
    runs: list[StageRun]
    """The stages that had something to do, in order."""
    export: Export

    @property
    def program(self) -> Program:
        """What the last stage gave."""
        return self.runs[-1].after

    @property
    def foreign_domains(self) -> list[str]:
        """The file's domains that onnxruntime cannot run."""
        return [domain for domain in self.export.opsets if domain not in _STOCK_DOMAINS]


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
