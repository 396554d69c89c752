"""Layers that normalise or rescale."""

from typing import Any

import ml_dtypes
import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Value
from onnxhub_keras.caller import LayerCaller
from onnxhub_keras.layers.table import converts
from onnxhub_keras.masks import Masked
from onnxhub_keras.network import Layer
from onnxhub_keras.ops import neural
from onnxhub_keras.ops.table import EPSILON, along, axes_of, axis_of, floating


@converts(
    "BatchNormalization",
    masks="keep",
    ignores="momentum center scale synchronized renorm renorm_clipping renorm_momentum virtual_batch_size",
)
def batch_normalization(
    op: Builder,
    x: Value,
    *,
    moving_mean: Array,
    moving_variance: Array,
    gamma: Array | None = None,
    beta: Array | None = None,
    axis: Any,
    epsilon: float,
) -> Value:
    return neural.batch_normalization(op, floating(op, x), moving_mean, moving_variance, axis, beta, gamma, epsilon)


@converts("LayerNormalization", masks="keep", ignores="center scale")
def layer_normalization(
    op: Builder,
    x: Value,
    *,
    gamma: Array | None = None,
    beta: Array | None = None,
    axis: Any,
    epsilon: float,
    rms_scaling: bool = False,
) -> Value:
    return neural.layer_normalization(op, floating(op, x), gamma, beta, axis, epsilon, rms_scaling)


@converts("GroupNormalization", masks="keep", ignores="center scale")
def group_normalization(
    op: Builder,
    x: Value,
    mask: Value | None = None,
    *,
    layer: Layer,
    gamma: Array | None = None,
    beta: Array | None = None,
    groups: int,
    axis: int,
    epsilon: float,
) -> Value:
    if mask is not None and layer.legacy:
        raise UnsupportedError("Keras 2's GroupNormalization of a masked tensor has no converter")
    axis = axis_of(axis, x.rank)
    order = [0, axis, *(other for other in range(1, x.rank) if other != axis)]
    first = op.Transpose(x, perm=order)
    count: Any = x.dims[axis] if groups == -1 else groups
    ones = np.ones(count, x.dtype)
    grouped = op.InstanceNormalization(op.Reshape(first, [0, count, -1]), ones, 0 * ones, epsilon=epsilon)
    y = op.Transpose(op.Reshape(grouped, op.Shape(first)).refine(first.shape), perm=np.argsort(order))
    y = y if gamma is None else y * along(op, gamma, [axis], x)
    return y if beta is None else y + along(op, beta, [axis], x)


@converts("RMSNormalization")
def rms_normalization(op: Builder, x: Value, *, gamma: Array, axis: Any, epsilon: float) -> Value:
    return neural.rms_normalization(op, x, gamma, axis, epsilon)


@converts("UnitNormalization", masks="keep")
def unit_normalization(op: Builder, x: Value, *, layer: Layer, axis: Any) -> Value:
    return neural.normalize(op, x, axis, epsilon=1e-6 if layer.version < (3, 6) else 1e-12)


@converts("SpectralNormalization", ignores="power_iterations")
def spectral_normalization(op: Builder, x: Value, *, layer: Layer, caller: LayerCaller) -> Any:
    """The kernel was normalised in place during training."""
    return caller.call(layer.parts["layer"], x)


@converts("Normalization", masks="own")
def normalization(
    op: Builder, x: Value, mask: Any = None, *, layer: Layer, mean: Any, variance: Any, axis: Any, invert: bool = False
) -> Value:
    x, axes = x.astype(layer.dtype), [] if axis is None else sorted(axes_of(axis, x.rank))
    # Under mixed precision, Keras keeps these two in 16 bits.
    kept = ml_dtypes.bfloat16 if "bfloat16" in layer.policy else np.float16 if "float16" in layer.policy else x.dtype
    centre, spread = (np.asarray(given).astype(kept).astype(x.dtype) for given in (mean, variance))
    if centre.ndim > len(axes):
        centre, spread = centre.squeeze(), spread.squeeze()
    middle, deviation = (
        along(op, given, axes[len(axes) - given.ndim :], x) for given in (centre, np.maximum(np.sqrt(spread), EPSILON))
    )
    return Masked(middle + x * deviation if invert else (x - middle) / deviation, None if layer.legacy else mask)


@converts("Rescaling", masks="own")
def rescaling(op: Builder, x: Value, mask: Any = None, *, layer: Layer, scale: Any, offset: Any) -> Value:
    factor = np.asarray(scale, layer.dtype)
    # Keras takes the place of the channels from a global setting, which it does not save.
    if factor.ndim == 1 and x.rank == 4 and x.dims[1] == len(factor) != x.dims[3]:
        factor = factor[:, None, None]
    y = x.astype(layer.dtype) * factor
    return Masked(y + np.asarray(offset) if np.any(offset) else y, None if layer.legacy else mask)


@converts("LayerScale", ignores="init_values projection_dim")
def layer_scale(op: Builder, x: Value, *, gamma: Array) -> Value:
    """From ConvNeXt in `keras.applications`."""
    return x * gamma
