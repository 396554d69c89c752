"""Special functions to float64 accuracy. Runtimes have Erf for float32 only, and the others not at all."""

import functools
import math

import numpy as np
import scipy.special
from numpy.polynomial import Chebyshev, Polynomial

from onnxhub.ir import Array, Value


@functools.cache
def _scaled_erfc() -> Array:
    """`(1 + 2x) exp(x²) erfc(x)` is nearly flat, so a short polynomial in `(x - 3) / (x + 3)` gives all its digits."""

    def flat(t: Array) -> Array:
        x = 3 * (1 + t) / (1 - t)
        return np.asarray((1 + 2 * x) * scipy.special.erfcx(x))

    return np.asarray(Chebyshev.interpolate(flat, 22).convert(kind=Polynomial).coef)


def erfc(x: Value) -> Value:
    """For x of 0 or more."""
    t = 1 - 6 / (x + 3)
    *lower, top = _scaled_erfc()
    flat = functools.reduce(lambda sum_, coefficient: sum_ * t + coefficient, lower[::-1], x.op.constant(top))
    return flat * x.op.Exp(-(x * x)) / (1 + 2 * x)


def erf(x: Value) -> Value:
    return x.op.Sign(x) * (1 - erfc(abs(x)))


def normal_cdf(x: Value) -> Value:
    tail = erfc(abs(x) / math.sqrt(2)) / 2
    return x.op.Where(x < 0, tail, 1 - tail)


def normal_quantile(p: Value) -> Value:
    """For p inside (0, 1): Hastings' estimate, good to 5e-4, then two of Halley's steps."""
    op = p.op
    tail = op.Where(p < 0.5, p, 1 - p)
    t = op.Sqrt(-2 * op.Log(tail))
    z = abs(t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))))
    for _ in range(2):
        step = (erfc(z / math.sqrt(2)) / 2 - tail) * math.sqrt(2 * math.pi) * op.Exp(z * z / 2)
        z = abs(z + step / (1 - z * step / 2))
    return op.Sign(p - 0.5) * z


def digamma(x: Value) -> Value:
    """As scikit-learn's topic model computes it, which is to about nine digits."""
    op = x.op
    shifted, passed = x, op.constant(0, x.dtype)
    for _ in range(6):
        small = (shifted < 6).astype(x.dtype)
        shifted, passed = shifted + small, passed - small / shifted
    r = 1 / (shifted * shifted)
    series = passed + op.Log(shifted) - 0.5 / shifted - r * (1 / 12 - r * (1 / 120 - r / 252))
    return op.Where(x <= 1e-6, -np.euler_gamma - 1 / x, series)
