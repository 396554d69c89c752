"""JSON Lines, and one JSON document that holds the rows."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from onnxhub.data.readers.arrays import stacked
from onnxhub.data.readers.batches import CellError, Key, Request, RowBatch
from onnxhub.data.readers.cells import ColumnReader
from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import Array
from onnxhub.limits import NESTING, read_json

Numbered = tuple[int, Any]
"""A row's value, and its line."""


def read_json_records(lines: Iterator[str], source: str, request: Request) -> Iterator[RowBatch]:
    values = _values(lines, source)
    reader = _BatchReader(source, request)
    while batch := list(itertools.islice(values, request.batch_rows(max(len(request.names), 16)))):
        yield reader.read(batch)


def _values(lines: Iterator[str], source: str) -> Iterator[Numbered]:
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    head = list(itertools.islice(numbered, 2))
    try:
        first = _parsed(*head[0], source)
    except OnnxHubError:  # it may be one document over many lines
        first = _parsed(head[0][0], "".join(line for _, line in itertools.chain(head, numbered)), source)
        head = head[:1]
    holds_all_rows = len(head) == 1 and isinstance(first, list) and first and not isinstance(first[0], int | float)
    for value in first if holds_all_rows else [first]:
        yield head[0][0], value
    for number, line in itertools.chain(head[1:], numbered):
        yield number, _parsed(number, line, source)


def _parsed(number: int, text: str, source: str) -> Any:
    try:
        if text.count("[") + text.count("{") > NESTING:
            return read_json(text, source)
        return json.loads(text)
    except ValueError as error:
        raise OnnxHubError(f"{source}, line {number} is not valid JSON: {error}") from error


class _BatchReader:
    def __init__(self, source: str, request: Request) -> None:
        self.source = source
        self.request = request
        self.names, self.texts = set(request.names), set(request.texts)
        self.readers: dict[Key, ColumnReader] = {}
        self.keys: dict[str, None] = {}
        """All that have been seen, in order. A record may leave out those that are missing."""

    def read(self, batch: Sequence[Numbered]) -> RowBatch:
        lines, records = zip(*batch, strict=True)
        request = self.request
        if not any(isinstance(record, dict) for record in records) and not request.keep:
            is_text = 0 in self.texts or all(isinstance(record, str) for record in records)
            return RowBatch({0: self._column(0, records, lines, is_text=is_text)}, lines=lines)
        for line, record in batch:
            if not isinstance(record, dict):
                raise OnnxHubError(f"{self.source}, line {line}: expected an object with one value for each column")
            self.keys.update(dict.fromkeys(record))
        if request.as_written:
            return RowBatch({}, {name: [record.get(name) for record in records] for name in self.keys})
        if lacking := [name for name in request.keep if name not in self.keys]:
            raise OnnxHubError(f"{self.source} has no column {lacking[0]!r} to keep: it has {list(self.keys)[:20]}")
        kept: dict[str, Sequence[object]] = {name: [record.get(name) for record in records] for name in request.keep}
        if request.as_records:
            return RowBatch({}, kept, lines, records=records)
        if request.defaults:
            records = tuple({**request.defaults, **record} for record in records)
            self.keys.update(dict.fromkeys(request.defaults))
        columns: dict[Key, Array] = {}
        for order, name in enumerate(request.wanted(list(self.keys))):
            is_text = name in self.texts or order in self.texts
            columns[name] = self._column(name, [record.get(name) for record in records], lines, is_text=is_text)
        return RowBatch(columns, kept, lines)

    def _column(self, key: Key, values: Sequence[Any], lines: Sequence[int], *, is_text: bool) -> Array:
        types = set(map(type, values))
        if types & {list, dict}:
            array = stacked(values)
            are_numbers = array.ndim > 1 and all(isinstance(value, int | float | None) for value in array.flat)
            return array.astype(float) if are_numbers else array
        if is_text:
            return np.array(values, object)
        numbers = {bool, int, float} if key in self.request.defaults else {float}
        if types <= {*numbers, type(None)}:
            return np.array(values, float)
        cells = ["" if value is None or value != value else str(value) for value in values]
        needed = key in self.names
        try:
            column = self.readers.setdefault(key, ColumnReader(needed, decimal=".")).read(cells)
        except CellError as error:
            if needed:
                raise OnnxHubError(f"{self.source}, line {lines[error.row]}, column {key}: {error}") from error
            return np.array(values, object)
        # JSON has types of its own, so a quoted number is text unless the model needs a number.
        if str in types and not needed and column.dtype.kind not in "MV":
            return np.array(values, object)
        return column
