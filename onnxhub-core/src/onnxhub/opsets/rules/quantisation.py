"""QuantizeLinear and DequantizeLinear, as arithmetic where an opset lacks their dtypes or their kind of scales.

The products of quantised values are built from those two, and the float op between them.
"""

from typing import Any

import numpy as np

from onnxhub.ir import Value
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules.networks import on_axis
from onnxhub.opsets.table import Result, decomposition, lowering

_LATE_INTEGERS = ("int4", "uint4", "int16", "uint16")


@lowering("DequantizeLinear", below=21)
def dequantize_blocks(
    op: Lowerer, x: Value, scale: Value, zero: Value | None = None, axis: int = 1, block_size: int = 0
) -> Result:
    """Opset 21 brought integers of 4 and 16 bits, and a scale for each block along the axis."""
    if not block_size and x.dtype.name not in _LATE_INTEGERS:
        return None
    if x.dtype.name.endswith("int4"):
        if x.const is None or (zero is not None and zero.const is None):
            return None
        x, zero = x.astype(np.int8), None if zero is None else zero.astype(np.int8)
    if not block_size:
        return dequantize_by_arithmetic(op, x, scale, zero, axis)
    blocks = op.Range(0, op.size(x, axis), 1) / block_size
    steps = x.astype(scale.dtype)
    if zero is not None:
        steps = steps - op.take(zero.astype(scale.dtype), blocks, axis)
    return steps * op.take(scale, blocks, axis)


@lowering("DequantizeLinear", below=19)
def dequantize(
    op: Lowerer, x: Value, scale: Value, zero: Value | None = None, axis: int = 1, block_size: int = 0
) -> Result:
    if block_size or x.dtype.name in _LATE_INTEGERS or (scale.dtype == np.float32 and op.plan.opset >= 13):
        return None
    return dequantize_by_arithmetic(op, x, scale, zero, axis)


def dequantize_by_arithmetic(op: Lowerer, x: Value, scale: Value, zero: Value | None, axis: int) -> Value:
    steps = x.astype(scale.dtype)
    if zero is not None:
        steps = steps - on_axis(op, zero.astype(scale.dtype), axis, x.rank)
    return steps * on_axis(op, scale, axis, x.rank)


@lowering("QuantizeLinear", below=19)
def quantize(op: Lowerer, x: Value, scale: Value, zero: Value | None = None, axis: int = 1, **others: int) -> Result:
    dtype = op.results[0].dtype
    has_old_form = x.dtype == np.float32 and dtype.itemsize == 1 and op.plan.opset >= 13
    if has_old_form or others.get("block_size") or dtype.kind not in "iu":
        return None
    steps = op.Round(x.astype(scale.dtype) / on_axis(op, scale, axis, x.rank))
    if zero is not None:
        steps = steps + on_axis(op, zero.astype(scale.dtype), axis, x.rank)
    return op.Clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


@decomposition("QLinearMatMul", below=10)
def quantised_product(op: Lowerer, *inputs: Value) -> Result:
    a, b, (scale, zero) = inputs[:3], inputs[3:6], inputs[6:]
    if max(a[1].rank, b[1].rank) > 1:
        return None
    product = op.DequantizeLinear(*a, axis=-2) @ op.DequantizeLinear(*b, axis=-1)
    return op.QuantizeLinear(product, scale, zero)


@decomposition("QLinearConv", below=10)
def quantised_convolution(op: Lowerer, *inputs: Value, **attributes: Any) -> Value:
    x, weights, (scale, zero), biases = inputs[:3], inputs[3:6], inputs[6:8], inputs[8:]
    floats = [op.DequantizeLinear(*x), op.DequantizeLinear(*weights, axis=0)]
    floats += [bias.astype(np.float32) * (x[1] * weights[1]) for bias in biases]
    return op.QuantizeLinear(op.Conv(*floats, **attributes), scale, zero)
