"""NumPy's common array functions, on symbolic arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from onnxhub import ml
from onnxhub.columns.column import MOMENT
from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Table, Value
from onnxhub.ir.types import DTypeLike
from onnxhub.trace.flow.state import is_tracing, refuse, running
from onnxhub.trace.libraries.numpy.casts import cast
from onnxhub.trace.libraries.numpy.elementwise import where
from onnxhub.trace.libraries.numpy.reductions import inner_axis, transposed
from onnxhub.trace.libraries.parameters import Axes
from onnxhub.trace.rules import rule
from onnxhub.trace.values.arrays import Array, Transposed, as_array, as_operand, gaps_of, is_missing, operand, spread
from onnxhub.trace.values.cells import broadcast, cell_of
from onnxhub.trace.values.constant_operands import implied_by, is_text
from onnxhub.trace.values.containers import parts_of
from onnxhub.trace.values.entries import EachRow, Run
from onnxhub.trace.values.indexing import checked_places, shared
from onnxhub.trace.values.local import Local, local_of
from onnxhub.trace.values.records import Records
from onnxhub.trace.values.scalars import Number, Scalar
from onnxhub.trace.values.symbolic import Rows, Symbolic, mixes_rows

SCALAR_TYPES = ("float32", "float64", "int32", "int64", "uint8", "bool_")


@rule("numpy.array", "numpy.copy")
def _asarray(x: object, dtype: DTypeLike = None, copy: object = None) -> Any:
    if isinstance(x, list | tuple):
        return Transposed(_asarray(_stack(x, axis=1), dtype))
    if isinstance(x, Transposed):
        return Transposed(_asarray(x.T, dtype))
    made = as_array(x).copy() if dtype is None else cast(as_array(x), dtype)
    made.is_list = False
    return made


@rule("numpy.asarray", "numpy.asanyarray", "numpy.ascontiguousarray")
def _as_it_is(x: Symbolic, dtype: DTypeLike = None) -> Any:
    is_array = isinstance(x, Array) and not x.is_list
    if is_array and (dtype is None or (not x.is_open and x.dtype == dtype)):
        return x
    return _asarray(x, dtype)


@rule("numpy.ndarray.astype")
def _as_type(x: Array, dtype: DTypeLike, copy: bool = True) -> Array:
    return cast(x, dtype) if copy else _as_it_is(x, dtype)


@rule("numpy.ndarray.__iter__")
def _rows(x: Array | Transposed) -> list[Any]:
    if isinstance(x, Transposed):
        return x.columns
    return [EachRow(local_of(x, running().rows))]


@rule("builtins.list.__iter__")
def _items(x: Array | Records) -> list[object]:
    if isinstance(x, Records):
        return [EachRow(running().heap.adopt(dict(x.fields)))]
    return [EachRow(python_items(Local(x, running().rows)))]


def python_items(x: Local) -> object:
    """`tolist`."""
    if not x.ndim:
        return cell_of(x.array, x.lanes)
    return running().heap.adopt([_python_entry(entry) for entry in x.entries()])


def _python_entry(entry: object) -> object:
    """An entry of `tolist`, with Python's numbers for NumPy's."""
    if isinstance(entry, Run):
        return Run(entry.lanes, tuple(map(_python_entry, entry.entries)))
    if isinstance(entry, Number):
        return cell_of(Array(entry.value), entry.lanes)
    return python_items(entry) if isinstance(entry, Local) else entry


def order_of(axes: tuple[object, ...]) -> Any:
    """`transpose` takes its axes one by one, or as one sequence."""
    if len(axes) == 1 and not isinstance(axes[0], int):
        return axes[0]
    return axes


@rule("numpy.transpose")
def _transpose(x: Symbolic, *axes: object) -> Any:
    order = order_of(axes)
    if isinstance(x, list | tuple) and not order:
        return np.column_stack(x)
    return transposed(as_array(x), order) if order else x.T


@rule("numpy.moveaxis")
def _move_axis(x: Symbolic, source: int, destination: int) -> Array:
    order = [axis for axis in range(x.ndim) if axis != source % x.ndim]
    order.insert(destination % x.ndim, source % x.ndim)
    return transposed(as_array(x), order)


@rule("numpy.swapaxes")
def _swap_axes(x: Symbolic, axis1: int, axis2: int) -> Array:
    order = list(range(x.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transposed(as_array(x), order)


@rule("numpy.flip")
def _flip(x: object, axis: Axes = None) -> object:
    x = as_array(x)
    axes = [inner_axis(x, one, "flip") for one in parts_of(axis)]
    keys = [slice(None)] * x.ndim
    for one in axes:
        keys[one] = slice(None, None, -1)
    return x[tuple(keys)]


@rule("numpy.pad")
def _pad(x: Symbolic, pad_width: ArrayLike, mode: str = "constant", constant_values: ArrayLike = 0) -> Array:
    x, widths = as_array(x), np.broadcast_to(pad_width, (x.ndim, 2))
    if widths[0].any():
        mixes_rows("padding the first axis")
    if mode not in ("constant", "edge", "reflect") or np.ndim(constant_values):
        refuse("pad can be traced with one constant, or in the modes edge and reflect")
    fill = np.asarray(constant_values, x.dtype) if mode == "constant" else None
    return Array(x.op.Pad(x.value, widths.T.ravel(), fill, mode=mode))


@rule("numpy.repeat")
def _repeat(x: Symbolic, repeats: int, axis: int | None = None) -> Array:
    axis = inner_axis(as_array(x), axis, "repeat")
    copies = _concatenate([_expand_dims(x, axis + 1)] * repeats, axis + 1)
    sizes = list(x.shape)
    sizes[0] = sizes[axis] = -1
    return copies.reshape(*sizes)


@rule("numpy.tile")
def _tile(x: Symbolic, reps: ArrayLike) -> Array:
    x, counts = as_array(x), np.atleast_1d(reps).tolist()
    counts = [1] * (x.ndim - len(counts)) + counts
    if counts[0] != 1 or len(counts) > x.ndim:
        mixes_rows("this tile")
    return Array(x.op.Tile(x.value, counts))


@rule("numpy.where")
def _where(condition: object, chosen: object, other: object) -> object:
    result = broadcast(lambda mask, *choices: where(_as_numpy_sees_it(mask), *choices), condition, chosen, other)
    if hasattr(type(result), "to_numpy"):
        return result.values
    return result


def _as_numpy_sees_it(mask: object) -> object:
    """In a column of objects, such as `str.contains` gives in pandas 2, a NaN is true."""
    if not isinstance(mask, Array) or mask.logical.storage != "object" or mask.dtype != bool:
        return mask
    gaps = gaps_of(mask)
    return mask if gaps is None else Array(mask.read() | gaps)


@rule("numpy.select")
def _select(condlist: Sequence[Any], choicelist: Sequence[object], default: Any = 0) -> object:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        if any(isinstance(x, Symbolic) for x in (condition, choice, default)):
            default = _where(condition, choice, default)
        else:
            default = np.where(condition, choice, default)
    return default


@rule("numpy.clip")
def _clip(x: Symbolic, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for bound, limit in ((a_min, np.maximum), (min, np.maximum), (a_max, np.minimum), (max, np.minimum)):
        if bound is not None:
            x = limit(x, bound)
    return x if isinstance(x, Scalar) else x.copy()


@rule("numpy.round", "numpy.around")
def _round(x: Symbolic, decimals: int = 0) -> object:
    def rounded(x: Symbolic) -> object:
        if x.dtype.kind != "f" and decimals >= 0:
            return x
        scale = 10.0 ** abs(decimals)
        if is_tracing() and x.dtype.kind == "f":
            running().doubt_rounding(x.value * 10.0**decimals)
        result = np.rint(x * scale) / scale if decimals >= 0 else np.rint(x / scale) * scale
        return Array(result.value.astype(x.dtype))

    return broadcast(rounded, x)


@rule("numpy.nan_to_num")
def _nan_to_num(x: object, copy: bool = True, nan: float = 0.0, posinf: object = None, neginf: object = None) -> object:
    if not copy:
        refuse("nan_to_num cannot be traced with copy=False: assign its result")
    x = as_array(x)
    if x.dtype.kind != "f":
        return x.copy()
    most = float(np.finfo(x.dtype).max)
    highest = most if posinf is None else posinf
    lowest = -most if neginf is None else neginf
    finite = where(x == np.inf, highest, where(x == -np.inf, lowest, x))
    return where(is_missing(x), nan, finite)


@rule("numpy.isin")
def _is_in(element: object, test_elements: Any, invert: bool = False) -> object:
    """Among numbers NaN equals nothing, where pandas finds it."""
    members = list(test_elements)
    if np.asarray(members).dtype.kind == "f" and as_array(element).dtype.kind == "f":
        members = [member for member in members if not np.isnan(member)]
    return is_in(element, members, invert)


def is_in(element: object, test_elements: Any, invert: bool = False) -> Any:
    """`isin`, in which a missing value finds a missing member."""
    x, members = as_array(element), list(test_elements)
    present = [as_operand(member) for member in members if not ml.is_missing_value(member)]
    has_times = any(isinstance(member, np.ndarray) and member.dtype.kind == "M" for member in present)
    like = implied_by(present)
    if like is None and has_times:
        like = MOMENT
    x.read(like)
    found = Array(places_among(x, present) >= 0)
    if len(present) < len(members):
        found = found | is_missing(x)
    return ~found if invert else found


def places_among(x: Array, keys: Sequence[object]) -> Value:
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


@rule("numpy.searchsorted")
def _searchsorted(a: object, v: object, side: str = "left") -> Any:
    x = as_array(v)[..., None]
    is_before = np.less_equal if side == "left" else np.less
    return (~is_before(x, np.asarray(a))).sum(axis=-1)


@rule("numpy.interp")
def _interp(x: object, xp: object, fp: object) -> Any:
    knots, heights = np.asarray(xp, np.float64), np.asarray(fp, np.float64)
    if len(knots) < 2 or not (np.diff(knots) > 0).all():
        raise UnsupportedError("interp can be traced with rising points only")
    inside = _clip(as_array(x).astype(np.float64), knots[0], knots[-1])
    piece = _searchsorted(knots[1:], inside, "right")
    slopes = np.append(np.diff(heights) / np.diff(knots), 0)
    slope, start, height = (take(table, piece) for table in (slopes, knots, heights))
    return slope * (inside - start) + height


@rule("numpy.digitize")
def _digitize(x: object, bins: ArrayLike, right: bool = False) -> object:
    if (np.diff(bins) < 0).any():
        raise UnsupportedError("digitize can be traced with rising bins only")
    return _searchsorted(bins, x, "left" if right else "right")


@rule("numpy.cumsum")
def _cumsum(x: Symbolic, axis: int | None = None) -> Array:
    value = (as_array(x) + 0).value
    return Array(value.op.CumSum(value, inner_axis(as_array(x), axis, "cumsum")))


@rule("numpy.diff")
def _diff(x: object, axis: int = -1) -> object:
    x = as_array(x)
    before = (slice(None),) * inner_axis(x, axis, "diff")
    return x[(*before, slice(1, None))] - x[(*before, slice(-1))]


@rule("numpy.dot")
def _dot(x: object, weights: object) -> Array:
    if not isinstance(x, Symbolic) or isinstance(weights, Symbolic | Transposed) or as_array(x).ndim < 2:
        mixes_rows("this product")
    x, weights = as_array(x), np.asarray(weights)
    dtype = np.result_type(x.dtype, weights.dtype)
    return Array(x.value.astype(dtype) @ weights.astype(dtype))


@rule("numpy.concatenate")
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


@rule("numpy.column_stack")
def column_stack(parts: Sequence[object]) -> Array:
    return _concatenate([as_array(x)[:, None] if isinstance(x, Symbolic) and x.ndim == 1 else x for x in parts], 1)


@rule("numpy.stack")
def _stack(parts: Sequence[Any], axis: int = 0) -> Any:
    if axis == 0 and all(part.ndim == 1 for part in parts):
        return Transposed(column_stack(parts))
    return _concatenate([_expand_dims(part, axis) for part in parts], axis)


@rule("numpy.expand_dims")
def _expand_dims(x: Symbolic, axis: int) -> Array:
    if axis % (x.ndim + 1) == 0:
        mixes_rows("an axis in front of the rows")
    return as_array(x)[(*[slice(None)] * (axis % (x.ndim + 1)), None)]


@rule("numpy.squeeze")
def _squeeze(x: Symbolic, axis: int | None = None) -> Array:
    x = as_array(x)
    if axis is None:
        axes = [place for place, size in enumerate(x.sizes, 1) if size == 1]
    else:
        axes = [inner_axis(x, axis, "squeeze")]
    return as_array(x).reshape(-1, *(dim for i, dim in enumerate(x.shape) if i and i not in axes))


@rule("numpy.take")
def take(x: Any, indices: object, axis: Any = None) -> Array:
    if isinstance(x, Symbolic):
        return as_array(x)[(*[slice(None)] * inner_axis(as_array(x), axis, "take"), indices)]
    places = as_array(indices).value
    if places.dtype == bool:
        raise UnsupportedError("it picks from a fitted array by a mask of its data")
    table = np.asarray(x)
    return Array.whole(places.op.Gather(table, checked_places(places, len(table), None), axis=0))


@rule("numpy.take_along_axis")
def _take_along_axis(arr: object, indices: object, axis: int = -1) -> Array:
    x = as_array(arr)
    return Array(x.op.GatherElements(x.value, as_array(indices).value, axis=inner_axis(x, axis, "take_along_axis")))


@rule("scipy.sparse.hstack")
def _sparse_hstack(blocks: Sequence[object], format: str | None = None) -> Array:
    return Array(Table.concat([as_array(block).as_table() for block in blocks]).replace(sparse=True))


@rule("scipy.sparse.csr_matrix", "scipy.sparse.csr_array")
def _sparse_matrix(x: object) -> Array:
    return Array(as_array(x).as_table().replace(sparse=True))


@rule("scipy.special.softmax")
def _softmax(x: object, axis: int | None = None) -> Array:
    x = as_array(x) * 1.0
    return Array(x.op.Softmax(x.value, axis=inner_axis(x, axis, "softmax")))


@rule("numpy.delete")
def _delete(x: Any, obj: Any, axis: Any = None) -> Array:
    return take(x, np.delete(np.arange(x.shape[inner_axis(as_array(x), axis, "delete")]), obj), axis)


@rule("numpy.full")
def full(shape: object, fill_value: object, dtype: DTypeLike = None) -> Array:
    rows, *rest = shape if isinstance(shape, tuple | list) else [shape]
    if not isinstance(rows, Rows):
        mixes_rows("an array whose first axis is not the rows")
    count, rest = rows.count, list(map(shared, rest))
    op, fill = count.op, as_operand(fill_value)
    if isinstance(fill, Array):
        if rest:
            return Array(op.Expand(spread(fill, len(rest) + 1).value, op.vector(count, *rest)), fill.logical)
        return fill
    dtype = STRING if is_text(fill) else np.asarray(fill, dtype).dtype
    if dtype.kind in "Mm":
        return Array.times(op.Expand(operand(op, fill, np.int64), op.vector(count, *rest)), dtype)
    return Array.whole(op.Expand(operand(op, fill, dtype), op.vector(count, *rest)))


def _full_like(x: Symbolic, fill_value: object, dtype: DTypeLike = None) -> Array:
    return full(x.shape, fill_value, dtype or as_array(x).dtype)


_SHORT_RULES: dict[str, Callable[..., object]] = {
    "numpy.hstack": lambda parts: _concatenate(parts, int(parts[0].ndim > 1)),
    "numpy.vstack": _stack,
    "numpy.isclose": lambda a, b, rtol=1e-5, atol=1e-8: (abs(a - b) <= atol + rtol * abs(b)) | (a == b),
    "numpy.append": lambda x, values, axis=0: _concatenate([x, values], axis),
    "numpy.reshape": lambda x, shape: as_array(x).reshape(shape),
    "numpy.ravel": lambda x: as_array(x).reshape(-1),
    "numpy.arange": lambda stop: (
        stop if isinstance(stop, Rows) else refuse("arange of the data cannot be traced: use range")
    ),
    "numpy.atleast_2d": lambda x: as_array(x) if x.ndim > 1 else mixes_rows("atleast_2d"),
    "scipy.sparse.issparse": lambda x: isinstance(x, Array) and x.sparse,
    "numpy.shape": lambda x: x.shape,
    "numpy.ndim": lambda x: x.ndim,
    "numpy.full_like": _full_like,
    "numpy.ones_like": lambda x, dtype=None: _full_like(x, 1, dtype),
    "numpy.ones": lambda shape, dtype=float: full(shape, 1, dtype),
    **dict.fromkeys(("numpy.zeros_like", "numpy.empty_like"), lambda x, dtype=None: _full_like(x, 0, dtype)),
    **dict.fromkeys(("numpy.zeros", "numpy.empty"), lambda shape, dtype=float: full(shape, 0, dtype)),
    **{f"numpy.{name}": functools.partial(_asarray, dtype=name) for name in SCALAR_TYPES},
}
for _name, _function in _SHORT_RULES.items():
    rule(_name)(_function)
