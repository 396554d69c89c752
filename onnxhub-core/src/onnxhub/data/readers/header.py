"""Tells whether the first row of a table holds names or data. To take one for the other shifts every answer."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from onnxhub.data.readers.batches import Request
from onnxhub.data.readers.cells import is_number, is_number_or_missing
from onnxhub.data.readers.dates import is_date
from onnxhub.data.readers.dialect import Row, count_names, plain_name

_NO_COINCIDENCE = 8
"""So many cells do not count up from 0 by chance."""
_NAME = re.compile(r"[\w.:-]+")
_NAMES_OF_TEXTS = {"text", "texts", "body", "content", "review", "message", "comment", "sentence", "description"}


def is_numbering(row: Row) -> bool:
    """Whether it could be pandas' header for an array, with or without an index."""
    cells = row[1:] if len(row) > 2 and not row[0] else row
    return cells == [str(place) for place in range(len(cells))]


def is_header(first: Row, below: Sequence[Row], request: Request) -> bool | None:
    """None if nothing tells. A sample's rows need not line up with anything, so for one the likelier reading holds."""
    if request.format.header is not None:
        return request.format.header
    if count_names(first, {*request.names, *request.keep}):
        return True
    columns = [_filled_cells(below, place) for place in range(len(first))]
    if is_numbering(first):
        if not first[0] or len(first) >= _NO_COINCIDENCE or any(map(_holds_no_integers, columns)):
            return True
        return None if request.streams else len(first) > 1
    if all(map(is_number_or_missing, first)):
        return False
    if request.needs_names or not request.streams:
        return True
    known = [request.categories.get(place, ()) for place in range(len(first))]
    if any(map(_is_word_above_values, first, columns)):
        return None if any(map(is_number, first)) else True  # beside a number, the word may be a mistyped one
    signs = set(map(_is_name, first, columns, known))
    if False in signs:
        return False
    return True if True in signs else None


def _filled_cells(rows: Sequence[Row], place: int) -> list[str]:
    return [row[place] for row in rows if place < len(row) and row[place].strip()]


def _holds_no_integers(cells: Sequence[str]) -> bool:
    """Whoever wrote `1.0` or a word in every other row would not have written `1` in the first."""
    return bool(cells) and not any(cell.strip().lstrip("+-").isdecimal() for cell in cells)


def _is_value(cell: str) -> bool:
    return is_number_or_missing(cell) or is_date(cell.strip())


def _is_word_above_values(top: str, cells: Sequence[str]) -> bool:
    return not _is_value(top) and sum(map(_is_value, cells)) * 2 > len(cells)


def _is_name(top: str, cells: Sequence[str], known: Collection[object]) -> bool | None:
    """What one column says of the cell at its top."""
    if is_number(top) or is_date(top.strip()) or top in known or top in cells:
        return False
    if plain_name(top) in _NAMES_OF_TEXTS or any(cell in known for cell in cells):
        return True
    are_sentences = sum(" " in cell.strip() for cell in cells) * 2 > len(cells)
    are_categories = len(set(cells)) * 2 <= len(cells)
    return True if cells and _NAME.fullmatch(top.strip()) and (are_sentences or are_categories) else None
