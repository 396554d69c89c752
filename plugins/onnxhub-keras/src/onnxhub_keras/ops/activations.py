"""Activation functions, with the defaults of `keras.ops`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub import nn
from onnxhub.ir import Builder, Value
from onnxhub_keras.ops.table import axes_of, axis_of, floating, operation, tensor


def _hard_sigmoid(op: Builder, x: Value, slope: float = 1 / 6) -> Value:
    return op.HardSigmoid(x, alpha=slope, beta=0.5) if x.dtype != np.float64 else op.Clip(x * slope + 0.5, 0, 1)


def _glu(op: Builder, x: Value, axis: int = -1) -> Value:
    signal, gate = op.node("Split", x, axis=axis_of(axis, x.rank), num_outputs=2)
    return signal * op.Sigmoid(gate)


def _log_softmax(op: Builder, x: Value, axis: Any = -1) -> Value:
    axes = axes_of(axis, x.rank)
    if len(axes) == 1:
        return op.LogSoftmax(x, axis=axes[0])
    shifted = x - op.ReduceMax(x, axes)
    return shifted - op.Log(op.ReduceSum(op.Exp(shifted), axes))


def _sparsemax(op: Builder, x: Value, axis: int = -1, *, sums_twice: bool = False) -> Value:
    axis = axis_of(axis, x.rank)
    ordered = op.TopK(x, op.vector(op.size(x, axis)), axis=axis)
    ranks = op.Range(1, op.size(x, axis) + 1, 1).astype(x.dtype)[(..., *[None] * (x.rank - 1 - axis))]
    cumulative = op.CumSum(ordered, axis)
    support = ordered - (cumulative - 1) / ranks > 0
    total = op.ReduceSum(op.Where(support, cumulative if sums_twice else ordered, 0), [axis])
    level = (total - 1) / op.ReduceSum(support.astype(x.dtype), [axis])
    return op.Relu(x - level).refine(x.shape)


def former_sparsemax(op: Builder, x: Value, axis: int = -1) -> Value:
    """As Keras computed it up to 3.15."""
    return _sparsemax(op, x, axis, sums_twice=True)


def _sparse_plus(op: Builder, x: Value) -> Value:
    return op.Where(x <= -1, 0, op.Where(x < 1, (x + 1) * (x + 1) / 4, x))


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "celu": lambda op, x, alpha=1.0: op.Elu(x / alpha) * alpha,
    "elu": lambda op, x, alpha=1.0: op.Elu(x, alpha=alpha),
    "gelu": lambda op, x, approximate=True: op.Gelu(x, approximate="tanh" if approximate else "none"),
    "glu": _glu,
    "hard_shrink": lambda op, x, threshold=0.5: op.Where(abs(x) > threshold, x, 0),
    "hard_sigmoid": _hard_sigmoid,
    "hard_silu": lambda op, x: x * _hard_sigmoid(op, x),
    "hard_tanh": lambda op, x: op.Clip(x, -1, 1),
    "leaky_relu": lambda op, x, negative_slope=0.2: op.LeakyRelu(x, alpha=negative_slope),
    "log_sigmoid": lambda op, x: -op.Softplus(-x),
    "log_softmax": _log_softmax,
    "mish": lambda op, x: x * op.Tanh(op.Softplus(x)),
    "relu6": lambda op, x: op.Clip(x, 0, 6),
    "selu": lambda op, x: op.Selu(x),
    "sigmoid": lambda op, x: op.Sigmoid(x),
    "silu": lambda op, x: x * op.Sigmoid(x),
    "soft_shrink": lambda op, x, threshold=0.5: x - op.Clip(x, -threshold, threshold),
    "softmax": lambda op, x, axis=-1: nn.softmax(op, x, axes_of(axis, x.rank)),
    "softplus": lambda op, x: op.Softplus(x),
    "softsign": lambda op, x: op.Softsign(x),
    "sparse_plus": _sparse_plus,
    "sparse_sigmoid": lambda op, x: _hard_sigmoid(op, x, 0.5),
    "sparsemax": _sparsemax,
    "squareplus": lambda op, x, b=4: (x + op.Sqrt(x * x + b)) / 2,
    "tanh_shrink": lambda op, x: x - op.Tanh(x),
    "threshold": lambda op, x, threshold, default_value: op.Where(x > threshold, x, default_value),
}


def _on_floats(function: Callable[..., Value]) -> Callable[..., Value]:
    @functools.wraps(function)
    def apply(op: Builder, x: Any, *args: Any, **kwargs: Any) -> Value:
        return function(op, floating(op, x), *args, **kwargs)

    return apply


for _name, _function in _FUNCTIONS.items():
    operation(_name)(_on_floats(_function))


@operation("relu", "general_relu")
def relu(
    op: Builder, x: Any, negative_slope: float = 0.0, max_value: float | None = None, threshold: float = 0.0
) -> Value:
    x = tensor(op, x)
    if negative_slope and max_value is None and not threshold:
        return op.LeakyRelu(x, alpha=negative_slope)
    y = op.Where(x > threshold, x, 0) if threshold else x
    if max_value is not None:
        y = op.Clip(y, 0, max_value)
    elif not threshold:
        y = op.Relu(y)
    return y - negative_slope * op.Relu(threshold - x) if negative_slope else y
