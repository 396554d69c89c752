"""Keeps onnxruntime's optimiser from fusing float64 ops into kernels that are float32 in whole or in part.

Each rule puts a barrier between the two ops. It is a change of shape and back, which copies no data.
"""

import math
from collections.abc import Callable

import onnx_ir as ir

from onnxhub.ir import TensorType, Value
from onnxhub.ir.schemas import Attributes
from onnxhub.ir.types import FLOAT64
from onnxhub.ir.values import Inputs
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import ALWAYS, Result, lowering, workaround
from onnxhub.targets.quirks import Quirk

_FUSED_ACTIVATIONS = (
    *("Elu", "HardSigmoid", "LeakyRelu", "Relu", "Selu"),
    *("Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"),
)


def is_float64_gemm_before_activation(node: ir.Node) -> bool:
    if node.op_type != "Gemm" or node.outputs[0].dtype != ir.DataType.DOUBLE:
        return False
    return any(reader.op_type in _FUSED_ACTIVATIONS for reader in node.outputs[0].consumers())


@workaround(Quirk.FUSED_FLOAT64_GEMM, *_FUSED_ACTIVATIONS)
def activation_after_gemm(op: Lowerer, x: Value, **attributes: float) -> Result:
    return _with_barriers(op, lambda raw: _comes_from(raw, "Gemm"), [x], attributes)


@lowering("MatMul", below=ALWAYS, last=True)
def matmul_after_transpose_or_scale(op: Lowerer, a: Value, b: Value) -> Result:
    """Up to 1.25 the fusion with a Transpose does not load. From then to 1.31, a fused scale is rounded to float32."""
    return _with_barriers(op, lambda raw: _is_transposed(raw) or _is_scaled(raw), [a, b])


@lowering("Mul", "Div", below=ALWAYS, last=True)
def scale_after_matmul(op: Lowerer, a: Value, b: Value) -> Result:
    if not (_is_inexact_scale(a.raw) or _is_inexact_scale(b.raw)):
        return None
    return _with_barriers(op, lambda raw: _comes_from(raw, "MatMul"), [a, b])


@lowering("Mul", below=ALWAYS, last=True)
def product_with_own_sigmoid(op: Lowerer, a: Value, b: Value) -> Result:
    """Up to 1.30, `x * sigmoid(x)` and `x * sigmoid(c * x)` become a QuickGelu that does not load."""

    def is_own_sigmoid(raw: ir.Value) -> bool:
        if not _comes_from(raw, "Sigmoid"):
            return False
        (argument,) = _operands(raw)
        return any(x.raw is argument or x.raw in _operands(argument) for x in (a, b))

    return _with_barriers(op, is_own_sigmoid, [a, b])


@lowering("Clip", below=ALWAYS, last=True)
def clip_after_relu(op: Lowerer, *inputs: Value | None) -> Result:
    """Their fusion does not load in any release."""
    return _with_barriers(op, lambda raw: _comes_from(raw, "Relu"), inputs)


def _with_barriers(
    op: Lowerer, would_fuse: Callable[[ir.Value], bool], inputs: Inputs, attributes: Attributes | None = None
) -> Result:
    """The current op, with a barrier in front of each input that would be fused into it."""
    if op.results[0].dtype != FLOAT64:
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
    ones = [1] * len(x.shape or ())
    (column,) = op.old("Reshape", x, [-1, *ones], outputs=[TensorType(x.dtype, (None, *ones))])
    allowzero = int(op.plan.opset >= 14)
    return op.old("Reshape", column, op.Shape(x), allowzero=allowzero, outputs=[x.type])[0]


def _comes_from(raw: ir.Value, *op_types: str) -> bool:
    producer = raw.producer()
    return producer is not None and producer.op_type in op_types


def _operands(raw: ir.Value) -> list[ir.Value]:
    """What a value is computed from."""
    producer = raw.producer()
    if producer is None:
        return []
    return [operand for operand in producer.inputs if operand is not None]


def _is_transposed(raw: ir.Value) -> bool:
    if _comes_from(raw, "Cast"):
        (raw,) = _operands(raw)
    return _comes_from(raw, "Transpose")


def _is_scaled(raw: ir.Value) -> bool:
    return _comes_from(raw, "Mul", "Div") and any(map(_is_inexact_scale, _operands(raw)))


def _is_inexact_scale(raw: ir.Value) -> bool:
    """Whether it is one constant number other than a power of two."""
    if raw.dtype != ir.DataType.DOUBLE or raw.const_value is None or raw.const_value.size != 1:
        return False
    mantissa, _ = math.frexp(raw.const_value.numpy().item())
    return abs(mantissa) != 0.5
