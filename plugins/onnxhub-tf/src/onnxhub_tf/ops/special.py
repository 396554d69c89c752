"""Special functions, which ONNX lacks. Each is a textbook series or a polynomial fitted here, in float64."""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev

from onnxhub.ir import Array, Builder, Step, Value
from onnxhub.maths import erfc, normal_quantile, polynomial
from onnxhub_tf.ops.operands import largest, summed
from onnxhub_tf.ops.table import converts

# B2, B4, ... B14
BERNOULLI = np.array([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6])
EVEN = np.arange(2, 16, 2)
# The asymptotic series hold from here on, and recurrences lead there.
SHIFT = 10
# Enough for parameters up to 10^8.
MOST_TERMS = 90_000


def precisely(*names: str) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    def register(function: Callable[..., Value]) -> Callable[..., Value]:
        @converts(*names)
        def convert(op: Builder, *inputs: Value) -> Value:
            return function(op, *(x.astype(np.float64) for x in inputs)).astype(inputs[0].dtype)

        return function

    return register


def fitted(x: Value, function: Callable[[Array], Array], low: float, high: float, degree: int) -> Value:
    """The Chebyshev interpolant of a function that is smooth on a range, summed by Clenshaw's recurrence."""
    first, *others = Chebyshev.interpolate(function, degree, (low, high)).coef.tolist()
    t = (x * 2 - (low + high)) / (high - low)
    later, current = t * 0, t * 0 + others[-1]
    for coefficient in others[-2::-1]:
        later, current = current, t * 2 * current - later + coefficient
    result: Value = t * current - later + first
    return result


precisely("Erfc")(erfc)
precisely("Ndtri")(normal_quantile)
converts("Erf")(lambda op, x: op.Erf(x))


@precisely("Erfinv")
def erfinv(op: Builder, x: Value) -> Value:
    far = op.Sign(x) * normal_quantile(op, (1 - abs(x)) / 2) / -math.sqrt(2)
    return op.Where(abs(x) < 1e-4, x * math.sqrt(math.pi) / 2 * (1 + x * x * (math.pi / 12)), far)


def _steps(op: Builder, x: Value) -> Value:
    return op.Unsqueeze(x, [-1]) + np.arange(SHIFT, dtype=np.float64)


@precisely("Lgamma")
def lgamma(op: Builder, x: Value) -> Value:
    y = op.Where(x < 0, 1 - x, x)
    z = y + SHIFT
    series = polynomial(1 / (z * z), BERNOULLI / (EVEN * (EVEN - 1))) / z
    value = (z - 0.5) * op.Log(z) - z + math.log(2 * math.pi) / 2 + series - summed(op.Log(_steps(op, y)), [-1])
    reflected = op.Log(math.pi / op.Sin(abs(x - op.Round(x)) * math.pi)) - value
    return op.Where(op.IsInf(x), math.inf, op.Where(x < 0, reflected, value))


@precisely("Digamma")
def digamma(op: Builder, x: Value) -> Value:
    y = op.Where(x < 0, 1 - x, abs(x))
    z = y + SHIFT
    value = op.Log(z) - 0.5 / z - polynomial(1 / (z * z), BERNOULLI / EVEN) / (z * z) - summed(1 / _steps(op, y), [-1])
    angle = (x - op.Round(x)) * math.pi
    reflected = value - math.pi * op.Sin(math.pi / 2 - angle) / op.Sin(angle)
    return op.Where(x < 0, op.Where(op.Equal(x, op.Floor(x)), math.nan, reflected), value)


@precisely("Zeta")
def zeta(op: Builder, s: Value, q: Value) -> Value:
    """By Euler and Maclaurin. A negative q takes as many more terms as lead up to zero."""
    extra = op.Ceil(op.Max(-op.ReduceMin(op.Where(q < 0, q, 0), keepdims=0), 0))
    count = op.Min(extra, 1e6) + SHIFT
    terms = (op.Unsqueeze(q, [-1]) + op.Range(0.0, count, 1.0)) ** -op.Unsqueeze(s, [-1])
    z = q + count
    total, rising = z / (s - 1) + 0.5, s / z
    for k, number in zip(EVEN.tolist(), BERNOULLI.tolist(), strict=True):
        total = total + rising * (number / math.factorial(k))
        rising = rising * (s + (k - 1)) * (s + k) / (z * z)
    value = op.Where(op.IsInf(q) & (q > 0), 0, summed(terms, [-1]) + total * z**-s)
    is_even = op.Equal(op.Mod(s, 2.0, fmod=1), 0)
    value = op.Where((q <= 0) & op.Equal(q, op.Floor(q)) & ~is_even, math.nan, value)
    return op.Where(op.Equal(s, 1), math.inf, op.Where(s < 1, math.nan, value))


@precisely("Polygamma")
def polygamma(op: Builder, n: Value, x: Value) -> Value:
    value = (op.Mod(n, 2.0, fmod=1) * 2 - 1) * op.Exp(lgamma(op, n + 1)) * zeta(op, n + 1, x)
    return op.Where(op.Equal(n, 0), digamma(op, x), op.Where(op.Equal(n, op.Floor(n)), value, math.nan))


def _backward(op: Builder, start: Value, step: Callable[[Value, Value], Value], terms: int | Value) -> Value:
    """Sums a series or continued fraction from its last term, numbered from 1, to its first."""

    def turn(index: Value, rest: Value) -> Step:
        return Step([step((terms - index).astype(np.float64), rest)])

    return op.loop(turn, [start], trips=terms, keeps_shape=True)[0]


def _terms(op: Builder, a: Value) -> Value:
    """Near a distribution's mean, its series need a count of terms that grows as the root of its parameter."""
    wanted = op.Where(op.IsNaN(a), 0, op.Min(op.Sqrt(abs(a)) * 9, MOST_TERMS))
    return largest(wanted, 0) + 100


def _incomplete_gamma(op: Builder, a: Value, x: Value, *, upper: bool) -> Value:
    zeros, terms = a * 0 + op.Min(x, 1) * 0, _terms(op, a)
    factor = op.Exp(a * op.Log(x) - x - lgamma(op, a))
    below = factor / a * _backward(op, zeros, lambda n, rest: 1 + rest * x / (a + n), terms)
    fraction = _backward(op, zeros, lambda n, rest: n * (a - n) / (x + n * 2 + 1 - a + rest), terms)
    above = op.Where(op.IsInf(x), 0, factor / (x + 1 - a + fraction))
    value = op.Where(x < a + 1, 1 - below, above) if upper else op.Where(x < a + 1, below, 1 - above)
    # Verification would probe beside a threshold on a itself, where TensorFlow's kernel underflows.
    value = op.Where((op.Sign(a) > 0) & (x >= 0), value, math.nan)
    return value if upper else op.Where(op.Equal(x, 0), 0, value)


precisely("Igamma")(functools.partial(_incomplete_gamma, upper=False))
precisely("Igammac")(functools.partial(_incomplete_gamma, upper=True))


@precisely("Betainc")
def betainc(op: Builder, a: Value, b: Value, x: Value) -> Value:
    swap = x > (a + 1) / (a + b + 2)
    p, q, y = op.Where(swap, b, a), op.Where(swap, a, b), op.Where(swap, 1 - x, x)

    def pair(m: Value, rest: Value) -> Value:
        odd = -(p + m) * (p + q + m) * y / ((p + m * 2) * (p + m * 2 + 1))
        return m * (q - m) * y / ((p + m * 2 - 1) * (p + m * 2)) / (1 + odd / (1 + rest))

    fraction = 1 - (p + q) * y / (p + 1) / (1 + _backward(op, y * 0, pair, _terms(op, a + b)))
    logs = p * op.Log(y) + q * op.Log(1 - y) + lgamma(op, a + b) - lgamma(op, a) - lgamma(op, b)
    value = op.Exp(logs) / p / fraction
    value = op.Where(swap, 1 - value, value)
    # Without one parameter, all the mass lies at an end.
    at_end = op.Where((op.Min(a, b) >= 0) & (a + b > 0) & (x >= 0) & (x <= 1), (b > 0).astype(x.dtype), math.nan)
    return op.Where((a > 0) & (b > 0), value, at_end)


@precisely("Dawsn")
def dawson(op: Builder, x: Value) -> Value:
    squared = x * x
    near = _backward(op, squared * 0, lambda n, rest: 1 / (n * 2 - 1) + rest * squared / n, 130) * x * op.Exp(-squared)
    far = polynomial(0.5 / squared, np.cumprod([1.0, *range(1, 40, 2)])) / (x * 2)
    return op.Where(abs(x) < 6, near, far)


@precisely("Expint")
def exponential_integral(op: Builder, x: Value) -> Value:
    near = _backward(op, x * 0, lambda n, rest: (1 / n + rest) * x / n, 130) + op.Log(x) + np.euler_gamma
    far = polynomial(1 / x, np.cumprod([1.0, *range(1, 30)])) * op.Exp(x) / x
    return op.Where(x < 40, near, far)


@precisely("Spence")
def spence(op: Builder, x: Value) -> Value:
    """The dilogarithm of 1 - x. Two reflections bring x between a half and 1, where its series in -log(x) is short."""
    y = op.Min(x, 1 / x)
    u = -op.Log(op.Max(y, 1 - y))
    series = u * polynomial(u * u, [1, *(BERNOULLI / [math.factorial(k + 1) for k in EVEN])]) - u * u / 4
    value = op.Where(y < 0.5, math.pi**2 / 6 + op.Where(op.Equal(y, 0), 0, u * op.Log(y)) - series, series)
    return op.Where(op.IsInf(x), math.nan, op.Where(x > 1, op.Log(x) ** 2 / -2 - value, value))
