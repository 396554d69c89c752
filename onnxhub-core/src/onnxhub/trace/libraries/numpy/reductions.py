"""NumPy's reductions and sorting, along any axis but that of the rows."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from onnxhub.ir import Value
from onnxhub.maths import with_nan
from onnxhub.trace.flow.conditions import ALWAYS, Condition
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.libraries.numpy.elementwise import where
from onnxhub.trace.libraries.parameters import Axes
from onnxhub.trace.rules import rule
from onnxhub.trace.values.arrays import Array, Transposed, as_array, is_missing
from onnxhub.trace.values.cells import broadcast
from onnxhub.trace.values.containers import parts_of
from onnxhub.trace.values.rankings import Ranking
from onnxhub.trace.values.scalars import truth_value
from onnxhub.trace.values.symbolic import Symbolic, mixes_rows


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


def _size(x: Array, axis: int) -> int | Array:
    """What a sum along the axis is divided by."""
    if (size := x.sizes[axis - 1]) is not None:
        return size
    free = x.op.Reshape(x.op.size(x.value, axis), [1] * x.ndim)
    return Array(free.astype(x.dtype if x.dtype.kind == "f" else np.float64))


def _mean(x: Array, axis: int) -> object:
    return _reduced("ReduceSum", x, axis) / _size(x, axis)


def _nanmean(x: Array, axis: int) -> Any:
    total = _reduced("ReduceSum", where(is_missing(x), 0, x), axis)
    return total / _count(x, axis).astype(total.dtype)


def _var(x: Array, axis: int, ddof: int = 0) -> Any:
    return _reduced("ReduceSum", np.square(x - _mean(x, axis)), axis) / (_size(x, axis) - ddof)


def _nanvar(x: Array, axis: int, ddof: int = 0) -> Array:
    total, freedom = np.nansum(np.square(x - _nanmean(x, axis)), axis, keepdims=True), _count(x, axis) - ddof
    return where(freedom > 0, total / freedom.astype(total.dtype), np.nan)


def _nan_extreme(name: str, x: Array, axis: int) -> Array:
    """`nanmax` or `nanmin`. It is NaN only where all are."""
    if x.dtype.kind != "f":
        return _reduced(name, x, axis)
    loser = -np.inf if name == "ReduceMax" else np.inf
    extreme = _reduced(name, where(is_missing(x), loser, x), axis)
    return where(_count(x, axis) > 0, extreme, np.nan)


def _extreme_place(name: str, x: Array, axis: int) -> Array:
    """To NumPy, the first NaN is the extreme."""
    op, value = x.op, (x * 1.0).value
    (place,) = op.node(name, value, axis=axis)
    if x.dtype.kind != "f":
        return Array(place)
    gaps = op.IsNaN(value).astype(np.int32)
    return Array(op.Where(op.ReduceMax(gaps, [axis]) > 0, op.ArgMax(gaps, axis=axis), place))


def _median(x: Array, axis: int) -> Array:
    """A NaN anywhere makes it NaN."""
    ordered, size = _sort(x, axis).value, x.shape[axis]
    middle = _mean(Array(ordered.op.Gather(ordered, [(size - 1) // 2, size // 2], axis=axis)), axis)
    return where(is_missing(x).any(axis=axis, keepdims=True), np.nan, middle)


def _nanmedian(x: Array, axis: int) -> Array:
    """NaN is sorted last, so the middle of the others is found by their count."""
    ordered, count = _sort(x * 1.0, axis).value, _count(x, axis)
    low, high = (ordered.op.GatherElements(ordered, (place // 2).value, axis=axis) for place in (count - 1, count))
    return where(count > 0, Array((low + high) / 2), np.nan)


def _average(x: Array, axis: int, weights: Any = None) -> object:
    if weights is None:
        return _mean(x, axis)
    along = np.reshape(weights, [-1, *[1] * (x.ndim - axis - 1)])
    return _reduced("ReduceSum", x * along, axis) / along.sum()


@rule("numpy.linalg.norm")
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> object:
    x = abs(as_array(x) * 1.0)
    if ord is not None and (isinstance(ord, str) or np.size(axis) > 1):
        refuse("the norm of a matrix can be traced only without an order")
    if ord == np.inf:
        return x.max(axis=axis, keepdims=keepdims)
    if ord == -np.inf:
        return x.min(axis=axis, keepdims=keepdims)
    if ord == 0:
        return (x != 0).astype(x.dtype).sum(axis=axis, keepdims=keepdims)
    return (x ** (ord or 2)).sum(axis=axis, keepdims=keepdims) ** (1 / (ord or 2))


REDUCTIONS: dict[str, Callable[..., Any]] = {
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
    "argmax": functools.partial(_extreme_place, "ArgMax"),
    "argmin": functools.partial(_extreme_place, "ArgMin"),
    "nansum": lambda x, axis: _reduced("ReduceSum", where(is_missing(x), 0, x), axis),
    "nanprod": lambda x, axis: _reduced("ReduceProd", where(is_missing(x), 1, x), axis),
    "nanmax": functools.partial(_nan_extreme, "ReduceMax"),
    "nanmin": functools.partial(_nan_extreme, "ReduceMin"),
    "nanmean": _nanmean,
    "nanvar": _nanvar,
    "nanstd": lambda x, axis, ddof=0: np.sqrt(_nanvar(x, axis, ddof)),
}


def reduce(name: str, x: object, axis: Axes = None, *, keepdims: bool = False, **options: Any) -> Any:
    """One of `REDUCTIONS`, along one axis or several. Over the rows, only `any` and `all` can be traced."""
    if isinstance(x, Transposed):
        x = x.columns
    if isinstance(x, list | tuple):
        # A list of arrays, such as the answers of several models, has them along its first axis.
        if axis != 0:
            mixes_rows(name)
        return broadcast(functools.partial(_reduce_parts, name, options), *x)
    if name in ("any", "all") and axis in (None, 0):
        return AnyRow.of(as_array(x), name)
    x = as_array(x)
    axes = sorted(inner_axis(x, one, name) for one in parts_of(axis))
    if len(axes) == 1:
        result = REDUCTIONS[name](x, axes[0], **options)
        return result if keepdims else result[(*[slice(None)] * axes[0], 0)]
    kept = [one for one in range(1, x.ndim) if one not in axes]
    merged = transposed(x, [0, *kept, *axes]).reshape(-1, *(x.shape[one] for one in kept), -1)
    result = reduce(name, merged, -1, **options)
    if keepdims:
        return result[tuple(None if one in axes else slice(None) for one in range(x.ndim))]
    return result


def transposed(x: Array, axes: Sequence[int]) -> Array:
    """A view with the axes in this order, in which the rows must stay first."""
    order = [axis % x.ndim for axis in axes]
    if order[0]:
        mixes_rows("this transpose")
    return x.view(Array(x.op.Transpose(x.value, perm=order)), lambda base: np.transpose(base, order))


def _reduce_parts(name: str, options: dict[str, Any], *parts: Array) -> Any:
    return reduce(name, np.stack(parts, axis=1), 1, **options)


@dataclass(frozen=True, eq=False, repr=False)
class AnyRow(Symbolic):
    """`mask.any()` over the rows, good for an `if`. Each row takes the branch that it would take alone."""

    holds: Value

    stands_for = "numpy.bool"

    @classmethod
    def of(cls, mask: Array, name: str) -> AnyRow:
        if running().is_in_row:
            mixes_rows(f"{name}() of a column, within the work on one row,")
        for _ in range(mask.ndim - 1):
            mask = reduce(name, mask, -1)
        return cls(where(mask, True, False).read())

    def truth(self) -> Condition:
        return running().test(self.holds)

    def operate(self, ufunc: np.ufunc, *operands: Any) -> AnyRow:
        """`~`, `&` and `|` among these."""
        if ufunc not in (np.invert, np.bitwise_and, np.bitwise_or) or not all(isinstance(x, AnyRow) for x in operands):
            self.mapped(ufunc)
        arrays: list[Any] = [Array(x.holds) for x in operands]
        combined: Any = ufunc(*arrays)
        return AnyRow(combined.read())

    def mapped(self, function: Callable[..., object], *operands: object) -> NoReturn:
        mixes_rows("any() or all() outside an if")

    def any(self) -> AnyRow:
        return self

    all = item = any

    def for_one_row(self) -> object:
        return truth_value(self.truth(), is_numpy=ALWAYS)


@rule("numpy.sort")
def _sort(x: object, axis: int = -1) -> Array:
    x = as_array(x)
    axis = inner_axis(x, axis, "sort")
    return Array(x.op.GatherElements(x.value, _argsort(x, axis, "stable").value, axis=axis))


@rule("numpy.argsort")
def _argsort(x: object, axis: int = -1, kind: str | None = None) -> Array:
    x = as_array(x)
    axis = inner_axis(x, axis, "argsort")
    op, keys = x.op, where(is_missing(x), np.inf, x).value
    if x.dtype.kind == "f":
        # NaN comes after infinity, so that gives way. The largest finite number then ties with it.
        keys = op.Where(x.value >= np.inf, np.finfo(x.dtype).max, keys)
    ordered, places = op.node("TopK", keys, op.Shape(keys)[axis : axis + 1], axis=axis, largest=0)
    places = places.refine(keys.shape)
    if kind in ("stable", "mergesort"):
        return Array(places)
    return Ranking.of_sorted(places, ordered.refine(keys.shape), axis)


for _name in REDUCTIONS:
    rule(f"numpy.{_name}")(functools.partial(reduce, _name))
