"""Keeps onnxruntime's optimiser from fusing float64 ops into kernels that are float32 in whole or in part."""

import math
from collections.abc import Callable

import onnx_ir as ir

from onnxhub.ir import Value
from onnxhub.ir.schemas import Attributes
from onnxhub.ir.types import FLOAT64
from onnxhub.ir.values import Inputs
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import ALWAYS, Result, lowering, workaround
from onnxhub.opsets.workarounds.onnxruntime.barriers import before_cast, comes_from, one_number, operands, with_barriers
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
    return _with_barriers(op, lambda raw: comes_from(raw, "Gemm"), [x], attributes)


@lowering("MatMul", below=ALWAYS, last=True)
def matmul_after_transpose_or_scale(op: Lowerer, a: Value, b: Value) -> Result:
    """Up to 1.25 the fusion with a Transpose does not load. From then to 1.31, a fused scale is rounded to float32."""
    return _with_barriers(op, lambda raw: _is_transposed(raw) or _is_scaled(raw), [a, b])


@lowering("Mul", "Div", below=ALWAYS, last=True)
def scale_after_matmul(op: Lowerer, a: Value, b: Value) -> Result:
    if not (_is_inexact_scale(a.raw) or _is_inexact_scale(b.raw)):
        return None
    return _with_barriers(op, lambda raw: comes_from(raw, "MatMul"), [a, b])


@lowering("Mul", below=ALWAYS, last=True)
def product_with_own_sigmoid(op: Lowerer, a: Value, b: Value) -> Result:
    """Up to 1.30, `x * sigmoid(x)` and `x * sigmoid(c * x)` become a QuickGelu that does not load."""

    def is_own_sigmoid(raw: ir.Value) -> bool:
        if not comes_from(raw, "Sigmoid"):
            return False
        (argument,) = operands(raw)
        return any(x.raw is argument or x.raw in operands(argument) for x in (a, b))

    return _with_barriers(op, is_own_sigmoid, [a, b])


@lowering("Clip", below=ALWAYS, last=True)
def clip_after_relu(op: Lowerer, *inputs: Value | None) -> Result:
    """Their fusion does not load in any release."""
    return _with_barriers(op, lambda raw: comes_from(raw, "Relu"), inputs)


@lowering("Sqrt", below=ALWAYS, last=True)
def root_of_a_variance(op: Lowerer, x: Value) -> Result:
    """Up to 1.31, a normalisation that is spelled out becomes one op, whose epsilon is float32."""

    def is_mean_plus_epsilon(raw: ir.Value) -> bool:
        return comes_from(raw, "Add") and any(comes_from(part, "ReduceMean") for part in operands(raw))

    return _with_barriers(op, is_mean_plus_epsilon, [x])


def _with_barriers(
    op: Lowerer, would_fuse: Callable[[ir.Value], bool], inputs: Inputs, attributes: Attributes | None = None
) -> Result:
    if op.results[0].dtype != FLOAT64:
        return None
    return with_barriers(op, would_fuse, inputs, attributes)


def _is_transposed(raw: ir.Value) -> bool:
    return comes_from(before_cast(raw), "Transpose")


def _is_scaled(raw: ir.Value) -> bool:
    return comes_from(raw, "Mul", "Div") and any(map(_is_inexact_scale, operands(raw)))


def _is_inexact_scale(raw: ir.Value) -> bool:
    """Whether it is one constant number other than a power of two."""
    if raw.dtype != ir.DataType.DOUBLE or (number := one_number(raw)) is None:
        return False
    mantissa, _ = math.frexp(number)
    return abs(mantissa) != 0.5
