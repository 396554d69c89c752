"""A symbolic pandas Series, and the methods that it shares with a frame."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING
from onnxhub.ml import lookup, missing_string, text
from onnxhub.trace.numpy.arrays import MOMENT, Array, Masked, as_array, is_missing, is_text, unmasked
from onnxhub.trace.numpy.functions import is_in, where
from onnxhub.trace.pandas import dates
from onnxhub.trace.symbolic import COMPARISONS, FUNCTIONS, Rows, Symbolic, broadcast, stands_for

_ARITHMETIC = {
    **COMPARISONS,
    **dict.fromkeys(("sub", "subtract"), np.subtract),
    **dict.fromkeys(("mul", "multiply"), np.multiply),
    **dict.fromkeys(("div", "divide", "truediv"), np.divide),
    "add": np.add,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
}


class Labelled(Symbolic):
    """pandas' elementwise methods."""

    def __getattr__(self, name: str) -> Any:
        if name in _ARITHMETIC:
            return functools.partial(self._arithmetic, _ARITHMETIC[name])
        return super().__getattr__(name)

    def _arithmetic(self, ufunc: Any, other: Any, axis: Any = None) -> Any:
        if self.ndim == 2 and axis in (0, "index"):
            other = as_array(other)[:, None]
        return ufunc(self, other)

    def _result(self, result: Any, inplace: bool) -> Any:
        return self.become(result) if inplace else result

    @property
    def index(self) -> Rows:
        return Rows(self)

    def to_numpy(self, dtype: Any = None, copy: bool = False) -> Any:
        return FUNCTIONS["numpy.asarray"](self.values, dtype)

    def pipe(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return function(self, *arguments, **options)

    def reset_index(self, *, drop: bool, inplace: bool = False) -> Any:
        if not drop:
            raise UnsupportedError("it reads the frame's index, which is no input of the file")
        return self._result(self.copy(), inplace)

    def abs(self) -> Any:
        return np.absolute(self)

    def isna(self) -> Any:
        return broadcast(is_missing, self)

    def notna(self) -> Any:
        return ~self.isna()

    isnull, notnull = isna, notna

    def isin(self, values: Any) -> Any:
        return broadcast(lambda x: is_in(x, values), self)

    def fillna(self, value: Any, *, inplace: bool = False) -> Any:
        return self._result(broadcast(_filled, self, value), inplace)

    def clip(self, lower: Any = None, upper: Any = None, *, axis: Any = None, inplace: bool = False) -> Any:
        result = self.copy()
        for bound, beyond in ((lower, np.less), (upper, np.greater)):
            if bound is not None:
                bound = as_array(bound)[:, None] if self.ndim == 2 and axis in (0, "index") else bound
                result = broadcast(lambda x, limit, beyond=beyond: where(beyond(x, limit), limit, x), result, bound)
        return self._result(result, inplace)

    def where(self, cond: Any, other: Any = np.nan, *, inplace: bool = False) -> Any:
        cond, other = (given(self) if callable(given) else given for given in (cond, other))
        return self._result(broadcast(lambda x, keep, new: where(keep, x, new), self, cond, other), inplace)

    def mask(self, cond: Any, other: Any = np.nan, *, inplace: bool = False) -> Any:
        return self.where(~(cond(self) if callable(cond) else cond), other, inplace=inplace)

    def replace(self, to_replace: Any, value: Any = None, *, inplace: bool = False) -> Any:
        if not isinstance(to_replace, Mapping):
            olds = to_replace if isinstance(to_replace, list | tuple) else [to_replace]
            to_replace = dict(zip(olds, value if isinstance(value, list | tuple) else [value] * len(olds), strict=True))
        return self._result(broadcast(lambda x: _replaced(x, to_replace), self), inplace)

    def astype(self, dtype: Any, copy: Any = None) -> Any:
        name = str(getattr(dtype, "name", dtype))
        if name == "category":
            return self.copy()
        nullable = re.fullmatch(r"U?Int\d+|Float\d+|boolean", name)
        return broadcast(lambda x: x.astype(np.float64 if nullable else str if name == "string" else dtype), self)


def _filled(x: Array, value: Any) -> Array:
    x.read(STRING if is_text(value) else None)
    # pandas leaves a column that can hold no gaps as it is.
    return x if x.dtype.kind in "biu" else where(is_missing(x), value, x)


def _replaced(x: Array, changes: Mapping[Any, Any]) -> Array:
    x.read(STRING if any(map(is_text, changes)) else None)
    changes = {
        old: new for old, new in changes.items() if old is None or old != old or is_text(old) == (x.dtype == STRING)
    }
    if (
        x.dtype == STRING
        and changes
        and not any(map(is_text, changes.values()))
        and any(v == v and v is not None for v in changes.values())
    ):
        found = is_in(x, changes) | is_missing(x)
        found.value.op.require(found.value, "a string that replace() leaves among numbers")
        return _looked_up(x, changes)
    result = x
    for old, new in changes.items():
        result = where(is_in(x, [old]), new, result)
    return result


def _looked_up(x: Array, table: Any) -> Array:
    """`series.map(table)`."""
    pairs = list(table.items())
    value = x.read(STRING if any(is_text(key) for key, _ in pairs) else None)
    op = value.op
    default = table.default_factory() if getattr(table, "default_factory", None) else None
    gap = next((new for key, new in pairs if key is None or key != key), default)
    pairs = [(key, new) for key, new in pairs if key is not None and key == key and is_text(key) == (x.dtype == STRING)]
    results = [*(new for _, new in pairs), default, gap]
    if any(map(is_text, results)):
        choices = np.array([new if is_text(new) else missing_string(op) for new in results], object)
    else:
        choices = np.array(results, np.float64)
    keys = [key for key, _ in pairs]
    places = lookup(op, value, keys, default=len(keys))
    return Array(op.Gather(choices, op.Where(is_missing(x).value, len(keys) + 1, places)))


class Series(Labelled):
    real = "pandas.Series"
    priority = 1
    ndim = 1

    def __init__(self, values: Array, name: Any = None) -> None:
        self.values = values
        self.name = name

    def any_value(self) -> Any:
        return self.values.value

    def mapped(self, function: Callable[..., Any], *operands: Any) -> Series:
        names = {x.name for x in operands if isinstance(x, Series)}
        result = function(*(x.values if isinstance(x, Series) else x for x in operands))
        return Series(result, self.name if len(names) == 1 else None)

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    @property
    def shape(self) -> tuple[Rows]:
        return (Rows(self),)

    @property
    def loc(self) -> Series:
        return self

    def __getitem__(self, key: Any) -> Masked:
        masked: Any = self.values[key]
        return masked  # type: ignore[no-any-return]

    def __setitem__(self, key: Any, new: Any) -> None:
        self.values = where(key, unmasked(new, key), self.values)

    def rename(self, name: Any) -> Series:
        return Series(self.values, name)

    def to_frame(self, name: Any = None) -> Any:
        label = name if name is not None else 0 if self.name is None else self.name
        return FUNCTIONS["pandas.DataFrame"]({label: self})

    def between(self, left: Any, right: Any, inclusive: str = "both") -> Any:
        above = np.greater_equal if inclusive in ("both", "left") else np.greater
        below = np.less_equal if inclusive in ("both", "right") else np.less
        return above(self, left) & below(self, right)

    def map(self, arg: Any) -> Series:
        return Series(_looked_up(self.values, arg), self.name) if hasattr(arg, "items") else self.apply(arg)

    def apply(self, func: Callable[..., Any], args: tuple[Any, ...] = (), **options: Any) -> Series:
        """What a function does to one number without looking at it, it does to the column."""
        return Series(as_array(func(self.values.copy(), *args, **options)), self.name)

    @property
    def dt(self) -> _Times:
        return _Times(self)

    @property
    def str(self) -> _Strings:
        return _Strings(self)


class _Times:
    def __init__(self, series: Series) -> None:
        self._name, self._times = series.name, series.values
        self._times.read(MOMENT)
        if self._times.dtype.kind not in "Mm":
            raise UnsupportedError(f"it takes dates and gets {self._times.dtype}")

    def __getattr__(self, name: str) -> Series:
        fields = dates.OF_MOMENTS if self._times.dtype == MOMENT else dates.OF_DURATIONS
        if name not in fields:
            raise UnsupportedError(f"dt.{name} cannot be traced")
        return Series(dates.field(self._times, fields[name]), self._name)

    def total_seconds(self) -> Series:
        return Series(self._times / np.timedelta64(1, "s"), self._name)

    def isocalendar(self) -> Any:
        return FUNCTIONS["pandas.DataFrame"](
            {key: dates.field(self._times, f) for key, f in dates.ISO_CALENDAR.items()}
        )


class _Strings:
    def __init__(self, series: Series) -> None:
        self._name, self._texts = series.name, series.values.read(STRING)
        self._gaps = is_missing(series.values)

    def __getattr__(self, name: str) -> Any:
        raise UnsupportedError(f"str.{name} cannot be traced")

    def _result(self, value: Any, gap: Any = np.nan) -> Series:
        return Series(where(self._gaps, gap, Array(value)), self._name)

    def lower(self) -> Series:
        return self._result(text.lower(self._texts))

    def len(self) -> Series:
        op = self._texts.op
        present = ~op.Equal(text.characters(self._texts).padded(), "")
        return self._result(op.ReduceSum(present.astype(np.float64), [1], keepdims=0))

    def contains(self, pat: str, case: bool = True, *, na: bool = False, regex: bool = True) -> Series:
        inner = f"(?{'' if case else 'i'}:{pat if regex else re.escape(pat)})"
        return self._result(text.matches(self._texts, f"(?s:.*){inner}(?s:.*)"), na)

    def startswith(self, pat: str, na: bool = False) -> Series:
        return self._result(text.matches(self._texts, f"{re.escape(pat)}(?s:.*)"), na)

    def endswith(self, pat: str, na: bool = False) -> Series:
        return self._result(text.matches(self._texts, f"(?s:.*){re.escape(pat)}"), na)


@stands_for("pandas.Series")
def _series(data: Any, index: Any = None, dtype: Any = None, name: Any = None) -> Any:
    values = as_array(data) if isinstance(data, Symbolic) else FUNCTIONS["numpy.full"](index, data)
    series = Series(values.copy(), data.name if name is None and isinstance(data, Series) else name)
    return series if dtype is None else series.astype(dtype)


@stands_for("pandas.to_datetime")
def _to_datetime(arg: Any, errors: str = "raise") -> Any:
    as_array(arg).read(MOMENT)
    if arg.dtype != MOMENT:
        raise UnsupportedError("parsing dates cannot be traced: give the column as datetimes")
    return arg


@stands_for("pandas.to_numeric")
def _to_numeric(arg: Any, errors: str = "raise") -> Any:
    if arg.dtype == STRING:
        raise UnsupportedError("parsing numbers cannot be traced: give the column as numbers")
    return arg


@stands_for("pandas.cut")
def _cut(x: Series, bins: Any, right: bool = True, labels: Any = None, include_lowest: bool = False) -> Series:
    if np.ndim(bins) == 0 or labels is None:
        raise UnsupportedError("cut can be traced with fixed edges and labels only")
    places: Any = np.digitize(x.values, bins, right=right)
    if include_lowest:
        places = where(x == bins[0], 1, places)
    return Series(places, x.name).map(dict(enumerate(range(len(bins) - 1) if labels is False else labels, 1)))


FUNCTIONS.update(dict.fromkeys(("pandas.isna", "pandas.isnull"), lambda x: broadcast(is_missing, x)))
FUNCTIONS.update(dict.fromkeys(("pandas.notna", "pandas.notnull"), lambda x: ~broadcast(is_missing, x)))
