"""From the graph's tables to symbolic data, and back."""

from __future__ import annotations

from typing import Any

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Table, Value
from onnxhub.ir.columns import TypedBlock
from onnxhub.trace.libraries.pandas.frames import Frame, data_frame
from onnxhub.trace.libraries.pandas.series import Series
from onnxhub.trace.libraries.polars.frames import PolarsFrame
from onnxhub.trace.values.arrays import Array, Masked
from onnxhub.trace.values.cells import column_of
from onnxhub.trace.values.given import is_given_series
from onnxhub.trace.values.records import Records
from onnxhub.trace.values.symbolic import class_name


def as_symbolic(x: Table | Value) -> Any:
    """What traced code gets for a table or a tensor. For a `Substitute`'s result."""
    if isinstance(x, Value):
        return Array(x)
    if x.names is not None:
        return Series(Array(x), x.names[0]) if x.flat else Frame(x, x.names)
    block = x.blocks[0]
    is_series = x.flat and (is_given_series(x) or (isinstance(block, TypedBlock) and block.is_series))
    return Series(Array(x)) if is_series else Array(x)


def is_tensor(x: object) -> bool:
    """Whether it is an array that no table can hold."""
    return isinstance(x, Array) and (x.ndim > 2 or None in x.sizes)


def as_table(x: object) -> Table:
    """The table behind symbolic data. For a `Substitute`'s arguments."""
    if isinstance(x, Records):
        x = data_frame({label: column_of(value) for label, value in x.fields.items()})
    if isinstance(x, PolarsFrame):
        x = x.frame
    if isinstance(x, Masked):
        x.read()
    if isinstance(x, Series):
        names = [x.name] if isinstance(x.name, str) else None
        table = x.values.as_table(is_series=True).replace(names=names)
    elif isinstance(x, Array | Frame):
        table = x.as_table()
    else:
        kind = class_name(x)
        raise UnsupportedError(f"it gives a {kind}, not an array or a frame made from its input")
    if any(isinstance(block, TypedBlock) and block.logical.items is not None for block in table.blocks):
        raise UnsupportedError("it gives a column of lists: join each list, or take an item or its length")
    return table
