"""Gives each body the constants that it reads. onnxruntime hands an If all that both its branches take from outside."""

import onnx_ir as ir

from onnxhub.ir.graphs import all_nodes, bodies
from onnxhub.ir.serialising import PROTOBUF_BYTES

_MOST_BYTES = 1 << 16
"""A larger constant is written once, however many bodies read it."""


def own_constants(graph: ir.Graph) -> None:
    """For a lowered graph. It leaves one alone whose weights may need a file of their own."""
    constants = {x: x.const_value for node in all_nodes(graph) for x in node.inputs if x and x.const_value is not None}
    if sum(tensor.nbytes for tensor in constants.values()) > PROTOBUF_BYTES // 2:
        return
    inner = {body for node in all_nodes(graph) for body in bodies(node)}
    for constant, tensor in constants.items():
        uses = [use for use in constant.uses() if use.node.graph is not None]
        readers = dict.fromkeys(use.node.graph for use in uses)
        if len(readers) > 1 and tensor.nbytes > _MOST_BYTES:
            continue
        for body in inner.intersection(readers):
            node = ir.node("Constant", [], {"value": tensor})
            node.outputs[0].type, node.outputs[0].shape = constant.type, constant.shape
            body.insert_before(body[0], node)
            for reader, place in uses:
                if reader.graph is body:
                    reader.replace_input_with(place, node.outputs[0])
