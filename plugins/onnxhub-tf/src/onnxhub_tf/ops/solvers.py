"""Inverses, solutions and determinants, by elimination in a Loop: ONNX has none but Det."""

import numpy as np

from onnxhub.ir import Builder, Step, Value
from onnxhub_tf.ops.matrices import band_part, transposed
from onnxhub_tf.ops.operands import arange, size, sizes, summed
from onnxhub_tf.ops.table import converts, rows


def identity_like(op: Builder, like: Value) -> Value:
    is_diagonal = op.Equal(arange(op, size(like, -2))[:, None], arange(op, size(like, -1)))
    return op.Expand(is_diagonal.astype(like.dtype), op.Shape(like))


def _eliminate(op: Builder, a: Value, b: Value) -> list[Value]:
    """Gauss and Jordan with partial pivoting. Gives the solution, and the determinant's sign and logarithm."""
    dtype, count = a.dtype, size(a, -1)
    a, b = a.astype(np.float64), b.astype(np.float64)
    a = op.Expand(a, op.vector(*sizes(b)[:-1], 1))
    b = op.Expand(b, op.vector(*sizes(a)[:-1], 1))
    row = arange(op, count)[:, None]

    def turn(k: Value, table: Value, sign: Value, logarithm: Value) -> Step:
        column = op.Gather(table, op.vector(k), axis=-1)
        best = op.ArgMax(op.Where(row < k, -1.0, abs(column)), axis=-2)
        pivot_row = summed(op.Where(op.Equal(row, best), table, 0), [-2], keep=True)
        table = op.Where(op.Equal(row, best), op.Gather(table, op.vector(k), axis=-2), table)
        pivot = op.Gather(pivot_row, op.vector(k), axis=-1)
        pivot_row = pivot_row / op.Where(op.Equal(pivot, 0), 1, pivot)
        table = op.Where(op.Equal(row, k), pivot_row, table - op.Gather(table, op.vector(k), axis=-1) * pivot_row)
        return Step([table, sign * op.Sign(op.Where(op.Equal(best, k), pivot, -pivot)), logarithm + op.Log(abs(pivot))])

    ones = op.full([*sizes(a)[:-2], 1, 1], 1, np.float64)
    table, sign, logarithm = op.loop(turn, [op.Concat(a, b, axis=-1), ones, ones * 0], trips=count, keeps_shape=True)
    return [table[..., count:].refine(b.shape).astype(dtype), sign[..., 0, 0], logarithm[..., 0, 0]]


@converts("MatrixSolve")
def solve(op: Builder, a: Value, b: Value, *, adjoint: bool) -> Value:
    solution, sign, _ = _eliminate(op, transposed(a, adjoint), b)
    op.require(~op.Equal(sign, 0), "the matrix is not invertible")
    return solution


@converts("MatrixTriangularSolve")
def triangular_solve(op: Builder, a: Value, b: Value, *, lower: bool, adjoint: bool) -> Value:
    triangle = band_part(op, a, op.constant(-int(lower)), op.constant(int(lower) - 1))
    solution, sign, _ = _eliminate(op, transposed(triangle, adjoint), b)
    return op.Where(op.Equal(sign, 0)[..., None, None], np.nan, solution)


@converts("LogMatrixDeterminant")
def log_determinant(op: Builder, a: Value) -> list[Value]:
    return [x.astype(a.dtype) for x in _eliminate(op, a, a[..., :1])[1:]]


@converts("MatrixDeterminant")
def determinant(op: Builder, a: Value) -> Value:
    if a.dtype != np.float64:
        return op.Det(a)
    sign, logarithm = log_determinant(op, a)
    return sign * op.Exp(logarithm)


@converts("Cholesky")
def cholesky(op: Builder, a: Value) -> Value:
    """Column by column, from the lower triangle alone."""
    index = arange(op, size(a, -1))

    def turn(k: Value, rest: Value) -> Step:
        column = op.Gather(rest, op.vector(k), axis=-1)
        column = op.Where(index[:, None] < k, 0, column / op.Sqrt(op.Gather(column, op.vector(k), axis=-2)))
        return Step([op.Where(op.Equal(index, k), column, rest - column * transposed(column))])

    return op.loop(turn, [a], trips=size(a, -1), keeps_shape=True)[0]


rows({"MatrixInverse": lambda op, a, *, adjoint: solve(op, a, identity_like(op, a), adjoint=adjoint)})


@converts("MatrixSolveLs", note="fast=True")
def least_squares(op: Builder, a: Value, b: Value, ridge: Value) -> Value:
    """By the normal equations, as TensorFlow's fast path."""
    left, right = a.astype(np.float64), b.astype(np.float64)

    def solved(wide: Value, right: Value) -> Value:
        gram = wide @ transposed(wide)
        return solve(op, gram + identity_like(op, gram) * ridge, right, adjoint=False)

    return op.if_(
        op.size(a, -2) < op.size(a, -1),
        lambda: [transposed(left) @ solved(left, right)],
        lambda: [solved(transposed(left), transposed(left) @ right)],
    )[0].astype(a.dtype)
