"""NumPy's common array functions, on symbolic arrays."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxhub import ml
from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Table, Value
from onnxhub.trace.numpy.arrays import (
    MOMENT,
    Array,
    Transposed,
    as_array,
    as_operand,
    gaps_of,
    is_missing,
    is_text,
    operand,
)
from onnxhub.trace.numpy.elementwise import where
from onnxhub.trace.numpy.reductions import inner_axis
from onnxhub.trace.symbolic import FUNCTIONS, Rows, Symbolic, broadcast, mixes_rows, stands_for


@stands_for("numpy.asarray", "numpy.array", "numpy.asanyarray", "numpy.ascontiguousarray", "numpy.copy")
def _asarray(x: Any, dtype: Any = None, copy: Any = None) -> Any:
    if isinstance(x, list | tuple):
        return Transposed(_asarray(_stack(x, axis=1), dtype))
    if x.ndim == 0:
        return x
    return as_array(x).copy() if dtype is None else as_array(x).astype(dtype)


@stands_for("numpy.where")
def _where(condition: Any, chosen: Any, other: Any) -> Any:
    result = broadcast(lambda mask, *choices: where(_as_numpy_sees_it(mask), *choices), condition, chosen, other)
    return result if isinstance(result, Array) or result.ndim == 0 else result.values


def _as_numpy_sees_it(mask: Any) -> Any:
    """In a column of objects, such as `str.contains` gives in pandas 2, a NaN is true."""
    if not isinstance(mask, Array) or mask.logical.storage != "object" or mask.dtype != bool:
        return mask
    gaps = gaps_of(mask)
    return mask if gaps is None else Array(mask.read() | gaps)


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
    if x.ndim == 0:
        return broadcast(lambda values: _nan_to_num(values, copy, nan, posinf, neginf), x)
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
    present = [as_operand(member) for member in members if not ml.is_missing_value(member)]
    has_times = any(isinstance(member, np.ndarray) and member.dtype.kind == "M" for member in present)
    x.read(STRING if any(map(is_text, present)) else MOMENT if has_times else None)
    found = Array(places_among(x, present) >= 0)
    if len(present) < len(members):
        found = found | is_missing(x)
    return ~found if invert else found


def places_among(x: Array, keys: Sequence[Any]) -> Value:
    """The place of each value among some constants, or else -1. A missing value is none of them."""
    usable: dict[int, object]
    if x.dtype == MOMENT:
        usable = {place: np.asarray(as_operand(key), MOMENT).astype(np.int64).item() for place, key in enumerate(keys)}
    elif x.dtype == STRING:
        usable = {place: str(key) for place, key in enumerate(keys) if is_text(key)}
    else:
        usable = {place: key for place, key in enumerate(keys) if np.asarray(key).dtype.kind in "biuf"}
    places = ml.lookup(x.op, x.read(), list(usable.values()), np.array(list(usable), np.int64))
    gaps = gaps_of(x) if x.gaps is not None or (x.dtype == STRING and "" in usable.values()) else None
    return places if gaps is None else x.op.Where(gaps, -1, places)


@stands_for("numpy.searchsorted")
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    x = as_array(v)[..., None]
    return (~(x <= np.asarray(a)) if side == "left" else ~(x < np.asarray(a))).sum(axis=-1)


@stands_for("numpy.interp")
def _interp(x: Any, xp: Any, fp: Any) -> Any:
    knots, heights = np.asarray(xp, np.float64), np.asarray(fp, np.float64)
    if len(knots) < 2 or not (np.diff(knots) > 0).all():
        raise UnsupportedError("interp can be traced with rising points only")
    inside = _clip(as_array(x).astype(np.float64), knots[0], knots[-1])
    piece = _searchsorted(knots[1:], inside, "right")
    slopes = np.append(np.diff(heights) / np.diff(knots), 0)
    slope, start, height = (FUNCTIONS["numpy.take"](table, piece) for table in (slopes, knots, heights))
    return slope * (inside - start) + height


@stands_for("numpy.digitize")
def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    if (np.diff(bins) < 0).any():
        raise UnsupportedError("digitize can be traced with rising bins only")
    return _searchsorted(bins, x, "left" if right else "right")


@stands_for("numpy.cumsum")
def _cumsum(x: Any, axis: Any = None) -> Array:
    value = (as_array(x) + 0).value
    return Array(value.op.CumSum(value, inner_axis(as_array(x), axis, "cumsum")))


@stands_for("numpy.diff")
def _diff(x: Any, axis: int = -1) -> Any:
    x = as_array(x)
    before = (slice(None),) * inner_axis(x, axis, "diff")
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
    if all(part.ndim == 2 for part in parts) and axis in (1, -1):
        tables = [as_array(part).as_table() for part in parts]
        if any(table.sparse for table in tables):
            return Array(Table.concat(tables))
    values: list[Value] = [as_array(part).value for part in parts]
    if len({x.dtype == STRING for x in values}) > 1:
        raise UnsupportedError("it mixes strings and numbers in one array")
    dtype = np.result_type(*(x.dtype for x in values))
    return Array(
        values[0].op.Concat(*(x.astype(dtype) for x in values), axis=inner_axis(as_array(parts[0]), axis, "joining"))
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
    axes = [inner_axis(x, axis, "squeeze")] if axis is not None else [i for i in range(1, x.ndim) if x.shape[i] == 1]
    return as_array(x).reshape(-1, *(dim for i, dim in enumerate(x.shape) if i and i not in axes))


@stands_for("numpy.take")
def _take(x: Any, indices: Any, axis: Any = None) -> Array:
    if isinstance(x, Symbolic):
        return as_array(x)[(*[slice(None)] * inner_axis(as_array(x), axis, "take"), indices)]
    places = as_array(indices).value
    if places.dtype == bool:
        raise UnsupportedError("it picks from a fitted array by a mask of its data")
    return Array.whole(places.op.Gather(np.asarray(x), places.astype(np.int64), axis=0))


@stands_for("numpy.take_along_axis")
def _take_along_axis(arr: Any, indices: Any, axis: int = -1) -> Array:
    x = as_array(arr)
    return Array(x.op.GatherElements(x.value, as_array(indices).value, axis=inner_axis(x, axis, "take_along_axis")))


@stands_for("scipy.hstack")
def _sparse_hstack(blocks: Sequence[Any], format: str | None = None) -> Array:
    return Array(Table.concat([as_array(block).as_table() for block in blocks]).replace(sparse=True))


@stands_for("scipy.csr_matrix", "scipy.csr_array")
def _sparse_matrix(x: Any) -> Array:
    return Array(as_array(x).as_table().replace(sparse=True))


@stands_for("scipy.softmax")
def _softmax(x: Any, axis: int | None = None) -> Array:
    x = as_array(x) * 1.0
    return Array(x.op.Softmax(x.value, axis=inner_axis(x, axis, "softmax")))


@stands_for("numpy.delete")
def _delete(x: Any, obj: Any, axis: Any = None) -> Array:
    return _take(x, np.delete(np.arange(x.shape[inner_axis(as_array(x), axis, "delete")]), obj), axis)


@stands_for("numpy.full")
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    rows, *rest = shape if isinstance(shape, tuple | list) else [shape]
    if not isinstance(rows, Rows):
        mixes_rows("an array whose first axis is not the rows")
    count = rows.count
    op, fill = count.op, as_operand(fill_value)
    if isinstance(fill, Array):  # the clock
        return Array(op.Expand(fill.value, op.vector(count, rest)), fill.logical)
    dtype = STRING if is_text(fill) else np.asarray(fill, dtype).dtype
    if dtype.kind in "Mm":
        return Array.times(op.Expand(operand(op, fill, np.int64), op.vector(count, rest)), dtype)
    return Array.whole(op.Expand(operand(op, fill, dtype), op.vector(count, rest)))


def _full_like(x: Any, fill_value: Any, dtype: Any = None) -> Array:
    return full(x.shape, fill_value, dtype or as_array(x).dtype)


FUNCTIONS.update(
    {
        "numpy.hstack": lambda parts: _concatenate(parts, int(parts[0].ndim > 1)),
        "numpy.vstack": _stack,
        "numpy.isclose": lambda a, b, rtol=1e-5, atol=1e-8: (abs(a - b) <= atol + rtol * abs(b)) | (a == b),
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
