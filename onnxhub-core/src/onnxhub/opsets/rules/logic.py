"""Comparing and choosing. None of these lets a NaN leak, or a large integer pass through a float."""

import functools
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, TensorType, Value
from onnxhub.ir.schemas import ML
from onnxhub.opsets.dtypes import reach
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.rules.gathering import along, offsets
from onnxhub.opsets.table import ALWAYS, lowering


@lowering("IsNaN", below=9, stands_in=True)
def is_nan(op: Lowerer, x: Value) -> Value:
    return ~((x < 1) | (x > 0))


@lowering("IsInf", below=10, stands_in=True)
def is_inf(op: Lowerer, x: Value, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    largest = np.finfo(x.dtype).max
    return (x > (largest if detect_positive else np.inf)) | (x < (-largest if detect_negative else -np.inf))


@lowering("Equal", below=19, stands_in=True)
def equal(op: Lowerer, a: Value, b: Value) -> Any:
    if op.runs("Equal", a.dtype):
        return NotImplemented
    if a.dtype.kind == "f":
        return ~((a < b) | (a > b) | op.IsNaN(a) | op.IsNaN(b))
    if a.dtype != STRING:
        return ~(a - b).astype(bool) if a.dtype == np.int64 and not op.runs("Equal", np.int64) else NotImplemented
    if (known := a.const if a.const is not None else b.const) is None or not op.plan.version(ML):
        raise UnsupportedError("Equal of two strings is not available")
    codes = {text: code for code, text in enumerate(dict.fromkeys(known.flat))}
    other, mapping = (
        b if a.const is not None else a,
        {"keys_strings": list(codes), "values_int64s": list(codes.values())},
    )
    coded = op.LabelEncoder(other, default_int64=-1, outputs=[TensorType(np.int64, other.shape)], **mapping)
    return op.Equal(coded, np.array([codes[text] for text in known.flat]).reshape(known.shape))


@lowering("Less", "Greater", below=13)
def compare_integers(op: Lowerer, a: Value, b: Value) -> Any:
    if (
        a.dtype.kind == "f"
        or op.runs(op.name, a.dtype)
        or max(reach(a), reach(b)) <= 2**24
        or not op.runs("Sub", np.int64)
    ):
        return NotImplemented
    # A cast keeps the sign of a difference, however large. Halves cannot overflow, and decide where that could.
    name, (a, b) = op.name, (x.astype(np.int64) for x in (a, b))
    gap = (a - b).astype(np.float32)
    if reach(a) + reach(b) >= 2**63 and 0 not in (reach(a), reach(b)):
        rough = a.astype(np.float32) - b.astype(np.float32)
        gap = gap * (abs(rough) < 2.0**61).astype(np.float32) + rough * (abs(rough) > 2.0**60).astype(np.float32)
    return op.node(name, gap, 0)


@lowering("LessOrEqual", "GreaterOrEqual", below=12, stands_in=True)
def or_equal(op: Lowerer, a: Value, b: Value) -> Value:
    beyond = a > b if op.name == "LessOrEqual" else a < b
    return ~(beyond | op.IsNaN(a) | op.IsNaN(b)) if a.dtype.kind == "f" else ~beyond


@lowering("Where", below=9, stands_in=True)
def where(op: Lowerer, condition: Value, yes: Value, no: Value) -> Value:
    if yes.dtype == bool:
        return (condition & yes) | (~condition & no)
    if yes.dtype.kind in "iu" or (
        yes.dtype != STRING and all(x.const is not None and np.isfinite(x.const).all() for x in (yes, no))
    ):
        return condition.astype(yes.dtype) * yes + (~condition).astype(yes.dtype) * no
    # Arithmetic would let the other side's NaN through, so each item is fetched from the two sides laid end to end.
    both = op.Concat(op.Reshape(yes, [-1]), op.Reshape(no, [-1]), axis=0)
    return op.take(both, op.Where(condition, _places(op, yes), _places(op, no) + op.Size(yes)), 0)


def _places(op: Lowerer, x: Value) -> Value:
    return (
        offsets(op, x, [along(op, op.size(x, axis), axis, x.rank) for axis in range(x.rank)])
        if x.rank
        else op.constant(0)
    )


@lowering("Max", "Min", below=12, stands_in=True)
def extreme(op: Lowerer, *xs: Value) -> Any:
    name = op.name
    if op.runs(name, xs[0].dtype) and (
        op.plan.opset >= 8 or all(x.shape == xs[0].shape and None not in x.dims for x in xs)
    ):
        return NotImplemented

    def pick(a: Value, b: Value) -> Value:
        if (
            a.dtype.kind == "f"
            and op.runs("Clip", a.dtype)
            and b.const is not None
            and b.const.size == 1
            and b.rank <= a.rank
        ):
            return op.Clip(a, *[None] * (name == "Min"), b.const.reshape(()))
        wins = a > b if name == "Max" else a < b
        return op.Where(wins | op.IsNaN(a) if a.dtype.kind == "f" else wins, a, b)

    return functools.reduce(pick, sorted(xs, key=lambda x: x.const is not None))


@lowering("Clip", below=ALWAYS)
def clip_of_short_integers(op: Lowerer, x: Value, *bounds: Value | None) -> Any:
    """The runtime has no kernel, and spells these out with a Where that has none either."""
    if x.dtype not in (np.int16, np.uint16):
        return NotImplemented
    return op.Clip(*(None if given is None else given.astype(np.int32) for given in (x, *bounds))).astype(x.dtype)


@lowering("Clip", below=12, stands_in=True)
def clip(op: Lowerer, x: Value, low: Value | None = None, high: Value | None = None) -> Any:
    bounds = [np.array(end) if bound is None else bound.const for bound, end in ((low, -np.inf), (high, np.inf))]
    if op.runs("Clip", x.dtype):
        if op.plan.opset >= 11:
            return NotImplemented
        limits = [np.nan if bound is None else bound.item() for bound in bounds]
        if limits[0] <= limits[1] and np.array(limits, np.float32).tolist() == limits:
            return op.old("Clip", x, min=limits[0], max=limits[1])
    x = x if low is None else op.Where(x < low, low, x)
    return x if high is None else op.Where(x > high, high, x)
