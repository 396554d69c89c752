"""What most ops do with their operands: read constants, measure, reshape."""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Value

Size = int | Value
END = np.iinfo(np.int64).max


def known(x: Value, what: str) -> Array:
    if x.const is None:
        raise UnsupportedError(f"its {what} is computed at run time: make it a constant, or fix the input shapes")
    return x.const


def known_ints(x: Value, what: str) -> list[int]:
    return [int(item) for item in known(x, what).flat]


def known_int(x: Value, what: str) -> int:
    return int(known(x, what).item())


def known_axis(axis: Value, rank: int) -> int:
    chosen = known_int(axis, "axis")
    if not -rank <= chosen < rank:
        raise UnsupportedError(f"its axis {chosen} is out of range for rank {rank}")
    return chosen % rank


def fixed_dim(x: Value, axis: int, what: str) -> int:
    if not isinstance(dim := x.dims[axis], int):
        raise UnsupportedError(f"its {what} is not known: fix the input shapes with --inputs")
    return dim


def long(x: Value) -> Value:
    return x.astype(np.int64)


def size(x: Value, axis: int) -> Size:
    dim = None if x.shape is None else x.shape[axis]
    return dim if isinstance(dim, int) else x.op.size(x, axis)


def sizes(x: Value) -> list[Size]:
    return [size(x, axis) for axis in range(x.rank)]


def items(vector: Value) -> list[Size]:
    """The items of an integer vector of known length, as ints where they are known."""
    found = [long(vector)[index] for index in range(fixed_dim(vector, 0, "rank"))]
    return [item if item.const is None else int(item.const) for item in found]


def product(factors: Iterable[Size]) -> Size:
    result: Size = functools.reduce(operator.mul, factors, 1)
    return result


def reshape(x: Value, shape: Value | Sequence[Size]) -> Value:
    """In TensorFlow a 0 is a size, where ONNX would copy the input's."""
    target = long(shape) if isinstance(shape, Value) else x.op.vector(*shape)
    return x.op.Reshape(x, target, allowzero=None if target.const is not None and target.const.all() else 1)


def shaped_like(result: Value, x: Value) -> Value:
    return reshape(result, x.op.Shape(x)).refine(x.shape)


def flat(x: Value) -> Value:
    return x if x.shape is not None and x.rank == 1 else x.op.Reshape(x, [-1])


def scalar(x: Value) -> Value:
    return x.op.Reshape(x, [])


def trailing(x: Value, rank: int) -> Value:
    """Adds axes of length 1 at the end, up to a rank."""
    return x.op.Unsqueeze(x, list(range(x.rank, rank))) if rank > x.rank else x


def move_axis(x: Value, source: int, place: int) -> Value:
    order = [axis for axis in range(x.rank) if axis != source % x.rank]
    order.insert(place % x.rank, source % x.rank)
    return x.op.Transpose(x, perm=order)


def arange(op: Builder, count: Size) -> Value:
    return op.Range(np.int64(0), scalar(op.constant(count, np.int64)), np.int64(1))


def zero_of(dtype: Any) -> Any:
    return "" if np.dtype(dtype).kind == "O" else 0


def filled(like: Value, fill: Any) -> Value:
    return like.op.full(like.op.Shape(like), fill, like.dtype)


def summed(x: Value, axes: Sequence[int] | None = None, keep: bool = False) -> Value:
    return x.op.ReduceSum(x, axes, keepdims=keep)


def any_of(x: Value, axes: Sequence[int] | None = None) -> Value:
    return summed(x.astype(np.float32), axes) > 0


def largest(x: Value, at_least: int) -> Value:
    """The largest item of an integer tensor that may be empty."""
    return x.op.ReduceMax(x.op.Concat(long(flat(x)), [at_least], axis=0), keepdims=0)


def positions(mask: Value) -> Value:
    """Where a boolean vector is true."""
    return mask.op.NonZero(mask)[0]


def limits(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    info: Any = np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype)
    return info.min, info.max


def is_integer(x: Value) -> bool:
    return x.dtype.kind in "iu"


def widened(x: Value) -> Value:
    """ONNX does little arithmetic on integers below 32 bits. Casting a result back wraps it, as TensorFlow does."""
    return x.astype(np.int32) if is_integer(x) and x.dtype.itemsize < 4 else x
