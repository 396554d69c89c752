"""Parquet files, through pyarrow, which core's extra `parquet` brings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet

from onnxhub.data.readers.arrays import in_usual_types, stacked
from onnxhub.data.readers.batches import Key, Request, RowBatch
from onnxhub.data.times import with_offsets
from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import Array


def read_parquet(file: IO[bytes], source: str, request: Request) -> Iterator[RowBatch]:
    parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
    header = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]
    if lacking := [name for name in request.keep if name not in header]:
        raise OnnxHubError(f"{source} has no column {lacking[0]!r} to keep: it has {header[:20]}")
    wanted = request.wanted(header)
    types = {item.name: item.type for item in parquet.schema_arrow}
    zones = {name: kind.tz for name, kind in types.items() if pa.types.is_timestamp(kind) and kind.tz}
    texts = set(request.texts)
    size = request.batch_rows(len(wanted)) or max(parquet.metadata.num_rows, 1)
    for batch in parquet.iter_batches(size, columns=list({*wanted, *request.keep}), use_threads=False):
        columns: dict[Key, Array] = {}
        for order, name in enumerate(wanted):
            columns[name] = _as_array(batch[name], is_text=name in texts or order in texts)
        yield RowBatch(columns, {name: batch[name] for name in request.keep}, zones=zones)


def _as_array(column: pa.Array, *, is_text: bool) -> Array:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return stacked(column.to_pylist())
    needs_nan = column.null_count and (pa.types.is_boolean(kind) or pa.types.is_integer(kind))
    if is_text and pa.types.is_integer(kind):
        column = column.cast(pa.string())
    elif pa.types.is_timestamp(kind) and kind.tz:
        clocks = in_usual_types(pyarrow.compute.local_timestamp(column).to_numpy(zero_copy_only=False))
        return with_offsets(clocks, clocks - in_usual_types(column.to_numpy(zero_copy_only=False)))
    elif needs_nan and pa.types.is_integer(kind) and _has_long_integers(column):
        return np.array(column.to_pylist(), object)
    elif needs_nan or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        column = column.cast(pa.float64(), safe=False)
    return in_usual_types(column.to_numpy(zero_copy_only=False))


def _has_long_integers(column: pa.Array) -> bool:
    """Whether a float would lose digits of them."""
    ends = pyarrow.compute.min_max(column).as_py().values()
    return any(end is not None and abs(end) >= 2**53 for end in ends)
