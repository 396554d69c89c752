"""Matrix decompositions, in Loops and in float64."""

import numpy as np

from onnxhub.ir import Builder, Step, Value
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.matrices import transposed
from onnxhub_tf.ops.operands import arange, long, size, sizes, summed
from onnxhub_tf.ops.solvers import identity_like
from onnxhub_tf.ops.table import converts

SIGNS = "the signs of vectors may differ"


def line(x: Value, k: Value, axis: int) -> Value:
    return x.op.Gather(x, x.op.vector(k), axis=axis)


@converts("Qr")
def qr(op: Builder, x: Value, *, full_matrices: bool) -> list[Value]:
    """By Householder's reflections, with Eigen's signs."""
    a, row = x.astype(np.float64), arange(op, size(x, -2))[:, None]
    count = op.Min(op.size(x, -2), op.size(x, -1))

    def turn(k: Value, r: Value, qt: Value) -> Step:
        column = line(r, k, -1)
        head, tail = line(column, k, -2), op.Where(row > k, column, 0)
        below = summed(tail * tail, [-2], keep=True)
        beta = op.Sqrt(head * head + below) * op.Where(head >= 0, -1.0, op.constant(1.0))
        v = op.Where(op.Equal(row, k), 1, op.Where(below > 0, tail / (head - beta), 0))
        scaled = v * op.Where(below > 0, (beta - head) / beta, 0)
        return Step([part - scaled @ (transposed(v) @ part) for part in (r, qt)])

    start = identity_like(op, op.full([*sizes(x)[:-1], size(x, -2)], 0, np.float64))
    r, qt = op.loop(turn, [a, start], trips=count, keeps_shape=True)
    r = op.Where(row <= arange(op, size(x, -1)), r, 0)
    if not full_matrices:
        r, qt = r[..., :count, :], qt[..., :count, :]
    return [transposed(qt).astype(x.dtype), r.astype(x.dtype)]


@converts("Lu")
def lu(op: Builder, x: Value, *, output_idx_type: DType) -> list[Value]:
    """The permutation rides along as one more column."""
    count = size(x, -1)
    row, column = arange(op, count)[:, None], arange(op, count + 1)
    order = op.Expand(row.astype(np.float64), op.vector(*sizes(x)[:-1], 1))

    def turn(k: Value, table: Value) -> Step:
        best = op.ArgMax(op.Where(row < k, -1.0, abs(line(table, k, -1))), axis=-2)
        pivots = summed(op.Where(op.Equal(row, best), table, 0), [-2], keep=True)
        table = op.Where(op.Equal(row, k), pivots, op.Where(op.Equal(row, best), line(table, k, -2), table))
        factors = line(table, k, -1) / line(pivots, k, -1)
        reduced = op.Where((column > k) & (column < count), table - factors * pivots, table)
        return Step([op.Where(row > k, op.Where(op.Equal(column, k), factors, reduced), table)])

    (table,) = op.loop(turn, [op.Concat(x.astype(np.float64), order, axis=-1)], trips=count, keeps_shape=True)
    return [table[..., :-1].astype(x.dtype), table[..., -1].astype(output_idx_type)]


def _orthogonalised(op: Builder, a: Value) -> list[Value]:
    """One-sided Jacobi: a @ v with orthogonal columns, and the orthogonal v. Each turn rotates disjoint pairs."""
    count = op.size(a, -1)
    odd, places = count / 2 * 2 + 1, arange(op, count)

    def turn(index: Value, a: Value, v: Value) -> Step:
        # A round-robin tournament. A column with no partner is paired with itself.
        partner = op.Mod(index - places, odd)
        partner = op.Where(partner < count, partner, places)
        other = op.Gather(a, partner, axis=-1)
        own, theirs, shared = (summed(product, [-2], keep=True) for product in (a * a, other * other, a * other))
        gap = theirs - own
        side = op.Where(op.Equal(gap, 0), (partner - places).astype(np.float64), gap)
        tangent = op.Sign(side) * shared * 2 / op.Max(abs(gap) + op.Sqrt(gap * gap + shared * shared * 4), 1e-300)
        cosine = 1 / op.Sqrt(1 + tangent * tangent)
        return Step([(x - op.Gather(x, partner, axis=-1) * tangent) * cosine for x in (a, v)])

    start = identity_like(op, op.full([*sizes(a)[:-2], count, count], 0, np.float64))
    # The method converges quadratically: eight sweeps, and two more for each doubling of the size.
    sweeps = summed(long(count >= 2 ** np.arange(11))) * 2 + 8
    return op.loop(turn, [a, start], trips=sweeps * odd, keeps_shape=True)


def columns(op: Builder, x: Value, order: Value) -> Value:
    return op.GatherElements(x, op.Expand(op.Unsqueeze(order, [-2]), op.Shape(x)), axis=-1)


def _note_signs(op: Builder, wanted: bool) -> None:
    if wanted:
        op.notice("singular vectors and eigenvectors may have other signs than TensorFlow's")


@converts("Svd", note=SIGNS)
def svd(op: Builder, x: Value, *, compute_uv: bool, full_matrices: bool) -> list[Value]:
    """A wide matrix is transposed first."""
    _note_signs(op, compute_uv)
    is_wide = op.size(x, -2) < op.size(x, -1)
    (tall,) = op.if_(is_wide, lambda: [transposed(x)], lambda: [x])
    scaled, v = _orthogonalised(op, tall.astype(np.float64))
    values, order = op.node("TopK", op.Sqrt(summed(scaled * scaled, [-2])), op.vector(size(tall, -1)))
    # Orthogonalising once more completes the vectors of singular values that are zero.
    scaled = columns(op, scaled, order)
    u, r = qr(op, scaled, full_matrices=full_matrices)
    # The columns were orthogonal, so r is diagonal.
    flips = op.Where(summed(op.Where(identity_like(op, r) > 0, r, 0), [-1]) < 0, -1.0, op.constant(1.0))
    vectors = [u * op.Unsqueeze(flips, [-2]), columns(op, v, order)]
    return [part.astype(x.dtype) for part in (values, *op.if_(is_wide, lambda: vectors[::-1], lambda: vectors))]


@converts("SelfAdjointEigV2", note=SIGNS)
def symmetric_eigenvalues(op: Builder, x: Value, *, compute_v: bool) -> list[Value]:
    """Shifted until no eigenvalue is negative, the matrix has them as its singular values."""
    _note_signs(op, compute_v)
    index = arange(op, size(x, -1))
    a = op.Where(index[:, None] >= index, x, transposed(x)).astype(np.float64)
    shift = op.Sqrt(summed(a * a, [-2, -1], keep=True)) * 2
    _, v = _orthogonalised(op, a + identity_like(op, a) * shift)
    values, order = op.node("TopK", summed(v * (a @ v), [-2]), op.Shape(index), largest=0)
    return [values.astype(x.dtype), columns(op, v, order).astype(x.dtype)]
