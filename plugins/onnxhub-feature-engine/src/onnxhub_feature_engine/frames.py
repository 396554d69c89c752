"""The frame that a converter edits, as the transformer's own code edits a DataFrame."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Table, Value
from onnxhub.ml import check_feature_count, is_missing
from onnxhub.trace import as_symbolic, as_table
from onnxhub_feature_engine.plugin import registry

_NAMES_SHOWN = 5


class Frame:
    """Columns by the transformer's names for them."""

    def __init__(self, op: Builder, table: Table, names: Sequence[Hashable]) -> None:
        self.op = op
        self._table = _named(table, names)
        self._waiting: list[Table] = []
        """Assignments are made together when one of their columns is read, since each copies the table."""
        self._waiting_names: set[str] = set()

    def assign(self, names: Iterable[Hashable], table: Table) -> None:
        """Replaces the columns of these names, or else appends them."""
        self._waiting.append(_named(table, names))
        self._waiting_names.update(self._waiting[-1].names or ())

    def __setitem__(self, name: Hashable, column: Value) -> None:
        self.assign([name], Table([column]))

    def drop(self, names: Iterable[Hashable]) -> None:
        self._table = self.table().drop(names)

    def table(self, names: Iterable[Hashable] | None = None) -> Table:
        """Some columns, or else all."""
        chosen = None if names is None else [str(name) for name in names]
        if chosen is None or not self._waiting_names.isdisjoint(chosen):
            self._table = self._table.assign(Table.concat(self._waiting))
            self._waiting, self._waiting_names = [], set()
        return self._table if chosen is None else self._table.subset(chosen)

    def column(self, name: Hashable, like: npt.DTypeLike | None = None) -> Value:
        """`[N, 1]` in its own dtype. An input that has none yet takes `like`."""
        return self.table([name]).column(0, like)

    def floats(self, name: Hashable) -> Value:
        """`[N, 1]`. Like pandas, it leaves float32 as it is."""
        column = self.table([name])
        if column.dtypes[0] == np.float32:
            return column.matrix(np.float32)
        return column.matrix(np.float64)

    def require_present(self, names: Iterable[Hashable]) -> None:
        for name in names:
            column = self.column(name)
            if column.dtype.kind not in "biu":
                self.op.require(~is_missing(self.op, column), f"column {name!r} holds a missing value")

    def require_finite(self, names: Sequence[Hashable]) -> None:
        if not names:
            return
        shown = ", ".join(map(repr, names[:_NAMES_SHOWN])) + ", ..." * (len(names) > _NAMES_SHOWN)
        is_finite = abs(self.table(names).matrix()) < np.inf
        self.op.require(is_finite, f"a value is missing or infinite in {shown}")


def _named(table: Table, names: Iterable[Hashable]) -> Table:
    return Table(table.blocks, [str(name) for name in names])


Edit = TypeVar("Edit", bound=Callable[[Builder, Any, Frame], None])


def edits(*kinds: type) -> Callable[[Edit], Edit]:
    """Registers `function(op, transformer, frame)`, which changes the frame as `transform` would."""

    def register(function: Edit) -> Edit:
        @registry.converter(*kinds, takes="tables")
        def convert(op: Builder, transformer: Any, x: Table) -> Table:
            name = type(transformer).__name__
            if not hasattr(transformer, "n_features_in_"):
                raise UnsupportedError(f"this {name} is not fitted: call fit before you save it")
            check_feature_count(transformer.n_features_in_, x.width)
            try:
                frame = Frame(op, x, transformer.feature_names_in_)
                function(op, transformer, frame)
            except AttributeError as error:
                if error.obj is not transformer:
                    raise
                raise UnsupportedError(
                    f"the release that saved this {name} gave it no {error.name}: fit it again"
                ) from error
            return frame.table()

        return function

    return register


def with_numpy(function: Callable[..., Any], *columns: Value) -> Value:
    """A NumPy function of columns, with NumPy's own rules for signs, ties and infinities."""
    return as_table(function(*map(as_symbolic, columns))).tensor()


def rounded(values: Value, precision: int | None) -> Value:
    if precision is None:
        return values
    return with_numpy(lambda x: np.round(x, precision), values)
