"""Writes scores batch by batch: CSV, JSON Lines, one JSON document or Parquet."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np

from onnxhub.data.readers.cells import is_number
from onnxhub.errors import OnnxHubError, UsageError
from onnxhub.ir.types import Array
from onnxhub.plugins.hints import install_hint
from onnxhub.report import as_data

_BY_CLASS = ("probabilities", "probability", "scores")
_FORMULA = re.compile(r"[\t\r]|\s*[=@＝＠]\s*\S|\s*[-+－＋]+\s*[^-+\s]")
_NEEDS_QUOTES = re.compile(r'["\r\n]')
_UNUSUAL = re.compile(r'[,"\t\r\n=@＝＠+－＋-]')
"""A cell with none of these is written as it is."""


@dataclass(frozen=True)
class Scores:
    """The answers for one batch, and the columns that are carried through."""

    outputs: Mapping[str, Array]
    kept: Mapping[str, Sequence[object]]
    classes: Sequence[object] = ()
    from_csv: bool = False
    """Whether the kept cells come from a delimited text file, so that a spreadsheet gets nothing new from them."""
    class_scores: str = ""
    """An output with a score for each class, beside those of the usual names."""
    explained: Sequence[str] = ()
    """The features that the output `contributions` is about."""

    def columns(self) -> dict[str, Any]:
        """Each item of an output is a column: `probabilities_yes` for a class, or else `transformed_0`."""
        columns: dict[str, Any] = {}
        distinct = len(set(map(str, self.classes)))
        for name, output in self.outputs.items():
            rows = np.atleast_1d(output)
            rows = rows.reshape(len(rows), -1)
            width = rows.shape[1]
            # Two classes of one name would share a column.
            is_by_class = name in (*_BY_CLASS, self.class_scores) and len(self.classes) == width == distinct
            suffixes = self.classes if is_by_class else range(width)
            if name == "contributions" and len({*self.explained, "bias"}) == len(self.explained) + 1 == width:
                suffixes = [*self.explained, "bias"]
            titles = [name] if width == 1 else [f"{name}_{suffix}" for suffix in suffixes]
            columns.update(zip(titles, rows.T, strict=True))
        if len({len(column) for column in (*columns.values(), *self.kept.values())}) > 1:
            raise OnnxHubError("the outputs differ in length, so they make no table: use --json")
        return self.kept_beside(columns) | columns

    def kept_beside(self, taken: Container[str]) -> dict[str, Sequence[object]]:
        """The kept columns, with `_in` added to a name that is taken."""
        renamed = {}
        for name, column in self.kept.items():
            title = name
            while title in taken or title in renamed or (title != name and title in self.kept):
                title += "_in"
            renamed[title] = column
        return renamed


class Writer(Protocol):
    def write(self, scores: Scores) -> None: ...
    def finish(self) -> list[str]:
        """Gives notes for the user."""


def writer_for(stream: IO[bytes], path: Path | None, *, as_json: bool, escape: bool) -> Writer:
    """By the extension of the file that the stream will become. Without one, it is CSV."""
    suffix = path.suffix.lower() if path else ""
    if as_json or suffix == ".json":
        return _JsonDocument(stream)
    if suffix in (".jsonl", ".ndjson"):
        return _JsonLines(stream)
    if suffix in (".parquet", ".pq"):
        return _Parquet(stream)
    if suffix in (".xlsx", ".xls", ".ods", ".npy", ".npz", ".gz", ".zip", ".feather", ".arrow"):
        raise UsageError(f"scores cannot be written as {suffix}: use .csv, .tsv, .jsonl, .json or .parquet")
    return _Csv(stream, "\t" if suffix == ".tsv" else ",", escape)


def _as_list(column: Any) -> list[Any]:
    """Python values. A float32 keeps the short decimal that it prints as."""
    if hasattr(column, "to_pylist"):
        return list(column.to_pylist())
    if not isinstance(column, np.ndarray):
        return list(column)
    if column.dtype.kind == "f" and column.dtype.itemsize < 8:
        column = column.astype(str).astype(float)
    return list(column.tolist())


class _Csv:
    def __init__(self, stream: IO[bytes], delimiter: str, escape: bool) -> None:
        self.stream = stream
        self.delimiter = delimiter
        self.escape = escape
        self.has_header = False
        self.escaped: list[str] = []
        """The first cell that was escaped."""

    def write(self, scores: Scores) -> None:
        """Joins whole columns, which takes half the time of the `csv` module's row by row."""
        columns = scores.columns()
        copied = len(scores.kept) if scores.from_csv else 0
        escapes = [self.escape and place >= copied for place in range(len(columns))]
        lines = list(map(self.delimiter.join, zip(*map(self._cells, columns.values(), escapes), strict=True)))
        if not self.has_header:
            lines.insert(0, self.delimiter.join(map(self._cell, columns, escapes)))
            self.has_header = True
        if len(columns) == 1:
            lines = [line or '""' for line in lines]  # readers skip a blank line
        self.stream.write("\n".join([*lines, ""]).encode(errors="backslashreplace"))

    def _cells(self, column: Any, escape: bool) -> list[str]:
        if isinstance(column, np.ndarray) and column.dtype.kind in "biuf" and not np.ma.is_masked(column):
            return list(map(str, column if column.dtype.itemsize < 8 else column.tolist()))
        values = _as_list(column)
        if set(map(type, values)) == {str} and not _UNUSUAL.search("".join(values)):
            return values
        return [self._cell(value, escape) for value in values]

    def _cell(self, value: object, escape: bool) -> str:
        text = "" if value is None else str(value)
        if escape and isinstance(value, str) and _FORMULA.match(text) and not is_number(text):
            self.escaped = self.escaped or [text]
            text = f"'{text}"
        if self.delimiter in text or _NEEDS_QUOTES.search(text):
            return '"' + text.replace('"', '""') + '"'
        return text

    def finish(self) -> list[str]:
        advice = "starts with ' so that no spreadsheet evaluates it: --no-escape turns that off"
        return [f"each cell like {cell[:40]!r} {advice}" for cell in self.escaped]


class _JsonLines:
    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.encoder = json.JSONEncoder(default=str)

    def write(self, scores: Scores) -> None:
        columns = scores.columns()
        cells = [list(map(_finite, _as_list(column))) for column in columns.values()]
        lines = [self.encoder.encode(dict(zip(columns, row, strict=True))) for row in zip(*cells, strict=True)]
        self.stream.write(("\n".join(lines) + "\n").encode())

    def finish(self) -> list[str]:
        return []


def _finite(value: object) -> object:
    """JSON has no NaN and no infinity."""
    if not isinstance(value, float) or math.isfinite(value):
        return value
    return None if math.isnan(value) else str(value)


class _JsonDocument:
    """Each output whole, under its name. It is the one format that is held in memory."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.document: dict[str, Any] = {}

    def write(self, scores: Scores) -> None:
        parts = {name: _as_list(column) for name, column in scores.kept_beside(scores.outputs).items()}
        parts |= {name: np.asanyarray(output).tolist() for name, output in scores.outputs.items()}
        for name, part in parts.items():
            if name in self.document:
                self.document[name] += as_data(part)
            else:
                self.document[name] = as_data(part)

    def finish(self) -> list[str]:
        self.stream.write(f"{json.dumps(self.document, default=str)}\n".encode())
        return []


class _Parquet:
    _GROUP_ROWS = 1 << 16

    def __init__(self, stream: IO[bytes]) -> None:
        try:
            import pyarrow.parquet
        except ImportError as error:
            raise OnnxHubError(f"writing Parquet needs: {install_hint('core[parquet]')}") from error
        self.arrow = pyarrow
        self.stream = stream
        self.file: Any = None
        self.pending: list[Any] = []

    def write(self, scores: Scores) -> None:
        try:
            table = self.arrow.table(scores.columns())
            self.file = self.file or self.arrow.parquet.ParquetWriter(self.stream, table.schema)
            self.pending.append(table.cast(self.file.schema))
        except (self.arrow.ArrowInvalid, self.arrow.ArrowTypeError, self.arrow.ArrowNotImplementedError) as error:
            raise OnnxHubError(f"a kept column has several types, and Parquet needs one: {error}") from error
        if sum(map(len, self.pending)) >= self._GROUP_ROWS:
            self._write_group()

    def _write_group(self) -> None:
        if self.pending:
            self.file.write_table(self.arrow.concat_tables(self.pending))
            self.pending = []

    def finish(self) -> list[str]:
        self._write_group()
        self.file.close()
        return []
