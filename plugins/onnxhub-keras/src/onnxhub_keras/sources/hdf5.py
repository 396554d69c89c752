"""The arrays and attributes of an HDF5 file, as h5py reads them."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import ml_dtypes
import numpy as np

from onnxhub import OnnxHubError
from onnxhub.plugins import check_unpacked
from onnxhub.verify import survives
from onnxhub_keras.network import Array

SIGNATURE = b"\x89HDF\r\n\x1a\n"
_H5PY_ERRORS = (OSError, RuntimeError, KeyError, ValueError, TypeError, OverflowError)
_WALK_THE_INDEX = """
import faulthandler, sys, h5py
faulthandler.dump_traceback_later(30, exit=True)
def visit(name, item):
    dict(item.attrs)
    getattr(item, "dtype", None)
with h5py.File(sys.stdin.buffer.read(), "r") as file:
    visit("", file)
    file.visititems(visit)
"""


@dataclass(frozen=True)
class Hdf5:
    """Both tables are keyed by path, with `/` between the names. The root is `""`."""

    groups: dict[str, dict[str, Any]]
    arrays: dict[str, Array]


def read_file(path: Path) -> Hdf5:
    """A file on disk has no checksum, and damage can crash or hang HDF5. So another process opens it first."""
    if not survives(_WALK_THE_INDEX, os.fsencode(path.resolve())):
        raise _damaged(path.name, "its index cannot be read")
    return _read(path.name, path, path.stat().st_size)


def read_member(name: str, data: bytes) -> Hdf5:
    """A member of an archive, which has passed the archive's checksum."""
    return _read(name, io.BytesIO(data), len(data))


def _read(name: str, source: Path | io.BytesIO, size: int) -> Hdf5:
    try:
        with h5py.File(source, "r") as file:
            items = _items(file)
            groups = {path: _attributes(item) for path, item in items.items() if isinstance(item, h5py.Group)}
            datasets = {path: item for path, item in items.items() if _holds_numbers(item)}
            check_unpacked(name, sum(dataset.nbytes for dataset in datasets.values()), size)
            return Hdf5(groups, {path: _array(dataset) for path, dataset in datasets.items()})
    except _H5PY_ERRORS as error:
        raise _damaged(name, str(error)) from None


def _items(file: h5py.File) -> dict[str, h5py.HLObject]:
    """Every group and dataset by its path. Links to other files are not followed."""
    items = {"": file}
    file.visititems(items.__setitem__)
    # Some releases wrote paths with the separator of Windows.
    return {path.replace("\\", "/"): item for path, item in items.items()}


def _holds_numbers(item: h5py.HLObject) -> bool:
    return isinstance(item, h5py.Dataset) and item.shape is not None and item.dtype.kind not in "OSU"


def _array(dataset: h5py.Dataset) -> Array:
    if dataset.external or dataset.is_virtual:
        raise ValueError(f"the data of {dataset.name} lies in another file")
    array: Array = np.asarray(dataset[()])
    if dataset.attrs.get("dtype") == "bfloat16":  # HDF5 has no such type, so Keras notes it beside the bytes.
        return np.asarray(array.view(ml_dtypes.bfloat16))
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _attributes(group: h5py.Group) -> dict[str, Any]:
    return {name: _plain(value) for name, value in group.attrs.items()}


def _plain(value: object) -> object:
    """An attribute as Python's own text, numbers and lists."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode()
    return value


def _damaged(name: str, cause: str) -> OnnxHubError:
    return OnnxHubError(f"{name} is a damaged HDF5 file ({cause}): copy or save it again")
