"""What a reader is asked for, and what it yields."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from onnxhub.ir.types import Array
from onnxhub.options import TableFormat

Key = str | int
"""A column's name. A table with no names is one array, under the key 0."""

_BATCH_CELLS = 1 << 17
_BATCH_ROWS = 1 << 11


@dataclass(frozen=True)
class Request:
    names: Collection[str] = ()
    """The columns that the model reads. If there are none, it reads all."""
    texts: Collection[Key] = ()
    """Those of them that stay as they are written, by name or position."""
    categories: Mapping[Key, Collection[object]] = field(default_factory=dict)
    """What the model knows in each of those, so that a category such as `NA` is not taken for a missing value."""
    literals: Collection[Key] = ()
    """Those of them in which the model takes no missing value, so that every cell is a text."""
    width: int = 0
    """How many columns the model takes, if that is known."""
    needs_names: bool = False
    """Whether the model knows its columns by name."""
    keep: Sequence[str] = ()
    """Columns that are carried through as they are."""
    format: TableFormat = field(default_factory=TableFormat)
    streams: bool = False
    """For scoring: only the columns that are asked for are parsed, in batches, and rows of empty cells count."""
    as_written: bool = False
    """Every column of a text file that has names is kept, and none is parsed."""
    also: Collection[str] = ()
    """Columns that are parsed too, if the table has them."""
    defaults: Mapping[str, object] = field(default_factory=dict)
    """The values of the keys that an object of a JSON file may leave out, where that is not a missing value."""
    as_records: bool = False
    """The objects of a JSON file stay whole, with their nesting and without the keys that they leave out."""

    def batch_rows(self, width: int) -> int | None:
        """None for all at once."""
        if not self.streams:
            return None
        return max(1, min(_BATCH_ROWS, _BATCH_CELLS // max(width, 1)))

    def wanted(self, header: Sequence[str]) -> list[str]:
        """The columns to parse. A table that lacks some of the model's names may still match by position."""
        names = set(self.names)
        if self.streams and names and names <= set(header):
            return [name for name in header if name in names or name in self.also]
        return [name for name in header if name and (name in names or name in self.also or name not in self.keep)]


@dataclass(frozen=True)
class RowBatch:
    columns: dict[Key, Array]
    """Each is bool, integer, float (NaN is missing), times as in `data.times`, or objects (None is missing)."""
    kept: dict[str, Sequence[object]] = field(default_factory=dict)
    lines: Sequence[int] = ()
    """For a text file: the line on which each row starts."""
    empty_rows: Sequence[int] = ()
    """The places of the rows whose cells are all empty."""
    notes: Sequence[str] = ()
    delimiter: str | None = None
    """For a delimited text file."""
    zones: Mapping[str, str] = field(default_factory=dict)
    """The time zones of the columns, where the format has them."""
    records: Sequence[object] = ()
    """In place of columns, if the request is for records and the file has them."""

    def place(self, row: int, rows_before: int) -> str:
        return place_of(self.lines, row, rows_before)


def place_of(lines: Sequence[int], row: int, rows_before: int) -> str:
    """A row of a batch, as a message names it."""
    place = f"row {rows_before + row + 1}"
    return f"{place} (line {lines[row]})" if row < len(lines) else place


class CellError(ValueError):
    """A cell cannot be read, or can be read in two ways."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row
