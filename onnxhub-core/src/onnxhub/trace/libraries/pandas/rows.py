"""One row of a frame, as `apply(axis=1)`, `iterrows` and `itertuples` give it, and a Series of one row's values."""

from __future__ import annotations

import functools
import operator
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from onnxhub.ir.types import DTypeLike
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter.calls import call, for_each_option
from onnxhub.trace.libraries.pandas import in_python, installed
from onnxhub.trace.rules import Native
from onnxhub.trace.values.local import Local, as_local
from onnxhub.trace.values.merging import for_each_case
from onnxhub.trace.values.records import Row
from onnxhub.trace.values.scalars import Scalar
from onnxhub.trace.values.symbolic import RowLabel, Symbolic

if TYPE_CHECKING:
    import pandas as pd

_REDUCTIONS = ("sum", "prod", "mean", "max", "min", "std", "var", "median")


class SeriesRow(Row):
    @property
    def _is_tuple(self) -> bool:
        return self.kind == "builtins.tuple"

    def attribute(self, name: str) -> Any:
        """A cell is an attribute too. In a Series, a method of that name wins."""
        if name in self.labels and (self._is_tuple or not hasattr(installed.pandas().Series, name)):
            return self.cell(name)
        if name in in_python.ROW_METHODS:
            return Native(functools.partial(call, in_python.ROW_METHODS[name], self), raw=True)
        if name in _REDUCTIONS:
            return functools.partial(self._reduced, name)
        if name == "name":
            return RowLabel()
        if name in ("iloc", "iat"):
            return running().heap.freeze(self.entries())
        if name in ("index", "loc", "at", "values", "copy", "keys", "to_numpy"):
            return getattr(self, name)
        if hasattr(self.real_class, name):
            refuse(f"{name} of a row cannot be traced: take its cells one by one")
        return super().attribute(name)

    def set_attribute(self, name: str, value: object) -> None:
        if name not in self.labels:
            super().set_attribute(name, value)
        self.store(name, value)

    @property
    def index(self) -> pd.Index:
        return installed.pandas().Index(self.labels)

    @property
    def loc(self) -> SeriesRow:
        return self

    at = loc

    def keys(self) -> list[Any]:
        return list(self.labels)

    def to_numpy(self, dtype: DTypeLike = None) -> Local:
        return as_local(self.entries(), dtype)

    def entries(self) -> list[Any]:
        return [self.cell(label) for label in self.labels]

    def length(self) -> int:
        return len(self.labels)

    def _reduced(self, name: str) -> object:
        """Missing values are skipped."""
        function = getattr(np, f"nan{name}")
        if name in ("std", "var"):
            return call(function, self.values, ddof=1)
        return call(function, self.values)

    def __contains__(self, label: Hashable) -> Any:
        members = self.entries() if self._is_tuple else self.labels
        return call(operator.contains, tuple(members), label)

    def __getitem__(self, key: object) -> Any:
        return for_each_case(key, self._item)

    def _item(self, key: Any) -> Any:
        """By place in a named tuple, and by label in a Series."""
        if self._is_tuple:
            is_place = isinstance(key, int) and -len(self.labels) <= key < len(self.labels)
            if is_place:
                return self.cell(self.labels[key])
            return call(operator.getitem, tuple(self.entries()), key)
        if isinstance(key, Scalar) and key.options is not None:
            return for_each_option(key, self._item)
        if isinstance(key, Symbolic):
            return call(operator.getitem, {label: self.cell(label) for label in self.labels}, key)
        if isinstance(key, list) or np.ndim(key):
            return SeriesRow.of({label: self._item(label) for label in running().heap.current(key)})
        if key not in self.labels:
            if not running().has_handler:
                refuse(f"it reads the column {key!r}, which its input lacks")
            throw(KeyError(key))
        return self.cell(key)

    def __setitem__(self, label: object, value: object) -> None:
        if isinstance(label, Scalar) and label.options is not None:
            for_each_option(label, lambda one: self.store(one, value))
        elif isinstance(label, Symbolic | list):
            refuse("a store into a row can be traced for one constant label")
        else:
            self.store(label, value)
