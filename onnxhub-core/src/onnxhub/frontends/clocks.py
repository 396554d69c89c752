"""Keeps a clock as an input only if an answer depends on it. Code also reads it to log how long it took."""

from __future__ import annotations

import onnx_ir as ir

from onnxhub.context import ConversionContext
from onnxhub.ir.graphs import bodies, discard, inner_nodes, needed_nodes


def settle_clocks(graph: ir.Graph, context: ConversionContext) -> None:
    clocks = [raw for raw in graph.inputs if raw.name in context.interface.clocks]
    needed = needed_nodes(graph) if clocks else set()
    for clock in clocks:
        if any(node in needed for node in clock.consumers()):
            context.notice(f"the code reads the clock: `onnxhub run` fills in {clock.name}, in microseconds since 1970")
        else:
            remove_with_readers(graph, clock)
            context.interface.clocks.remove(clock.name or "")


def remove_with_readers(graph: ir.Graph, unneeded: ir.Value) -> None:
    """For an input that no output depends on."""
    values: set[ir.Value | None] = {unneeded}
    readers = []
    for node in graph:
        parts = [node, *inner_nodes(node)]
        if any(not values.isdisjoint(part.inputs) for part in parts):
            values.update(node.outputs)
            readers.append(node)
    for node in reversed(readers):
        for body in bodies(node):
            discard(body)
        graph.remove(node, safe=True)
    graph.inputs.remove(unneeded)
