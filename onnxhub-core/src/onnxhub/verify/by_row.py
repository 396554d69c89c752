"""A differential test for a source that answers one row at a time. The file still answers them as a batch."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from onnxhub.ir.annotations import BEYOND_THE_FILE, ERROR_ANSWER
from onnxhub.ir.types import Array
from onnxhub.report import Latency
from onnxhub.runtime.session import RunError
from onnxhub.verify.batches import Batch, Side, select_rows
from onnxhub.verify.differential import DifferentialTest

_SECONDS = 0.6
_USUAL_ROWS = 200
_FEWEST_ROWS = 12
"""A batch of probes is cut short after that time for so many rows, but not below these."""


@dataclass
class RowByRowTest(DifferentialTest):
    """So a row that the source rejects costs the others nothing, and is held to the file on its own."""

    _answered: tuple[Batch, dict[str, Array]] | None = None

    def run(self, batch: Batch) -> bool:
        if self.mismatch:
            return True
        answers: dict[int, dict[str, Array]] = {}
        rejected: list[tuple[Batch, Exception]] = []
        deadline = time.perf_counter() + _SECONDS * min(max(batch.size / _USUAL_ROWS, 1), 5)
        for place in range(batch.size):
            if batch.sample_rows is None and place >= _FEWEST_ROWS and time.perf_counter() > deadline:
                break
            row = _row(batch, place)
            if self._is_past_a_limit(row):
                continue
            try:
                answers[place] = super()._expect(row)
            except Exception as error:
                self.refusal = error
                rejected.append((row, error))
        if answers:
            taken = replace(batch, feeds=select_rows(batch.feeds, np.isin(np.arange(batch.size), list(answers))))
            self._answered = taken, _stacked(list(answers.values()), self.missing_string)
            super().run(taken)
        for row, self.refusal in rejected:
            if self.compared and not self.mismatch and self.is_guard and self.is_guard(self.refusal):
                self._expect_no_answer(row)
        return bool(answers)

    def latency(self, batch: Batch, file: Side) -> Latency:
        few = select_rows(batch.feeds, np.arange(batch.size) < _FEWEST_ROWS)
        return super().latency(Batch(batch.title, few), file)

    def _is_past_a_limit(self, row: Batch) -> bool:
        """A call of the user's own is passed over only if the code answers it with an error."""
        try:
            self.actual(row.feeds)
        except RunError as error:
            return (BEYOND_THE_FILE + ("" if row.sample_rows is None else ERROR_ANSWER)) in str(error)
        return False

    def _expect(self, batch: Batch) -> dict[str, Array]:
        if self._answered is not None and self._answered[0] is batch:
            (_, answers), self._answered = self._answered, None
            return answers
        rows = [_row(replace(batch, sample_rows=None), place) for place in range(batch.size)]
        return _stacked([DifferentialTest._expect(self, row) for row in rows], self.missing_string)


def _row(batch: Batch, place: int) -> Batch:
    feeds = {name: array[place : place + 1] for name, array in batch.feeds.items()}
    first = batch.first_row + place
    return replace(batch, feeds=feeds, sample_rows=None if batch.sample_rows is None else slice(first, first + 1))


def _stacked(rows: Sequence[dict[str, Array]], missing_string: str) -> dict[str, Array]:
    """Lists of different lengths are padded with gaps, as the file pads them."""
    stacked = {}
    for name in rows[0]:
        arrays = [row[name] for row in rows]
        if len({array.shape for array in arrays}) > 1 and {array.ndim for array in arrays} == {2}:
            width = max(array.shape[1] for array in arrays)
            arrays = [_padded(array, width, missing_string) for array in arrays]
        stacked[name] = np.concatenate(arrays)
    return stacked


def _padded(array: Array, width: int, missing_string: str) -> Array:
    gaps = np.full((1, width - array.shape[1]), np.nan if array.dtype.kind in "biuf" else missing_string)
    return np.hstack([array, gaps])
