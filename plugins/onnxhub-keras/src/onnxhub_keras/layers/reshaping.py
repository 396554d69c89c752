"""Layers that move values about."""

from typing import Any

import numpy as np

from onnxhub import nn
from onnxhub.ir import Builder, Value
from onnxhub_keras.layers.table import converts
from onnxhub_keras.masks import Masked
from onnxhub_keras.ops import reductions, shaping
from onnxhub_keras.ops.spatial import is_last


@converts("Permute")
def permute(op: Builder, x: Value, *, dims: list[int]) -> Value:
    return op.Transpose(x, perm=[0, *dims])


@converts("Reshape")
def reshape(op: Builder, x: Value, *, target_shape: list[int]) -> Value:
    y = op.Reshape(x, [0, *target_shape])
    # An empty batch leaves -1 without an answer, so it is spelled out where it can be.
    return op.Reshape(x, [0, *y.dims[1:]]) if all(isinstance(dim, int) for dim in y.dims[1:]) else y


@converts("Flatten")
def flatten(op: Builder, x: Value, *, data_format: str | None = None) -> Value:
    return op.Flatten(x if is_last(data_format) or x.rank < 3 else shaping.moveaxis(op, x, 1, -1))


@converts("RepeatVector")
def repeat_vector(op: Builder, x: Value, *, n: int) -> Value:
    return op.Tile(x[:, None], [1, n, 1])


@converts("UpSampling#D")
def up_sampling(
    op: Builder, x: Value, *, size: Any, interpolation: str = "nearest", data_format: str | None = None
) -> Value:
    factors = np.broadcast_to(size, x.rank - 2).tolist()
    return nn.upsample(op, x, factors, interpolation, channels_last=is_last(data_format))


def _for_all_axes(pairs: Any, x: Value, data_format: str | None) -> list[list[int]]:
    spatial = np.reshape(pairs, (x.rank - 2, 2)).tolist()
    return [[0, 0], *spatial, [0, 0]] if is_last(data_format) else [[0, 0], [0, 0], *spatial]


@converts("ZeroPadding#D")
def zero_padding(op: Builder, x: Value, *, padding: Any, data_format: str | None = None) -> Value:
    return shaping.pad(op, x, _for_all_axes(padding, x, data_format))


@converts("Cropping#D")
def cropping(op: Builder, x: Value, *, cropping: Any, data_format: str | None = None) -> Value:
    return x[tuple(slice(start or None, -end or None) for start, end in _for_all_axes(cropping, x, data_format))]


@converts("Masking", masks="own")
def masking(op: Builder, x: Value, *, mask_value: Any) -> Value:
    op.hint(x, [mask_value - 1, mask_value, mask_value + 1])
    counts = reductions.any_(op, ~op.Equal(x, mask_value), -1)
    return Masked(op.Where(counts[..., None], x, 0).refine(x.shape), counts)
