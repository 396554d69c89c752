"""Scores a table with an ONNX file, batch by batch, on all cores."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from onnxhub.data.feeds import GraphInputs, RowError
from onnxhub.data.readers.batches import RowBatch, place_of
from onnxhub.data.readers.files import read_batches
from onnxhub.data.samples import Sample, as_array, exact_columns
from onnxhub.data.sparse import dense_batches
from onnxhub.data.writers import Scores
from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import STRING, Array
from onnxhub.options import TableFormat
from onnxhub.progress import meter
from onnxhub.runtime.onnx_files import File, OpenFile
from onnxhub.runtime.session import RunError
from onnxhub.serving.calls import Calls
from onnxhub.serving.file_hints import file_hints
from onnxhub.serving.media_rows import media_batches
from onnxhub.serving.notes import ScoringNotes
from onnxhub.serving.parallel import cores, in_order
from onnxhub.serving.rejected_rows import FailedRowError, RejectedRows
from onnxhub.verify.batches import Feeds
from onnxhub.verify.comparison import differing_rows
from onnxhub.verify.hints import categories_by_column

_RUN_ROWS = 1 << 13
_RUN_ITEMS = 1 << 22
_TRIAL_ROWS = 8


@dataclasses.dataclass(frozen=True)
class _Part:
    """The rows of one run of the graph."""

    feeds: Feeds
    kept: Mapping[str, Sequence[object]]
    lines: Sequence[int]
    gaps: Mapping[int, str]
    """The rows with a gap that their input cannot hold, each with the cause."""
    from_csv: bool


class Scorer:
    def __init__(self, file: File) -> None:
        self.file = OpenFile(file)
        self.graph = GraphInputs(self.file.inputs, self.file.interface)
        self.notes = ScoringNotes(RejectedRows(self.file, self.graph.types))
        if any(node.op_type in ("LabelEncoder", "Equal") for node in self.file.model.graph.node):
            categories = categories_by_column(self.graph, file_hints(self.file, with_trees=False))
            self.graph = dataclasses.replace(self.graph, categories=categories)
        self.calls = Calls(self.file) if "record" in self.file.interface.request else None
        self._rows_done = 0

    def score(
        self, data: object, keep: Sequence[str] = (), table_format: TableFormat | None = None
    ) -> Iterator[Scores]:
        """`data` is a path, or anything that a sample may be."""
        classes = self.file.interface.classes or ()
        if self.file.interface.media and not isinstance(data, np.ndarray):
            parts = self._parts(media_batches(self.graph, data, keep, table_format or TableFormat()))
        else:
            batches = self._batches(data, keep, table_format or TableFormat())
            parts = self._parts(self.calls.as_columns(batches) if self.calls else batches)
        first_two = list(itertools.islice(parts, 2))
        if not first_two:
            raise OnnxHubError(f"{data if isinstance(data, str | os.PathLike) else 'the data'} has no rows")
        parts = itertools.chain(first_two, parts)
        if len(first_two) > 1 and not self.file.interface.media and not self._answers_row_by_row(first_two[0].feeds):
            parts = iter([self._joined(list(parts))])
        for part, whole in in_order(self._whole, parts, cores() if len(first_two) > 1 and self._is_table else 1):
            outputs = self._run(part, whole)
            self.notes.count_unanswered(outputs, self._rows_done)
            self._rows_done += self._count(part.feeds)
            meter.info("scored %s rows", f"{self._rows_done:,}")
            yield Scores(
                outputs,
                part.kept,
                classes,
                part.from_csv,
                self.file.interface.class_scores,
                self.file.interface.contribution_features,
            )
        self.notes.rejected.require_an_answer()
        self.notes.of_calls = self.calls.notes(keep) if self.calls else []

    def _batches(self, data: object, keep: Sequence[str], table_format: TableFormat) -> Iterator[RowBatch]:
        if isinstance(data, str | os.PathLike):
            request = dataclasses.replace(self.graph.request(table_format), keep=keep, streams=True)
            return read_batches(Path(data), self.calls.request(request) if self.calls else request)
        if self.calls and (calls := self.calls.given(data)):
            return iter([RowBatch({}, records=calls)])
        if hasattr(data, "tocsr"):
            return dense_batches(data, self.file.interface)
        if self.graph.record_defaults and isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
            data = [{**self.graph.record_defaults, **row} for row in data]
        try:
            if isinstance(data, list) and data and isinstance(data[0], list | tuple):
                data = as_array(data, pad=self._takes_tokens)
            return iter([RowBatch(exact_columns(Sample(data, whole=True), self.file.interface.zones))])
        except RowError as error:
            raise OnnxHubError(f"row {error.row + 1} has {error.cause}") from error

    @property
    def _takes_tokens(self) -> bool:
        """Whether an input takes lists of any length, so that short ones may be padded."""
        return any(not isinstance(dim, int) for given in self.graph.types.values() for dim in (given.shape or ())[1:])

    def _parts(self, batches: Iterator[RowBatch]) -> Iterator[_Part]:
        """An array that came whole is cut up."""
        rows_read, pad = 0, self._takes_tokens
        for batch in batches:
            try:
                columns = {key: as_array(column, pad=pad) for key, column in batch.columns.items()}
                filled, gaps = self.graph.without_gaps(columns)
                feeds = self.graph.feeds(filled)
            except RowError as error:
                raise OnnxHubError(f"{batch.place(error.row, rows_read)} has {error.cause}") from error
            self._take_notes(batch, feeds, rows_read)
            count = self._count(feeds)
            rows_read += count
            from_csv = batch.delimiter is not None
            if not self._takes_rows(feeds):
                yield _Part(feeds, batch.kept, batch.lines, gaps, from_csv)
                continue
            row_items = sum(feeds[name][:1].size for name in self.graph.types)
            size = max(1, min(_RUN_ROWS, _RUN_ITEMS // max(row_items, 1)))
            for start in range(0, count, size):
                rows = slice(start, start + size)
                kept = {name: column[rows] for name, column in batch.kept.items()}
                own_gaps = {row - start: gaps[row] for row in range(start, start + size) if row in gaps} if gaps else {}
                yield _Part(self._rows(feeds, rows), kept, batch.lines[rows], own_gaps, from_csv)

    def _take_notes(self, batch: RowBatch, feeds: Feeds, rows_before: int) -> None:
        self.notes.of_reader.update(dict.fromkeys(batch.notes))
        self.notes.empty.add([rows_before + place + 1 for place in batch.empty_rows])
        for name in self.graph.types if self.graph.categories else ():
            spelling = self.file.interface.spelling(name)
            keys = self.graph.columns_of(name)
            if self.graph.is_one_matrix and feeds[name].ndim == 2:
                columns = zip(keys[-feeds[name].shape[1] :], feeds[name].T, strict=False)
            else:
                columns = zip(keys[:1], [feeds[name]], strict=True)
            for key, values in columns:
                known = self.graph.categories.get(key, ())
                # A test for one value is no list of categories.
                if sum(category != spelling.missing for category in known) > 1:
                    title = key if isinstance(key, str) else f"column {key + 1}"
                    self.notes.count_unseen(title, values, known, spelling)

    def _count(self, feeds: Feeds) -> int:
        return len(np.atleast_1d(feeds[next(iter(self.graph.types))]))

    def _rows(self, feeds: Feeds, rows: slice) -> Feeds:
        return feeds | {name: feeds[name][rows] for name in self.graph.types}

    def _takes_rows(self, feeds: Feeds) -> bool:
        """Whether all inputs have a free first axis of one length."""
        shapes = [given.shape for given in self.graph.types.values()]
        if not all(shape and not isinstance(shape[0], int) for shape in shapes):
            return False
        return len({len(feeds[name]) for name in self.graph.types}) == 1

    def _answers_row_by_row(self, feeds: Feeds) -> bool:
        """Whether a row's answer has a fixed width, and stays the same beside other rows."""
        if not all(isinstance(dim, int) for port in self.file.outputs for dim in (port.shape or [])[1:]):
            return False
        some = self._rows(feeds, slice(_TRIAL_ROWS))
        count = max(1, self._count(some) // 2)
        try:
            together = self.file.run(some)
            alone = self.file.run(self._rows(some, slice(count)))
        except RunError:
            return True  # the real run names the row
        for name, answer in alone.items():
            if np.shape(answer)[:1] != (count,) or np.shape(together[name])[:1] != (self._count(some),):
                return False
            if differing_rows(answer, together[name][:count])[0].any():
                return False
        return True

    def _joined(self, parts: Sequence[_Part]) -> _Part:
        kept: dict[str, Sequence[object]] = {}
        for name in parts[0].kept:
            cells = itertools.chain.from_iterable(part.kept[name] for part in parts)
            kept[name] = [cell.as_py() if hasattr(cell, "as_py") else cell for cell in cells]
        feeds = {name: self._stacked(name, [part.feeds[name] for part in parts]) for name in self.graph.types}
        starts = itertools.accumulate((self._count(part.feeds) for part in parts), initial=0)
        gaps = {
            start + row: cause for start, part in zip(starts, parts, strict=False) for row, cause in part.gaps.items()
        }
        lines = [line for part in parts for line in part.lines]
        return _Part(parts[0].feeds | feeds, kept, lines, gaps, parts[0].from_csv)

    def _stacked(self, name: str, arrays: Sequence[Array]) -> Array:
        """Each batch has padded its lists to its own longest."""
        widths = {array.shape[1] for array in arrays if array.ndim == 2}
        if len(widths) > 1 and (self.calls or arrays[0].dtype == STRING):
            gap = self.file.interface.spelling(name).missing or "" if arrays[0].dtype == STRING else np.nan
            pads = [np.full((len(array), max(widths) - array.shape[1]), gap, array.dtype) for array in arrays]
            arrays = [np.hstack(pair) for pair in zip(arrays, pads, strict=True)]
        return np.concatenate(arrays)

    @property
    def _is_table(self) -> bool:
        """A network's own ops use all cores, and each of its batches takes much memory."""
        return not self.file.interface.media and all(len(x.shape or ()) <= 2 for x in self.graph.types.values())

    def _whole(self, part: _Part) -> dict[str, Array]:
        return {} if part.gaps else self.file.run(part.feeds)

    def _run(self, part: _Part, whole: Callable[[], dict[str, Array]]) -> dict[str, Array]:
        place = functools.partial(place_of, part.lines, rows_before=self._rows_done)
        try:
            if self._takes_rows(part.feeds):
                return self.notes.rejected.run(part.feeds, place, part.gaps, whole)
            if part.gaps:
                raise FailedRowError(min(part.gaps), RunError(part.gaps[min(part.gaps)]))
            return whole()
        except FailedRowError as error:
            raise OnnxHubError(f"the model fails on {place(error.row)} of this data: {error.cause}") from error
        except RunError as error:
            raise OnnxHubError(f"the model fails on this data: {error}") from error
