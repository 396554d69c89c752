"""QuantizeLinear and DequantizeLinear, as arithmetic where an opset lacks their dtypes or their scales per axis."""

import numpy as np

from onnxhub.ir import Value
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules.networks import on_axis
from onnxhub.opsets.table import Result, lowering


@lowering("DequantizeLinear", below=19)
def dequantize(
    op: Lowerer, x: Value, scale: Value, zero: Value | None = None, axis: int = 1, block_size: int = 0
) -> Result:
    if block_size or (scale.dtype == np.float32 and op.plan.opset >= 13):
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
