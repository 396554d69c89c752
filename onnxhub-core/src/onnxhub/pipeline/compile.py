"""Core's half of a conversion: optimise, negotiate, lower and check."""

from __future__ import annotations

import functools
import importlib.metadata
from dataclasses import dataclass

import numpy as np
import onnx
import onnx_ir as ir

from onnxhub.errors import OnnxHubError, UnsupportedError
from onnxhub.ir import Builder
from onnxhub.ir.schemas import EXTENSIONS, MICROSOFT, ML
from onnxhub.ir.serialising import Export
from onnxhub.ir.types import dtype_name
from onnxhub.opsets.lowering import Lowered
from onnxhub.opsets.negotiation import obstacles, used_opsets
from onnxhub.opsets.plan import DEFAULT, LOWEST, Plan
from onnxhub.options import Options
from onnxhub.passes import optimise
from onnxhub.passes.edges import Edge, copy_with_edges, plan_edges
from onnxhub.passes.precision.narrowing import Narrowed, NarrowedInPlaces
from onnxhub.pipeline.frontend import Draft, refusal_text
from onnxhub.progress import step
from onnxhub.runtime.session import RunError, Session

_STOCK = ("", ML, MICROSOFT, EXTENSIONS)


@dataclass
class Product:
    """The graph at each stage. `narrow` is `wide` itself unless less precision was asked for."""

    inputs: list[Edge]
    outputs: list[Edge]
    wide: ir.Graph
    narrow: ir.Graph
    lowered: Lowered
    export: Export
    options: Options

    @property
    def foreign_domains(self) -> list[str]:
        return [domain for domain in self.export.opsets if domain not in _STOCK]

    def twin(self) -> ir.Graph:
        """The opset 21 graph that has lost the same precision as the file."""
        return NarrowedInPlaces(Builder(self.options), self.lowered.narrowed).run(self.narrow)


@functools.cache
def _version() -> str:
    return importlib.metadata.version("onnxhub-core")


def exported(lowered: Lowered, metadata: dict[str, str] | None = None) -> Export:
    plan = lowered.op.plan
    opsets = used_opsets(lowered.graph, plan)
    return Export(lowered.graph, opsets, plan.ir_version(opsets), metadata or {}, _version())


def plain(graph: ir.Graph, options: Options) -> Lowered:
    """A graph as the installed runtime can run it, at opset 21."""
    return Lowered(graph, Plan(DEFAULT, {EXTENSIONS: 1}), options)


def optimised(draft: Draft) -> tuple[ir.Graph, list[Edge], list[Edge]]:
    inputs, outputs = plan_edges(draft.op.graph, draft.outputs, draft.op.options)
    graph = copy_with_edges(draft.op.graph, inputs, outputs, draft.op.options)
    optimise(graph)
    return graph, inputs, outputs


def make_product(draft: Draft, plan: Plan) -> Product:
    op, options = draft.op, draft.op.options
    wide, inputs, outputs = optimised(draft)
    narrow = wide
    demand = next((target for target in plan.targets if target.precision), None)
    if precision := options.precision or (demand and demand.precision):
        narrowing = Narrowed(Builder(options), np.dtype(precision))
        graph = narrowing.run(wide)
        if narrowing.changed:
            narrow = graph
            op.notice(
                f"narrowed to {precision}, as {'--precision' if options.precision or not demand else demand.name} asks"
            )
    step(f"lowering to {plan.title}")
    lowered = Lowered(narrow, plan, options)
    if lowered.blocked:
        raise UnsupportedError(
            refusal_text(draft.title, obstacles(narrow, lowered, options), f"cannot be converted to {plan.title}")
        )
    for wide_type, narrow_type in dict.fromkeys(loss[1:] for loss in lowered.narrowed.values()):
        names = sorted({name for name, *types in lowered.narrowed.values() if types == [wide_type, narrow_type]})
        op.notice(
            f"{', '.join(names)} narrowed from {dtype_name(wide_type)} to {narrow_type}: {plan.title} has no kernel"
        )
    for notice in lowered.op.notices:
        op.notice(notice)
    if draft.reference.partial:
        op.metadata["incomplete"] = draft.reference.partial
    product = Product(inputs, outputs, wide, narrow, lowered, exported(lowered, op.metadata), options)
    if MICROSOFT in product.export.opsets:
        op.notice(f"it uses ops of {MICROSOFT}, which stock onnxruntime has and other runtimes may lack")
    if not draft.reference.partial:
        _check(product)
    return product


def _check(product: Product) -> None:
    step("checking the file")
    weightless = product.export.weightless()
    try:
        if not product.foreign_domains and product.export.opsets[""] >= LOWEST:
            Session(weightless, optimize=False)
        # The checker wants a rank for every input and output. Runtimes do not.
        for edge in (*weightless.graph.input, *weightless.graph.output):
            if edge.type.HasField("tensor_type"):
                edge.type.tensor_type.shape.SetInParent()
        onnx.checker.check_model(weightless)
    except (onnx.checker.ValidationError, RunError) as error:
        raise OnnxHubError(
            f"the converted graph does not load, which is a fault in onnxhub or a plugin: {error}"
        ) from error
