"""Elementwise arithmetic that came late to ONNX, or that runtimes lack in some type."""

import functools
import math
from typing import Any

import numpy as np

from onnxhub import maths
from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value
from onnxhub.nn.contraction import spelled_out
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.table import ALWAYS, lowering


@lowering("Sum", "Mean", below=8, stands_in=True)
def sum_(op: Lowerer, *xs: Value) -> Value:
    return functools.reduce(op.Add, xs) / (len(xs) if op.name == "Mean" else 1)


@lowering("Neg", below=0, stands_in=True)
def negative(op: Lowerer, x: Value) -> Value:
    return x * -1


@lowering("Reciprocal", below=0, stands_in=True)
def reciprocal(op: Lowerer, x: Value) -> Value:
    return 1 / x


@lowering("Abs", below=0, stands_in=True)
def absolute(op: Lowerer, x: Value) -> Value:
    return x * op.Sign(x)


@lowering("Sign", below=9, stands_in=True)
def sign(op: Lowerer, x: Value) -> Value:
    result = (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)
    # Dividing zero by zero gives NaN just where the input has it.
    return result / (~op.IsNaN(x)).astype(x.dtype) if x.dtype.kind == "f" else result


@lowering("Floor", "Ceil", below=0, stands_in=True)
def floor(op: Lowerer, x: Value) -> Value:
    whole = x.astype(np.int64).astype(x.dtype)
    result = whole - (whole > x).astype(x.dtype) if op.name == "Floor" else whole + (whole < x).astype(x.dtype)
    return op.Where(abs(x) < 2.0**52, result, x)


@lowering("Round", below=11, stands_in=True)
def round_(op: Lowerer, x: Value) -> Value:
    below = op.Floor(x)
    is_odd = below > op.Floor(below / 2) * 2
    return below + ((x - below > 0.5) | (is_odd & ~(x - below < 0.5))).astype(x.dtype)


@lowering("Mod", below=10, stands_in=True)
def mod(op: Lowerer, a: Value, b: Value, fmod: int = 0) -> Value:
    if a.dtype.kind == "f":
        return (abs(a) - op.Floor(abs(a / b)) * abs(b)) * op.Sign(a)
    rest = a - a / b * b
    return rest if fmod else rest + b * (((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0))).astype(a.dtype)


@lowering("Pow", below=ALWAYS)
def power(op: Lowerer, x: Value, exponent: Value) -> Any:
    if x.dtype.kind in "iu" and exponent.const is not None and not exponent.rank and exponent.const in range(1, 9):
        return functools.reduce(op.Mul, [x] * int(exponent.const))
    if x.dtype == exponent.dtype or (
        op.plan.opset >= 12 and x.dtype.itemsize >= 4 <= exponent.dtype.itemsize and op.runs("Pow", x.dtype)
    ):
        return NotImplemented
    wide = x.dtype if x.dtype.kind == "f" else np.result_type(x.dtype, exponent.dtype)
    return op.Pow(x.astype(wide), exponent.astype(wide)).astype(x.dtype)


@lowering("Sinh", below=9, stands_in=True)
def sinh(op: Lowerer, x: Value) -> Value:
    return op.Tanh(x) * op.Cosh(x)


@lowering("Cosh", below=9, stands_in=True)
def cosh(op: Lowerer, x: Value) -> Value:
    return (op.Exp(x) + op.Exp(-x)) / 2


@lowering("Asinh", below=9, stands_in=True)
def asinh(op: Lowerer, x: Value) -> Value:
    return op.Sign(x) * op.Log(abs(x) + op.Sqrt(x * x + 1))


@lowering("Acosh", below=9, stands_in=True)
def acosh(op: Lowerer, x: Value) -> Value:
    return op.Log(x + op.Sqrt(x - 1) * op.Sqrt(x + 1))


@lowering("Atanh", below=9, stands_in=True)
def atanh(op: Lowerer, x: Value) -> Value:
    return op.Log((1 + x) / (1 - x)) / 2


@lowering("Tan", below=0, stands_in=True)
def tan(op: Lowerer, x: Value) -> Any:
    return op.Sin(x) / op.Cos(x) if op.runs("Sin", x.dtype) else NotImplemented


@lowering("Cos", below=0, stands_in=True)
def cos(op: Lowerer, x: Value) -> Any:
    return op.Sin(x + math.pi / 2) if op.runs("Sin", x.dtype) else NotImplemented


@lowering("Atan", below=0, stands_in=True)
def atan(op: Lowerer, x: Value) -> Any:
    if x.dtype != np.float64 or not op.runs("Sin", x.dtype):
        return NotImplemented
    # One step of Newton's method doubles the digits of the float32 result.
    x = op.Clip(x, -1e30, 1e30)
    rough = op.Atan(x.astype(np.float32)).astype(x.dtype)
    sine, cosine = op.Sin(rough), op.Cos(rough)
    return rough + (x * cosine - sine) / (cosine + x * sine)


@lowering("Asin", "Acos", below=0, stands_in=True)
def asin(op: Lowerer, x: Value) -> Any:
    if x.dtype != np.float64:
        return NotImplemented
    return op.Atan(x / op.Sqrt((1 - x) * (1 + x))) if op.name == "Asin" else op.Atan(op.Sqrt((1 - x) / (1 + x))) * 2


@lowering("Erf", below=9, stands_in=True)
def erf(op: Lowerer, x: Value) -> Any:
    return maths.erf(op, x) if x.dtype.kind == "f" else NotImplemented


@lowering("BitwiseNot", below=18, stands_in=True)
def bitwise_not(op: Lowerer, x: Value) -> Value:
    return (-1 if x.dtype.kind == "i" else np.iinfo(x.dtype).max) - x


@lowering("BitwiseAnd", "BitwiseOr", "BitwiseXor", below=18, stands_in=True)
def bitwise(op: Lowerer, a: Value, b: Value) -> Value:
    name, width = op.name.removeprefix("Bitwise"), 8 * a.dtype.itemsize

    def bits(x: Value) -> Value:
        whole = x.astype(np.int64)[..., None]
        negative = (whole < 0).astype(np.int64)
        # A negative number's bits are those of its complement, flipped. The complement's top bit is always clear.
        shifted = (
            (whole + negative) * (1 - 2 * negative) / (1 << np.minimum(np.arange(width), 62)) * (np.arange(width) < 63)
        )
        return op.Xor(op.Mod(shifted, 2).astype(bool), negative.astype(bool))

    terms = op.node(name, bits(a), bits(b))[0].astype(np.int64) * (1 << np.arange(width))
    # Halving adds exactly, where a runtime's ReduceSum may go through floats.
    while (width := width // 2) > 0:
        terms = terms[..., :width] + terms[..., width:]
    return terms[..., 0].astype(a.dtype)


@lowering("BitShift", below=11, stands_in=True)
def bit_shift(op: Lowerer, x: Value, count: Value, direction: str) -> Any:
    if x.dtype.itemsize > 4:
        return NotImplemented
    factor = op.take(op.constant(1 << np.arange(33)), op.Min(count.astype(np.int64), 32), 0)
    return (x.astype(np.int64) * factor if direction == "LEFT" else x.astype(np.int64) / factor).astype(x.dtype)


@lowering("Einsum", below=12, stands_in=True)
def einsum(op: Lowerer, *xs: Value, equation: str) -> Value:
    terms, wanted = spelled_out(equation, xs)
    if any(len(set(term)) < len(term) for term in terms):
        raise UnsupportedError("Einsum of a diagonal is not available")
    letters = wanted + "".join(sorted(set("".join(terms)) - set(wanted)))

    def spread(x: Value, term: str) -> Value:
        x = op.Transpose(x, perm=[term.index(letter) for letter in letters if letter in term]) if term else x
        absent = [axis for axis, letter in enumerate(letters) if letter not in term]
        return op.Unsqueeze(x, absent) if absent else x

    product = functools.reduce(op.Mul, map(spread, xs, terms))
    return op.ReduceSum(product, list(range(len(wanted), len(letters))), keepdims=0) if letters != wanted else product
