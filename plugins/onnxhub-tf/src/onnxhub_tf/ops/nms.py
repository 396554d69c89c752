"""Non-max suppression."""

import math
from collections.abc import Callable

import numpy as np

from onnxhub.ir import Builder, Step, Value
from onnxhub_tf.ops.operands import arange, flat, long, positions, reshape, scalar, size, sizes, summed
from onnxhub_tf.ops.table import converts, rows


def _suppress(op: Builder, boxes: Value, scores: Value, most: Value, overlap: Value, least: Value | None) -> Value:
    """[kept, 3]: the batch, the class and the box."""
    limits = [None if x is None else flat(x).astype(np.float32) for x in (overlap, least)]
    chosen = op.NonMaxSuppression(boxes.astype(np.float32), scores.astype(np.float32), flat(long(most)), *limits)
    return chosen.refine((None, 3))


def _padded(op: Builder, x: Value, most: Value, wanted: bool) -> Value:
    if not wanted:
        return x
    return reshape(op.Pad(x, op.vector(0, long(most) - size(x, 0))), [scalar(long(most))])


@converts("NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppressionV4")
def suppression(
    op: Builder,
    boxes: Value,
    scores: Value,
    most: Value,
    overlap: Value,
    least: Value | None = None,
    *,
    pad_to_max_output_size: bool = False,
) -> list[Value]:
    kept = _suppress(op, boxes[None], scores[None, None], most, overlap, least)[:, 2].astype(np.int32)
    return [_padded(op, kept, most, pad_to_max_output_size), op.Size(kept).astype(np.int32)]


rows(
    {
        "NonMaxSuppression": lambda op, boxes, scores, most, *, iou_threshold: suppression(
            op, boxes, scores, most, op.constant(iou_threshold)
        )
    }
)


def _greedy(
    op: Builder, scores: Value, most: Value, least: Value, damp: Callable[[Value, Value], Value]
) -> list[Value]:
    """Takes the best box again and again. `damp(scores, best)` gives the scores that it leaves the others."""
    index = arange(op, size(scores, 0))

    def turn(_: Value, left: Value) -> Step:
        best = op.ArgMax(left, keepdims=0)
        damped = op.Where(op.Equal(index, best) | (left <= least), -math.inf, damp(left, best))
        return Step([damped], [best, left[best]], condition=op.ReduceMax(damped, keepdims=0) > least)

    _, chosen, values = op.loop(turn, [scores], trips=op.Min(long(most), size(scores, 0)), keeps_shape=True)
    kept = positions(values > least)
    return [op.Gather(chosen, kept).astype(np.int32), op.Gather(values, kept)]


def _overlaps(op: Builder, boxes: Value, best: Value) -> Value:
    low, high = op.Min(boxes[:, :2], boxes[:, 2:]), op.Max(boxes[:, :2], boxes[:, 2:])
    areas = op.ReduceProd(high - low, [1], keepdims=0)
    shared = op.ReduceProd(op.Max(op.Min(high, high[best]) - op.Max(low, low[best]), 0), [1], keepdims=0)
    return op.Where(shared > 0, shared / (areas + areas[best] - shared), 0)


@converts("NonMaxSuppressionV5")
def soft_suppression(
    op: Builder,
    boxes: Value,
    scores: Value,
    most: Value,
    overlap: Value,
    least: Value,
    sigma: Value,
    *,
    pad_to_max_output_size: bool,
) -> list[Value]:
    def damp(left: Value, best: Value) -> Value:
        shares = _overlaps(op, boxes, best)
        softly = left * op.Exp(shares * shares * (-0.5 / sigma))
        return op.Where(sigma > 0, softly, op.Where(shares > overlap, -math.inf, left))

    if sigma.const is not None and sigma.const <= 0:
        kept = suppression(op, boxes, scores, most, overlap, least)[0]
        results = [kept, op.Gather(scores, kept)]
    else:
        results = _greedy(op, scores, most, least, damp)
    return [*(_padded(op, x, most, pad_to_max_output_size) for x in results), op.Size(results[0]).astype(np.int32)]


@converts("NonMaxSuppressionWithOverlaps")
def suppression_with_overlaps(
    op: Builder, table: Value, scores: Value, most: Value, overlap: Value, least: Value
) -> Value:
    return _greedy(op, scores, most, least, lambda left, best: op.Where(table[:, best] > overlap, -math.inf, left))[0]


@converts("CombinedNonMaxSuppression")
def combined_suppression(
    op: Builder,
    boxes: Value,
    scores: Value,
    per_class: Value,
    total: Value,
    overlap: Value,
    least: Value,
    *,
    pad_per_class: bool,
    clip_boxes: bool,
) -> list[Value]:
    # One more box, which is never chosen, keeps every axis that is indexed from being empty.
    boxes, scores = op.Pad(boxes, [0, 0, 0, 0, 0, 1, 0, 0]), op.Pad(scores, [0, 0, 0, 0, 1, 0], -math.inf)
    batch, count, classes = sizes(scores)
    # Each class of each image is a batch of its own, since the classes may have their own boxes.
    boxes = op.Transpose(op.Expand(boxes, op.vector(1, 1, classes, 1)), perm=[0, 2, 1, 3])
    by_class = reshape(op.Transpose(scores, perm=[0, 2, 1]), [batch * classes, 1, count])
    chosen = _suppress(op, reshape(boxes, [batch * classes, count, 4]), by_class, per_class, overlap, least)
    places = chosen[:, 0] * count + chosen[:, 2]
    kept = op.ScatterElements(op.full([batch * classes * count], -math.inf, np.float32), places, flat(by_class)[places])
    width = op.Min(long(total), long(per_class) * classes) if pad_per_class else long(total)
    roomy = op.Pad(reshape(kept, [batch, classes * count]), op.vector(0, 0, 0, width), -math.inf)
    best, order = op.node("TopK", roomy, op.vector(width))
    is_valid = best > -math.inf
    order = order * long(is_valid)
    found = op.GatherND(reshape(boxes, [batch, classes * count, 4]), order[:, :, None], batch_dims=1)
    return [
        op.Where(is_valid[:, :, None], op.Clip(found, 0, 1) if clip_boxes else found, 0),
        op.Where(is_valid, best, 0),
        (order / count).astype(np.float32),
        summed(is_valid.astype(np.int32), [1]),
    ]
