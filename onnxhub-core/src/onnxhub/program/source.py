"""What the front end gives."""

from __future__ import annotations

from dataclasses import dataclass, field

import onnx_ir as ir

from onnxhub.context import ConversionContext
from onnxhub.errors import OnnxHubError, UnsupportedError
from onnxhub.ir import TensorType, Topology, Variable
from onnxhub.ir.evaluation import Results
from onnxhub.ir.types import type_of
from onnxhub.plugins.hookspecs import Reference
from onnxhub.program.refusals import refusal_text
from onnxhub.report import OperatorSummary


@dataclass
class SourceGraph:
    """The graph as the converters wrote it. Stages work on copies, so that a mismatch can be traced in this one."""

    title: str
    context: ConversionContext
    topology: Topology
    reference: Reference
    graph: ir.Graph
    results: Results = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    """The outputs' names as the source knows them. It is empty after a refusal."""

    @property
    def inputs(self) -> dict[str, TensorType]:
        """What the source takes. The graph may read the clock too."""
        clocks = self.context.interface.clocks
        return {raw.name or "": type_of(raw) for raw in self.graph.inputs if raw.name not in clocks}

    def operator_summaries(self) -> list[OperatorSummary]:
        """The operators as the report lists them. Glue is left out."""
        summaries: list[OperatorSummary] = []
        makers: dict[Variable, list[int]] = {}
        for operator in self.topology.walk():
            places = sorted({place for variable in operator.inputs for place in makers.get(variable, ())})
            if operator.kind:
                types = [f"{variable.name} {variable.type or '?'}".lstrip() for variable in operator.outputs]
                summaries.append(OperatorSummary(operator.path, operator.title, types, places, operator.refusal))
                places = [len(summaries) - 1]
            makers.update(dict.fromkeys(operator.outputs, places))
        return summaries

    def raise_refusals(self) -> None:
        """Raises one error for all operators that were refused, if any was."""
        refused = [operator for operator in self.topology.walk() if operator.refusal]
        if not refused:
            return
        cause = refused[0].cause
        is_about_the_whole = len(refused) == 1 and not refused[0].kind
        if is_about_the_whole and isinstance(cause, OnnxHubError):
            raise cause
        causes = [(operator.path or "the model", operator.refusal or "") for operator in refused]
        raise UnsupportedError(refusal_text(self.title, causes, "cannot be converted")) from cause
