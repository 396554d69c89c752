"""Operations that make a tensor from a shape or a range."""

import functools
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_keras.ops.shaping import moveaxis
from onnxhub_keras.ops.table import dtype_of, floating, integers, operation, promote, tensor


@operation("full")
def full(op: Builder, shape: Any, fill_value: Any, dtype: Any = None) -> Value:
    fill = tensor(op, fill_value, dtype_of(dtype))
    if fill.const is not None and not fill.rank:
        return op.full(integers(op, shape), fill.const, fill.dtype)
    return op.Expand(fill, integers(op, shape))


@operation("full_like")
def full_like(op: Builder, x: Value, fill_value: Any, dtype: Any = None) -> Value:
    return full(op, op.Shape(x), fill_value, dtype or x.dtype)


def _filled(fill: int, op: Builder, shape: Any, dtype: Any = None) -> Value:
    return full(op, shape, fill, dtype)


def _filled_like(fill: int, op: Builder, x: Value, dtype: Any = None) -> Value:
    return full_like(op, x, fill, dtype)


operation("zeros", "empty")(functools.partial(_filled, 0))
operation("ones")(functools.partial(_filled, 1))
operation("zeros_like", "empty_like")(functools.partial(_filled_like, 0))
operation("ones_like")(functools.partial(_filled_like, 1))


@operation("arange")
def arange(op: Builder, start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Value:
    bounds = promote(op, *((0, start) if stop is None else (start, stop)), 1 if step is None else step)
    return tensor(op, op.Range(*bounds), dtype and dtype_of(dtype))


@operation("linspace")
def linspace(
    op: Builder,
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    first, last = (floating(op, x) for x in promote(op, start, stop))
    count = tensor(op, num)
    step = (last - first) / op.Max(count - int(endpoint), 1).astype(first.dtype)
    places = arange(op, count, dtype=first.dtype)[(..., *[None] * step.rank)]
    y = tensor(op, moveaxis(op, first + places * step, 0, axis), dtype and dtype_of(dtype))
    return (y, step) if retstep else y


def _offsets(op: Builder, rows: Any, columns: Any) -> Value:
    return arange(op, rows if columns is None else columns, dtype="int32") - arange(op, rows, dtype="int32")[:, None]


@operation("eye")
def eye(op: Builder, N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Value:
    return op.Equal(_offsets(op, N, M), k).astype(dtype_of(dtype))


@operation("identity")
def identity(op: Builder, n: Any, dtype: Any = None) -> Value:
    return eye(op, n, dtype=dtype)


@operation("tri")
def tri(op: Builder, N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Value:
    return op.LessOrEqual(_offsets(op, N, M), k).astype(dtype_of(dtype))


@operation("meshgrid")
def meshgrid(op: Builder, *x: Value, indexing: str = "xy") -> list[Value]:
    axes = [1, 0, *range(2, len(x))] if indexing == "xy" else range(len(x))
    lines = [
        op.Reshape(tensor(op, line), [-1 if at == axis else 1 for at in range(len(x))])
        for line, axis in zip(x, axes, strict=True)
    ]
    sizes = op.vector(*(op.size(lines[axis], at) for at, axis in enumerate(axes)))
    return [op.Expand(line, sizes) for line in lines]


@operation("one_hot")
def one_hot(op: Builder, x: Any, num_classes: Any, axis: int = -1, dtype: Any = None, sparse: bool = False) -> Value:
    """An index out of range gives zeros, where ONNX's OneHot would count a negative one from the end."""
    hits = op.Equal(tensor(op, x, np.int64)[..., None], op.Range(0, tensor(op, num_classes, np.int64), 1))
    return moveaxis(op, hits.astype(dtype_of(dtype)), -1, axis)


def counts(op: Builder, x: Value, depth: int, dtype: Any, weights: Value | None = None) -> Value:
    """How often each index below `depth` occurs in each row. The cost is that of the result, not of a one-hot."""
    if x.rank > 2:
        hot = one_hot(op, x, depth, dtype=dtype)
        return op.ReduceSum(hot if weights is None else hot * weights.astype(dtype)[..., None], [1], keepdims=0)
    places = x.astype(np.int64)
    spare = op.Where((places < 0) | (places >= depth), depth, places)
    each = op.full(op.Shape(x), 1, np.float32) if weights is None else weights.astype(np.float32)
    zeros = op.full([op.Shape(x)[:-1], depth + 1], 0, np.float32)
    return op.ScatterElements(zeros, spare, each, axis=x.rank - 1, reduction="add")[..., :depth].astype(dtype)


@operation("multi_hot")
def multi_hot(
    op: Builder, x: Value, num_classes: int, axis: int = -1, dtype: Any = None, sparse: bool = False
) -> Value:
    if axis not in (-1, x.rank):
        raise UnsupportedError(f"multi_hot with axis={axis} has no converter")
    return (counts(op, x, num_classes, np.float32) > 0).astype(dtype_of(dtype))
