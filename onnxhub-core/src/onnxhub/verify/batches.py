"""A batch of rows that both sides answer, and running a graph on one in bounded memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import onnx_ir as ir

from onnxhub.ir.graphs import all_nodes
from onnxhub.ir.types import Array

Feeds: TypeAlias = dict[str, Array]
Side: TypeAlias = Callable[[Feeds], Mapping[str, object]]
"""The source or a graph, as a function from the source's inputs to its outputs."""

_TENSOR_ITEMS = 1 << 23
"""No tensor inside a graph holds more than this in one run, unless one row alone needs more."""


@dataclass(frozen=True)
class Batch:
    title: str
    feeds: Feeds
    sample_rows: slice | None = None
    """Which rows of the user's sample these are, if they are."""
    is_compared: bool = True
    """If not, it only shows that the file gives no answer where the source raises."""
    finite_answers_only: bool = False
    """Whether to leave out the rows in which the source gives NaN or an infinity. Which it is hangs on its formula."""
    may_fail: str | None = None
    """A pattern for the errors with which the file may refuse these inputs."""

    @property
    def size(self) -> int:
        return count_rows(self.feeds)

    @property
    def first_row(self) -> int:
        return 0 if self.sample_rows is None else self.sample_rows.start


def count_rows(feeds: Feeds) -> int:
    """The length of the first input."""
    if not feeds:
        return 1
    return len(np.atleast_1d(next(iter(feeds.values()))))


def joined_rows(first: Feeds, second: Feeds) -> Feeds | None:
    """The rows of both. None if theirs differ in shape. An input that is not by row is the first's."""
    by_row = [name for name, array in first.items() if array.shape[:1] == (count_rows(first),)]
    by_row = [name for name in by_row if second[name].shape[:1] == (count_rows(second),)]
    if not by_row or any(first[name].shape[1:] != second[name].shape[1:] for name in by_row):
        return None
    return first | {name: np.concatenate([first[name], second[name]]) for name in by_row}


def select_rows(feeds: Feeds, chosen: Array) -> Feeds:
    """The rows for which `chosen` is true. An input that has no item for each row stays as it is."""
    return {name: array[chosen] if array.shape[:1] == chosen.shape else array for name, array in feeds.items()}


def unanswered_rows(outputs: Mapping[str, object], count: int) -> Array:
    """For each of so many rows, whether all its outputs are NaN."""
    unanswered = np.ones(count, bool)
    for output in map(np.asarray, outputs.values()):
        if output.dtype.kind != "f" or output.shape[:1] != (count,) or not output.size:
            return np.zeros(count, bool)
        unanswered &= np.isnan(output).reshape(count, -1).all(axis=1)
    return unanswered


def rows_at_once(graph: ir.Graph) -> int:
    """How many rows the graph can take in one run, judged by its widest tensor."""
    widest = 1
    for node in all_nodes(graph):
        for value in node.outputs:
            dims = list(value.shape or ())
            sizes = [dim for dim in dims if isinstance(dim, int)]
            if len(sizes) < len(dims):
                widest = max(widest, math.prod(sizes))
    return max(1, _TENSOR_ITEMS // widest)


def in_parts(side: Side, most_rows: int) -> Side:
    """For a table, whose rows are answered one by one: the same side, run on a few rows at a time."""

    def run(feeds: Feeds) -> Mapping[str, object]:
        count = count_rows(feeds)
        if count <= most_rows:
            return side(feeds)
        parts = []
        for start in range(0, count, most_rows):
            parts.append(side({name: array[start : start + most_rows] for name, array in feeds.items()}))
        return {name: _joined([np.asarray(part[name]) for part in parts]) for name in parts[0]}

    return run


def in_company(side: Side, fewest_rows: int) -> Side:
    """For a table: the same side, which gets the rows of a small batch again and again until they are so many."""

    def run(feeds: Feeds) -> Mapping[str, object]:
        count = count_rows(feeds)
        if not 0 < count < fewest_rows:
            return side(feeds)
        picks = np.arange(fewest_rows) % count
        answers = side({name: array[picks] for name, array in feeds.items()})
        return {name: np.asarray(answer)[:count] for name, answer in answers.items()}

    return run


def _joined(parts: list[Array]) -> Array:
    """Rows of tokens are padded to the longest of their own part."""
    if parts[0].dtype == object and parts[0].ndim == 2:
        width = max(part.shape[1] for part in parts)
        parts = [np.pad(part, [(0, 0), (0, width - part.shape[1])], constant_values="") for part in parts]
    return np.concatenate(parts)
