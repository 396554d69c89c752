"""Compares a graph with a source that reads the clock, at a moment that nobody can choose."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from onnxhub.data.clock import read_clock
from onnxhub.ir.types import Array
from onnxhub.verify.batches import Feeds, Side
from onnxhub.verify.comparison import plain

Rows = TypeVar("Rows")


@dataclass
class Stopwatch:
    """The graph runs for the moments before and after the source's run. The source's answer must lie between."""

    clocks: Sequence[str]
    _start: Feeds = field(default_factory=dict)
    _end: Feeds = field(default_factory=dict)
    _answers: Mapping[str, object] = field(default_factory=dict)

    def timing(self, source: Callable[[Rows], Mapping[str, object]]) -> Callable[[Rows], Mapping[str, object]]:
        def run(rows: Rows) -> Mapping[str, object]:
            self._start = read_clock(self.clocks)
            self._answers = source(rows)
            self._end = read_clock(self.clocks)
            return self._answers

        return run

    def following(self, graph: Side) -> Side:
        def run(feeds: Feeds) -> Mapping[str, object]:
            early = graph(feeds | self._start)
            late = graph(feeds | self._end)
            return {name: _nearest(self._answers.get(name), plain(early[name]), plain(late[name])) for name in early}

        return run


def _nearest(answer: object, early: Array, late: Array) -> Array:
    """Of all that the graph may have given between the two moments, what is nearest to the source's answer."""
    wanted = plain(answer)
    if wanted.shape != early.shape:
        return early
    if early.dtype.kind not in "iuf" or wanted.dtype.kind not in "iuf":
        return np.where(late == wanted, late, early)
    between = (wanted >= np.minimum(early, late)) & (wanted <= np.maximum(early, late))
    return np.where(between, wanted, early).astype(early.dtype)
