"""Keeps the score of a differential test, for the report."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from onnxhub.ir.types import Array
from onnxhub.report import OutputCheck, TiedRows, WorstRow
from onnxhub.verify.batches import Batch
from onnxhub.verify.comparison import as_rows

_KEPT_GAPS = 5_000
_WORST_ROWS = 10
_WORST_OF_A_BATCH = 3
_SHOWN_INPUTS = 12
_SHOWN_ITEMS = 4


@dataclass(frozen=True)
class Outcome:
    """How one output compared on one batch. The last three arrays have an item for each row."""

    name: str
    is_label: bool
    actual: Array
    expected: Array
    gaps: Array
    differs: Array
    """Out of tolerance, and not on a tie."""
    tied: Array
    """Out of tolerance, on a tie."""

    def shown(self, row: int) -> tuple[str, str]:
        """The file's and the source's answer in one row."""
        ours = as_rows(self.actual)[row]
        theirs = as_rows(self.expected)[row]
        start = _place_of_worst(ours, theirs)
        return _text(ours, start), _text(theirs, start)


@dataclass
class Tally:
    rows: int = 0
    guards: int = 0
    """Batches on which both sides raised."""
    sample_ties: TiedRows = field(default_factory=TiedRows)
    probe_ties: TiedRows = field(default_factory=TiedRows)
    checks: dict[str, OutputCheck] = field(default_factory=dict)
    worst: list[WorstRow] = field(default_factory=list)

    def add(self, batch: Batch, outcomes: list[Outcome]) -> None:
        self.rows += batch.size
        self._count_ties(batch, outcomes)
        for outcome in outcomes:
            gaps = np.where(outcome.tied, 0, outcome.gaps)
            check = self.checks.setdefault(outcome.name, OutputCheck(outcome.name, exact=outcome.is_label))
            check.rows += len(gaps)
            check.differing += int(outcome.differs.sum())
            check.largest = max(check.largest, float(gaps.max(initial=0)))
            check.gaps += gaps[: _KEPT_GAPS - len(check.gaps)].tolist()
            self._keep_worst(batch, outcome)

    def _count_ties(self, batch: Batch, outcomes: list[Outcome]) -> None:
        ties = self.probe_ties if batch.sample_rows is None else self.sample_ties
        ties.compared += batch.size
        tied = [outcome for outcome in outcomes if outcome.tied.any()]
        if not tied:
            return
        ties.rows += int(np.any([outcome.tied for outcome in tied], axis=0).sum())
        for outcome in tied:
            if outcome.is_label:
                ties.labels += int(outcome.tied.sum())
            else:
                ties.largest = max(ties.largest, float(outcome.gaps[outcome.tied].max()))

    def _keep_worst(self, batch: Batch, outcome: Outcome) -> None:
        worst_first = np.lexsort((outcome.gaps, outcome.differs))[::-1]
        for row in worst_first[:_WORST_OF_A_BATCH].tolist():
            gap = float(outcome.gaps[row])
            if gap > 0:
                inputs = _shown_inputs(batch, row, len(outcome.gaps))
                actual, expected = outcome.shown(row)
                differs = bool(outcome.differs[row])
                place = batch.first_row + row
                self.worst.append(WorstRow(outcome.name, batch.title, place, inputs, actual, expected, gap, differs))
        self.worst.sort(key=lambda row: (row.differs, row.gap), reverse=True)
        del self.worst[_WORST_ROWS:]


def _shown_inputs(batch: Batch, row: int, count: int) -> dict[str, str]:
    inputs = {}
    for name, array in list(batch.feeds.items())[:_SHOWN_INPUTS]:
        rows = as_rows(array)
        if len(rows) == count:
            inputs[name] = _text(rows[row], 0)
    return inputs


def _place_of_worst(ours: Array, theirs: Array) -> int:
    """Where to start showing a long row."""
    if len(ours) <= _SHOWN_ITEMS:
        return 0
    if ours.dtype.kind == theirs.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            return int(np.argmax(np.nan_to_num(np.abs(ours - theirs), nan=np.inf)))
    return int(np.argmax(ours != theirs))


def _text(items: Array, start: int) -> str:
    """A few items of a row."""
    end = start + _SHOWN_ITEMS
    texts = [f"{item:.9g}" if isinstance(item, float) else repr(item)[:60] for item in items[start:end].tolist()]
    if len(items) == 1:
        return texts[0]
    if start > 0:
        texts.insert(0, "...")
    if end < len(items):
        texts.append("...")
    return f"[{', '.join(texts)}]"
