"""Builds a graph again through another builder: the way that lowering and narrowing rewrite a graph and keep the old one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx_ir as ir

from onnxhub.ir import control, schemas
from onnxhub.ir.builder import Builder
from onnxhub.ir.graphs import remove_unused
from onnxhub.ir.types import TensorType, type_of
from onnxhub.ir.values import Value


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
        return self.op._build(node.op_type, node.domain, inputs, attributes, [self.type(raw) for raw in node.outputs])

    def run(self, graph: ir.Graph, outputs: Sequence[ir.Value] | None = None) -> ir.Graph:
        """With `outputs`, the copy gives those values of the graph in place of its own, named o0, o1 and so on."""
        results = self._nodes(graph)(*(self.op.input(raw.name, self.type(raw)) for raw in graph.inputs))
        self.op._close(results if outputs is None else [self.value(raw) for raw in outputs])
        for index, raw in enumerate(self.op.graph.outputs):
            raw.name = graph.outputs[index].name if outputs is None else f"o{index}"
        remove_unused(self.op.graph)
        return self.op.graph

    def _nodes(self, graph: ir.Graph) -> Callable[..., list[Value]]:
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
                attributes[name], _ = control.subgraph(self.op, [self.type(x) for x in body.inputs], self._nodes(body))
        results = self.node(node, [None if raw is None else self.value(raw) for raw in node.inputs], attributes)
        self.values.update(zip(node.outputs, results, strict=True))
        if "guard" in node.meta and (made := results[0].raw.producer()):
            made.meta["guard"] = node.meta["guard"]
