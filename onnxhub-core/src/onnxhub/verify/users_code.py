"""Probes that come from the user's code and not from the graph, and the share of its lines that they reach."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from types import CodeType, FrameType
from typing import Any, TypeVar

import numpy as np

from onnxhub.context import UsersCode
from onnxhub.ir.types import STRING, Array
from onnxhub.report import LineCoverage
from onnxhub.verify.batches import Feeds
from onnxhub.verify.hints import beside
from onnxhub.verify.probes import Cell, Probes

Rows = TypeVar("Rows")

_ROWS = 400
_MOST_WATCHED_CALLS = 2_000_000
"""Watching slows the source down, so a large sample is watched only in part."""


def constant_pools(code: UsersCode, probes: Probes, base: Feeds) -> dict[Cell, Array]:
    """For each column, the code's constants that it can hold. A text also stands for its words, as parts of a key."""
    texts = [*code.texts, *(word for text in code.texts for word in re.split(r"[\W_]+", text))]
    texts = [text for text in dict.fromkeys(texts) if text and text.isprintable()]
    numbers = np.array(list(code.numbers), np.float64)
    pools = {}
    for cell in probes.cells(base):
        dtype = base[cell.input].dtype
        if dtype == STRING:
            pool = np.array(texts, object)
        elif dtype.kind in "if" and cell.input not in probes.interface.datetimes:
            pool = np.unique(probes.bounded(cell, _numbers_like(cell.of(base), numbers)))
        else:
            continue
        if pool.size:
            pools[cell] = pool
    return pools


def _numbers_like(column: Array, numbers: Array) -> Array:
    """The numbers and their neighbours. A column of whole floats may stand for integers that have gaps."""
    if column.dtype.kind == "f" and (np.nan_to_num(column) % 1).any():
        return beside(numbers.astype(column.dtype))
    largest = np.iinfo(column.dtype).max if column.dtype.kind == "i" else np.inf
    return beside(numbers[np.abs(numbers) < largest].astype(np.int64)).astype(column.dtype)


def with_constants(probes: Probes, base: Feeds, pools: Mapping[Cell, Array]) -> Feeds:
    """Rows in which about half of these cells hold a constant. Some texts get theirs as one more word."""
    feeds, random = probes.rows(base, _ROWS), probes.random
    for cell, pool in pools.items():
        view = cell.of(feeds)
        values = np.resize(random.permutation(pool), view.shape)
        if view.dtype == STRING:
            spelling = probes.interface.spelling(cell.input)
            is_joined = (random.random(view.shape) < 0.25) & (view != spelling.missing) & (view != spelling.empty)
            values = np.where(is_joined, view + " " + values, values)
        view[...] = np.where(random.random(view.shape) < (0.5 if len(pools) > 1 else 1), values, view)
    return feeds


class LineWatcher:
    """Notes which lines of the user's functions Python runs."""

    def __init__(self, functions: Iterable[CodeType]) -> None:
        self._lines = {id(code): _lines_of(code) for code in functions}
        self._total = len(self._unreached)
        self._calls = 0

    @property
    def _unreached(self) -> set[tuple[str, int]]:
        return {line for lines in self._lines.values() for line in lines}

    @property
    def coverage(self) -> LineCoverage | None:
        return LineCoverage(self._total, self._total - len(self._unreached)) if self._total else None

    def stop(self) -> None:
        self._lines.clear()

    def watching(self, source: Callable[[Rows], Mapping[str, Any]]) -> Callable[[Rows], Mapping[str, Any]]:
        def run(rows: Rows) -> Mapping[str, Any]:
            if not any(self._lines.values()):
                return source(rows)
            earlier, self._calls = sys.gettrace(), 0
            sys.settrace(self._on_call)
            try:
                return source(rows)
            finally:
                sys.settrace(earlier)

        return run

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        self._calls += 1
        if self._calls > _MOST_WATCHED_CALLS:
            sys.settrace(None)
        return self._on_line if self._lines.get(id(frame.f_code)) else None

    def _on_line(self, frame: FrameType, event: str, _: object) -> Any:
        line = frame.f_code.co_filename, frame.f_lineno
        if line in self._lines[id(frame.f_code)]:
            for lines in self._lines.values():
                lines.discard(line)
        return self._on_line


def _lines_of(code: CodeType) -> set[tuple[str, int]]:
    """That of `def` runs nothing."""
    lines = {line for *_, line in code.co_lines() if line}
    return {(code.co_filename, line) for line in (lines - {code.co_firstlineno} or lines)}
