"""Keeps onnxruntime from rounding to 8 bits what a file holds in more.

It does so only beside a DequantizeLinear, so the rules write that one as arithmetic.
"""

from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Value
from onnxhub.ir.graphs import made_by
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules.quantisation import dequantize_by_arithmetic
from onnxhub.opsets.table import ALWAYS, Result, lowering

_BETWEEN = ("Cast", "Flatten", "Mul", "Reshape", "Squeeze", "Sub", "Transpose", "Unsqueeze")
"""The ops of that arithmetic, and those that only move values."""


@lowering("Conv", "ConvTranspose", "Gemm", below=ALWAYS)
def float_layer(op: Lowerer, x: Value, weights: Value, *bias: Value | None, **attributes: Any) -> Result:
    """It quantises the float weights of a layer between quantised ones, such as one that `--max-loss` has spared."""
    node = made_by(x.raw, "DequantizeLinear")
    if node is None or weights.const is None:
        return None
    return op.node(op.name, _by_arithmetic(op, node), weights, *bias, **attributes)


@lowering("DequantizeLinear", below=ALWAYS)
def from_16_bits(
    op: Lowerer, x: Value, scale: Value, zero: Value | None = None, axis: int = 1, **others: int
) -> Result:
    if x.dtype != np.int16 or others.get("block_size"):
        return None
    return dequantize_by_arithmetic(op, x, scale, zero, axis)


@lowering("Gemm", "MatMul", below=ALWAYS)
def product_of_16_bits(op: Lowerer, x: Value, weights: Value, *bias: Value | None, **attributes: Any) -> Result:
    """It fuses a product with the DequantizeLinear of its weights, into a kernel that rounds the rows."""
    kernel = made_by(weights.raw, "DequantizeLinear")
    if kernel is None or not _comes_from_16_bits(x.raw):
        return None
    return op.node(op.name, x, _by_arithmetic(op, kernel), *bias, **attributes)


@lowering("Gemm", "MatMul", below=ALWAYS)
def product_in_a_body(op: Lowerer, x: Value, weights: Value, *bias: Value | None, **attributes: Any) -> Result:
    """That fusion looks for the weights in the body itself, and fails to load the file when they lie outside."""
    kernel = made_by(weights.raw, "DequantizeLinear")
    if kernel is None or not op.writer.in_body or made_by(x.raw, "DequantizeLinear"):
        return None
    return op.node(op.name, x, _by_arithmetic(op, kernel), *bias, **attributes)


def _comes_from_16_bits(raw: ir.Value | None) -> bool:
    while raw is not None and raw.dtype != ir.DataType.INT16:
        node = made_by(raw, *_BETWEEN)
        raw = node.inputs[0] if node else None
    return raw is not None


def _by_arithmetic(op: Lowerer, node: ir.Node) -> Value:
    stored, scale, *zero = (op.writer.wrap(raw) for raw in node.inputs if raw is not None)
    return dequantize_by_arithmetic(op, stored, scale, zero[0] if zero else None, node.attributes.get_int("axis", 1))
