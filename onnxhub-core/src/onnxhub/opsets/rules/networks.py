"""Normalisations, dense layers, pooling and quantised weights."""

from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.table import lowering


def _standardised(op: Lowerer, x: Value, axes: list[int], epsilon: float) -> list[Value]:
    """The result, the mean and the inverse deviation, computed in float32 at least."""
    wide = x if x.dtype.itemsize >= 4 else x.astype(np.float32)
    mean = op.ReduceMean(wide, axes)
    deviation = op.Sqrt(op.ReduceMean((wide - mean) * (wide - mean), axes) + epsilon)
    return [
        ((wide - mean) / deviation).astype(x.dtype),
        mean.astype(np.float32),
        op.Reciprocal(deviation).astype(np.float32),
    ]


def _on_axis(op: Lowerer, vector: Value, axis: int, rank: int) -> Value:
    return op.Reshape(vector, [-1, *[1] * (rank - 1 - axis % rank)]) if vector.rank == 1 and rank else vector


@lowering("LayerNormalization", below=17, stands_in=True)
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
    return [y * scale if bias is None else y * scale + bias, *statistics]


@lowering("GroupNormalization", below=21, stands_in=True)
def group_norm(
    op: Lowerer, x: Value, scale: Value, bias: Value, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Value:
    y = op.Reshape(_standardised(op, op.Reshape(x, [0, num_groups, -1]), [2], epsilon)[0], op.Shape(x))
    return y * _on_axis(op, scale, 1, x.rank) + _on_axis(op, bias, 1, x.rank)


@lowering("InstanceNormalization", below=0, stands_in=True)
def instance_norm(op: Lowerer, x: Value, scale: Value, bias: Value, epsilon: float = 1e-5) -> Value:
    return _standardised(op, x, list(range(2, x.rank)), epsilon)[0] * _on_axis(op, scale, 1, x.rank) + _on_axis(
        op, bias, 1, x.rank
    )


@lowering("BatchNormalization", below=7, stands_in=True)
def batch_norm(
    op: Lowerer, x: Value, *statistics: Value, epsilon: float = 1e-5, momentum: float = 0.9, training_mode: int = 0
) -> Any:
    if training_mode:
        return NotImplemented
    scale, bias, mean, variance = (_on_axis(op, vector.astype(x.dtype), 1, x.rank) for vector in statistics)
    return (x - mean) * (scale / op.Sqrt(variance + epsilon)) + bias


@lowering("Gemm", below=11, stands_in=True)
def gemm(
    op: Lowerer, a: Value, b: Value, c: Value | None = None, alpha: float = 1.0, beta: float = 1.0, **flips: int
) -> Any:
    if c is not None and op.plan.opset >= 7 and op.runs("Gemm", a.dtype):
        return NotImplemented
    product = (op.Transpose(a) if flips.get("transA") else a) @ (op.Transpose(b) if flips.get("transB") else b) * alpha
    return product if c is None else product + c * beta


@lowering("ConvTranspose", below=10)
def transposed_convolution(op: Lowerer, x: Value, w: Value, bias: Value | None = None, **attributes: Any) -> Any:
    """The runtimes of the time take images only."""
    if x.rank == 4:
        return NotImplemented
    if x.rank != 3 or "output_shape" in attributes:
        raise UnsupportedError("ConvTranspose of a volume is not available")
    for name, idle in (("kernel_shape", 1), ("strides", 1), ("dilations", 1), ("output_padding", 0)):
        attributes |= {name: (idle, *attributes[name])} if name in attributes else {}
    attributes |= {"pads": (0, attributes["pads"][0], 0, attributes["pads"][1])} if "pads" in attributes else {}
    return op.Squeeze(op.ConvTranspose(x[:, :, None], w[:, :, None], bias, **attributes), [2])


@lowering("MaxPool", "AveragePool", "LpPool", below=19)
def pool(op: Lowerer, x: Value, **attributes: Any) -> Any:
    if set(attributes.get("dilations", (1,))) == {1}:
        attributes.pop("dilations", None)
    if op.plan.opset < 7 and attributes.pop("count_include_pad", 0) and any(pads := attributes.pop("pads", ())):
        x = op.Pad(x, [0, 0, *pads[: len(pads) // 2], 0, 0, *pads[len(pads) // 2 :]])
    return op.old(op.name, x, **attributes)


@lowering("GlobalAveragePool", "GlobalMaxPool", below=0, stands_in=True)
def global_pool(op: Lowerer, x: Value) -> Value:
    return op.node("ReduceMax" if op.name == "GlobalMaxPool" else "ReduceMean", x, list(range(2, x.rank)))[0]


@lowering("DequantizeLinear", below=19)
def dequantize(
    op: Lowerer, x: Value, scale: Value, zero: Value | None = None, axis: int = 1, block_size: int = 0
) -> Any:
    if block_size or (scale.dtype == np.float32 and op.plan.opset >= 13):
        return NotImplemented
    real = x.astype(scale.dtype)
    return (real if zero is None else real - _on_axis(op, zero.astype(scale.dtype), axis, x.rank)) * _on_axis(
        op, scale, axis, x.rank
    )


@lowering("QuantizeLinear", below=19)
def quantize(op: Lowerer, x: Value, scale: Value, zero: Value | None = None, axis: int = 1, **others: int) -> Any:
    dtype = op.results[0].dtype
    if (
        others.get("block_size")
        or dtype.kind not in "iu"
        or (x.dtype == np.float32 and dtype.itemsize == 1 and op.plan.opset >= 13)
    ):
        return NotImplemented
    steps = op.Round(x.astype(scale.dtype) / _on_axis(op, scale, axis, x.rank))
    steps = steps if zero is None else steps + _on_axis(op, zero.astype(scale.dtype), axis, x.rank)
    return op.Clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


@lowering("GridSample", below=20)
def grid_sample(op: Lowerer, x: Value, grid: Value, mode: str = "linear", **attributes: Any) -> Any:
    if x.rank != 4:
        raise UnsupportedError("GridSample of a volume is not available")
    return op.old("GridSample", x, grid, mode=mode if mode == "nearest" else f"bi{mode}", **attributes)


@lowering("RoiAlign", below=16)
def roi_align(
    op: Lowerer, *inputs: Value, coordinate_transformation_mode: str = "half_pixel", **attributes: Any
) -> Any:
    if coordinate_transformation_mode == "half_pixel":
        raise UnsupportedError("RoiAlign with half-pixel boxes is not available")
    return op.old("RoiAlign", *inputs, **attributes)
