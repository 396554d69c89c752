"""Random ops. They follow the same distributions as TensorFlow's, but draw other numbers, whatever the seed."""

import math
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub.maths import erfc, normal_quantile
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.operands import any_of, long, size, trailing
from onnxhub_tf.ops.table import Function, converts


def draws(*names: str) -> Callable[[Function], Function]:
    """Seeds, keys and generators are gone from the inputs by now: see `graph.program`."""
    return converts(*names, note="random", is_random=lambda attrs: True)


def _like(op: Builder, shape: Value, dtype: Any) -> Value:
    return op.full(long(shape), 0, np.float64 if dtype == np.float64 else np.float32)


def _stream(op: Builder) -> int:
    """A number of its own for a random op in a loop or branch, and 0 for any other."""
    return int(op.operator.attributes.get("stream", 0)) if op.operator else 0


def chances(op: Builder, shape: Value) -> Value:
    """Uniform draws in float64. onnxruntime seeds an op by its place in its own block, so ops in two blocks may draw
    the same numbers. Each of those takes other digits of them."""
    drawn = op.RandomUniformLike(_like(op, shape, np.float64))
    return op.Mod(drawn * (10_007 + 2 * _stream(op)), 1.0, fmod=1) if _stream(op) else drawn


@draws("RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2", "StatefulUniform")
def uniform(op: Builder, shape: Value, *, dtype: DType) -> Value:
    if not _stream(op) and dtype.itemsize > 2:
        return op.RandomUniformLike(_like(op, shape, dtype))
    # Rounding down first keeps the cast from giving 1.
    steps: float = 2.0 ** ml_dtypes.finfo(dtype).nmant  # type: ignore[no-untyped-call]
    return (op.Floor(chances(op, shape) * steps) / steps).astype(dtype)


@draws("RandomStandardNormal", "StatelessRandomNormal", "StatelessRandomNormalV2", "StatefulStandardNormalV2")
def normal(op: Builder, shape: Value, *, dtype: DType) -> Value:
    if not _stream(op):
        return op.RandomNormalLike(_like(op, shape, dtype)).astype(dtype)
    return (op.Sqrt(op.Log(1 - chances(op, shape)) * -2) * op.Sin(chances(op, shape) * math.tau)).astype(dtype)


@draws("RandomUniformInt", "StatelessRandomUniformInt", "StatelessRandomUniformIntV2", "StatefulUniformInt")
def uniform_integers(op: Builder, shape: Value, low: Value, high: Value) -> Value:
    span = long(high) - long(low)
    steps = long(chances(op, shape) * span.astype(np.float64))
    return (long(low) + op.Min(steps, span - 1)).astype(low.dtype)


@draws("StatelessRandomUniformFullInt", "StatelessRandomUniformFullIntV2", "StatefulUniformFullInt")
def random_bits(op: Builder, shape: Value, *, dtype: DType) -> Value:
    high, low = (long(chances(op, shape) * 2.0**32) for _ in range(2))
    return (high * 2**32 + low).astype(dtype)


def _truncated(op: Builder, shape: Value, low: Value, high: Value) -> Value:
    """By inverting the normal distribution, on the side where its tail is exact."""
    side = op.Where(low + high > 0, -1.0, op.constant(1.0))
    first, last = (erfc(op, end * side / -math.sqrt(2)) / 2 for end in (low, high))
    return normal_quantile(op, first + (last - first) * chances(op, shape)) * side


@draws("TruncatedNormal", "StatelessTruncatedNormal", "StatelessTruncatedNormalV2", "StatefulTruncatedNormal")
def truncated_normal(op: Builder, shape: Value, *, dtype: DType) -> Value:
    mass = math.erf(math.sqrt(2))
    return normal_quantile(op, chances(op, shape) * mass + (1 - mass) / 2).astype(dtype)


@draws("StatelessParameterizedTruncatedNormal")
def bounded_normal(op: Builder, shape: Value, mean: Value, spread: Value, low: Value, high: Value) -> Value:
    ends = (((end - mean) / spread).astype(np.float64) for end in (low, high))
    return _truncated(op, shape, *ends).astype(mean.dtype) * spread + mean


@draws("ParameterizedTruncatedNormal")
def bounded_normal_by_row(op: Builder, shape: Value, *parameters: Value) -> Value:
    return bounded_normal(op, shape, *(trailing(x, _like(op, shape, None).rank) for x in parameters))


@draws("Multinomial", "StatelessMultinomial")
def multinomial(op: Builder, logits: Value, count: Value, *, output_dtype: DType) -> Value:
    totals = op.CumSum(op.Softmax(logits.astype(np.float64), axis=-1), 1)
    points = chances(op, op.vector(size(logits, 0), count, 1)) * totals[:, None, -1:]
    return op.ArgMax((totals[:, None, :] > points).astype(np.int32), axis=2, keepdims=0).astype(output_dtype)


@draws("RandomShuffle", "StatelessShuffle")
def shuffle(op: Builder, x: Value) -> Value:
    if not x.rank:
        return x
    count = op.vector(size(x, 0))
    return op.Gather(x, op.node("TopK", chances(op, count), count)[1])


@draws("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2", "StatelessSampleDistortedBoundingBox")
def distorted_box(
    op: Builder,
    shape: Value,
    boxes: Value,
    covered: Value | None = None,
    *,
    aspect_ratio_range: list[float],
    area_range: list[float],
    max_attempts: int,
    use_image_if_no_bounding_boxes: bool,
    min_object_covered: float = 0,
) -> list[Value]:
    """Makes all attempts at once, and takes the first that fits, or else the whole image."""
    chance = uniform(op, op.vector(4, max_attempts), dtype=np.dtype(np.float32))
    sides = shape[:2].astype(np.float32)
    ratio = chance[0] * (aspect_ratio_range[1] - aspect_ratio_range[0]) + aspect_ratio_range[0]
    smallest, greatest = (sides[0] * sides[1] * share for share in area_range)
    tallest = op.Min(op.Round(op.Sqrt(greatest / ratio)), op.Floor((sides[1] + 0.499) / ratio), sides[0])
    height = op.Min(op.Round(op.Sqrt(smallest / ratio)), tallest)
    height = height + op.Floor(chance[1] * (tallest - height + 1))
    height = height + (height * op.Round(height * ratio) < smallest).astype(np.float32)
    height = height - (height * op.Round(height * ratio) > greatest).astype(np.float32)
    extent = op.Concat(height[:, None], op.Round(height * ratio)[:, None], axis=1)
    corner = op.Floor(op.Transpose(chance[2:], perm=[1, 0]) * (sides - extent))

    objects = op.Reshape(boxes, [-1, 2, 2])
    if use_image_if_no_bounding_boxes:
        objects = op.Concat(objects, np.array([[[0, 0], [1, 1]]], np.float32), axis=0)[: op.Max(op.size(objects, 0), 1)]
    low, high = (op.Floor(objects[:, end] * sides) for end in (0, 1))
    shared = op.Max(op.Min((corner + extent)[:, None], high) - op.Max(corner[:, None], low), 0)
    inside, whole, area = (op.ReduceProd(x, [-1], keepdims=0) for x in (shared, high - low, extent))
    covers = any_of((whole >= 1) & (inside / whole >= (min_object_covered if covered is None else covered)), [1])
    fits = covers & (area >= smallest) & (area <= greatest) & ~any_of((extent > sides) | (extent < 1), [1])
    first = op.ArgMax(fits.astype(np.int32), keepdims=0)
    corner, extent = op.Where(any_of(fits), corner[first], 0), op.Where(any_of(fits), extent[first], sides)
    box = op.Concat(corner / sides, (corner + extent) / sides, axis=0)[None, None]
    return [op.vector(corner, 0).astype(shape.dtype), op.vector(extent, -1).astype(shape.dtype), box]
