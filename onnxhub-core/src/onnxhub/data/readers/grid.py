"""Turns rows of text cells, as a CSV file or a spreadsheet has them, into typed batches."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from onnxhub.data.readers.batches import CellError, Key, Request, RowBatch
from onnxhub.data.readers.cells import MISSING_WORDS, ColumnReader, as_text, decimal_mark, is_number_or_missing
from onnxhub.data.readers.dialect import HEAD_LINES, Row, filled_width, first_row, plain_name
from onnxhub.data.readers.header import is_header, is_numbering
from onnxhub.data.readers.totals import Totals, is_labelled, totals_of_sample
from onnxhub.data.times import WITH_OFFSET
from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import Array

Numbered = tuple[int, Row]
"""A row, and the line on which it starts."""


def read_grid(rows: Iterator[Numbered], source: str, request: Request) -> Iterator[RowBatch]:
    head = list(itertools.islice(rows, HEAD_LINES))
    if not any(filled_width(row) for _, row in head):
        raise OnnxHubError(f"{source} has no rows")
    start = first_row([row for _, row in head], {*request.names, *request.keep})
    grid = _Grid.below(head[start:], source, request)
    if grid.header_rows or not _are_rows_with_gaps(head[:start], grid.width, request):
        head = head[start:]
    body = grid.data_rows(itertools.chain(head[grid.header_rows :], rows))
    batch = list(itertools.islice(body, request.batch_rows(grid.width)))
    if not batch:
        raise OnnxHubError(f"{source} has a header but no rows")
    if not request.streams and (place := totals_of_sample([row for _, row in batch])) is not None:
        del batch[place]
    if request.as_written:
        yield RowBatch({}, _as_written(grid, [row for _, row in batch]))
        return
    reader = _BatchReader(grid, request, [row for _, row in batch[:HEAD_LINES]])
    while batch:
        yield reader.read(batch)
        batch = list(itertools.islice(body, request.batch_rows(grid.width)))


def _are_rows_with_gaps(rows: Sequence[Numbered], width: int, request: Request) -> bool:
    """Whether the rows above a table with no header belong to it. A title is text where the model takes a number."""
    for _, row in rows:
        if len(row) != width and (row or width > 1):
            return False
        if not all(is_number_or_missing(cell) or place in request.texts for place, cell in enumerate(row)):
            return False
    return True


def _as_written(grid: _Grid, rows: Sequence[Row]) -> dict[str, Sequence[object]]:
    if grid.header is None:
        return {}
    names = [name or f"Unnamed: {place}" for place, name in enumerate(grid.header)]  # as pandas calls them
    for name, count in Counter(names).items():
        if count > 1:
            raise OnnxHubError(f"{grid.source} has {count} columns named {name!r}: keep one")
    return dict(zip(names, zip(*rows, strict=True), strict=True))


@dataclass(frozen=True)
class _Grid:
    source: str
    first: Row
    header: list[str] | None
    """None for a table with no names."""
    header_rows: int
    width: int
    has_index: bool
    """Whether a table with no names starts with a frame's index."""
    counts_empty_rows: bool

    @classmethod
    def below(cls, head: Sequence[Numbered], source: str, request: Request) -> _Grid:
        (line, first), *others = head
        width = max(1, min(len(first), max(filled_width(row) for _, row in head)))
        names = {*request.names, *request.keep}
        has_header = is_header(first[:width], [row for _, row in others], request)
        if has_header is None:
            raise OnnxHubError(
                f"{source}, line {line} could hold the columns' names or the first row: give --header or --no-header"
            )
        is_numbered = is_numbering(first[:width]) and not names & set(first)
        if has_header and not is_numbered:
            return cls(source, first, _header(first[:width], names), 1, width, False, request.streams)
        if len(first) == request.width:  # the last columns may be empty, and no trailing delimiters
            width = len(first)
        return cls(source, first, None, int(has_header), width, has_header and not first[0], request.streams)

    def data_rows(self, rows: Iterator[Numbered]) -> Iterator[Numbered]:
        """Without blank lines and repeats of the header. In a single column, a blank line above a row is a gap."""
        width = self.width
        repeated = self.first if self.header and width > 1 else None
        blank_lines: list[int] = []
        for numbered in rows:
            line, row = numbered
            is_usual = len(row) == width and (width == 1 or row[0].strip() or row[-1].strip())
            if not is_usual and not filled_width(row):
                if self.counts_empty_rows and len(row) >= width:
                    yield line, [""] * width
                elif self.counts_empty_rows and width == 1:
                    blank_lines.append(line)
            elif row != repeated:
                if blank_lines:
                    yield from ((blank, [""]) for blank in blank_lines)
                    blank_lines = []
                yield numbered if is_usual else (line, self._trimmed(line, row))

    def _trimmed(self, line: int, row: Row) -> Row:
        if len(row) < self.width or filled_width(row) > self.width:
            raise OnnxHubError(
                f"{self.source}, line {line}: {len(row)} cells where the table has {self.width}. "
                "Remove notes and totals, keep empty cells, and quote any cell that holds the delimiter"
            )
        return row[: self.width]


def _header(first: Row, names: set[str]) -> list[str]:
    """With the model's spelling of each name, unless the file has that spelling too."""
    spellings = {plain_name(name): name for name in names - set(first)}
    return [cell if cell in names else spellings.get(plain_name(cell), cell.strip()) for cell in first]


class _BatchReader:
    def __init__(self, grid: _Grid, request: Request, head: Sequence[Row]) -> None:
        self.grid = grid
        self.request = request
        self.names, self.texts, self.literals = set(request.names), set(request.texts), set(request.literals)
        self.places = self._places()
        self.missing = MISSING_WORDS if request.format.na_values is None else frozenset(request.format.na_values)
        self.text_keys = {key: self._text_key(key, order) for order, key in enumerate(self.places)}
        typed = [key for key in self.places if self.text_keys[key] is None]
        usual = decimal_mark({row[self.places[key]] for row in head for key in typed})
        self.totals = Totals()
        self.readers = {}
        for key in typed:
            needed = key in self.names or grid.header is None or (request.streams and not request.needs_names)
            self.readers[key] = ColumnReader(needed, self.missing, request.format.decimal, usual)

    def _places(self) -> dict[Key, int]:
        """Of the columns to parse."""
        grid, request = self.grid, self.request
        header = grid.header or []
        if lacking := [name for name in request.keep if name not in header]:
            raise OnnxHubError(
                f"{grid.source} has no column {lacking[0]!r} to keep: it has {header[:20] or 'no names'}"
            )
        if grid.header is None:
            return {order: order + grid.has_index for order in range(grid.width - grid.has_index)}
        for name, count in Counter(header).items():
            if count > 1 and name and (name in self.names or name in request.keep or not request.names):
                raise OnnxHubError(f"{grid.source} has {count} columns named {name!r}: keep one")
        places = {name: place for place, name in enumerate(header)}
        return {name: places[name] for name in request.wanted(header)}

    def _text_key(self, key: Key, order: int) -> Key | None:
        """The name or position under which the model reads the column as text, if it does."""
        return next((known for known in (key, order) if known in self.texts), None)

    def read(self, batch: Sequence[Numbered]) -> RowBatch:
        lines, rows = zip(*batch, strict=True)
        cells = list(zip(*rows, strict=True))
        columns = {key: self._column(key, cells[place], batch) for key, place in self.places.items()}
        if self.request.streams and (place := self.totals.find(rows, columns)) is not None:
            raise OnnxHubError(
                f"{self.grid.source}, line {lines[place]} is a totals row, with the sums of the rows above: "
                "remove it. If it is a row to score, give it another label"
            )
        header = self.grid.header or []
        kept: dict[str, Sequence[object]] = {name: cells[header.index(name)] for name in self.request.keep}
        empty_rows = []
        if "" in cells[0] or len(cells) == 1:
            empty_rows = [place for place, row in enumerate(rows) if not any(map(str.strip, row))]
        return RowBatch(columns if header else _columns_by_position(list(columns.values())), kept, lines, empty_rows)

    def _column(self, key: Key, cells: Sequence[str], batch: Sequence[Numbered]) -> Array:
        if (text_key := self.text_keys[key]) is not None:
            if text_key in self.literals and self.request.format.na_values is None:
                return np.array(cells, object)
            known = self.request.categories.get(text_key, ())
            return as_text(cells, [word for word in self.missing if word not in known])
        try:
            return self.readers[key].read(cells)
        except CellError as error:
            if self.request.names and not self.readers[key].needed:
                return as_text(cells)
            column = key if isinstance(key, str) else key + 1
            line, row = batch[error.row]
            advice = ". If that is a totals row, remove it" if is_labelled(row) else ""
            raise OnnxHubError(f"{self.grid.source}, line {line}, column {column}: {error}{advice}") from error


def _columns_by_position(columns: Sequence[Array]) -> dict[Key, Array]:
    """Numbers make one matrix. So do texts with them, but times stay columns of their own."""
    if any(column.dtype == WITH_OFFSET or column.dtype.kind == "M" for column in columns):
        return dict(enumerate(columns))
    if any(column.dtype == object for column in columns):
        columns = [column.astype(object) for column in columns]
    return {0: np.column_stack(columns)}
