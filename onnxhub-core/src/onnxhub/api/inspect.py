"""What `onnxhub inspect` finds in a model, with nothing written."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from onnxhub.api.as_it_is import Reach, reaches
from onnxhub.frontends.onnx.graph import OnnxModel
from onnxhub.ml.text.unjoined import FIRST_TO_JOIN
from onnxhub.opsets.negotiation import reachable
from onnxhub.opsets.plan import DEFAULT, LOWEST, Plan, newest
from onnxhub.options import Options
from onnxhub.pipeline.conversion import port
from onnxhub.pipeline.frontend import run_frontend
from onnxhub.pipeline.load import LoadedModel, load_model
from onnxhub.pipeline.stages import optimise
from onnxhub.program.program import Program
from onnxhub.program.source import SourceGraph
from onnxhub.report import OperatorSummary, Port

_WIDEST_COLUMN = 60


@dataclass(frozen=True)
class Inspection:
    model: str
    framework: str
    inputs: list[Port]
    outputs: list[Port]
    steps: list[OperatorSummary]
    opsets: list[int]
    """Those that the model can reach."""
    notices: list[str]
    as_it_is: list[Reach] = field(default_factory=list)
    """For an ONNX file: what each runtime makes of it without a conversion."""

    def text(self) -> str:
        count = "1 operator" if len(self.steps) == 1 else f"{len(self.steps)} operators"
        title = f"{self.model}  {self.framework}"
        lines = [f"{title}, {count}" if self.steps else title, *self._operator_lines()]
        for title, ports in (("in  ", self.inputs), ("out ", self.outputs)):
            if ports:
                lines.append(f"{title} {', '.join(map(str, ports))}")
        lines.append(f"opsets: {_ranges(self.opsets) or 'none, so it cannot be converted'}")
        if self.as_it_is:
            width = max(len(reach.runtime) for reach in self.as_it_is)
            lines += ["as it is:", *(f"  {reach.runtime:<{width}}  {reach.text()}" for reach in self.as_it_is)]
        lines += [f"note: {notice}" for notice in self.notices]
        return "\n".join(lines)

    def _operator_lines(self) -> list[str]:
        path_width = min(max((len(step.path) for step in self.steps), default=0), _WIDEST_COLUMN)
        kind_width = min(max((len(step.kind) for step in self.steps), default=0), _WIDEST_COLUMN)
        lines = []
        for step in self.steps:
            result = f"UNSUPPORTED: {step.refusal}" if step.refusal else ", ".join(step.outputs)
            lines.append(f"  {step.path:<{path_width}}  {step.kind:<{kind_width}}  {result}")
        return lines


def _ranges(numbers: list[int]) -> str:
    """Such as `7, 9 to 21`."""
    starts = [number for number in numbers if number - 1 not in numbers]
    ends = [number for number in numbers if number + 1 not in numbers]
    return ", ".join(str(a) if a == b else f"{a} to {b}" for a, b in zip(starts, ends, strict=True))


def inspect_model(model: object, sample: object, options: Options) -> Inspection:
    loaded = load_model(model, sample, options)
    if isinstance(loaded.model, OnnxModel):
        source, lowest = _onnx_source(loaded, loaded.model, options)
    else:
        source, lowest = run_frontend(loaded, options, DEFAULT), LOWEST
    steps = source.operator_summaries()
    if not any(step.refusal for step in steps):
        source.raise_refusals()  # of the model as a whole
    opsets, program = [], None
    if source.outputs:
        program = optimise(Program(source, Plan(DEFAULT, {}), source.graph))
        extra = {**options.extra_opset, **source.context.original.opsets}
        with_domains = replace(options, extra_opset=extra)
        opsets = [opset for opset in reachable(program.graph, with_domains) if opset >= lowest]
        if opsets[:1] == [FIRST_TO_JOIN]:
            opsets = [*_reachable_without_joins(loaded, with_domains), *opsets]
    inputs = list(map(port, source.graph.inputs))
    outputs = list(map(port, source.graph.outputs))
    found = Inspection(source.title, source.reference.framework, inputs, outputs, steps, opsets, source.context.notices)
    if not isinstance(loaded.model, OnnxModel):
        return found
    versions = ", ".join(f"{domain or 'opset'} {version}" for domain, version in sorted(loaded.model.opsets.items()))
    whole = None if options.inputs or options.outputs else program
    return replace(found, framework=f"ONNX, {versions}", as_it_is=reaches(loaded.model, whole))


def _reachable_without_joins(loaded: LoadedModel, options: Options) -> list[int]:
    """For the opsets that cannot join strings, texts are converted in another way."""
    if isinstance(loaded.model, OnnxModel):
        return []
    source = run_frontend(loaded, options, FIRST_TO_JOIN - 1)
    if not source.outputs:
        return []
    program = optimise(Program(source, Plan(DEFAULT, {}), source.graph))
    return [opset for opset in reachable(program.graph, options) if opset < FIRST_TO_JOIN]


def _onnx_source(loaded: LoadedModel, model: OnnxModel, options: Options) -> tuple[SourceGraph, int]:
    """Which ops stay whole hangs on the opset. Gives the graph for the lowest that refuses none, and that opset."""
    own = min(max(model.opsets.get("", DEFAULT), DEFAULT), newest())
    for opset in dict.fromkeys([LOWEST, DEFAULT, own]):
        source = run_frontend(loaded, replace(options, opset=opset), opset)
        if source.outputs:
            break
    return source, opset
