"""A frame or a Series of one row, as code makes them for one request: a batch that the code sees a row of."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from onnxhub.trace.flow.conditions import Condition
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.values.arrays import Array
from onnxhub.trace.values.containers import members_of
from onnxhub.trace.values.entries import EachRow
from onnxhub.trace.values.local import Local, as_one_row
from onnxhub.trace.values.records import Row
from onnxhub.trace.values.scalars import Scalar
from onnxhub.trace.values.symbolic import Mutable, RowLabel, Rows, Symbolic


class OneRow(Mutable):
    """A rule that is called with one gets the batch, and its result is wrapped in turn."""

    def __init__(self, batch: Any) -> None:
        if running().lanes is not running().rows:
            refuse("it makes a frame for each item of a list: use a dict or an array")
        self.batch = batch

    @property
    def stands_for(self) -> str:
        name: str = self.batch.stands_for
        return name

    @property
    def values(self) -> Local:
        return as_one_row(self.batch.values)

    def length(self) -> Any:
        return wrapped(self.batch.length())

    def entries(self) -> list[Any]:
        found: list[Any] = wrapped(self.batch.entries())
        return found

    def truth(self) -> Condition:
        with _as_batch():
            holds: Condition = self.batch.truth()
        return holds

    def copy(self, deep: object = True) -> OneRow:
        return OneRow(self.batch.copy())

    def blended(self, condition: Condition, other: OneRow) -> OneRow:
        if type(self.batch) is not type(other.batch):
            return super().blended(condition, other)
        return OneRow(self.batch.blended(condition, other.batch))


def holds_one_row(x: Any) -> bool:
    """Whether it is a `OneRow`, or a container that holds one."""
    if isinstance(x, list | tuple | dict):
        return any(map(holds_one_row, members_of(x)))
    return isinstance(x, OneRow)


def on_batches(function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, object]) -> object:
    """Calls a rule for batches with frames of one row."""
    with _as_batch():
        return wrapped(function(*unwrapped(arguments), **unwrapped(options)))


@contextlib.contextmanager
def _as_batch() -> Iterator[None]:
    """A rule for batches may loop over the rows, though the code is working on one."""
    trace = running()
    outer, trace.is_in_row = trace.is_in_row, False
    try:
        yield
    finally:
        trace.is_in_row = outer


def unwrapped(x: Any) -> Any:
    """One row's value as the batch that a rule takes."""
    if isinstance(x, OneRow):
        return x.batch
    if isinstance(x, Local):
        return x.one_row() if x.ndim and x.shape[0] == 1 else x.array
    if type(x) in (list, tuple):
        return type(x)(map(unwrapped, x))
    if type(x) is dict:
        return {key: unwrapped(value) for key, value in x.items()}
    return x


def wrapped(x: Any) -> Any:
    """The inverse of `unwrapped`. The number of rows is 1, and the row's label 0."""
    if isinstance(x, Rows | RowLabel):
        return int(isinstance(x, Rows))
    if isinstance(x, Array):
        local = as_one_row(x)
        return local.tolist() if x.is_list else local
    if isinstance(x, EachRow):
        return wrapped(x.item)
    if type(x) in (list, tuple):
        return type(x)(map(wrapped, x))
    if type(x) is dict:
        return {key: wrapped(value) for key, value in x.items()}
    if isinstance(x, Symbolic) and hasattr(type(x), "for_one_row"):
        return x.for_one_row()
    if isinstance(x, Symbolic) and not isinstance(x, Scalar | Local | Row | OneRow):
        return OneRow(x)
    return x
