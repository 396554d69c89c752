"""Bessel functions, and the integrals of Fresnel, which oscillate as they do. In float64: see `special`."""

import math
from functools import partial

import numpy as np

from onnxhub.ir import Array, Builder, Value
from onnxhub.maths import polynomial
from onnxhub_tf.ops.special import fitted, precisely

# Power series hold below this, and Hankel's integral above.
NEAR = 4
TERMS = range(18)


def _scaled_i(order: int, x: Array) -> Array:
    """exp(-x) I(x), from its integral over half a turn, where the midpoint rule converges at once."""
    angles = (np.arange(4096) + 0.5) * math.pi / 4096
    values: Array = np.mean(np.exp(-2 * x[:, None] * np.sin(angles / 2) ** 2) * np.cos(order * angles), 1)
    return values


def _bessel_i(op: Builder, x: Value, *, order: int, scaled: bool) -> Value:
    z = abs(x)
    near = fitted(op.Min(z, 8), lambda z: _scaled_i(order, z) / z**order, 0, 8, 28)
    far = fitted(8 / op.Max(z, 8), lambda t: _scaled_i(order, 8 / t) * np.sqrt(8 / t), 0, 1, 20) / op.Sqrt(z)
    value = op.Where(z < 8, near * x, far * op.Sign(x)) if order else op.Where(z < 8, near, far)
    return value if scaled else value * op.Exp(z)


def _envelope(order: int, power: float, w: Array) -> Array:
    """The mean of (1 + u w) ** power, where u has the gamma distribution of order + 1/2."""
    u = ((np.arange(200) + 0.5) / 25) ** 2
    weights = np.exp(-u) * u**order
    mean: Array = (1 + u * w[:, None]) ** power @ weights / weights.sum()
    return mean


def _wave(op: Builder, angle: Value, t: Value, order: int, power: float, reach: float) -> tuple[Value, Value]:
    """The real and imaginary parts of exp(i angle) times the envelope at i t, for t up to `reach`."""
    real = fitted(t, lambda t: _envelope(order, power, t * 1j).real, 0, reach, 20)
    imag = fitted(t, lambda t: _envelope(order, power, t * 1j).imag, 0, reach, 20)
    cosine, sine = op.Cos(angle), op.Sin(angle)
    return real * cosine - imag * sine, real * sine + imag * cosine


def _hankel(op: Builder, x: Value, order: int) -> list[Value]:
    """J and Y, away from zero."""
    x = op.Max(x, NEAR)
    parts = _wave(op, x - (order + 0.5) * math.pi / 2, 0.5 / x, order, order - 0.5, 0.5 / NEAR)
    return [part * op.Sqrt(2 / math.pi / x) for part in parts]


def _series(x: Value, order: int, sign: int, weights: list[float]) -> Value:
    factors = [w * sign**k / math.factorial(k) / math.factorial(k + order) for k, w in enumerate(weights)]
    total = polynomial(x * x / 4, factors)
    return total * x / 2 if order else total


def _singular(op: Builder, x: Value, order: int, sign: int) -> Value:
    """What Y and K share near zero."""
    digammas = np.cumsum([-np.euler_gamma, *(1 / (k + 1) for k in TERMS)])
    rest = _series(x, order, sign, [(digammas[k] + digammas[k + order]) / 2 for k in TERMS])
    value = op.Log(x / 2) * _series(x, order, sign, [1.0 for _ in TERMS]) - rest
    return value + sign / x if order else value


def _bessel_j(op: Builder, x: Value, *, order: int) -> Value:
    far = _hankel(op, abs(x), order)[0]
    return op.Where(abs(x) < NEAR, _series(x, order, -1, [1.0 for _ in TERMS]), far * op.Sign(x) if order else far)


def _bessel_y(op: Builder, x: Value, *, order: int) -> Value:
    near = op.Where(x <= 0, -math.inf, _singular(op, x, order, -1) * (2 / math.pi))
    return op.Where(x < NEAR, near, _hankel(op, x, order)[1])


def _bessel_k(op: Builder, x: Value, *, order: int, scaled: bool) -> Value:
    near = _singular(op, x, order, 1) * (1 if order else -1)
    t = 0.5 / op.Max(x, NEAR)
    far = fitted(t, partial(_envelope, order, order - 0.5), 0, 0.5 / NEAR, 14) * op.Sqrt(t * math.pi)
    value = op.Where(x < NEAR, near * op.Exp(x), far) if scaled else op.Where(x < NEAR, near, far * op.Exp(-x))
    return op.Where(x <= 0, math.inf, value)


for _order in (0, 1):
    precisely(f"BesselJ{_order}")(partial(_bessel_j, order=_order))
    precisely(f"BesselY{_order}")(partial(_bessel_y, order=_order))
    for _suffix in ("", "e"):
        precisely(f"BesselI{_order}{_suffix}")(partial(_bessel_i, order=_order, scaled=bool(_suffix)))
        precisely(f"BesselK{_order}{_suffix}")(partial(_bessel_k, order=_order, scaled=bool(_suffix)))


def _fresnel(op: Builder, x: Value, *, odd: int) -> Value:
    """The integral of the cosine, or with `odd` that of the sine."""
    angle = x * x * (math.pi / 2)
    factors = [(-1) ** k / math.factorial(2 * k + odd) / (4 * k + 2 * odd + 1) for k in range(24)]
    near = polynomial(angle * angle, factors) * (x * angle if odd else x)
    real, imag = _wave(op, angle, 1 / op.Max(angle, 8), 0, -1, 1 / 8)
    ripple = op.Where(op.IsInf(angle), 0, (-real if odd else imag) / (x * math.pi))
    return op.Where(angle < 8, near, op.Sign(x) / 2 + ripple)


precisely("FresnelCos")(partial(_fresnel, odd=0))
precisely("FresnelSin")(partial(_fresnel, odd=1))
