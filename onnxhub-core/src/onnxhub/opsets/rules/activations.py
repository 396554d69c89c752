"""Activations that came late to ONNX, changed their meaning, or run in float32 only."""

import math

from onnxhub.ir import TensorType, Value
from onnxhub.ir.types import FLOAT64
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import Result, decomposition, lowering


@lowering("Softmax", "LogSoftmax", "Hardmax", below=13)
def along_one_axis(op: Lowerer, x: Value, axis: int = -1) -> Result:
    """These used to flatten everything from the axis on, which is the same only for the last axis."""
    if not op.runs(op.name, x.dtype) and op.name != "Hardmax":
        return softmax(op, x, axis)
    order = list(range(x.rank))
    order[axis], order[-1] = order[-1], order[axis]
    last = op.Transpose(x, perm=order)
    (result,) = op.old(op.name, last, axis=x.rank - 1, outputs=[TensorType(x.dtype, last.shape)])
    return op.Transpose(result, perm=order)


@decomposition("Softmax", "LogSoftmax")
def softmax(op: Lowerer, x: Value, axis: int = -1) -> Value:
    shifted = x - op.ReduceMax(x, [axis])
    total = op.ReduceSum(op.Exp(shifted), [axis])
    if op.name == "LogSoftmax":
        return shifted - op.Log(total)
    return op.Exp(shifted) / total


@decomposition("Gelu", below=20)
def gelu(op: Lowerer, x: Value, approximate: str = "none") -> Value:
    if approximate == "tanh":
        return x * 0.5 * (1 + op.Tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)))
    return x * 0.5 * (1 + op.Erf(x / math.sqrt(2)))


@decomposition("HardSwish", below=14)
def hard_swish(op: Lowerer, x: Value) -> Value:
    if x.dtype == FLOAT64:  # an attribute would round the slope to float32
        return x * op.Clip(x / 6 + 0.5, 0, 1)
    return x * op.HardSigmoid(x, alpha=1 / 6)


@decomposition("Mish", below=18)
def mish(op: Lowerer, x: Value) -> Value:
    return x * op.Tanh(op.Softplus(x))


@decomposition("Celu", below=12)
def celu(op: Lowerer, x: Value, alpha: float = 1.0) -> Value:
    return op.Elu(x / alpha) * alpha


@decomposition("ThresholdedRelu", below=10)
def thresholded_relu(op: Lowerer, x: Value, alpha: float = 1.0) -> Value:
    return op.Where(x > alpha, x, 0)


@decomposition("Shrink", below=9)
def shrink(op: Lowerer, x: Value, bias: float = 0.0, lambd: float = 0.5) -> Result:
    if x.dtype.kind != "f":
        return None
    return op.Where(abs(x) > lambd, x - op.Sign(x) * bias, 0)


@decomposition("Relu")
def relu(op: Lowerer, x: Value) -> Value:
    return op.Max(x, 0)


@decomposition("LeakyRelu")
def leaky_relu(op: Lowerer, x: Value, alpha: float = 0.01) -> Value:
    return op.Where(x < 0, x * alpha, x)


@decomposition("PRelu", below=7)
def parametric_relu(op: Lowerer, x: Value, slope: Value) -> Value:
    return op.Relu(x) - op.Relu(-x) * slope


@decomposition("Elu")
def elu(op: Lowerer, x: Value, alpha: float = 1.0) -> Value:
    return op.Where(x < 0, (op.Exp(x) - 1) * alpha, x)


@decomposition("Selu", below=6)
def selu(op: Lowerer, x: Value, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Value:
    return op.Elu(x, alpha=alpha) * gamma


@decomposition("HardSigmoid")
def hard_sigmoid(op: Lowerer, x: Value, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return op.Clip(x * alpha + beta, 0, 1)


@decomposition("Sigmoid")
def sigmoid(op: Lowerer, x: Value) -> Value:
    return 1 / (1 + op.Exp(-x))


@decomposition("Softplus")
def softplus(op: Lowerer, x: Value) -> Value:
    return op.Relu(x) + op.Log(1 + op.Exp(-abs(x)))


@decomposition("Softsign")
def softsign(op: Lowerer, x: Value) -> Value:
    return x / (1 + abs(x))
