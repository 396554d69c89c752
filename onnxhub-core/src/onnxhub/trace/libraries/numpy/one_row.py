"""NumPy's functions on one row's arrays and scalars. Most are the function for all rows, one axis further in."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from onnxhub.ir.types import DType, DTypeLike
from onnxhub.trace.flow.conditions import NEVER
from onnxhub.trace.flow.lanes import Lanes, innermost
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.libraries.numpy import functions, in_python, reductions
from onnxhub.trace.libraries.numpy.casts import cast
from onnxhub.trace.libraries.numpy.elementwise import holds_data
from onnxhub.trace.libraries.numpy.padding import padded_by_sizes
from onnxhub.trace.libraries.parameters import Axes
from onnxhub.trace.rules import F, registry, rule
from onnxhub.trace.values.arrays import Array
from onnxhub.trace.values.cells import broadcast
from onnxhub.trace.values.lists import MOST_SPELLED_OUT, count_of, home_of
from onnxhub.trace.values.local import Local, as_local, as_one_row, local_of
from onnxhub.trace.values.records import Row, row_as_array
from onnxhub.trace.values.scalars import Number, Scalar
from onnxhub.trace.values.symbolic import Symbolic

METHODS = """all any argmax argmin argsort clip cumsum dot max mean min prod ravel repeat round squeeze std sum swapaxes
take transpose var"""
"""Those of an array that are NumPy's functions of the same name."""

_FOR_ALL_ROWS = dict(registry.onnxhub_rules(()))
_ELEMENTWISE = ("where", "select", "clip", "round", "around", "isclose", "shape", "ndim")
_BY_ITEM = {"nan_to_num": 0, "isin": 0, "interp": 0, "digitize": 0, "searchsorted": 1}
"""With the place of the argument that they work through."""
_AS_PANDAS_HAS_THEM = {
    **{f"numpy.{name}": f"numpy.nan{name}" for name in ("sum", "prod", "mean", "max", "min", "std", "var")},
    "numpy.amax": "numpy.nanmax",
    "numpy.amin": "numpy.nanmin",
}
"""NumPy hands these to a frame's or a Series' own method, which skips missing values."""
_FOR_ONE_ROW: dict[str, Callable[..., object]] = {}


def _is_batch(x: object) -> bool:
    """Whether it is or holds data of all rows, and not of one."""
    if isinstance(x, list | tuple):
        return any(map(_is_batch, x))
    return isinstance(x, Symbolic) and not isinstance(x, Scalar | Local | Row)


def _for_one_row(*names: str) -> Callable[[F], F]:
    """Registers the function for one row's arrays. A name is NumPy's unless it starts with `scipy.`."""

    def add(function: F) -> F:
        for name in names:
            package = "" if name.startswith("scipy.") else "numpy."
            _FOR_ONE_ROW[package + name] = function
        return function

    return add


def _local(x: object) -> Local:
    return x if isinstance(x, Local) else as_local(x)


def _has_any_length(x: object) -> bool:
    """Whether it is a list whose length depends on the data."""
    return isinstance(x, list) and not isinstance(count_of(x, home_of(x)), int)


def _scalar_or_local(x: object) -> Scalar | Local:
    return x if isinstance(x, Scalar) else _local(x)


def _as_columns(x: object) -> Local:
    """A vector as a matrix of one column. A matrix stays."""
    array = _local(x)
    return array if array.ndim > 1 else _reshape(array, -1, 1)


def _lifted(x: Local, function: Callable[[Array], Array]) -> Any:
    """Applies a function for all rows to one row's array, whose lanes then stand for the rows."""
    with running().arrays_on(x.lanes):
        return local_of(function(x.array), x.lanes)


def _shifted(axis: Any) -> Any:
    if isinstance(axis, tuple):
        return tuple(map(_shifted, axis))
    return axis + 1 if axis >= 0 else axis


def _common_type(x: Local) -> DType | None:
    """The one type of an array whose cells are still kept apart, if those are numbers of several."""
    if not x.has_columns or x.is_sparse:
        return None
    dtypes = set(x.column_types)
    if len(dtypes) < 2 or not all(dtype is not None and dtype.kind in "biuf" for dtype in dtypes):
        return None
    return np.result_type(*dtypes)


@_for_one_row("array", "copy")
def _array(x: object, dtype: DTypeLike = None, copy: object = None, ndmin: int = 0) -> Any:
    if _has_any_length(x):
        kind = None if dtype is None else np.dtype(dtype).type
        return call(in_python.any_length, x, kind)
    if isinstance(x, list) and len(x) == 1 and _has_any_length(x[0]):
        return running().heap.adopt([_array(x[0], dtype)])
    made = as_local(x, dtype)
    if dtype is None and isinstance(x, list | tuple) and (common := _common_type(made)) is not None:
        made = as_local(x, common)
    if ndmin > made.ndim:
        return made.reshaped([*[1] * (ndmin - made.ndim), *made.shape])
    return made


@_for_one_row("asarray", "asanyarray", "ascontiguousarray")
def _as_array(x: object, dtype: DTypeLike = None) -> object:
    if isinstance(x, Local) and dtype is None:
        return x
    return _array(x, dtype)


@_for_one_row("ndarray.astype")
def _as_type(x: object, dtype: DTypeLike, copy: bool = True) -> object:
    if isinstance(x, Local) and x.has_columns:
        if x.size <= MOST_SPELLED_OUT:
            return as_local(x.cells(), dtype)
        return broadcast(lambda array: cast(array, dtype), x)
    return broadcast(lambda array: cast(array, dtype), x)


for _name in functions.SCALAR_TYPES:
    _for_one_row(_name)(lambda x, dtype=_name: _as_type(_scalar_or_local(x), dtype))


@_for_one_row("reshape", "ndarray.reshape")
def _reshape(x: Any, *shape: Any) -> Any:
    sizes = shape[0] if isinstance(shape[0], tuple | list) else shape
    x = _local(x)
    if all(isinstance(size, int) for size in (*x.shape, *sizes)):
        try:
            sizes = np.empty(x.shape, bool).reshape(sizes).shape
        except ValueError as error:
            throw(error)
    return x.reshaped(sizes)


_for_one_row("ravel")(lambda x: _reshape(x, -1))
_for_one_row("ndarray.flatten")(lambda x: _reshape(x, -1).copy())
_for_one_row("ndarray.tolist")(functions.python_items)
_for_one_row("atleast_1d")(lambda x: _array(x, ndmin=1))
_for_one_row("atleast_2d")(lambda x: _array(x, ndmin=2))
_for_one_row("size")(lambda x: _local(x).size)


@_for_one_row("expand_dims")
def _expand_dims(x: object, axis: int) -> object:
    x = _local(x)
    place = axis % (x.ndim + 1)
    return x.reshaped([*x.shape[:place], 1, *x.shape[place:]])


@_for_one_row("squeeze")
def _squeeze(x: Any, axis: Axes = None) -> object:
    x = _local(x)
    ones = [place for place, size in enumerate(x.array.sizes) if size == 1] if axis is None else [axis % x.ndim]
    return _reshape(x, [size for place, size in enumerate(x.shape) if place not in ones])


@_for_one_row("transpose")
def _transpose(x: object, *axes: object) -> Local:
    x = _local(x)
    order = functions.order_of(axes) or range(x.ndim)[::-1]
    return Local(reductions.transposed(x.array, [0, *(axis % x.ndim + 1 for axis in order)]), x.lanes)


rule("numpy.ndarray.T", is_attribute=True)(_transpose)


def _reduce(name: str, x: Any, axis: Axes = None, **options: Any) -> Any:
    """A reduction. Without an axis, it is over all of the row's own cells."""
    if _has_any_length(x):
        if name not in in_python.REDUCTIONS or axis not in (None, 0) or options:
            refuse(f"np.{name} cannot be traced on a list whose length depends on the data")
        return call(in_python.REDUCTIONS[name], x)
    x = _local(x)
    if axis is None and not options.get("keepdims"):
        x, axis = _reshape(x, -1), 0
    axes = tuple(range(x.ndim)) if axis is None else axis
    weights = options.get("weights")
    if holds_data(weights):
        return call(operator.truediv, _reduce("sum", x * _local(weights), axes), _reduce("sum", weights))
    return _lifted(x, lambda array: reductions.reduce(name, array, _shifted(axes), **options))


for _name in reductions.REDUCTIONS:
    _for_one_row(_name)(functools.partial(_reduce, _name))


def _along_axis(name: str, default: Any) -> None:
    """Registers a function that works along an axis, with this default for it."""

    def function(x: Any, axis: Axes = default, **options: Any) -> Any:
        x = _local(x)
        if axis is None:
            x, axis = (x, tuple(range(x.ndim))) if name == "numpy.flip" else (_reshape(x, -1), 0)
        return _lifted(x, lambda array: _FOR_ALL_ROWS[name](array, axis=_shifted(axis), **options))

    _FOR_ONE_ROW[name] = function


for _name, _axis in {"sort": -1, "argsort": -1, "diff": -1, "cumsum": None, "flip": None}.items():
    _along_axis(f"numpy.{_name}", _axis)


@_for_one_row("scipy.special.softmax")
def _softmax(x: object, axis: Axes = None) -> object:
    x = _local(x)
    flat, axis = (_reshape(x, -1), 0) if axis is None else (x, axis)
    return _reshape(_lifted(flat, lambda array: _FOR_ALL_ROWS["scipy.special.softmax"](array, _shifted(axis))), x.shape)


@_for_one_row("linalg.norm")
def _norm(x: object, ord: object = None, axis: Axes = None, keepdims: bool = False) -> object:
    x = _local(x)
    if axis is None and ord is not None and x.ndim > 1:
        refuse("the norm of a matrix can be traced only without an order")
    axes = tuple(range(x.ndim)) if axis is None else axis
    return _lifted(x, lambda array: _FOR_ALL_ROWS["numpy.linalg.norm"](array, ord, _shifted(axes), keepdims))


@_for_one_row("concatenate")
def _concatenate(parts: Sequence[object], axis: int = 0) -> Local:
    arrays = list(map(_local, parts))
    lanes = innermost(x.lanes for x in arrays)
    if axis in (1, -1) and lanes is running().rows and all(x.ndim == 2 and x.shape[0] == 1 for x in arrays):
        return as_one_row(_FOR_ALL_ROWS["numpy.concatenate"]([x.one_row() for x in arrays], 1))
    return Local(_FOR_ALL_ROWS["numpy.concatenate"]([x.on(lanes) for x in arrays], _shifted(axis)), lanes)


@_for_one_row("hstack", "scipy.sparse.hstack")
def _side_by_side(parts: Sequence[object], format: str | None = None) -> Local:
    arrays = [x if isinstance(x, Local) and x.ndim else _array(x, ndmin=1) for x in parts]
    return _concatenate(arrays, int(arrays[0].ndim > 1))


@_for_one_row("append")
def _append(x: object, values: object, axis: int | None = None) -> Local:
    parts = [x, values]
    if axis is None:
        parts = [_reshape(part, -1) for part in parts if not _is_empty(part)]
    return _concatenate(parts, axis or 0)


def _is_empty(x: object) -> bool:
    return isinstance(x, list | np.ndarray) and not len(x)


_for_one_row("vstack")(lambda parts: _concatenate([_array(x, ndmin=2) for x in parts]))
_for_one_row("stack")(lambda parts, axis=0: _concatenate([_expand_dims(x, axis) for x in parts], axis))
_for_one_row("column_stack")(lambda parts: _concatenate(list(map(_as_columns, parts)), 1))
_for_one_row("scipy.sparse.csr_matrix", "scipy.sparse.csr_array")(
    lambda x: as_one_row(_FOR_ALL_ROWS["scipy.sparse.csr_matrix"](_array(x, ndmin=2).one_row()))
)
_for_one_row("scipy.sparse.issparse")(lambda x: isinstance(x, Local) and x.is_sparse)
_for_one_row("zeros_like", "empty_like")(lambda x, dtype=None: np.zeros(_local(x).shape, dtype or _local(x).dtype))
_for_one_row("ones_like")(lambda x, dtype=None: np.ones(_local(x).shape, dtype or _local(x).dtype))
_for_one_row("full")(
    lambda shape, fill_value, dtype=None: _reshape(
        as_local([fill_value] * int(np.prod(shape)), dtype), np.atleast_1d(shape).tolist()
    )
)


@_for_one_row("take")
def _take(x: Any, indices: object, axis: Axes = None) -> Any:
    if axis is None:
        x = np.ravel(x)
    if not isinstance(x, Local):
        x = np.asarray(x)
    before = [slice(None)] * ((axis or 0) % x.ndim)
    return call(operator.getitem, x, (*before, indices))


@_for_one_row("pad")
def _pad(x: Any, pad_width: ArrayLike, *more: Any, **options: Any) -> object:
    x = _local(x)
    if holds_data(pad_width):
        return padded_by_sizes(x, pad_width, *more, **options)
    widths = np.vstack([[0, 0], np.broadcast_to(pad_width, (x.ndim, 2))])
    return _lifted(x, lambda array: _FOR_ALL_ROWS["numpy.pad"](array, widths, *more, **options))


@_for_one_row("delete")
def _delete(x: Any, obj: Any, axis: Axes = None) -> object:
    x, axis = (_reshape(x, -1), 0) if axis is None else (_local(x), axis)
    return _take(x, np.delete(np.arange(x.shape[axis]), obj), axis)


def _rearranged(function: Callable[..., object], x: object, *arguments: object, **options: object) -> object:
    """For a function that only moves cells: NumPy itself says where each goes."""
    x = _local(x)
    if holds_data((arguments, list(options.values()))) or not all(isinstance(size, int) for size in x.shape):
        refuse(f"np.{function.__name__} can be traced with constant arguments, on an array of a fixed shape")
    return _take(x, function(np.arange(x.size).reshape(x.shape), *arguments, **options))


for _function in (np.roll, np.tile, np.repeat, np.fliplr, np.flipud, np.rot90, np.moveaxis, np.swapaxes, np.diagonal):
    _for_one_row(_function.__name__)(functools.partial(_rearranged, _function))


@_for_one_row("quantile")
def _quantile(x: object, q: object) -> object:
    """With NumPy's default, linear interpolation."""
    ordered = np.sort(_reshape(x, -1))
    if holds_data(q) or not isinstance(ordered.shape[0], int):
        refuse("a quantile can be traced at constant shares, of an array of a fixed size")
    place = np.asarray(q) * (ordered.size - 1)
    low, high = (_take(ordered, rounded(place).astype(int).tolist()) for rounded in (np.floor, np.ceil))
    return np.where(np.isnan(_take(ordered, -1)), np.nan, np.add(low, np.multiply(np.subtract(high, low), place % 1)))


@_for_one_row("percentile")
def _percentile(x: object, q: object) -> object:
    if not holds_data(q):
        q = np.asarray(q) / 100
    return _quantile(x, q)


@_for_one_row("dot")
def _dot(a: object, b: object) -> Any:
    first, second = (_local(x) if holds_data(x) else _dense(x) for x in (a, b))
    if not 0 < first.ndim < 3 or not 0 < second.ndim < 3:
        refuse("a product of one row's arrays can be traced for vectors and matrices")
    lanes = innermost(x.lanes for x in (first, second) if isinstance(x, Local))
    dtype = np.result_type(first.dtype, second.dtype)
    if first.dtype.kind in "biu":
        dtype = np.result_type(dtype, np.int64)
    left, right = (_factor(x, lanes).astype(dtype) for x in (first, second))
    if not isinstance(second, Local):
        return local_of(Array(left @ right[0]), lanes)
    # A vector is a matrix of one row or column, for the length of the product.
    kept: list[int | slice] = [slice(None)] * 3
    if first.ndim == 1:
        left, kept[1] = left[:, None], 0
    if second.ndim == 1:
        right, kept[2] = right[..., None], 0
    product = running().op.MatMul(left, right)
    return local_of(Array(product[tuple(kept)]), lanes)


def _factor(x: Any, lanes: Lanes) -> Any:
    """An operand of a product, with an axis in front for the lanes."""
    if isinstance(x, Local):
        return x.on(lanes).value
    return x[None]


def _dense(x: object) -> Any:
    return x.toarray() if hasattr(x, "toarray") else np.asarray(x)


@_for_one_row("nonzero")
def _nonzero(x: object) -> tuple[object]:
    """The places are a list, since their number depends on the data."""
    if _local(x).ndim != 1:
        refuse("nonzero can be traced on a vector")
    return (call(in_python.places_of_true, _local(x)),)


_for_one_row("flatnonzero")(lambda x: _nonzero(_reshape(x, -1))[0])
_for_one_row("ndarray.nonzero")(_nonzero)


def _elementwise(name: str, *arguments: Any, **options: object) -> object:
    """Beside an array, the lists and scalars of data become arrays too."""
    if name == "numpy.where" and len(arguments) == 1:
        return _nonzero(*arguments)
    if name == "numpy.select":
        return _FOR_ALL_ROWS[name](*arguments, **options)
    has_arrays = any(not isinstance(x, Symbolic) and (isinstance(x, list | tuple) or np.ndim(x)) for x in arguments)
    given = [_local(x) if has_arrays and (holds_data(x) or isinstance(x, list)) else x for x in arguments]
    return _FOR_ALL_ROWS[name](*given, **options)


def _by_item(name: str, place: int, *arguments: object, **options: object) -> object:
    """For a function that looks each item of one argument up in constant others."""
    before, x, after = arguments[:place], arguments[place], arguments[place + 1 :]
    if holds_data((before, after)):
        if name == "numpy.isin" and isinstance(x, Scalar) and len(after) == 1:
            return call(operator.contains, after[0], x)
        refuse(f"{name} can be traced with a constant table")
    return broadcast(lambda array: _FOR_ALL_ROWS[name](*before, array, *after, **options), _scalar_or_local(x))


def _dispatch(name: str, *arguments: object, **options: object) -> object:
    """Calls the function for a batch or that for one row, by what the arguments are."""
    if name in ("numpy.array", "numpy.asarray") and getattr(type(arguments[0]), "as_content", None):
        return arguments[0]  # the bytes of an encoded file, on their way to a decoder
    if arguments and getattr(arguments[0], "stands_for", None) in ("pandas.Series", "pandas.DataFrame"):
        name = _AS_PANDAS_HAS_THEM.get(name, name)
    is_batch = _is_batch((*arguments, *options.values()))
    function = (_FOR_ALL_ROWS if is_batch else _FOR_ONE_ROW).get(name)
    if function is None:
        data = "the rows of a batch" if is_batch else "the values of one row"
        refuse(f"{name} cannot be traced on {data}")
    return function(*map(row_as_array, arguments), **options)


def _as_pythons(x: Number) -> object:
    """`item()` of one of NumPy's numbers. It stays an integer for the rows in which it is one."""
    if x.is_float and x.is_int is not NEVER:
        return replace(x, is_numpy=NEVER, options=None)
    return as_local(x).item()


def _register() -> None:
    """Puts `_dispatch` in front of each of NumPy's rules, and gives arrays and scalars their methods."""
    for name in _ELEMENTWISE:
        _for_one_row(name)(functools.partial(_elementwise, f"numpy.{name}"))
    for name, place in _BY_ITEM.items():
        _for_one_row(name)(functools.partial(_by_item, f"numpy.{name}", place))
    of_arrays = [name for name in _FOR_ALL_ROWS if name.startswith(("numpy.", "scipy.")) and "__" not in name]
    for name in {*of_arrays, *_FOR_ONE_ROW} - {name for name in of_arrays if name.endswith(".is_integer")}:
        rule(name)(functools.partial(_dispatch, name))
    for name in METHODS.split():
        rule(f"numpy.ndarray.{name}")(functools.partial(_dispatch, f"numpy.{name}"))
    rule("numpy.ndarray.__round__")(functools.partial(_dispatch, "numpy.round"))
    for kind in ("float64", "float32", "int64", "int32", "bool", "bool_"):
        rule(f"numpy.{kind}.item", f"numpy.{kind}.tolist")(_as_pythons)
        rule(f"numpy.{kind}.astype")(_as_type)
        for name in ("round", "clip", "reshape", "sum", "max", "min", "any", "all"):
            rule(f"numpy.{kind}.{name}")(functools.partial(_dispatch, f"numpy.{name}"))


_register()
