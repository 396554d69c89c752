"""The error function and the normal distribution, to the last digits of float64, and in the tails too."""

import functools
import math
from typing import Any

import numpy as np

from onnxhub.ir import Array, Builder, Value
from onnxhub.maths.elementary import polynomial

_NEAR_ZERO = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(8)]


def _scaled_erfc(x: float) -> float:
    """`exp(x²) erfc(x)`. From 3 on by Laplace's continued fraction, which neither overflows nor loses digits."""
    if x < 3:
        return math.exp(x * x) * math.erfc(x)
    return 1 / math.sqrt(math.pi) / functools.reduce(lambda rest, n: x + n / 2 / rest, range(200, 0, -1), x)


@functools.cache
def _flat_part(degree: int) -> Array:
    """`(1 + 2x) exp(x²) erfc(x)` is nearly flat, so a short polynomial in `(x - 3) / (x + 3)` gives all its digits."""

    def flat(t: Any) -> Any:
        return np.array([(1 + 2 * x) * _scaled_erfc(x) for x in (3 * (1 + t) / (1 - t)).tolist()])

    return np.asarray(np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.chebinterpolate(flat, degree)))


def _tail(op: Builder, x: Value) -> Value:
    """`erfc(x)` for x of 0 or more."""
    flat = polynomial(1 - 6 / (x + 3), _flat_part(22 if x.dtype == np.float64 else 10))
    return flat * op.Exp(-(x * x)) / (1 + 2 * x)


def erfc(op: Builder, x: Value) -> Value:
    """`1 - erf(x)`, with all its digits in the tail."""
    tail = _tail(op, abs(x))
    return op.Where(x < 0, 2 - tail, tail)


def erf(op: Builder, x: Value) -> Value:
    """For a runtime with no Erf in this type. `op.Erf` comes here by itself then."""
    return op.Where(abs(x) < 0.2, x * polynomial(x * x, _NEAR_ZERO), op.Sign(x) * (1 - _tail(op, abs(x))))


def normal_quantile(op: Builder, p: Value) -> Value:
    """The inverse of the normal distribution, for float64: Hastings's estimate, then two of Halley's steps."""
    tail = op.Where(p < 0.5, p, 1 - p)
    t = op.Sqrt(op.Log(tail) * -2)
    z = abs(t - polynomial(t, [2.515517, 0.802853, 0.010328]) / polynomial(t, [1, 1.432788, 0.189269, 0.001308]))
    for _ in range(2):
        step = (_tail(op, z / math.sqrt(2)) / 2 - tail) * math.sqrt(2 * math.pi) * op.Exp(z * z / 2)
        z = abs(z + step / (1 - z * step / 2))
    return op.Sign(p - 0.5) * op.Where(op.Equal(tail, 0), math.inf, z)
