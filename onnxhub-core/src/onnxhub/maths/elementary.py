"""Elementary functions that ONNX lacks, accurate near zero."""

import math
from collections.abc import Sequence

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
    # Dividing by u - 1 undoes the rounding of u.
    u = 1 + x
    return op.Where(op.Equal(u, 1), x, op.Log(u) * op.Where(x < 1, x / (u - 1), 1))


def expm1(op: Builder, x: Value) -> Value:
    u = op.Exp(x)
    return op.Where(op.Equal(u, 1), x, (u - 1) * op.Where(abs(x) < 1, x / op.Log(u), 1))


def hypot(op: Builder, a: Value, b: Value) -> Value:
    """Without the squares, which could overflow or vanish."""
    large, small = op.Max(abs(a), abs(b)), op.Min(abs(a), abs(b))
    ratio = op.Where(small < large, small / large, 1)
    return large * op.Sqrt(1 + ratio * ratio)


def arctan2(op: Builder, y: Value, x: Value) -> Value:
    ratio = op.Where(op.Equal(y, 0) & op.Equal(x, 0), 0, op.Where(op.IsInf(x) & op.IsInf(y), 1, abs(y / x)))
    left, below = ((side < 0) | (1 / side < 0) for side in (x, y))  # -0.0 counts
    angle = op.Where(left, math.pi - op.Atan(ratio), op.Atan(ratio))
    return op.Where(below, -angle, angle)
