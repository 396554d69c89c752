"""Kernel approximations, kernel PCA and manifold learners."""

import math
from typing import Any

import numpy as np
from sklearn import decomposition, kernel_approximation, manifold

from onnxhub.ir import Builder, Step, Table, Value
from onnxhub.ml import stored_entries, stored_where
from onnxhub_sklearn.checks import require_not_negative
from onnxhub_sklearn.estimators import converts
from onnxhub_sklearn.maths.distances import fitted_distances, nearest, pair_by_pair
from onnxhub_sklearn.maths.kernels import kernel
from onnxhub_sklearn.maths.products import product
from onnxhub_sklearn.maths.rows import each_row, one_hot, side_by_side, total
from onnxhub_sklearn.preprocessing.scalers import centre_kernel


@converts(kernel_approximation.RBFSampler)
def rbf_sampler(op: Builder, model: Any, x: Table | Value) -> Value:
    return op.Cos(product(x, model.random_weights_, model.random_offset_)) * math.sqrt(2 / model.n_components)


@converts(kernel_approximation.SkewedChi2Sampler)
def skewed_chi2_sampler(op: Builder, model: Any, x: Table) -> Value:
    op.hint(x.matrix(), bounds=(1e-3 - model.skewedness, np.inf))
    op.require(~(x.matrix() <= -model.skewedness), "a value is not above -skewedness", domain=True)
    return rbf_sampler(op, model, op.Log(x.matrix() + model.skewedness))


@converts(kernel_approximation.AdditiveChi2Sampler)
def additive_chi2_sampler(op: Builder, model: Any, table: Table) -> Table:
    x = table.matrix()
    op.hint(x, bounds=(0, np.inf))
    require_not_negative(table)
    interval = model.sample_interval or {1: 0.8, 2: 0.5, 3: 0.4}[model.sample_steps]
    phase = op.Log(op.Where(x > 0, x, 1)) * interval
    blocks = [op.Sqrt(x * interval)]
    for step in range(1, model.sample_steps):
        size = op.Sqrt(2 * x * interval / math.cosh(math.pi * step * interval))
        blocks += [size * op.Cos(phase * step), size * op.Sin(phase * step)]
    if not table.sparse:
        return Table([side_by_side(blocks)])

    def is_stored() -> Value:
        return op.Concat(stored_entries(table), *[x > 0] * (len(blocks) - 1), axis=1)

    return Table([stored_where(side_by_side(blocks), is_stored)], sparse=True)


@converts(kernel_approximation.Nystroem)
def nystroem(op: Builder, model: Any, x: Table) -> Value:
    own = {name: getattr(model, name) for name in ("gamma", "degree", "coef0") if getattr(model, name) is not None}
    given = {name: value for name, value in (model.kernel_params or {}).items() if name in ("gamma", "degree", "coef0")}
    features = product(kernel(x, model.components_, model.kernel, **given | own), model.normalization_.T)
    return features.astype(np.result_type(x.dtype, model.normalization_.dtype))


@converts(kernel_approximation.PolynomialCountSketch)
def count_sketch(op: Builder, model: Any, x: Table) -> Value:
    """A product of Fourier transforms, in real arithmetic. Each sketch's transform is linear in the row."""
    size = model.n_components
    frequencies = np.arange(size // 2 + 1)
    real, imaginary = op.constant(1.0), op.constant(0.0)
    for places, signs in zip(model.indexHash_, model.bitHash_, strict=True):
        waves = signs[:, None] * np.exp(-2j * np.pi * (np.outer(places, frequencies) % size) / size)
        weights = math.sqrt(model.gamma) * waves[: x.width]
        bias = math.sqrt(model.coef0) * waves[-1]
        re, im = product(x, weights.real, bias.real), product(x, weights.imag, bias.imag)
        real, imaginary = real * re - imaginary * im, real * im + imaginary * re
    unit = np.eye(len(frequencies))
    return real @ np.fft.irfft(unit, size) + imaginary @ np.fft.irfft(1j * unit, size)


@converts(decomposition.KernelPCA)
def kernel_pca(op: Builder, model: Any, x: Table) -> Value:
    similarities = kernel(x, model.X_fit_, model.kernel, model.gamma_, model.degree, model.coef0)
    lengths = np.sqrt(np.where(model.eigenvalues_, model.eigenvalues_, np.inf))
    projected = product(centre_kernel(model._centerer, similarities), model.eigenvectors_ / lengths)
    return projected.astype(np.result_type(x.dtype, model.eigenvectors_.dtype))


@converts(manifold.Isomap)
def isomap(op: Builder, model: Any, x: Table) -> Value:
    paths = model.dist_matrix_.astype(np.float64, copy=False)
    if model.n_neighbors is None:
        direct = fitted_distances(x, model.nbrs_)
        hops = op.Where(direct <= model.radius, direct, np.inf)
        geodesic = pair_by_pair(hops, paths.T, lambda hop, rest: op.ReduceMin(hop + rest, [-1], keepdims=0))
    else:
        near, positions = nearest(x, model.nbrs_, model.n_neighbors)
        geodesic = op.ReduceMin(op.Gather(paths, positions) + near[..., None], [1], keepdims=0)
    return kernel_pca(op, model.kernel_pca_, Table.of((geodesic * geodesic * -0.5).astype(x.dtype)))


@converts(manifold.LocallyLinearEmbedding)
def locally_linear_embedding(op: Builder, model: Any, x: Table) -> Value:
    count = model.n_neighbors
    _, positions = nearest(x, model.nbrs_, count)
    offsets = op.Gather(model.nbrs_._fit_X, positions).astype(np.float64) - x.matrix(np.float64)[:, None]
    spread = total(total(offsets * offsets), 1)
    gram = offsets @ op.Transpose(offsets, perm=[0, 2, 1]) + op.Where(spread > 0, spread, 1) * model.reg * np.eye(count)
    weights = _solve(gram, each_row(gram, np.ones((count, 1))), count)
    return total(
        op.Gather(model.embedding_, positions).astype(np.float64) * (weights / total(weights, 1)), 1, keep=False
    )


def _solve(matrices: Value, targets: Value, size: int) -> Value:
    """Gauss-Jordan elimination of one positive definite system for each row, which needs no pivoting."""
    op = matrices.op

    def eliminate(index: Value, system: Value) -> Step:
        pivot = system[:, index][:, None]
        pivot = pivot / pivot[:, :, index][..., None]
        return Step([system - (system[:, :, index] - one_hot(index, size))[..., None] * pivot])

    return op.loop(eliminate, [op.Concat(matrices, targets, axis=2)], trips=size, keeps_shape=True)[0][:, :, size:]
