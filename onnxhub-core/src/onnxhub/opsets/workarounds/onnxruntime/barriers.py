"""Keeps onnxruntime's optimiser from joining two ops. A barrier is a change of shape and back, which copies no data."""

from collections.abc import Callable

import onnx_ir as ir

from onnxhub.ir import TensorType, Value
from onnxhub.ir.graphs import made_by
from onnxhub.ir.schemas import Attributes
from onnxhub.ir.values import Inputs
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.plan import LOWEST
from onnxhub.opsets.table import Result


def with_barriers(
    op: Lowerer, would_fuse: Callable[[ir.Value], bool], inputs: Inputs, attributes: Attributes | None = None
) -> Result:
    """The current op, with a barrier in front of each input that would be fused into it."""
    if op.plan.opset < LOWEST:
        return None
    guarded = list(inputs)
    changed = False
    for index, x in enumerate(inputs):
        if x is not None and would_fuse(x.raw):
            guarded[index] = _behind_a_barrier(op, x)
            changed = True
    if not changed:
        return None
    return op.old(op.name, *guarded, **(attributes or {}))


def _behind_a_barrier(op: Lowerer, x: Value) -> Value:
    """The optimiser sees through a Reshape that keeps the rank, so `x` goes by way of a higher one."""
    if comes_from(x.raw, "Transpose") and x.shape is not None and all(isinstance(dim, int) for dim in x.shape):
        # With known dims it takes both into the Transpose. A sum of one term it leaves alone.
        return op.old("Sum", x, outputs=[x.type])[0]
    ones = [1] * len(x.shape or ())
    (column,) = op.old("Reshape", x, [-1, *ones], outputs=[TensorType(x.dtype, (None, *ones))])
    allowzero = int(op.plan.opset >= 14)
    return op.old("Reshape", column, op.Shape(x), allowzero=allowzero, outputs=[x.type])[0]


def comes_from(raw: ir.Value, *op_types: str) -> bool:
    return made_by(raw, *op_types) is not None


def operands(raw: ir.Value) -> list[ir.Value]:
    """What a value is computed from."""
    producer = raw.producer()
    if producer is None:
        return []
    return [operand for operand in producer.inputs if operand is not None]


def before_cast(raw: ir.Value) -> ir.Value:
    """Some fusions reach through one Cast."""
    return operands(raw)[0] if comes_from(raw, "Cast") else raw


def one_number(raw: ir.Value) -> float | None:
    """The value of a constant that has one item."""
    if raw.const_value is None or raw.const_value.size != 1 or raw.dtype == ir.DataType.STRING:
        return None
    return float(raw.const_value.numpy().item())
