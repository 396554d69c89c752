"""Activations that came late to ONNX, changed their meaning, or run in float32 only."""

import math
from typing import Any

from onnxhub.ir import TensorType, Value
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.table import lowering


@lowering("Softmax", "LogSoftmax", "Hardmax", below=13)
def along_one_axis(op: Lowerer, x: Value, axis: int = -1) -> Any:
    """These used to flatten everything from the axis on, which is the same only for the last axis."""
    if not op.runs(op.name, x.dtype) and op.name != "Hardmax":
        return softmax(op, x, axis)
    order = list(range(x.rank))
    order[axis], order[-1] = order[-1], order[axis]
    last = op.Transpose(x, perm=order)
    return op.Transpose(
        op.old(op.name, last, axis=x.rank - 1, outputs=[TensorType(x.dtype, last.shape)])[0], perm=order
    )


@lowering("Softmax", "LogSoftmax", below=0, stands_in=True)
def softmax(op: Lowerer, x: Value, axis: int = -1) -> Value:
    shifted = x - op.ReduceMax(x, [axis])
    total = op.ReduceSum(op.Exp(shifted), [axis])
    return op.Exp(shifted) / total if op.name == "Softmax" else shifted - op.Log(total)


@lowering("Gelu", below=20, stands_in=True)
def gelu(op: Lowerer, x: Value, approximate: str = "none") -> Value:
    if approximate == "tanh":
        return x * 0.5 * (1 + op.Tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)))
    return x * 0.5 * (1 + op.Erf(x / math.sqrt(2)))


@lowering("HardSwish", below=14, stands_in=True)
def hard_swish(op: Lowerer, x: Value) -> Value:
    return x * (op.Clip(x / 6 + 0.5, 0, 1) if x.dtype.itemsize > 4 else op.HardSigmoid(x, alpha=1 / 6))


@lowering("Mish", below=18, stands_in=True)
def mish(op: Lowerer, x: Value) -> Value:
    return x * op.Tanh(op.Softplus(x))


@lowering("Celu", below=12, stands_in=True)
def celu(op: Lowerer, x: Value, alpha: float = 1.0) -> Value:
    return op.Elu(x / alpha) * alpha


@lowering("ThresholdedRelu", below=10, stands_in=True)
def thresholded_relu(op: Lowerer, x: Value, alpha: float = 1.0) -> Value:
    return op.Where(x > alpha, x, 0)


@lowering("Shrink", below=9, stands_in=True)
def shrink(op: Lowerer, x: Value, bias: float = 0.0, lambd: float = 0.5) -> Any:
    return op.Where(abs(x) > lambd, x - op.Sign(x) * bias, 0) if x.dtype.kind == "f" else NotImplemented


@lowering("Relu", below=0, stands_in=True)
def relu(op: Lowerer, x: Value) -> Value:
    return op.Max(x, 0)


@lowering("LeakyRelu", below=0, stands_in=True)
def leaky_relu(op: Lowerer, x: Value, alpha: float = 0.01) -> Value:
    return op.Where(x < 0, x * alpha, x)


@lowering("PRelu", below=7, stands_in=True)
def parametric_relu(op: Lowerer, x: Value, slope: Value) -> Value:
    return op.Relu(x) - op.Relu(-x) * slope


@lowering("Elu", below=0, stands_in=True)
def elu(op: Lowerer, x: Value, alpha: float = 1.0) -> Value:
    return op.Where(x < 0, (op.Exp(x) - 1) * alpha, x)


@lowering("Selu", below=6, stands_in=True)
def selu(op: Lowerer, x: Value, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Value:
    return op.Elu(x, alpha=alpha) * gamma


@lowering("HardSigmoid", below=0, stands_in=True)
def hard_sigmoid(op: Lowerer, x: Value, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return op.Clip(x * alpha + beta, 0, 1)


@lowering("Sigmoid", below=0, stands_in=True)
def sigmoid(op: Lowerer, x: Value) -> Value:
    return 1 / (1 + op.Exp(-x))


@lowering("Softplus", below=0, stands_in=True)
def softplus(op: Lowerer, x: Value) -> Value:
    return op.Relu(x) + op.Log(1 + op.Exp(-abs(x)))


@lowering("Softsign", below=0, stands_in=True)
def softsign(op: Lowerer, x: Value) -> Value:
    return x / (1 + abs(x))
