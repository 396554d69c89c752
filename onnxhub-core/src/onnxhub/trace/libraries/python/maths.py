"""The functions of `math`, on one row's number."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub import maths
from onnxhub.columns.ufuncs import UFUNCS, cube_root
from onnxhub.ir import Value
from onnxhub.trace.flow.state import running
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.libraries.python import in_python, numbers
from onnxhub.trace.libraries.python.operands import raise_where, unsupported
from onnxhub.trace.rules import registry, rule
from onnxhub.trace.values.local import Local
from onnxhub.trace.values.scalars import Number, as_scalar, number, on_same_lanes

_SAME_NAME = """exp exp2 expm1 log log2 log10 log1p sqrt sin cos tan sinh cosh tanh hypot fabs fmod radians degrees
isnan isinf isfinite"""
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: UFUNCS[name] for name in _SAME_NAME.split()},
    **{f"a{name}": UFUNCS[f"arc{name}"] for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "cbrt": functools.partial(cube_root, library=np.vectorize(math.cbrt)),
    "pow": UFUNCS["power"],
    "erf": maths.erf,
    "erfc": maths.erfc,
    "copysign": lambda op, x, y: op.Where((y < 0) | (1 / y < 0), -abs(x), abs(x)),
}
_OUTSIDE: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(("log", "log2", "log10"), lambda x: x <= 0),
    **dict.fromkeys(("asin", "acos"), lambda x: abs(x) > 1),
    **dict.fromkeys(("sin", "cos", "tan"), lambda x: abs(x) >= np.inf),
    "log1p": lambda x: x <= -1,
    "sqrt": lambda x: x < 0,
    "acosh": lambda x: x < 1,
    "atanh": lambda x: abs(x) >= 1,
    "fmod": lambda x, y: (abs(x) >= np.inf) | (abs(y) <= 0),
    "pow": lambda x, y: ((x < 0) & (x > -np.inf) & (y.op.Floor(y) < y)) | ((abs(x) <= 0) & (y < 0)),
}
"""Where a function raises a ValueError."""
_OVERFLOWING = ("exp", "exp2", "expm1", "sinh", "cosh", "pow")


def _as_number(name: str, x: object) -> Any:
    """An argument as a scalar. An array of one value passes too."""
    if isinstance(x, Local):
        x = x.item()
    if not numbers.is_number(x):
        unsupported(getattr(math, name), x)
    return as_scalar(x)


def _function(name: str, *given: object) -> object:
    """One of `FUNCTIONS`. It raises outside its domain, where NumPy gives NaN."""
    if name == "log" and len(given) == 2:
        return call(operator.truediv, *(call(math.log, x) for x in given))
    if name == "hypot" and len(given) != 2:
        return functools.reduce(functools.partial(call, math.hypot), given, 0.0)
    trace = running()
    lanes, values = on_same_lanes(*(numbers.as_float(_as_number(name, x)) for x in given))
    if name in _OUTSIDE:
        raise_where(trace.test(_OUTSIDE[name](*values), lanes), ValueError, "math domain error")
    result = FUNCTIONS[name](trace.op, *values)
    if name in _OVERFLOWING:
        are_finite = functools.reduce(operator.and_, [abs(x) < np.inf for x in values])
        raise_where(trace.test(are_finite & (abs(result) >= np.inf), lanes), OverflowError, "math range error")
    return number(result, lanes)


def _whole(name: str, x: object) -> Number:
    return numbers.whole(_as_number(name, x), name)


for _name in FUNCTIONS:
    rule(f"math.{_name}")(functools.partial(_function, _name))
for _name in ("floor", "ceil", "trunc"):
    rule(f"math.{_name}")(functools.partial(_whole, _name))
for _kind in ("builtins.float", "builtins.int", "numpy.float64", "numpy.float32"):
    registry.rule(f"{_kind}.is_integer")(in_python.is_integer)
registry.rule("math.isclose")(in_python.is_close)
