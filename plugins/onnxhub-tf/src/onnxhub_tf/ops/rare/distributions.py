"""Draws from the gamma, Poisson and binomial distributions, and the samplers of candidate classes."""

import math
from collections.abc import Callable

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Step, Value
from onnxhub.maths import expm1, log1p
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.operands import arange, filled, flat, limits, long, positions, size, summed
from onnxhub_tf.ops.random import chances, draws, normal
from onnxhub_tf.ops.reductions import upper_bound
from onnxhub_tf.ops.special import lgamma
from onnxhub_tf.ops.table import converts

# More than 95% of a gamma's attempts succeed, so that all of these fail less than once in 10^10 draws.
ATTEMPTS = 8
# All but 10^-15 of a count's distribution lies within this many deviations of its mean, and as many counts again.
REACH = 9


@draws("StatelessRandomGammaV2", "StatelessRandomGammaV3")
def gamma(op: Builder, shape: Value, alpha: Value) -> Value:
    """By Marsaglia and Tsang, with all attempts at once. Below 1, a draw for alpha + 1 is scaled down."""
    a, attempts = alpha.astype(np.float64), op.vector(ATTEMPTS, shape)
    d = op.Where(a < 1, a + 1, a) - 1 / 3
    x = normal(op, attempts, dtype=a.dtype)
    v = (1 + x / op.Sqrt(d * 9)) ** 3
    fits = op.Log(chances(op, attempts)) < x * x / 2 + d * (1 - v + op.Log(v))
    drawn = op.GatherElements(v, op.ArgMax(fits.astype(np.int32)))[0] * d
    drawn = op.Where(a < 1, drawn * chances(op, shape) ** (1 / a), drawn)
    return op.Where(a > 0, drawn, math.nan).astype(alpha.dtype)


def _count(op: Builder, shape: Value, mean: Value, variance: Value, log_mass: Callable[[Value], Value]) -> Value:
    """By inversion: the masses are added up from far below the mean, until they pass a uniform draw."""
    reach = (op.Sqrt(variance) + 1) * REACH
    first, chance = op.Floor(op.Max(mean - reach, 0)), chances(op, shape)

    def turn(index: Value, total: Value, passed: Value) -> Step:
        total = total + op.Exp(log_mass(first + index.astype(np.float64)))
        short = (total <= chance).astype(np.float64)
        return Step([total, passed + short], condition=summed(short) > 0)

    widest = op.ReduceMax(op.Where(reach < math.inf, reach, 0), keepdims=0)
    start = [filled(first, 0), filled(chance, 0)]
    return first + op.loop(turn, start, trips=long(op.Max(widest, 0) * 2), keeps_shape=True)[1]


def _times_log(op: Builder, count: Value, x: Value) -> Value:
    return op.Where(op.Equal(count, 0), 0, count * op.Log(x))


@draws("StatelessRandomPoisson")
def poisson(op: Builder, shape: Value, rate: Value, *, dtype: DType | None = None) -> Value:
    mean = rate.astype(np.float64)
    drawn = _count(op, shape, mean, mean, lambda k: _times_log(op, k, mean) - mean - lgamma(op, k + 1))
    return drawn.astype(dtype or rate.dtype)


@draws("StatelessRandomBinomial", "StatefulRandomBinomial")
def binomial(op: Builder, shape: Value, counts: Value, shares: Value, *, dtype: DType) -> Value:
    n, p = counts.astype(np.float64), op.Clip(shares.astype(np.float64), 0, 1)
    orders = lgamma(op, n + 1)

    def log_mass(k: Value) -> Value:
        ways = orders - lgamma(op, k + 1) - lgamma(op, n - k + 1)
        return ways + _times_log(op, k, p) + _times_log(op, n - k, 1 - p)

    return op.Min(_count(op, shape, n * p, n * p * (1 - p), log_mass), n).astype(dtype)


# These draw a whole shape for each of their parameters.
draws("RandomGamma")(lambda op, shape, alpha: gamma(op, op.vector(shape, op.Shape(alpha)), alpha))
draws("RandomPoissonV2")(lambda op, shape, x, *, dtype: poisson(op, op.vector(shape, op.Shape(x)), x, dtype=dtype))


def _candidates(op: Builder, weights: Value, wanted: Value, count: int, unique: bool) -> list[Value]:
    """The classes drawn, and how often the wanted ones and they are expected among them."""
    shares = weights / summed(weights)
    if unique:
        # Drawing until enough differ is a race, in which each class turns up after an exponential time.
        waits = -op.Log(1 - chances(op, op.Shape(shares))) / shares
        times, drawn = op.node("TopK", op.Where(shares > 0, waits, math.inf), [count], largest=0)
        repeats = poisson(op, op.vector(1), summed(shares[drawn] * (times[-1] - times)))[0]
        expected = op.Where(repeats > 0, -expm1(op, (repeats + count) * log1p(op, -shares)), shares * count)
    else:
        totals = op.CumSum(shares, 0)
        points = chances(op, op.vector(1, count)) * totals[-1]
        drawn, expected = upper_bound(op, totals[None], points, out_type=np.dtype(np.int64))[0], shares * count
    return [drawn, *(expected[classes].astype(np.float32) for classes in (wanted, drawn))]


@draws("UniformCandidateSampler")
def uniform_candidates(
    op: Builder, wanted: Value, *, num_true: int, num_sampled: int, unique: bool, range_max: int
) -> list[Value]:
    return _candidates(op, op.full([range_max], 1, np.float64), wanted, num_sampled, unique)


@draws("LogUniformCandidateSampler")
def log_uniform_candidates(
    op: Builder, wanted: Value, *, num_true: int, num_sampled: int, unique: bool, range_max: int
) -> list[Value]:
    ranks = arange(op, range_max).astype(np.float64)
    return _candidates(op, op.Log((ranks + 2) / (ranks + 1)), wanted, num_sampled, unique)


@draws("FixedUnigramCandidateSampler")
def unigram_candidates(
    op: Builder,
    wanted: Value,
    *,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    unigrams: list[float],
    distortion: float,
    num_reserved_ids: int,
) -> list[Value]:
    weights = np.r_[np.zeros(num_reserved_ids), np.power(unigrams, distortion)]
    if len(weights) != range_max:
        raise UnsupportedError(f"it has {len(weights)} weights for {range_max} classes, which TensorFlow refuses too")
    return _candidates(op, op.constant(weights), wanted, num_sampled, unique)


@converts("AllCandidateSampler")
def all_candidates(op: Builder, wanted: Value, *, num_true: int, num_sampled: int, unique: bool) -> list[Value]:
    return [arange(op, num_sampled), op.full(op.Shape(wanted), 1, np.float32), op.full([num_sampled], 1, np.float32)]


@converts("ComputeAccidentalHits")
def accidental_hits(op: Builder, wanted: Value, drawn: Value, *, num_true: int) -> list[Value]:
    """A class that was drawn twice counts in its last place."""
    hits = op.Where(op.Equal(flat(wanted)[:, None], drawn), arange(op, size(drawn, 0)), -1)
    places = op.ReduceMax(hits, [1], keepdims=0)
    found = positions(places >= 0)
    penalties = op.full(op.Shape(found), limits(np.dtype(np.float32))[0], np.float32)
    return [(found / num_true).astype(np.int32), places[found], penalties]
