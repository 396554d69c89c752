"""The first sheet of a spreadsheet, through python-calamine, which core's extra `excel` brings."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import IO

from python_calamine import CalamineWorkbook

from onnxhub.data.readers.batches import Request, RowBatch
from onnxhub.data.readers.grid import read_grid


def read_spreadsheet(file: IO[bytes], source: str, request: Request) -> Iterator[RowBatch]:
    workbook = CalamineWorkbook.from_filelike(file)
    name, *others = workbook.sheet_names
    sheet = workbook.get_sheet_by_name(name)
    notes = [f"only the first sheet of {source}, {name!r}, was read"] if others else []
    decimal = request.format.decimal or "."
    rows = enumerate(([_as_cell(value, decimal) for value in row] for row in sheet.iter_rows()), 1)
    request = dataclasses.replace(request, format=dataclasses.replace(request.format, decimal=decimal))
    for batch in read_grid(rows, source, request):
        yield dataclasses.replace(batch, notes=notes)


def _as_cell(value: object, decimal: str) -> str:
    """A spreadsheet holds every number as a float. `decimal` is the mark of the numbers that it holds as text."""
    if not isinstance(value, float):
        return str(value)
    return str(int(value)) if value.is_integer() else str(value).replace(".", decimal)
