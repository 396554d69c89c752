"""Builds a graph from a function of the builder, and runs it in onnxruntime with no optimisation."""

import onnx
import onnx_ir as ir
import onnxruntime as ort

from onnxhub.ir import Builder, TensorType
from onnxhub.ir.graphs import remove_unused
from onnxhub.ir.guards import set_outputs


def build(function, arrays, free=(0,)):
    op = Builder()
    shapes = [[f"d{axis}" if axis in free else size for axis, size in enumerate(x.shape)] for x in arrays]
    inputs = [
        op.input(f"x{i}", TensorType(x.dtype, shape)) for i, (x, shape) in enumerate(zip(arrays, shapes, strict=True))
    ]
    results = function(op, *inputs)
    set_outputs(op.writer, results if isinstance(results, list | tuple) else [results])
    remove_unused(op.graph)
    return op.graph


def run(graph, arrays):
    """Also holds the graph to ONNX's checker, and every recorded shape to ONNX's own inference."""
    values = dict.fromkeys(x for node in graph.all_nodes() for x in (*node.inputs, *node.outputs) if x is not None)
    values |= dict.fromkeys(x for body in graph.subgraphs() for x in body.inputs)
    for number, value in enumerate(value for value in values if value not in list(graph.inputs)):
        value.name = f"v{number}"
        if value.const_value is not None:
            graph.register_initializer(value)
    graph.opset_imports[""] = 21
    model = ir.to_proto(ir.Model(graph, ir_version=10))
    onnx.checker.check_model(model, full_check=True)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {f"x{i}": x for i, x in enumerate(arrays)})


def evaluate(function, *arrays, free=(0,)):
    return run(build(function, arrays, free), arrays)


def op_types(graph):
    return [node.op_type for node in graph.all_nodes()]
