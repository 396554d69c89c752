"""`keras.random`. The file follows the same distributions, and draws other numbers, whatever the seed."""

import math
from typing import Any

import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub.maths import normal_quantile
from onnxhub_keras.ops.table import dtype_of, floating, integers, operation, tensor

_RANDOM_NODES = ("Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
_SHARE_BEYOND_TWO_SIGMAS = math.erfc(math.sqrt(2)) / 2


def _blank(op: Builder, shape: Any, dtype: Any = None) -> Value:
    return op.full(integers(op, shape), 0, np.float64 if dtype_of(dtype) == np.float64 else np.float32)


def _scaled(x: Value, offset: Any, factor: Any, dtype: Any) -> Value:
    return (x * tensor(x.op, factor, x.dtype) + tensor(x.op, offset, x.dtype)).astype(dtype_of(dtype))


@operation("random.normal")
def normal(op: Builder, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None) -> Value:
    return _scaled(op.RandomNormalLike(_blank(op, shape, dtype)), mean, stddev, dtype)


@operation("random.truncated_normal")
def truncated_normal(
    op: Builder, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Value:
    tail = _SHARE_BEYOND_TWO_SIGMAS
    chances = op.RandomUniformLike(_blank(op, shape, dtype), low=tail, high=1 - tail)
    return _scaled(normal_quantile(op, chances), mean, stddev, dtype)


@operation("random.uniform")
def uniform(
    op: Builder, shape: Any, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Value:
    chances = op.RandomUniformLike(_blank(op, shape, dtype))
    return _scaled(chances, minval, tensor(op, maxval, chances.dtype) - tensor(op, minval, chances.dtype), dtype)


@operation("random.randint")
def randint(op: Builder, shape: Any, minval: Any, maxval: Any, dtype: Any = "int32", seed: Any = None) -> Value:
    low, high = tensor(op, minval, np.int64), tensor(op, maxval, np.int64)
    steps = op.RandomUniformLike(_blank(op, shape, "float64")) * (high - low).astype(np.float64)
    return op.Min(low + steps.astype(np.int64), high - 1).astype(dtype_of(dtype))


@operation("random.categorical")
def categorical(op: Builder, logits: Any, num_samples: Any, dtype: Any = "int64", seed: Any = None) -> Value:
    """The largest of the logits with Gumbel noise added."""
    x = floating(op, logits)
    shape = op.vector(op.Shape(x)[:-1], num_samples, op.Shape(x)[-1:])
    noise = -op.Log(-op.Log(op.RandomUniformLike(_blank(op, shape, "float64"))))
    return op.ArgMax(op.Unsqueeze(x, [-2]) + noise.astype(x.dtype), axis=-1, keepdims=0).astype(dtype_of(dtype))


@operation("random.dropout")
def dropout(op: Builder, inputs: Any, rate: Any, noise_shape: Any = None, seed: Any = None) -> Value:
    x = floating(op, inputs)
    shape: Any = op.Shape(x)
    if noise_shape is not None:
        shape = [op.size(x, axis - len(noise_shape)) if dim is None else dim for axis, dim in enumerate(noise_shape)]
    kept = op.RandomUniformLike(_blank(op, shape)) >= tensor(op, rate, np.float32)
    return op.Where(kept, x / (1 - tensor(op, rate, x.dtype)), 0)


def is_random(result: Value) -> bool:
    """Whether a value depends on a draw, other than through a shape."""
    pending = [result.raw]
    seen = set(pending)
    for value in pending:
        node = value.producer()
        if node is None or node.op_type in ("Shape", "Size"):
            continue
        if node.op_type in _RANDOM_NODES:
            return True
        sources = {x for x in node.inputs if x is not None}
        for attribute in node.attributes.values():
            if attribute.type.name == "GRAPH":
                sources.update(attribute.value.outputs)
        pending += sources - seen
        seen |= sources
    return False
