"""A differential test: two sides answer the same batches, and the first difference ends it."""

from __future__ import annotations

import functools
import re
import timeit
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from onnxhub.ir.annotations import BEYOND_THE_FILE
from onnxhub.ir.types import FLOAT32, FLOAT64, Array, DType
from onnxhub.progress import log, step
from onnxhub.report import Latency
from onnxhub.runtime.session import RunError
from onnxhub.verify.batches import Batch, Feeds, Side, joined_rows, select_rows, unanswered_rows
from onnxhub.verify.comparison import allowance, as_rows, compare, plain, tied
from onnxhub.verify.tally import Outcome, Tally

_ROUNDING_STEPS = 8
_FEW_ROWS = 10


@dataclass(frozen=True)
class Mismatch:
    what: str
    batch: Batch
    rows: Array | None = None
    """For each row, whether it differs."""
    on_ties: bool = False
    """A converter has doubted each of those rows, and they are too many to pass."""


@dataclass
class DifferentialTest:
    """Holds `actual` to `expected`, which is the source or a reference graph."""

    expected: Side
    actual: Side
    precisions: Mapping[str, DType]
    """The outputs to compare, and the precision in which each is computed."""
    scores: Mapping[str, str] = field(default_factory=dict)
    """For each output that is a label, the output with its scores."""
    expected_for_sample: Callable[[slice], Mapping[str, object]] | None = None
    """Answers rows of the sample as the user gave it, where `expected` would get them rebuilt from the feeds."""
    is_guard: Callable[[Exception], bool] | None = None
    """Whether an error of `expected` is a rejection of the rows, for which `actual` must give no answer."""
    doubted_rows: Callable[[Feeds], Array] | None = None
    """The rows that a converter has marked as hanging on a tie or on rounding."""
    missing_string: str = ""
    slack: float = 0
    """Added to each float's allowance."""
    tolerance: Callable[[str, Array], float] | None = None
    """How far an output may be off beyond that. An integer one that may be off at all is compared as a number."""
    probes_may_tie: bool = False
    """Whether most generated rows may be doubted, as when made-up words are equally like all documents."""
    asks_file_first: bool = False
    """Whether `expected` is spared the probes that are past a limit of `actual`, since it might never answer."""
    most_probe_rows: int | None = None
    """Of a larger batch of probes, so many rows are drawn."""

    tally: Tally = field(default_factory=Tally)
    compared: list[Batch] = field(default_factory=list)
    beyond_the_file: list[Batch] = field(default_factory=list)
    """Those that `expected` answered, and that `actual` refused with an error which they allow."""
    refusal: Exception | None = None
    """The last error of `expected`."""
    mismatch: Mismatch | None = None

    def run(self, batch: Batch) -> bool:
        """Compares one batch. False if a side has refused it, with no fault."""
        if self.mismatch:
            return True
        if batch.sample_rows is None and self.most_probe_rows and batch.size > self.most_probe_rows:
            drawn = np.random.default_rng(0).permutation(batch.size) < self.most_probe_rows
            batch = replace(batch, feeds=select_rows(batch.feeds, drawn))
        step(f"comparing: {batch.title}")
        if self.asks_file_first and batch.sample_rows is None and self._fails(batch):
            return False
        try:
            expected = self._expect(batch)
        except Exception as error:
            log.debug("the source refused %s: %s", batch.title, error)
            self.refusal = error
            # A source that has taken no rows yet may be failing for another reason than their values.
            if self.compared and batch.sample_rows is None and self.is_guard and self.is_guard(error):
                self._expect_no_answer(batch)
            return False
        if not batch.is_compared:
            return True
        if batch.finite_answers_only and not (finite := _finite_rows(expected, batch.size)).all():
            if finite.any():
                self.run(Batch(batch.title, select_rows(batch.feeds, finite)))
            return True
        try:
            actual = self.actual(batch.feeds)
        except RunError as error:
            is_past_a_limit = batch.sample_rows is None and BEYOND_THE_FILE in str(error)
            if is_past_a_limit or (batch.may_fail is not None and re.search(batch.may_fail, str(error))):
                self.beyond_the_file.append(batch)
                return False
            self.mismatch = Mismatch(f"the file fails on {batch.title}, which the source accepts: {error}", batch)
            return True
        self.compared.append(batch)
        self._compare(batch, actual, expected)
        return True

    def _fails(self, batch: Batch) -> bool:
        """Any guard may hide that of a limit, so a batch in which several rows fail is not tried."""
        try:
            self.actual(batch.feeds)
        except RunError as error:
            return BEYOND_THE_FILE in str(error) or batch.size > 1
        return False

    def latency(self, batch: Batch, file: Side) -> Latency:
        """What the source and the file take for a batch: the best of three warm runs."""
        source_seconds = min(timeit.repeat(functools.partial(self._expect, batch), number=1, repeat=3))
        file_seconds = min(timeit.repeat(functools.partial(file, batch.feeds), number=1, repeat=3))
        return Latency(batch.size, source_seconds, file_seconds)

    def _expect(self, batch: Batch) -> dict[str, Array]:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            if batch.sample_rows is not None and self.expected_for_sample:
                results = self.expected_for_sample(batch.sample_rows)
            else:
                results = self.expected(batch.feeds)
            return {name: plain(result) for name, result in results.items()}

    def _expect_no_answer(self, batch: Batch) -> None:
        """The file must fail, or give NaN in enough rows that the source takes the others."""
        try:
            answered = ~unanswered_rows(self.actual(batch.feeds), batch.size)
        except RunError:
            answered = np.zeros(batch.size, bool)
        if answered.all() and self._compares_in_company(batch):
            return
        if answered.all():
            what = f"the file answers for {batch.title}, where the source raises: {_first_line(self.refusal)}"
            self.mismatch = Mismatch(what, batch)
            return
        self.tally.guards += 1
        if answered.any():
            self.run(replace(batch, feeds=select_rows(batch.feeds, answered)))

    def _compares_in_company(self, batch: Batch) -> bool:
        """The source may refuse a batch and none of its rows, as pandas does if no text has a part to split off.

        Gives whether it takes those rows beside others that it has taken. If so, they are compared there.
        """
        feeds = joined_rows(batch.feeds, self.compared[0].feeds)
        if feeds is None:
            return False
        together = replace(batch, feeds=feeds)
        try:
            self._expect(together)
        except Exception:
            return False
        return self.run(together)

    def _compare(self, batch: Batch, actual: Mapping[str, object], expected: dict[str, Array]) -> None:
        outcomes = []
        doubted = functools.cache(functools.partial(self._doubted, batch))
        for name in self.precisions:
            ours = plain(actual[name])
            if batch.size == 1 and ours.shape == (1, *expected[name].shape):  # some models squeeze a single row
                expected[name] = expected[name][None]
            if ours.shape != expected[name].shape:
                shapes = f"{list(ours.shape)} on {batch.title}, and the source gives {list(expected[name].shape)}"
                self.mismatch = Mismatch(f"{name} has the shape {shapes}", batch)
                return
            outcomes.append(self._outcome(batch, name, ours, expected, doubted))
        self.tally.add(batch, outcomes)
        for outcome in outcomes:
            if outcome.differs.any():
                on_ties = len(outcome.differs) == batch.size and bool(doubted()[outcome.differs].all())
                self.mismatch = Mismatch(_described(batch, outcome), batch, outcome.differs, on_ties)
                return

    def _outcome(
        self, batch: Batch, name: str, actual: Array, expected: Mapping[str, Array], doubted: Callable[[], Array]
    ) -> Outcome:
        precision = self.precisions[name]
        slack = self.slack
        if self.tolerance and (stated := self.tolerance(name, expected[name])):
            slack += stated
            actual = actual.astype(np.result_type(actual.dtype, FLOAT32))
        is_label = actual.dtype.kind != "f" or name in self.scores
        found = compare(actual, expected[name], precision, slack, self.missing_string)
        differs = found.differs
        if differs.any() and not is_label:
            slack += self._conditioning_allowance(batch, name, expected[name])
            differs = compare(actual, expected[name], precision, slack).differs

        on_a_tie = np.zeros(len(differs), bool)
        if found.differs.any() and len(differs) == batch.size:
            on_a_tie = differs & self._tied_scores(name, expected, batch.size)
            # A converter that doubted most rows would have switched verification off.
            is_minority = differs.mean() <= 0.5 or batch.size < _FEW_ROWS
            if (is_minority or (self.probes_may_tie and batch.sample_rows is None)) and (
                found.differs & ~on_a_tie
            ).any():
                on_a_tie |= found.differs & doubted()
        return Outcome(name, is_label, actual, expected[name], found.gaps, differs & ~on_a_tie, on_a_tie)

    def _tied_scores(self, name: str, expected: Mapping[str, Array], count: int) -> Array:
        scores = self.scores.get(name)
        if scores is None or scores not in expected:
            return np.zeros(count, bool)
        return tied(expected[scores], self.precisions.get(scores, FLOAT64))

    def _doubted(self, batch: Batch) -> Array:
        if self.doubted_rows is None:
            return np.zeros(batch.size, bool)
        return self.doubted_rows(batch.feeds)

    def _conditioning_allowance(self, batch: Batch, name: str, expected: Array) -> float:
        """For an ill-conditioned model: how much its own answer moves when its input moves by one rounding."""
        nudged = Batch(batch.title, {key: _nudged(array) for key, array in batch.feeds.items()})
        try:
            gaps = compare(self._expect(nudged)[name], self._expect(Batch(batch.title, batch.feeds))[name]).gaps
        except Exception:
            return 0.0
        # A larger move is a step, as at a tree's threshold, and allows nothing.
        ceiling = 10 * np.median(allowance(as_rows(expected).astype(float), FLOAT32).max(axis=1))
        moved = (gaps > 0) & (gaps < ceiling)
        if moved.mean() <= 0.5:
            return 0.0  # a well-conditioned model gets no allowance
        return float(min(_ROUNDING_STEPS * gaps[moved].max(), ceiling))


def _finite_rows(answers: Mapping[str, Array], count: int) -> Array:
    finite = np.ones(count, bool)
    for answer in answers.values():
        if answer.dtype.kind == "f" and answer.size and answer.shape[:1] == (count,):
            finite &= np.isfinite(as_rows(answer)).all(axis=1)
    return finite


def _first_line(error: Exception | None) -> str:
    return ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])


def _nudged(array: Array) -> Array:
    """Each float but zero, moved up to the next one."""
    if array.dtype.kind != "f":
        return array
    return np.where(array == 0, array, np.nextafter(array, array.dtype.type(np.inf)))


def _described(batch: Batch, outcome: Outcome) -> str:
    row = int(np.argmax(np.where(outcome.differs, outcome.gaps, -1)))
    ours, theirs = outcome.shown(row)
    counted = f"{outcome.differs.sum():,} of {len(outcome.differs):,} rows of {batch.title}"
    return (
        f"{outcome.name} differs on {counted}; row {batch.first_row + row} has {ours} where the source gives {theirs}"
    )
