"""Elementwise arithmetic that came late to ONNX, or that runtimes lack in some type."""

import functools
import math

import numpy as np

from onnxhub import maths
from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value
from onnxhub.maths import hyperbolic
from onnxhub.nn.contraction import spelled_out
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import ALWAYS, Result, decomposition, lowering


@decomposition("Sum", "Mean", below=8)
def sum_(op: Lowerer, *xs: Value) -> Value:
    total: Value = functools.reduce(op.Add, xs)
    if op.name == "Mean":
        return total / len(xs)
    return total


@decomposition("Neg")
def negative(op: Lowerer, x: Value) -> Value:
    return x * -1


@decomposition("Reciprocal")
def reciprocal(op: Lowerer, x: Value) -> Value:
    return 1 / x


@decomposition("Abs")
def absolute(op: Lowerer, x: Value) -> Value:
    return x * op.Sign(x)


@decomposition("Sign", below=9)
def sign(op: Lowerer, x: Value) -> Value:
    result = (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)
    if x.dtype.kind != "f":
        return result
    # Dividing zero by zero gives NaN just where the input has it.
    return result / (~op.IsNaN(x)).astype(x.dtype)


@decomposition("Floor", "Ceil")
def floor_or_ceil(op: Lowerer, x: Value) -> Value:
    truncated = x.astype(np.int64).astype(x.dtype)
    if op.name == "Floor":
        result = truncated - (truncated > x).astype(x.dtype)
    else:
        result = truncated + (truncated < x).astype(x.dtype)
    # Larger floats are whole already, and may not fit int64.
    return op.Where(abs(x) < 2.0**52, result, x)


@decomposition("Round", below=11)
def round_half_to_even(op: Lowerer, x: Value) -> Value:
    below = op.Floor(x)
    is_odd = below > op.Floor(below / 2) * 2
    fraction = x - below
    rounds_up = (fraction > 0.5) | (is_odd & ~(fraction < 0.5))
    return below + rounds_up.astype(x.dtype)


@lowering("Mod", below=ALWAYS)
def mod_of_floats(op: Lowerer, a: Value, b: Value, fmod: int = 0) -> Result:
    """Opset 21 defines the remainder with the divisor's sign for integers only."""
    if fmod or a.dtype.kind != "f":
        return None
    return maths.remainder(op, a, b)


@decomposition("Mod", below=10)
def mod(op: Lowerer, a: Value, b: Value, fmod: int = 0) -> Value:
    if a.dtype.kind == "f" and not fmod:
        return maths.remainder(op, a, b)
    if a.dtype.kind == "f":
        times = op.Floor(abs(a / b))
        # No times an infinite divisor would be NaN.
        return op.Where(times < 1, a, (abs(a) - times * abs(b)) * op.Sign(a))
    rest = a - a / b * b
    if fmod:
        return rest
    signs_differ = ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0))
    return rest + b * signs_differ.astype(a.dtype)


@lowering("Pow", below=ALWAYS)
def power(op: Lowerer, x: Value, exponent: Value) -> Result:
    """A small power of an integer is a product, which is exact. Few kernels take two dtypes."""
    if x.dtype.kind in "iu" and exponent.const is not None and not exponent.rank and exponent.const in range(1, 9):
        return functools.reduce(op.Mul, [x] * int(exponent.const))
    neither_is_short = min(x.dtype.itemsize, exponent.dtype.itemsize) >= 4
    is_signed = exponent.dtype.kind != "u"
    has_mixed_kernel = op.plan.opset >= 12 and neither_is_short and is_signed and op.runs("Pow", x.dtype)
    if x.dtype == exponent.dtype or has_mixed_kernel:
        return None
    common = x.dtype if x.dtype.kind == "f" else np.result_type(x.dtype, exponent.dtype)
    return op.Pow(x.astype(common), exponent.astype(common)).astype(x.dtype)


_HYPERBOLIC = {
    "Sinh": hyperbolic.sinh,
    "Cosh": hyperbolic.cosh,
    "Asinh": hyperbolic.arcsinh,
    "Acosh": hyperbolic.arccosh,
    "Atanh": hyperbolic.arctanh,
}


@decomposition(*_HYPERBOLIC, below=9)
def hyperbolic_function(op: Lowerer, x: Value) -> Value:
    return _HYPERBOLIC[op.name](op, x)


@decomposition("Tan")
def tan(op: Lowerer, x: Value) -> Result:
    if not op.runs("Sin", x.dtype):
        return None
    return op.Sin(x) / op.Cos(x)


@decomposition("Cos")
def cos(op: Lowerer, x: Value) -> Result:
    if not op.runs("Sin", x.dtype):
        return None
    return op.Sin(x + math.pi / 2)


@decomposition("Atan")
def atan(op: Lowerer, x: Value) -> Result:
    if x.dtype != np.float64 or not op.runs("Sin", x.dtype):
        return None
    # One step of Newton's method doubles the digits of the float32 result.
    x = op.Clip(x, -1e30, 1e30)
    rough = op.Atan(x.astype(np.float32)).astype(x.dtype)
    sine, cosine = op.Sin(rough), op.Cos(rough)
    return rough + (x * cosine - sine) / (cosine + x * sine)


@decomposition("Asin", "Acos")
def asin(op: Lowerer, x: Value) -> Result:
    if x.dtype != np.float64:
        return None
    if op.name == "Asin":
        return op.Atan(x / op.Sqrt((1 - x) * (1 + x)))
    return op.Atan(op.Sqrt((1 - x) / (1 + x))) * 2


@decomposition("Erf", below=9)
def erf(op: Lowerer, x: Value) -> Result:
    if x.dtype.kind != "f":
        return None
    return maths.erf(op, x)


@decomposition("BitwiseNot", below=18)
def bitwise_not(op: Lowerer, x: Value) -> Value:
    all_ones = -1 if x.dtype.kind == "i" else np.iinfo(x.dtype).max
    return all_ones - x


@decomposition("BitwiseAnd", "BitwiseOr", "BitwiseXor", below=18)
def bitwise(op: Lowerer, a: Value, b: Value) -> Value:
    width = 8 * a.dtype.itemsize
    (bits,) = op.node(op.name.removeprefix("Bitwise"), _bits(op, a, width), _bits(op, b, width))
    terms = bits.astype(np.int64) * (1 << np.arange(width))
    # Halving adds exactly, where a runtime's ReduceSum may go through floats.
    while width > 1:
        width //= 2
        terms = terms[..., :width] + terms[..., width:]
    return terms[..., 0].astype(a.dtype)


def _bits(op: Lowerer, x: Value, width: int) -> Value:
    """Each integer's lowest bits along a new last axis, as bools."""
    whole = x.astype(np.int64)[..., None]
    negative = (whole < 0).astype(np.int64)
    # A negative number's bits are those of its complement, flipped. The complement's top bit is always clear.
    complement = (whole + negative) * (1 - 2 * negative)
    places = np.arange(width)
    shifted = complement / (1 << np.minimum(places, 62)) * (places < 63)
    return op.Xor(op.Mod(shifted, 2).astype(bool), negative.astype(bool))


@decomposition("BitShift", below=11)
def bit_shift(op: Lowerer, x: Value, count: Value, direction: str) -> Result:
    if x.dtype.itemsize > 4:
        return None
    factor = op.take(op.constant(1 << np.arange(33)), op.Min(count.astype(np.int64), 32), 0)
    if direction == "LEFT":
        return (x.astype(np.int64) * factor).astype(x.dtype)
    return (x.astype(np.int64) / factor).astype(x.dtype)


@decomposition("Einsum", below=12)
def einsum(op: Lowerer, *xs: Value, equation: str) -> Value:
    """Broadcasts the operands over all letters, multiplies them, and sums over the letters that the result lacks."""
    terms, wanted = spelled_out(equation, xs)
    if any(len(set(term)) < len(term) for term in terms):
        raise UnsupportedError("Einsum of a diagonal is not available")
    summed = "".join(sorted(set("".join(terms)) - set(wanted)))
    letters = wanted + summed

    def aligned(x: Value, term: str) -> Value:
        if term:
            x = op.Transpose(x, perm=[term.index(letter) for letter in letters if letter in term])
        if absent := [axis for axis, letter in enumerate(letters) if letter not in term]:
            x = op.Unsqueeze(x, absent)
        return x

    product: Value = functools.reduce(op.Mul, map(aligned, xs, terms))
    if not summed:
        return product
    return op.ReduceSum(product, list(range(len(wanted), len(letters))), keepdims=0)
