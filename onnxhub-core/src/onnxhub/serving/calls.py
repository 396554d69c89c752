"""Turns calls, and tables of them, into the columns of a file that was made from a function of one request."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from onnxhub.data.missing import is_missing, missing_among
from onnxhub.data.readers.batches import Key, Request, RowBatch
from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import Array
from onnxhub.runtime.onnx_files import OpenFile
from onnxhub.serving.contract import contract_of
from onnxhub.serving.nesting import CallError, Requests, Template, is_record

_NAMED_KEYS = 10


class Calls:
    def __init__(self, file: OpenFile) -> None:
        self.requests = Requests(file.interface.request, contract_of(file)["inputs"])
        self.strays: set[str] = set()
        """The keys of calls that the file does not know."""

    def request(self, for_inputs: Request) -> Request:
        """What a reader is asked for."""
        return replace(for_inputs, as_records=True, also=list(self.requests.constants))

    def given(self, data: Any) -> Sequence[object]:
        """The calls that a Python object holds. A flat table holds none."""
        if isinstance(data, list | tuple):
            return data if all(map(is_record, data)) else ()
        if not hasattr(data, "columns") or not self._is_nested(list(map(str, data.columns))):
            return ()
        import narwhals  # slow to import

        return self._as_records(narwhals.from_native(data).to_dict(as_series=False))

    def as_columns(self, batches: Iterable[RowBatch]) -> Iterator[RowBatch]:
        """Each batch with a column for every input."""
        rows_before = 0
        for batch in batches:
            if self._is_nested([key for key, column in batch.columns.items() if column.ndim == 1]):
                columns = {key: column.tolist() for key, column in batch.columns.items()}
                batch = replace(batch, records=self._as_records(columns))
            if batch.records:
                yield replace(batch, columns=self._opened(batch, rows_before))
            else:
                yield replace(batch, columns=self._completed(batch, rows_before))
            rows_before += len(batch.records or next(iter(batch.columns.values()), ()))

    def notes(self, kept: Sequence[str] = ()) -> list[str]:
        strays = ", ".join(map(repr, sorted(self.strays - set(kept))[:_NAMED_KEYS]))
        return [f"the file does not read {strays}, which the converted calls did not have"] if strays else []

    def _is_nested(self, names: Collection[Key]) -> bool:
        """Whether one of these columns holds dicts, JSON texts or lists of any length."""
        inputs = self.requests.inputs
        for key, part in self._parts(names):
            if part.get("tensor") in inputs and inputs[part["tensor"]]["shape"] == [None]:
                return True
            if key not in self.requests.leaves and not part.keys() & {"tensor", "constant", "unread"}:
                return True
        return False

    def _parts(self, names: Collection[Key]) -> list[tuple[str, Template]]:
        return [(key, part) for form in self.requests.forms for key, part in form.items() if key in names]

    def _as_records(self, columns: Mapping[Any, Sequence[Any]]) -> list[dict[Key, Any]]:
        """An empty cell is null where its leaf takes that, and else a key that is left out."""
        nulls: dict[Key, None] = {key: None for key, part in self._parts(columns) if part.get("gap") == "null"}
        rows = [zip(columns, row, strict=True) for row in zip(*columns.values(), strict=True)]
        return [{**nulls, **{key: cell for key, cell in row if not is_missing(cell)}} for row in rows]

    def _opened(self, batch: RowBatch, rows_before: int) -> dict[Key, Array]:
        records = []
        for row, call in enumerate(batch.records):
            try:
                records.append(self.requests.opened(call, self.strays))
            except CallError as error:
                raise OnnxHubError(f"{batch.place(row, rows_before)}: {error}") from error
        records = self.requests.padded(records)
        columns: dict[Key, Array] = {}
        for name, item in self.requests.inputs.items():
            cells = [record[name] for record in records]
            if item["shape"] == [1]:
                cells = [cell if isinstance(cell, list) else [cell] for cell in cells]
            columns[name] = np.array(cells, object)
        return columns

    def _completed(self, batch: RowBatch, rows_before: int) -> dict[Key, Array]:
        """A table may leave out the column of a leaf that has a default or a gap."""
        columns = dict(batch.columns)
        if columns.keys().isdisjoint(self.requests.inputs):
            return columns
        for key, part in self.requests.constants.items():
            cells = columns[key].tolist() if key in columns else []
            for row, cell in enumerate(cells):
                if not is_missing(cell) and cell != part["constant"]:
                    advice = "convert with calls that give other values"
                    place = batch.place(row, rows_before)
                    raise OnnxHubError(f"{place}: {key} is always {part['constant']!r} in this file: {advice}")
        count = len(next(iter(columns.values())))
        for name in self.requests.inputs:
            leaf = self.requests.leaves[name]
            default = None if leaf.get("gap") == "absent" else leaf.get("default")
            if name not in columns and (leaf.get("gap") or default is not None):
                columns[name] = np.full(count, default, object)
            elif name in columns and default is not None and not leaf.get("gap"):
                columns[name] = np.where(missing_among(columns[name]), np.array(default, object), columns[name])
        return columns
