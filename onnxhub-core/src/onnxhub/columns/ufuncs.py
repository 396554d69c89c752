"""NumPy's elementwise functions as graphs, accurate in float64 and with NumPy's treatment of NaN."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub import maths
from onnxhub.errors import UnsupportedError
from onnxhub.ir import Array, Builder, Value
from onnxhub.maths import hyperbolic
from onnxhub.ml import logistic


def elementwise(function: Any, *operands: Any) -> Value:
    """`elementwise(np.log1p, x)`: a ufunc of values and constants. Constants take the first value's dtype."""
    name = function.__name__
    if name not in UFUNCS:
        raise UnsupportedError(f"{name} cannot be traced")
    first = next(operand for operand in operands if isinstance(operand, Value))
    values = [first.op.constant(operand, first.dtype) for operand in operands]
    if name in _INEXACT and first.dtype == np.float32:
        # Rounded once at the end, as NumPy's own float32 kernels nearly are.
        return UFUNCS[name](first.op, *(x.astype(np.float64) for x in values)).astype(np.float32)
    return UFUNCS[name](first.op, *values)


def is_nan(op: Builder, x: Value) -> Value:
    return op.IsNaN(x) if x.dtype.kind == "f" else op.full(op.Shape(x), False, bool)


def _is_inf(op: Builder, x: Value) -> Value:
    return op.Equal(abs(x), np.inf) if x.dtype.kind == "f" else op.full(op.Shape(x), False, bool)


def _remainder(op: Builder, a: Value, b: Value) -> Value:
    return maths.remainder(op, a, b if a.dtype.kind == "f" else _nonzero(op, b))


def _floor_divide(op: Builder, a: Value, b: Value) -> Value:
    whole = a - _remainder(op, a, b)
    if a.dtype.kind != "f":
        return op.Where(op.Equal(b, 0), 0, whole / _nonzero(op, b))
    quotient = op.Where(op.IsInf(b) & op.IsInf(whole), -1, op.Round(whole / b))
    return op.Where(op.Equal(b, 0), a / b, quotient)


def _nonzero(op: Builder, divisor: Value) -> Value:
    """NumPy answers an integer division by zero with 0, where a runtime would stop."""
    return op.Where(op.Equal(divisor, 0), 1, divisor)


def _power(op: Builder, x: Value, exponent: Value) -> Value:
    known = None if exponent.const is None or exponent.const.ndim else exponent.const.item()
    return x * x if known == 2 else op.Sqrt(x) if known == 0.5 else x**exponent


def _rounding(name: str) -> Callable[[Builder, Value], Value]:
    return lambda op, x: op.node(name, x)[0] if x.dtype.kind == "f" else x


def _logical(name: str) -> Callable[..., Value]:
    return lambda op, *operands: op.node(name if operands[0].dtype == bool else f"Bitwise{name}", *operands)[0]


def _box_cox(op: Builder, logarithm: Value, power: Value) -> Value:
    """SciPy takes the limit for a power this small."""
    return op.Where(abs(power) < 1e-19, logarithm, maths.expm1(op, power * logarithm) / power)


def _box_cox_logarithm(op: Builder, y: Value, power: Value) -> Value:
    return op.Where(op.Equal(power, 0), y, maths.log1p(op, power * y) / power)


def _truth(name: str) -> Callable[..., Value]:
    return lambda op, *operands: op.node(name, *(x.astype(bool) for x in operands))[0]


def cube_root(op: Builder, x: Value, library: Callable[[Array], Array] = np.cbrt) -> Value:
    """Some C libraries miss the root of a whole cube by a last digit, and `floor` shows that. So they are asked."""
    root = maths.cbrt(op, x)
    wholes = np.arange(_LARGEST_ASKED_ROOT + 1).astype(x.dtype)
    theirs = library(wholes**3).astype(x.dtype)
    if np.array_equal(theirs, wholes):
        return root
    size = abs(root)
    is_asked = op.Equal(size * size * size, abs(x)) & op.Equal(op.Floor(size), size) & (size <= _LARGEST_ASKED_ROOT)
    found = op.Gather(theirs, op.Where(is_asked, size, 0).astype(np.int64))
    return op.Where(is_asked, found * op.Sign(root), root)


_LARGEST_ASKED_ROOT = 1000
_INEXACT: dict[str, Callable[..., Value]] = {
    "exp": lambda op, x: op.Exp(x),
    "exp2": lambda op, x: 2.0**x,
    "exp10": lambda op, x: 10.0**x,
    "expm1": maths.expm1,
    "log": lambda op, x: op.Log(x),
    "log2": maths.log2,
    "log10": maths.log10,
    "log1p": maths.log1p,
    "logaddexp": maths.logaddexp,
    "cbrt": cube_root,
    "hypot": maths.hypot,
    "sin": lambda op, x: op.Sin(x),
    "cos": lambda op, x: op.Cos(x),
    "tan": lambda op, x: op.Tan(x),
    "arcsin": lambda op, x: op.Asin(x),
    "arccos": lambda op, x: op.Acos(x),
    "arctan": lambda op, x: op.Atan(x),
    "arctan2": maths.arctan2,
    "sinh": hyperbolic.sinh,
    "cosh": hyperbolic.cosh,
    "tanh": hyperbolic.tanh,
    "arcsinh": hyperbolic.arcsinh,
    "arccosh": hyperbolic.arccosh,
    "arctanh": hyperbolic.arctanh,
    "expit": logistic,
    "logit": lambda op, x: op.Log(x / (1 - x)),
    "boxcox": lambda op, x, power: _box_cox(op, op.Log(x), power),
    "boxcox1p": lambda op, x, power: _box_cox(op, maths.log1p(op, x), power),
    "inv_boxcox": lambda op, y, power: op.Exp(_box_cox_logarithm(op, y, power)),
    "inv_boxcox1p": lambda op, y, power: maths.expm1(op, _box_cox_logarithm(op, y, power)),
}
PREDICATES: dict[str, Callable[..., Value]] = {
    "equal": lambda op, a, b: op.Equal(a, b),
    "not_equal": lambda op, a, b: ~op.Equal(a, b),
    "less": lambda op, a, b: a < b,
    "less_equal": lambda op, a, b: a <= b,
    "greater": lambda op, a, b: a > b,
    "greater_equal": lambda op, a, b: a >= b,
    "isnan": is_nan,
    "isinf": _is_inf,
    "isfinite": lambda op, x: ~(is_nan(op, x) | _is_inf(op, x)),
    **{f"logical_{name.lower()}": _truth(name) for name in ("And", "Or", "Xor", "Not")},
}
UFUNCS: dict[str, Callable[..., Value]] = {
    **_INEXACT,
    **PREDICATES,
    **{f"bitwise_{name.lower()}": _logical(name) for name in ("And", "Or", "Xor")},
    "invert": _logical("Not"),
    "add": lambda op, a, b: a | b if a.dtype == bool else a + b,
    "subtract": lambda op, a, b: a - b,
    "multiply": lambda op, a, b: a & b if a.dtype == bool else a * b,
    "divide": lambda op, a, b: a / b,
    "floor_divide": _floor_divide,
    "remainder": _remainder,
    "fmod": lambda op, a, b: op.Mod(a, b if b.dtype.kind == "f" else _nonzero(op, b), fmod=1),
    "power": _power,
    "float_power": _power,
    "square": lambda op, x: x * x,
    "sqrt": lambda op, x: op.Sqrt(x),
    "reciprocal": lambda op, x: 1 / (x if x.dtype.kind == "f" else _nonzero(op, x)),
    "negative": lambda op, x: -x,
    "positive": lambda op, x: x,
    "absolute": lambda op, x: abs(x),
    "fabs": lambda op, x: abs(x),
    "sign": maths.sign,
    "floor": _rounding("Floor"),
    "ceil": _rounding("Ceil"),
    "rint": _rounding("Round"),
    "trunc": maths.truncate,
    # Runtimes differ on what Max and Min make of NaN.
    "maximum": lambda op, a, b: op.Where((a > b) | is_nan(op, a), a, b),
    "minimum": lambda op, a, b: op.Where((a < b) | is_nan(op, a), a, b),
    "fmax": lambda op, a, b: op.Where((a > b) | is_nan(op, b), a, b),
    "fmin": lambda op, a, b: op.Where((a < b) | is_nan(op, b), a, b),
    **dict.fromkeys(("deg2rad", "radians"), lambda op, x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda op, x: x * (180 / math.pi)),
}
