"""Arithmetic, logic, activations and reductions."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from onnxhub import UnsupportedError, maths
from onnxhub.ir import Builder, Value
from onnxhub_coreml.ops.table import OPS, along, mil

UNARY = {name.lower(): name for name in ("Abs", "Acos", "Asin", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Erf", "Exp")}
UNARY |= {name.lower(): name for name in ("Floor", "Identity", "Relu", "Round", "Sigmoid", "Sign", "Sin", "Sinh")}
UNARY |= {name.lower(): name for name in ("Softplus", "Softsign", "Sqrt", "Tan", "Tanh")} | {"logical_not": "Not"}
BINARY = {name.lower(): name for name in ("Add", "Sub", "Mul", "Pow", "Equal", "Greater", "Less")}
BINARY |= {"maximum": "Max", "minimum": "Min", "greater_equal": "GreaterOrEqual", "less_equal": "LessOrEqual"}
BINARY |= {"logical_and": "And", "logical_or": "Or", "logical_xor": "Xor"}
REDUCTIONS = {name.lower(): name for name in ("Max", "Mean", "Min", "Prod", "Sum")} | {"sum_square": "SumSquare"}
REDUCTIONS |= {"l1_norm": "L1", "l2_norm": "L2", "log_sum": "LogSum", "log_sum_exp": "LogSumExp"}
_INTEGERS = ("int8", "uint8", "int16", "uint16", "int32")


def _unary(name: str, op: Builder, x: Value) -> Value:
    return op.node(name, x)[0]


def _binary(name: str, op: Builder, x: Value, y: Value) -> Value:
    return op.node(name, x, y)[0]


def reduce(name: str, op: Builder, x: Value, *, axes: Sequence[int] | None = None, keep_dims: bool = False) -> Value:
    """Over all axes by default."""
    return op.node(f"Reduce{name}", x, None if axes is None else list(axes), keepdims=int(keep_dims))[0]


def place_of(
    name: str, op: Builder, x: Value, *, axis: int = -1, keep_dims: bool = False, output_dtype: str = "int32"
) -> Value:
    """ArgMax or ArgMin."""
    return op.node(name, x, axis=axis, keepdims=int(keep_dims))[0]


OPS.update({name: functools.partial(_unary, ours) for name, ours in UNARY.items()})
OPS.update({name: functools.partial(_binary, ours) for name, ours in BINARY.items()})
OPS.update({f"reduce_{name}": functools.partial(reduce, ours) for name, ours in REDUCTIONS.items()})
OPS.update({f"reduce_{name.lower()}": functools.partial(place_of, name) for name in ("ArgMax", "ArgMin")})


@mil
def cast(op: Builder, x: Value, *, dtype: str) -> Value:
    if dtype in _INTEGERS:
        return (x if dtype == "int32" else x.astype(dtype)).astype(np.int64)
    if dtype not in ("fp16", "fp32", "bool"):
        raise UnsupportedError(f"its dtype {dtype} is not supported")
    return x.astype(bool if dtype == "bool" else np.float32)


@mil
def real_div(op: Builder, x: Value, y: Value) -> Value:
    if x.dtype.kind != "f":
        raise UnsupportedError("the format does not say how it rounds integers: divide floats")
    return x / y


@mil
def floor_div(op: Builder, x: Value, y: Value) -> Value:
    return op.Floor(x / y) if x.dtype.kind == "f" else (x - maths.remainder(op, x, y)) / y


@mil
def not_equal(op: Builder, x: Value, y: Value) -> Value:
    return ~op.Equal(x, y)


@mil
def select(op: Builder, cond: Value, a: Value, b: Value) -> Value:
    return op.Where(cond, a, b)


@mil
def square(op: Builder, x: Value) -> Value:
    return x * x


@mil
def exp2(op: Builder, x: Value) -> Value:
    return (2.0 ** x.astype(np.float32)).astype(x.dtype)


@mil
def log(op: Builder, x: Value, *, epsilon: float = 1e-45) -> Value:
    return op.Log(x + epsilon)


@mil
def inverse(op: Builder, x: Value, *, epsilon: float = 1e-4) -> Value:
    return op.Reciprocal(x + epsilon)


@mil
def rsqrt(op: Builder, x: Value, *, epsilon: float = 1e-12) -> Value:
    return op.Reciprocal(op.Sqrt(x + epsilon))


@mil
def clip(op: Builder, x: Value, *, alpha: float, beta: float) -> Value:
    return op.Clip(x, alpha, beta)


@mil
def threshold(op: Builder, x: Value, *, alpha: float) -> Value:
    return op.Max(x, alpha)


@mil
def relu6(op: Builder, x: Value) -> Value:
    return op.Clip(x, 0.0, 6.0)


@mil
def leaky_relu(op: Builder, x: Value, *, alpha: float) -> Value:
    return op.LeakyRelu(x, alpha=float(alpha))


@mil
def clamped_relu(op: Builder, x: Value, *, alpha: float, beta: float) -> Value:
    return op.Min(leaky_relu(op, x, alpha=alpha), beta)


@mil
def thresholded_relu(op: Builder, x: Value, *, alpha: float) -> Value:
    """Unlike ONNX's, it keeps a value that equals `alpha`."""
    return op.Where(x < alpha, 0.0, x)


@mil
def prelu(op: Builder, x: Value, alpha: Value) -> Value:
    return op.PRelu(x, along(op, alpha, x, 1))


@mil
def elu(op: Builder, x: Value, *, alpha: float) -> Value:
    return op.Elu(x, alpha=float(alpha))


@mil
def silu(op: Builder, x: Value) -> Value:
    return x * op.Sigmoid(x)


@mil
def gelu(op: Builder, x: Value, *, mode: str = "EXACT") -> Value:
    if mode == "SIGMOID_APPROXIMATION":
        return x * op.Sigmoid(x * 1.702)
    return op.Gelu(x, approximate={"EXACT": "none", "TANH_APPROXIMATION": "tanh"}[mode])


@mil
def linear_activation(op: Builder, x: Value, *, alpha: float, beta: float = 0.0) -> Value:
    scaled = x if alpha == 1 else x * alpha
    return scaled + beta if beta else scaled


@mil
def scaled_tanh(op: Builder, x: Value, *, alpha: float, beta: float) -> Value:
    return op.Tanh(x * beta) * alpha


@mil
def sigmoid_hard(op: Builder, x: Value, *, alpha: float, beta: float) -> Value:
    return op.HardSigmoid(x, alpha=float(alpha), beta=float(beta))


@mil
def softplus_parametric(op: Builder, x: Value, alpha: Value, beta: Value) -> Value:
    return op.Softplus(x * along(op, beta, x, 1)) * along(op, alpha, x, 1)


@mil
def softmax(op: Builder, x: Value, *, axis: int = -1) -> Value:
    return op.Softmax(x, axis=axis)


@mil
def cumsum(op: Builder, x: Value, *, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Value:
    return op.CumSum(x, axis, exclusive=int(exclusive), reverse=int(reverse))


@mil
def topk(
    op: Builder,
    x: Value,
    k: Value | int = 1,
    *,
    axis: int = -1,
    ascending: bool = False,
    sort: bool = True,
    return_indices: bool = True,
    output_indices_dtype: str = "int32",
) -> list[Value]:
    """Without `sort` any order will do. Without `return_indices` the op names only the first result."""
    return op.node("TopK", x, op.vector(k), axis=axis, largest=int(not ascending), outputs=2)
