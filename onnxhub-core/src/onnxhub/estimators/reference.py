"""Runs an estimator on the graph's feeds, put back into the frame, array or sparse matrix that it expects."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

from onnxhub.estimators.inputs import InputColumns
from onnxhub.ir import STRING, Array, Variable
from onnxhub.plugins import Scope
from onnxhub.verify.hints import Clues, gather_clues


@dataclass
class Oracle:
    scope: Scope
    model: Any
    native: Callable[[Any], Any] | None
    columns: InputColumns | None = None
    methods: dict[str, tuple[str, int | None]] = field(default_factory=dict)
    """Each output's method, and its place if the method returns a list."""
    scores: dict[str, str] = field(default_factory=dict)
    _clues: dict[str, Clues] | None = None

    @property
    def sparse(self) -> bool:
        return self.scope.options.sparse_input or (self.scope.sample is not None and self.scope.sample.sparse)

    @property
    def library(self) -> str | None:
        preferred = ["polars"] if self.scope.sample is not None and self.scope.sample.library == "polars" else []
        return next((name for name in (*preferred, "pandas", "polars") if importlib.util.find_spec(name)), None)

    def lack(self, named: bool) -> str:
        return "the model was fitted on a frame: pip install pandas" if named and not self.library else ""

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Any]:
        # Each call gets data of its own, since a model with copy=False writes into it.
        results = {method: getattr(self.model, method)(self._data(feeds)) for method in dict(self.methods.values())}
        return {name: results[m] if index is None else results[m][index] for name, (m, index) in self.methods.items()}

    def steps(self, feeds: Mapping[str, Array]) -> dict[Variable, Any]:
        """Watches the model run, and keeps what each part's methods first return. The model itself is left as it is."""
        outputs = {id(o.source): o.outputs[0] for o in self.scope.topology.operators if o.kind and len(o.outputs) == 1}
        seen: dict[Variable, dict[str, Any]] = {}

        def watch(frame: FrameType, event: str, result: Any) -> None:
            if event == "return" and result is not None and (variable := outputs.get(id(frame.f_locals.get("self")))):
                kept = result.copy() if isinstance(result, np.ndarray) else result
                seen.setdefault(variable, {}).setdefault(frame.f_code.co_name, kept)

        previous = sys.getprofile()
        sys.setprofile(watch)
        try:
            self.run(feeds)
        finally:
            sys.setprofile(previous)
        return seen

    def _data(self, feeds: Mapping[str, Array]) -> Any:
        data = next(iter(feeds.values())).copy() if self.columns is None else self._table(self.columns, feeds)
        return self.native(data) if self.native else data

    def _table(self, columns: InputColumns, feeds: Mapping[str, Array]) -> Any:
        if self._clues is None:
            self._clues = gather_clues(columns.op.graph)
        first = next(iter(feeds.values()))
        if not columns.named and first.dtype != STRING and columns.whole_name in columns.inputs:
            return importlib.import_module("scipy.sparse").csr_matrix(first) if self.sparse else first.copy()
        arrays: dict[str, Any] = {}
        categorical = {title: list(levels) for title, levels in columns.levels.items()}
        for name, positions in columns.inputs.items():
            for offset, position in enumerate(positions):
                title, values = columns.names[position], feeds[name].reshape(len(first), -1)[:, offset]
                arrays[title] = self._column(title, values, columns.dtypes[position], self._clues[name].is_text(offset))
                if levels := self._clues[name].levels:
                    categorical[title] = levels
        ordered = {
            title: arrays[title] if title in arrays else self._filler(title, len(first)) for title in columns.names
        }
        if not columns.named:
            return (
                next(iter(ordered.values()))
                if columns.flat
                else np.column_stack([a.astype(object) for a in ordered.values()])
            )
        return self._frame(ordered, categorical)

    def _column(self, title: str, values: Array, dtype: Any, is_text: bool) -> Array:
        if dtype is not None and dtype.kind == "M":
            return values.astype("datetime64[us]")
        if values.dtype != STRING:
            # A frame that is fed as one matrix gets its columns' own types back, where they hold the values.
            with np.errstate(invalid="ignore"):
                own: Array = values.astype(values.dtype if dtype is None else dtype)
            return own if np.array_equal(own, values) else values.copy()
        marker = self.scope.options.missing_string
        if is_text and not marker:
            return values.copy()
        sample = self.scope.sample
        none = self.library == "polars" or (sample is not None and title in sample.nones)
        return np.where(values == (marker or ""), np.array(None if none else np.nan, object), values)

    def _filler(self, title: str, rows: int) -> Array:
        """For a column that the graph never reads, but that the source wants to see."""
        known = None if self.scope.sample is None else self.scope.sample.arrays.get(title)
        return np.zeros(rows) if known is None or not len(known) else np.repeat(known[:1], rows)

    def _frame(self, arrays: Mapping[str, Array], categorical: Mapping[str, list[Any]]) -> Any:
        library = importlib.import_module(self.library or "pandas")
        if self.library == "polars":
            frame = library.DataFrame({title: a.tolist() if a.dtype == STRING else a for title, a in arrays.items()})
            return frame.cast(
                {title: library.Categorical for title in categorical if frame.schema[title] == library.String}
            )
        return library.DataFrame(
            {
                title: _categorical(library, a, categorical[title])
                if title in categorical
                else library.Series(a, dtype=a.dtype)
                for title, a in arrays.items()
            }
        )


def _categorical(pandas: Any, values: Array, levels: list[Any]) -> Any:
    """Known categories keep their codes and their type, and unseen ones come after them."""
    whole = all(isinstance(level, int | np.integer) for level in levels)
    items = [
        None if item is None or item != item else int(item) if whole and not item % 1 else item
        for item in values.tolist()
    ]
    return pandas.Categorical(items, [item for item in dict.fromkeys([*levels, *items]) if item is not None])
