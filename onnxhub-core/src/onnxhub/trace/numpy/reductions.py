"""NumPy's reductions and sorting, along any axis but that of the rows."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from onnxhub.ir import Value
from onnxhub.maths import with_nan
from onnxhub.trace.numpy.arrays import Array, Transposed, as_array, is_missing
from onnxhub.trace.numpy.elementwise import where
from onnxhub.trace.paths import state
from onnxhub.trace.symbolic import FUNCTIONS, HELPERS, Symbolic, broadcast, mixes_rows, stands_for


def inner_axis(x: Array, axis: int | None, name: str) -> int:
    """The axis, counted from the front. It must not be that of the rows."""
    if axis is None or axis % x.ndim == 0:
        mixes_rows(name)
    return int(axis % x.ndim)


def _count(x: Array, axis: int) -> Any:
    return (~is_missing(x)).sum(axis=axis, keepdims=True)


def _reduced(name: str, x: Array, axis: int) -> Array:
    """Keeps the axis."""
    value = x.value.astype(np.int64) if x.dtype.kind in "biu" else x.value
    (result,) = value.op.node(name, value, [axis], keepdims=1)
    if name in ("ReduceMax", "ReduceMin"):
        result = with_nan(result, value, lambda y: y.op.ReduceSum(y, [axis], keepdims=1))
    return Array(result)


def _mean(x: Array, axis: int) -> Any:
    return _reduced("ReduceSum", x, axis) / x.shape[axis]


def _nanmean(x: Array, axis: int) -> Any:
    total = _reduced("ReduceSum", where(is_missing(x), 0, x), axis)
    return total / _count(x, axis).astype(total.dtype)


def _var(x: Array, axis: int, ddof: int = 0) -> Any:
    return _reduced("ReduceSum", np.square(x - _mean(x, axis)), axis) / (x.shape[axis] - ddof)


def _nanvar(x: Array, axis: int, ddof: int = 0) -> Any:
    total, freedom = np.nansum(np.square(x - _nanmean(x, axis)), axis, keepdims=True), _count(x, axis) - ddof
    return where(freedom > 0, total / freedom.astype(total.dtype), np.nan)


def _nan_extreme(name: str, x: Array, axis: int) -> Any:
    if x.dtype.kind != "f":
        return _reduced(name, x, axis)
    extreme = _reduced(name, where(is_missing(x), -np.inf if name == "ReduceMax" else np.inf, x), axis)
    return where(_count(x, axis) > 0, extreme, np.nan)


def _median(x: Any, axis: int) -> Any:
    ordered, size = _sort(x, axis).value, x.shape[axis]
    middle = _mean(Array(ordered.op.Gather(ordered, [(size - 1) // 2, size // 2], axis=axis)), axis)
    return where(is_missing(x).any(axis=axis, keepdims=True), np.nan, middle)


def _nanmedian(x: Array, axis: int) -> Array:
    ordered, count = _sort(x * 1.0, axis).value, _count(x, axis)
    low, high = (ordered.op.GatherElements(ordered, (place // 2).value, axis=axis) for place in (count - 1, count))
    return where(count > 0, Array((low + high) / 2), np.nan)


def _average(x: Array, axis: int, weights: Any = None) -> Any:
    if weights is None:
        return _mean(x, axis)
    along = np.reshape(weights, [-1, *[1] * (x.ndim - axis - 1)])
    return _reduced("ReduceSum", x * along, axis) / along.sum()


@stands_for("numpy.linalg.norm")
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = abs(as_array(x) * 1.0)
    if ord == np.inf:
        return x.max(axis=axis, keepdims=keepdims)
    return (x ** (ord or 2)).sum(axis=axis, keepdims=keepdims) ** (1 / (ord or 2))


_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "sum": functools.partial(_reduced, "ReduceSum"),
    "prod": functools.partial(_reduced, "ReduceProd"),
    **dict.fromkeys(("max", "amax"), functools.partial(_reduced, "ReduceMax")),
    **dict.fromkeys(("min", "amin"), functools.partial(_reduced, "ReduceMin")),
    "mean": _mean,
    "median": _median,
    "nanmedian": _nanmedian,
    "average": _average,
    "ptp": lambda x, axis: _reduced("ReduceMax", x, axis) - _reduced("ReduceMin", x, axis),
    "var": _var,
    "std": lambda x, axis, ddof=0: np.sqrt(_var(x, axis, ddof)),
    "count_nonzero": lambda x, axis: _reduced("ReduceSum", x.astype(bool), axis),
    "any": lambda x, axis: _reduced("ReduceSum", x.astype(bool), axis) > 0,
    "all": lambda x, axis: _reduced("ReduceSum", ~x.astype(bool), axis) == 0,
    "argmax": lambda x, axis: Array(x.value.op.ArgMax((x * 1.0).value, axis=axis)),
    "argmin": lambda x, axis: Array(x.value.op.ArgMin((x * 1.0).value, axis=axis)),
    "nansum": lambda x, axis: _reduced("ReduceSum", where(is_missing(x), 0, x), axis),
    "nanprod": lambda x, axis: _reduced("ReduceProd", where(is_missing(x), 1, x), axis),
    "nanmax": functools.partial(_nan_extreme, "ReduceMax"),
    "nanmin": functools.partial(_nan_extreme, "ReduceMin"),
    "nanmean": _nanmean,
    "nanvar": _nanvar,
    "nanstd": lambda x, axis, ddof=0: np.sqrt(_nanvar(x, axis, ddof)),
}


def _reduce(name: str, x: Any, axis: int | None = None, *, keepdims: bool = False, **options: Any) -> Any:
    x = HELPERS["gather"](x)
    if isinstance(x, Symbolic) and x.real == "builtins.list":
        return x.reduced(name)
    if isinstance(x, Transposed):
        x = [x[place] for place in range(x.T.shape[1])]
    if isinstance(x, list | tuple):
        # A list of arrays, such as the answers of several models, has them along its first axis.
        if axis != 0 and not all(part.ndim == 0 for part in x):
            mixes_rows(name)
        return broadcast(functools.partial(_reduce_parts, name, options), *x)
    if name in ("any", "all") and axis in (None, 0):
        return AnyRow.of(as_array(x), name)
    x = as_array(x)
    axis = inner_axis(x, axis, name)
    result = _REDUCTIONS[name](x, axis, **options)
    return result if keepdims else result[(*[slice(None)] * axis, 0)]


def _reduce_parts(name: str, options: dict[str, Any], *parts: Array) -> Any:
    return _reduce(name, FUNCTIONS["numpy.stack"](parts, axis=1), 1, **options)


@dataclass(frozen=True)
class AnyRow:
    """`mask.any()` over the rows, good for an `if`. Each row takes the branch that it would take alone."""

    holds: Value

    @classmethod
    def of(cls, mask: Array, name: str) -> AnyRow:
        for _ in range(mask.ndim - 1):
            mask = _reduce(name, mask, -1)
        return cls(where(mask, True, False).read())

    def __bool__(self) -> bool:
        return state().current.decide(self.holds)

    def __invert__(self) -> AnyRow:
        return AnyRow(~self.holds)

    def any(self) -> AnyRow:
        return self

    all = any

    def __getattr__(self, name: str) -> NoReturn:
        mixes_rows("any() or all() outside an if")

    def __array__(self, *_: object, **__: object) -> NoReturn:
        mixes_rows("any() or all() outside an if")


@stands_for("numpy.sort")
def _sort(x: Any, axis: int = -1) -> Array:
    x = as_array(x)
    axis = inner_axis(x, axis, "sort")
    return Array(x.op.GatherElements(x.value, _argsort(x, axis).value, axis=axis))


@stands_for("numpy.argsort")
def _argsort(x: Any, axis: int = -1) -> Array:
    x = as_array(x)
    axis = inner_axis(x, axis, "argsort")
    keys = where(is_missing(x), np.inf, x).value
    return Array(x.op.node("TopK", keys, [x.shape[axis]], axis=axis, largest=0)[1])


FUNCTIONS.update({f"numpy.{name}": functools.partial(_reduce, name) for name in _REDUCTIONS})
