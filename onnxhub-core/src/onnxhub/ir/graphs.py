"""Walking and trimming finished graphs, bodies included."""

from collections.abc import Collection, Iterator

import onnx_ir as ir

from onnxhub.ir.types import Array


def bodies(node: ir.Node) -> list[ir.Graph]:
    """The graphs that a node holds."""
    if node.op_type not in ("If", "Loop", "Scan", "SequenceMap"):
        return []
    return [item.value for item in node.attributes.values() if item.type == ir.AttributeType.GRAPH]


def all_nodes(graph: ir.Graph) -> Iterator[ir.Node]:
    """Each node, followed by those of its bodies."""
    for node in graph:
        yield node
        yield from inner_nodes(node)


def inner_nodes(node: ir.Node) -> Iterator[ir.Node]:
    """Those of its bodies, at any depth."""
    for body in bodies(node):
        yield from all_nodes(body)


def discard(graph: ir.Graph) -> None:
    """Lets go of the outer values that a dropped body reads, so that they no longer count as used."""
    for node in all_nodes(graph):
        for index in range(len(node.inputs)):
            node.replace_input_with(index, None)


def remove_unused(graph: ir.Graph) -> None:
    """Removes the nodes that no output needs."""
    for node in reversed(graph):
        if any(value.uses() or value.is_graph_output() for value in node.outputs):
            for body in bodies(node):
                remove_unused(body)
        else:
            for body in bodies(node):
                discard(body)
            graph.remove(node, safe=True)


def needed_nodes(graph: ir.Graph) -> set[ir.Node]:
    """The nodes that some output needs, with those of their bodies."""
    return _needed_for(graph, graph.outputs)


def sources_of(graph: ir.Graph, results: Collection[ir.Value]) -> set[ir.Value | None]:
    """These values, and all that they are computed from."""
    return {*results, *(value for node in _needed_for(graph, results) for value in node.inputs)}


def _needed_for(graph: ir.Graph, results: Collection[ir.Value]) -> set[ir.Node]:
    needed: set[ir.Node] = set()
    values: set[ir.Value | None] = set(results)
    for node in reversed(graph):
        if not values.isdisjoint(node.outputs):
            inner = list(inner_nodes(node))
            needed.update([node, *inner])
            values.update(value for part in (node, *inner) for value in part.inputs)
    return needed


def known(value: ir.Value | None) -> Array | None:
    """The value's content, if it is a constant."""
    return None if value is None or value.const_value is None else value.const_value.numpy()


def made_by(value: ir.Value | None, *op_types: str) -> ir.Node | None:
    """The node that makes the value, if it is one of these standard ops."""
    node = None if value is None else value.producer()
    return node if node is not None and not node.domain and node.op_type in op_types else None
