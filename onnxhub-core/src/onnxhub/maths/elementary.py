"""Elementary functions that ONNX lacks, accurate near zero."""

import math
from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Array, Builder, Value


def polynomial(x: Value, coefficients: Sequence[float] | Array) -> Value:
    """By Horner's rule. The lowest power comes first, and there are at least two."""
    result = x * float(coefficients[-1])
    for coefficient in coefficients[-2:0:-1]:
        result = (result + float(coefficient)) * x
    return result + float(coefficients[0])


def remainder(op: Builder, a: Value, b: Value) -> Value:
    """Python's `a % b`, which has the sign of `b`."""
    if a.dtype.kind != "f":
        return op.Mod(a, b)
    rest = op.Mod(a, b, fmod=1)
    return op.Where(rest * op.Sign(b) < 0, rest + b, rest)


def log1p(op: Builder, x: Value) -> Value:
    """`log(1 + x)`, with all its digits near zero."""
    u = 1 + x
    # Dividing by u - 1 undoes the rounding of u.
    return op.Where(op.Equal(u, 1), x, op.Log(u) * op.Where(x < 1, x / (u - 1), 1))


def expm1(op: Builder, x: Value) -> Value:
    """`exp(x) - 1`, with all its digits near zero."""
    u = op.Exp(x)
    return op.Where(op.Equal(u, 1), x, (u - 1) * op.Where(abs(x) < 1, x / op.Log(u), 1))


def log2(op: Builder, x: Value) -> Value:
    """The logarithm to base 2, which is whole at each power of 2."""
    return _logarithm(op, x, 2.0)


def log10(op: Builder, x: Value) -> Value:
    """The logarithm to base 10, which is whole at each power of 10."""
    return _logarithm(op, x, 10.0)


def _logarithm(op: Builder, x: Value, base: float) -> Value:
    """A later floor depends on the last digit at each power of the base."""
    rough = op.Log(x) / math.log(base)
    whole = op.Round(rough)
    return op.Where(op.Equal(op.constant(base, x.dtype) ** whole, x), whole, rough)


def logaddexp(op: Builder, a: Value, b: Value) -> Value:
    """`log(exp(a) + exp(b))`, without overflow."""
    # Two equal infinities have no difference.
    distance = op.Where(op.Equal(a, b), 0, abs(a - b))
    return op.Where(a > b, a, b) + log1p(op, op.Exp(-distance))


def cbrt(op: Builder, x: Value) -> Value:
    """The cube root, which is whole at each whole cube."""
    size = abs(x)
    rough = size ** (1 / 3)
    # A third is no float, which costs digits far from 1. One step of Newton's method brings them back.
    root = op.Where((size > 0) & (size < math.inf), rough - (rough - size / (rough * rough)) / 3, size)
    whole = op.Round(root)
    root = op.Where(op.Equal(whole * whole * whole, size), whole, root)
    return op.Where(x < 0, -root, root)


def hypot(op: Builder, a: Value, b: Value) -> Value:
    """`sqrt(a² + b²)`, also where the squares would overflow or vanish."""
    a, b = abs(a), abs(b)
    large = op.Where(a > b, a, b)
    small = op.Where(a > b, b, a)
    ratio = op.Where(op.Equal(small, large), 1, small / large)
    scaled = large * op.Sqrt(1 + ratio * ratio)
    # Where it is safe, the plain form is exact for whole sides such as 5 and 12.
    limit = float(np.finfo(a.dtype).max) ** 0.4
    result = op.Where((large < limit) & (large > 1 / limit), op.Sqrt(a * a + b * b), scaled)
    return op.Where(op.Equal(a, math.inf) | op.Equal(b, math.inf), math.inf, result)


def sign(op: Builder, x: Value) -> Value:
    """-1, 0 or 1, and NaN for NaN, on which runtimes differ."""
    if x.dtype.kind != "f":
        return op.Sign(x)
    return op.Where(op.IsNaN(x), x, op.Sign(x))


def truncate(op: Builder, x: Value) -> Value:
    """Rounds towards zero."""
    if x.dtype.kind != "f":
        return x
    return op.Where(x < 0, op.Ceil(x), op.Floor(x))


def arctan2(op: Builder, y: Value, x: Value) -> Value:
    """The angle of the point `(x, y)`, from -pi to pi."""
    ratio = op.Where(op.IsInf(x) & op.IsInf(y), 1, abs(y / x))
    ratio = op.Where(op.Equal(y, 0) & op.Equal(x, 0), 0, ratio)
    angle = op.Where(_has_minus_sign(x), math.pi - op.Atan(ratio), op.Atan(ratio))
    return op.Where(_has_minus_sign(y), -angle, angle)


def _has_minus_sign(x: Value) -> Value:
    return (x < 0) | (1 / x < 0)  # -0.0 counts
