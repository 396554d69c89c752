"""Keeps integer products exact on x86 processors without VNNI.

There, the runtime multiplies uint8 by int8, and adds each pair of products in 16 bits, which saturate. That cannot
happen with weights of 7 bits, and uint8 weights take another kernel. So larger int8 weights are moved up by 128, with
their zero point, which changes no value.
"""

from typing import Any

import numpy as np

from onnxhub.ir import Value
from onnxhub.ir.graphs import made_by
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import ALWAYS, Result, lowering
from onnxhub.targets.quirks import Quirk

LARGEST_SAFE = 64
"""Twice 255 times this fits int16."""


@lowering("Conv", "Gemm", "MatMul", below=ALWAYS)
def with_unsigned_weights(op: Lowerer, x: Value, weights: Value, *bias: Value | None, **attributes: Any) -> Result:
    """The runtime fuses these with the DequantizeLinear nodes before them."""
    if op.plan.has(Quirk.TENSORRT_RESTRICTIONS):  # it takes int8 only, and runs on no x86
        return None
    if op.plan.keeps_int8:
        return None
    # A depthwise kernel adds in 32 bits.
    if op.name == "Conv" and weights.dims[:2] == (attributes.get("group", 1), 1) and weights.dims[0] != 1:
        return None
    unsigned = _dequantised_from_unsigned(op, weights)
    if unsigned is None:
        return None
    return op.node(op.name, x, unsigned, *bias, **attributes)


@lowering("MatMulInteger", below=ALWAYS)
def unsigned_product(
    op: Lowerer, a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Result:
    if op.plan.keeps_int8 or not _may_saturate(b):
        return None
    if a.dtype == np.int8:
        a, a_zero = _unsigned(a), _unsigned(op.constant(0 if a_zero is None else a_zero, np.int8))
    return op.MatMulInteger(a, _unsigned(b), a_zero, _unsigned(op.constant(0 if b_zero is None else b_zero, np.int8)))


def _dequantised_from_unsigned(op: Lowerer, weights: Value) -> Value | None:
    """The same values from uint8, or None if they do not come from int8 that may saturate."""
    if (transpose := made_by(weights.raw, "Transpose")) and (source := transpose.inputs[0]) is not None:
        inner = _dequantised_from_unsigned(op, op.writer.wrap(source))
        return None if inner is None else op.Transpose(inner, perm=transpose.attributes.get_ints("perm"))
    node = made_by(weights.raw, "DequantizeLinear")
    if node is None:
        return None
    stored, scale, *given_zero = (op.writer.wrap(raw) for raw in node.inputs if raw is not None)
    if not _may_saturate(stored):
        return None
    zero = given_zero[0] if given_zero else op.full(op.Shape(scale), 0, np.int8)
    return op.DequantizeLinear(_unsigned(stored), scale, _unsigned(zero), axis=node.attributes.get_int("axis"))


def _may_saturate(stored: Value) -> bool:
    if stored.dtype != np.int8:
        return False
    known = stored.const
    return known is None or bool(known.min(initial=0) < -LARGEST_SAFE or known.max(initial=0) > LARGEST_SAFE)


def _unsigned(x: Value) -> Value:
    if x.const is not None:
        return x.op.constant(np.asarray(x.const.astype(np.int16) + 128, np.uint8))
    return (x.astype(np.int32) + 128).astype(np.uint8)
