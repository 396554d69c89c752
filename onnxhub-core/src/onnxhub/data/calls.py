"""Reads the calls of a function of one request: a list of dicts, a frame, or a file of either."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from onnxhub.data.frames import as_frame
from onnxhub.data.missing import is_missing
from onnxhub.data.readers.batches import Request
from onnxhub.data.readers.files import read_batches
from onnxhub.errors import OnnxHubError, UsageError
from onnxhub.options import TableFormat


def read_calls(
    given: Any, most: int, table_format: TableFormat, notices: list[str], texts: Collection[str] = ()
) -> list[dict[str, Any]]:
    """A table is read only as far as shows that it has over `most` rows. Its columns `texts` keep their digits."""
    if isinstance(given, str | os.PathLike):
        given = _from_file(Path(given), table_format, notices, texts)
    if hasattr(given, "columns"):
        import narwhals  # slow to import

        rows = narwhals.from_native(given).head(most + 1).rows(named=True)
        given = [{str(key): _cell(value, given[key]) for key, value in row.items()} for row in rows]
    calls = [given] if isinstance(given, Mapping) else given
    if not isinstance(calls, list | tuple) or not calls or not all(isinstance(call, Mapping) for call in calls):
        raise UsageError('calls must be a list of dicts, by parameter: calls=[{"age": 41, "city": "Graz"}]')
    return [dict(call) for call in calls]


def _from_file(path: Path, table_format: TableFormat, notices: list[str], texts: Collection[str]) -> Any:
    if not {suffix.lower() for suffix in path.suffixes} & {".json", ".jsonl", ".ndjson"}:
        frame = as_frame(path, table_format, notices, texts)
        if isinstance(frame, Path):
            raise OnnxHubError(f"cannot read calls from {path}: give JSON, or with pandas installed CSV or Parquet")
        if not len(frame):  # type: ignore[arg-type]
            raise OnnxHubError(f"{path} has no rows")
        return frame
    batches = list(read_batches(path, Request(format=table_format, as_records=True)))
    if not batches or not batches[0].records:
        raise OnnxHubError(f'{path} holds no calls: write one on each line, as in {{"age": 41, "city": "Graz"}}')
    notices += batches[0].notes
    return batches[0].records


def _cell(value: Any, column: Any) -> Any:
    """An empty cell is NaN in a column of floats, and else None."""
    return None if is_missing(value) and getattr(column.dtype, "kind", "") != "f" else value
