"""Kernels between each row and fitted points: those of `pairwise_kernels`, and those of Gaussian processes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Table, Value
from onnxhub.ml import Kernel
from onnxhub_sklearn.checks import require_not_negative
from onnxhub_sklearn.maths.distances import cosines, distances, pair_by_pair
from onnxhub_sklearn.maths.norms import dense, row_norms
from onnxhub_sklearn.maths.products import product
from onnxhub_sklearn.maths.rows import nonzero, total


def kernel(x: Table, points: Any, name: Any, gamma: Any = None, degree: Any = 3, coef0: Any = 1) -> Value:
    """`[N, points]`, in float64."""
    if name == "precomputed":
        return x.matrix(np.float64)
    points = dense(points).astype(np.float64, copy=False)
    if isinstance(name, kernels.Kernel):
        return process_kernel(x, points, name)
    if gamma is None:
        gamma = 1.0 if name == "chi2" else 1 / points.shape[1]
    if name in ("linear", "poly", "polynomial", "rbf", "sigmoid"):
        return Kernel("polynomial" if name == "poly" else name, gamma, coef0, degree).similarities(x.op, x, points)
    if name == "cosine":
        return cosines(x, points)
    if name == "laplacian":
        far = distances(x, points, "manhattan")
    elif name in ("chi2", "additive_chi2"):
        rows = x.matrix(np.float64)
        rows.op.hint(rows, bounds=(0, np.inf))
        require_not_negative(Table.of(rows))
        far = pair_by_pair(rows, points, lambda a, b: total((a - b) * (a - b) / nonzero(a + b), keep=False))
    else:
        raise UnsupportedError(f"kernel={name!r} has no converter: use one of scikit-learn's named kernels")
    return -far if name == "additive_chi2" else far.op.Exp(far * -gamma)


def _matern(far: Value, nu: float) -> Value:
    if nu == np.inf:
        return far.op.Exp(far * far / -2)
    if nu not in (0.5, 1.5, 2.5):
        raise UnsupportedError(f"Matern(nu={nu}) needs a Bessel function: use nu of 0.5, 1.5, 2.5 or inf")
    d = far * math.sqrt(2 * nu)
    return d.op.Exp(-d) * (1 if nu == 0.5 else 1 + d if nu == 1.5 else 1 + d + d * d / 3)


def _scaled(x: Table, points: Array, scale: Any, metric: str) -> Value:
    return distances(Table.of(x.matrix(np.float64) / np.asarray(scale, np.float64)), points / scale, metric)


def process_kernel(x: Table, points: Array, given: Any) -> Value:
    op, kind = x.matrix(np.float64).op, type(given)
    if kind in (kernels.Sum, kernels.Product):
        first, second = (process_kernel(x, points, part) for part in (given.k1, given.k2))
        return first + second if kind is kernels.Sum else first * second

    def level(value: float) -> Value:
        return op.full([op.size(x.matrix(np.float64), 0), len(points)], value, np.float64)

    formulas: dict[type, Callable[[], Value]] = {
        kernels.Exponentiation: lambda: process_kernel(x, points, given.kernel) ** float(given.exponent),
        kernels.ConstantKernel: lambda: level(given.constant_value),
        kernels.WhiteKernel: lambda: level(0),
        kernels.RBF: lambda: op.Exp(_scaled(x, points, given.length_scale, "sqeuclidean") * -0.5),
        kernels.Matern: lambda: _matern(_scaled(x, points, given.length_scale, "euclidean"), given.nu),
        kernels.RationalQuadratic: lambda: (
            (1 + _scaled(x, points, given.length_scale, "sqeuclidean") / (2 * given.alpha)) ** -float(given.alpha)
        ),
        kernels.ExpSineSquared: lambda: op.Exp(
            -2 * (op.Sin(distances(x, points, "euclidean") * (np.pi / given.periodicity)) / given.length_scale) ** 2
        ),
        kernels.DotProduct: lambda: product(x, points.T, dtype=np.float64) + given.sigma_0**2,
        kernels.PairwiseKernel: lambda: kernel(
            x, points, given.metric, given.gamma, **given.pairwise_kernels_kwargs or {}
        ),
    }
    if kind not in formulas:
        raise UnsupportedError(f"the kernel {kind.__name__} has no converter")
    return formulas[kind]()


def process_variance(x: Table, given: Any) -> Any:
    """`kernel.diag(x)`: `[N, 1]`, or a number where it is the same for every row."""
    kind = type(given)
    if kind in (kernels.Sum, kernels.Product):
        first, second = process_variance(x, given.k1), process_variance(x, given.k2)
        return first + second if kind is kernels.Sum else first * second
    if kind is kernels.Exponentiation:
        return process_variance(x, given.kernel) ** float(given.exponent)
    if kind is kernels.DotProduct:
        return row_norms(x, "squared", np.float64) + given.sigma_0**2
    if not given.is_stationary():
        raise UnsupportedError(f"the variance of the kernel {given} has no converter")
    return float(given.diag(np.zeros((1, x.width)))[0])
