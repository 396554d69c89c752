"""Elementwise arithmetic, comparison and logic."""

import functools
import math
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub.maths import (
    arctan2,
    cbrt,
    count_reached,
    erfc,
    expm1,
    hypot,
    log1p,
    log2,
    log10,
    logaddexp,
    remainder,
    truncate,
)
from onnxhub_keras.ops.table import dtype_of, floating, operation, promote, static, tensor

Unary = Callable[[Builder, Value], Value]
Binary = Callable[[Builder, Value, Value], Value]


def _is_infinite(op: Builder, x: Value) -> Value:
    return op.Equal(abs(x), np.inf)


def _node(name: str) -> Callable[..., Value]:
    return lambda op, *operands: op.node(name, *operands)[0]


_ON_FLOATS: dict[str, Unary] = {
    **{name: _node(name.title()) for name in ("ceil", "erf", "exp", "floor", "log", "sqrt")},
    **{name: _node(name.title()) for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
    **{f"arc{name}": _node(f"A{name}") for name in ["cos", "cosh", "sin", "sinh", "tan", "tanh"]},
    "cbrt": cbrt,
    "deg2rad": lambda op, x: x * (math.pi / 180),
    "erfc": erfc,
    "exp2": lambda op, x: op.constant(2, x.dtype) ** x,
    "expm1": expm1,
    "fabs": _node("Abs"),
    "isfinite": lambda op, x: abs(x) < np.inf,
    "isinf": _is_infinite,
    "isnan": _node("IsNaN"),
    "isneginf": lambda op, x: op.Equal(x, -np.inf),
    "isposinf": lambda op, x: op.Equal(x, np.inf),
    "log10": log10,
    "log1p": log1p,
    "log2": log2,
    "rad2deg": lambda op, x: x * (180 / math.pi),
    "reciprocal": _node("Reciprocal"),
    "rsqrt": lambda op, x: op.Reciprocal(op.Sqrt(x)),
    "sinc": lambda op, x: op.Where(op.Equal(x, 0), 1, op.Sin(x * math.pi) / (x * math.pi)),
}
_ON_ANY: dict[str, Unary] = {
    **dict.fromkeys(("copy", "stop_gradient", "real", "conj", "conjugate"), _node("Identity")),
    **dict.fromkeys(("abs", "absolute"), _node("Abs")),
    **dict.fromkeys(("bitwise_not", "bitwise_invert"), lambda op, x: ~x if x.dtype == bool else op.BitwiseNot(x)),
    "logical_not": lambda op, x: ~x.astype(bool),
    "negative": _node("Neg"),
    "sign": _node("Sign"),
    "square": lambda op, x: x * x,
    "trunc": truncate,
}


def _or_logical(name: str, logical: str) -> Binary:
    return lambda op, a, b: op.node(logical if a.dtype == bool else name, a, b)[0]


def _logical(name: str) -> Binary:
    return lambda op, a, b: op.node(name, a.astype(bool), b.astype(bool))[0]


_PAIRS: dict[str, Binary] = {
    **{f"logical_{name.lower()}": _logical(name) for name in ("And", "Or", "Xor")},
    **{f"bitwise_{name.lower()}": _or_logical(f"Bitwise{name}", name) for name in ("And", "Or", "Xor")},
    "add": _or_logical("Add", "Or"),
    "equal": _node("Equal"),
    "floor_divide": lambda op, a, b: op.Floor(a / b) if a.dtype.kind == "f" else (a - op.Mod(a, b)) / b,
    "fmod": lambda op, a, b: op.Mod(a, b, fmod=1),
    "greater": _node("Greater"),
    "greater_equal": _node("GreaterOrEqual"),
    "less": _node("Less"),
    "less_equal": _node("LessOrEqual"),
    "maximum": _or_logical("Max", "Or"),
    "minimum": _or_logical("Min", "And"),
    "mod": remainder,
    "multiply": _or_logical("Mul", "And"),
    "not_equal": lambda op, a, b: ~op.Equal(a, b),
    "power": _node("Pow"),
    "subtract": _node("Sub"),
}
_FLOAT_PAIRS: dict[str, Binary] = {
    **dict.fromkeys(("divide", "true_divide"), _node("Div")),
    "arctan2": arctan2,
    "divide_no_nan": lambda op, a, b: op.Where(op.Equal(b, 0), 0, a / b),
    "heaviside": lambda op, a, b: op.Where(op.Equal(a, 0), b, (a > 0).astype(a.dtype)),
    "hypot": hypot,
    "logaddexp": logaddexp,
}


def _unary(function: Unary, prepare: Callable[[Builder, Any], Value], op: Builder, x: Any) -> Value:
    return function(op, prepare(op, x))


def _binary(function: Binary, prepare: Callable[[Builder, Any], Value], op: Builder, x1: Any, x2: Any) -> Value:
    a, b = promote(op, x1, x2)
    return function(op, prepare(op, a), prepare(op, b))


for _name, _one in (_ON_FLOATS | _ON_ANY).items():
    operation(_name)(functools.partial(_unary, _one, floating if _name in _ON_FLOATS else tensor))
for _name, _two in (_PAIRS | _FLOAT_PAIRS).items():
    operation(_name)(functools.partial(_binary, _two, floating if _name in _FLOAT_PAIRS else tensor))


@operation("cast")
def cast(op: Builder, x: Any, dtype: Any) -> Value:
    if getattr(dtype, "name", dtype) == "bfloat16":  # The values are rounded to it, and then held in float32.
        x = floating(op, x).astype(ml_dtypes.bfloat16)
    return tensor(op, x, dtype_of(dtype))


@operation("convert_to_tensor", "array")
def convert_to_tensor(op: Builder, x: Any, dtype: Any = None, sparse: Any = None, ragged: Any = None) -> Value:
    return tensor(op, x, None if dtype is None else dtype_of(dtype))


@operation("saturate_cast")
def saturate_cast(op: Builder, x: Value, dtype: Any) -> Value:
    wanted = dtype_of(dtype)
    limits, own = (np.finfo(d) if d.kind == "f" else np.iinfo(d) for d in (wanted, x.dtype))
    return clip(op, x, max(limits.min, own.min), min(limits.max, own.max)).astype(wanted)


@operation("clip")
def clip(op: Builder, x: Any, x_min: Any, x_max: Any) -> Value:
    x = tensor(op, x)
    low, high = (None if bound is None else tensor(op, bound, x.dtype) for bound in (x_min, x_max))
    if all(bound is None or bound.shape == () for bound in (low, high)):
        return op.Clip(x, low, high)
    x = x if high is None else op.Min(x, high)
    return x if low is None else op.Max(x, low)


@operation("round")
def round_(op: Builder, x: Value, decimals: int = 0) -> Value:
    if x.dtype.kind != "f" and decimals >= 0:
        return x
    y, factor = floating(op, x), 10.0 ** abs(decimals)
    return (op.Round(y * factor) / factor if decimals >= 0 else op.Round(y / factor) * factor).astype(x.dtype)


@operation("where")
def where(op: Builder, condition: Any, x1: Any, x2: Any) -> Value:
    chosen, (a, b) = tensor(op, condition, bool), promote(op, x1, x2)
    return (chosen & a) | (~chosen & b) if a.dtype == bool else op.Where(chosen, a, b)


@operation("select")
def select(op: Builder, condlist: list[Any], choicelist: list[Any], default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = where(op, condition, choice, default)
    return default


@operation("isclose")
def isclose(op: Builder, x1: Any, x2: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Value:
    a, b = (floating(op, x) for x in promote(op, x1, x2))
    close = (abs(a - b) <= atol + rtol * abs(b)) | op.Equal(a, b)
    return close | (op.IsNaN(a) & op.IsNaN(b)) if equal_nan else close


@operation("nan_to_num")
def nan_to_num(op: Builder, x: Value, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Value:
    if x.dtype.kind != "f":
        return x
    most = np.finfo(x.dtype).max
    y = op.Where(op.Equal(x, np.inf), most if posinf is None else posinf, x)
    y = op.Where(op.Equal(x, -np.inf), -most if neginf is None else neginf, y)
    return op.Where(op.IsNaN(x), nan, y)


@operation("digitize")
def digitize(op: Builder, x: Value, bins: Any) -> Value:
    """NaN lands in the last bin, as in TensorFlow."""
    x = floating(op, x)
    # TensorFlow keeps the boundaries as float32, whatever the data's type.
    edges = np.asarray(static(bins, "bins"), np.float32)
    return op.Where(op.IsNaN(x), len(edges), count_reached(op, x, edges)).astype(np.int32)
