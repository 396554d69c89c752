"""The ops that TFLite has and TensorFlow lacks. `onnxhub_tf.lite` writes them. Kernels come in ONNX's layout."""

import math
from typing import Literal

import numpy as np

from onnxhub import UnsupportedError, nn
from onnxhub.ir import Array, Builder, Step, Value
from onnxhub_tf.ops.operands import fixed_dim, limits, move_axis, reshape, size, sizes
from onnxhub_tf.ops.table import converts

_LEAST_NORM = 1e-6
_MOST_DETECTIONS = 1 << 20
_LEAST_RANGE = 1e-30
"""Stands for the range of a row of zeros, which stays as it is."""

Rounding = Literal["none", "symmetric", "asymmetric"]


@converts("_Refused")
def refused(op: Builder, *inputs: Value, reason: str) -> Value:
    raise UnsupportedError(reason)


@converts("_QuantizeLinear")
def quantize(op: Builder, x: Value, *, scale: Array, zero_point: Array, axis: int) -> Value:
    return op.QuantizeLinear(x, scale, op.constant(zero_point), axis=axis if scale.ndim else None)


@converts("_DequantizeLinear")
def dequantize(op: Builder, x: Value, *, scale: Array, zero_point: Array, axis: int) -> Value:
    if x.raw.is_graph_input():
        op.hint(x, bounds=limits(x.dtype))
    return op.DequantizeLinear(x, op.constant(scale), op.constant(zero_point), axis=axis if scale.ndim else None)


@converts("_ScaledWeights")
def scaled_weights(op: Builder, x: Value, *, scale: Array, zero_point: Array, axis: int) -> Value:
    """For a product of floats. onnxruntime would fuse a DequantizeLinear with it, and round the rows in its own way."""
    shape = [-1, *[1] * (x.rank - axis - 1)] if scale.ndim else []
    steps = x.astype(np.float32)
    if zero_point.any():
        steps = steps - zero_point.reshape(shape).astype(np.float32)
    return steps * scale.reshape(shape)


@converts("_RoundToRange")
def round_to_range(op: Builder, x: Value, *, axes: list[int], asymmetric: bool) -> Value:
    """Rounds to 8 bits that span the items along `axes`, and zero."""
    if not asymmetric:
        reach = op.Max(op.ReduceMax(abs(x), axes), _LEAST_RANGE)
        return op.Round(x * (127 / reach)) * (reach / 127)
    low = op.Min(op.ReduceMin(x, axes), 0)
    high = op.Max(op.ReduceMax(x, axes), 0)
    step = op.Max(high - low, _LEAST_RANGE) / 255
    # Zero lies on a step, so the ends of the range may lie half a step outside.
    last = 255 - op.Ceil(-low / step - 0.5)
    return op.Max(op.Min(op.Round(x / step), last), last - 255) * step


def _rounded_rows(x: Value, rounding: Rounding) -> Value:
    if rounding == "none":
        return x
    return round_to_range(x.op, x, axes=[-1], asymmetric=rounding == "asymmetric")


@converts("_Saturate")
def saturate(op: Builder, x: Value, *, low: float, high: float) -> Value:
    return op.Clip(x, low, high)


@converts("_HardSwish")
def hard_swish(op: Builder, x: Value) -> Value:
    return op.HardSwish(x)


@converts("_PRelu")
def prelu(op: Builder, x: Value, slope: Value) -> Value:
    return op.PRelu(x, slope)


@converts("_L2Normalize")
def l2_normalize(op: Builder, x: Value) -> Value:
    return x / op.Max(op.ReduceL2(x, [-1]), _LEAST_NORM)


@converts("_Dense")
def dense(
    op: Builder,
    x: Value,
    kernel: Value,
    bias: Value | None = None,
    *,
    keep_dims: bool,
    quantised: bool,
    rounding: Rounding,
) -> Value:
    """Runtimes have an integer kernel with a bias for matrices only."""
    width = size(kernel, 0)
    if not keep_dims and (x.rank != 2 or x.dims[1] != width):
        x = reshape(x, [-1, width])
    x = _rounded_rows(x, rounding)
    if x.rank == 2:
        return op.Gemm(x, kernel, bias)
    if bias is None:
        return x @ kernel
    if quantised:
        return reshape(op.Gemm(reshape(x, [-1, width]), kernel, bias), [*sizes(x)[:-1], size(kernel, 1)])
    return x @ kernel + bias


def _in_tensorflow_order(op: Builder, kernel: Value) -> Value:
    """`nn` turns it back, and the two Transposes cancel."""
    return op.Transpose(kernel, perm=[*range(2, kernel.rank), 1, 0])


@converts("_Convolution")
def convolution(
    op: Builder,
    x: Value,
    kernel: Value,
    bias: Value | None = None,
    *,
    padding: nn.Padding,
    strides: list[int],
    dilations: list[int],
) -> Value:
    kernel = _in_tensorflow_order(op, kernel)
    return nn.convolution(op, x, kernel, bias, padding=padding, strides=strides, dilations=dilations)


@converts("_TransposedConvolution")
def transposed_convolution(
    op: Builder,
    x: Value,
    shape: Value,
    kernel: Value,
    bias: Value | None = None,
    *,
    padding: nn.Padding,
    strides: list[int],
    dilations: list[int],
) -> Value:
    kernel = _in_tensorflow_order(op, kernel)
    return nn.transposed_convolution(
        op, x, kernel, bias, padding=padding, strides=strides, dilations=dilations, output_size=shape[1:-1]
    )


@converts("_FusedRecurrence")
def fused_recurrence(
    op: Builder,
    x: Value,
    *state: Value,
    kind: Literal["LSTM", "RNN"],
    kernel: Array,
    recurrent_kernel: Array,
    bias: Array,
    activation: str,
    time_major: bool,
    backwards: bool,
    rounding: Rounding,
    cell_clip: float = 0.0,
    projection_clip: float = 0.0,
    peepholes: Array | None = None,
    projection: Array | None = None,
    projection_bias: Array | None = None,
    hidden_scales: Array | None = None,
    hidden_zero_points: Array | None = None,
) -> Value:
    """ONNX's LSTM cannot clip its cell state. That grows by at most 1 a step, so a short sequence never needs it."""
    if not state:
        op.notice("each call starts the fused recurrent ops from zero, as the interpreter does after a reset")
    if time_major:
        x = move_axis(x, 0, 1)
    steps = x.dims[1]
    is_bounded = activation == "Tanh" and not state and isinstance(steps, int) and steps <= cell_clip
    is_plain = peepholes is None and projection is None and hidden_scales is None and rounding == "none"
    if is_plain and (cell_clip <= 0 or is_bounded):
        cell = nn.Cell(kind, kernel, recurrent_kernel, bias, activation=nn.Activation(activation))
        y = nn.recurrent(op, cell, x, state or None, backwards=backwards).sequence
        return move_axis(y, 1, 0) if time_major else y

    def gates(hidden: Value, item: Value) -> Value:
        return item + _rounded_rows(hidden, rounding) @ recurrent_kernel

    def rnn_turn(hidden: Value, item: Value) -> Step:
        hidden = op.node(activation, gates(hidden, item))[0]
        return Step([hidden], [hidden])

    def lstm_turn(hidden: Value, memory: Value, item: Value) -> Step:
        enter, forget, candidate, leave = op.node("Split", gates(hidden, item), axis=1, num_outputs=4)
        if peepholes is not None:
            enter = enter + memory * peepholes[0]
            forget = forget + memory * peepholes[1]
        memory = op.Sigmoid(forget) * memory + op.Sigmoid(enter) * op.node(activation, candidate)[0]
        memory = _clipped(memory, cell_clip)
        if peepholes is not None:
            leave = leave + memory * peepholes[2]
        hidden = op.Sigmoid(leave) * op.node(activation, memory)[0]
        if projection is not None:
            hidden = _clipped(op.Gemm(_rounded_rows(hidden, rounding), projection, projection_bias), projection_clip)
        if hidden_scales is not None:
            scales, zero_points = op.constant(hidden_scales), op.constant(hidden_zero_points)
            stored = op.QuantizeLinear(hidden, scales[0], zero_points[0])
            hidden = (stored.astype(np.float32) - zero_points[1].astype(np.float32)) * scales[1]
        return Step([hidden, memory], [hidden])

    widths = [len(recurrent_kernel), len(bias) // 4] if kind == "LSTM" else [len(bias)]
    start = state or [op.full([size(x, 0), width], 0, x.dtype) for width in widths]
    order = slice(None, None, -1 if backwards else 1)
    weights = op.constant(kernel), op.constant(bias)
    items = dense(op, move_axis(x, 0, 1), *weights, keep_dims=True, quantised=True, rounding=rounding)
    y = op.scan(lstm_turn if kind == "LSTM" else rnn_turn, start, [items[order]])[-1][order]
    return y if time_major else move_axis(y, 0, 1)


def _clipped(x: Value, limit: float) -> Value:
    if limit <= 0:
        return x
    return x.op.Clip(x, -limit, limit)


@converts("_DetectionPostProcess")
def detection_post_process(
    op: Builder,
    encodings: Value,
    scores: Value,
    anchors: Value,
    *,
    scales: list[float],
    classes: int,
    most: int,
    classes_per_box: int,
    boxes_per_class: int,
    by_class: bool,
    least_score: float,
    overlap: float,
) -> list[Value]:
    """Gives the boxes, their classes, their scores and their count, for one image. Unused rows are zero."""
    columns = fixed_dim(scores, 2, "number of classes")
    rows = most * classes_per_box
    if not (1 <= classes <= columns and classes_per_box >= 1 and 0 < rows <= _MOST_DETECTIONS):
        raise UnsupportedError(f"{most} boxes with {classes_per_box} of {classes} classes do not fit {columns} scores")
    scores = op.Squeeze(scores, [0])[:, columns - classes :]  # without the background
    shifts = op.Squeeze(encodings, [0])[:, :4] / np.array(scales, np.float32)
    centres = shifts[:, :2] * anchors[:, 2:] + anchors[:, :2]
    halves = op.Exp(shifts[:, 2:]) * anchors[:, 2:] * 0.5
    boxes = op.Concat(centres - halves, centres + halves, axis=1)
    # TFLite keeps a score that equals the threshold, and ONNX does not.
    threshold = np.nextafter(np.array([least_score], np.float32), np.float32(-math.inf))

    def suppress(scores_by_class: Value, limit: int) -> Value:
        chosen = op.NonMaxSuppression(boxes[None], scores_by_class[None], [limit], [overlap], threshold)
        return chosen.refine((None, 3))

    if by_class:
        chosen = suppress(move_axis(scores, 0, 1), boxes_per_class)
        candidates = op.Gather(op.Reshape(scores, [-1]), chosen[:, 2] * classes + chosen[:, 1])
        count = op.Min(op.Shape(candidates), [most])
        best, order = op.node("TopK", candidates, count)
        labels, kept = op.Gather(chosen[:, 1], order), op.Gather(chosen[:, 2], order)
    else:
        found = min(classes_per_box, classes)
        top_scores, top_classes = op.node("TopK", scores, [found])
        kept = suppress(top_scores[:, 0][None], most)[:, 2]
        count = op.Shape(kept)
        best, labels = (op.Gather(x, kept) for x in (top_scores, top_classes))
        kept = op.Tile(kept[:, None], [1, found])
        if found < classes_per_box:  # each box keeps its rows, of which the last are unused
            unused = [0, 0, 0, classes_per_box - found]
            best, labels, kept = op.Pad(best, unused), op.Pad(labels, unused), op.Pad(kept + 1, unused) - 1
            boxes = op.Pad(boxes, [0, 0, 1, 0])
        best, labels, kept = (op.Reshape(x, [-1]) for x in (best, labels, kept))

    def padded(x: Value, *inner: int) -> Value:
        filler = op.full([rows, *inner], 0, np.float32)
        return op.Reshape(op.Concat(x.astype(np.float32), filler, axis=0)[:rows], [1, rows, *inner])

    return [padded(op.Gather(boxes, kept), 4), padded(labels), padded(best), count.astype(np.float32)]
