"""Small edits of a graph, for the passes that move and merge nodes."""

from typing import Any

import onnx_ir as ir

from onnxhub.ir.annotations import PATH
from onnxhub.ir.types import Array


def constant(array: Array) -> ir.Value:
    tensor = ir.Tensor(array)
    return ir.Value(shape=tensor.shape, type=ir.TensorType(tensor.dtype), const_value=tensor)


def operand(node: ir.Node, place: int) -> ir.Value | None:
    return node.inputs[place] if place < len(node.inputs) else None


def set_operand(node: ir.Node, place: int, value: ir.Value) -> None:
    if place >= len(node.inputs):
        node.resize_inputs(place + 1)
    node.replace_input_with(place, value)


def only_reader(value: ir.Value) -> ir.Node | None:
    uses = value.uses()
    reader = next(iter(uses)).node if len(uses) == 1 and not value.is_graph_output() else None
    return reader if reader is not None and reader.graph is value.graph else None


def node_beside(like: ir.Node, op_type: str, inputs: list[ir.Value], **attributes: Any) -> ir.Node:
    """A node on the account of the same source operator as `like`. It is not yet in a graph."""
    node = ir.node(op_type, inputs, attributes)
    node.outputs[0].dtype = inputs[0].dtype  # type: ignore[assignment]
    PATH.set(node, PATH.get(like))
    return node


def hand_over(old: ir.Value, new: ir.Value) -> None:
    """Makes `new` take the readers of `old`, its place among the outputs, and its name."""
    old.replace_all_uses_with(new, replace_graph_outputs=True)
    old.name, new.name = new.name, old.name
