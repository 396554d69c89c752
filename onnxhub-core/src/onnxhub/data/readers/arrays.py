"""NumPy's `.npy` and `.npz` files, read without running any code in them."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Sequence
from typing import IO

import numpy as np

from onnxhub.data.readers.batches import Key, Request, RowBatch
from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import Array

_PIECE = 1 << 24


def read_npy(file: IO[bytes], source: str, request: Request) -> RowBatch:
    array = _read_array(file, source)
    if array.dtype.names:
        return _batch({name: array[name] for name in array.dtype.names}, source, request)
    return _batch({0: array}, source, request)


def read_npz(archive: zipfile.ZipFile, source: str, request: Request) -> RowBatch:
    arrays: dict[Key, Array] = {}
    for member in archive.namelist():
        arrays[member.removesuffix(".npy")] = _read_array(archive.open(member), source)
    if {"format", "shape", "data"} <= arrays.keys():
        raise OnnxHubError(f"{source} is a SciPy sparse matrix: save some rows with .toarray(), and use --sparse-input")
    if list(arrays) == ["arr_0"]:
        arrays = {0: arrays["arr_0"]}
    return _batch(arrays, source, request)


def _batch(arrays: dict[Key, Array], source: str, request: Request) -> RowBatch:
    if lacking := [name for name in request.keep if name not in arrays]:
        raise OnnxHubError(f"{source} has no column {lacking[0]!r} to keep")
    columns = {key: in_usual_types(array) for key, array in arrays.items()}
    kept = {name: columns[name].tolist() for name in request.keep}
    return RowBatch({key: array for key, array in columns.items() if key not in kept or key in request.names}, kept)


def _read_array(file: IO[bytes], source: str) -> Array:
    if np.lib.format.read_magic(file) == (1, 0):
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, by_column, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.hasobject:
        raise OnnxHubError(
            f"{source} holds pickled objects, which could run code: save it with .astype(str), or as CSV"
        )
    size = math.prod(shape) * dtype.itemsize
    data = bytearray()
    # In pieces, so that a damaged shape allocates no more than the file holds.
    while len(data) < size and (piece := file.read(min(size - len(data), _PIECE))):
        data += piece
    return np.frombuffer(data, dtype).reshape(shape, order="F" if by_column else "C")


def in_usual_types(array: Array) -> Array:
    """With strings as objects, datetimes in microseconds, and numbers in this machine's byte order."""
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8")
    if array.dtype.kind == "U":
        return array.astype(object)
    if array.dtype.kind == "M":
        return array.astype("datetime64[us]", copy=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def stacked(values: Sequence[object]) -> Array:
    """Lists of one length as a matrix, and anything else as an array of objects."""
    try:
        return in_usual_types(np.array(values))
    except ValueError:
        return np.fromiter(values, object, len(values))
