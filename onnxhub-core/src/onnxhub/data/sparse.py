"""A SciPy sparse matrix as dense batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from onnxhub.data.readers.batches import RowBatch
from onnxhub.errors import OnnxHubError
from onnxhub.interface import Interface

_BATCH_ITEMS = 1 << 22


def dense_batches(matrix: Any, interface: Interface) -> Iterator[RowBatch]:
    """An absent entry is 0, or NaN for a model that takes it for a missing value."""
    if interface.absent_entries == "unknown":
        raise OnnxHubError(
            "the data is a sparse matrix, whose absent entries are missing values to one of the model's steps, and "
            "the file was made for dense data: convert with a sparse sample or --sparse-input, or give .toarray()"
        )
    matrix = matrix.tocsr()
    size = max(1, _BATCH_ITEMS // max(matrix.shape[1], 1))
    for start in range(0, matrix.shape[0], size):
        part = matrix[start : start + size]
        dense = part.toarray()
        if interface.absent_entries == "missing":
            is_stored = np.zeros(dense.shape, bool)
            entries = part.tocoo()
            is_stored[entries.row, entries.col] = True
            dense = np.where(is_stored, dense, np.nan)
        yield RowBatch({0: dense})
