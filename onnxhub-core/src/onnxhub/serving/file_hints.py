"""Reads the categories and thresholds of a file's inputs out of its graph."""

from __future__ import annotations

import onnx
import onnx_ir as ir

from onnxhub.verify.hint_tracing import gather_hints
from onnxhub.verify.hints import InputHints

_LARGE_BYTES = 1 << 20


def file_hints(model: onnx.ModelProto, *, with_trees: bool) -> dict[str, InputHints]:
    """Large weights and forests say nothing that is needed here, and are left out to save time."""
    light = onnx.ModelProto(ir_version=max(model.ir_version, 4), opset_import=model.opset_import)
    graph = light.graph
    weights = {tensor.name for tensor in model.graph.initializer}
    graph.input.extend(port for port in model.graph.input if port.name not in weights)
    for tensor in model.graph.initializer:
        if tensor.ByteSize() < _LARGE_BYTES and tensor.data_location != tensor.EXTERNAL:
            graph.initializer.append(tensor)
        else:
            graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
    for node in model.graph.node:
        if node.op_type == "ZipMap":  # onnx-ir has no map type
            continue
        if not node.op_type.startswith("TreeEnsemble") or (with_trees and node.ByteSize() < 8 * _LARGE_BYTES):
            graph.node.append(node)
        else:
            graph.input.extend(onnx.ValueInfoProto(name=name) for name in node.output)
    return gather_hints(ir.serde.deserialize_model(onnx.shape_inference.infer_shapes(light)).graph)
