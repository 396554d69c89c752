"""Moves guards out of If, Loop and Scan, for a runtime that cannot fail and marks the outputs instead.

A mark on a body's result could be lost on the way to the outputs. So each body counts its faults into one more result,
and a guard on that count stands beside the node.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable

import onnx_ir as ir

from onnxhub.ir import Builder, TensorType, Value, control, schemas
from onnxhub.ir.annotations import GUARD, PATH
from onnxhub.ir.graphs import inner_nodes
from onnxhub.ir.rewriter import Rewriter
from onnxhub.ir.types import FLOAT32
from onnxhub.opsets.guards import count_true, faults_of

_COUNT = TensorType(FLOAT32, ())
"""TensorRT's Scan carries floats alone."""


def hoist_guards(graph: ir.Graph) -> ir.Graph:
    return _Hoisting(Builder()).run(graph) if any(map(_inner_guards, graph)) else graph


def _inner_guards(node: ir.Node) -> list[ir.Node]:
    return [inner for inner in inner_nodes(node) if GUARD.get(inner)]


class _Hoisting(Rewriter):
    def copy(self, nodes: Iterable[ir.Node]) -> None:
        for node in nodes:
            if guards := _inner_guards(node):
                rules = [rule for guard in guards if (rule := GUARD.get(guard))]
                with self.op.writer.on_behalf_of(PATH.get(node)):
                    count = self._copy_with_count(node)
                with self.op.writer.on_behalf_of(PATH.get(guards[0])):
                    causes = ", or ".join(dict.fromkeys(rule.message for rule in rules))
                    self.op.require(count < 1, causes, domain=all(rule.out_of_domain for rule in rules))
            else:
                super().copy([node])

    def _copy_with_count(self, node: ir.Node) -> Value:
        """The count is the last result of an If, and the last of a loop's states."""
        attributes = schemas.attributes_of(node)
        inputs = [None if raw is None else self.value(raw) for raw in node.inputs]
        is_loop = node.op_type == "Loop"
        if node.op_type == "If":
            state_place, place = None, len(node.outputs)
        else:
            state_place = len(inputs) - attributes.get("num_scan_inputs", 0)
            place = state_place - 2 * is_loop
            inputs.insert(state_place, self.op.constant(0, FLOAT32))
        for name, body in attributes.items():
            if isinstance(body, ir.Graph):
                attributes[name] = self._counting_body(body, state_place, place + is_loop)
        types = [self.type(raw) for raw in node.outputs]
        types.insert(place, _COUNT)
        results = self.op.writer.emit(node.op_type, "", inputs, attributes, types)
        count = results.pop(place)
        self.values.update(zip(node.outputs, results, strict=True))
        return count

    def _counting_body(self, body: ir.Graph, input_place: int | None, output_place: int) -> ir.Graph:
        op, input_types = self.op, [self.type(raw) for raw in body.inputs]
        if input_place is not None:
            input_types.insert(input_place, _COUNT)

        def counting(*given: Value) -> list[Value]:
            inputs = list(given)
            counts = [op.constant(0, FLOAT32) if input_place is None else inputs.pop(input_place)]
            results = self.body(body)(*inputs)
            guards = op.writer.block.guards
            counts += [count_true(op, [faults_of(op, guard)]).astype(FLOAT32) for guard in guards.values()]
            guards.clear()
            results.insert(output_place, functools.reduce(op.Add, counts))
            return results

        return control.subgraph(op.writer, input_types, counting)[0]
