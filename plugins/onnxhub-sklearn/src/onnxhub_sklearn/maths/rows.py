"""Small formulas along the rows of a matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxhub import ml
from onnxhub.ir import Value


def total(x: Value, axis: int = -1, *, keep: bool = True) -> Value:
    return x.op.ReduceSum(x, [axis % x.rank], keepdims=keep)


def largest(x: Value, axis: int = -1, *, keep: bool = True) -> Value:
    return x.op.ReduceMax(x, [axis % x.rank], keepdims=keep)


def argmax(x: Value) -> Value:
    """A tie goes to the first, as in NumPy."""
    return x.op.ArgMax(x, axis=x.rank - 1, keepdims=0)


def argmin(x: Value) -> Value:
    return x.op.ArgMin(x, axis=x.rank - 1, keepdims=0)


def nonzero(x: Value) -> Value:
    """A divisor that leaves a row of zeros alone."""
    return x.op.Where(x.op.Equal(x, 0), 1, x)


def over_total(x: Value) -> Value:
    """Each row over its sum, so NaN if that is zero."""
    return x / total(x)


def shares(x: Value) -> Value:
    """Each row over its sum, or equal shares if that is zero."""
    width = x.dims[1]
    assert isinstance(width, int)
    return x.op.Where(x.op.Equal(total(x), 0), 1 / width, over_total(x))


def expit(x: Value) -> Value:
    return ml.logistic(x.op, x)


def softmax(x: Value) -> Value:
    return x.op.Softmax(x, axis=1)


def log_sum_exp(x: Value) -> Value:
    top = x.op.Max(largest(x), np.finfo(x.dtype).min)
    return x.op.Log(total(x.op.Exp(x - top))) + top


def clip(x: Value, low: Any, high: Any) -> Value:
    """Keeps NaN, which runtimes' own Clip may not."""
    op = x.op
    return op.Where(x < low, low, op.Where(x > high, high, x))


def as_column(x: Value) -> Value:
    """A vector as a matrix of one column. A matrix stays as it is."""
    return x[:, None] if x.rank == 1 else x


def as_vector(x: Value) -> Value:
    """A matrix of one column as a vector. Anything else stays as it is."""
    return x.op.Squeeze(x, [1]) if x.rank == 2 and x.dims[1] == 1 else x


def side_by_side(parts: Sequence[Value], dtype: Any = None) -> Value:
    common = np.result_type(*(part.dtype for part in parts)) if dtype is None else dtype
    return parts[0].op.Concat(*(as_column(part).astype(common) for part in parts), axis=1)


def both_classes(positive: Value) -> Value:
    return ml.both_classes(positive.op, positive)


def one_hot(positions: Value, count: int, dtype: Any = np.float64) -> Value:
    return positions.op.Equal(positions[..., None], np.arange(count)).astype(dtype)


def each_row(x: Value, constant: Any) -> Value:
    """The same constant for each row of `x`."""
    op = x.op
    return op.Expand(op.constant(constant), op.vector(op.size(x, 0), np.shape(constant)))


def in_place(x: Value, name: str, constant: Any) -> Value:
    """NumPy's `x += constant` and its kin: computed in the wider dtype, then stored in that of `x`."""
    wide = np.result_type(x.dtype, constant)
    return x.op.node(name, x.astype(wide), np.asarray(constant, wide))[0].astype(x.dtype)


def widened(x: Value, *constants: Any) -> Value:
    """`x` in the dtype in which NumPy would combine it with the arrays."""
    return x.astype(np.result_type(x.dtype, *(constant.dtype for constant in constants)))
