"""Activations, by name and as layers."""

from typing import Any

from onnxhub import UnsupportedError, nn
from onnxhub.ir import Array, Builder, Value
from onnxhub_keras.caller import LayerCaller
from onnxhub_keras.layers.table import Activation, converts
from onnxhub_keras.masks import MaskRules
from onnxhub_keras.network import Layer
from onnxhub_keras.ops.activations import former_sparsemax, relu
from onnxhub_keras.ops.table import OPERATIONS, axes_of, tensor
from onnxhub_keras.releases import had_activation, has_former_sparsemax

_ALIASES = {"exponential": "exp", "hard_swish": "hard_silu", "swish": "silu", "softmax_v2": "softmax", "linear": "copy"}
_NAMES = (
    *("celu", "copy", "elu", "exp", "gelu", "glu", "hard_shrink", "hard_sigmoid", "hard_silu", "hard_tanh"),
    *("leaky_relu", "log_sigmoid", "log_softmax", "mish", "relu", "relu6", "selu", "sigmoid", "silu", "soft_shrink"),
    *("softmax", "softplus", "softsign", "sparse_plus", "sparse_sigmoid", "sparsemax", "squareplus", "tanh"),
    "tanh_shrink",
)


def activation_name(layer: Layer, key: str) -> str | None:
    """The built-in function that a config names, or None for anything else."""
    given = layer.config.get(key) or "linear"
    if isinstance(given, dict) and given.get("class_name") == "function":
        module = str(given.get("module"))
        # `keras.ops.gelu` is the approximate one, and `keras.activations.gelu` is not.
        if module.startswith("keras.ops") and given["config"] == "gelu":
            return "approximate_gelu"
        given = given["config"] if module.startswith(("keras", "tf_keras", "tensorflow.")) else None
    if not isinstance(given, str) or key in layer.parts or not had_activation(given, layer.version):
        return None
    name = _ALIASES.get(given, given)
    return name if name in _NAMES else None


def activation_of(caller: LayerCaller, layer: Layer, key: str) -> Activation:
    op, name = caller.op, activation_name(layer, key)
    if key in layer.parts:
        return lambda x: caller.call(layer.parts[key], x)
    if name is None:
        raise UnsupportedError(f"its {key} {layer.config[key]!r} has no converter")
    if name.endswith("gelu"):
        return lambda x: OPERATIONS["gelu"](op, x, approximate=name != "gelu")
    if name == "sparsemax" and has_former_sparsemax(layer.version):
        return lambda x: former_sparsemax(op, x)
    if name == "hard_sigmoid" and layer.legacy:
        return lambda x: OPERATIONS[name](op, x, slope=0.2)
    return lambda x: OPERATIONS[name](op, x)


@converts("Activation", masks="keep")
def activation_layer(op: Builder, x: Value, *, activation: Activation) -> Any:
    return activation(x)


@converts("ReLU", masks="keep")
def relu_layer(
    op: Builder, x: Value, *, negative_slope: float = 0, max_value: Any = None, threshold: float = 0
) -> Value:
    # Keras 2.2 saved some of these numbers as arrays.
    slope, top, low = (v["value"] if isinstance(v, dict) else v for v in (negative_slope, max_value, threshold))
    return relu(op, x, slope, top, low)


@converts("LeakyReLU", masks="keep")
def leaky_relu(op: Builder, x: Value, *, negative_slope: float | None = None, alpha: float = 0.3) -> Value:
    return op.LeakyRelu(x, alpha=alpha if negative_slope is None else negative_slope)


@converts("ELU", masks="keep")
def elu(op: Builder, x: Value, *, alpha: float = 1.0) -> Value:
    return op.Elu(x, alpha=alpha)


@converts("ThresholdedReLU", masks="keep")
def thresholded_relu(op: Builder, x: Value, *, theta: float) -> Value:
    return op.ThresholdedRelu(x, alpha=theta)


@converts("PReLU", masks="keep", ignores="shared_axes")
def prelu(op: Builder, x: Value, *, alpha: Array) -> Value:
    return op.PRelu(x, alpha)


def with_mask_added(x: Value, mask: Value) -> Value:
    """Keras 2's way. It differs from choosing where a score is large, or the mask is neither 0 nor 1."""
    return (x + (1 - mask.astype(x.dtype)) * -1e9).refine(x.shape)


@converts("Softmax", masks="keep")
def softmax(
    op: Builder,
    x: Value,
    mask: Value | None = None,
    *,
    layer: Layer,
    rules: MaskRules,
    axis: Any = -1,
    robust_masking: bool = False,
) -> Value:
    if mask is None:
        return nn.softmax(op, x, axes_of(axis, x.rank))
    if layer.legacy and not robust_masking:
        return nn.softmax(op, with_mask_added(x, tensor(op, mask)), axes_of(axis, x.rank))
    counts = mask if mask.dtype == bool else tensor(op, mask, x.dtype) > 0.5
    y = nn.softmax(op, op.Where(counts, x, -1e9), axes_of(axis, x.rank))
    return (op.Where(counts, y, 0) if rules.softmax_zeroes else y).refine(x.shape)
