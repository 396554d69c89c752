"""Comparing and choosing. None of these lets a NaN leak, or a large integer pass through a float."""

from collections.abc import Sequence

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Array, TensorType, Value
from onnxhub.ir.schemas import ML
from onnxhub.opsets.dtypes import value_range
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules.gathering import along, offsets
from onnxhub.opsets.table import Result, decomposition, lowering


@decomposition("IsNaN", below=9)
def is_nan(op: Lowerer, x: Value) -> Value:
    return ~((x < 1) | (x > 0))


@decomposition("IsInf", below=10)
def is_inf(op: Lowerer, x: Value, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    largest = np.finfo(x.dtype).max
    highest = largest if detect_positive else np.inf
    lowest = -largest if detect_negative else -np.inf
    return (x > highest) | (x < lowest)


@decomposition("Equal", below=19)
def equal(op: Lowerer, a: Value, b: Value) -> Result:
    if op.runs("Equal", a.dtype):
        return None
    if a.dtype.kind == "f":
        return ~((a < b) | (a > b) | op.IsNaN(a) | op.IsNaN(b))
    if a.dtype == np.int64:
        return ~(a - b).astype(bool)
    if a.dtype != STRING:
        return None
    if a.const is not None:
        a, b = b, a
    if b.const is None or not op.plan.version(ML):
        raise UnsupportedError("Equal of two strings is not available")
    return _equal_by_codes(op, a, b.const)


def _equal_by_codes(op: Lowerer, x: Value, texts: Array) -> Value:
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts.flat))}
    coded = op.LabelEncoder(
        x,
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=-1,
        outputs=[TensorType(np.int64, x.shape)],
    )
    return op.Equal(coded, np.array([codes[text] for text in texts.flat]).reshape(texts.shape))


@lowering("Less", "Greater", below=13)
def compare_integers(op: Lowerer, a: Value, b: Value) -> Result:
    """By the sign of their difference, which a cast to float32 keeps however large it is."""
    fit_float32 = max(value_range(a), value_range(b)) <= 2**24
    if a.dtype.kind == "f" or op.runs(op.name, a.dtype) or fit_float32 or not op.runs("Sub", np.int64):
        return None
    a, b = a.astype(np.int64), b.astype(np.int64)
    gap = (a - b).astype(np.float32)
    ranges = (value_range(a), value_range(b))
    if sum(ranges) >= 2**63 and 0 not in ranges:
        # Where the exact difference may overflow, a rough one decides.
        rough = a.astype(np.float32) - b.astype(np.float32)
        where_near = gap * (abs(rough) < 2.0**61).astype(np.float32)
        where_far = rough * (abs(rough) > 2.0**60).astype(np.float32)
        gap = where_near + where_far
    return op.node(op.name, gap, 0)


@decomposition("LessOrEqual", "GreaterOrEqual", below=12)
def or_equal(op: Lowerer, a: Value, b: Value) -> Value:
    fails = a > b if op.name == "LessOrEqual" else a < b
    if a.dtype.kind == "f":
        fails = fails | op.IsNaN(a) | op.IsNaN(b)
    return ~fails


@decomposition("Where", below=9)
def where(op: Lowerer, condition: Value, yes: Value, no: Value) -> Value:
    if yes.dtype == bool:
        return (condition & yes) | (~condition & no)
    if _is_finite(yes) and _is_finite(no):
        return condition.astype(yes.dtype) * yes + (~condition).astype(yes.dtype) * no
    # Arithmetic would let the other side's NaN through, so each item is fetched from the two sides laid end to end.
    both = op.Concat(op.Reshape(yes, [-1]), op.Reshape(no, [-1]), axis=0)
    return op.take(both, op.Where(condition, _places(op, yes), _places(op, no) + op.Size(yes)), 0)


def _is_finite(x: Value) -> bool:
    """Whether it is known to hold only finite numbers."""
    if x.dtype.kind in "iu":
        return True
    return x.dtype != STRING and x.const is not None and bool(np.isfinite(x.const).all())


def _places(op: Lowerer, x: Value) -> Value:
    """The place of each item in the flattened tensor."""
    if not x.rank:
        return op.constant(0)
    return offsets(op, x, [along(op, op.size(x, axis), axis, x.rank) for axis in range(x.rank)])


@decomposition("Max", "Min", below=12)
def extreme(op: Lowerer, *xs: Value) -> Result:
    name = op.name
    if op.runs(name, xs[0].dtype) and (op.plan.opset >= 8 or _have_one_shape(xs)):  # it broadcasts from opset 8
        return None
    result, *others = sorted(xs, key=lambda x: x.const is not None)
    for other in others:
        result = _extreme_of_two(op, name, result, other)
    return result


def _have_one_shape(xs: Sequence[Value]) -> bool:
    return all(x.shape == xs[0].shape and None not in x.dims for x in xs)


def _extreme_of_two(op: Lowerer, name: str, a: Value, b: Value) -> Value:
    is_float = a.dtype.kind == "f"
    if is_float and op.runs("Clip", a.dtype) and b.const is not None and b.const.size == 1 and b.rank <= a.rank:
        bound = b.const.reshape(())
        return op.Clip(a, bound) if name == "Max" else op.Clip(a, None, bound)
    return extreme_by_where(op, name, a, b)


def extreme_by_where(op: Lowerer, name: str, a: Value, b: Value) -> Value:
    """Max or Min, which keeps a NaN of either side."""
    a_wins = a > b if name == "Max" else a < b
    if a.dtype.kind == "f":
        a_wins = a_wins | op.IsNaN(a)
    return op.Where(a_wins, a, b)


@decomposition("Clip", below=12)
def clip(op: Lowerer, x: Value, low: Value | None = None, high: Value | None = None) -> Result:
    if op.runs("Clip", x.dtype):
        if op.plan.opset >= 11:
            return None
        lowest, highest = _as_attribute(low, -np.inf), _as_attribute(high, np.inf)
        if lowest is not None and highest is not None and lowest <= highest:
            return op.old("Clip", x, min=lowest, max=highest)
    if low is not None:
        x = op.Where(x < low, low, x)
    if high is not None:
        x = op.Where(x > high, high, x)
    return x


def _as_attribute(bound: Value | None, default: float) -> float | None:
    """A bound as a number, if it is a constant that a float32 attribute holds exactly."""
    if bound is None:
        return default
    if bound.const is None:
        return None
    number: float = bound.const.item()
    return number if float(np.float32(number)) == number else None
