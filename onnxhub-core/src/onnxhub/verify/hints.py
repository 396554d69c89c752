"""Probe hints: what is worth trying in each column of an input, such as thresholds, categories, words and ranges."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from onnxhub.data.feeds import GraphInputs
from onnxhub.data.readers.batches import Key
from onnxhub.ir.types import Array

Role = Literal["threshold", "category", "typical", "word", "edge", "low", "high"]
EVERY = -1
"""Stands for all columns."""


@dataclass(frozen=True)
class ProbeHint:
    """Values to try, each with its column."""

    role: Role
    columns: Array
    values: Array
    categorical: bool = False
    """Whether the source wants a column of a categorical type."""

    @classmethod
    def of(cls, role: Role, values: object, width: int | None = None) -> ProbeHint:
        """From whole rows of this width, or from a flat list that holds for every column."""
        array = np.asarray(values)
        if array.dtype.kind in "US":
            array = array.astype(object)
        if width is not None and array.ndim == 2 and array.shape[1] == width:
            return cls(role, np.tile(np.arange(width), len(array)), array.ravel())
        return cls(role, np.full(array.size, EVERY), array.ravel())

    def where(self, kept: Array) -> ProbeHint:
        return replace(self, columns=self.columns[kept], values=self.values[kept])


@dataclass
class InputHints:
    """All that was found for one input."""

    found: list[ProbeHint] = field(default_factory=list)
    _pools: dict[Role, dict[int, Array]] = field(default_factory=dict)

    @property
    def levels(self) -> list[object]:
        """The categories in order, if the source wants a column of a categorical type."""
        return next((hint.values.tolist() for hint in self.found if hint.categorical), [])

    def pool(self, role: Role, column: int) -> Array:
        """All values of one role for a column."""
        if role not in self._pools:
            self._pools[role] = _by_column([hint for hint in self.found if hint.role == role])
        pools = self._pools[role]
        parts = [pools[key] for key in (column, EVERY) if key in pools]
        return np.concatenate(parts) if parts else np.zeros(0)


def _by_column(hints: list[ProbeHint]) -> dict[int, Array]:
    if not hints:
        return {}
    columns = np.concatenate([hint.columns for hint in hints])
    values = np.concatenate([hint.values for hint in hints])
    order = np.argsort(columns, kind="stable")
    keys, starts = np.unique(columns[order], return_index=True)
    return dict(zip(keys.tolist(), np.split(values[order], starts[1:]), strict=True))


def beside(values: Array) -> Array:
    """The values, then their neighbours below, then those above."""
    if values.dtype.kind != "f":
        return np.concatenate([values, values - 1, values + 1])
    number = values.dtype.type
    # A smaller neighbour of zero may become zero on the way: frameworks flush subnormal numbers, or cast to float32.
    tiny = number(max(float(np.finfo(values.dtype).tiny), 1e-30))
    with np.errstate(over="ignore"):  # the largest number's neighbour is infinity
        below = np.where(values == 0, -tiny, np.nextafter(values, number(-np.inf)))
        above = np.where(values == 0, tiny, np.nextafter(values, number(np.inf)))
    return np.concatenate([values, below, above])


def categories_by_column(graph: GraphInputs, hints: Mapping[str, InputHints]) -> dict[Key, Collection[object]]:
    """What the model knows in each column of categories, under each name and position that the column may have."""
    known: dict[Key, Collection[object]] = {}
    places = {feature: place for place, feature in enumerate(graph.features)}
    for name in graph.types:
        for key in graph.columns_of(name):
            offset = key if isinstance(key, int) else places.get(key, 0)
            if categories := set(hints[name].pool("category", offset if graph.is_one_matrix else 0).tolist()):
                known[key] = categories
    return known
