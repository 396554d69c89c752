"""Copies a graph through a new builder. Lowering and narrowing work this way, and so leave the old graph whole."""

from collections.abc import Callable, Iterable, Sequence

import onnx_ir as ir

from onnxhub.ir import control, schemas
from onnxhub.ir.annotations import ANCHOR, FOREST, GUARD, PATH
from onnxhub.ir.builder import Builder
from onnxhub.ir.graphs import remove_unused
from onnxhub.ir.guards import add_guard, set_outputs
from onnxhub.ir.schemas import Attributes
from onnxhub.ir.types import TensorType, type_of
from onnxhub.ir.values import Inputs, Value


def finish(op: Builder, results: Sequence[Value], names: Sequence[str | None]) -> ir.Graph:
    """The builder's graph, with these outputs under these names, and without the nodes that they do not need."""
    set_outputs(op.writer, results)
    for raw, name in zip(op.graph.outputs, names, strict=True):
        raw.name = name
    remove_unused(op.graph)
    return op.graph


class Rewriter:
    """Copies a graph node by node, bodies included. A subclass overrides `type` or `node` to change it on the way."""

    def __init__(self, op: Builder) -> None:
        self.op = op
        self.values: dict[ir.Value, Value] = {}
        """The copy of each value of the old graph."""

    def type(self, raw: ir.Value) -> TensorType:
        """The type that a value of the old graph has in the copy."""
        return type_of(raw)

    def node(self, node: ir.Node, inputs: Inputs, attributes: Attributes) -> Sequence[Value]:
        """Builds the copy of a node from the copies of its inputs and bodies."""
        types = [self.type(raw) for raw in node.outputs]
        results = self.op.writer.build(node.op_type, node.domain, inputs, attributes, types)
        for x, given in zip(results, types, strict=True):
            if x.shape != given.shape and x.const is None and not x.raw.is_graph_input():
                x.refine(given.shape)
        if (traffic := FOREST.get(node)) and (copy := results[0].raw.producer()):
            FOREST.set(copy, traffic)
        return results

    def value(self, raw: ir.Value) -> Value:
        """The copy of a value. A constant is copied when it is first read."""
        if raw not in self.values:
            assert raw.const_value is not None
            self.values[raw] = self.op.constant(schemas.array_of(raw.const_value))
        return self.values[raw]

    def run(self, graph: ir.Graph, outputs: Sequence[ir.Value] | None = None) -> ir.Graph:
        """Gives the copy. With `outputs`, it computes those values of the graph in place of its own outputs."""
        inputs = [self.op.input(raw.name, self.type(raw)) for raw in graph.inputs]
        results = self.body(graph)(*inputs)
        if outputs is None:
            return finish(self.op, results, [raw.name for raw in graph.outputs])
        names = [f"probe {index}" for index in range(len(outputs))]
        return finish(self.op, [self.value(raw) for raw in outputs], names)

    def body(self, graph: ir.Graph) -> Callable[..., list[Value]]:
        """The graph as a function, which copies its nodes wherever it is called."""

        def copy_nodes(*inputs: Value) -> list[Value]:
            self.values.update(zip(graph.inputs, inputs, strict=True))
            self.copy(graph)
            return [self.value(raw) for raw in graph.outputs]

        return copy_nodes

    def copy(self, nodes: Iterable[ir.Node]) -> None:
        """Copies these nodes, whose inputs must have been copied."""
        for node in nodes:
            with self.op.writer.on_behalf_of(PATH.get(node)):
                self._copy(node)

    def _copy(self, node: ir.Node) -> None:
        attributes = schemas.attributes_of(node)
        for name, body in attributes.items():
            if isinstance(body, ir.Graph):
                input_types = [self.type(raw) for raw in body.inputs]
                attributes[name], _ = control.subgraph(self.op.writer, input_types, self.body(body))
        read = node.inputs[:1] if ANCHOR.get(node) else node.inputs
        inputs = [None if raw is None else self.value(raw) for raw in read]

        # The new builder ties the guards to an output of its own, so the old anchor is left out.
        if (rule := GUARD.get(node)) is not None:
            assert inputs[0] is not None
            add_guard(self.op.writer, inputs[0], rule)
        elif ANCHOR.get(node):
            assert inputs[0] is not None
            self.values[node.outputs[0]] = inputs[0]
        else:
            self.values.update(zip(node.outputs, self.node(node, inputs, attributes), strict=True))
