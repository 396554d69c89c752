"""NumPy's common array functions, on symbolic arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Value
from onnxhub.maths import with_nan
from onnxhub.trace.numpy.arrays import Array, Transposed, aligned, as_array, as_operand, is_missing, is_text, operand
from onnxhub.trace.symbolic import FUNCTIONS, Rows, Symbolic, broadcast, mixes_rows, stands_for


@stands_for("numpy.asarray", "numpy.array", "numpy.asanyarray", "numpy.ascontiguousarray", "numpy.copy")
def _asarray(x: Any, dtype: Any = None, copy: Any = None) -> Any:
    if isinstance(x, list | tuple):
        return Transposed(_asarray(_stack(x, axis=1), dtype))
    return as_array(x).copy() if dtype is None else as_array(x).astype(dtype)


def where(condition: Any, chosen: Any, other: Any) -> Array:
    """`np.where` on arrays and constants."""
    mask = as_operand(condition)
    if isinstance(mask, Array):
        mask.read()
    op, (mask, *choices), (_, *dummies) = aligned(mask, chosen, other)
    texts = [x.dtype == STRING if isinstance(x, Array) else is_text(x) for x in choices]
    if any(texts) and not all(
        text or (isinstance(x, float) and x != x) for text, x in zip(texts, choices, strict=True)
    ):
        raise UnsupportedError("it mixes strings and numbers in one column")
    dtype = STRING if any(texts) else np.result_type(*dummies)
    stored = np.int64 if dtype.kind in "Mmb" else dtype
    value = op.Where(operand(op, mask, bool), *(operand(op, x, stored) for x in choices))
    return Array(value, dtype) if dtype.kind in "Mm" else Array(value.astype(dtype))


@stands_for("numpy.where")
def _where(condition: Any, chosen: Any, other: Any) -> Any:
    result = broadcast(where, condition, chosen, other)
    return result if isinstance(result, Array) else result.values


@stands_for("numpy.select")
def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = where(condition, choice, default)
    return default


@stands_for("numpy.clip")
def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for bound, limit in ((a_min, np.maximum), (min, np.maximum), (a_max, np.minimum), (max, np.minimum)):
        x = x if bound is None else limit(x, bound)
    return x.copy()


@stands_for("numpy.round", "numpy.around")
def _round(x: Any, decimals: int = 0) -> Any:
    def rounded(x: Any) -> Any:
        if x.dtype.kind != "f" and decimals >= 0:
            return x
        scale = 10.0 ** abs(decimals)
        result = np.rint(x * scale) / scale if decimals >= 0 else np.rint(x / scale) * scale
        return Array(result.value.astype(x.dtype))

    return broadcast(rounded, x)


@stands_for("numpy.nan_to_num")
def _nan_to_num(x: Any, copy: bool = True, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = as_array(x)
    if x.dtype.kind != "f":
        return x
    most = float(np.finfo(x.dtype).max)
    finite = where(
        x == np.inf, most if posinf is None else posinf, where(x == -np.inf, -most if neginf is None else neginf, x)
    )
    return where(is_missing(x), nan, finite)


@stands_for("numpy.isin")
def is_in(element: Any, test_elements: Any, invert: bool = False) -> Any:
    x, members = as_array(element), list(test_elements)
    x.read(STRING if any(map(is_text, members)) else None)
    found = np.zeros_like(x, dtype=bool)
    for member in members:
        if member is None or member != member:
            found = found | is_missing(x)
        elif is_text(member) == (x.dtype == STRING):
            found = found | (x == member)
    return ~found if invert else found


@stands_for("numpy.searchsorted")
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    x = as_array(v)[..., None]
    return (~(x <= np.asarray(a)) if side == "left" else ~(x < np.asarray(a))).sum(axis=-1)


@stands_for("numpy.digitize")
def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    if (np.diff(bins) < 0).any():
        raise UnsupportedError("digitize can be traced with rising bins only")
    return _searchsorted(bins, x, "left" if right else "right")


def _axis(x: Array, axis: Any, name: str) -> int:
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


def _reduce(name: str, x: Any, axis: Any = None, *, keepdims: bool = False, **options: Any) -> Any:
    x = as_array(x)
    axis = _axis(x, axis, name)
    result = _REDUCTIONS[name](x, axis, **options)
    return result if keepdims else _squeeze(result, axis)


@stands_for("numpy.sort")
def _sort(x: Any, axis: int = -1) -> Array:
    x = as_array(x)
    axis, op = _axis(x, axis, "sort"), x.value.op
    keys = where(is_missing(x), np.inf, x).value
    order = op.node("TopK", keys, [x.shape[axis]], axis=axis, largest=0)[1]
    return Array(op.GatherElements(x.value, order, axis=axis))


@stands_for("numpy.cumsum")
def _cumsum(x: Any, axis: Any = None) -> Array:
    value = (as_array(x) + 0).value
    return Array(value.op.CumSum(value, _axis(as_array(x), axis, "cumsum")))


@stands_for("numpy.diff")
def _diff(x: Any, axis: int = -1) -> Any:
    x = as_array(x)
    before = (slice(None),) * _axis(x, axis, "diff")
    return x[(*before, slice(1, None))] - x[(*before, slice(-1))]


@stands_for("numpy.dot")
def _dot(x: Any, weights: Any) -> Array:
    if not isinstance(x, Symbolic) or isinstance(weights, Symbolic | Transposed) or as_array(x).ndim < 2:
        mixes_rows("this product")
    x, weights = as_array(x), np.asarray(weights)
    dtype = np.result_type(x.dtype, weights.dtype)
    return Array(x.value.astype(dtype) @ weights.astype(dtype))


@stands_for("numpy.concatenate")
def _concatenate(parts: Sequence[Any], axis: int = 0) -> Array:
    if not all(isinstance(part, Symbolic) for part in parts):
        raise UnsupportedError("it joins its data to an array with a fixed number of rows")
    values: list[Value] = [as_array(part).value for part in parts]
    if len({x.dtype == STRING for x in values}) > 1:
        raise UnsupportedError("it mixes strings and numbers in one array")
    dtype = np.result_type(*(x.dtype for x in values))
    return Array(
        values[0].op.Concat(*(x.astype(dtype) for x in values), axis=_axis(as_array(parts[0]), axis, "joining"))
    )


@stands_for("numpy.column_stack")
def column_stack(parts: Sequence[Any]) -> Array:
    return _concatenate([as_array(x)[:, None] if isinstance(x, Symbolic) and x.ndim == 1 else x for x in parts], 1)


@stands_for("numpy.stack")
def _stack(parts: Sequence[Any], axis: int = 0) -> Any:
    if axis == 0 and all(part.ndim == 1 for part in parts):
        return Transposed(column_stack(parts))
    return _concatenate([_expand_dims(part, axis) for part in parts], axis)


@stands_for("numpy.expand_dims")
def _expand_dims(x: Any, axis: int) -> Array:
    return as_array(x)[(*[slice(None)] * (axis % (x.ndim + 1)), None)]


@stands_for("numpy.squeeze")
def _squeeze(x: Any, axis: Any = None) -> Array:
    x = as_array(x)
    axes = [_axis(x, axis, "squeeze")] if axis is not None else [i for i in range(1, x.ndim) if x.shape[i] == 1]
    return as_array(x).reshape(-1, *(dim for i, dim in enumerate(x.shape) if i and i not in axes))


@stands_for("numpy.take")
def _take(x: Any, indices: Any, axis: Any = None) -> Array:
    if isinstance(x, Symbolic):
        return as_array(x)[(*[slice(None)] * _axis(as_array(x), axis, "take"), indices)]
    places = as_array(indices).value
    if places.dtype == bool:
        raise UnsupportedError("it picks from a fitted array by a mask of its data")
    return Array(places.op.Gather(np.asarray(x), places.astype(np.int64), axis=0))


@stands_for("numpy.delete")
def _delete(x: Any, obj: Any, axis: Any = None) -> Array:
    return _take(x, np.delete(np.arange(x.shape[_axis(as_array(x), axis, "delete")]), obj), axis)


@stands_for("numpy.full")
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    rows, *rest = shape if isinstance(shape, tuple | list) else [shape]
    if not isinstance(rows, Rows):
        mixes_rows("an array whose first axis is not the rows")
    count = rows.count
    dtype = STRING if is_text(fill_value) else np.asarray(fill_value, dtype).dtype
    return Array(count.op.Expand(operand(count.op, fill_value, dtype), count.op.vector(count, rest)))


def _full_like(x: Any, fill_value: Any, dtype: Any = None) -> Array:
    return full(x.shape, fill_value, dtype or as_array(x).dtype)


FUNCTIONS.update({f"numpy.{name}": functools.partial(_reduce, name) for name in _REDUCTIONS})
FUNCTIONS.update(
    {
        "numpy.linalg.norm": _norm,
        "numpy.hstack": lambda parts: _concatenate(parts, int(parts[0].ndim > 1)),
        "numpy.vstack": _stack,
        "numpy.append": lambda x, values, axis=0: _concatenate([x, values], axis),
        "numpy.reshape": lambda x, shape: as_array(x).reshape(shape),
        "numpy.ravel": lambda x: as_array(x).reshape(-1),
        "numpy.transpose": lambda x: x.T,
        "numpy.atleast_2d": lambda x: as_array(x) if x.ndim > 1 else mixes_rows("atleast_2d"),
        "scipy.issparse": lambda x: isinstance(x, Array) and x.sparse,
        "numpy.shape": lambda x: x.shape,
        "numpy.ndim": lambda x: x.ndim,
        "numpy.full_like": _full_like,
        "numpy.ones_like": lambda x, dtype=None: _full_like(x, 1, dtype),
        "numpy.ones": lambda shape, dtype=float: full(shape, 1, dtype),
        **dict.fromkeys(("numpy.zeros_like", "numpy.empty_like"), lambda x, dtype=None: _full_like(x, 0, dtype)),
        **dict.fromkeys(("numpy.zeros", "numpy.empty"), lambda shape, dtype=float: full(shape, 0, dtype)),
        **{f"numpy.{name}": functools.partial(_asarray, dtype=name) for name in ("float32", "float64")},
    }
)
