"""For a plugin whose framework has an exporter of its own: that exporter's model as a part of the graph."""

from __future__ import annotations

import onnx

from onnxhub.ir import Builder, Value


def inline_onnx(op: Builder, proto: onnx.ModelProto, *inputs: Value) -> list[Value]:
    """Builds the nodes of an ONNX model of any opset on these inputs, and gives its outputs."""
    # The rules use onnxhub.nn, which imports this module.
    from onnxhub.frontends.onnx.reader import read_model
    from onnxhub.frontends.onnx.replay import Frame
    from onnxhub.opsets.plan import make_plan

    model = read_model(proto)
    needed = model.graph.between(model.graph.inputs, model.graph.outputs)
    return Frame(op, model, make_plan(op.options), needed, path=op.writer.path, keeps_nan=True).run(inputs)
