"""onnxruntime's fused activations, products and normalisations, as standard ops."""

from collections.abc import Sequence
from typing import Any

from onnxhub.errors import UnsupportedError
from onnxhub.frontends.onnx.graph import Node
from onnxhub.frontends.onnx.table import Result, raising, rebuilding
from onnxhub.ir import Builder, Value
from onnxhub.ir.types import FLOAT32

SKIP_EPSILON = 1e-12
_PLAIN_ACTIVATIONS = ("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "HardSwish")
_ACTIVATION_ATTRIBUTES = {
    "Elu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "LeakyRelu": ("alpha",),
    "Selu": ("alpha", "gamma"),
    "ThresholdedRelu": ("alpha",),
} | dict.fromkeys(_PLAIN_ACTIVATIONS, ())


def plus(x: Value, bias: Value | None) -> Value:
    return x if bias is None else x + bias


@rebuilding("com.microsoft.Gelu", "com.microsoft.BiasGelu")
def gelu(op: Builder, node: Node, x: Value, bias: Value | None = None) -> Value:
    return op.Gelu(plus(x, bias))


@rebuilding("com.microsoft.FastGelu")
def fast_gelu(op: Builder, node: Node, x: Value, bias: Value | None = None) -> Value:
    return op.Gelu(plus(x, bias), approximate="tanh")


@rebuilding("com.microsoft.QuickGelu")
def quick_gelu(op: Builder, node: Node, x: Value, alpha: float = 1.702) -> Value:
    return x * op.Sigmoid(x * alpha)


@raising("LayerNormalization", below=17)
def early_layer_norm(op: Builder, node: Node, *inputs: Value, **attributes: Any) -> Result:
    """onnxruntime had it before the standard did."""
    return op.node("LayerNormalization", *inputs, outputs=3 if any(node.outputs[1:]) else 1, **attributes)


@rebuilding("SimplifiedLayerNormalization")
def root_mean_square_norm(
    op: Builder, node: Node, x: Value, scale: Value, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Value:
    wide = x if x.dtype.itemsize >= 4 else x.astype(FLOAT32)
    axes = [-1] if axis == -1 else list(range(axis % x.rank, x.rank))
    return (wide / op.Sqrt(op.ReduceMean(wide * wide, axes) + epsilon)).astype(scale.dtype) * scale


@rebuilding("com.microsoft.SkipLayerNormalization")
def skip_layer_norm(
    op: Builder,
    node: Node,
    x: Value,
    skip: Value,
    scale: Value,
    shift: Value | None = None,
    bias: Value | None = None,
    epsilon: float = SKIP_EPSILON,
) -> Result:
    total = plus(x, bias) + skip
    return [op.LayerNormalization(total, scale, shift, epsilon=epsilon), None, None, total]


@rebuilding("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_root_mean_square_norm(
    op: Builder,
    node: Node,
    x: Value,
    skip: Value,
    scale: Value,
    bias: Value | None = None,
    epsilon: float = SKIP_EPSILON,
) -> Result:
    total = plus(x, bias) + skip
    return [root_mean_square_norm(op, node, total, scale, epsilon=epsilon), None, None, total]


@rebuilding("com.microsoft.FusedMatMul")
def fused_product(op: Builder, node: Node, a: Value, b: Value, alpha: float = 1, **transposes: int) -> Value:
    if unknown := transposes.keys() - {"transA", "transB", "transBatchA", "transBatchB"}:
        raise UnsupportedError(f"{node.title} with the attribute {min(unknown)} cannot be converted")

    def arranged(x: Value, side: str) -> Value:
        order = list(range(x.rank))
        if transposes.get(f"transBatch{side}"):
            order.insert(-1, order.pop(0))
        if transposes.get(f"trans{side}"):
            order[-2:] = order[-2:][::-1]
        return op.Transpose(x, perm=order)

    return arranged(a, "A") @ arranged(b, "B") * alpha


@rebuilding("com.microsoft.FusedGemm")
def fused_gemm(op: Builder, node: Node, *inputs: Value, activation: str, **attributes: Any) -> Value:
    names = _ACTIVATION_ATTRIBUTES.get(activation, ())
    parameters = [attributes.pop(f"activation_{name}", None) for name in names]
    return _activated(op, op.Gemm(*inputs, **attributes), activation, parameters)


@rebuilding("com.microsoft.FusedConv")
def fused_convolution(
    op: Builder,
    node: Node,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    residual: Value | None = None,
    activation: str = "",
    activation_params: Sequence[float] = (),
    **attributes: Any,
) -> Value:
    y = plus(op.Conv(x, weights, bias, **attributes), residual)
    return _activated(op, y, activation, activation_params) if activation else y


def _activated(op: Builder, x: Value, activation: str, parameters: Sequence[float | None]) -> Value:
    if activation == "Clip":
        return op.Clip(x, *parameters)
    if activation not in _ACTIVATION_ATTRIBUTES:
        raise UnsupportedError(f"the fused activation {activation} cannot be converted")
    attributes: dict[str, Any] = dict(zip(_ACTIVATION_ATTRIBUTES[activation], parameters, strict=False))
    return op.node(activation, x, **attributes)[0]
