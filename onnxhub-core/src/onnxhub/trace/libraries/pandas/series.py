"""A symbolic pandas Series, and the functions of pandas that take one column."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from onnxhub.ir import STRING, Value
from onnxhub.ml.text import parsing
from onnxhub.trace.flow.conditions import Condition
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.libraries.numpy.elementwise import where
from onnxhub.trace.libraries.pandas import categories, installed
from onnxhub.trace.libraries.pandas.labelled import Labelled
from onnxhub.trace.rules import rule
from onnxhub.trace.values.arrays import Array, as_array, gaps_of, is_missing, unmasked, with_gaps
from onnxhub.trace.values.cells import broadcast, cell_of
from onnxhub.trace.values.entries import EachRow
from onnxhub.trace.values.local import Local, as_local
from onnxhub.trace.values.one_row import OneRow
from onnxhub.trace.values.records import Row
from onnxhub.trace.values.row_checks import require
from onnxhub.trace.values.scalars import Number, Scalar, truth_value
from onnxhub.trace.values.symbolic import RowLabel, Rows, Symbolic

if TYPE_CHECKING:
    pass


class Accessor(Symbolic):
    """A helper of a frame or a Series, such as `.str` or `.loc`. It has no class that the code could ask about."""

    stands_for = "pandas.accessor"
    is_indexed_by_row = False


class Series(Labelled):
    stands_for = "pandas.Series"
    is_indexed_by_row = True
    priority = 1
    ndim = 1

    def __init__(self, values: Array, name: Hashable = None) -> None:
        self.values = values
        self.name = name

    def any_value(self) -> Value:
        return self.values.any_value()

    def mapped(self, function: Callable[..., Any], *operands: object) -> Series:
        """The result keeps its name if all Series among the operands share it."""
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

    iloc = iat = at = loc

    def entries(self) -> list[Any]:
        return [EachRow(self.cell())]

    def cell(self, *, is_numpy: bool = False) -> Any:
        """What code gets for one row."""
        values = self.values
        if values.is_open and values.given.first_text is not None:
            values.read(STRING)
        if values.is_nullable:
            return cell_of(values, is_numpy=is_numpy, missing=installed.pandas().NA)
        return cell_of(values, is_numpy=is_numpy)

    def row(self) -> Any:
        return self.cell(is_numpy=True)

    def items(self) -> list[Any]:
        return [EachRow((RowLabel(), self.cell()))]

    def copy(self, deep: object = True) -> Series:
        return type(self)(self.values.copy(), self.name)

    def blended(self, condition: Condition, other: Series) -> Series:
        return self.changed(self.values.blended(condition, other.values))

    def set_attribute(self, name: str, value: object) -> None:
        if name == "name":
            self.become(self.rename(value))
        elif not (name == "index" and isinstance(value, Rows)):
            super().set_attribute(name, value)

    def __getitem__(self, key: object) -> Any:
        return self.values[key]

    def __setitem__(self, key: Any, new: Any) -> None:
        is_whole = isinstance(key, slice) and key == slice(None)
        mask = self.isna() | True if is_whole else key
        self.become(self.changed(where(mask, unmasked(new, key), self.values)))

    def rename(self, name: Hashable) -> Series:
        return Series(self.values, name)

    def tolist(self) -> Array:
        return self.values.tolist()

    to_list = tolist

    def squeeze(self) -> Series:
        return self

    def any(self) -> Any:
        return np.any(self)

    def all(self) -> Any:
        return np.all(self)

    def between(self, left: Any, right: Any, inclusive: str = "both") -> object:
        above = np.greater_equal if inclusive in ("both", "left") else np.greater
        below = np.less_equal if inclusive in ("both", "right") else np.less
        return above(self, left) & below(self, right)

    def case_when(self, caselist: list[tuple[object, object]]) -> Series:
        result = self
        # The first case that holds wins.
        for case in reversed(caselist):
            holds, new = map(self._resolved, case)
            result = result.mask(holds, new)
        return result


@rule("pandas.Series.cat", is_attribute=True)
class Categories(Accessor):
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

    def set_categories(self, new_categories: object, ordered: bool | None = None) -> Series:
        values = self._series.values
        if ordered is None:
            ordered = values.logical.ordered
        return self._series.changed(categories.as_categories(values, new_categories, ordered))

    def add_categories(self, new_categories: ArrayLike) -> Series:
        if self._series.values.logical.categories is None:
            is_old = self._series.isin(np.atleast_1d(new_categories).tolist())
            require(~as_array(is_old).read(), "new categories must not include old categories")
            return self._series.copy()
        return self.set_categories([*self.categories, *np.atleast_1d(new_categories).tolist()])


class Categorical(Series):
    stands_for = "pandas.Categorical"

    @property
    def codes(self) -> Array:
        return categories.codes_of(self.values)


@rule("pandas.Categorical")
def _categorical(values: object, categories: object = None, ordered: bool = False, dtype: object = None) -> Categorical:
    dtype = dtype or installed.pandas().CategoricalDtype(categories, ordered)
    return Categorical(Series(as_array(values)).astype(dtype).values)


@rule("pandas.cut")
def _cut(
    x: object,
    bins: object,
    right: bool = True,
    labels: object = None,
    *,
    precision: int = 3,
    include_lowest: bool = False,
    ordered: bool = True,
) -> OneRow | Series | Categorical:
    if isinstance(x, list | Local):
        return OneRow(
            _cut(
                as_local(x).one_row(),
                bins,
                right,
                labels,
                precision=precision,
                include_lowest=include_lowest,
                ordered=ordered,
            )
        )
    values = categories.cut(as_array(x), bins, right, labels, include_lowest, precision, ordered)
    if isinstance(x, Series):
        return x.changed(values)
    return Categorical(values)


@rule("pandas.to_numeric")
def _to_numeric(arg: object, errors: str = "raise", downcast: str | None = None) -> object:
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


@rule("pandas.isna", "pandas.isnull")
def _is_na(x: object) -> Any:
    if isinstance(x, Number):
        if x.is_float:
            return truth_value(running().test(x.value.op.IsNaN(x.value), x.lanes))
        return False
    if isinstance(x, Scalar):
        return False  # a missing one is an alternative of its own
    return broadcast(is_missing, as_local(x) if isinstance(x, list | Row) else x)


@rule("pandas.notna", "pandas.notnull")
def _not_na(x: object) -> object:
    if isinstance(x, Scalar):
        return call(operator.not_, _is_na(x))
    return ~_is_na(x)


def _type_test(name: str) -> Callable[[object], object]:
    return lambda x: getattr(installed.pandas().api.types, name)(installed.empty_like(as_array(x)))


for _kind in ("numeric", "object", "string", "bool", "integer", "float", "datetime64_any"):
    rule(f"pandas.api.types.is_{_kind}_dtype")(_type_test(f"is_{_kind}_dtype"))
