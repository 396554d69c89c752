"""Products, normalisations and attention."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnxhub import UnsupportedError, nn
from onnxhub.ir import Builder, Value
from onnxhub_coreml.ops.table import along, known, mil


def swapped(op: Builder, x: Value) -> Value:
    """With the last two axes exchanged. A vector stays as it is."""
    if x.rank < 2:
        return x
    if x.const is not None:
        return op.constant(np.ascontiguousarray(np.swapaxes(x.const, -1, -2)))
    return op.Transpose(x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])


@mil
def linear(op: Builder, x: Value, weight: Value, bias: Value | None = None) -> Value:
    product = x @ swapped(op, weight)
    return product if bias is None else product + bias


@mil
def matmul(op: Builder, x: Value, y: Value, *, transpose_x: bool = False, transpose_y: bool = False) -> Value:
    return (swapped(op, x) if transpose_x else x) @ (swapped(op, y) if transpose_y else y)


@mil
def einsum(op: Builder, values: Sequence[Value], *, equation: str) -> Value:
    return nn.einsum(op, equation, *values)


@mil
def scaled_dot_product_attention(
    op: Builder, query: Value, key: Value, value: Value, attn_mask: Value | None = None
) -> Value:
    """A mask of bools says which keys count, and one of floats is added to the scores."""
    scores = query @ swapped(op, key) / op.Sqrt(op.size(query, query.rank - 1).astype(np.float32))
    if attn_mask is not None:
        scores = op.Where(attn_mask, scores, -np.inf) if attn_mask.dtype == bool else scores + attn_mask
    return op.Softmax(scores, axis=-1) @ value


@mil
def batch_norm(
    op: Builder,
    x: Value,
    mean: Value,
    variance: Value,
    gamma: Value | None = None,
    beta: Value | None = None,
    *,
    epsilon: float = 1e-5,
) -> Value:
    ones = np.ones_like(known(mean, "mean"))
    scale, bias = ones if gamma is None else gamma, ones * 0 if beta is None else beta
    return op.BatchNormalization(x, scale, bias, mean, variance, epsilon=float(epsilon))


@mil
def instance_norm(
    op: Builder, x: Value, gamma: Value | None = None, beta: Value | None = None, *, epsilon: float = 1e-5
) -> Value:
    x = standardised(op, x, list(range(2, x.rank)), epsilon)
    if gamma is not None:
        x = x * along(op, gamma, x, 1)
    return x if beta is None else x + along(op, beta, x, 1)


@mil
def layer_norm(
    op: Builder,
    x: Value,
    gamma: Value | None = None,
    beta: Value | None = None,
    *,
    axes: Sequence[int] | None = None,
    epsilon: float = 1e-5,
) -> Value:
    within = sorted(range(x.rank)[axis] for axis in axes or range(x.rank))
    if gamma is not None and within == list(range(within[0], x.rank)):
        return op.LayerNormalization(x, gamma, beta, axis=within[0] - x.rank, epsilon=float(epsilon))
    others = [axis for axis in range(x.rank) if axis not in within]
    x = standardised(op, x, within, epsilon)
    if gamma is not None:
        x = x * op.Unsqueeze(gamma, others)
    if beta is not None:
        x = x + (op.Unsqueeze(beta, others) if others else beta)
    return x


def standardised(op: Builder, x: Value, axes: list[int], epsilon: float) -> Value:
    """With a mean of 0 and a variance of 1 over these axes."""
    centred = x - op.ReduceMean(x, axes)
    return centred / op.Sqrt(op.ReduceMean(centred * centred, axes) + epsilon)


@mil
def l2_norm(op: Builder, x: Value, *, epsilon: float = 1e-6) -> Value:
    return x / op.Sqrt(op.ReduceSum(x * x, [-3, -2, -1]) + epsilon)


@mil
def local_response_norm(
    op: Builder, x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Value:
    if size % 2 == 0:
        raise UnsupportedError(f"the format does not say where a window of the even size {size} lies")
    images = x[..., None] if x.rank == 3 else x
    normalised = op.LRN(images, size=size, alpha=float(alpha), beta=float(beta), bias=float(k))
    return normalised[..., 0] if x.rank == 3 else normalised


@mil
def quantize(
    op: Builder, input: Value, scale: Value, zero_point: Value | None = None, *, output_dtype: str, axis: int = 0
) -> Value:
    levels = op.Round(input / along(op, scale, input, axis))
    if zero_point is not None:
        levels = levels + along(op, zero_point, input, axis).astype(np.float32)
    lowest, highest = {"int8": (-128.0, 127.0), "uint8": (0.0, 255.0)}[output_dtype]
    return op.Clip(levels, lowest, highest).astype(np.int64)


@mil
def dequantize(op: Builder, input: Value, scale: Value, zero_point: Value | None = None, *, axis: int = 0) -> Value:
    levels = input if zero_point is None else input - along(op, zero_point, input, axis)
    return levels.astype(np.float32) * along(op, scale, input, axis)
