"""What passes between stages in the graph: Spark's columns, their attributes, and which rows are still there."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.columns import Column
from onnxhub.ir import STRING, Array, Builder, Sparse, Table, TensorType, Value
from onnxhub.ml import missing_string
from onnxhub.ml.text import Tokens

ASK = "give the columns' types with --sample, or with --inputs as in 'features=float64[N,4],city=string'"


@dataclass(frozen=True)
class Attribute:
    """What Spark's metadata says of a number, or of one item of a vector."""

    name: str | None = None
    levels: Sequence[str] | None = None
    """The categories' names, if it is nominal."""


@dataclass(frozen=True, eq=False)
class Index:
    """An int64 `[N, 1]` from 0 to `count - 1`. It may be `count` in a row that a stage drops or fails on."""

    x: Value
    count: int


@dataclass(frozen=True, eq=False)
class Scaled:
    """`table * factors + offsets`, but for rounding."""

    table: Table
    factors: Array
    offsets: Array


@dataclass(frozen=True, eq=False)
class Filled:
    """The float64 `x`, with `value` in place of NaN."""

    x: Value
    value: float


@dataclass(frozen=True, eq=False)
class Field:
    """One field of Spark's rows, with its metadata."""

    data: Column | Table | Tokens
    """A scalar is a Column `[N, 1]`, a vector a float64 Table, and an array of strings Tokens.

    A null float is NaN too, and a null string the missing string.
    """
    describe: Callable[[], Sequence[Attribute]] | None = None
    lowered: bool = False
    """Whether tokens are known to be in lower case."""
    origin: Value | None = None
    """The text that tokens were cut from, for hints to verification."""
    recipe: Index | Scaled | Filled | None = None
    """How `data` was made. A later stage may start from there, and `data` then falls out of the graph."""
    lacks_nan: bool = False
    """Whether the stage that made it rules out NaN and null, in the rows that Spark answers for.

    NaN that arithmetic makes from an infinity is not counted.
    """

    @property
    def type(self) -> TensorType:
        if isinstance(self.data, Tokens):
            return TensorType(STRING, ("N", None))
        if isinstance(self.data, Table):
            return TensorType(np.float64, ("N", self.width), not is_dense(self.data))
        return TensorType(self.data.values.dtype, ("N",))

    @property
    def null(self) -> Value | None:
        """Which rows are null, if any can be."""
        return self.data.missing if isinstance(self.data, Column) else None

    @property
    def is_vector(self) -> bool:
        return isinstance(self.data, Table)

    @property
    def may_be_nan(self) -> bool:
        """As a number or a vector."""
        is_whole = isinstance(self.data, Column) and self.scalar.dtype.kind != "f" and self.null is None
        return not (self.lacks_nan or is_whole)

    @property
    def width(self) -> int:
        return self.data.width if isinstance(self.data, Table) else 1

    @property
    def attributes(self) -> Sequence[Attribute]:
        return self.describe() if self.describe else [Attribute()] * self.width

    @property
    def scalar(self) -> Value:
        if not isinstance(self.data, Column):
            raise UnsupportedError(f"it takes one value in each row, and gets {self.type}: {ASK}")
        return self.data.values

    @property
    def number(self) -> Value:
        """As float64, with NaN for null."""
        if (x := self.scalar).dtype == STRING:
            raise UnsupportedError(f"it takes numbers and gets strings: {ASK}")
        wide = x.astype(np.float64)
        return wide if self.null is None or x.dtype.kind == "f" else x.op.Where(self.null, np.nan, wide)

    @property
    def text(self) -> Value:
        """As strings `[N]`."""
        if (x := self.scalar).dtype != STRING:
            raise UnsupportedError(f"it takes strings and gets {x.dtype}: {ASK}")
        return x.op.Squeeze(x, [1])

    @property
    def tokens(self) -> Tokens:
        if not isinstance(self.data, Tokens):
            raise UnsupportedError(f"it takes arrays of strings, and gets {self.type}: {ASK}")
        return self.data

    def index(self, count: int) -> Index | None:
        """If the column is known to hold indices below `count`."""
        return self.recipe if isinstance(self.recipe, Index) and self.recipe.count <= count else None

    def table(self, width: int | None = None) -> Table:
        table = self.data if isinstance(self.data, Table) else Table([self.number])
        if width not in (None, table.width):
            raise UnsupportedError(f"it was fitted on vectors of {width} items, and gets {table.width}: {ASK}")
        return table

    def matrix(self, width: int | None = None) -> Value:
        return self.table(width).matrix(np.float64)

    @property
    def value(self) -> Value:
        """As the file gives it. A scalar is `[N]`, and an integer or boolean that may be null is a float."""
        if isinstance(self.data, Tokens):
            return self.data.padded(missing_string(self.data.values.op))
        if isinstance(self.data, Table):
            return self.matrix()
        x = self.scalar if self.null is None or self.scalar.dtype.kind in "fO" else self.number
        return x.op.Squeeze(x, [1])


def scalar(x: Value, null: Value | None = None) -> Field:
    return Field(Column(x, null))


def vector(x: Value | Sparse | Table, describe: Callable[[], Sequence[Attribute]] | None = None) -> Field:
    return Field(Table.of(x), describe)


def indices(x: Value, count: int, levels: Callable[[], Sequence[str]] | None = None) -> Field:
    """`[N]` or `[N, 1]`, as the float64 that Spark holds it in. With `levels`, it is nominal."""
    describe = None if levels is None else lambda: [Attribute(None, levels())]
    wide, whole = (x.astype(dtype) if x.rank == 2 else x.astype(dtype)[:, None] for dtype in (np.float64, np.int64))
    return Field(Column(wide), describe, recipe=Index(whole, count), lacks_nan=True)


def any_of(*masks: Value | None) -> Value | None:
    present = [mask for mask in masks if mask is not None]
    return functools.reduce(lambda a, b: a | b, present) if present else None


def spans(parts: Sequence[Any]) -> list[slice]:
    """The items of a vector that each of its blocks holds."""
    ends = itertools.accumulate((Table([part]).width for part in parts), initial=0)
    return [slice(*pair) for pair in itertools.pairwise(ends)]


def entries(part: Value | Sparse) -> Sparse:
    """Either kind of block as the positions and values of its items."""
    if isinstance(part, Sparse):
        ones = (part.indices < part.width).astype(np.float64)
        return part if part.values is not None else Sparse(part.indices, ones, part.width)
    width: Any = part.dims[1]
    return Sparse(part.op.Expand(np.arange(width), part.op.Shape(part)), part, width)


def joined_entries(op: Builder, table: Table) -> Sparse:
    """All of a table's blocks as one."""
    parts = list(map(entries, table.parts(np.float64)))
    if len(parts) == 1:
        return parts[0]
    places = [
        op.Where(part.indices < part.width, part.indices + span.start, table.width)
        for part, span in zip(parts, spans(parts), strict=True)
    ]
    return Sparse(op.Concat(*places, axis=1), op.Concat(*(part.values for part in parts), axis=1), table.width)


def is_dense(table: Table) -> bool:
    return not any(isinstance(block, Sparse) for block in table.blocks)


def stored(table: Table) -> list[Value]:
    """Matrices that hold every item that is not zero, and perhaps some zeros."""
    parts = [entries(part).values if isinstance(part, Sparse) else part for part in table.parts(np.float64)]
    return [part for part in parts if part is not None]


def mapped(table: Table, function: Callable[[Value], Value]) -> Table:
    """Applies a function that takes zero to zero, so that sparse blocks stay sparse."""
    pairs = zip(table.parts(np.float64), map(function, stored(table)), strict=True)
    return Table([Sparse(part.indices, x, part.width) if isinstance(part, Sparse) else x for part, x in pairs])


@dataclass
class Rows:
    """The rows that a step drops or fails on. A mask is bool `[N, k]`, and any item marks its row."""

    dropped: Value | None = None
    faults: list[tuple[Value, str]] = field(default_factory=list)

    def drop(self, bad: Value) -> None:
        if bad.dims[1] != 1:
            bad = bad.astype(np.float32) @ np.ones((Table([bad]).width, 1), np.float32) > 0
        self.dropped = any_of(self.dropped, bad)

    def forbid(self, bad: Value, message: str) -> None:
        self.faults.append((bad, message))
