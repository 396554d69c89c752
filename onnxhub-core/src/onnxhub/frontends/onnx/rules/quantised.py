"""Quantised ops as standard ones. Most become their float op, between a DequantizeLinear and a QuantizeLinear."""

from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.frontends.onnx.graph import Node
from onnxhub.frontends.onnx.rules import older
from onnxhub.frontends.onnx.rules.fused import plus
from onnxhub.frontends.onnx.rules.transformers import MASKED, attend, split_projections
from onnxhub.frontends.onnx.table import Result, rebuilding
from onnxhub.ir import Array, Builder, Value
from onnxhub.ir.types import FLOAT32, DType


def _quantised(op: Builder, x: Value, scale: Value, zero: Value | None, dtype: DType) -> Value:
    return op.QuantizeLinear(x, scale, np.zeros((), dtype) if zero is None else zero)


@rebuilding("com.microsoft.QuantizeLinear", "com.microsoft.DequantizeLinear")
def by_another_name(op: Builder, node: Node, *inputs: Value, axis: int = 1) -> Result:
    return op.node(node.op_type, *inputs, axis=axis)


@rebuilding("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def of_two(op: Builder, node: Node, a: Value, *others: Value | None) -> Value:
    a_scale, a_zero, b, b_scale, b_zero, scale, zero = [*others, None][:7]
    assert scale is not None
    operands = op.DequantizeLinear(a, a_scale, a_zero), op.DequantizeLinear(b, b_scale, b_zero)
    return _quantised(op, op.node(node.op_type.removeprefix("QLinear"), *operands)[0], scale, zero, a.dtype)


@rebuilding(*(f"com.microsoft.QLinear{name}" for name in ("Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool")))
def of_one(
    op: Builder,
    node: Node,
    x: Value,
    x_scale: Value,
    x_zero: Value | None,
    scale: Value,
    zero: Value | None = None,
    channels_last: int = 0,
    **attributes: Any,
) -> Value:
    if attributes.get("ceil_mode"):
        raise UnsupportedError(f"{node.title} with ceil_mode cannot be converted")
    order = [0, x.rank - 1, *range(1, x.rank - 1)] if channels_last else list(range(x.rank))
    floats = op.Transpose(op.DequantizeLinear(x, x_scale, x_zero), perm=order)
    (y,) = op.node(node.op_type.removeprefix("QLinear"), floats, **attributes)
    return _quantised(op, op.Transpose(y, perm=np.argsort(order)), scale, zero, x.dtype)


@rebuilding("com.microsoft.QLinearSoftmax")
def softmax(
    op: Builder,
    node: Node,
    x: Value,
    x_scale: Value,
    x_zero: Value | None,
    scale: Value,
    zero: Value,
    opset: int,
    axis: int = -1,
) -> Value:
    floats = op.DequantizeLinear(x, x_scale, x_zero)
    y = older.over_later_axes(op, "Softmax", floats, axis) if opset < 13 else op.Softmax(floats, axis=axis)
    return _quantised(op, y, scale, zero, x.dtype)


@rebuilding("com.microsoft.QLinearConcat")
def concatenate(op: Builder, node: Node, scale: Value, zero: Value, *inputs: Value, axis: int) -> Value:
    parts = [op.DequantizeLinear(*inputs[start : start + 3]) for start in range(0, len(inputs), 3)]
    return op.QuantizeLinear(op.Concat(*parts, axis=axis), scale, zero)


@rebuilding("com.microsoft.QGemm")
def gemm(
    op: Builder,
    node: Node,
    a: Value,
    *others: Value | None,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    a_scale, a_zero, b, b_scale, b_zero, bias, scale, zero = [*others, None, None, None][:8]
    assert a_scale is not None and b_scale is not None
    sums = op.MatMulInteger(op.Transpose(a) if transA else a, op.Transpose(b) if transB else b, a_zero, b_zero)
    y = plus(sums, bias).astype(FLOAT32) * (a_scale * b_scale * alpha)
    return y if scale is None else _quantised(op, y, scale, zero, a.dtype)


@rebuilding("com.microsoft.MatMulIntegerToFloat")
def integer_product(
    op: Builder,
    node: Node,
    a: Value,
    b: Value,
    a_scale: Value,
    b_scale: Value,
    a_zero: Value | None = None,
    b_zero: Value | None = None,
    bias: Value | None = None,
) -> Value:
    return plus(op.MatMulInteger(a, b, a_zero, b_zero).astype(a_scale.dtype) * (a_scale * b_scale), bias)


@rebuilding("com.microsoft.DynamicQuantizeMatMul")
def dynamic_product(
    op: Builder, node: Node, x: Value, b: Value, b_scale: Value, b_zero: Value | None = None, bias: Value | None = None
) -> Value:
    a, a_scale, a_zero = op.node("DynamicQuantizeLinear", x)
    return integer_product(op, node, a, b, a_scale, b_scale, a_zero, b_zero, bias)


@rebuilding("com.microsoft.QAttention")
def attention(
    op: Builder,
    node: Node,
    x: Value,
    weights: Value,
    bias: Value,
    x_scale: Value,
    weight_scale: Value,
    mask: Value | None = None,
    x_zero: Value | None = None,
    weight_zero: Value | None = None,
    past: Value | None = None,
    *,
    num_heads: int,
    unidirectional: int = 0,
    scale: float = 0,
    mask_filter_value: float = MASKED,
) -> Value:
    if past is not None:
        raise UnsupportedError(f"{node.title} with a cache needs onnxruntime: use no target or opset")
    parts = split_projections(
        op, integer_product(op, node, x, weights, x_scale, weight_scale, x_zero, weight_zero, bias)
    )
    return attend(op, parts, mask, None, num_heads, scale, mask_filter_value, is_causal=bool(unidirectional))


@rebuilding("com.microsoft.MatMulNBits")
def product_with_few_bits(
    op: Builder,
    node: Node,
    x: Value,
    packed: Value,
    scales: Value,
    zeros: Value | None = None,
    groups: Value | None = None,
    bias: Value | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
) -> Value:
    """Each weight gets a byte of its own. A block of `block_size` weights of one column shares a scale and a zero."""
    if groups is not None or packed.const is None or (zeros is not None and zeros.const is None):
        raise UnsupportedError(f"{node.title} converts only with constant weights, in blocks of neighbours")
    blocks = -(-K // block_size)
    steps = op.constant(_unpacked(packed.const.reshape(N, blocks, -1), bits)).astype(x.dtype)
    if zeros is None or zeros.const is None:
        centres = np.array(2 ** (bits - 1))
    elif zeros.dtype == np.uint8:
        centres = _unpacked(zeros.const.reshape(N, -1), bits)[:, :blocks, None]
    else:
        centres = zeros.const.reshape(N, blocks, 1)
    weights = (steps - op.constant(centres).astype(x.dtype)) * op.Reshape(scales, [N, blocks, 1])
    return plus(x @ op.Transpose(op.Reshape(weights, [N, -1])[:, :K]), bias)


def _unpacked(packed: Array, bits: int) -> Array:
    """The numbers that each byte holds, lowest bits first."""
    if bits not in (2, 4, 8):
        raise UnsupportedError(f"weights of {bits} bits cannot be converted")
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    return np.asarray((packed[..., None] >> shifts) & (2**bits - 1)).reshape(*packed.shape[:-1], -1)
