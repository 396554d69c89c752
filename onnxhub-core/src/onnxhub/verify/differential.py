"""Runs two sides on the sample and on probes, and keeps the score."""

from __future__ import annotations

import contextlib
import functools
import re
import timeit
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxhub.ir.types import FLOAT64, Array, DType
from onnxhub.progress import log, step
from onnxhub.report import Latency, OutputCheck, WorstRow
from onnxhub.runtime.session import RunError
from onnxhub.verify.comparison import allowance, as_rows, compare, plain, tied
from onnxhub.verify.probes import SIZES, Feeds, Probes, Style

Side = Callable[[Feeds], Mapping[str, Any]]

_SAMPLE_ROWS, _COLUMNS_ALONE, _KEPT_GAPS = 100_000, 12, 5_000
UNEVEN = "inputs of different lengths (name their first dims apart with --inputs)"
_TOO_SHORT = r"(Conv|Pool) node.*Invalid input shape"
_ABOUT_CATEGORIES = re.compile(r"unknown categor|unseen|category not in", re.IGNORECASE)


@dataclass(frozen=True)
class Mismatch:
    what: str
    feeds: Feeds
    rows: Array | None = None


@dataclass
class Trial:
    """`expected` is the source, or a graph that stands in for it. Inputs that it refuses are not compared."""

    expected: Side
    actual: Side
    precisions: Mapping[str, DType]
    """The outputs to compare, and the precision in which each is computed."""
    scores: Mapping[str, str] = field(default_factory=dict)
    doubts: Callable[[Feeds], Array | None] = lambda feeds: None
    missing: str = ""
    rows: int = 0
    ties: int = 0
    guards: int = 0
    checks: dict[str, OutputCheck] = field(default_factory=dict)
    worst: list[WorstRow] = field(default_factory=list)
    accepted: list[tuple[str, Feeds]] = field(default_factory=list)
    refusal: Exception | None = None
    mismatch: Mismatch | None = None

    def attempt(self, title: str, feeds: Feeds | None, *, guarded: bool = False, may_fail: str | None = None) -> bool:
        """Compares one batch. False if the source refused it, or the file did with an error that matches `may_fail`."""
        if feeds is None or self.mismatch:
            return True
        step(f"comparing: {title}")
        try:
            expected = self._expect(feeds)
        except Exception as error:
            log.debug("the source refused %s: %s", title, error)
            self.refusal = error
            if guarded and _ABOUT_CATEGORIES.search(str(error)):
                self._expect_failure(title, feeds)
            return False
        try:
            actual = self.actual(feeds)
        except RunError as error:
            if may_fail is not None and re.search(may_fail, str(error)):
                return False
            self.mismatch = Mismatch(f"the file fails on {title}, which the source accepts: {error}", feeds)
            return True
        self.accepted.append((title, feeds))
        self._compare(title, feeds, {name: plain(actual[name]) for name in self.precisions}, expected)
        return True

    def latency(self) -> list[Latency]:
        """What each side takes for the first batch and for one row: the best of three warm runs."""
        found = []
        for _, feeds in self.accepted[:1] + [batch for batch in self.accepted if batch[0] == "one row"]:
            source, file = (
                min(timeit.repeat(functools.partial(side, feeds), number=1, repeat=3))
                for side in (self._expect, self.actual)
            )
            found.append(Latency(_count(feeds), source, file))
        return found

    def _expect(self, feeds: Feeds) -> dict[str, Array]:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return {name: plain(result) for name, result in self.expected(feeds).items()}

    def _expect_failure(self, title: str, feeds: Feeds) -> None:
        try:
            self.actual(feeds)
        except RunError:
            self.guards += 1
        else:
            self.mismatch = Mismatch(f"the file answers for {title}, where the source raises: {self.refusal}", feeds)

    def _compare(self, title: str, feeds: Feeds, actual: dict[str, Array], expected: dict[str, Array]) -> None:
        count = _count(feeds)
        self.rows += count
        excused = np.zeros(count, bool)
        for name, precision in self.precisions.items():
            a, b = actual[name], expected[name]
            if count == 1 and a.shape == (1, *b.shape):  # some models squeeze a single row
                b = b[None]
            if a.shape != b.shape:
                self.mismatch = Mismatch(
                    f"{name} has the shape {list(a.shape)} on {title}, and the source gives {list(b.shape)}", feeds
                )
                return
            found = compare(a, b, precision, missing=self.missing)
            bad = found.bad
            if bad.any() and a.dtype.kind == "f" and name not in self.scores:
                bad = compare(a, b, precision, self._noise(feeds, name, b)).bad
            if bad.any() and len(bad) == count:
                allowed = self._excuses(name, feeds, expected, bad)
                excused, bad = excused | (bad & allowed), bad & ~allowed
            gaps = np.where(excused & found.bad, 0, found.gaps) if len(bad) == count else found.gaps
            self._record(title, name, feeds, a, b, gaps, bad)
            if bad.any() and not self.mismatch:
                row = int(np.argmax(np.where(bad, gaps, -1)))
                ours, theirs = as_rows(a)[row], as_rows(b)[row]
                shown = f"{_shown(ours, theirs)} where the source gives {_shown(theirs, ours)}"
                self.mismatch = Mismatch(
                    f"{name} differs on {bad.sum():,} of {len(bad):,} rows of {title}; row {row} has {shown}",
                    feeds,
                    bad,
                )
        self.ties += int(excused.sum())

    def _excuses(self, name: str, feeds: Feeds, expected: Mapping[str, Array], bad: Array) -> Array:
        allowed = np.zeros(len(bad), bool)
        if (scores := self.scores.get(name)) in expected and scores is not None:
            allowed |= tied(expected[scores], self.precisions.get(scores, FLOAT64))
        # A converter that doubted most rows would have switched verification off.
        if (
            (bad & ~allowed).any()
            and (bad.mean() <= 0.5 or len(bad) < 10)
            and (doubts := self.doubts(feeds)) is not None
        ):
            allowed |= doubts
        return allowed

    def _noise(self, feeds: Feeds, name: str, expected: Array) -> float:
        """For an ill-conditioned model: how much its own answer moves when its input moves by one rounding."""
        moved = {
            key: np.nextafter(a, a.dtype.type(np.inf)) * (a != 0) if a.dtype.kind == "f" else a
            for key, a in feeds.items()
        }
        with contextlib.suppress(Exception):
            gaps = compare(self._expect(moved)[name], expected).gaps
            # A larger move is a step, as at a tree's threshold, and excuses nothing.
            ceiling = np.median(allowance(as_rows(expected).astype(float), np.dtype(np.float32)).max(axis=1)) * 10
            return float(min(8 * gaps[gaps < ceiling].max(initial=0), ceiling)) * bool(
                np.mean((gaps > 0) & (gaps < ceiling)) > 0.5
            )
        return 0

    def _record(self, title: str, name: str, feeds: Feeds, a: Array, b: Array, gaps: Array, bad: Array) -> None:
        check = self.checks.setdefault(name, OutputCheck(name, exact=a.dtype.kind != "f" or name in self.scores))
        check.rows += len(gaps)
        check.differing += int(bad.sum())
        check.largest = max(check.largest, float(gaps.max(initial=0)))
        check.gaps += gaps[: _KEPT_GAPS - len(check.gaps)].tolist()
        for row in np.lexsort((gaps, bad))[::-1][:3]:
            if gaps[row] > 0:
                given = {
                    key: _shown(as_rows(x)[row]) for key, x in list(feeds.items())[:12] if len(as_rows(x)) == len(gaps)
                }
                ours, theirs = as_rows(a)[row], as_rows(b)[row]
                self.worst.append(
                    WorstRow(
                        name,
                        title,
                        int(row),
                        given,
                        _shown(ours, theirs),
                        _shown(theirs, ours),
                        float(gaps[row]),
                        bool(bad[row]),
                    )
                )
        self.worst = sorted(self.worst, key=lambda row: (row.differs, row.gap), reverse=True)[:10]


def _count(feeds: Feeds) -> int:
    return len(as_rows(next(iter(feeds.values())))) if feeds else 1


def _shown(items: Array, other: Array | None = None) -> str:
    """A few items of a row, around the one that differs most from `other`."""
    at = 0
    if other is not None and len(items) > 4:
        numeric = items.dtype.kind == other.dtype.kind == "f"
        at = int(np.argmax(np.nan_to_num(np.abs(items - other), nan=np.inf) if numeric else items != other))
    texts = [f"{item:.9g}" if isinstance(item, float) else repr(item)[:60] for item in items[at : at + 4].tolist()]
    return (
        texts[0] if len(items) == 1 else f"[{', '.join(['...'] * (at > 0) + texts + ['...'] * (at + 4 < len(items)))}]"
    )


def run_trial(trial: Trial, probes: Probes, sample: Feeds | None) -> None:
    """Tries the sample, then rows made from the model. Stops at the first batch that differs."""
    base = None
    if sample is not None:
        count = min((len(sample[name]) for name in probes.batched), default=1)
        sample = sample if count <= _SAMPLE_ROWS else probes.rows(sample, _SAMPLE_ROWS, bounded=False)
        if not trial.attempt("the sample", sample):
            return
        base = sample
    # A network's sample shows its sizes and ranges far better than random numbers do.
    if base is None or probes.tabular or probes.has_free_dims:
        made = _typical(trial, probes)
        base = made if base is None else base
    if base is None:
        return
    if probes.batched:
        trial.attempt("one row", probes.rows(base, 1))
    # The file says that these are equally long, so it may fail on them. But it must not answer wrongly.
    trial.attempt(UNEVEN, probes.uneven(base), may_fail="")
    trial.attempt("values at and beside thresholds", probes.edges(base))
    trial.attempt("every category", probes.categories(base))
    for kind in ("missing", "unseen"):
        odd = probes.oddities(base, kind)
        if (
            odd
            and not trial.attempt(
                f"{kind} values", probes.with_oddities(base, odd), guarded=kind == "unseen" and len(odd) == 1
            )
            and len(odd) > 1
        ):
            for cell in _spaced(list(odd)):
                trial.attempt(
                    f"{kind} values in {cell[0]}",
                    probes.with_oddities(base, {cell: odd[cell]}),
                    guarded=kind == "unseen",
                )


def _spaced(cells: Sequence[Any]) -> Sequence[Any]:
    return cells[:: -(-len(cells) // _COLUMNS_ALONE)]


def _typical(trial: Trial, probes: Probes) -> Feeds | None:
    styles: tuple[Style, ...] = ("any", "positive", "whole")
    for first, second in SIZES if probes.has_free_dims else SIZES[:1]:
        for style in styles:
            # Where a window is longer than its input, a framework may answer with an empty tensor.
            too_short = _TOO_SHORT if probes.has_free_dims and first != SIZES[-1][0] else None
            if trial.attempt("generated inputs", feeds := probes.typical(first, style), may_fail=too_short):
                if probes.has_free_dims:
                    trial.attempt("generated inputs of another size", probes.typical(second, style))
                return feeds
    return None
