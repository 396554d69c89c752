"""Lifts a file of ONNX 1.0 form back to opset 7, as its schemas define it, since no runtime at hand runs opset 1."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import onnx_ir as ir

from onnxhub.errors import OnnxHubError
from onnxhub.ir import Builder, Value, schemas
from onnxhub.ir.rewriter import Rewriter
from onnxhub.ir.serialising import Export
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.plan import LOWEST, Plan
from onnxhub.options import Options


class _Lifted(Rewriter):
    op: Lowerer

    def node(self, node: ir.Node, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Sequence[Value]:
        name, given, operands = node.op_type, dict(attributes), list(inputs)
        first = schemas.signature(name, "", 1)
        if first and "broadcast" in first.attributes:
            operands[1] = _aligned(
                self.op, operands[0], operands[1], given.pop("broadcast", 0), given.pop("axis", None)
            )
        given.pop("output_sequence", None)
        if name == "Cast":
            given["to"] = int(ir.DataType[given["to"]])
        elif name == "Reshape":
            operands.append(given.pop("shape"))
        elif name == "Pad":
            given["pads"] = given.pop("paddings")
        elif name == "Upsample":
            given["scales"] = (1, 1, given.pop("height_scale"), given.pop("width_scale"))
        return self.op.old(name, *operands, outputs=[self.type(raw) for raw in node.outputs], **given)


def _aligned(op: Builder, a: Value, b: Value, broadcast: int, axis: int | None) -> Value:
    start = a.rank - b.rank if axis is None else axis
    if a.dims == b.dims or (broadcast and b.dims in ((), (1,)) and b.rank <= a.rank):
        return b
    if not broadcast or start < 0 or a.dims[start : start + b.rank] != b.dims:
        raise OnnxHubError(f"ONNX 1.0 cannot broadcast {b.type} to {a.type}, so this is a fault in onnxhub")
    return op.Unsqueeze(b, list(range(b.rank, a.rank - start))) if start + b.rank < a.rank else b


def lifted(export: Export) -> onnx.ModelProto:
    graph = _Lifted(Lowerer(Plan(LOWEST, {}), Options())).run(export.graph)
    return Export(graph, {**export.opsets, "": LOWEST}, export.ir_version).proto()
