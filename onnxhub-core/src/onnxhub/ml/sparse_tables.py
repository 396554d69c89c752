"""Work on a table that keeps its sparse blocks sparse."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from onnxhub.ir import Array, Sparse, Table, Value
from onnxhub.ir.types import DTypeLike

ForEntries = Callable[[Array], Array | Value]
"""Takes one constant for each column, and lines them up with the entries."""


def entries(part: Value | Sparse) -> Value:
    """All of a dense block, or the values that a sparse one stores, with 0 in its empty slots."""
    if isinstance(part, Value):
        return part
    if part.values is None:
        return (part.indices < part.width).astype(part.dtype)
    return part.values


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
        else:
            blocks.append(mapped)
        start = end
    return Table(blocks, sparse=x.sparse)


def _for_entries(part: Value | Sparse, columns: slice, constants: Array) -> Array | Value:
    own = constants[columns]
    if isinstance(part, Value):
        return own
    with_empty_slot = np.append(own, own.dtype.type(1))
    return part.indices.op.Gather(with_empty_slot, part.indices)
