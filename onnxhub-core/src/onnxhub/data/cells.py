"""Gives a column of text cells its type: numbers, booleans, dates or text, as people write them."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MISSING = {"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"}
_BOOLEANS = {"true": True, "false": False}
_TIDY = str.maketrans({"−": "-", "\u00a0": " ", "\u202f": " ", "’": "'"})
_PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
# A number by its decimal mark. The other mark, a space or an apostrophe may group the thousands.
_STYLES = {
    ".": re.compile(
        r"[+-]?(?:[1-9]\d{0,2}(?:[, ']\d{3})+|\d*)(?:\.\d*)?(?<=[\d.])(?<![+-]\.)(?<!^\.)(?:[eE][+-]?\d+)?"
    ),
    ",": re.compile(r"[+-]?(?:[1-9]\d{0,2}(?:[. ']\d{3})+|\d*)(?:,\d+)?(?<=\d)(?:[eE][+-]?\d+)?"),
}
_INTEGER = re.compile(r"[+-]?\d{1,19}")
_CODE = re.compile(r"0\d+")
_DATE = re.compile(r"(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})(?:[ T]+(\d{1,2})(:\d\d.*?)\s*([AP]M)?)?", re.IGNORECASE)
_WORDED_DATE = re.compile(r"(?:\d\d?[ .-]+[A-Z][a-z]{2,8}|[A-Z][a-z]{2,8}\.? \d\d?)[ ,.-]+\d{4}")


class CellError(ValueError):
    """A cell cannot be read, or can be read in two ways."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def is_missing(cell: str) -> bool:
    """Whether the cell is empty, or a usual word for a missing value."""
    return cell.strip().lower() in _MISSING


def is_number(cell: str) -> bool:
    """Whether the cell is a number, with either decimal mark."""
    cell = cell.translate(_TIDY).strip()
    return any(pattern.fullmatch(cell) for pattern in (_PLAIN, *_STYLES.values()))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some cell uses as a decimal mark beyond doubt: 1,5 does, and 1,500 does not."""
    marks = set()
    for cell in {cell.translate(_TIDY).strip() for cell in cells if "," in cell or "." in cell}:
        fitting = [mark for mark, pattern in _STYLES.items() if pattern.fullmatch(cell)]
        if len(fitting) == 1:
            marks.add(fitting[0])
    return marks


def as_text(cells: Sequence[str | None]) -> NDArray[Any]:
    """The cells as they are written, with None for the empty ones."""
    return np.array([cell or None for cell in cells], dtype=object)


def typed(cells: Sequence[str], marks: set[str], *, needed: bool) -> NDArray[Any]:
    """The column in the narrowest type that holds it.

    `marks` are the decimal marks seen in the whole file. A `needed` column is one that the model reads, and not as
    text: there a stray word among numbers is an error, and a leading zero does not make a code.
    """
    present = {row: cell.translate(_TIDY).strip() for row, cell in enumerate(cells) if not is_missing(cell)}
    values: Sequence[object] | None
    if present and all(cell.lower() in _BOOLEANS for cell in present.values()):
        values, dtype = [_BOOLEANS[cell.lower()] for cell in present.values()], "bool"
    elif all(map(_INTEGER.fullmatch, present.values())):
        whole = [int(cell) for cell in present.values()]
        if not needed and any(map(_CODE.fullmatch, present.values())):
            return as_text(cells)
        values, dtype = whole, "int64" if all(abs(number) < 2**63 for number in whole) else "float64"
    elif all(map(is_number, present.values())):
        values, dtype = _numbers(present, marks), "float64"
    elif all(map(_DATE.fullmatch, present.values())):
        values, dtype = _dates(present), "datetime64[us]"
    else:
        if needed:
            _refuse_strays(present)
        return as_text([cell if row in present else None for row, cell in enumerate(cells)])
    if len(present) == len(cells):
        return np.array(values, dtype)
    column = np.full(len(cells), np.datetime64("NaT", "us") if dtype.startswith("date") else np.nan)
    column[list(present)] = values
    return column


def _refuse_strays(present: dict[int, str]) -> None:
    for fits, kind in ((is_number, "a number"), (_DATE.fullmatch, "a date")):
        strays = [row for row, cell in present.items() if not fits(cell)]
        if len(strays) * 2 <= len(present):
            raise CellError(strays[0], f"{present[strays[0]]!r} is not {kind}: correct it, or leave the cell empty")
    if all(map(_WORDED_DATE.fullmatch, present.values())):
        row = next(iter(present))
        raise CellError(row, f"the date {present[row]!r} names its month: write YYYY-MM-DD")
    bare = {row: cell.strip("%$€£¥() ").replace("$", "") for row, cell in present.items()}
    if all(map(is_number, bare.values())):
        row = next(row for row in present if not is_number(present[row]))
        raise CellError(row, f"{present[row]!r} is not a plain number: save it without units or brackets")


def _numbers(present: dict[int, str], marks: set[str]) -> list[float]:
    cells = list(present.values())
    candidates = decimal_marks(cells) or marks
    if all(map(_PLAIN.fullmatch, cells)) and candidates != {","}:
        return [float(cell) for cell in cells]
    marked = [row for row, cell in present.items() if "," in cell or "." in cell]
    if len(candidates) != 1 and marked:
        row = next((row for row in marked if "," in present[row]), marked[0])
        raise CellError(row, f"the comma in {present[row]!r} could mark decimals or thousands: write 1234.5")
    mark = next(iter(candidates), ".")
    plain = str.maketrans({" ": None, "'": None, ",": None, ".": None} | {mark: "."})
    return [float(cell.translate(plain)) for cell in cells]


def _dates(present: dict[int, str]) -> list[datetime]:
    matches = {row: match for row, cell in present.items() if (match := _DATE.fullmatch(cell))}
    local = {row: match for row, match in matches.items() if len(match[1]) < 4}
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in local.values())
    month_first = any(int(match[3]) > 12 for match in local.values())
    dates = []
    for row, match in matches.items():
        year, month, day = match[1], match[3], match[4]
        if row in local:
            if len(match[4]) < 4 or (day_first == month_first and int(match[1]) != int(match[3])):
                raise CellError(row, f"the date {match[0]!r} can be read in more than one way: write YYYY-MM-DD")
            year, month, day = (match[4], match[3], match[1]) if day_first else (match[4], match[1], match[3])
        hour = int(match[5] or 0)
        if match[7]:
            hour = hour % 12 + 12 * (match[7].upper() == "PM")
        try:
            moment = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour:02}{match[6] or ':00'}")
            dates.append(moment.replace(tzinfo=None))  # local time, as `dt.hour` reads it
        except (ValueError, OverflowError) as error:
            raise CellError(row, f"{match[0]!r} is not a date: write YYYY-MM-DD") from error
    return dates
