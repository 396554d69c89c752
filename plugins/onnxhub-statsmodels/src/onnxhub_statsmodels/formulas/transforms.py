"""The stateful transforms of formulas, from what they have learnt.

Each takes and gives floats `[N, k]`, and computes in float32 only where its engine does for such a column.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.interpolate import BSpline, CubicSpline

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Value

Transform = Callable[..., Value]


def centred(mean: Array, x: Value) -> Value:
    return x - np.asarray(mean, x.dtype)


def standardised(centre: Array | float, scale: Array | float, x: Value) -> Value:
    """Python's own numbers leave the type as it is."""
    is_narrow = np.result_type(x.dtype, centre, scale) == np.float32
    x = x if is_narrow else x.astype(np.float64)
    return (x - np.asarray(centre, x.dtype)) / np.asarray(scale, x.dtype)


def powers(degree: int, x: Value) -> Value:
    return x ** np.arange(1, degree + 1, dtype=x.dtype)


def orthogonal_polynomials(shifts: Sequence[float], squared_norms: Sequence[float], x: Value) -> Value:
    """By their three-term recurrence. The constant one is left out."""
    x = x.astype(np.float64)
    columns = [x - shifts[0]]
    for degree in range(1, len(shifts)):
        ratio = squared_norms[degree] / squared_norms[degree - 1]
        before = columns[-2] * ratio if degree > 1 else ratio
        columns.append((x - shifts[degree]) * columns[-1] - before)
    return x.op.Concat(*columns, axis=1) / np.sqrt(squared_norms[1:])


def row_products(blocks: Sequence[Value]) -> Value:
    """Each row's products of one column from each block. The last block's column changes fastest."""

    def product(a: Value, b: Value) -> Value:
        a, b = (part.astype(np.result_type(a.dtype, b.dtype)) for part in (a, b))
        if 1 in (a.dims[1], b.dims[1]):
            return a * b
        return a.op.Flatten(a[:, :, None] * b[:, None, :], axis=1).refine((None, width_of(a) * width_of(b)))

    return functools.reduce(product, blocks)


def width_of(x: Value) -> int:
    width = x.dims[1]
    assert isinstance(width, int)
    return width


@dataclass(frozen=True)
class TensorProduct:
    """The only transform that takes several arguments as data."""

    constraints: Array | None

    def __call__(self, *bases: Value) -> Value:
        products = row_products([basis.astype(np.float64) for basis in bases])
        return products if self.constraints is None else products @ _free_directions(self.constraints)


def _free_directions(constraints: Array) -> Array:
    """The combinations of a basis that meet the constraints, as both engines choose them."""
    return np.asarray(scipy.linalg.qr(constraints.T)[0][:, len(constraints) :])


@dataclass(frozen=True)
class Spline:
    """A basis of splines, as one polynomial for each piece and column."""

    starts: Array
    """Where each piece's polynomials have their origin."""
    breaks: Array
    """Where the second and each later piece begins."""
    coefficients: Array
    """`[pieces, degree + 1, columns]`, with the constant first."""
    bounds: tuple[float, float]
    outside: str
    """Past the bounds: `extend`, `clip`, `zero`, `na`, `raise` or `wrap`."""
    keeps_float32: bool = False

    def __call__(self, x: Value) -> Value:
        op, (low, high) = x.op, self.bounds
        if x.dims[1] != 1:
            raise UnsupportedError("a spline takes one column")
        x = x if self.keeps_float32 else x.astype(np.float64)
        op.hint_thresholds(x, np.r_[low, self.breaks, high][:, None])
        is_outside = (x < low) | (x > high)
        if self.outside == "raise":
            op.hint(x, bounds=(low, high))
            op.doubt(is_outside)  # patsy checks only a batch that has no NaN
        elif self.outside == "clip":
            x = op.Where(x < low, low, op.Where(x > high, high, x))
        elif self.outside == "wrap":
            x = op.Where(is_outside, x - op.Floor((x - low) / (high - low)) * (high - low), x)

        piece = op.ReduceSum((x >= np.r_[self.breaks, np.nan]).astype(np.float32), [1], keepdims=0).astype(np.int64)
        distance = (x - op.Gather(self.starts[:, None].astype(x.dtype), piece)).astype(np.float64)
        basis = op.Gather(self.coefficients[:, -1], piece)
        for power in reversed(range(self.coefficients.shape[1] - 1)):
            basis = basis * distance + op.Gather(self.coefficients[:, power], piece)
        if self.outside in ("zero", "na", "raise"):
            return op.Where(is_outside, 0.0 if self.outside == "zero" else np.nan, basis)
        return basis


def _taylor(spline: Callable[..., Array], starts: Array, degree: int) -> Array:
    return np.stack([spline(starts, nu=power) / math.factorial(power) for power in range(degree + 1)], axis=1)


def b_splines(knots: Array, degree: int, outside: str, *, has_intercept: bool, zero_at_end: bool = False) -> Spline:
    """`knots` has each bound `degree + 1` times. With `zero_at_end`, the upper bound is a piece of its own."""
    edges = np.unique(knots)
    if len(edges) < 2 or degree < 1:
        raise UnsupportedError("its bs has the degree 0, or was fitted on one value: use pd.cut")
    starts = edges[:-1]
    coefficients = _taylor(BSpline(knots, np.eye(len(knots) - degree - 1), degree), starts, degree)
    if zero_at_end:
        starts, coefficients = edges, np.concatenate([coefficients, np.zeros_like(coefficients[:1])])
    return Spline(starts, starts[1:], coefficients[..., int(not has_intercept) :], (edges[0], edges[-1]), outside)


def cubic_splines(knots: Array, constraints: Array | None, outside: str = "extend", *, is_cyclic: bool) -> Spline:
    """Each column is 1 at one knot and 0 at the others. A natural spline goes on in a straight line."""
    knots = knots.astype(np.float64)
    starts, breaks = knots[:-1], knots[1:-1]
    if is_cyclic:
        values = np.eye(len(starts))[[*range(len(starts)), 0]]
        coefficients = _taylor(CubicSpline(knots, values, bc_type="periodic"), starts, 3)
        outside = "wrap" if outside == "extend" else outside
    else:
        starts, breaks = np.r_[knots[0], knots], knots
        coefficients = _taylor(CubicSpline(knots, np.eye(len(knots)), bc_type="natural"), starts, 3)
        coefficients[[0, -1], 2:] = 0
    if constraints is not None:
        coefficients = coefficients @ _free_directions(np.atleast_2d(constraints))
    return Spline(starts, breaks, coefficients, (knots[0], knots[-1]), outside)
