"""onnxruntime computes sums, products and powers of integers in float64, and saturates where frameworks wrap.

Its Add, Mul and Cast do wrap, so these rules use them wherever a result might not fit. int64 has rules of its own in
the lowerer.
"""

import functools
from typing import Any

import numpy as np

from onnxhub.ir import Step, Value
from onnxhub.ir.annotations import BEYOND_THE_FILE, PADDED
from onnxhub.ir.types import INT64
from onnxhub.nn.contraction import spelled_out
from onnxhub.opsets import dtypes
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules.arithmetic import einsum
from onnxhub.opsets.rules.reductions import compound
from onnxhub.opsets.table import ALWAYS, Result, lowering

_FEW_FACTORS = 8


def _may_saturate(op: Lowerer, x: Value) -> bool:
    return op.plan.is_for_onnxruntime and x.dtype.kind in "iu" and x.dtype != INT64


def _passes_for_a_shape(op: Lowerer, x: Value) -> bool:
    """The lowerer takes a short int64 vector whose items the builder follows for sizes, which need no check."""
    is_unbounded = dtypes.value_range(x) >= dtypes.capacity(INT64)
    return op.plan.is_for_onnxruntime and x.dtype == INT64 and x.items is not None and is_unbounded


@lowering("ReduceSum", below=ALWAYS)
def wrapping_sum(op: Lowerer, x: Value, axes: Value | None = None, **attributes: int) -> Result:
    if not _may_saturate(op, x) or dtypes.result_range("ReduceSum", [x, axes], attributes) < dtypes.capacity(x.dtype):
        return None
    wide = x.astype(INT64)
    PADDED.set(wide.raw, PADDED.get(x.raw))
    return op.ReduceSum(wide, axes, **attributes).astype(x.dtype)


@lowering("ReduceL1", "ReduceL2", "ReduceSumSquare", below=ALWAYS)
def wrapping_norm(op: Lowerer, x: Value, axes: Value | None = None, **attributes: int) -> Result:
    return compound(op, x, axes, **attributes) if _may_saturate(op, x) else None


@lowering("Einsum", below=ALWAYS)
def wrapping_einsum(op: Lowerer, *xs: Value, equation: str) -> Result:
    """It takes a letter that only one operand has for a ReduceSum."""
    if not op.plan.is_for_onnxruntime or xs[0].dtype.kind not in "iu":
        return None
    terms, wanted = spelled_out(equation, xs)
    lone = [letter for letter in set("".join(terms)) - set(wanted) if sum(letter in term for term in terms) == 1]
    return einsum(op, *xs, equation=equation) if lone else None


@lowering("ReduceProd", below=ALWAYS)
def wrapping_product(
    op: Lowerer, x: Value, axes: Value | None = None, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Result:
    if not _may_saturate(op, x) and not _passes_for_a_shape(op, x):
        return None
    if x.shape is None or (axes is not None and axes.const is None):
        return _product_that_fits(op, x, axes, keepdims=keepdims, noop_with_empty_axes=noop_with_empty_axes)
    chosen = [] if axes is None else sorted(op.known(axes, "axes").ravel() % x.rank)
    if not chosen and not noop_with_empty_axes:
        chosen = list(range(x.rank))
    for axis in reversed(chosen):
        x = _product_along(op, x, int(axis))
    return op.Unsqueeze(x, chosen) if keepdims and chosen else x


def _product_along(op: Lowerer, x: Value, axis: int) -> Value:
    if isinstance(length := x.dims[axis], int) and 0 < length <= _FEW_FACTORS:
        return functools.reduce(op.Mul, [op.take(x, op.constant(place), axis) for place in range(length)])

    def multiply(turn: Value, product: Value) -> Step:
        return Step([product * op.take(x, turn, axis)])

    ones = op.full([op.size(x, other) for other in range(x.rank) if other != axis], 1, x.dtype)
    return op.loop(multiply, [ones], trips=op.size(x, axis), keeps_shape=True)[0]


def _product_that_fits(op: Lowerer, x: Value, axes: Value | None, **attributes: Any) -> Value:
    product = op.ReduceProd(x.astype(np.float64), axes, **attributes)
    message = f"{BEYOND_THE_FILE}a product of integers reaches 2**53, past which the runtime's is not exact"
    op.require(abs(product) < dtypes.capacity(product.dtype), message)
    return product.astype(INT64).astype(x.dtype)


@lowering("Pow", below=ALWAYS)
def wrapping_power(op: Lowerer, x: Value, exponent: Value) -> Result:
    """By squaring. A negative exponent gives a fraction, which is cut off."""
    if exponent.dtype.kind not in "iu" or not (_may_saturate(op, x) or _passes_for_a_shape(op, x)):
        return None
    base, bits = x.astype(INT64), abs(exponent.astype(INT64))
    is_fraction = (exponent.astype(INT64) < 0) & ~op.Equal(abs(base), 1)
    power = op.Expand(op.constant(1, INT64), op.Shape(base * bits))
    for _ in range(int(min(dtypes.value_range(exponent), 2**63 - 1)).bit_length()):
        halved = bits / 2
        power = power * ((bits - halved * 2) * (base - 1) + 1)
        base, bits = base * base, halved
    return (power * (~is_fraction).astype(INT64)).astype(x.dtype)
