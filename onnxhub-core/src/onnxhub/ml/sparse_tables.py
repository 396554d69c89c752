"""Work on a table that keeps its sparse blocks sparse."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.interface import STORED_ZERO
from onnxhub.ir import Array, Builder, Sparse, Step, Table, Value
from onnxhub.ir.tables import Block, StoredBlock, Unread
from onnxhub.ir.types import DTypeLike
from onnxhub.ml.lookups import lookup

ForEntries = Callable[[Array], Array | Value]
"""Takes one constant for each column, and lines them up with the entries."""


def absent_is_missing(op: Builder, x: Table) -> Table:
    """For a step that takes an entry that a sparse matrix leaves out for a missing value, and a stored zero for 0.

    Read the table that it returns. If that is sparse, a 0 in it is an absent entry, and a stored zero is a tiny number.
    `run` spells a sparse matrix to match, or refuses one that the file would misread.
    """
    if x.sparse == op.context.takes_sparse:
        sources = [block.source for block in x.blocks if isinstance(block, Unread)]
        for source in sources:
            source.note_absent_is_missing()
        if len(sources) < len(x.blocks) and x.sparse:
            op.context.interface.stored_zeros = "unknown"
        elif len(sources) < len(x.blocks):
            op.context.interface.absent_entries = "unknown"
    if not x.sparse:
        return x
    # The blocks first: `stored_entries` reads `absent_keys` as the front end set it.
    blocks = [_with_reserved_zeros(block) for block in x.blocks]
    op.context.interface.absent_keys = "missing"
    return x.replace(blocks=blocks)


def _with_reserved_zeros(block: Block) -> Block:
    def reserved(values: Value, is_stored: Value) -> Value:
        is_zero = values.op.Equal(values.astype(np.float32), 0)
        floats = values.astype(np.result_type(values.dtype, np.float32))
        return values.op.Where(is_stored & is_zero, STORED_ZERO, floats)

    if isinstance(block, Sparse) and block.values is not None:
        values = reserved(block.values, block.indices < block.width)
        return dataclasses.replace(block, values=values, dtype=values.dtype)
    if isinstance(block, StoredBlock):
        return reserved(block, block.is_stored())
    return block


def entries(part: Value | Sparse) -> Value:
    """All of a dense block, or the values that a sparse one stores, with 0 in its empty slots."""
    if isinstance(part, Value):
        return part
    if part.values is None:
        return (part.indices < part.width).astype(part.dtype)
    return part.values


def stored_where(block: Value, is_stored: Callable[[], Value]) -> Value:
    """A dense block for a sparse table, whose zeros the framework stores where the mask from `is_stored()` is true."""
    return StoredBlock(block, is_stored)


def without_stored_zeros(x: Table) -> Table:
    """As SciPy's `eliminate_zeros` leaves it."""
    blocks: list[Block] = []
    for block in x.blocks:
        if isinstance(block, Sparse) and block.values is not None:
            indices = x.op.Where(x.op.Equal(block.values, 0), block.width, block.indices)
            blocks.append(dataclasses.replace(block, indices=indices))
        else:
            blocks.append(x.op.writer.wrap(block.raw) if isinstance(block, StoredBlock) else block)
    return x.replace(blocks=blocks)


def map_entries(x: Table, function: Callable[[Value, ForEntries], Value], dtype: DTypeLike = None) -> Table:
    """Applies `function(values, for_entries)` to the entries of each block. It must keep zero as zero.

    To scale the columns: `map_entries(x, lambda values, for_entries: values * for_entries(factors))`.
    """
    blocks: list[Value | Sparse] = []
    start = 0
    for part in x.parts(dtype):
        end = start + Table([part]).width
        mapped = function(entries(part), functools.partial(_for_entries, part, slice(start, end)))
        if isinstance(part, Sparse):
            blocks.append(dataclasses.replace(part, values=mapped, dtype=mapped.dtype))
        elif any(isinstance(block, StoredBlock) for block in x.blocks):
            blocks.append(StoredBlock(mapped, functools.partial(stored_entries, x.select(range(start, end)))))
        else:
            blocks.append(mapped)
        start = end
    return Table(blocks, sparse=x.sparse)


def stored_entries(x: Table, *, fills_gaps: bool = False, changes_zero: bool = False) -> Value:
    """`[N, width]`: where the framework's sparse matrix has an entry, which may be a zero.

    A step that `fills_gaps` must tell NaN from an absent entry, which a file that takes records cannot.
    If a step `changes_zero`, `run` and the clients refuse a caller's stored zero, which the file would take for absent.
    """
    if changes_zero and x.op.context.takes_sparse:
        x.op.context.interface.stored_zeros = "unknown"
    if fills_gaps and x.op.context.interface.absent_keys == "zero":
        raise UnsupportedError(
            "an earlier step fills NaN and leaves an absent key missing, and the file would take both as NaN: "
            "fit the pipeline on dense features, as with DictVectorizer(sparse=False)"
        )

    def mask(block: Block) -> Value:
        if isinstance(block, StoredBlock):
            return block.is_stored()
        if isinstance(block, Sparse):
            block = dataclasses.replace(block, values=None)
        return ~x.op.Equal(Table([block]).matrix(), 0)

    return x.op.Concat(*map(mask, x.blocks), axis=1)


def _for_entries(part: Value | Sparse, columns: slice, constants: Array) -> Array | Value:
    own = constants[columns]
    if isinstance(part, Value):
        return own
    with_empty_slot = np.append(own, own.dtype.type(1))
    return part.indices.op.Gather(with_empty_slot, part.indices)


def sparse_product(x: Sparse, fitted: Any, combine: Callable[[Value, Value], Value] = Value.__mul__) -> Value:
    """`x @ fitted.T` as float64 `[N, fitted rows]`, for a SciPy matrix that is never made dense.

    `combine` takes the place of multiplying, for the entries that both store: `op.Min` counts the terms that two share.
    """
    op = x.indices.op
    by_column = fitted.tocsc()
    used = np.flatnonzero(np.diff(by_column.indptr))
    # Each column's entries end with a zero for a spare row, and so do those of a column with none.
    count, ends = fitted.shape[0], by_column.indptr[used + 1]
    owners = np.append(np.insert(by_column.indices.astype(np.int64), ends, count), count)
    amounts = np.append(np.insert(by_column.data.astype(np.float64), ends, 0), 0)
    bounds = np.concatenate([[0], ends + np.arange(1, len(used) + 1), [len(owners)]])

    def of_row(columns: Value, values: Value) -> Step:
        firsts, sizes = op.Gather(bounds[:-1], columns), op.Gather(np.diff(bounds), columns)
        offsets = op.CumSum(sizes, 0, exclusive=1)
        total = op.ReduceSum(sizes, keepdims=0)
        starts = op.ScatterElements(op.full([total], 0, np.int64), offsets, op.full(op.Shape(offsets), 1, np.int64))
        slots = op.CumSum(starts, 0) - 1
        places = op.Range(0, total, 1) + op.Gather(firsts - offsets, slots)
        terms = combine(op.Gather(values, slots), op.Gather(amounts, places))
        sums = op.ScatterElements(np.zeros(count + 1), op.Gather(owners, places), terms, reduction="add")
        return Step(scanned=[sums[:count]])

    # One row at a time keeps the memory small. A Scan needs at least one.
    columns = op.Pad(lookup(op, x.indices, used, default=len(used)), [0, 0, 1, 0], len(used))
    values = op.Pad(entries(x).astype(np.float64), [0, 0, 1, 0])
    (products,) = op.scan(of_row, [], [columns, values])
    return products[:-1].refine((x.indices.dims[0], count))
