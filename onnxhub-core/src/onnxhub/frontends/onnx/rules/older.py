"""Raising rules: the forms that ops had before opset 21. Most are attributes that have become inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.frontends.onnx.graph import Node
from onnxhub.frontends.onnx.rules import control
from onnxhub.frontends.onnx.table import Result, raising
from onnxhub.ir import Builder, Step, Value
from onnxhub.ir.types import FLOAT32, INT64
from onnxhub.opsets.rules.reductions import REDUCTIONS

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def _integers(given: Sequence[int] | None) -> Any:
    return None if given is None else np.array(given, INT64)


@raising("ReduceSum", below=13)
@raising(*(name for name in REDUCTIONS if name != "ReduceSum"), below=18)
def reduce(op: Builder, node: Node, x: Value, axes: Sequence[int] = (), keepdims: int = 1) -> Result:
    return op.node(node.op_type, x, _integers(axes or None), keepdims=keepdims)


@raising("Squeeze", "Unsqueeze", below=13)
def squeeze(op: Builder, node: Node, x: Value, axes: Sequence[int] = ()) -> Result:
    return op.node(node.op_type, x, _integers(axes or None))


@raising("Split", below=13)
def split_by_attribute(op: Builder, node: Node, x: Value, axis: int = 0, split: Sequence[int] = ()) -> Result:
    return equal_split(op, node, x, op.constant(split, INT64) if split else None, axis=axis)


@raising("Split", below=18)
def equal_split(op: Builder, node: Node, x: Value, sizes: Value | None = None, axis: int = 0) -> Result:
    count = len(node.outputs)
    return op.node("Split", x, sizes, axis=axis, num_outputs=count if sizes is None else None, outputs=count)


@raising("Slice", below=10)
def slice_(
    op: Builder, node: Node, x: Value, starts: Sequence[int], ends: Sequence[int], axes: Sequence[int] | None = None
) -> Value:
    return op.Slice(x, _integers(starts), _integers(ends), _integers(axes))


@raising("Pad", below=11)
def pad(op: Builder, node: Node, x: Value, pads: Sequence[int], mode: str = "constant", value: float = 0) -> Value:
    return op.Pad(x, _integers(pads), value if mode == "constant" and value else None, mode=mode)


@raising("Clip", below=11)
def clip(op: Builder, node: Node, x: Value, min: float = -_LARGEST_FLOAT32, max: float = _LARGEST_FLOAT32) -> Value:
    return op.Clip(x, min, max)


@raising("TopK", below=10)
def top_k(op: Builder, node: Node, x: Value, k: int, axis: int = -1) -> Result:
    return op.node("TopK", x, [k], axis=axis)


@raising("Scatter", below=11)
def scatter(op: Builder, node: Node, x: Value, indices: Value, updates: Value, axis: int = 0) -> Value:
    return op.ScatterElements(x, indices, updates, axis=axis)


@raising("Softmax", "LogSoftmax", "Hardmax", below=13)
def softmax(op: Builder, node: Node, x: Value, axis: int = 1) -> Result:
    return over_later_axes(op, node.op_type, x, axis)


def over_later_axes(op: Builder, name: str, x: Value, axis: int) -> Value:
    """A softmax or its like took all axes from `axis` on as one."""
    if axis == -1 or (x.shape is not None and set(x.shape[axis:][1:]) <= {1}):
        return op.node(name, x, axis=axis)[0]
    (flat,) = op.node(name, op.Flatten(x, axis=axis), axis=1)
    return op.Reshape(flat, op.Shape(x)).refine(x.shape)


@raising("Upsample", below=9)
def upsample_by_attribute(op: Builder, node: Node, x: Value, scales: Sequence[float], mode: str = "nearest") -> Value:
    return upsample(op, node, x, op.constant(scales, FLOAT32), mode)


@raising("Upsample", below=10)
def upsample(op: Builder, node: Node, x: Value, scales: Value, mode: str = "nearest") -> Value:
    if mode == "nearest":
        return _resized(op, x, scales, mode=mode, nearest_mode="floor")
    return _resized(op, x, scales, mode="linear" if mode == "bilinear" else mode)


@raising("Resize", below=11)
def resize(op: Builder, node: Node, x: Value, scales: Value, mode: str = "nearest") -> Value:
    """The nearest pixel was the one before where an axis grows, and the one after where it shrinks."""
    if mode != "nearest":
        return _resized(op, x, scales, mode=mode)
    smaller = _resized(op, x, op.Min(scales, 1), mode=mode, nearest_mode="ceil")
    return _resized(op, smaller, op.Max(scales, 1), mode=mode, nearest_mode="floor")


def _resized(op: Builder, x: Value, scales: Value, **attributes: str) -> Value:
    if scales.const is not None and (scales.const == 1).all():
        return x
    return op.Resize(x, None, scales, coordinate_transformation_mode="asymmetric", **attributes)


@raising("Resize", below=13)
def resize_for_tensorflow(op: Builder, node: Node, *inputs: Value | None, **attributes: Any) -> Result:
    """One way of sampling was dropped, since another gives the same pixels."""
    if attributes.get("coordinate_transformation_mode") != "tf_half_pixel_for_nn":
        return None
    if attributes.get("mode", "nearest") != "nearest" or attributes.get("nearest_mode") != "floor":
        raise UnsupportedError("Resize with tf_half_pixel_for_nn converts only with the nearest pixel, rounded down")
    attributes |= {"coordinate_transformation_mode": "half_pixel", "nearest_mode": "round_prefer_ceil"}
    return op.Resize(*(None if x is None or x.shape == (0,) else x for x in inputs), **attributes)


@raising("RoiAlign", below=16)
def roi_align(op: Builder, node: Node, *inputs: Value, **attributes: Any) -> Value:
    return op.RoiAlign(*inputs, coordinate_transformation_mode="output_half_pixel", **attributes)


@raising("GridSample", below=20)
def grid_sample(op: Builder, node: Node, x: Value, grid: Value, mode: str = "bilinear", **attributes: Any) -> Value:
    return op.GridSample(x, grid, mode=mode.removeprefix("bi"), **attributes)


@raising("DFT", below=20)
def dft(op: Builder, node: Node, x: Value, length: Value | None = None, axis: int = 1, **attributes: int) -> Value:
    return op.DFT(x, length, axis, **attributes)


@raising("GroupNormalization", below=21)
def group_norm(
    op: Builder, node: Node, x: Value, scale: Value, bias: Value, num_groups: int, epsilon: float = 1e-5
) -> Value:
    """It had a scale and a bias for each group, and now has them for each channel."""
    grid = op.vector(num_groups, op.size(x, 1) / num_groups)
    scale, bias = (op.Reshape(op.Expand(vector[:, None], grid), [-1]) for vector in (scale, bias))
    return op.GroupNormalization(x, scale, bias, num_groups=num_groups, epsilon=epsilon)


@raising("BatchNormalization", below=14)
def batch_norm(
    op: Builder, node: Node, x: Value, *statistics: Value, epsilon: float = 1e-5, momentum: float = 0, spatial: int = 1
) -> Value:
    """Further outputs meant training. Without `spatial`, the statistics were for each pixel too."""
    if len(node.outputs) > 1:
        raise UnsupportedError("BatchNormalization is in training mode: export the model for inference")
    if spatial:
        return op.BatchNormalization(x, *statistics, epsilon=epsilon)
    scale, bias, mean, variance = statistics
    return (x - mean) * (scale / op.Sqrt(variance + epsilon)) + bias


@raising("Dropout", below=12)
def dropout(op: Builder, node: Node, x: Value, ratio: float = 0.5) -> Value:
    """It had no switch for training, and what its mask holds outside of that was left open."""
    return x


@raising("Scan", below=9)
def scan_with_batch_axis(
    op: Builder,
    node: Node,
    lengths: Value | None,
    *inputs: Value,
    body: Any,
    num_scan_inputs: int,
    directions: Sequence[int] = (),
) -> Result:
    """Every input had a batch axis in front."""
    if lengths is not None:
        raise UnsupportedError("Scan of opset 8 with sequence lengths cannot be converted: export at a later opset")
    if directions and len(directions) != num_scan_inputs:
        raise ValueError(f"it has {len(directions)} directions for {num_scan_inputs} sequences")

    def one_row(*row: Value) -> Step:
        results = control.scan(
            op, node, *row, body=body, num_scan_inputs=num_scan_inputs, scan_input_directions=directions
        )
        return Step(scanned=results)

    return op.scan(one_row, [], inputs)
