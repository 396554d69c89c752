"""Random ops. They follow the same distributions as TensorFlow's, but draw other numbers, whatever the seed."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.operands import long, size, trailing
from onnxhub_tf.ops.special import erfc, ndtri
from onnxhub_tf.ops.table import OPS, Entry

RANDOM: set[str] = set()


def draws(*names: str) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    """Seeds, keys and generators are gone from the inputs by now: see `graph.program`."""

    def register(function: Callable[..., Value]) -> Callable[..., Value]:
        RANDOM.update(names)
        OPS.update(dict.fromkeys(names, Entry(function, note="random")))
        return function

    return register


def _like(op: Builder, shape: Value, dtype: Any) -> Value:
    return op.full(long(shape), 0, np.float64 if dtype == np.float64 else np.float32)


@draws("RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2", "StatefulUniform")
def uniform(op: Builder, shape: Value, *, dtype: DType) -> Value:
    return op.RandomUniformLike(_like(op, shape, dtype)).astype(dtype)


@draws("RandomStandardNormal", "StatelessRandomNormal", "StatelessRandomNormalV2", "StatefulStandardNormalV2")
def normal(op: Builder, shape: Value, *, dtype: DType) -> Value:
    return op.RandomNormalLike(_like(op, shape, dtype)).astype(dtype)


@draws("RandomUniformInt", "StatelessRandomUniformInt", "StatelessRandomUniformIntV2", "StatefulUniformInt")
def uniform_integers(op: Builder, shape: Value, low: Value, high: Value) -> Value:
    span = long(high) - long(low)
    steps = long(uniform(op, shape, dtype=np.dtype(np.float64)) * span.astype(np.float64))
    return (long(low) + op.Min(steps, span - 1)).astype(low.dtype)


def _truncated(op: Builder, shape: Value, low: Value, high: Value) -> Value:
    """By inverting the normal distribution, on the side where its tail is exact."""
    side = op.Where(low + high > 0, -1.0, op.constant(1.0))
    first, last = (erfc(op, end * side / -math.sqrt(2)) / 2 for end in (low, high))
    return ndtri(op, first + (last - first) * uniform(op, shape, dtype=np.dtype(np.float64))) * side


@draws("TruncatedNormal", "StatelessTruncatedNormal", "StatelessTruncatedNormalV2", "StatefulTruncatedNormal")
def truncated_normal(op: Builder, shape: Value, *, dtype: DType) -> Value:
    mass = math.erf(math.sqrt(2))
    return ndtri(op, uniform(op, shape, dtype=np.dtype(np.float64)) * mass + (1 - mass) / 2).astype(dtype)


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
    points = uniform(op, op.vector(size(logits, 0), count, 1), dtype=totals.dtype) * totals[:, None, -1:]
    return op.ArgMax((totals[:, None, :] > points).astype(np.int32), axis=2, keepdims=0).astype(output_dtype)


@draws("RandomShuffle", "StatelessShuffle")
def shuffle(op: Builder, x: Value) -> Value:
    if not x.rank:
        return x
    count = op.vector(size(x, 0))
    return op.Gather(x, op.node("TopK", uniform(op, count, dtype=np.dtype(np.float64)), count)[1])
