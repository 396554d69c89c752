"""Lifts a file of opset 1 back to opset 7, as its schemas define it, since no runtime at hand runs opset 1."""

from collections.abc import Sequence

import onnx
import onnx_ir as ir

from onnxhub.errors import OnnxHubError
from onnxhub.ir import Builder, Value, schemas
from onnxhub.ir.rewriter import Rewriter
from onnxhub.ir.schemas import Attributes
from onnxhub.ir.serialising import Export
from onnxhub.ir.values import Inputs
from onnxhub.opsets import rules  # noqa: F401 - importing the rules fills the table
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.plan import LOWEST, Plan
from onnxhub.options import Options


def lifted(export: Export) -> onnx.ModelProto:
    """The model at opset 7."""
    graph = _Lifter(Lowerer(Plan(LOWEST, {}), Options())).run(export.graph)
    return Export(graph, {**export.opsets, "": LOWEST}, export.ir_version).proto()


class _Lifter(Rewriter):
    op: Lowerer

    def node(self, node: ir.Node, inputs: Inputs, attributes: Attributes) -> Sequence[Value]:
        name, operands, given = node.op_type, list(inputs), dict(attributes)
        signature = schemas.signature(name, "", 1)
        if signature and "broadcast" in signature.attributes:
            a, b = operands
            assert a is not None and b is not None
            operands[1] = _aligned(self.op, a, b, given.pop("broadcast", 0), given.pop("axis", None))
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
    """`b` in a shape that NumPy's rules broadcast against `a` as the old attributes did."""
    has_one_item = b.dims in ((), (1,)) and b.rank <= a.rank
    if a.dims == b.dims or (broadcast and has_one_item):
        return b
    start = a.rank - b.rank if axis is None else axis
    end = start + b.rank
    if not broadcast or start < 0 or a.dims[start:end] != b.dims:
        raise OnnxHubError(f"ONNX 1.0 cannot broadcast {b.type} to {a.type}, so this is a fault in onnxhub")
    if end == a.rank:
        return b
    return op.Unsqueeze(b, list(range(b.rank, a.rank - start)))
