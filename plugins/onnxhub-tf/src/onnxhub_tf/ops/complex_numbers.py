"""Complex numbers, as pairs of real tensors. Ops that act on both parts alike are marked `linear` where they stand."""

from collections.abc import Callable

from onnxhub.ir import Builder, Value
from onnxhub.maths import arctan2, hypot
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.arithmetic import is_negative
from onnxhub_tf.ops.matrices import einsum, transposed
from onnxhub_tf.ops.operands import filled
from onnxhub_tf.ops.shapes import transpose
from onnxhub_tf.ops.table import Complex, complex_rows, converts, rows


def bilinear(times: Callable[[Value, Value], Value], a: Complex, b: Complex) -> Complex:
    return Complex(times(a.real, b.real) - times(a.imag, b.imag), times(a.real, b.imag) + times(a.imag, b.real))


def each(function: Callable[..., Value], *zs: Complex) -> Complex:
    """Applies a function to the real parts, and to the imaginary parts."""
    return Complex(*map(function, *zs))


def conjugate(z: Complex) -> Complex:
    return Complex(z.real, -z.imag)


def _modulus(op: Builder, z: Complex) -> Value:
    return hypot(op, z.real, z.imag)


def divide(op: Builder, a: Complex, b: Complex) -> Complex:
    return bilinear(op.Mul, a, _reciprocal(op, b))


def _reciprocal(op: Builder, z: Complex) -> Complex:
    return each(lambda part: part / _modulus(op, z) / _modulus(op, z), conjugate(z))


def _polar(op: Builder, radius: Value, angle: Value) -> Complex:
    return Complex(radius * op.Cos(angle), radius * op.Sin(angle))


def _unless_zero(op: Builder, z: Complex, result: Complex) -> Complex:
    return each(lambda part: op.Where(op.Equal(z.real, 0) & op.Equal(z.imag, 0), 0, part), result)


def _exp(op: Builder, z: Complex) -> Complex:
    return _polar(op, op.Exp(z.real), z.imag)


def _log(op: Builder, z: Complex) -> Complex:
    return Complex(op.Log(_modulus(op, z)), arctan2(op, z.imag, z.real))


def _power(op: Builder, z: Complex, w: Complex) -> Complex:
    return _unless_zero(op, z, _exp(op, bilinear(op.Mul, w, _log(op, z))))


def square_root(op: Builder, z: Complex) -> Complex:
    larger = op.Sqrt((_modulus(op, z) + abs(z.real)) / 2)
    smaller = op.Where(op.Equal(larger, 0), 0, abs(z.imag) / (larger * 2))
    imag = op.Where(z.real < 0, larger, smaller)
    return Complex(op.Where(z.real < 0, smaller, larger), op.Where(is_negative(z.imag), -imag, imag))


def _sinh(op: Builder, z: Complex) -> Complex:
    return Complex(op.Sinh(z.real) * op.Cos(z.imag), op.Cosh(z.real) * op.Sin(z.imag))


def _cosh(op: Builder, z: Complex) -> Complex:
    return Complex(op.Cosh(z.real) * op.Cos(z.imag), op.Sinh(z.real) * op.Sin(z.imag))


def _tanh(op: Builder, z: Complex) -> Complex:
    # Past this it is 1 to rounding, and its two halves would overflow.
    z = Complex(op.Clip(z.real, -20, 20), z.imag)
    return divide(op, _sinh(op, z), _cosh(op, z))


def _swapped(z: Complex) -> Complex:
    return Complex(z.imag, z.real)


def _turned(z: Complex, wanted: bool) -> Complex:
    return each(transposed, z) if wanted else z


def adjoint(z: Complex, wanted: bool = True) -> Complex:
    return each(transposed, conjugate(z)) if wanted else z


def _cast(op: Builder, z: Complex, *, DstT: DType) -> Complex | Value:
    return Complex(*(part.astype(f"f{DstT.itemsize // 2}") for part in z)) if DstT.kind == "c" else z.real.astype(DstT)


def _equal(op: Builder, a: Complex, b: Complex) -> Value:
    return op.Equal(a.real, b.real) & op.Equal(a.imag, b.imag)


rows({"Complex": lambda op, x, y: Complex(op.Expand(x, op.Shape(y)), op.Expand(y, op.Shape(x)))})
converts("Real", anything=True)(lambda op, z: z.real)
converts("Imag", anything=True)(lambda op, z: z.imag)
converts("Conj", anything=True)(lambda op, z: conjugate(z))
converts("ComplexAbs", anything=True)(_modulus)
converts("Angle", anything=True)(lambda op, z: arctan2(op, z.imag, z.real))
complex_rows(
    {
        "Cast": _cast,
        "Mul": lambda op, a, b: bilinear(op.Mul, a, b),
        "Square": lambda op, z: bilinear(op.Mul, z, z),
        "Div RealDiv": divide,
        "DivNoNan": lambda op, a, b: _unless_zero(op, b, divide(op, a, b)),
        "MulNoNan": lambda op, a, b: _unless_zero(op, b, bilinear(op.Mul, a, b)),
        "Reciprocal Inv": _reciprocal,
        "Sign": lambda op, z: _unless_zero(op, z, each(lambda part: part / _modulus(op, z), z)),
        "Exp": _exp,
        "Log": _log,
        "Pow": _power,
        "Sqrt": square_root,
        "Rsqrt": lambda op, z: _reciprocal(op, square_root(op, z)),
        "Sinh": _sinh,
        "Cosh": _cosh,
        "Tanh": _tanh,
        "Sin": lambda op, z: _swapped(_sinh(op, _swapped(z))),
        "Cos": lambda op, z: conjugate(_cosh(op, _swapped(z))),
        "Tan": lambda op, z: _swapped(_tanh(op, _swapped(z))),
        "Equal": _equal,
        "NotEqual": lambda op, a, b: ~_equal(op, a, b),
        "OnesLike": lambda op, z: Complex(filled(z.real, 1), filled(z.real, 0)),
        "Size": lambda op, z, *, out_type: op.Size(z.real).astype(out_type),
        "ConjugateTranspose": lambda op, z, order: Complex(*(transpose(op, part, order) for part in conjugate(z))),
        "MatMul": lambda op, a, b, *, transpose_a, transpose_b: bilinear(
            op.MatMul, _turned(a, transpose_a), _turned(b, transpose_b)
        ),
        "BatchMatMul BatchMatMulV2 BatchMatMulV3": lambda op, a, b, *, adj_x, adj_y: bilinear(
            op.MatMul, adjoint(a, adj_x), adjoint(b, adj_y)
        ),
        "Einsum": lambda op, a, b=None, *, equation: (
            Complex(*(einsum(op, part, equation=equation) for part in a))
            if b is None
            else bilinear(lambda x, y: einsum(op, x, y, equation=equation), a, b)
        ),
    }
)
