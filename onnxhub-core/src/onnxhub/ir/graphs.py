"""Walking and trimming finished graphs, bodies included."""

import contextlib
import gc
from collections.abc import Iterator

import onnx_ir as ir


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """A growing graph is no garbage, yet Python's searches through it would take two fifths of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def bodies(node: ir.Node) -> list[ir.Graph]:
    if node.op_type not in ("If", "Loop", "Scan", "SequenceMap"):
        return []
    return [item.value for item in node.attributes.values() if item.type == ir.AttributeType.GRAPH]


def all_nodes(graph: ir.Graph) -> Iterator[ir.Node]:
    for node in graph:
        yield node
        for body in bodies(node):
            yield from all_nodes(body)


def discard(graph: ir.Graph) -> None:
    """Lets go of the outer values that a dropped body reads, so that they no longer count as used."""
    for node in all_nodes(graph):
        for index in range(len(node.inputs)):
            node.replace_input_with(index, None)


def remove_unused(graph: ir.Graph) -> None:
    for node in reversed(graph):
        used = any(value.uses() or value.is_graph_output() for value in node.outputs)
        for body in bodies(node):
            (remove_unused if used else discard)(body)
        if not used:
            graph.remove(node, safe=True)
