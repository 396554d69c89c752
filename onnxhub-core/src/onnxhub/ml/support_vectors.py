"""The arithmetic of support vector machines, as libsvm has it. scikit-learn and Core ML follow libsvm.

A classifier has one margin for each pair of classes, in the order of `np.triu_indices`, positive for the pair's first.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np
import numpy.typing as npt

from onnxhub.ir import Array, Builder, Step, Table, Value
from onnxhub.ir.types import FLOAT32, FLOAT64, DTypeLike
from onnxhub.ml.heads import linear, logistic
from onnxhub.ml.sparse_tables import entries

_LEAST_PROBABILITY = 1e-7
_SETTLED = 0.005
_FEWEST_SWEEPS = 100


@dataclass(frozen=True)
class Kernel:
    """One of libsvm's kernels: `u·v`, `(gamma u·v + coef0) ** degree`, `exp(-gamma |u - v|²)` or `tanh(...)`."""

    name: Literal["linear", "polynomial", "rbf", "sigmoid"]
    gamma: float = 1.0
    coef0: float = 0.0
    degree: float = 3

    def similarities(self, op: Builder, x: Value | Table, vectors: Array) -> Value:
        """The kernel between each row and each of `vectors`: `[N, vectors]`, in float64."""
        if self.name == "rbf":
            return op.Exp(scaled_squares(op, x, vectors, -float(self.gamma)))
        dots = linear(op, x, vectors.T, dtype=FLOAT64)
        if self.name == "linear":
            return dots
        shifted = dots * self.gamma + self.coef0
        if self.name == "sigmoid":
            return op.Tanh(shifted)
        return shifted ** float(self.degree)


def scaled_squares(op: Builder, x: Value | Table, points: Array, factor: float, dtype: DTypeLike = FLOAT64) -> Value:
    """`factor` times the squared distance to each point, by one product. Rounding may give a zero either sign."""
    table, points = Table.of(x), points.astype(dtype, copy=False)
    if not table.sparse:
        # Far from the origin, the product would lose the digits that matter.
        middle = points.mean(axis=0)
        table, points = Table.of(table.matrix(dtype) - middle), points - middle
    cross_terms = linear(op, table, -2 * factor * points.T, factor * (points**2).sum(axis=1), dtype=dtype)
    stored = [entries(part) for part in table.parts(dtype)]
    squared_norms: Value = functools.reduce(op.Add, (op.ReduceSum(part * part, [1]) for part in stored))
    return cross_terms + squared_norms * factor


def pair_weights(duals: Array, vectors_per_class: npt.ArrayLike) -> Array:
    """Each vector's weight in each pair's margin, `[vectors, pairs]`, from libsvm's `[classes - 1, vectors]`."""
    count = len(duals) + 1
    owners = np.repeat(np.arange(count), np.asarray(vectors_per_class))
    firsts, seconds = np.triu_indices(count, 1)
    weights: Array = duals[seconds - 1] * (owners == firsts[:, None]) + duals[firsts] * (owners == seconds[:, None])
    return weights.T


def pairwise_votes(second_wins: Value, count: int) -> Value:
    """How many pairs each of `count` classes wins, `[N, count]`, from a bool for each pair."""
    first, second = (np.eye(count)[side] for side in np.triu_indices(count, 1))
    return second_wins.astype(FLOAT64) @ np.asarray(second - first) + np.asarray(first.sum(axis=0))


def pair_probabilities(op: Builder, margins: Value, slopes: Array, offsets: Array) -> Value:
    """Platt's probability of each pair's first class, from libsvm's `probA` and `probB`. NaN stays NaN."""
    first_wins = logistic(op, -(margins * slopes + offsets))
    least, most = _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY
    return op.Where(first_wins < least, least, op.Where(first_wins > most, most, first_wins))


def coupled_probabilities(op: Builder, first_wins: Value, count: int) -> Value:
    """Each class's probability from each pair's, by libsvm's iteration. It stops early, so its very steps matter."""
    pairs, rows, dtype = count * (count - 1) // 2, op.size(first_wins, 0), first_wins.dtype
    places = np.full((count, count), 2 * pairs)
    places[np.triu_indices(count, 1)] = np.arange(pairs)
    places.T[np.triu_indices(count, 1)] = pairs + np.arange(pairs)
    sides = op.Concat(first_wins, 1 - first_wins, op.full([rows, 1], 0, dtype), axis=1)
    wins, losses = sides[:, places], sides[:, places.T]
    diagonal = op.ReduceSum(losses * losses, [2], keepdims=0)
    system = diagonal[..., None] * np.eye(count) - wins * losses

    def errors(p: Value) -> Value:
        pulls = op.ReduceSum(system * p[:, None], [2], keepdims=0)
        return op.ReduceSum(pulls * p, [1]) - pulls

    def adjust(position: Value, p: Value) -> Step:
        is_adjusted = op.Equal(position[None], np.arange(count))
        change = errors(p) / diagonal * is_adjusted.astype(dtype)
        return Step([(p + change) / (1 + op.ReduceSum(change, [1]))])

    def sweep(_: Value, p: Value) -> Step:
        is_unsettled = op.ReduceMax(abs(errors(p)), [1]) >= _SETTLED / count
        (adjusted,) = op.loop(adjust, [p], trips=count, keeps_shape=True)
        goes_on = op.ReduceSum(is_unsettled.astype(FLOAT32), keepdims=0) > 0
        return Step([op.Where(is_unsettled, adjusted, p)], condition=goes_on)

    even = op.full([rows, count], 1 / count, dtype)
    return op.loop(sweep, [even], trips=max(_FEWEST_SWEEPS, count), keeps_shape=True)[0]
