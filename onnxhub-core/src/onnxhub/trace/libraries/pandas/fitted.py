"""Constant Series, frames and indexes, in which one row's value is looked up."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from onnxhub.trace.flow.state import refuse
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.libraries.numpy.in_python import at_places, places_of_true
from onnxhub.trace.libraries.pandas import in_python
from onnxhub.trace.libraries.pandas.frames import Frame, data_frame
from onnxhub.trace.libraries.pandas.lookups import picked, places_of_keys
from onnxhub.trace.libraries.pandas.rows import SeriesRow
from onnxhub.trace.libraries.pandas.series import Accessor, Series
from onnxhub.trace.libraries.python import lists
from onnxhub.trace.libraries.python.keys import is_found, place_among
from onnxhub.trace.libraries.python.operands import raise_where
from onnxhub.trace.rules import registry, rule
from onnxhub.trace.values.arrays import Array, as_array
from onnxhub.trace.values.containers import parts_of
from onnxhub.trace.values.local import Local
from onnxhub.trace.values.row_checks import require
from onnxhub.trace.values.scalars import Scalar
from onnxhub.trace.values.symbolic import Symbolic

if TYPE_CHECKING:
    import pandas as pd


def _cells(column: pd.Series | pd.Index) -> object:
    """What indexing a Series or an Index gives."""
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
    if is_plain:
        return column.to_numpy()
    return np.array([*column, None], object)[:-1]


@rule("pandas.Index.get_loc")
def _place_of(index: pd.Index, key: Any) -> object:
    if not index.is_unique:
        refuse("it looks up a label that may stand twice in its table: drop the duplicates")
    place = place_among(key, list(index))
    raise_where(~is_found(place), KeyError, "a value is no label of its table")
    return place


class _FittedRow(SeriesRow):
    """A row of a constant frame. All its numbers are one lookup."""

    def __init__(self, frame: pd.DataFrame, place: object) -> None:
        super().__init__(frame.columns, lambda label: call(operator.getitem, _cells(frame[label]), place))
        self._frame, self._place = frame, place

    @property
    def values(self) -> Any:
        table = self._frame.to_numpy()
        if self.stored or table.dtype == object:
            return super().values
        return call(operator.getitem, table, self._place)

    def attribute(self, name: str) -> Any:
        if name == "name":
            return call(operator.getitem, _cells(self._frame.index), self._place)
        return super().attribute(name)


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Accessor):
    """Some rows of a constant table, as a mask or a list of places picks them."""

    table: Any
    places: Any

    def _items(self) -> object:
        return call(at_places, _cells(self.table), self.places)

    def entries(self) -> list[Any]:
        if self.table.ndim == 2:
            return list(self.table.columns)
        return lists.entries_of(self._items())

    def length(self) -> Any:
        return call(len, self.places)

    def attribute(self, name: str) -> Any:
        if name == "empty":
            return call(operator.eq, self.length(), 0)
        if name == "shape":
            return (self.length(), *self.table.shape[1:])
        if name == "index":
            return Selection(self.table.index, self.places).attribute("values")
        if name in ("iloc", "iat"):
            return _ByPlace(self)
        if self.table.ndim == 2 and name in self.table.columns:
            return self[name]
        if self.table.ndim == 1 and name == "values":
            return self._items()
        if self.table.ndim == 1 and name in ("tolist", "to_list", "to_numpy"):
            return self._items
        if self.table.ndim == 1 and name == "item":
            return lambda: call(in_python.only_item, self._items())
        refuse(f"{name} of some rows of a table cannot be traced: take one with iloc[0], or a column's values")

    def __getitem__(self, key: object) -> Any:
        if self.table.ndim == 1 or isinstance(key, Symbolic | slice):
            refuse("some rows of a table can be traced with iloc, or by the name of a column")
        return Selection(self.table[key], self.places)


@dataclass(frozen=True, eq=False, repr=False)
class _ByPlace(Accessor):
    rows: Selection

    def __getitem__(self, key: object) -> Any:
        place, *rest = parts_of(key)
        return _by_place(self.rows.table, (call(operator.getitem, self.rows.places, place), *rest))


def _is_mask(key: object) -> bool:
    return isinstance(key, Local) and key.dtype == bool


def _by_place(table: pd.DataFrame | pd.Series, key: Any) -> object:
    """`table.iloc[key]`."""
    place, *rest = parts_of(key)
    if rest and isinstance(rest[0], Symbolic):
        return call(operator.getitem, table.to_numpy(), key)
    if rest:
        table = table.iloc[:, rest[0]]
    if isinstance(place, list | Local):
        return Selection(table, call(places_of_true, place) if _is_mask(place) else place)
    if table.ndim == 2:
        return _FittedRow(table, place)
    return call(operator.getitem, _cells(table), place)


def _by_label(table: pd.DataFrame | pd.Series, key: Any) -> object:
    """`table.loc[key]`."""
    is_whole_key = not isinstance(key, tuple) or (table.ndim == 1 or len(key) == table.index.nlevels > 1)
    label, *rest = (key,) if is_whole_key else key
    if rest and isinstance(rest[0], Symbolic):
        return _by_place(table, (call(table.index.get_loc, label), _place_of(table.columns, rest[0])))
    if rest:
        table = table.loc[:, rest[0]]
    if _is_mask(label):
        return _by_place(table, label)
    if isinstance(label, list | Local):
        return _by_place(table, call(list, call(map, table.index.get_loc, label)))
    if isinstance(label, Symbolic) and not isinstance(label, Scalar):
        places = places_of_keys(as_array(label), list(table.index))
        require(places < len(table), "a value is no label of its table", KeyError)
        return _of_all_rows(table, Array(places))
    return _by_place(table, _place_of(table.index, label))


def _of_all_rows(table: pd.DataFrame | pd.Series, places: Array) -> Frame | Series:
    """For a column of places that are in range."""
    if table.ndim == 2:
        return data_frame({label: _of_all_rows(column, places) for label, column in table.items()})
    return Series(picked(places.read(), [*table.tolist(), table.iloc[0]]), table.name)


rule("pandas.Series.__getitem__")(_by_label)
registry.rule("pandas.Series.get")(in_python.value_or)


@rule("pandas.DataFrame.__getitem__")
def _of_frame(frame: pd.DataFrame, key: Any) -> object:
    if _is_mask(key):
        return _by_place(frame, key)
    return _by_label(frame.T, key)


@rule("pandas.Index.__getitem__", "pandas.RangeIndex.__getitem__")
def _of_index(index: object, key: object) -> object:
    return call(operator.getitem, _cells(index), key)


@rule(*(f"pandas.core.indexing.{name}.__getitem__" for name in ("_LocIndexer", "_AtIndexer", "_iAtIndexer")))
def _through(indexer: Any, key: Any) -> object:
    if indexer.name in ("iloc", "iat"):
        return _by_place(indexer.obj, key)
    return _by_label(indexer.obj, key)
