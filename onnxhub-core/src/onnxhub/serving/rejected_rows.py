"""Scores the rest of a table, where the model rejects some rows for a gap or for a value outside a step's domain.

A file fails for a whole batch, so the batch is split until each rejected row stands alone. The outputs are then masked
arrays, and the writers leave a masked item empty. Any other failure, such as an unknown category, stops the run.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import STRING, Array, as_dtype
from onnxhub.runtime.onnx_files import OpenFile
from onnxhub.runtime.session import RejectedError, RunError
from onnxhub.verify.batches import Feeds, unanswered_rows

_PARTS = 8
"""A failing batch is split into so many. Halving would take two runs for each row, if most are rejected."""
_NAMED_ROWS = 5
_NO_TIME = np.iinfo(np.int64).min


class FailedRowError(Exception):
    """The model fails on this row of the batch, for a cause that stops the run."""

    def __init__(self, row: int, cause: RunError) -> None:
        self.row = row
        self.cause = cause


@dataclass
class RejectedRows:
    """Runs batches, and keeps count of the rows that got no answer."""

    file: OpenFile
    row_inputs: Collection[str]
    """The inputs that have an item for each row. A clock has none."""
    count: int = 0
    answered: int = 0
    first: list[str] = field(default_factory=list)
    first_cause: str = ""

    def run(
        self, feeds: Feeds, place: Callable[[int], str], gaps: Mapping[int, str], whole: Callable[[], dict[str, Array]]
    ) -> dict[str, Array]:
        """The outputs for a batch of rows. `place` names one of them for the user, and `whole` runs them all.

        `gaps` has the cause for each row with a gap that its input cannot hold. Such a row is not run.
        """
        count = len(feeds[next(iter(self.row_inputs))])
        if gaps:
            return self._run_the_rest(feeds, count, place, {**self._rejections(feeds, count, gaps), **gaps})
        try:
            outputs = whole()
        except RunError as error:
            if not (causes := self._rejections(feeds, count, ())):  # it is the batch as a whole that fails
                raise OnnxHubError(f"the model fails on this data: {error}") from error
            return self._run_the_rest(feeds, count, place, causes)
        self.answered += count
        return _masked(outputs, unanswered_rows(outputs, count))

    def notes(self) -> list[str]:
        if not self.count:
            return []
        more = f" and {self.count - len(self.first):,} more" if self.count > len(self.first) else ""
        return [f"the answer is empty for {', '.join(self.first)}{more}, which the model rejects: {self.first_cause}"]

    def require_an_answer(self) -> None:
        if self.count and not self.answered:
            others = f", and on all {self.count - 1:,} others" if self.count > 1 else ""
            raise OnnxHubError(f"the model fails on {self.first[0]} of this data{others}: {self.first_cause}")

    def _run_the_rest(
        self, feeds: Feeds, count: int, place: Callable[[int], str], causes: Mapping[int, str]
    ) -> dict[str, Array]:
        rejected = sorted(causes)
        self.count += len(rejected)
        self.answered += count - len(rejected)
        self.first += map(place, rejected[: _NAMED_ROWS - len(self.first)])
        self.first_cause = self.first_cause or causes[rejected[0]]

        rest = np.setdiff1d(np.arange(count), rejected)
        try:
            answers = self._run_rows(feeds, rest) if len(rest) else self._no_answers()
        except RunError as again:
            raise OnnxHubError(f"the model fails on this data: {again}") from again
        if any(np.shape(answer)[:1] != rest.shape for answer in answers.values()):
            raise FailedRowError(rejected[0], RunError(causes[rejected[0]]))  # no row can be left empty
        outputs = {}
        for name, answer in _masked(answers, unanswered_rows(answers, len(rest))).items():
            outputs[name] = np.ma.array(np.zeros((count, *answer.shape[1:]), answer.dtype), mask=True)
            outputs[name][rest] = answer
        return dict(outputs)

    def _rejections(self, feeds: Feeds, count: int, skipped: Collection[int]) -> dict[int, str]:
        """The cause for each row that is to be left empty."""
        has_gap = self._rows_with_gaps(feeds, count)
        causes = {}
        is_run = ~np.isin(np.arange(count), list(skipped))
        pending = [np.flatnonzero(is_run & has_gap), np.flatnonzero(is_run & ~has_gap)]
        while pending:
            rows = pending.pop()
            try:
                if len(rows):
                    self._run_rows(feeds, rows)
            except RunError as error:
                row = int(rows[0])
                if len(rows) > 1:
                    pending += reversed(np.array_split(rows, min(_PARTS, len(rows))))
                elif isinstance(error, RejectedError) and (error.out_of_domain or has_gap[row]):
                    causes[row] = str(error)
                else:
                    raise FailedRowError(row, error) from error
        return causes

    def _run_rows(self, feeds: Feeds, rows: Array) -> dict[str, Array]:
        return self.file.run(feeds | {name: feeds[name][rows] for name in self.row_inputs})

    def _rows_with_gaps(self, feeds: Feeds, count: int) -> Array:
        interface = self.file.interface
        has_gap = np.zeros(count, bool)
        for name in self.row_inputs:
            values = feeds[name].reshape(count, -1)
            if values.dtype == STRING:
                has_gap |= (values == interface.spelling(name).missing).any(axis=1)
            elif name in interface.datetimes:
                has_gap |= (values == _NO_TIME).any(axis=1)
            elif values.dtype.kind == "f":
                has_gap |= ~np.isfinite(values).all(axis=1)
        return has_gap

    def _no_answers(self) -> dict[str, Array]:
        """Outputs with no rows. Not every graph can be run on none."""
        answers = {}
        for port in self.file.outputs:
            row_shape = [dim if isinstance(dim, int) else 1 for dim in (port.shape or [])[1:]]
            answers[port.name] = np.zeros((0, *row_shape), as_dtype(port.dtype))
        return answers


def _masked(outputs: Mapping[str, Array], rows: Array) -> dict[str, Array]:
    """The outputs, with these rows masked."""
    if not rows.any():
        return dict(outputs)
    masked = {name: np.ma.array(output) for name, output in outputs.items()}
    for output in masked.values():
        output[rows] = np.ma.masked
    return dict(masked)


def unmasked(output: Array) -> Array:
    """An output as a plain array: a float that was left empty is NaN, and anything else None."""
    if not isinstance(output, np.ma.MaskedArray):
        return output
    if output.dtype.kind == "f":
        return np.asarray(output.filled(np.nan))
    return np.where(np.ma.getmaskarray(output), np.array(None), output.data.astype(object))
