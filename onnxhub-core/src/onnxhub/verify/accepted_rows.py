"""Finds rows that a file answers, where its guards reject most generated ones, as a handler's checks do.

A rejected row is changed cell by cell. A new error means that the change has passed one guard, or has run into
another, so it is kept only if the search from there succeeds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from onnxhub.ir.types import STRING, Array
from onnxhub.runtime.session import RunError
from onnxhub.verify.batches import Feeds
from onnxhub.verify.probes import STYLES, Probes

_NUMBERS = (1, 30, 0, 5, 0.5, 70, 170, 700, 2_020, 50_000)
_TEXTS = ("2024-03-15", "2024-03-15T10:30", "2024-03-15 10:30:00", "15/03/2024", "10:30", "a@example.com", "Abc")
_DRAWN = 4
_HINTED = 12
_MOST_RUNS = 20_000


class AcceptedRows:
    def __init__(self, probes: Probes, drawn: Callable[[Feeds], Feeds], run: Callable[[Feeds], object]) -> None:
        """`drawn` makes a few rows from typical ones."""
        self.probes = probes
        self.run = run
        self.runs_left = _MOST_RUNS
        self.tables = [drawn(probes.typical(2, style)) for style in STYLES]
        self.values = {name: self._values(name) for name in probes.inputs}

    def found(self, count: int) -> Feeds | None:
        for start in self._starts():
            if (row := self._mended(start, self._error(start), list(start))) is not None:
                rows = [row]
                while len(rows) < count:
                    rows.append(self._varied(rows[-1]))
                return {name: np.concatenate([row[name] for row in rows]) for name in row}
        return None

    def _values(self, name: str) -> list[Array]:
        """The cells to try for one input."""
        cells = [table[name][row : row + 1] for table in self.tables for row in range(min(_DRAWN, len(table[name])))]
        if name in self.probes.interface.datetimes:
            return cells
        hinted = [*self.probes.hints[name].pool("category", 0)[:_HINTED]]
        others: list[object]
        if cells[0].dtype == STRING:
            others = [*(text for text in hinted if isinstance(text, str)), *map(str, _NUMBERS), *_TEXTS]
        else:
            limits = self.probes.hints[name].pool("threshold", 0).astype(float)
            limits = limits[np.abs(limits) < 2**31][:_HINTED]
            others = [*_NUMBERS, *limits, *(limits + 1), *(limits - 1)]
        return [*(np.full(cells[0].shape, value).astype(cells[0].dtype) for value in others), *cells]

    def _starts(self) -> Iterator[Feeds]:
        """Many cells may share one guard, as the fields of a form do that must all be numbers."""
        for table in self.tables:
            row = {name: array[:1] for name, array in table.items()}
            words = [name for name in row if self.probes.hints[name].pool("category", 0).size]
            for number in _NUMBERS[:2]:
                yield row | {
                    name: np.full_like(cell, str(number) if cell.dtype == STRING else number)
                    for name, cell in row.items()
                    if name not in words and name not in self.probes.interface.datetimes
                }
            yield row

    def _mended(self, row: Feeds, error: str | None, free: Sequence[str]) -> Feeds | None:
        """Changes only the cells that are `free`."""
        if error is None:
            return row
        free = list(free)
        for name in list(free):
            errors: set[str | None] = {error}
            for cell in self.values[name]:
                if self.runs_left <= 0:
                    return None
                changed = row | {name: cell}
                if (other := self._error(changed)) in errors:
                    continue
                errors.add(other)
                free = [each for each in free if each != name]
                if (mended := self._mended(changed, other, free)) is not None:
                    return mended
        return None

    def _varied(self, row: Feeds) -> Feeds:
        for name, values in self.values.items():
            changed = row | {name: values[self.probes.random.integers(len(values))]}
            if self._error(changed) is None:
                row = changed
        return row

    def _error(self, row: Feeds) -> str | None:
        self.runs_left -= 1
        try:
            self.run(row)
        except RunError as error:
            return str(error)
        return None
