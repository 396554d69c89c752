"""The arrays and attributes of an HDF5 file. The arrays are views of the file's bytes, not copies."""

import io
import json
import math
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import ml_dtypes
import numpy as np

from onnxhub import OnnxHubError
from onnxhub.plugins import check_unpacked
from onnxhub_keras.network import Array
from onnxhub_keras.sources import hdf5_index

SIGNATURE = b"\x89HDF\r\n\x1a\n"
_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Hdf5:
    """Both tables are keyed by path, with `/` between the names. The root is `""`."""

    groups: dict[str, dict[str, Any]]
    arrays: dict[str, Array]


def read_file(path: Path) -> Hdf5:
    """A file on disk. It has no checksum, so the HDF5 library first meets it in another process."""
    command = [sys.executable, "-P", hdf5_index.__file__, str(path.resolve())]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_PATIENCE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise _damaged(path.name, "reading its index does not end") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        raise _damaged(path.name, lines[-1].partition(": ")[2] if lines else "its index cannot be read")
    return _assemble(path.name, path.read_bytes(), json.loads(done.stdout))


def read_bytes(name: str, data: bytes) -> Hdf5:
    """A member of an archive, which has passed the archive's checksum."""
    try:
        index = hdf5_index.index(io.BytesIO(data))
    except (OSError, RuntimeError, KeyError, ValueError, OverflowError) as error:
        raise _damaged(name, str(error)) from None
    return _assemble(name, data, index)


def _damaged(name: str, cause: str) -> OnnxHubError:
    return OnnxHubError(f"{name} is a damaged HDF5 file ({cause}): copy or save it again")


def _assemble(name: str, data: bytes, index: dict[str, Any]) -> Hdf5:
    arrays: dict[str, Array] = {}
    packed = []
    total = 0
    for path, entry in index["datasets"].items():
        dtype = np.dtype(ml_dtypes.bfloat16 if entry["dtype"] == "bfloat16" else entry["dtype"])
        count = math.prod(entry["shape"])
        total += count * dtype.itemsize
        check_unpacked(name, total, len(data))
        if entry["offset"] is not None and entry["offset"] + count * dtype.itemsize > len(data):
            raise _damaged(name, f"{path} claims more data than the file holds")
        if dtype.kind in "OSU":
            continue
        if entry["offset"] is None:
            packed.append(path)
        else:
            arrays[path] = np.frombuffer(data, dtype, count, entry["offset"]).reshape(entry["shape"])
    if packed:
        with h5py.File(io.BytesIO(data), "r") as file:
            arrays |= {path: np.asarray(file[path][()]) for path in packed}
    # Some releases wrote paths with the separator of Windows.
    return Hdf5(
        {path.replace("\\", "/"): attributes for path, attributes in index["groups"].items()},
        {path.replace("\\", "/"): x if x.dtype.isnative else x.astype(x.dtype.name) for path, x in arrays.items()},
    )
