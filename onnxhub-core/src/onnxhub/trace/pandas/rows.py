"""One row of a frame, as `apply(axis=1)`, `iterrows` and `itertuples` give it."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from onnxhub.trace.paths import Path
from onnxhub.trace.scalar.values import Number, cell_of, scalar_of

if TYPE_CHECKING:
    from onnxhub.trace.pandas.frames import Frame


class Row:
    """A cell is made when it is read, since a missing string there is a path of its own."""

    def __init__(self, frame: Frame, path: Path, *, is_series: bool = True) -> None:
        vars(self).update(_frame=frame, _path=path, _is_series=is_series, assigned_cells={})

    def keys(self) -> list[Any]:
        return list(dict.fromkeys([*self._frame.keys(), *self.assigned_cells]))

    def items(self) -> list[tuple[Any, Any]]:
        return [(label, self[label]) for label in self.keys()]

    def get(self, label: Any, default: Any = None) -> Any:
        return self[label] if label in self else default  # noqa: SIM401 - this is get

    @property
    def values(self) -> list[Any]:
        return list(self)

    iloc = values

    def __iter__(self) -> Iterator[Any]:
        return (self[label] for label in self.keys())

    def __contains__(self, label: object) -> bool:
        return label in self.keys()

    def __getitem__(self, label: Any) -> Any:
        if isinstance(label, list):
            return Row(self._frame[label], self._path)
        if label in self.assigned_cells:
            return self.assigned_cells[label]
        cell = cell_of(self._frame[label].values, self._path)
        kinds = {dtype.kind for dtype in self._frame.table.dtypes if dtype is not None}
        if isinstance(cell, Number) and self._is_series and kinds <= set("iuf"):
            # A row of numbers is one NumPy array.
            if "f" in kinds:
                cell = cell.derived(cell.values * 1.0)
            cell.is_numpy = True
        return cell

    def __setitem__(self, label: Any, value: Any) -> None:
        self.assigned_cells[label] = value

    __setattr__ = __setitem__

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        if name in ("sum", "mean", "max", "min", "std", "median", "any", "all") and not self.assigned_cells:
            return functools.partial(self._reduced, name)
        raise AttributeError(f"{name} of a row cannot be traced")

    def _reduced(self, name: str, **options: Any) -> Any:
        return scalar_of(getattr(self._frame, name)(axis=1, **options).values, self._path)
