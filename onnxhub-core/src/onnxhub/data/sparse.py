"""A SciPy sparse matrix as dense batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from onnxhub.data.readers.batches import RowBatch
from onnxhub.errors import OnnxHubError
from onnxhub.interface import STORED_ZERO, Interface
from onnxhub.ir.types import Array

_BATCH_ITEMS = 1 << 22


def dense_batches(matrix: Any, interface: Interface) -> Iterator[RowBatch]:
    matrix = matrix.tocsr()
    size = max(1, _BATCH_ITEMS // max(matrix.shape[1], 1))
    for start in range(0, matrix.shape[0], size):
        yield RowBatch({0: as_dense(matrix[start : start + size], interface)})


def as_dense(matrix: Any, interface: Interface) -> Array:
    """With its absent entries and its stored zeros spelled as the file takes them."""
    if interface.absent_entries == "unknown":
        raise OnnxHubError(
            "the data is a sparse matrix, whose absent entries are missing values to one of the model's steps, and "
            "the file was made for dense data: convert with a sparse sample or --sparse-input, or give .toarray()"
        )
    dense: Array = matrix.toarray()
    if interface.absent_entries == interface.stored_zeros == "zero":
        return dense
    is_stored = np.zeros(dense.shape, bool)
    entries = matrix.tocoo()
    is_stored[entries.row, entries.col] = True
    if interface.absent_entries == "missing":
        return np.where(is_stored, dense, np.nan)
    is_stored_zero = is_stored & (dense == 0)
    if interface.stored_zeros == "unknown" and is_stored_zero.any():
        raise OnnxHubError(
            "the sparse matrix stores a zero, which the model tells from an absent entry and the file cannot: "
            "if they mean the same, call eliminate_zeros() on it"
        )
    return np.where(is_stored_zero, STORED_ZERO, dense) if is_stored_zero.any() else dense
