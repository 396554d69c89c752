"""A symbolic pandas Series, and the functions of pandas that take one column."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from onnxhub.ir import STRING, Value
from onnxhub.ml.text import parsing
from onnxhub.trace.lookups import looked_up
from onnxhub.trace.numpy.arrays import Array, as_array, gaps_of, is_missing, unmasked, with_gaps
from onnxhub.trace.numpy.elementwise import where
from onnxhub.trace.numpy.functions import full
from onnxhub.trace.pandas import categories, installed
from onnxhub.trace.pandas.labelled import Labelled
from onnxhub.trace.paths import Path, refuse, require
from onnxhub.trace.scalar.builtins import on_scalars
from onnxhub.trace.scalar.merging import apply_by_row, by_length, rows_of
from onnxhub.trace.scalar.values import Number, Scalar, cell_of
from onnxhub.trace.symbolic import FUNCTIONS, HELPERS, Rows, Symbolic, broadcast, helper, mixes_rows, stands_for


class Series(Labelled):
    real = "pandas.Series"
    priority = 1
    ndim = 1

    def __init__(self, values: Array, name: Any = None) -> None:
        self.values = values
        self.name = name

    def any_value(self) -> Value:
        return self.values.any_value()

    def mapped(self, function: Callable[..., Any], *operands: Any) -> Series:
        names = {x.name for x in operands if isinstance(x, Series)}
        result = function(*(x.values if isinstance(x, Series) else x for x in operands))
        return Series(result, self.name if len(names) == 1 else None)

    def changed(self, values: Array) -> Series:
        """Other values under the same name."""
        return Series(values, self.name)

    @property
    def dtype(self) -> Any:
        return installed.dtype_of(self.values)

    dtypes = dtype

    @property
    def shape(self) -> tuple[Rows]:
        return (Rows(self),)

    @property
    def loc(self) -> Series:
        return self

    def __getattr__(self, name: str) -> Any:
        if name in ("iloc", "iat", "at"):
            mixes_rows("picking some rows")
        if name in ("str", "dt", "cat"):
            return HELPERS[f"accessor {name}"](self)
        return super().__getattr__(name)

    def __iter__(self) -> Iterator[Any]:
        return rows_of(self)

    def __getitem__(self, key: Any) -> Any:
        return self.values[key]

    def __setitem__(self, key: Any, new: Any) -> None:
        self.values = where(key, unmasked(new, key), self.values)

    def rename(self, name: Any) -> Series:
        return Series(self.values, name)

    def to_frame(self, name: Any = None) -> Any:
        label = next((label for label in (name, self.name) if label is not None), 0)
        return FUNCTIONS["pandas.DataFrame"]({label: self})

    def tolist(self) -> Array:
        return self.values.copy()

    to_list = tolist

    def squeeze(self) -> Series:
        return self

    def any(self) -> Any:
        return FUNCTIONS["numpy.any"](self)

    def all(self) -> Any:
        return FUNCTIONS["numpy.all"](self)

    def between(self, left: Any, right: Any, inclusive: str = "both") -> Any:
        above = np.greater_equal if inclusive in ("both", "left") else np.greater
        below = np.less_equal if inclusive in ("both", "right") else np.less
        return above(self, left) & below(self, right)

    def case_when(self, caselist: list[tuple[Any, Any]]) -> Any:
        result = self
        # The first case that holds wins.
        for case in reversed(caselist):
            holds, new = (given(self) if callable(given) else given for given in case)
            result = result.mask(holds, new)
        return result

    def map(self, arg: Any, na_action: str | None = None) -> Any:
        if not hasattr(arg, "items"):
            return self._applied(on_scalars(arg), skips_gaps=na_action == "ignore")
        result = self.changed(looked_up(self.values, arg))
        return result.mask(self.isna()) if na_action == "ignore" else result

    def apply(self, func: Callable[..., Any], args: tuple[Any, ...] = (), **options: Any) -> Any:
        if isinstance(func, np.ufunc):
            return func(self, *args)
        return self._applied(lambda cell: on_scalars(func)(cell, *args, **options))

    def _applied(self, function: Callable[[Any], Any], *, skips_gaps: bool = False) -> Any:
        def run(path: Path) -> Any:
            gaps = gaps_of(self.values)
            if skips_gaps and gaps is not None and path.decide(gaps):
                return np.nan
            return function(cell_of(self.values, path))

        if self.values.is_open and self.values.given.first_text is not None:
            self.values.read(STRING)
        result = apply_by_row(run, self)
        if isinstance(result, list):
            refuse("it gives a tuple or a list for each row: give a pd.Series, or one value")
        return FUNCTIONS["pandas.DataFrame"](result) if isinstance(result, dict) else self.changed(result)


@helper("accessor cat")
class Categories:
    """`series.cat`."""

    def __init__(self, series: Series) -> None:
        self._series = series

    def __getattr__(self, name: str) -> Any:
        refuse(f"cat.{name} cannot be traced")

    @property
    def codes(self) -> Series:
        return Series(categories.codes_of(self._series.values))

    @property
    def categories(self) -> Any:
        return installed.pandas().Index(categories.categories_of(self._series.values, "the list"))

    def set_categories(self, new_categories: Any, ordered: bool | None = None) -> Series:
        values = self._series.values
        ordered = values.logical.ordered if ordered is None else ordered
        return self._series.changed(categories.as_categories(values, new_categories, ordered))

    def add_categories(self, new_categories: Any) -> Series:
        if self._series.values.logical.categories is None:
            return self._series.copy()
        return self.set_categories([*self.categories, *np.atleast_1d(new_categories).tolist()])


class Categorical(Series):
    real = "pandas.Categorical"

    @property
    def codes(self) -> Array:
        return categories.codes_of(self.values)


@stands_for("pandas.Categorical")
def _categorical(values: Any, categories: Any = None, ordered: bool = False, dtype: Any = None) -> Categorical:
    dtype = dtype or installed.pandas().CategoricalDtype(categories, ordered)
    return Categorical(Series(as_array(values)).astype(dtype).values)


@stands_for("pandas.cut")
def _cut(
    x: Any,
    bins: Any,
    right: bool = True,
    labels: Any = None,
    *,
    precision: int = 3,
    include_lowest: bool = False,
    ordered: bool = True,
) -> Series:
    values = categories.cut(as_array(x), bins, right, labels, include_lowest, precision, ordered)
    return x.changed(values) if isinstance(x, Series) else Categorical(values)


@stands_for("pandas.Series")
def _series(data: Any, index: Any = None, dtype: Any = None, name: Any = None) -> Any:
    if isinstance(data, dict):  # the results for one row
        return data
    if isinstance(data, list | tuple) and any(isinstance(item, Scalar) for item in data):
        return dict(zip(range(len(data)) if index is None else index, data, strict=True))
    data = by_length(data)
    values = as_array(data) if isinstance(data, Symbolic) and data.ndim else full(index, data)
    series = Series(values.copy(), data.name if name is None and isinstance(data, Series) else name)
    return series if dtype is None else series.astype(dtype)


@stands_for("pandas.to_numeric")
def _to_numeric(arg: Any, errors: str = "raise", downcast: str | None = None) -> Any:
    if errors not in ("raise", "coerce") or downcast == "float":
        refuse("to_numeric can be traced with errors='raise' or 'coerce', and without a cast down to float32")

    def parsed(x: Array) -> Array:
        if x.is_open and x.given.first_text is not None:
            x.read(STRING)
        if x.dtype != STRING:
            return x
        numbers, valid = parsing.parse_floats(x.read(), ascii_only=True)
        if errors == "raise":
            require((Array(valid) | is_missing(x) | (x == "")).read(), "a string is no number")
        return with_gaps(numbers, gaps_of(x))

    return broadcast(parsed, arg)


@stands_for("pandas.isna", "pandas.isnull")
def _is_na(x: Any) -> Any:
    if isinstance(x, Scalar) and not isinstance(x, Number):
        return False  # a missing one takes a path of its own
    return broadcast(is_missing, x)


@stands_for("pandas.notna", "pandas.notnull")
def _not_na(x: Any) -> Any:
    return _is_na(x) is False or ~_is_na(x)


def _type_test(name: str) -> Callable[[Any], Any]:
    return lambda x: getattr(installed.pandas().api.types, name)(installed.empty_like(as_array(x)))


for _kind in ("numeric", "object", "string", "bool", "integer", "float", "datetime64_any"):
    FUNCTIONS[f"pandas.is_{_kind}_dtype"] = _type_test(f"is_{_kind}_dtype")
