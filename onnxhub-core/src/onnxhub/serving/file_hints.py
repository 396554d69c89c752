"""Reads the categories and thresholds of a file's inputs out of its graph."""

from __future__ import annotations

import onnx
import onnx_ir as ir

from onnxhub.ir.packing import Packing, width_of
from onnxhub.runtime.onnx_files import OpenFile
from onnxhub.verify.hint_tracing import gather_hints
from onnxhub.verify.hints import InputHints

_LARGE_BYTES = 1 << 20


def file_hints(file: OpenFile, *, with_trees: bool) -> dict[str, InputHints]:
    """Large weights and forests say nothing that is needed here, and are left out to save time."""
    model = file.model
    light = onnx.ModelProto(ir_version=max(model.ir_version, 4), opset_import=model.opset_import)
    graph = light.graph
    weights = {tensor.name for tensor in model.graph.initializer}
    graph.input.extend(port for port in model.graph.input if port.name not in weights)
    if file.packing:
        _join_members(graph, file.packing)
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


def _join_members(graph: onnx.GraphProto, packing: Packing) -> None:
    """Puts the members of each packed input in its place, so that the hints are theirs."""
    others = [port for port in graph.input if port.name not in packing.ports]
    del graph.input[:]
    graph.input.extend(others)
    for port, inputs in packing.members.items():
        kind = onnx.helper.np_dtype_to_tensor_dtype(packing.ports[port].dtype)
        for name, given in inputs.items():
            graph.input.append(onnx.helper.make_tensor_value_info(name, kind, ["N", width_of(given)]))
        graph.node.append(onnx.helper.make_node("Concat", list(inputs), [port], axis=1))
