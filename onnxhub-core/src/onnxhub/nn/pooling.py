"""Pooling in 1 to 3 dims. Padding never counts towards a maximum or an average."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub.nn.windows import Padding, PerAxis, Window, from_channels_first, per_axis, to_channels_first


def max_pool(
    op: Builder, x: Value, sizes: PerAxis, *, strides: PerAxis, padding: Padding = "valid", channels_last: bool = True
) -> Value:
    """The largest value of each window."""
    x, rank = to_channels_first(op, x, channels_last), x.rank - 2
    window = Window(per_axis(sizes, rank), per_axis(strides, rank), [1] * rank, padding)
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return from_channels_first(op, window.slide(op, "MaxPool", x, filler=lowest), channels_last)


def average_pool(
    op: Builder, x: Value, sizes: PerAxis, *, strides: PerAxis, padding: Padding = "valid", channels_last: bool = True
) -> Value:
    """The mean of each window. Padding does not count."""
    x, rank = to_channels_first(op, x, channels_last), x.rank - 2
    window = Window(per_axis(sizes, rank), per_axis(strides, rank), [1] * rank, padding)
    y = window.slide(op, "AveragePool", x)
    if window.attributes(x) is None:  # The padding was a node of its own, and its zeros were counted.
        y = y / window.slide(op, "AveragePool", op.full([1, 1, op.Shape(x)[2:]], 1, x.dtype))
    return from_channels_first(op, y, channels_last)


def global_pool(
    op: Builder, x: Value, kind: Literal["max", "average"], *, keepdims: bool = False, channels_last: bool = True
) -> Value:
    """The mean or the largest value over all spatial axes, as `kind` says."""
    x = to_channels_first(op, x, channels_last)
    y = op.GlobalMaxPool(x) if kind == "max" else op.GlobalAveragePool(x)
    return from_channels_first(op, y, channels_last) if keepdims else op.Flatten(y)


def adaptive_pool(
    op: Builder, x: Value, kind: Literal["max", "average"], output_size: PerAxis, *, channels_last: bool = True
) -> Value:
    """Output `i` of `m` covers the inputs from `floor(i * n / m)` to `ceil((i + 1) * n / m)`."""
    counts = per_axis(output_size, x.rank - 2)
    axes = range(1, x.rank - 1) if channels_last else range(2, x.rank)
    if sizes := _even_windows([x.dims[axis] for axis in axes], counts):
        return (max_pool if kind == "max" else average_pool)(op, x, sizes, strides=sizes, channels_last=channels_last)
    for axis, count in zip(axes, counts, strict=True):
        size, places = op.size(x, axis), np.arange(count)[:, None]
        starts, ends = places * size / count, ((places + 1) * size + (count - 1)) / count
        members = starts + op.Range(0, op.ReduceMax(ends - starts, keepdims=0), 1)
        windows = op.Gather(x, op.Min(members, ends - 1), axis=axis)
        if kind == "max":
            x = op.ReduceMax(windows, [axis + 1], keepdims=0)
        else:
            shares = (members < ends).astype(x.dtype) / (ends - starts).astype(x.dtype)
            x = op.ReduceSum(windows * shares[(..., *[None] * (x.rank - axis - 1))], [axis + 1], keepdims=0)
    return x


def _even_windows(dims: Sequence[int | str | None], counts: Sequence[int]) -> list[int] | None:
    sizes = [dim // count for dim, count in zip(dims, counts, strict=True) if isinstance(dim, int) and not dim % count]
    return sizes if len(sizes) == len(counts) else None
