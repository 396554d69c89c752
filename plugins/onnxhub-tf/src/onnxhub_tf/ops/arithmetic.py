"""Arithmetic, comparison and logic, item by item."""

import functools
import math
from collections.abc import Callable

import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub.maths import arctan2, expm1, log1p, remainder, sign, truncate
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.operands import filled, is_integer, trailing, widened
from onnxhub_tf.ops.table import Complex, converts, rows

SAME_NAME = "Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Exp Log Sin Sinh Sqrt Tan Tanh Equal Greater Less"
RENAMED = {
    "BitwiseAnd": "BitwiseAnd",
    "BitwiseOr": "BitwiseOr",
    "BitwiseXor": "BitwiseXor",
    "Invert": "BitwiseNot",
    "GreaterEqual": "GreaterOrEqual",
    "LessEqual": "LessOrEqual",
    "LogicalAnd": "And",
    "LogicalNot": "Not",
    "LogicalOr": "Or",
    "Maximum": "Max",
    "Minimum": "Min",
    "IsNan": "IsNaN",
    "IsInf": "IsInf",
    "Div RealDiv": "Div",
}


def direct(name: str) -> Callable[..., Value]:
    return lambda op, *inputs: op.node(name, *inputs)[0]


rows({names: direct(name) for names, name in ({name: name for name in SAME_NAME.split()} | RENAMED).items()})


@converts("FloorDiv")
def floor_div(op: Builder, x: Value, y: Value) -> Value:
    if not is_integer(x):
        return op.Floor(x / y)
    is_size = x.items is not None and all(isinstance(item, str) for item in x.items.flat)
    if x.dtype.kind == "u" or (is_size and y.const is not None and (y.const > 0).all()):
        return x / y
    return x / y - _rounded_up(op, x - x / y * y, y).astype(x.dtype)


def _rounded_up(op: Builder, rest: Value, y: Value) -> Value:
    """Whether the truncating division that left this remainder went above the floor."""
    if y.const is not None and (y.const > 0).all():
        return rest < 0
    return ((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0))


def round_away(op: Builder, x: Value) -> Value:
    """Halves go away from zero, as in C."""
    return op.Sign(x) * op.Floor(abs(x) + 0.5)


def is_negative(x: Value) -> Value:
    """The sign bit, which -0.0 has too."""
    return (x < 0) | (1 / x < 0)


@converts("Cast")
def cast(op: Builder, x: Value, *, DstT: DType) -> Value | Complex:
    if DstT.kind == "c":
        real = x.astype(f"f{DstT.itemsize // 2}")
        return Complex(real, filled(real, 0))
    return x.astype(DstT)


@converts("SelectV2", linear=True)
def select_v2(op: Builder, condition: Value, x: Value, y: Value) -> Value:
    return (condition & x) | (~condition & y) if x.dtype == bool else op.Where(condition, x, y)


@converts("Select", linear=True)
def select(op: Builder, condition: Value, x: Value, y: Value) -> Value:
    """A vector chooses whole rows."""
    return select_v2(op, trailing(condition, x.rank) if condition.rank == 1 else condition, x, y)


rows(
    {
        "Add AddV2": lambda op, x, y: x + y,
        "Sub": lambda op, x, y: x - y,
        "Neg": lambda op, x: -x,
        "AddN AccumulateNV2": lambda op, *xs, shape=None: functools.reduce(op.Add, xs),
    },
    linear=True,
)
rows(
    {
        "Mul": lambda op, x, y: y * x if x.const is not None else x * y,
        "Pow": lambda op, x, y: op.Pow(widened(x), widened(y)).astype(x.dtype),
        "Square": lambda op, x: x * x,
        "SquaredDifference": lambda op, x, y: (x - y) * (x - y),
        "Reciprocal Inv": lambda op, x: 1 / x if is_integer(x) else op.Reciprocal(x),
        "Rsqrt": lambda op, x: op.Reciprocal(op.Sqrt(x)),
        "Floor": lambda op, x: op.Floor(x),
        "Ceil": lambda op, x: op.Ceil(x),
        "Round Rint": lambda op, x: x if is_integer(x) else op.Round(x),
        "Sign": lambda op, x: sign(op, x) if x.dtype == np.float16 else op.Sign(x),
        "NotEqual": lambda op, x, y: ~op.Equal(x, y),
        "ApproximateEqual": lambda op, x, y, *, tolerance: abs(x - y) < tolerance,
        "IsFinite": lambda op, x: abs(x) < math.inf,
        "ClipByValue": lambda op, x, low, high: op.Max(op.Min(x, high), low),
        "DivNoNan": lambda op, x, y: op.Where(op.Equal(y, 0), 0, x / y),
        "MulNoNan": lambda op, x, y: op.Where(op.Equal(y, 0), 0, x * y),
        "Xdivy": lambda op, x, y: op.Where(op.Equal(x, 0), 0, x / y),
        "Xlogy": lambda op, x, y: op.Where(op.Equal(x, 0), 0, x * op.Log(y)),
        "FloorMod": lambda op, x, y: remainder(op, x, y),
        "Atan2": lambda op, y, x: arctan2(op, y, x),
        "Expm1": lambda op, x: expm1(op, x),
        "Log1p": lambda op, x: log1p(op, x),
        "Xlog1py": lambda op, x, y: op.Where(op.Equal(x, 0), 0, x * log1p(op, y)),
        "TruncateDiv": lambda op, x, y: truncate(op, x / y),
        "Mod TruncateMod": lambda op, x, y: x - x / y * y if is_integer(x) else op.Mod(x, y, fmod=1),
    }
)
