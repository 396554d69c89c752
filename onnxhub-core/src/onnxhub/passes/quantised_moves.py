"""Keeps a quantised tensor quantised while it is only moved.

A Transpose, Reshape or the like that reads a DequantizeLinear with one scale, and that no QuantizeLinear follows, gets
a QuantizeLinear and a DequantizeLinear with that scale behind it. They change no value. A runtime can then move the
integers, and fuse the next op. onnxruntime would add them itself, but for int8 at opset 21 it then fails to load.
"""

import onnx_ir as ir

from onnxhub.ir.graphs import all_nodes, made_by
from onnxhub.passes.rewiring import hand_over, node_beside, only_reader

_MOVES = ("MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")


def requantise_moves(graph: ir.Graph) -> None:
    for node in list(all_nodes(graph)):
        if node.domain or node.op_type not in _MOVES or (before := made_by(node.inputs[0], "DequantizeLinear")) is None:
            continue
        stored, *parameters = (x for x in before.inputs if x is not None)
        if stored.dtype != ir.DataType.INT8 or len(parameters) != 2 or parameters[0].shape != ir.Shape([]):
            continue
        moved = node.outputs[0]
        reader = only_reader(moved)
        if reader is not None and reader.op_type == "QuantizeLinear":
            continue
        quantise = node_beside(node, "QuantizeLinear", [moved, *parameters])
        quantise.outputs[0].dtype = stored.dtype
        dequantise = node_beside(node, "DequantizeLinear", [quantise.outputs[0], *parameters])
        dequantise.outputs[0].type = moved.type
        quantise.outputs[0].shape = dequantise.outputs[0].shape = moved.shape
        assert node.graph is not None
        node.graph.insert_after(node, [quantise, dequantise])
        hand_over(moved, dequantise.outputs[0])
        quantise.replace_input_with(0, moved)
