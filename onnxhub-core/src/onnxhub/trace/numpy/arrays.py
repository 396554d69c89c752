"""A symbolic NumPy array: its elementwise arithmetic, indexing and assignment."""

from __future__ import annotations

import datetime
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub import ml
from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Builder, Table, Value
from onnxhub.trace.numpy.ufuncs import PREDICATES, UFUNCS, elementwise
from onnxhub.trace.symbolic import FUNCTIONS, Rows, Symbolic, mixes_rows, stands_for

MOMENT = np.dtype("datetime64[us]")
DURATION = np.dtype("timedelta64[us]")
_NOT_A_TIME = np.iinfo(np.int64).min
_SOME_MOMENTS = np.linspace(0, 2e15, 50)
_ON_BOOLEANS = ("add", "multiply", "invert", "bitwise_", "logical_")
_METHODS = "all any argmax argmin clip cumsum dot max mean min prod ravel squeeze std sum var"


class Array(Symbolic):
    """Moments and durations are int64 microseconds in the graph."""

    real = "numpy.ndarray"
    priority = 0

    def __init__(self, value: Value | Table, time: np.dtype[Any] | None = None) -> None:
        self._given = value
        self._time = time
        self.sparse = isinstance(value, Table) and value.sparse
        """Whether it stands for a sparse matrix that the code has not made dense."""

    def read(self, like: Any = None) -> Value:
        """The tensor. An input that has no dtype yet takes `like`, as that is how the code uses it."""
        if isinstance(self._given, Table):
            table = self._given
            if table.flat:
                self._given = table.column(0, like if table.dtypes[0] is None else None)[:, 0]
                if table.dtypes[0] == MOMENT:
                    self._time = MOMENT
                    self._given.op.hint(self._given, _SOME_MOMENTS)
            else:
                self._given = table.matrix(STRING) if like == STRING and table.dtypes[0] is None else table.tensor()
        return self._given

    @property
    def value(self) -> Value:
        return self.read()

    any_value = read

    @property
    def dtype(self) -> np.dtype[Any]:
        stored = self.value.dtype
        return self._time or stored

    @property
    def ndim(self) -> int:
        return 2 - self._given.flat if isinstance(self._given, Table) else self._given.rank

    @property
    def shape(self) -> tuple[Any, ...]:
        if isinstance(self._given, Table):
            return (Rows(self), self._given.width)[: self.ndim]
        return (Rows(self), *self._given.dims[1:])

    @property
    def T(self) -> Any:
        return self if self.ndim == 1 else Transposed(self)

    def as_table(self) -> Table:
        if self.ndim > 2:
            raise UnsupportedError(f"it gives an array of {self.ndim} dimensions, where a step gives rows of columns")
        return Table.of(self._given)

    def mapped(self, function: Callable[..., Any], *operands: Any) -> Any:
        return function(*operands)

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS.split():
            return functools.partial(FUNCTIONS[f"numpy.{name}"], self)
        return super().__getattr__(name)

    def astype(self, dtype: Any, copy: bool = True) -> Array:
        wanted = np.dtype(dtype)
        x = self.read(STRING if wanted.kind in "UO" else MOMENT if wanted.kind == "M" else None)
        if wanted == STRING or (wanted.kind == "U" and x.dtype == STRING) or wanted.kind == self.dtype.kind == "M":
            return Array(x, self._time)
        if self._time or wanted.kind not in "biufU" or (wanted.kind == "U" and x.dtype.kind not in "iu"):
            raise UnsupportedError(f"a cast from {self.dtype} to {wanted} cannot be traced")
        if x.dtype.kind == "f" and wanted.kind in "iu":
            x.op.require(abs(x) < np.inf, "a missing or infinite value cannot become an integer")
        return Array(x.astype(wanted))

    def toarray(self) -> Array:
        self.sparse = False
        return Array(self.as_table().replace(sparse=False))

    todense = toarray

    def flatten(self) -> Array:
        return self.reshape(-1)

    def reshape(self, *shape: Any) -> Array:
        rows, *rest = shape[0] if isinstance(shape[0], tuple | list) else shape
        size = math.prod(self.shape[1:])
        rest = [size // -math.prod(rest) if dim == -1 else dim for dim in rest]
        if not (isinstance(rows, Rows) or rows == -1) or math.prod(rest) != size:
            mixes_rows("this reshape")
        x = self.value
        return Array(x.op.Reshape(x, [0, *rest]), self._time)

    def __getitem__(self, key: Any) -> Array:
        rows, rest = self._keys(key)
        if isinstance(rows, Symbolic):
            return Masked(self if not rest else self[(slice(None), *rest)], rows)
        x = self.value
        # NumPy itself says which cells of a row the rest of the key picks.
        picked = np.arange(math.prod(self.shape[1:])).reshape(self.shape[1:])[rest]
        return Array(x.op.Gather(x.op.Flatten(x, axis=1), np.asarray(picked), axis=1), self._time)

    def __setitem__(self, key: Any, new: Any) -> None:
        rows, rest = self._keys(key)
        if isinstance(rows, Symbolic):
            part = self[(slice(None), *rest)]
            new = FUNCTIONS["numpy.where"](spread(as_array(rows), part.ndim), unmasked(new, rows), part)
        x, op = self.value, self.value.op
        picked = np.asarray(np.arange(size := math.prod(self.shape[1:])).reshape(self.shape[1:])[rest])
        cells = op.Expand(operand(op, as_operand(new), x.dtype), op.vector(op.size(x, 0), picked.shape))
        order = np.arange(size)
        order[picked.ravel()] = size + np.arange(picked.size)
        both = op.Concat(op.Flatten(x, axis=1), op.Flatten(cells, axis=1), axis=1)
        self._given = op.Gather(both, order.reshape(self.shape[1:]), axis=1).refine(x.shape)

    def _keys(self, key: Any) -> tuple[Any, tuple[Any, ...]]:
        """The key for the rows, which is all of them or a mask, and the key within a row."""
        keys = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, Symbolic) for part in keys[1:]):
            raise UnsupportedError("it picks columns by its data")
        if keys[0] is Ellipsis and sum(part is not None for part in keys[1:]) < self.ndim:
            return None, keys
        if isinstance(keys[0], Symbolic) and keys[0].dtype == bool:
            return keys[0], keys[1:]
        if not (isinstance(keys[0], slice) and keys[0] == slice(None)):
            mixes_rows("picking some rows")
        return None, keys[1:]


class Masked(Array):
    """`X[mask]`, whose length is unknown. It holds every row, and can only be assigned back under the same mask."""

    def __init__(self, whole: Array, mask: Symbolic) -> None:
        super().__init__(whole.value, whole._time)
        self.mask = mask

    def read(self, like: Any = None) -> Value:
        raise UnsupportedError("it drops the rows that a mask leaves out: use np.where")

    def mapped(self, function: Callable[..., Any], *operands: Any) -> Any:
        return Masked(function(*(unmasked(x, self.mask) for x in operands)), self.mask)

    priority = 3


class Transposed:
    """`X.T`: a sequence of columns."""

    def __init__(self, array: Array) -> None:
        self.T = array

    def __getitem__(self, key: int) -> Array:
        if not -self.T.shape[1] <= key < self.T.shape[1]:
            raise IndexError(key)
        return self.T[:, key]


def unmasked(x: Any, mask: Any) -> Any:
    """What `x`, to be assigned under the mask, would be for every row."""
    if isinstance(x, Masked) and as_array(x.mask).value.raw is as_array(mask).value.raw:
        return Array(x._given, x._time)
    return x


def spread(mask: Array, rank: int) -> Array:
    return mask[(Ellipsis, *[None] * (rank - mask.ndim))] if rank > mask.ndim else mask


def as_array(x: Any) -> Array:
    """The array behind symbolic data of any kind."""
    array: Array = x if isinstance(x, Array) else x.values
    return array


def as_operand(x: Any) -> Any:
    """A symbolic array, a Python scalar or a NumPy array."""
    if isinstance(x, Symbolic):
        return as_array(x)
    if isinstance(x, Rows):
        x.__index__()
    if isinstance(x, datetime.date | datetime.timedelta):
        return np.asarray(np.timedelta64(x, "us") if isinstance(x, datetime.timedelta) else np.datetime64(x, "us"))
    if x is None or type(x).__name__ == "NAType":
        return math.nan
    return x if isinstance(x, bool | int | float | str) and not isinstance(x, np.generic) else np.asarray(x)


def is_text(x: Any) -> bool:
    return isinstance(x, str) or (isinstance(x, np.ndarray) and x.size > 0 and isinstance(x.flat[0], str))


def operand(op: Builder, x: Any, dtype: Any) -> Value:
    """An operand as a tensor of the dtype. Times become microseconds."""
    if isinstance(x, Array):
        return x.value.astype(dtype)
    if dtype == STRING and isinstance(x, float) and math.isnan(x):
        x = ml.missing_string(op)
    array = np.asarray(x)
    if array.dtype.kind in "Mm":
        array = array.astype(MOMENT if array.dtype.kind == "M" else DURATION).astype(np.int64)
    return op.constant(array if dtype == STRING else array.astype(dtype), dtype)


def aligned(*given: Any) -> tuple[Builder, list[Any], list[Any]]:
    """The operands of an elementwise function, and stand-ins from which NumPy can tell the result's dtype."""
    operands = [as_operand(x) for x in given]
    arrays = [x for x in operands if isinstance(x, Array)]
    moments = any(isinstance(x, np.ndarray) and x.dtype.kind in "Mm" for x in operands)
    moments = moments or any(x._time for x in arrays)
    like = STRING if any(map(is_text, operands)) else MOMENT if moments else None
    for x in arrays:
        x.read(like)
    op = arrays[0].value.op
    rank = arrays[0].ndim
    for x in operands:
        fits = (
            x.ndim == rank
            if isinstance(x, Array)
            else np.ndim(x) < rank or np.shape(x)[0] == 1 == np.ndim(x) - rank + 1
        )
        if not fits:
            mixes_rows("broadcasting these shapes")
    if any(x.dtype == MOMENT for x in arrays):
        operands = [np.asarray(x, MOMENT) if is_text(x) else x for x in operands]
    return op, operands, [np.ones(1, x.dtype) if isinstance(x, Array) or np.ndim(x) else x for x in operands]


def is_missing(x: Array) -> Array:
    value = x.value
    if x.dtype.kind in "Mm":
        # Not a plain comparison, or verification would try the moments beside NaT, 290,000 years ago.
        return Array(abs(value.astype(np.float64)) >= 2.0**63)
    return Array(ml.is_missing(value.op, value))


@stands_for("ufunc")
def _apply(ufunc: np.ufunc, *given: Any) -> Array:
    name = ufunc.__name__
    if name not in UFUNCS:
        raise UnsupportedError(f"{name} cannot be traced")
    op, operands, dummies = aligned(*given)
    arrays = [x for x in operands if isinstance(x, Array)]
    if any(x.dtype == STRING for x in arrays) or any(map(is_text, operands)):
        return _on_text(op, name, operands)
    with np.errstate(all="ignore"):
        result = ufunc(*dummies).dtype
    if any(x.dtype.kind in "Mm" for x in arrays):
        return _on_times(op, ufunc, operands, result)
    dtype = np.result_type(*dummies) if name in PREDICATES else result
    if dtype == np.float16 or (dtype.kind == "b" and not name.startswith(_ON_BOOLEANS)):
        dtype = np.dtype(np.float32)
    return Array(
        elementwise(ufunc, *(operand(op, x, dtype) for x in operands)).astype(bool if result.kind == "b" else dtype)
    )


def _on_text(op: Builder, name: str, operands: list[Any]) -> Array:
    texts = all(x.read(STRING).dtype == STRING if isinstance(x, Array) else is_text(x) for x in operands)
    if name not in ("add", "equal", "not_equal") or not texts:
        raise UnsupportedError(f"{name} cannot be traced on strings")
    a, b = (operand(op, x, STRING) for x in operands)
    gaps = functools.reduce(op.Or, (is_missing(x).value for x in operands if isinstance(x, Array)))
    if name == "add":
        return Array(op.Where(gaps, ml.missing_string(op), a + b))
    # A missing string equals nothing, but the code may be asking for the very string that stands for it.
    same = op.Equal(a, b) & ~gaps if all(isinstance(x, Array) for x in operands) else op.Equal(a, b)
    return Array(same if name == "equal" else ~same)


def _on_times(op: Builder, ufunc: np.ufunc, operands: list[Any], result: np.dtype[Any]) -> Array:
    name = ufunc.__name__
    gaps = functools.reduce(op.Or, (is_missing(x).value for x in operands if isinstance(x, Array)))
    if result.kind == "f" and name == "divide":
        a, b = (operand(op, x, np.int64).astype(np.float64) for x in operands)
        return Array(op.Where(gaps, np.nan, a / b))
    if name not in ("add", "subtract", "absolute", "negative") and name not in PREDICATES:
        raise UnsupportedError(f"{name} cannot be traced on dates")
    value = elementwise(ufunc, *(operand(op, x, np.int64) for x in operands))
    if result.kind == "b":
        return Array(value | gaps if name == "not_equal" else value & ~gaps)
    return Array(op.Where(gaps, _NOT_A_TIME, value), MOMENT if result.kind == "M" else DURATION)
