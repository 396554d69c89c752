"""Layers of arithmetic, logic, activations, reductions and products."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_coreml.messages import Message, choice, member
from onnxhub_coreml.network.table import LAYERS, floats, integers, layer, weights
from onnxhub_coreml.ops import OPS, elementwise, neural

_UNARY = ("ceil", "floor", "sign", "round", "exp2", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")
_PLAIN = {name: name for name in (*_UNARY, "atanh", "erf")} | {"copy": "identity"}
_PLAIN |= {"addBroadcastable": "add", "subtractBroadcastable": "sub", "multiplyBroadcastable": "mul"}
_PLAIN |= {"divideBroadcastable": "real_div", "floorDivBroadcastable": "floor_div", "powBroadcastable": "pow"}
_PLAIN |= {"minBroadcastable": "minimum", "maxBroadcastable": "maximum"}
_WITH_ALPHA = {"add": "add", "multiply": "mul", "equal": "equal", "notEqual": "not_equal", "lessThan": "less"}
_WITH_ALPHA |= {"lessEqual": "less_equal", "greaterThan": "greater", "greaterEqual": "greater_equal"}
_ACTIVATIONS = {"ReLU": "relu", "leakyReLU": "leaky_relu", "thresholdedReLU": "thresholded_relu", "ELU": "elu"}
_ACTIVATIONS |= {"linear": "linear_activation", "scaledTanh": "scaled_tanh", "sigmoidHard": "sigmoid_hard"}
_OLD_REDUCTIONS = ("Sum", "Mean", "Prod", "SumOfLogs", "SumSquare", "L1", "L2", "Max", "Min", "ArgMax")


def _plain(name: str, op: Builder, params: Message, *inputs: Value) -> Value:
    return _apply(name, op, *inputs)


def _logical(name: str, op: Builder, params: Message, *inputs: Value) -> Value:
    return _apply(name, op, *(x.astype(bool) for x in inputs))


def _with_alpha(name: str, op: Builder, params: Message, x: Value, *others: Value) -> Value:
    """`alpha` stands in for a second input."""
    for y in others or [op.constant(params.alpha, np.float32)]:
        x = _apply(name, op, x, y)
    return x


def _reduction(name: str, op: Builder, params: Message, x: Value) -> Value:
    axes = None if params.reduceAll or not params.axes else list(params.axes)
    return elementwise.reduce(name, op, x, axes=axes, keep_dims=params.keepDims)


def _place_of(name: str, op: Builder, params: Message, x: Value) -> Value:
    return elementwise.place_of(name, op, x, axis=params.axis, keep_dims=not params.removeDim)


def _apply(name: str, op: Builder, *inputs: Value, **constants: float) -> Value:
    result = OPS[name](op, *inputs, **constants)
    assert isinstance(result, Value)
    return result


LAYERS.update({kind: functools.partial(_plain, name) for kind, name in _PLAIN.items()})
LAYERS.update({kind: functools.partial(_with_alpha, name) for kind, name in _WITH_ALPHA.items()})
for _name in ("And", "Or", "Xor", "Not"):
    LAYERS[f"logical{_name}"] = functools.partial(_logical, f"logical_{_name.lower()}")
LAYERS.update({f"reduce{name}": functools.partial(_reduction, name) for name in elementwise.REDUCTIONS.values()})
LAYERS.update({f"arg{name}": functools.partial(_place_of, f"Arg{name}") for name in ("Max", "Min")})


@layer("activation")
def activation(op: Builder, params: Message, x: Value) -> Value:
    kind, own = member(params)
    if kind in ("PReLU", "parametricSoftplus"):
        alpha, beta = (floats(part).reshape(-1, 1, 1) for part in (own.alpha, own.beta))
        if x.rank < 3:
            raise ValueError(f"{x.type} has no channels")
        return op.PRelu(x, alpha) if kind == "PReLU" else op.Softplus(x * beta) * alpha
    constants = {field.name: getattr(own, field.name) for field in own.DESCRIPTOR.fields}
    return _apply(_ACTIVATIONS.get(kind, kind), op, x, **constants)


@layer("unary")
def unary(op: Builder, params: Message, x: Value) -> Value:
    x = elementwise.linear_activation(op, x, alpha=params.scale or 1, beta=params.shift)
    epsilon = params.epsilon or 1e-6
    functions: list[Callable[[], Value]] = [
        lambda: op.Sqrt(x),
        lambda: elementwise.rsqrt(op, x, epsilon=epsilon),
        lambda: elementwise.inverse(op, x, epsilon=epsilon),
        lambda: x**params.alpha,
        lambda: op.Exp(x),
        lambda: op.Log(x),
        lambda: abs(x),
        lambda: op.Max(x, params.alpha),
    ]
    return choice("type", params.type, functions)()


@layer("clip")
def clip(op: Builder, params: Message, x: Value) -> Value:
    return op.Clip(x, params.alpha, params.beta)


@layer("clampedReLU")
def clamped_relu(op: Builder, params: Message, x: Value) -> Value:
    return elementwise.clamped_relu(op, x, alpha=params.alpha, beta=params.beta)


@layer("gelu")
def gelu(op: Builder, params: Message, x: Value) -> Value:
    mode = choice("mode", params.mode, ["EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION"])
    return elementwise.gelu(op, x, mode=mode)


@layer("softmax")
def softmax(op: Builder, params: Message, x: Value) -> Value:
    return op.Softmax(x, axis=-3)


@layer("softmaxND")
def softmax_nd(op: Builder, params: Message, x: Value) -> Value:
    return op.Softmax(x, axis=params.axis)


@layer("average")
def average(op: Builder, params: Message, *inputs: Value) -> Value:
    return functools.reduce(Value.__add__, inputs) / len(inputs)


@layer("max")
def largest(op: Builder, params: Message, *inputs: Value) -> Value:
    return op.Max(*inputs)


@layer("min")
def least(op: Builder, params: Message, *inputs: Value) -> Value:
    return op.Min(*inputs)


@layer("whereBroadcastable")
def where(op: Builder, params: Message, condition: Value, a: Value, b: Value) -> Value:
    return op.Where(condition.astype(bool), a, b)


@layer("reduce")
def reduce(op: Builder, params: Message, x: Value) -> Value:
    name = choice("mode", params.mode, _OLD_REDUCTIONS)
    axes = choice("axis", params.axis, [[-3, -2, -1], [-2, -1], [-3], [-2], [-1]])
    if name == "ArgMax":
        (axis,) = axes
        return op.ArgMax(x, axis=axis)
    if name == "SumOfLogs":
        return op.ReduceSum(op.Log(x + (params.epsilon or 1e-6)), axes)
    return elementwise.reduce(name, op, x, axes=axes, keep_dims=True)


@layer("cumSum")
def cumulative_sum(op: Builder, params: Message, x: Value) -> Value:
    return elementwise.cumsum(op, x, axis=params.axis, exclusive=params.excludeFinalSum, reverse=params.reverse)


@layer("topK")
def top_k(op: Builder, params: Message, x: Value, k: Value | None = None) -> list[Value]:
    count = params.K if k is None else integers(k)
    return elementwise.topk(op, x, count, axis=params.axis, ascending=params.useBottomK)


@layer("innerProduct")
def inner_product(op: Builder, params: Message, x: Value) -> Value:
    """From rank 4 on, the last three axes are one vector."""
    if x.rank < 4:
        return _dense(op, params, x)
    return _dense(op, params, op.Reshape(x, [0] * (x.rank - 3) + [params.inputs]))[..., None, None]


@layer("batchedMatmul")
def batched_matmul(op: Builder, params: Message, a: Value, b: Value | None = None) -> Value:
    if b is None:
        return _dense(op, params, a)
    a, b = a[None] if a.rank == 1 else a, b[:, None] if b.rank == 1 else b
    return neural.matmul(op, a, b, transpose_x=params.transposeA, transpose_y=params.transposeB)


def _dense(op: Builder, params: Message, x: Value) -> Value:
    if params.int8DynamicQuantize:
        raise UnsupportedError("its int8DynamicQuantize is not supported: quantise only the weights")
    return _biased(params, x @ np.ascontiguousarray(weights(params.weights, [params.outputs, params.inputs]).T))


@layer("embeddingND")
def embedding_nd(op: Builder, params: Message, x: Value) -> Value:
    table = np.ascontiguousarray(weights(params.weights, [params.outputs, params.inputs]).T)
    return _biased(params, op.Gather(table, integers(op.Squeeze(x, [-1]))))


@layer("embedding")
def embedding(op: Builder, params: Message, x: Value) -> Value:
    return embedding_nd(op, params, op.Squeeze(x, [-2, -1]))[..., None, None]


def _biased(params: Message, x: Value) -> Value:
    return x + weights(params.bias, [params.outputs]) if params.hasBias else x


@layer("layerNormalization")
def layer_normalization(op: Builder, params: Message, x: Value) -> Value:
    shape = list(params.normalizedShape)
    gamma, beta = weights(params.gamma, shape), weights(params.beta, shape)
    return op.LayerNormalization(x, gamma, beta, axis=-len(shape), epsilon=params.eps)
