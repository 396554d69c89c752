"""Settles a text table's delimiter, and where it starts below any titles, from the head of the file."""

from __future__ import annotations

import contextlib
import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from onnxhub.data.readers.cells import is_number, is_number_or_missing

HEAD_LINES = 200

NO_DELIMITER = "\0"
# Where two fit equally well the earlier wins, as a comma may be a decimal mark.
_DELIMITERS = ("\t", ";", "|", ",", " ", NO_DELIMITER)
_STATED = re.compile(r'"?sep=(.)"?\s*')

Row = list[str]


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    padded: bool
    """Whether a space follows every delimiter."""

    def reader(self, lines: Iterable[str]) -> Iterator[Row]:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.padded, strict=self.delimiter != "\t")

    def head_rows(self, head: Sequence[str]) -> list[Row]:
        """The head may end inside a quoted cell."""
        rows: list[Row] = []
        with contextlib.suppress(csv.Error):
            rows.extend(self.reader(head))
        return rows


def find_dialect(head: Sequence[str], names: Collection[str], delimiter: str | None) -> Dialect:
    """`names` are columns that the table is expected to have. Excel states its delimiter in a first line."""
    if stated := _STATED.fullmatch(head[0]):
        delimiter = delimiter or stated[1]
    dialects = []
    for candidate in [delimiter] if delimiter else _DELIMITERS:
        top = [line for line in head[:5] if candidate in line]
        padded = candidate == " " or (bool(top) and all(f"{candidate} " in line for line in top))
        dialects.append(Dialect(candidate, padded))
    return max(dialects, key=lambda dialect: _fit(dialect, head, names))


def plain_name(name: str) -> str:
    """Names match whatever their case, padding and Unicode form."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def count_names(row: Row, names: Collection[str]) -> int:
    return len(set(map(plain_name, row)) & set(map(plain_name, names)))


def filled_width(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    return max((place + 1 for place, cell in enumerate(row) if cell.strip()), default=0)


def first_row(rows: Sequence[Row], names: Collection[str]) -> int:
    """Where the table starts: at the row with most known names, or else below titles, which fill fewer cells."""
    known = set(map(plain_name, names))
    matches = [len(known.intersection(map(plain_name, row))) for row in rows]
    if max(matches):
        return matches.index(max(matches))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual_width = Counter(len(row) for row in reversed(rows) if row).most_common(1)[0][0]
    for place, row in enumerate(rows):
        is_full = filled[place] * 2 > max(filled) or (filled[place] and all(map(is_number_or_missing, row)))
        is_full = is_full or _heads_an_index(row, rows[place + 1 : place + 2])
        is_wide = len(row) >= usual_width - 1 and (len(row) > 1 or usual_width == 1)
        if is_full and is_wide and not row[0].startswith(("# ", "sep=")):
            return place
    return 0


def _heads_an_index(row: Row, below: Sequence[Row]) -> bool:
    """pandas leaves the name of a frame's index empty."""
    return len(row) == 2 and not row[0] and bool(row[1]) and any(other and other[0].isdecimal() for other in below)


def _fit(dialect: Dialect, head: Sequence[str], names: Collection[str]) -> tuple[int, float, float]:
    """How well a delimiter explains the text: the known names that it finds, then how regular the rows are."""
    rows = [row for row in dialect.head_rows(head) if any(map(str.strip, row))]
    if not rows:
        return 0, 0, 0
    first, *body = rows[first_row(rows, names) :]
    found = count_names(first, names)
    if dialect.delimiter == " " and not all(is_number_or_missing(cell) for row in body for cell in row):
        return 0, 0, 0  # texts hold spaces
    if dialect.delimiter == NO_DELIMITER:
        # A lone column under its name, in which a comma is a decimal mark, beats a table of two.
        is_name = not re.search(r"[,;\t|]", first[0]) and not is_number(first[0])
        is_lone = is_name and all(is_number(row[0]) for row in body)
        return found, 1.5 if is_lone else 0.3, 0
    if len(first) == 1:
        return found, 0, 0
    regular = (1 + sum(len(first) <= len(row) and not any(map(str.strip, row[len(first) :])) for row in body)) / (
        1 + len(body)
    )
    return found, 1 if found else regular, regular
