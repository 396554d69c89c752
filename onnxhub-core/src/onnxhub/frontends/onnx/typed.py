"""The original's own nodes with their types, in the form that the checks of a lowered graph read."""

from __future__ import annotations

import contextlib
import math
from pathlib import Path

import onnx
import onnx.inliner
import onnx_ir as ir

from onnxhub.frontends.onnx.files import load_proto
from onnxhub.frontends.onnx.graph import OnnxModel
from onnxhub.frontends.onnx.reader import stated_type
from onnxhub.ir.graphs import all_nodes

_MOST_ITEMS = 1024


def typed_graph(model: OnnxModel) -> ir.Graph:
    """Local functions are inlined, and large weights are inputs. A type that onnx cannot infer is left open."""
    proto = onnx.ModelProto()
    proto.CopyFrom(load_proto(model.origin) if isinstance(model.origin, Path) else model.origin)
    listed = {item.name for item in proto.graph.input}
    for place, tensor in reversed(list(enumerate(proto.graph.initializer))):
        if math.prod(tensor.dims) > _MOST_ITEMS or tensor.data_location == onnx.TensorProto.EXTERNAL:
            if tensor.name not in listed:
                proto.graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
            del proto.graph.initializer[place]
    with contextlib.suppress(onnx.checker.ValidationError, onnx.shape_inference.InferenceError, RuntimeError):
        proto = onnx.inliner.inline_local_functions(proto)
        proto = onnx.shape_inference.infer_shapes(proto)
    for item in (*proto.graph.input, *proto.graph.value_info, *proto.graph.output):
        if stated_type(item.type) is None:  # onnx-ir has no maps
            item.ClearField("type")

    graph = ir.serde.deserialize_graph(proto.graph)
    for node in all_nodes(graph):
        if node.op_type == "Constant" and not node.domain:
            node.outputs[0].const_value = ir.convenience.get_const_tensor(node.outputs[0])
    return graph
