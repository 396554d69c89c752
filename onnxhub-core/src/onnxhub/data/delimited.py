"""Finds the table in a text file: its delimiter, its header below any titles, and its rows."""

import csv
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from onnxhub.data.cells import is_missing, is_number
from onnxhub.errors import OnnxHubError

# Where two fit equally well the earlier wins, as a comma may be a decimal mark. The last one splits nothing.
_DELIMITERS = ("\t", ";", "|", ",", " ", "\0")
_ROWS_TO_SNIFF = 200
_Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Grid:
    """A table's cells, all still text. `header` is None where the file has none."""

    header: list[str] | None
    rows: list[list[str]]
    lines: list[int]


def read_grid(text: str, names: Collection[str], source: str) -> Grid:
    """The table in `text`. `names` are columns that it is expected to have."""
    known = {_plain(name): name for name in names}
    if stated := re.match(r'"?sep=(.)"?[^\S\n]*\n', text):
        delimiter, text = stated[1], text[stated.end() - 1 :]
    else:
        delimiter = max(_DELIMITERS, key=lambda delimiter: _fit(text, delimiter, known))
    try:
        rows = list(_rows(text, delimiter))
    except csv.Error as error:
        raise OnnxHubError(
            f"{source}, {error}: a quotation mark is not closed, or not doubled inside a cell"
        ) from error
    if not any(_width(cells) for _, cells in rows):
        raise OnnxHubError(f"{source} has no rows")
    rows = rows[_first_row(rows[:_ROWS_TO_SNIFF], known) :]
    first = rows[0][1]
    header: list[str] | None = [_named(cell, first, names, known) for cell in first]
    if not _matches(first, known) and all(is_number(cell) or is_missing(cell) for cell in first):
        header = None
        # pandas numbers the columns of an array.
        numbered = [str(position) for position in range(len(first))]
        if len(first) > 1 and first == numbered:
            rows = rows[1:]
        elif len(first) > 2 and first == ["", *numbered[:-1]]:
            first, rows = first[1:], [(line, cells[1:]) for line, cells in rows[1:]]
    else:
        # A long export may repeat its header on every page.
        rows = [(line, cells) for line, cells in rows[1:] if cells != first or len(first) == 1]
    if not rows:
        raise OnnxHubError(f"{source} has a header but no rows")
    width = max(1, _width(first), min(len(first), max(_width(cells) for _, cells in rows)))
    for line, cells in rows:
        if _width(cells) > width or len(cells) < width:
            raise OnnxHubError(
                f"{source}, line {line}: {len(cells)} cells where the table has {width}. "
                f"Remove notes and totals, keep empty cells, and quote any cell that holds {delimiter!r}"
            )
    return Grid(header and header[:width], [cells[:width] for _, cells in rows], [line for line, _ in rows])


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _named(cell: str, header: list[str], names: Collection[str], known: dict[str, str]) -> str:
    """The model's spelling of a column's name, unless the file has that spelling too."""
    name = known.get(_plain(cell))
    return cell if cell in names else cell.strip() if name is None or name in header else name


def _matches(cells: list[str], known: Collection[str]) -> int:
    return len({_plain(cell) for cell in cells} & set(known))


def _width(cells: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def _rows(text: str, delimiter: str) -> Iterator[_Row]:
    """The rows that are not empty, with their line numbers."""
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    # Spaces are padding only if every delimiter of some line at the top is followed by one.
    top = [line for line in text[:20_000].split("\n")[:5] if delimiter in line]
    padded = delimiter == " " or (bool(top) and all(f"{delimiter} " in line for line in top))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=padded, strict=delimiter != "\t")
    line = 1
    try:
        for cells in reader:
            # One quoted empty cell is how a lone column's missing value is written.
            if _width(cells) or cells == [""]:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line}") from error


def _fit(text: str, delimiter: str, known: Collection[str]) -> tuple[int, float, float]:
    """How well a delimiter explains the text: the known names that it finds, then how regular the rows are."""
    rows: list[_Row] = []
    try:
        for row in itertools.islice(_rows(text, delimiter), _ROWS_TO_SNIFF):
            rows.append(row)
    except csv.Error:
        pass
    if not rows:
        return 0, 0, 0
    rows = rows[_first_row(rows, known) :]
    first = rows[0][1]
    found = _matches(first, known)
    if delimiter == " " and not all(is_number(cell) or is_missing(cell) for _, cells in rows[1:] for cell in cells):
        return 0, 0, 0
    regular = sum(_width(cells) <= len(first) <= len(cells) for _, cells in rows) / len(rows)
    if delimiter == "\0":
        # A lone column under its name, in which a comma is a decimal mark.
        lone = not re.search(r"[,;\t|]", first[0]) and not is_number(first[0])
        return found, 1.5 if lone and all(is_number(cells[0]) for _, cells in rows[1:]) else 0.3, 0
    return found, regular if len(first) > 1 and not found else float(len(first) > 1), regular


def _first_row(rows: list[_Row], known: Collection[str]) -> int:
    """Where the table starts: at the row with most known names, or else below titles, which fill fewer cells."""
    matches = [_matches(cells, known) for _, cells in rows]
    if max(matches):
        return matches.index(max(matches))
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in rows]
    usual = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]
    for position, (_, cells) in enumerate(rows):
        full = filled[position] * 2 > max(filled) or all(is_number(cell) or is_missing(cell) for cell in cells)
        if full and len(cells) >= usual - 1 and (len(cells) > 1 or usual == 1) and not cells[0].startswith("# "):
            return position
    return 0
