"""One sheet of a spreadsheet, through python-calamine, which core's extra `excel` brings."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import IO

from python_calamine import CalamineWorkbook

from onnxhub.data.readers.batches import Request, RowBatch
from onnxhub.data.readers.cells import decimal_mark, is_number
from onnxhub.data.readers.dialect import HEAD_LINES, plain_name
from onnxhub.data.readers.grid import read_grid
from onnxhub.errors import OnnxHubError


def read_spreadsheet(file: IO[bytes], source: str, request: Request) -> Iterator[RowBatch]:
    workbook = CalamineWorkbook.from_filelike(file)
    names = workbook.sheet_names
    name = next((name for name in names if _has_columns(workbook, name, request)), names[0])
    sheet = workbook.get_sheet_by_name(name)
    notes = [f"only the sheet {name!r} of {source} was read"] if len(names) > 1 else []
    values = list(sheet.iter_rows())
    decimal = request.format.decimal or _decimal_of_texts(values, source, request)
    rows = enumerate(([_as_cell(value, decimal) for value in row] for row in values), 1)
    request = dataclasses.replace(request, format=dataclasses.replace(request.format, decimal=decimal))
    for batch in read_grid(rows, source, request):
        yield dataclasses.replace(batch, notes=notes)


def _has_columns(workbook: CalamineWorkbook, sheet: str, request: Request) -> bool:
    """Whether it has a header with all the names that the model reads. A cover sheet may come first."""
    if len(workbook.sheet_names) == 1 or not request.names:
        return True
    head = workbook.get_sheet_by_name(sheet).to_python(nrows=HEAD_LINES)
    wanted = set(map(plain_name, request.names))
    return any(wanted <= {plain_name(str(cell)) for cell in row} for row in head)


def _decimal_of_texts(rows: Sequence[Sequence[object]], source: str, request: Request) -> str:
    """The mark of the numbers that are held as text, in the columns where the model takes numbers."""
    names, text_names = (set(map(plain_name, map(str, keys))) for keys in (request.names, request.texts))
    has_names = any(plain_name(str(cell)) in names for row in rows[:HEAD_LINES] for cell in row)
    numbers: list[str] = []
    for place, column in enumerate(zip(*rows, strict=True)):
        texts = [cell for cell in column if isinstance(cell, str)]
        titles = set(map(plain_name, texts[:HEAD_LINES]))
        is_read = bool(titles & names) or not has_names
        if is_read and place not in request.texts and not titles & text_names:
            numbers += filter(is_number, dict.fromkeys(texts))
    mark = decimal_mark(numbers)
    if mark is None and (unclear := next((text for text in numbers if "," in text), None)):
        raise OnnxHubError(f"{source}: the comma in {unclear!r} could mark decimals or thousands: give --decimal")
    return mark or "."


def _as_cell(value: object, decimal: str) -> str:
    """A spreadsheet holds every number as a float. `decimal` is the mark of the numbers that it holds as text."""
    if not isinstance(value, float):
        return str(value)
    return str(int(value)) if value.is_integer() else str(value).replace(".", decimal)
