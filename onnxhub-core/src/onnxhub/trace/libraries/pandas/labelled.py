"""The elementwise methods that a pandas Series and a DataFrame share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NoReturn

import numpy as np

from onnxhub.columns.decimals import EXACT_INTEGERS
from onnxhub.columns.strings import as_regex, constant
from onnxhub.ir import STRING
from onnxhub.ir.types import DTypeLike
from onnxhub.ml import is_missing_value, text
from onnxhub.trace.flow.state import refuse
from onnxhub.trace.libraries.numpy.casts import as_strings, filled_strings, note_type_by_batch
from onnxhub.trace.libraries.numpy.elementwise import apply_ufunc, where
from onnxhub.trace.libraries.numpy.functions import is_in
from onnxhub.trace.libraries.pandas import installed
from onnxhub.trace.libraries.pandas.categories import as_categories, in_their_order
from onnxhub.trace.libraries.pandas.lookups import looked_up, picked, places_of_keys
from onnxhub.trace.libraries.parameters import Axis
from onnxhub.trace.rules import rule
from onnxhub.trace.values.arrays import TOO_MANY_DIGITS, WHOLE, Array, as_array, gaps_of, is_missing, with_gaps
from onnxhub.trace.values.cells import broadcast
from onnxhub.trace.values.constant_operands import implied_by, is_text
from onnxhub.trace.values.row_checks import limit, require
from onnxhub.trace.values.symbolic import ACROSS_ROWS, COMPARISONS, Mutable, Rows, drops_rows, mixes_rows

ARITHMETIC = {
    **COMPARISONS,
    **dict.fromkeys(("sub", "subtract"), np.subtract),
    **dict.fromkeys(("mul", "multiply"), np.multiply),
    **dict.fromkeys(("div", "divide", "truediv"), np.divide),
    "add": np.add,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
}
_ORDERS = (np.less, np.less_equal, np.greater, np.greater_equal)
_MOST_CHAINED = 4
"""Up to this many replacements are each a comparison. More are one lookup."""


class Labelled(Mutable):
    empty = False

    def __getattr__(self, name: str) -> Any:
        if name in ARITHMETIC:
            return functools.partial(self._arithmetic, ARITHMETIC[name])
        if name.startswith("r") and name[1:] in ARITHMETIC:
            return lambda other: self.operate(ARITHMETIC[name[1:]], other, self)
        if name in ACROSS_ROWS:
            return functools.partial(_refuse_across_rows, name)
        if name in ("dropna", "query", "explode"):
            return lambda *arguments, **options: drops_rows()
        return super().__getattr__(name)

    def operate(self, ufunc: np.ufunc, *operands: object) -> object:
        if ufunc in (np.floor_divide, np.remainder):
            return broadcast(functools.partial(_divided, ufunc), *operands)
        if ufunc in _ORDERS:
            return broadcast(functools.partial(in_their_order, ufunc), *operands)
        return super().operate(ufunc, *operands)

    def _arithmetic(self, ufunc: np.ufunc, other: object, axis: Axis = None, fill_value: object = None) -> object:
        """A method such as `add`. Along the index, a column meets each of the frame's."""
        if self.ndim == 2 and axis in (0, "index"):
            other = as_array(other)[:, None]
        if fill_value is not None:
            return broadcast(functools.partial(_with_fill, ufunc, fill_value), self, other)
        return self.operate(ufunc, self, other)

    def _resolved(self, argument: object) -> Any:
        """pandas calls an argument that is a function, with the frame or the Series."""
        return argument(self) if callable(argument) else argument

    def _result(self, result: Any, inplace: bool) -> Any:
        return self.become(result) if inplace else result

    @property
    def index(self) -> Rows:
        return Rows(self)

    def to_numpy(self, dtype: DTypeLike = None, copy: bool = False) -> object:
        if dtype is None:
            return self.values.copy()
        return self.values.astype(dtype)

    def pipe(self, function: Callable[..., object], *arguments: object, **options: object) -> object:
        return function(self, *arguments, **options)

    def transform(self, func: object) -> object:
        if not isinstance(func, np.ufunc):
            refuse("transform can be traced with a NumPy function only: use apply or map")
        return func(self)

    def reset_index(self, *, drop: bool = False, inplace: bool = False) -> object:
        if not drop:
            refuse("it reads the frame's index, which is no input of the file")
        return self._result(self.copy(), inplace)

    def infer_objects(self, copy: object = None) -> Labelled:
        return self.copy()

    def length(self) -> Rows:
        return Rows(self)

    def round(self, decimals: int = 0) -> object:
        return np.round(self, decimals)

    def abs(self) -> Any:
        return np.absolute(self)

    def isna(self) -> Any:
        return broadcast(is_missing, self)

    def notna(self) -> Any:
        return ~self.isna()

    isnull, notnull = isna, notna

    def isin(self, values: object) -> object:
        if self.ndim == 2 and hasattr(values, "keys"):
            refuse("a frame's isin can be traced with a list: test each column against its own")
        return broadcast(lambda x: is_in(x, values), self)

    def fillna(self, value: object = None, *, method: str | None = None, inplace: bool = False) -> Any:
        if method is not None:
            mixes_rows(f"fillna by {method}")
        return self._result(broadcast(filled, self, value), inplace)

    def combine_first(self, other: object) -> object:
        return self.fillna(other)

    def clip(self, lower: object = None, upper: object = None, *, axis: Axis = None, inplace: bool = False) -> object:
        result = self.copy()
        for bound, beyond in ((lower, np.less), (upper, np.greater)):
            if bound is None:
                continue
            if self.ndim == 2 and axis in (0, "index"):
                bound = as_array(bound)[:, None]
            result = broadcast(functools.partial(_clipped, beyond), result, bound)
        return self._result(result, inplace)

    def where(self, cond: object, other: object = np.nan, *, inplace: bool = False) -> Any:
        cond, other = self._resolved(cond), self._resolved(other)
        return self._result(broadcast(_kept_where, self, cond, other), inplace)

    def mask(self, cond: object, other: object = np.nan, *, inplace: bool = False) -> Any:
        return self.where(~self._resolved(cond), other, inplace=inplace)

    def replace(self, to_replace: object, value: object = None, *, inplace: bool = False, regex: bool = False) -> Any:
        if not isinstance(to_replace, Mapping):
            olds = to_replace if isinstance(to_replace, list | tuple) else [to_replace]
            news = value if isinstance(value, list | tuple) else [value] * len(olds)
            to_replace = dict(zip(olds, news, strict=True))
        change = _replaced_by_pattern if regex else _replaced
        return self._result(broadcast(lambda x: note_type_by_batch(x, change(x, to_replace)), self), inplace)

    def astype(self, dtype: object, copy: object = None) -> Any:
        return broadcast(lambda x: _as_type(x, installed.pandas().api.types.pandas_dtype(dtype)), self)


rule("pandas.Series.__round__", "pandas.DataFrame.__round__")(Labelled.round)


def _refuse_across_rows(name: str, *_: object, axis: Axis = 0, **__: object) -> NoReturn:
    if axis in (1, "columns"):
        refuse(f"{name} along a row cannot be traced: compute it from the columns, or use apply")
    mixes_rows(name)


def _divided(ufunc: np.ufunc, dividend: object, divisor: object) -> Array:
    """pandas answers an integer division by zero as it does one of floats."""
    if isinstance(divisor, Array) and not divisor.is_open and divisor.dtype.kind in "iu":
        if isinstance(dividend, Array) and not dividend.is_open and dividend.dtype.kind in "iu":
            limit(abs(dividend.read().astype(np.float64)) < EXACT_INTEGERS, TOO_MANY_DIGITS)
        divisor = Array(divisor.read().astype(np.float64), WHOLE)
    elif isinstance(divisor, int | np.integer) and divisor == 0:
        divisor = 0.0
    return apply_ufunc(ufunc, dividend, divisor)


def _with_fill(ufunc: np.ufunc, fill_value: object, x: Array, other: object) -> Array:
    """`fill_value` stands in for an operand that is missing, unless both are."""
    apply = _divided if ufunc in (np.floor_divide, np.remainder) else apply_ufunc
    if not isinstance(other, Array):
        return apply(ufunc, filled(x, fill_value), other)
    result = apply(ufunc, filled(x, fill_value), filled(other, fill_value))
    if gaps_of(x) is None or gaps_of(other) is None:
        return result
    return where(is_missing(x) & is_missing(other), apply(ufunc, x, other), result)


def _clipped(beyond: np.ufunc, x: Array, bound: object) -> Array:
    return note_type_by_batch(x, where(beyond(x, bound), _as_stored_in(x, bound), x))


def _kept_where(x: Array, keep: object, new: object) -> Array:
    return note_type_by_batch(x, where(keep, x, _as_stored_in(x, new)))


def _as_stored_in(x: Array, value: object) -> object:
    """pandas keeps a column of integers as it is when it gets a float such as 1.0."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < EXACT_INTEGERS
    if isinstance(value, float) and is_whole and not x.is_open and x.dtype.kind in "iu":
        return int(value)
    return value


def filled(x: Array, value: object) -> Array:
    """`fillna`."""
    x.read(implied_by([value]))
    gaps = gaps_of(x)
    if gaps is None:
        return x
    if x.dtype == STRING and is_text(value):
        return filled_strings(x, str(value))
    if x.dtype == bool and isinstance(value, bool):
        return where(Array(gaps), value, Array(x.read()))
    return where(Array(gaps), value, Array.whole(x.read(), x.logical))


def _replaced(x: Array, changes: Mapping[Hashable, object]) -> Array:
    """`replace`. Where it turns strings into numbers or back, each value must be replaced."""
    x.read(implied_by(changes))
    has_texts = x.dtype == STRING
    changes = {old: new for old, new in changes.items() if is_missing_value(old) or is_text(old) == has_texts}
    news = [new for new in changes.values() if not is_missing_value(new)]
    if news and not any(is_text(new) == has_texts for new in news):
        found = is_in(x, changes) | is_missing(x)
        require(found.value, "replace() leaves a value among those of another type")
        return looked_up(x, changes)
    if len(changes) > _MOST_CHAINED and x.ndim == 1 and news:
        places = places_of_keys(x, list(changes))
        return where(Array(places < len(changes)), picked(places, [*changes.values(), news[0]]), x)
    result = x
    for old, new in changes.items():
        result = where(is_in(x, [old]), new, result)
    return result


def _replaced_by_pattern(x: Array, changes: Mapping[Hashable, object]) -> Array:
    """`replace` with `regex=True`. Anything but a string replaces the whole value."""
    if x.read(STRING).dtype != STRING:
        return x
    for pattern, new in changes.items():
        regex = as_regex(pattern)
        if is_text(new):
            x = with_gaps(text.regex_replace(x.read(), regex, constant(new)), gaps_of(x), x.logical)
        else:
            x = where(Array(text.regex_search(x.read(), regex)), new, x)
    return x


def _as_type(x: Array, dtype: Any) -> Array:
    """`astype`, for one of pandas' types."""
    name = str(dtype)
    if name == "category":
        return as_categories(x, dtype.categories, bool(dtype.ordered))
    if name in ("str", "string") or (isinstance(dtype, np.dtype) and dtype.kind == "U"):
        x.read(STRING)
        if name == "string":
            return as_strings(x).typed(storage=name)
        if installed.keeps_gaps_as_strings():
            return as_strings(x)
        return filled_strings(as_strings(x), "nan")
    if isinstance(dtype, np.dtype):
        return as_array(x.astype(dtype))
    if name == "boolean":
        return with_gaps(x.read().astype(bool), gaps_of(x)).typed(storage=name)
    if not name.startswith(("Int", "UInt", "Float")):
        refuse(f"a cast to {name} cannot be traced")
    if x.dtype.kind in "iu" and "Int" in name:
        return x.typed(storage=name)
    return as_array(x.astype(np.float64)).typed(storage=name)
