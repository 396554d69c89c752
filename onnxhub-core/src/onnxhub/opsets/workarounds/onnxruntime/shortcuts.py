"""Keeps onnxruntime's optimiser from simplifying ops in ways that change their results, or slow them down."""

from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Value
from onnxhub.ir.types import FLOAT64, numpy_dtype
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import ALWAYS, Result, lowering, workaround
from onnxhub.opsets.workarounds.onnxruntime.barriers import before_cast, comes_from, one_number, operands, with_barriers
from onnxhub.targets.quirks import Quirk


@lowering("MaxPool", "AveragePool", below=ALWAYS, last=True)
def pool_after_pad(op: Lowerer, x: Value, **attributes: Any) -> Result:
    """Up to 1.31, zeros become the pool's own padding. MaxPool ignores that, and neither loads if it fills a window."""
    return with_barriers(op, lambda raw: comes_from(before_cast(raw), "Pad"), [x], attributes)


@lowering("Gather", below=ALWAYS, last=True)
def gather_of_a_range(op: Lowerer, x: Value, indices: Value, **attributes: Any) -> Result:
    """It becomes a Slice, which reads a negative start or limit in another way."""
    return with_barriers(op, lambda raw: raw is indices.raw and comes_from(raw, "Range"), [x, indices], attributes)


@lowering("Mul", below=ALWAYS, last=True)
def product_with_a_reciprocal(op: Lowerer, a: Value, b: Value) -> Result:
    """`1 / x * y` becomes `y / x`, even for integers, and without the axes of the 1."""

    def is_misread(raw: ir.Value) -> bool:
        if not comes_from(raw, "Div") or one_number((parts := operands(raw))[0]) != 1:
            return False
        one, divisor = parts
        return a.dtype.kind != "f" or len(one.shape or ()) > len(divisor.shape or ())

    return with_barriers(op, is_misread, [a, b])


@lowering("Add", "Sub", "Mul", "Div", below=ALWAYS)
def arithmetic_that_is_almost_none(op: Lowerer, a: Value, b: Value) -> Result:
    """The op is dropped if its constant is neutral once it is rounded to float32. Negating both sides is exact."""
    if a.dtype != FLOAT64:
        return None
    neutral = 0 if op.name in ("Add", "Sub") else 1
    if op.name in ("Add", "Mul") and a.const is not None:
        a, b = b, a
    if b.const is None or (number := one_number(b.raw)) is None:
        return None
    if number == neutral or not abs(number - neutral) < 1 or np.float32(number) != neutral:
        return None
    if op.name == "Add":
        return -op.Sub(-b.const, a)
    if op.name == "Sub":
        return -op.Sub(b, a)
    return -op.node(op.name, a, -b.const)[0]


@lowering("LayerNormalization", below=ALWAYS, last=True)
def normalisation_of_a_sum(op: Lowerer, x: Value, *others: Value | None, **attributes: Any) -> Result:
    """From 1.30 on, the fused kernel is far slower than the two ops. A file for an earlier release keeps it."""
    if op.plan.targets or x.dtype != np.float32 or len(x.shape or ()) != 3:
        return None
    return with_barriers(op, lambda raw: raw is x.raw and comes_from(raw, "Add"), [x, *others], attributes)


def is_cast_after_rounding(node: ir.Node) -> bool:
    return node.op_type == "Cast" and node.inputs[0] is not None and _is_rounded(node.inputs[0])


@workaround(Quirk.ROUNDING_CASTS_DROPPED, "Cast", last=True)
def cast_after_rounding(op: Lowerer, x: Value, **attributes: Any) -> Result:
    return with_barriers(op, _is_rounded, [x], attributes)


def _is_rounded(raw: ir.Value) -> bool:
    """Whether a Cast made it that loses digits, though not by going from floats to integers or from those to bool."""
    if not comes_from(raw, "Cast") or raw.dtype is None or (given := operands(raw)[0].dtype) is None:
        return False
    before, after = numpy_dtype(given), numpy_dtype(raw.dtype)
    keeps_kind = before.kind + after.kind in ("ff", "if", "uf", "ii", "iu", "ui", "uu")
    return keeps_kind and not np.can_cast(before, after)
