"""Gives the index of a class in place of its name, for runtimes that have no strings."""

import onnx_ir as ir

from onnxhub.ir import STRING, Builder
from onnxhub.ir.graphs import made_by
from onnxhub.ir.rewriter import Rewriter, finish
from onnxhub.ir.types import INT64, type_of


def index_classes(graph: ir.Graph) -> tuple[ir.Graph, dict[str, list[str]]]:
    """A copy in which each output that picks from a list of strings is the index, and those lists by output."""
    op = Builder()
    inputs = [op.input(raw.name, type_of(raw)) for raw in graph.inputs]
    results = Rewriter(op).body(graph)(*inputs)
    output_names = [str(raw.name) for raw in graph.outputs]
    class_names = {}
    for place, name in enumerate(output_names):
        if (gather := made_by(results[place].raw, "Gather")) is None:
            continue
        table, indices = (op.writer.wrap(raw) for raw in gather.inputs if raw is not None)
        if table.dtype == STRING and table.const is not None and table.rank == 1:
            class_names[name] = table.const.tolist()
            results[place] = indices.astype(INT64)
    return finish(op, results, output_names), class_names
