"""The hyperbolic functions and their inverses, for types and opsets that have no such op."""

import math

from onnxhub.ir import Builder, Value
from onnxhub.maths.elementary import expm1, log1p

_LARGE = 1e9
"""From here on, adding 1 to a square changes nothing."""


def sinh(op: Builder, x: Value) -> Value:
    return (expm1(op, x) - expm1(op, -x)) / 2


def cosh(op: Builder, x: Value) -> Value:
    return (op.Exp(x) + op.Exp(-x)) / 2


def tanh(op: Builder, x: Value) -> Value:
    shrunk = expm1(op, abs(x) * -2)
    return op.Sign(x) * -shrunk / (shrunk + 2)


def arcsinh(op: Builder, x: Value) -> Value:
    near = log1p(op, abs(x) + x * x / (1 + op.Sqrt(1 + x * x)))
    far = op.Log(abs(x)) + math.log(2)
    return op.Sign(x) * op.Where(abs(x) < _LARGE, near, far)


def arccosh(op: Builder, x: Value) -> Value:
    near = log1p(op, (x - 1) + op.Sqrt(x - 1) * op.Sqrt(x + 1))
    far = op.Log(x) + math.log(2)
    return op.Where(x < _LARGE, near, far)


def arctanh(op: Builder, x: Value) -> Value:
    return (log1p(op, x) - log1p(op, -x)) / 2
