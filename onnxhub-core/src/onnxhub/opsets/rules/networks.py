"""Normalisations, dense layers, convolutions, pooling and sampling."""

from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value
from onnxhub.ir.schemas import Attributes
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import ALWAYS, Result, decomposition, lowering


def _standardised(op: Lowerer, x: Value, axes: list[int], epsilon: float) -> list[Value]:
    """The result, the mean and the inverse deviation, computed in float32 at least."""
    wide = x if x.dtype.itemsize >= 4 else x.astype(np.float32)
    mean = op.ReduceMean(wide, axes)
    centred = wide - mean
    deviation = op.Sqrt(op.ReduceMean(centred * centred, axes) + epsilon)
    result = (centred / deviation).astype(x.dtype)
    return [result, mean.astype(np.float32), op.Reciprocal(deviation).astype(np.float32)]


def on_axis(op: Lowerer, vector: Value, axis: int, rank: int) -> Value:
    """A vector shaped to broadcast along one axis of a tensor of this rank. A scalar stays as it is."""
    if vector.rank != 1 or not rank:
        return vector
    later_axes = rank - 1 - axis % rank
    return op.Reshape(vector, [-1, *[1] * later_axes])


def with_unit_height(attributes: Attributes) -> dict[str, Any]:
    """The attributes of a window over a sequence, for the same sequence as an image of height 1."""
    widened = dict(attributes)
    for name, idle in (("kernel_shape", 1), ("strides", 1), ("dilations", 1), ("output_padding", 0)):
        if name in attributes:
            widened[name] = (idle, *attributes[name])
    if "pads" in attributes:
        before, after = attributes["pads"]
        widened["pads"] = (0, before, 0, after)
    return widened


@decomposition("LayerNormalization", below=17)
def layer_norm(
    op: Lowerer,
    x: Value,
    scale: Value,
    bias: Value | None = None,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Value]:
    y, *statistics = _standardised(op, x, list(range(axis % x.rank, x.rank)), epsilon)
    y = y * scale
    if bias is not None:
        y = y + bias
    return [y, *statistics]


@decomposition("GroupNormalization", below=21)
def group_norm(
    op: Lowerer, x: Value, scale: Value, bias: Value, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Value:
    groups = op.Reshape(x, [0, num_groups, -1])
    y = op.Reshape(_standardised(op, groups, [2], epsilon)[0], op.Shape(x))
    return y * on_axis(op, scale, 1, x.rank) + on_axis(op, bias, 1, x.rank)


@decomposition("InstanceNormalization")
def instance_norm(op: Lowerer, x: Value, scale: Value, bias: Value, epsilon: float = 1e-5) -> Value:
    y, *_ = _standardised(op, x, list(range(2, x.rank)), epsilon)
    return y * on_axis(op, scale, 1, x.rank) + on_axis(op, bias, 1, x.rank)


@decomposition("BatchNormalization", below=7)
def batch_norm(
    op: Lowerer, x: Value, *statistics: Value, epsilon: float = 1e-5, momentum: float = 0.9, training_mode: int = 0
) -> Result:
    if training_mode:
        return None
    scale, bias, mean, variance = (on_axis(op, vector.astype(x.dtype), 1, x.rank) for vector in statistics)
    return (x - mean) * (scale / op.Sqrt(variance + epsilon)) + bias


@decomposition("Gemm", below=11)
def gemm(op: Lowerer, a: Value, b: Value, c: Value | None = None, **attributes: float) -> Result:
    if c is not None and op.plan.opset >= 7 and op.runs("Gemm", a.dtype):
        return None
    if attributes.get("transA"):
        a = op.Transpose(a)
    if attributes.get("transB"):
        b = op.Transpose(b)
    product = a @ b * attributes.get("alpha", 1.0)
    if c is None:
        return product
    return product + c * attributes.get("beta", 1.0)


@lowering("ConvTranspose", below=10)
def transposed_convolution(op: Lowerer, x: Value, w: Value, bias: Value | None = None, **attributes: Any) -> Result:
    """The runtimes of the time take images only."""
    if x.rank == 4:
        return None
    if x.rank != 3 or "output_shape" in attributes:
        raise UnsupportedError("ConvTranspose of a volume is not available")
    image = op.ConvTranspose(x[:, :, None], w[:, :, None], bias, **with_unit_height(attributes))
    return op.Squeeze(image, [2])


@lowering("MaxPool", "AveragePool", "LpPool", below=19)
def pool(op: Lowerer, x: Value, **attributes: Any) -> Result:
    if set(attributes.get("dilations", (1,))) == {1}:
        attributes.pop("dilations", None)
    if op.plan.opset < 10 and op.name != "LpPool" and attributes.get("ceil_mode"):
        attributes = _with_ceiling_as_pads(op, x, attributes)
    if op.plan.opset < 7 and attributes.pop("count_include_pad", 0):
        pads = attributes.pop("pads", ())
        half = len(pads) // 2
        if any(pads):
            x = op.Pad(x, [0, 0, *pads[:half], 0, 0, *pads[half:]])
    return op.old(op.name, x, **attributes)


def _with_ceiling_as_pads(op: Lowerer, x: Value, attributes: dict[str, Any]) -> dict[str, Any]:
    """Pads the ends until the last window fits. Where that would not give the same, it is left to be refused."""
    windows = attributes["kernel_shape"]
    pads = list(attributes.get("pads", [0] * 2 * len(windows)))
    strides = attributes.get("strides", [1] * len(windows))
    counts_pads = attributes.get("count_include_pad")
    if "dilations" in attributes or attributes.get("auto_pad", "NOTSET") != "NOTSET" or (counts_pads and any(pads)):
        return attributes
    for axis, (size, window, stride) in enumerate(zip(x.dims[2:], windows, strides, strict=True)):
        end = len(windows) + axis
        pads[end] += -(size + pads[axis] + pads[end] - window) % stride if isinstance(size, int) else stride - 1
        if pads[end] >= window:
            return attributes
    kept = {name: value for name, value in attributes.items() if name not in ("ceil_mode", "count_include_pad")}
    return kept | {"pads": pads}


@decomposition("GlobalAveragePool", "GlobalMaxPool")
def global_pool(op: Lowerer, x: Value) -> Value:
    axes = list(range(2, x.rank))
    if op.name == "GlobalMaxPool":
        return op.ReduceMax(x, axes)
    return op.ReduceMean(x, axes)


@lowering("GridSample", below=20)
def grid_sample(op: Lowerer, x: Value, grid: Value, mode: str = "linear", **attributes: Any) -> Result:
    if x.rank != 4:
        raise UnsupportedError("GridSample of a volume is not available")
    old_names = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}
    return op.old("GridSample", x, grid, mode=old_names[mode], **attributes)


@lowering("RoiAlign", below=16)
def roi_align(
    op: Lowerer, *inputs: Value, coordinate_transformation_mode: str = "half_pixel", **attributes: Any
) -> Result:
    if coordinate_transformation_mode == "half_pixel":
        raise UnsupportedError("RoiAlign with half-pixel boxes is not available")
    return op.old("RoiAlign", *inputs, **attributes)


@lowering("LSTM", "GRU", "RNN", below=ALWAYS)
def batch_first_recurrence(op: Lowerer, x: Value, *others: Value | None, layout: int = 0, **attributes: Any) -> Result:
    """Runtimes take the steps first, whatever the standard allows."""
    if not layout:
        return None

    def swapped(value: Value) -> Value:
        return op.Transpose(value, perm=[1, 0, 2])

    inputs = [x, *others]
    for place in (0, 5, 6):  # the sequence and the initial states
        if place < len(inputs) and (given := inputs[place]) is not None:
            inputs[place] = swapped(given)
    sequence, *states = op.node(op.name, *inputs, outputs=len(op.results), **attributes)
    return [op.Transpose(sequence, perm=[2, 0, 1, 3]), *map(swapped, states)]
