"""A function's sample as a pandas frame, since code is written for the types that pandas gives a file's columns."""

from __future__ import annotations

import csv
import importlib
import importlib.util
import io
import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from types import ModuleType

import numpy as np

from onnxhub.data.readers.batches import CellError, Request
from onnxhub.data.readers.cells import ColumnReader, decimal_mark, is_number, is_number_or_missing
from onnxhub.data.readers.files import read_batches
from onnxhub.errors import OnnxHubError
from onnxhub.options import TableFormat

_ROWS_LOOKED_AT = 1_000


def as_frame(sample: object, table_format: TableFormat, notices: list[str], texts: Collection[str] = ()) -> object:
    """What is no table with names stays as it is. The columns `texts` of a delimited file stay as they are written."""
    if importlib.util.find_spec("pandas") is None:
        return sample
    pandas = importlib.import_module("pandas")
    if isinstance(sample, Mapping) and all(np.ndim(column) == 1 for column in sample.values()):
        return pandas.DataFrame(sample)
    if not isinstance(sample, str | os.PathLike):
        return sample
    suffixes = {suffix.lower() for suffix in Path(sample).suffixes}
    try:
        if suffixes & {".parquet", ".pq"}:
            return pandas.read_parquet(sample)
        if suffixes & {".csv", ".tsv", ".tab", ".jsonl", ".ndjson"}:
            return _from_text(pandas, Path(sample), table_format, notices, texts)
    except (OSError, ValueError, ImportError) as error:
        raise OnnxHubError(f"pandas cannot read the sample {sample}: {str(error).strip()}") from error
    return sample


def _from_text(
    pandas: ModuleType, path: Path, table_format: TableFormat, notices: list[str], texts: Collection[str]
) -> object:
    """Our reader finds the encoding, the delimiter and the rows, and pandas gives the cells their types."""
    (batch,) = read_batches(path, Request(format=table_format, as_written=True))
    if not batch.kept:
        return path
    notices += batch.notes
    if batch.delimiter is None:
        records = [dict(zip(batch.kept, row, strict=True)) for row in zip(*batch.kept.values(), strict=True)]
        return pandas.read_json(io.StringIO(json.dumps(records)), convert_dates=False, precise_float=True)
    columns = [[str(cell) for cell in cells] for cells in batch.kept.values()]
    decimal = table_format.decimal
    if decimal is None and batch.delimiter != "," and decimal_mark({c for cells in columns for c in cells}) == ",":
        decimal = ","
    if decimal is not None:
        named = zip(batch.kept, columns, strict=True)
        columns = [cells if name in texts else _with_plain_numbers(cells, decimal) for name, cells in named]
    text = io.StringIO()
    csv.writer(text).writerows([list(batch.kept), *zip(*columns, strict=True)])
    text.seek(0)
    dtypes = dict.fromkeys(texts, str)
    if table_format.na_values is None:
        frame = pandas.read_csv(text, dtype=dtypes)
    else:
        frame = pandas.read_csv(text, dtype=dtypes, na_values=["", *table_format.na_values], keep_default_na=False)
    for name, column in frame.items():
        if (
            name not in texts
            and column.dtype.kind == "O"
            and (notice := _numbers_as_text(name, column.dropna().tolist()))
        ):
            notices.append(notice)
    return frame


def _with_plain_numbers(cells: list[str], decimal: str) -> list[str]:
    """pandas' own `thousands` would take a date such as 31.01.2025 for a number."""
    if not all(map(is_number_or_missing, cells)) or not any("," in cell or "." in cell for cell in cells):
        return cells
    try:
        return list(map(repr, ColumnReader(needed=True, decimal=decimal).read(cells).tolist()))
    except CellError:
        return cells


def _numbers_as_text(name: str, values: list[object]) -> str | None:
    """The code may clean such a column itself. If it does not, this is the cause of its refusal."""
    cells = [value for value in values[:_ROWS_LOOKED_AT] if isinstance(value, str)]
    strays = [cell for cell in cells if not is_number(cell)]
    if not cells or len(strays) * 2 >= len(cells):
        return None
    if strays:
        return f"the sample's column {name} reaches the code as text, since it holds {strays[0]!r}"
    return f"the sample's column {name} reaches the code as text: --decimal reads numbers with separators"
