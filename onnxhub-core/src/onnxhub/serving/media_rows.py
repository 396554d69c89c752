"""The rows for a file that takes images or sounds. They differ in size, so each is decoded and scored alone."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub.data.decoding import MediaError, decode
from onnxhub.data.feeds import GraphInputs
from onnxhub.data.media import is_media_file, media_files
from onnxhub.data.readers.batches import Key, RowBatch
from onnxhub.data.readers.files import read_batches
from onnxhub.errors import OnnxHubError
from onnxhub.interface import Medium
from onnxhub.ir.types import Array
from onnxhub.options import TableFormat

Row = Mapping[Any, Any]


def media_batches(graph: GraphInputs, data: Any, keep: Sequence[str], table_format: TableFormat) -> Iterator[RowBatch]:
    """`data` is a folder, a file, its bytes, a list of those or of dicts, or a table that has a column of paths."""
    media = graph.interface.media
    for row in _rows(graph, data, keep, table_format):
        if lacking := [name for name in (*graph.types, *keep) if name not in row]:
            raise OnnxHubError(f"the data lacks {lacking[0]!r}: give a table with the columns {', '.join(graph.types)}")
        columns: dict[Key, Array] = {
            name: _decoded(name, row[name], media[name])[None] if name in media else np.array([row[name]], object)
            for name in graph.types
        }
        paths = [name for name in media if isinstance(row[name], str | os.PathLike)]
        yield RowBatch(columns, {name: [str(row[name]) if name in paths else row[name]] for name in (*paths, *keep)})


def _rows(graph: GraphInputs, data: Any, keep: Sequence[str], table_format: TableFormat) -> Iterator[Row]:
    first = next(iter(graph.interface.media))
    if isinstance(data, str | os.PathLike) and Path(data).is_dir():
        data = media_files(Path(data))
    elif isinstance(data, str | os.PathLike) and not is_media_file(data):
        request = graph.request(table_format)
        request = replace(request, texts=[*request.texts, *graph.interface.media], keep=keep, streams=True)
        for batch in read_batches(Path(data), replace(request, needs_names=True)):
            columns: dict[Any, Sequence[Any]] = dict(batch.kept)
            columns |= {key: column.tolist() for key, column in batch.columns.items()}
            yield from (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
        return
    if hasattr(data, "columns"):
        import narwhals  # slow to import

        data = narwhals.from_native(data).rows(named=True)
    for item in data if isinstance(data, list | tuple) else [data]:
        yield item if isinstance(item, Mapping) else {first: item}


def _decoded(name: str, given: Any, medium: Medium) -> Array:
    if isinstance(given, np.ndarray):
        return given
    if not isinstance(given, bytes | str | os.PathLike):
        raise OnnxHubError(f"{name} is {given!r} in a row: give a path, a file's bytes or a decoded array")
    try:
        return np.asarray(decode(given if isinstance(given, bytes) else Path(given).read_bytes(), vars(medium)))
    except OSError as error:
        raise OnnxHubError(f"cannot read {given!s}: {error.strerror}") from error
    except MediaError as error:
        raise OnnxHubError(f"{name if isinstance(given, bytes) else given} {error}") from error
