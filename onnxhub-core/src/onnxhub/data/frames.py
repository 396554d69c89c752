"""A function's sample as a pandas frame, since code is written for the types that pandas gives a file's columns."""

from __future__ import annotations

import csv
import importlib
import importlib.util
import io
import os
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

import numpy as np

from onnxhub.data.readers.batches import CellError, Request
from onnxhub.data.readers.cells import ColumnReader, decimal_mark, is_number_or_missing
from onnxhub.data.readers.files import read_batches
from onnxhub.errors import OnnxHubError
from onnxhub.options import TableFormat


def as_frame(sample: object, table_format: TableFormat, notices: list[str]) -> object:
    """What is no table with names stays as it is."""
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
            return _from_text(pandas, Path(sample), table_format, notices)
    except (OSError, ValueError, ImportError) as error:
        raise OnnxHubError(f"pandas cannot read the sample {sample}: {str(error).strip()}") from error
    return sample


def _from_text(pandas: ModuleType, path: Path, table_format: TableFormat, notices: list[str]) -> object:
    """Our reader finds the encoding, the delimiter and the rows, and pandas gives the cells their types."""
    (batch,) = read_batches(path, Request(format=table_format, as_written=True))
    if not batch.kept:
        return path
    notices += batch.notes
    if batch.delimiter is None:
        return pandas.DataFrame(batch.kept).fillna(np.nan).infer_objects()
    columns = [[str(cell) for cell in cells] for cells in batch.kept.values()]
    decimal = table_format.decimal
    if decimal is None and batch.delimiter != ",":
        decimal = decimal_mark({cell for cells in columns for cell in cells})
    if decimal == ",":
        columns = list(map(_with_decimal_points, columns))
    text = io.StringIO()
    csv.writer(text).writerows([list(batch.kept), *zip(*columns, strict=True)])
    text.seek(0)
    if table_format.na_values is None:
        return pandas.read_csv(text)
    return pandas.read_csv(text, na_values=["", *table_format.na_values], keep_default_na=False)


def _with_decimal_points(cells: list[str]) -> list[str]:
    """pandas' own `thousands` would take a date such as 31.01.2025 for a number."""
    if not all(map(is_number_or_missing, cells)) or not any("," in cell or "." in cell for cell in cells):
        return cells
    try:
        return list(map(repr, ColumnReader(needed=True, decimal=",").read(cells).tolist()))
    except CellError:
        return cells
