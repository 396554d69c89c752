"""Computes what is already known when a node is built: constants, and integer vectors that hold symbols.

Both go through one table of NumPy functions, since a symbolic vector is an array of objects.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from onnxhub.ir.inference import python_slice
from onnxhub.ir.schemas import Attributes
from onnxhub.ir.types import STRING, Array, Dim, TensorType, numpy_dtype
from onnxhub.ir.values import Inputs, Value

_FREE_BYTES = 4096
"""A result may be this large, or as large as its operands. So folding never blows up the file."""
_MOST_ITEMS = 64
_SIZES = (np.int32, np.int64)


def _slice(x: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None) -> Array:
    key = [slice(None)] * x.ndim
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        key[axis] = python_slice(x.shape[axis], int(starts[i]), int(ends[i]), 1 if steps is None else int(steps[i]))
    return x[tuple(key)]


def _reshape(x: Array, shape: Array, allowzero: int = 0) -> Array:
    return x.reshape([x.shape[i] if size == 0 and not allowzero else size for i, size in enumerate(shape)])


def _divide(a: Array, b: Array) -> Array:
    """Integers are truncated towards zero."""
    if a.dtype.kind in "iu":
        return np.asarray((a - np.fmod(a, b)) // b)
    return np.asarray(a / b)


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(x: Array, axes: Array | None = None, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Any:
        chosen = () if axes is None else tuple(axes)
        over_all = not chosen and not noop_with_empty_axes
        return function(x, axis=None if over_all else chosen, keepdims=bool(keepdims))

    return reduce


_MOVES: dict[str, Callable[..., Any]] = {
    "Concat": lambda *xs, axis: np.concatenate(xs, axis),
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))),
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])),
    "Gather": lambda x, indices, axis=0: np.take(x, indices, axis),
    "Reshape": _reshape,
    "Slice": _slice,
    "Squeeze": lambda x, axes=None: np.squeeze(x, None if axes is None else tuple(axes)),
    "Tile": np.tile,
    "Transpose": lambda x, perm=None: np.transpose(x, perm),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(axes.ravel())),
}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Cast": lambda x, to, saturate=1: x.astype(numpy_dtype(to)),
    "Ceil": np.ceil,
    "ConstantOfShape": lambda shape, value=0: np.full(shape, np.ravel(value)[0]),
    "Div": _divide,
    "Equal": np.equal,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "IsNaN": np.isnan,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Max": lambda *xs: functools.reduce(np.maximum, xs),
    "Min": lambda *xs: functools.reduce(np.minimum, xs),
    "Mod": lambda a, b, fmod=0: np.fmod(a, b) if fmod else np.mod(a, b),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Range": lambda start, limit, step: start + np.arange(max(math.ceil((limit - start) / step), 0)) * step,
    "Reciprocal": lambda x: 1 / x,
    "ReduceMax": _reduction(np.max),
    "ReduceMin": _reduction(np.min),
    "ReduceProd": _reduction(np.prod),
    "ReduceSum": _reduction(np.sum),
    "Sign": np.sign,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Where": np.where,
}


def _item_rule(function: Callable[[int, int], int], neutral: int, commutes: bool) -> Callable[..., Any]:
    """Arithmetic on dims, in which a symbol survives only beside the neutral number."""

    def apply(a: Dim, b: Dim) -> Dim:
        if isinstance(a, int) and isinstance(b, int):
            return function(a, b)
        if b == neutral:
            return a
        if commutes and a == neutral:
            return b
        return None

    return np.frompyfunc(apply, 2, 1)


_times = _item_rule(operator.mul, 1, True)
_SYMBOLIC: dict[str, Callable[..., Any]] = {
    "Add": _item_rule(operator.add, 0, True),
    "Cast": lambda x, **_: x,
    "Div": _item_rule(lambda a, b: int(_divide(np.array(a), np.array(b))), 1, False),
    "Mul": _times,
    "ReduceProd": _reduction(_times.reduce),  # type: ignore[attr-defined]
    "Sub": _item_rule(operator.sub, 0, False),
}


def fold(name: str, inputs: Inputs, attributes: Attributes, types: Sequence[TensorType]) -> list[Array] | None:
    """The outputs, where they are known. One that holds symbols comes as objects, although its type is an integer."""
    sizes = [size for given in types if (size := _size(given)) is not None]
    if not inputs or len(sizes) < len(types):
        return None
    try:
        with np.errstate(all="ignore"):
            results = _results(name, inputs, attributes, types, sum(sizes))
    except (IndexError, ValueError, OverflowError):  # it may sit in a branch that never runs
        return None
    if results is None:
        return None
    return [_settled(result, given) for result, given in zip(results, types, strict=True)]


def _size(given: TensorType) -> int | None:
    """The number of items, if every dim is fixed."""
    if given.shape is None:
        return None
    size = 1
    for dim in given.shape:
        if not isinstance(dim, int):
            return None
        size *= dim
    return size


def _results(
    name: str, inputs: Inputs, attributes: Attributes, types: Sequence[TensorType], items: int
) -> list[Any] | None:
    present = [x for x in inputs if x is not None]
    if name in ("Shape", "Size"):
        return _measure(name, present[0], attributes)
    constants = [x.const for x in present if x.const is not None]
    if len(constants) == len(present):
        most_bytes = max(_FREE_BYTES, sum(array.nbytes for array in constants))
        if items * types[0].dtype.itemsize > most_bytes:
            return None
        return _constant(name, inputs, attributes, types)
    dtypes = [*(x.dtype for x in present), *(given.dtype for given in types)]
    if items <= _MOST_ITEMS and all(dtype in _SIZES for dtype in dtypes):
        return _symbolic(name, inputs, attributes, types)
    return None


def _settled(result: Any, given: TensorType) -> Array:
    array = np.asarray(result, dtype=object if result is None or isinstance(result, str) else None)
    if array.dtype == object and not all(isinstance(item, int) for item in array.flat):
        return array
    return array.astype(given.dtype, copy=False)


def _measure(name: str, x: Value, attributes: Attributes) -> list[Any] | None:
    if x.shape is None or x.type.sequence:
        return None
    dims = np.array(x.shape[attributes.get("start", 0) : attributes.get("end")], dtype=object)
    return [dims if name == "Shape" else functools.reduce(_times, dims, 1)]


def _split(x: Array, attributes: Attributes, types: Sequence[Any]) -> list[Any]:
    axis = attributes.get("axis", 0)
    return np.split(x, np.cumsum([t.shape[axis] for t in types])[:-1], axis)


def _constant(name: str, inputs: Inputs, attributes: Attributes, types: Sequence[TensorType]) -> list[Any] | None:
    arrays: list[Any] = [None if x is None else x.const for x in inputs]
    if name == "Split":
        return _split(arrays[0], attributes, types)
    if name == "Cast" and STRING in (arrays[0].dtype, types[0].dtype):
        return None  # the runtime spells numbers in its own way
    function = _MOVES.get(name) or _ARITHMETIC.get(name)
    return None if function is None else [function(*arrays, **attributes)]


def _symbolic(name: str, inputs: Inputs, attributes: Attributes, types: Sequence[TensorType]) -> list[Any] | None:
    """The data may hold symbols. Axes, indices and other such inputs must be constants."""
    data_count = len(inputs) if name in ("Concat", "Add", "Sub", "Mul", "Div") else 1
    arrays: list[Any] = []
    for index, x in enumerate(inputs):
        if x is None:
            arrays.append(None)
            continue
        array = _objects(x) if index < data_count else x.const
        if array is None:
            return None
        arrays.append(array)
    if name == "Split":
        return _split(arrays[0], attributes, types)
    function = _MOVES.get(name) or _SYMBOLIC.get(name)
    return None if function is None else [function(*arrays, **attributes)]


def _objects(x: Value) -> Array | None:
    """A small integer tensor's ints and symbols, with None for each item that is unknown."""
    size = _size(x.type)
    if size is None or size > _MOST_ITEMS:
        return None
    if x.const is not None:
        return x.const.astype(object)
    if x.items is not None:
        return x.items
    return np.full(np.array(x.dims, int), None)
