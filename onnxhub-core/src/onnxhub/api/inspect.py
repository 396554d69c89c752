"""What `onnxhub inspect` finds in a model, with nothing written."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

from onnxhub.api.convert import port
from onnxhub.opsets.negotiation import reachable
from onnxhub.opsets.plan import DEFAULT
from onnxhub.options import Options
from onnxhub.pipeline.compile import optimised
from onnxhub.pipeline.frontend import make_draft, open_model
from onnxhub.report import Port, Step


@dataclass(frozen=True)
class Inspection:
    model: str
    framework: str
    inputs: list[Port]
    outputs: list[Port]
    steps: list[Step]
    opsets: list[int]
    """Those that the model can reach."""
    notices: list[str]

    def text(self) -> str:
        widths = [
            min(max((len(getattr(step, side)) for step in self.steps), default=0), 60) for side in ("path", "kind")
        ]
        lines = [f"{self.model}  {self.framework}, {len(self.steps)} operator{'s' * (len(self.steps) != 1)}"]
        for step in self.steps:
            result = f"UNSUPPORTED: {step.refusal}" if step.refusal else ", ".join(step.outputs)
            lines.append(f"  {step.path:<{widths[0]}}  {step.kind:<{widths[1]}}  {result}")
        lines += [
            f"{title} {', '.join(map(str, ports))}"
            for title, ports in (("in  ", self.inputs), ("out ", self.outputs))
            if ports
        ]
        runs = [
            [n for _, n in run] for _, run in itertools.groupby(enumerate(self.opsets), lambda pair: pair[1] - pair[0])
        ]
        spans = ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
        return "\n".join(
            [*lines, f"opsets: {spans or 'none, so it cannot be converted'}", *(f"note: {n}" for n in self.notices)]
        )


def inspect_model(model: Any, sample: Any, options: Options) -> Inspection:
    draft = make_draft(open_model(model, sample, options), options, DEFAULT)
    steps, graph = draft.steps(), draft.op.graph
    if not any(step.refusal for step in steps):
        draft.raise_refusals()
    opsets = reachable(optimised(draft)[0], options) if draft.outputs else []
    inputs, outputs = (list(map(port, side)) for side in (graph.inputs, graph.outputs))
    return Inspection(draft.title, draft.reference.framework, inputs, outputs, steps, opsets, draft.op.notices)
