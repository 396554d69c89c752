"""Turns a column of text cells into an array: booleans, numbers, dates or text, as people write them."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from onnxhub.data.readers.batches import CellError
from onnxhub.data.readers.dates import DateReader, is_date
from onnxhub.data.times import WITH_OFFSET
from onnxhub.ir.types import Array, DType

MISSING_WORDS = frozenset(
    ["#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN", "<NA>", "N/A", "NA"]
) | frozenset(["NULL", "NaN", "None", "n/a", "nan", "null"])
"""What pandas reads as missing in any column."""

_NO_NUMBER = frozenset(["", "nat", "\\n", *(word.lower() for word in MISSING_WORDS)])
_BOOLEANS = {"true": True, "false": False}
_TIDY = str.maketrans({"−": "-", "\u00a0": " ", "\u202f": " ", "’": "'"})
# A number by its decimal mark. The other mark, a space or an apostrophe may group the thousands.
_NUMBERS = {
    ".": re.compile(r"[+-]?((([1-9]\d{0,2}([, ']\d{3})+|\d+)(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.I),
    ",": re.compile(r"[+-]?((([1-9]\d{0,2}([. ']\d{3})+|\d+)(,\d+)?|,\d+)(e[+-]?\d+)?|inf|infinity)", re.I),
}
_LEADING_ZERO = re.compile(r"^\s*0\d+\s*$", re.MULTILINE)


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return bool(_fitting_marks(cell))


def is_number_or_missing(cell: str) -> bool:
    return is_number(cell) or cell.strip().lower() in _NO_NUMBER


def _fitting_marks(cell: str) -> list[str]:
    cell = cell.translate(_TIDY).strip()
    return [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(cell)]


def decimal_mark(cells: Collection[str]) -> str | None:
    """The one mark that these cells use beyond doubt: 1,5 shows it, and 1,500 does not."""
    fits = {tuple(_fitting_marks(cell)) for cell in cells if "," in cell or "." in cell}
    marks = [fit[0] for fit in fits if len(fit) == 1]
    return marks[0] if len(marks) == 1 else None


def as_text(cells: Sequence[str], missing: Collection[str] = ()) -> Array:
    """The cells as they are written, with None for the empty and the `missing` ones."""
    nones = dict.fromkeys(["", *missing])
    return np.fromiter(map(nones.get, cells, cells), object, len(cells))


@dataclass
class ColumnReader:
    """Reads one column, batch after batch. What the first batches settle holds for the later ones."""

    needed: bool
    """Whether the model reads it, and not as text. A stray word is then an error, and `007` is a number."""
    missing: Collection[str] = ()
    decimal: str | None = None
    usual_decimal: str | None = None
    """That of the other columns, for when this one's own cells do not tell."""
    dates: DateReader | None = None

    def read(self, cells: Sequence[str]) -> Array:
        """The cells in the narrowest type that holds them."""
        if (numbers := self._plain_numbers(cells)) is not None:
            return numbers
        # Anything else is read once for each distinct cell.
        distinct = {cell: cell.translate(_TIDY).strip() for cell in dict.fromkeys(cells)}
        present = {cell: tidy for cell, tidy in distinct.items() if not self._is_missing(tidy)}
        try:
            return self._typed(cells, present)
        except CellError as error:
            raise CellError(cells.index(list(present)[error.row]), str(error)) from None

    def _is_missing(self, tidy: str) -> bool:
        return tidy.lower() in _NO_NUMBER or tidy in self.missing

    def _plain_numbers(self, cells: Sequence[str]) -> Array | None:
        """The fast way, for numbers as programs write them."""
        text = "\n".join(cells)
        has_points = "." in text
        if "_" in text or (has_points and "," in (self.decimal, self.usual_decimal)):
            return None
        if not self.needed and _LEADING_ZERO.search(text):
            return None
        absent = dict.fromkeys(["", *MISSING_WORDS, *self.missing], "nan")
        for whole in () if has_points else (np.int64, np.uint64):
            with contextlib.suppress(ValueError, OverflowError):
                return np.fromiter(map(int, map(absent.get, cells, cells)), whole, len(cells))
        try:
            numbers = np.fromiter(map(float, map(absent.get, cells, cells)), np.float64, len(cells))
        except ValueError:
            return None
        if has_points:
            self.decimal = "."
        elif self.needed and (np.abs(numbers) >= 2**53).any():
            with contextlib.suppress(ValueError):  # long integers beside a gap keep their digits
                return np.array([None if cell in absent else int(cell) for cell in cells], object)
        return numbers

    def _typed(self, cells: Sequence[str], present: dict[str, str]) -> Array:
        """A `CellError` from here holds a place in `present`."""
        texts = list(present.values())
        values: Array
        if texts and all(text.lower() in _BOOLEANS for text in texts):
            values = np.array([_BOOLEANS[text.lower()] for text in texts])
        elif all(map(is_number, texts)) and (self.needed or not any(map(_LEADING_ZERO.match, texts))):
            values = self._numbers(texts)
        elif all(map(is_date, texts)):
            self.dates = self.dates or DateReader()
            values = self.dates.read(texts)
        else:
            if self.needed:
                _refuse_strays(texts)
            return as_text(cells, set(cells) - present.keys())
        places = {cell: place for place, cell in enumerate(present)}
        rows = np.array([places.get(cell, len(places)) for cell in cells])
        if rows.max() == len(places):
            values = np.append(values, _gap(values.dtype))
        return np.asarray(values[rows])

    def _numbers(self, texts: Sequence[str]) -> Array:
        mark = self.decimal or decimal_mark(texts) or self.usual_decimal
        for place, text in enumerate(texts):
            if (mark is None and "," in text) or (mark and mark not in _fitting_marks(text)):
                cause = "the comma" if "," in text else "the point"
                raise CellError(place, f"{cause} in {text!r} could mark decimals or thousands: give --decimal")
        self.decimal = mark
        plain = str.maketrans({" ": None, "'": None, ",": None, ".": None} | {mark or ".": "."})
        return np.array([float(text.translate(plain)) for text in texts])


def _gap(dtype: DType) -> Array:
    if dtype == WITH_OFFSET:
        return np.array([("NaT", "NaT")], dtype)
    return np.array(["NaT"], dtype) if dtype.kind == "M" else np.array([np.nan])


def _refuse_strays(texts: Sequence[str]) -> None:
    """Raises if the column is mostly numbers or dates, or numbers with units."""
    for fits, kind in ((is_number, "a number"), (is_date, "a date")):
        strays = [place for place, text in enumerate(texts) if not fits(text)]
        if len(strays) * 2 <= len(texts):
            raise CellError(strays[0], f"{texts[strays[0]]!r} is not {kind}: correct it, or leave the cell empty")
    if all(is_number(text.strip("%$€£¥() ").replace("$", "")) for text in texts):
        place = next(place for place, text in enumerate(texts) if not is_number(text))
        raise CellError(place, f"{texts[place]!r} is not a plain number: save it without units or brackets")
