"""Complex numbers, as pairs of real tensors. Ops that act on both parts alike are marked `linear` where they stand."""

from collections.abc import Callable

from onnxhub.ir import Builder, Value
from onnxhub.nn import arctan2
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.matrices import einsum, transposed
from onnxhub_tf.ops.operands import filled
from onnxhub_tf.ops.shapes import transpose
from onnxhub_tf.ops.table import Complex, complex_rows, converts, rows


def bilinear(times: Callable[[Value, Value], Value], a: Complex, b: Complex) -> Complex:
    return Complex(times(a.real, b.real) - times(a.imag, b.imag), times(a.real, b.imag) + times(a.imag, b.real))


def conjugate(z: Complex) -> Complex:
    return Complex(z.real, -z.imag)


def _norm(z: Complex) -> Value:
    return z.real * z.real + z.imag * z.imag


def _divide(op: Builder, a: Complex, b: Complex) -> Complex:
    return Complex(*(part / _norm(b) for part in bilinear(op.Mul, a, conjugate(b))))


def _polar(op: Builder, radius: Value, angle: Value) -> Complex:
    return Complex(radius * op.Cos(angle), radius * op.Sin(angle))


def _turned(z: Complex, wanted: bool, conjugated: bool = False) -> Complex:
    z = Complex(transposed(z.real, wanted), transposed(z.imag, wanted))
    return conjugate(z) if wanted and conjugated else z


def _cast(op: Builder, z: Complex, *, DstT: DType) -> Complex | Value:
    return Complex(*(part.astype(f"f{DstT.itemsize // 2}") for part in z)) if DstT.kind == "c" else z.real.astype(DstT)


def _equal(op: Builder, a: Complex, b: Complex) -> Value:
    return op.Equal(a.real, b.real) & op.Equal(a.imag, b.imag)


rows({"Complex": lambda op, x, y: Complex(op.Expand(x, op.Shape(y)), op.Expand(y, op.Shape(x)))})
converts("Real", anything=True)(lambda op, z: z.real)
converts("Imag", anything=True)(lambda op, z: z.imag)
converts("Conj", anything=True)(lambda op, z: conjugate(z))
converts("ComplexAbs", anything=True)(lambda op, z: op.Sqrt(_norm(z)))
converts("Angle", anything=True)(lambda op, z: arctan2(op, z.imag, z.real))
complex_rows(
    {
        "Cast": _cast,
        "Mul": lambda op, a, b: bilinear(op.Mul, a, b),
        "Square": lambda op, z: bilinear(op.Mul, z, z),
        "Div RealDiv": _divide,
        "Reciprocal Inv": lambda op, z: Complex(*(part / _norm(z) for part in conjugate(z))),
        "Exp": lambda op, z: _polar(op, op.Exp(z.real), z.imag),
        "Log": lambda op, z: Complex(op.Log(_norm(z)) / 2, arctan2(op, z.imag, z.real)),
        "Sqrt": lambda op, z: _polar(op, op.Sqrt(op.Sqrt(_norm(z))), arctan2(op, z.imag, z.real) / 2),
        "Equal": _equal,
        "NotEqual": lambda op, a, b: ~_equal(op, a, b),
        "OnesLike": lambda op, z: Complex(filled(z.real, 1), filled(z.real, 0)),
        "Size": lambda op, z, *, out_type: op.Size(z.real).astype(out_type),
        "ConjugateTranspose": lambda op, z, order: Complex(*(transpose(op, part, order) for part in conjugate(z))),
        "MatMul": lambda op, a, b, *, transpose_a, transpose_b: bilinear(
            op.MatMul, _turned(a, transpose_a), _turned(b, transpose_b)
        ),
        "BatchMatMul BatchMatMulV2 BatchMatMulV3": lambda op, a, b, *, adj_x, adj_y: bilinear(
            op.MatMul, _turned(a, adj_x, True), _turned(b, adj_y, True)
        ),
        "Einsum": lambda op, a, b=None, *, equation: (
            Complex(*(einsum(op, part, equation=equation) for part in a))
            if b is None
            else bilinear(lambda x, y: einsum(op, x, y, equation=equation), a, b)
        ),
    }
)
