"""Finds the totals row that closes a spreadsheet's table, which must not be scored as a row."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from onnxhub.data.readers.batches import CellError, Key
from onnxhub.data.readers.cells import ColumnReader
from onnxhub.data.readers.dialect import Row, plain_name
from onnxhub.ir.types import Array

_LABEL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totaal|totale|totaux|sum|summe|suma|gesamt\w*|ergebnis|итого|合计|合計)\b.*"
)
_LAST_ROWS = 8
"""Notes and empty rows may follow the totals."""
_ROUNDING = 1e-3
"""The cells may show fewer digits than were added."""


class Totals:
    """Keeps the sums of the columns, batch after batch. A row that is only named `Total` is a row like any other."""

    def __init__(self) -> None:
        self._sums: dict[Key, float] = defaultdict(float)
        self._terms: dict[Key, int] = defaultdict(int)

    def find(self, rows: Sequence[Row], columns: Mapping[Key, Array]) -> int | None:
        """The place of a row among a batch's last that has the label, and whose numbers are mostly sums."""
        numbers = {key: column for key, column in columns.items() if column.dtype.kind in "iuf"}
        with np.errstate(all="ignore"):
            for place in range(max(len(rows) - _LAST_ROWS, 0), len(rows)):
                if is_labelled(rows[place]) and self._holds_sums(numbers, place):
                    return place
            for key, column in numbers.items():
                self._sums[key] += float(np.nansum(column, dtype=float))
                self._terms[key] += _count_terms(column)
        return None

    def _holds_sums(self, numbers: Mapping[Key, Array], place: int) -> bool:
        are_sums = []
        for key, column in numbers.items():
            value, above = float(column[place]), column[:place]
            # A sum of one term is only a repeated value.
            if not np.isnan(value) and self._terms[key] + _count_terms(above) > 1:
                total = self._sums[key] + np.nansum(above, dtype=float)
                are_sums.append(bool(abs(value - total) <= _ROUNDING * abs(total)))
        return any(are_sums) and sum(are_sums) * 2 >= len(are_sums)


def totals_of_sample(rows: Sequence[Row]) -> int | None:
    """The place of the totals row in a whole table that is still text."""
    if not any(map(is_labelled, rows[-_LAST_ROWS:])):
        return None
    columns: dict[Key, Array] = {}
    for place, cells in enumerate(zip(*rows, strict=True)):
        with contextlib.suppress(CellError):
            columns[place] = ColumnReader(needed=False).read(cells)
    return Totals().find(rows, columns)


def is_labelled(row: Row) -> bool:
    first = next((cell for cell in row if cell.strip()), "")
    return _LABEL.fullmatch(plain_name(first)) is not None


def _count_terms(column: Array) -> int:
    return int(np.count_nonzero(np.abs(column) > 0))
