"""Rows of columns, held in blocks so that nothing is joined, split or made dense before a reader needs it."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeGuard

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir.columns import TypedBlock
from onnxhub.ir.types import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    STRING,
    Array,
    DType,
    DTypeLike,
    TableType,
    TensorType,
    as_dtype,
)
from onnxhub.ir.values import Value

if TYPE_CHECKING:
    from onnxhub.ir.builder import Builder


@dataclass(frozen=True, eq=False)
class Sparse:
    """A matrix `[N, width]` as the positions of each row's entries: a one-hot code, or a text's terms.

    `indices` is int64 `[N, k]`. The index `width` marks an empty slot, and no other stands twice in a row.
    `values` is `[N, k]` of `dtype`, and 0 in empty slots. None means that every entry is 1.
    """

    indices: Value
    values: Value | None
    width: int
    dtype: DType = FLOAT64

    def dense(self) -> Value:
        """The whole matrix."""
        op, indices = self.indices.op, self.indices
        if indices.dims[1] == 1:
            ones = op.Equal(indices, op.Range(0, self.width, 1)).astype(self.dtype)
            return ones if self.values is None else ones * self.values
        values = self.values
        if values is None:
            values = op.full(op.Shape(indices), 1, self.dtype)
        # The empty slots go to one more column, which is then cut off.
        zeros = op.full([op.size(indices, 0), self.width + 1], 0, self.dtype)
        return op.ScatterElements(zeros, indices, values, axis=1)[:, : self.width]

    def select(self, positions: Sequence[int]) -> Sparse:
        """These columns, none of them twice."""
        op, count = self.indices.op, len(positions)
        moved = np.full(self.width + 1, count)
        moved[list(positions)] = np.arange(count)
        indices = op.Gather(moved, self.indices)
        values = None if self.values is None else self.values * (indices < count).astype(self.dtype)
        return Sparse(indices, values, count, self.dtype)


class StoredBlock(Value):
    """A dense block of a table that the framework holds as sparse, and in which it stores zeros too."""

    __slots__ = ("is_stored",)

    def __init__(self, block: Value, is_stored: Callable[[], Value]) -> None:
        super().__init__(block.op, block.raw, block.type, block.const)
        self.is_stored = is_stored
        """Builds the block's mask of stored entries. Few steps ask for it."""


def is_code(block: object) -> TypeGuard[Sparse]:
    """Whether it is sparse, and each row has at most one entry, which is 1."""
    return isinstance(block, Sparse) and block.values is None and block.indices.dims[1] == 1


class Columns(Protocol):
    """Where a table's unread columns come from: the model's input, which is declared as it is read."""

    op: Builder
    names: Sequence[str]

    def dtype(self, position: int) -> DType | None: ...
    def read(self, positions: Sequence[int], like: DType | None) -> list[Value]: ...
    def matrix(self, positions: Sequence[int]) -> Value | None: ...
    def categories(self, position: int) -> Array | None: ...
    def pick_by_name(self) -> None: ...
    def note_absent_is_missing(self) -> None: ...
    def allow_gaps(self, positions: Sequence[int], dtype: DType) -> None: ...
    def require_finite(self, positions: Sequence[int], dtype: DType | None, allow_nan: bool) -> None: ...


@dataclass(frozen=True, eq=False)
class Unread:
    """Columns of the model's input that no step has read yet, so that their types may still be open."""

    source: Columns
    positions: Sequence[int]


Block: TypeAlias = Value | Sparse | Unread


def _width(block: Block) -> int:
    if isinstance(block, Sparse):
        return block.width
    if isinstance(block, Unread):
        return len(block.positions)
    if block.rank != 2 or not isinstance(width := block.dims[1], int):
        raise UnsupportedError(f"it takes rows of a known width, and gets {block.type}")
    return width


@dataclass(frozen=True, eq=False)
class Table:
    """What passes between the steps of a tabular model: a frame, a matrix, or one value per row."""

    blocks: Sequence[Block]
    names: Sequence[str] | None = None
    """The columns' names, if the framework would hold a frame."""
    sparse: bool = False
    """Whether the framework would hold it as sparse, whatever the blocks are."""
    flat: bool = False
    """Whether the framework would hold its one column as a vector."""

    @classmethod
    def of(cls, given: Table | Value | Sparse) -> Table:
        """A matrix or a vector as a table. A table passes through."""
        if isinstance(given, Table):
            return given
        if isinstance(given, Sparse):
            return cls([given], sparse=True)
        if given.rank == 1:
            return cls([given[:, None]], flat=True)
        return cls([given], sparse=given.type.sparse)

    @classmethod
    def concat(cls, tables: Sequence[Table]) -> Table:
        """Side by side. The result has names if all have, and is sparse if any is."""
        blocks = [block for table in tables for block in table.blocks]
        names = None
        if all(table.names is not None for table in tables):
            names = [name for table in tables for name in table.names or ()]
        return cls(blocks, names, any(table.sparse for table in tables))

    def replace(self, **changes: Any) -> Table:
        """A copy with other values in some fields."""
        return replace(self, **changes)

    @property
    def op(self) -> Builder:
        """The builder of the graph that the table is part of."""
        block = self.blocks[0]
        if isinstance(block, Unread):
            return block.source.op
        return block.indices.op if isinstance(block, Sparse) else block.op

    @property
    def width(self) -> int:
        """The number of columns."""
        return sum(map(_width, self.blocks))

    @property
    def dtypes(self) -> list[DType | None]:
        """Each column's. An input column has None until a sample or its first reader settles it."""
        found: list[DType | None] = []
        for block in self.blocks:
            if isinstance(block, Unread):
                found += map(block.source.dtype, block.positions)
            elif isinstance(block, TypedBlock) and block.logical.time is not None and block.logical.time.kind == "M":
                found.append(block.logical.time)
            else:
                found += [block.dtype] * _width(block)
        return found

    @property
    def dtype(self) -> DType:
        """The float type that NumPy code would compute in: float32 if that holds every column, else float64."""
        dtypes = {FLOAT64 if dtype is None or dtype.kind in "OM" else dtype for dtype in self.dtypes}
        return FLOAT32 if np.result_type(BOOL, *dtypes) == FLOAT32 else FLOAT64

    @property
    def type(self) -> TensorType | TableType:
        """That of a tensor, if the columns have one dtype and no names."""
        dtypes = self.dtypes
        if self.names is None and len(set(dtypes)) == 1 and dtypes[0] is not None:
            shape = ("N",) if self.flat else ("N", len(dtypes))
            return TensorType(dtypes[0], shape, self.sparse)
        names = self.names or [f"x{position}" for position in range(len(dtypes))]
        return TableType(tuple(names), tuple(dtypes), self.sparse)

    def select(self, keys: Sequence[int | str]) -> Table:
        """Columns by position or name. A model that picks by name gets one input for each column."""
        starts = self._starts
        positions = self._positions(keys, width=starts[-1])
        blocks = []
        for index, run in itertools.groupby(positions, lambda position: bisect.bisect(starts, position) - 1):
            block = _part(self.blocks[index], [position - starts[index] for position in run])
            if isinstance(block, Unread) and isinstance(keys[0], str):
                block.source.pick_by_name()
            blocks.append(block)
        names = None if self.names is None else [self.names[position] for position in positions]
        return Table(blocks, names, self.sparse)

    def subset(self, names: Iterable[Hashable]) -> Table:
        """Columns by name. Unlike `select`, it leaves open whether the file takes one input for each."""
        return self.select(self._positions([str(name) for name in names], self._starts[-1]))

    def assign(self, other: Table) -> Table:
        """With the columns of another table in place of those of the same names. The others are appended."""
        if self.names is None or other.names is None:
            raise UnsupportedError("it sets columns by name, and its input has none: give a sample with the names")
        both = Table.concat([self, other])
        # Of two columns with one name, the later is read, in the place of the earlier.
        return both.subset(dict.fromkeys(both.names or ()))

    def drop(self, names: Iterable[Hashable]) -> Table:
        """Without the columns of these names."""
        dropped = set(self._positions([str(name) for name in names], self._starts[-1]))
        return self.select([position for position in range(self._starts[-1]) if position not in dropped])

    @functools.cached_property
    def _starts(self) -> list[int]:
        """The position of each block's first column, and then the width."""
        return [0, *itertools.accumulate(map(_width, self.blocks))]

    def _positions(self, keys: Sequence[int | str], width: int) -> list[int]:
        positions = []
        for key in keys:
            if isinstance(key, str) and key in self._places:
                positions.append(self._places[key])
            elif not isinstance(key, str) and -width <= key < width:
                positions.append(int(key) % width)
            else:
                raise UnsupportedError(f"it reads the column {key!r}, which its input lacks")
        return positions

    @functools.cached_property
    def _places(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names or ())}

    def column(self, key: int | str, like: DTypeLike = None) -> Value:
        """One column, `[N, 1]`, in its own dtype. An input column that has none yet takes `like`, or else float64.

        A datetime column says so in `dtypes`, and is read as int64 microseconds.
        """
        (block,) = self.select([key]).blocks
        if isinstance(block, Unread):
            return block.source.read(block.positions, None if like is None else as_dtype(like))[0]
        return block.dense() if isinstance(block, Sparse) else block

    def with_columns(self, columns: Mapping[int, Value]) -> Table:
        """This table with other values, each `[N, 1]`, at some positions."""
        if not columns:
            return self
        blocks: list[Block] = []
        start = 0
        for position, x in sorted(columns.items()):
            blocks += [*self.select(range(start, position)).blocks, x]
            start = position + 1
        blocks += self.select(range(start, self.width)).blocks
        return self.replace(blocks=blocks)

    def categories(self, key: int) -> Array | None:
        """If the column is categorical, in the sample or by the user's own code: its categories, in order."""
        (block,) = self.select([key]).blocks
        if isinstance(block, TypedBlock):
            return block.logical.categories
        return block.source.categories(block.positions[0]) if isinstance(block, Unread) else None

    def parts(self, dtype: DTypeLike = None) -> list[Value | Sparse]:
        """All columns in one dtype, by default `self.dtype`: the Sparse blocks, and a matrix for each run between."""
        wanted = self.dtype if dtype is None else as_dtype(dtype)
        parts: list[Value | Sparse] = []
        dense_run: list[Value] = []
        for block in (*self.blocks, None):
            if isinstance(block, Value | Unread):
                dense_run += _values(block, wanted)
                continue
            if dense_run:
                parts.append(_joined(dense_run, wanted))
                dense_run = []
            if block is not None:
                values = None if block.values is None else block.values.astype(wanted)
                parts.append(replace(block, values=values, dtype=wanted))
        return parts

    def matrix(self, dtype: DTypeLike = None) -> Value:
        """All columns as one dense `[N, width]`, by default of `self.dtype`."""
        parts = [part.dense() if isinstance(part, Sparse) else part for part in self.parts(dtype)]
        if not parts:
            raise UnsupportedError("its input has no columns")
        return _joined(parts, parts[0].dtype)

    def allow_gaps(self) -> None:
        """Says that this step takes missing numbers, so that the input's columns of integers become floats.

        Call it before reading the table. A column keeps its type if the user has stated it, or a step has read it.
        """
        dtype = self.dtype
        for block in self.blocks:
            if isinstance(block, Unread):
                block.source.allow_gaps(block.positions, dtype)

    def require_finite(self, dtype: DTypeLike = None, *, allow_nan: bool = False) -> None:
        """`Builder.require_finite` for the floats among the columns, as they are once cast to `dtype`.

        It reads no input column: one that the graph does not need stays out of it.
        """
        wanted = None if dtype is None else as_dtype(dtype)
        for block in self.blocks:
            if isinstance(block, Unread):
                block.source.require_finite(block.positions, wanted, allow_nan)
                continue
            x = block.values if isinstance(block, Sparse) else block
            if x is not None and x.dtype.kind == "f":
                x.op.require_finite(x if wanted is None else x.astype(wanted), allow_nan=allow_nan)

    def tensor(self) -> Value:
        """The table as the framework would return it: in its own dtype, and a vector if it is flat."""
        dtypes = {FLOAT64 if dtype is None else dtype for dtype in self.dtypes}
        dtypes = {INT64 if dtype.kind == "M" else dtype for dtype in dtypes}
        if STRING in dtypes and len(dtypes) > 1:
            raise UnsupportedError("it gives strings beside numbers, which no tensor holds: encode the strings")
        x = self.matrix(np.result_type(*dtypes) if dtypes else None)
        return x.op.Squeeze(x, [1]) if self.flat else x


def _part(block: Block, positions: list[int]) -> Block:
    if isinstance(block, Unread):
        return Unread(block.source, [block.positions[i] for i in positions])
    if positions == list(range(_width(block))):
        return block
    if isinstance(block, Sparse) and len(set(positions)) == len(positions):
        return block.select(positions)
    x = block.dense() if isinstance(block, Sparse) else block
    columns = functools.partial(x.op.Gather, axis=1)
    chosen = np.array(positions, INT64)
    if isinstance(block, StoredBlock):
        return StoredBlock(columns(x, chosen), lambda: columns(block.is_stored(), chosen))
    return columns(x, chosen)


def _values(block: Value | Unread, dtype: DType) -> list[Value]:
    if isinstance(block, Value):
        return [block]
    if dtype == STRING:
        return block.source.read(block.positions, STRING)
    if (matrix := block.source.matrix(block.positions)) is not None:
        return [matrix]
    return block.source.read(block.positions, None)


def _joined(values: Sequence[Value], dtype: DType) -> Value:
    """Neighbours of one dtype are joined first, so that one Cast serves them all."""
    are_strings = [x.dtype == STRING for x in values]
    if dtype == STRING and not all(are_strings):
        raise UnsupportedError("it takes strings and gets numbers")
    if dtype != STRING and any(are_strings):
        raise UnsupportedError("it takes numbers and gets strings")
    op = values[0].op
    runs = [op.Concat(*run, axis=1).astype(dtype) for _, run in itertools.groupby(values, lambda x: x.dtype)]
    return op.Concat(*runs, axis=1)
