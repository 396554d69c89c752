"""The model on its way through the stages."""

from __future__ import annotations

import functools
import importlib.metadata
from dataclasses import dataclass, field

import onnx_ir as ir

from onnxhub.context import ConversionContext
from onnxhub.ir.packing import Packing
from onnxhub.ir.schemas import EXTENSIONS
from onnxhub.ir.serialising import Export
from onnxhub.opsets.lowering import Lowered
from onnxhub.opsets.negotiation import used_opsets
from onnxhub.opsets.plan import DEFAULT, Plan
from onnxhub.options import Options
from onnxhub.passes.edges import Edge
from onnxhub.passes.zipmap import ZipMap
from onnxhub.program.source import SourceGraph


@dataclass(frozen=True)
class Program:
    """A stage gives a changed copy of this, and leaves the graph that it was given as it is."""

    source: SourceGraph
    plan: Plan
    graph: ir.Graph
    """The newest graph at opset 21."""
    inputs: list[Edge] = field(default_factory=list)
    outputs: list[Edge] = field(default_factory=list)
    """How the graph's inputs and outputs are renamed and transposed from the source's."""
    calibrated: bool = False
    """Whether a stage has learnt from the sample's even rows, so that only the odd ones can measure the loss."""
    before_forms: ir.Graph | None = None
    """The graph in which each forest was still one node, if some forest has been given another form."""
    switches: tuple[int, ...] = ()
    """For each forest that has two forms: the fewest rows that take the one for batches."""
    packing: Packing | None = None
    lowered: Lowered | None = None
    export: Export | None = None
    """The lowered graph, ready to be written."""
    zipmap: ZipMap | None = None

    @property
    def context(self) -> ConversionContext:
        return self.source.context

    @property
    def options(self) -> Options:
        return self.source.context.options


def exported(lowered: Lowered, metadata: dict[str, str] | None = None) -> Export:
    plan = lowered.op.plan
    opsets = used_opsets(lowered.graph, plan)
    return Export(lowered.graph, opsets, plan.ir_version(opsets), metadata or {}, _core_version())


def lowered_for_this_runtime(graph: ir.Graph, options: Options) -> Lowered:
    """The graph as the installed onnxruntime can run it, at opset 21, or a later one whose ops it may hold."""
    return Lowered(graph, Plan(max(DEFAULT, options.opset or 0), {EXTENSIONS: 1}), options)


@functools.cache
def _core_version() -> str:
    return importlib.metadata.version("onnxhub-core")
