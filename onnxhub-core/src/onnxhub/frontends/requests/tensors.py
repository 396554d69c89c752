"""A leaf's tensor: its type, its rows for the calls, and the value that one of its rows stands for."""

from __future__ import annotations

import datetime
import enum
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxhub.data.times import TIME
from onnxhub.errors import OnnxHubError
from onnxhub.frontends.requests.inference import shown
from onnxhub.frontends.requests.shapes import ABSENT, Leaf
from onnxhub.interface import Spelling
from onnxhub.ir import STRING, Array, TensorType
from onnxhub.ir.types import FLOAT64, INT64, DType


def is_time(leaf: Leaf) -> bool:
    return issubclass(leaf.kind, datetime.date)


def is_padded(leaf: Leaf) -> bool:
    return None in leaf.sizes and leaf.holder is not np.ndarray


def dtype_of(leaf: Leaf) -> DType:
    """Integers and bools are held as floats where they have gaps."""
    if leaf.kind is str:
        return STRING
    if is_time(leaf):
        return INT64
    return FLOAT64 if leaf.gap or is_padded(leaf) else np.dtype(leaf.kind)


def type_of(leaf: Leaf) -> TensorType:
    return TensorType(dtype_of(leaf), ("N", *(leaf.sizes or (1,))))


def column_of(leaf: Leaf, values: Sequence[Any]) -> Array:
    """As a sample holds it."""
    cells = [None if value is ABSENT else value.value if isinstance(value, enum.Enum) else value for value in values]
    if is_padded(leaf):
        width = max(1, *map(len, cells))  # type: ignore[arg-type]
        cells = [[*items, *[None] * (width - len(items))] for items in cells]  # type: ignore[arg-type, misc]
    if is_time(leaf):
        try:
            return np.array(cells, TIME)
        except ValueError as error:
            raise OnnxHubError(f"{shown(leaf.path)} must be a time in ISO 8601: {error}") from error
    if leaf.holder is np.ndarray and leaf.kind is not str:
        return np.stack(cells)  # type: ignore[arg-type]
    return np.array(cells, object)


def value_of(leaf: Leaf, row: Array, spelling: Spelling) -> Any:
    """What the code gets for one row of the input. It is None for a gap."""
    if leaf.holder is np.ndarray:
        return row.astype(str) if leaf.kind is str else row.copy()
    value = _nested(leaf, row.tolist(), spelling)
    if is_padded(leaf):
        return [item for item in value if item is not None]
    return value if leaf.sizes else value[0]


def _nested(leaf: Leaf, cell: Any, spelling: Spelling) -> Any:
    if isinstance(cell, list):
        return [_nested(leaf, item, spelling) for item in cell]
    takes_gaps = leaf.gap is not None or is_padded(leaf)
    if leaf.kind is str:
        return None if takes_gaps and cell == spelling.missing else "" if cell == spelling.empty else cell
    if is_time(leaf):
        time = np.datetime64(cell, "us").item()
        return time.date() if time is not None and leaf.kind is datetime.date else time
    if takes_gaps and cell != cell:
        return None
    if leaf.kind is bool:
        return bool(cell)
    if leaf.kind is int and cell % 1 != 0:
        raise ValueError(f"{leaf.name} must be a whole number")
    return int(cell) if leaf.kind is int or (leaf.has_ints and cell % 1 == 0 and abs(cell) < 2**63) else cell
