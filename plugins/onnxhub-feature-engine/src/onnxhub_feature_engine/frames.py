"""The frame that a converter edits, as the transformer's own code edits a DataFrame."""

from __future__ import annotations

import itertools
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
    """Columns by the transformer's names for them. One that is never read keeps its place in the input's blocks."""

    def __init__(self, op: Builder, table: Table, names: Sequence[Hashable]) -> None:
        self.op = op
        self._places: dict[Hashable, tuple[Table, int]] = {}
        self.assign(names, table)

    def assign(self, names: Iterable[Hashable], table: Table) -> None:
        """Replaces the columns of these names, or else appends them."""
        self._places.update({name: (table, position) for position, name in enumerate(names)})

    def __setitem__(self, name: Hashable, column: Value) -> None:
        self.assign([name], Table([column]))

    def drop(self, names: Iterable[Hashable]) -> None:
        for name in set(names):
            del self._places[name]

    def table(self, names: Iterable[Hashable] | None = None) -> Table:
        """Some columns, or else all."""
        chosen = list(self._places if names is None else names)
        runs = itertools.groupby((self._places[name] for name in chosen), lambda place: place[0])
        parts = [table.select([position for _, position in run]) for table, run in runs]
        return Table.concat(parts).replace(names=[str(name) for name in chosen], sparse=False)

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
