"""Builds a graph again through another builder: how lowering and narrowing rewrite one and keep the old."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx_ir as ir

from onnxhub.ir import control, schemas
from onnxhub.ir.builder import Builder
from onnxhub.ir.graphs import remove_unused
from onnxhub.ir.types import TensorType, type_of
from onnxhub.ir.values import Value


def finish(op: Builder, results: Sequence[Value], names: Sequence[str | None]) -> ir.Graph:
    op._close(results)
    for raw, name in zip(op.graph.outputs, names, strict=True):
        raw.name = name
    remove_unused(op.graph)
    return op.graph


class Replay:
    """Copies a graph node by node. A subclass changes what it likes on the way."""

    def __init__(self, op: Builder) -> None:
        self.op = op
        self.values: dict[ir.Value, Value] = {}

    def type(self, raw: ir.Value) -> TensorType:
        return type_of(raw)

    def value(self, raw: ir.Value) -> Value:
        if raw not in self.values:
            assert raw.const_value is not None
            self.values[raw] = self.op.constant(schemas.array_of(raw.const_value))
        return self.values[raw]

    def node(self, node: ir.Node, inputs: Sequence[Value | None], attributes: Mapping[str, Any]) -> Sequence[Value]:
        types = [self.type(raw) for raw in node.outputs]
        results = self.op._build(node.op_type, node.domain, inputs, attributes, types)
        for x, given in zip(results, types, strict=True):
            if x.shape != given.shape and x.const is None and not x.raw.is_graph_input():
                x.refine(given.shape)
        return results

    def run(self, graph: ir.Graph, outputs: Sequence[ir.Value] | None = None) -> ir.Graph:
        """With `outputs`, the copy gives those values of the graph in place of its own."""
        results = self.body(graph)(*(self.op.input(raw.name, self.type(raw)) for raw in graph.inputs))
        if outputs is None:
            return finish(self.op, results, [raw.name for raw in graph.outputs])
        return finish(self.op, [self.value(raw) for raw in outputs], [f"probe {i}" for i in range(len(outputs))])

    def body(self, graph: ir.Graph) -> Callable[..., list[Value]]:
        def body(*inputs: Value) -> list[Value]:
            self.values.update(zip(graph.inputs, inputs, strict=True))
            for node in graph:
                with self.op._acting(None, node.meta.get("path", "")):
                    self._copy(node)
            return [self.value(raw) for raw in graph.outputs]

        return body

    def _copy(self, node: ir.Node) -> None:
        attributes = schemas.attributes_of(node)
        for name, body in attributes.items():
            if isinstance(body, ir.Graph):
                attributes[name], _ = control.subgraph(self.op, [self.type(x) for x in body.inputs], self.body(body))
        inputs: list[Any] = [None if raw is None else self.value(raw) for raw in node.inputs]
        # The new builder hangs the guards on an output of its own.
        if "guard" in node.meta:
            self.op._guard(inputs[1], node.meta["guard"])
            self.values[node.outputs[0]] = self.op.constant([0])
        elif "anchor" in node.meta:
            self.values[node.outputs[0]] = inputs[0]
        else:
            self.values.update(zip(node.outputs, self.node(node, inputs, attributes), strict=True))
