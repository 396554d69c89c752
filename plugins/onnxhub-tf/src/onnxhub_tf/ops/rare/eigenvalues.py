"""The eigenvalues of any square matrix, by shifted QR steps in a Loop, in complex float64."""

import numpy as np

from onnxhub.ir import Builder, Step, Value
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.complex_numbers import adjoint, bilinear, divide, each, square_root
from onnxhub_tf.ops.operands import arange, filled, size, sizes, summed
from onnxhub_tf.ops.rare.decompositions import columns, line
from onnxhub_tf.ops.solvers import identity_like
from onnxhub_tf.ops.table import Complex, converts

# An eigenvalue takes about five steps.
MOST_STEPS = 100
PRECISION = 1e-15
ORDER = "eigenvalues rise by modulus; their order and the phases of vectors may differ from TensorFlow's"


def _squared(z: Complex) -> Value:
    return z.real * z.real + z.imag * z.imag


def _total(x: Value) -> Value:
    return summed(x, [-2, -1], keep=True)


def _identity(op: Builder, like: Value) -> Complex:
    return Complex(identity_like(op, like), filled(like, 0))


def _unitary_factor(op: Builder, a: Complex) -> Complex:
    """The Q of a QR decomposition, by Householder's reflections."""
    row = arange(op, size(a.real, -1))[:, None]

    def turn(k: Value, *parts: Value) -> Step:
        r, q = Complex(*parts[:2]), Complex(*parts[2:])
        column = each(lambda x: op.Where(row >= k, line(x, k, -1), 0), r)
        head, length = each(lambda x: line(x, k, -2), column), op.Sqrt(_total(_squared(column)))
        modulus = op.Sqrt(_squared(head))
        phase = Complex(op.Where(modulus > 0, head.real / modulus, 1), op.Where(modulus > 0, head.imag / modulus, 0))
        v = each(lambda x, p: op.Where(op.Equal(row, k), x + p * length, x), column, phase)
        v = each(lambda x: op.Where(length > 0, x / op.Sqrt(length * (length + modulus)), 0), v)
        r = each(op.Sub, r, bilinear(op.Mul, v, bilinear(op.MatMul, adjoint(v), r)))
        return Step([*r, *each(op.Sub, q, bilinear(op.Mul, bilinear(op.MatMul, q, v), adjoint(v)))])

    return Complex(*op.loop(turn, [*a, *_identity(op, a.real)], trips=size(a.real, -1) - 1, keeps_shape=True)[2:])


def _shift(op: Builder, t: Complex, last: Value) -> Complex:
    """Wilkinson's: that eigenvalue of the last two active rows and columns which is nearer to the corner."""
    index = arange(op, size(t.real, -1))

    def at(up: int, left: int) -> Complex:
        here = op.Equal(index[:, None], last - up) & op.Equal(index, last - left)
        return each(lambda x: _total(op.Where(here, x, 0)), t)

    half, cross = each(lambda a, d: (a - d) / 2, at(1, 1), at(0, 0)), bilinear(op.Mul, at(1, 0), at(0, 1))
    root = square_root(op, each(op.Add, bilinear(op.Mul, half, half), cross))
    agrees = root.real * half.real + root.imag * half.imag > 0
    return each(lambda d, h, r: d + h - op.Where(agrees, r, -r), at(0, 0), half, root)


def _schur(op: Builder, a: Complex) -> tuple[Complex, Complex]:
    """An upper triangular T and a unitary U, with a = U T U*. Each matrix has its own last active row."""
    count, index = size(a.real, -1), arange(op, size(a.real, -1))

    def turn(step: Value, last: Value, *parts: Value) -> Step:
        t, u = Complex(*parts[:2]), Complex(*parts[2:])
        left = op.Sqrt(summed(op.Where(index < index[:, None], _squared(t), 0), [-1], keep=True))
        is_open = (left > PRECISION) & (index[:, None] <= last)
        last = op.ReduceMax(op.Where(is_open, index[:, None], 0), [-2])
        # A symmetric spectrum can hold the shifts in a cycle, so every eighth is pushed aside.
        push = _total(op.Where(op.Equal(index[:, None], last), left, 0))
        push = push * op.Equal(op.Mod(step, 8), 7).astype(np.float64)
        shift = each(op.Add, _shift(op, t, last), Complex(push * 0.6, push * 0.3))
        is_active, eye = (index <= last) & (index[:, None] <= last), identity_like(op, t.real)
        q = _unitary_factor(op, each(lambda x, s: op.Where(is_active, x - s * eye, 0), t, shift))
        t = bilinear(op.MatMul, adjoint(q), bilinear(op.MatMul, t, q))
        return Step([last, *t, *bilinear(op.MatMul, u, q)], condition=summed(last) > 0)

    start = op.full([*sizes(a.real)[:-2], 1, 1], 0, np.int64) + (count - 1)
    last, *parts = op.loop(turn, [start, *a, *_identity(op, a.real)], trips=count * MOST_STEPS, keeps_shape=True)
    op.require(last < 1, "the eigenvalues did not converge")
    return Complex(*parts[:2]), Complex(*parts[2:])


def _triangular_vectors(op: Builder, t: Complex, values: Complex) -> Complex:
    count, index = size(t.real, -1), arange(op, size(t.real, -1))

    def turn(done: Value, *parts: Value) -> Step:
        k, vectors = count - 1 - done, Complex(*parts)
        known = bilinear(op.MatMul, each(lambda x: op.Where(index > k, line(x, k, -2), 0), t), vectors)
        gap = each(lambda x: x - line(x, k, -1), values)
        gap = Complex(op.Where(_squared(gap) < PRECISION**2, PRECISION, gap.real), gap.imag)
        here = op.Equal(index[:, None], k) & (index > k)
        return Step(each(lambda new, old: op.Where(here, new, old), divide(op, known, gap), vectors))

    return Complex(*op.loop(turn, _identity(op, t.real), trips=count, keeps_shape=True))


@converts("Eig", anything=True, note=ORDER)
def eig(op: Builder, x: Value | Complex, *, compute_v: bool, Tout: DType) -> list[Complex]:
    """TensorFlow sorts them so only for a complex matrix. For a real one its order is an accident of its steps."""
    op.notice(f"Eig: {ORDER}")
    a = each(lambda part: part.astype(np.float64), x if isinstance(x, Complex) else Complex(x, filled(x, 0)))
    scale = op.Max(op.Sqrt(_total(_squared(a))), 1e-150)
    t, u = _schur(op, each(lambda part: part / scale, a))
    values = each(lambda part: summed(part * identity_like(op, part), [-2], keep=True), t)
    vectors = bilinear(op.MatMul, u, _triangular_vectors(op, t, values))
    lengths = op.Sqrt(summed(_squared(vectors), [-2], keep=True))
    order = op.node("TopK", _squared(values)[..., 0, :], op.vector(size(a.real, -1)), largest=0)[1]
    dtype = f"f{Tout.itemsize // 2}"
    return [
        each(lambda part: columns(op, part * scale, order)[..., 0, :].astype(dtype), values),
        each(lambda part: columns(op, part / lengths, order).astype(dtype), vectors),
    ]
