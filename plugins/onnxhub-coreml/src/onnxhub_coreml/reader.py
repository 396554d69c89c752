"""Reads a `.mlmodel` file or a `.mlpackage` folder, and the weight blobs of an ML Program."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from onnxhub import OnnxHubError
from onnxhub.ir import Array
from onnxhub.plugins import check_unpacked, read_description, read_json
from onnxhub_coreml.messages import Message, model_class, reading

_BLOB_HEADER = struct.Struct("<IIQQ")
_BLOB_MARK = 0xDEADBEEF


@dataclass(frozen=True)
class Model:
    """A whole Core ML model."""

    spec: Message
    folder: Path | None
    """What `@model_path` stands for in the name of a weight file."""
    origin: object
    """Its path, or its `MLModel`."""


def read_path(path: Path) -> Model:
    """The model in a file or package."""
    with reading(path):
        file = _root_model(path) if path.is_dir() else path
        return Model(parse_spec(read_description(file)), file.parent, path)


def parse_spec(content: bytes) -> Message:
    """The message of a whole model."""
    try:
        spec = model_class().FromString(content)
    except DecodeError:
        raise OnnxHubError("it is cut short, nested too deep or no protobuf message") from None
    if spec.specificationVersion < 1 or not spec.HasField("description"):
        raise OnnxHubError("it has no version or no description")
    return spec


def _root_model(package: Path) -> Path:
    manifest = read_json(read_description(_file_inside(package, "Manifest.json")), package)
    entry = manifest["itemInfoEntries"][manifest["rootModelIdentifier"]]
    return _file_inside(package, f"Data/{entry['path']}")


def _file_inside(folder: Path, name: str) -> Path:
    file = (folder / name).resolve()
    if not file.is_relative_to(folder.resolve()):
        raise OnnxHubError(f"it names {name}, which lies outside its folder")
    if not file.is_file():
        raise OnnxHubError(f"it lacks the file {name}")
    return file


class Blobs:
    """The weight files of one model. It also holds what the weights unpack to within core's limit."""

    def __init__(self, model: Model) -> None:
        self._folder = model.folder
        self._files: dict[Path, Array] = {}
        self._stored = model.spec.ByteSize()
        self._unpacked = 0

    def read(self, name: str, offset: int) -> Array:
        """The bytes of the blob whose header is at this place."""
        if self._folder is None:
            raise OnnxHubError("its weights are not with it")
        file = _file_inside(self._folder, name.removeprefix("@model_path/"))
        if file not in self._files:
            self._files[file] = np.fromfile(file, np.uint8)
            self._stored += len(self._files[file])
        content = self._files[file]
        if not 0 <= offset <= len(content) - _BLOB_HEADER.size:
            raise OnnxHubError(f"{file.name} is cut short")
        mark, _, size, start = _BLOB_HEADER.unpack_from(content.data, offset)
        if mark != _BLOB_MARK or start + size > len(content):
            raise OnnxHubError(f"{file.name} has no whole blob at {offset}")
        return content[start : start + size]

    def reserve(self, items: int) -> None:
        """Counts a tensor that is about to be made."""
        self._unpacked += 4 * items
        check_unpacked("the model", self._unpacked, self._stored)


def unpack_bits(packed: Array, bits: int, count: int, *, lowest_first: bool) -> Array:
    """`count` unsigned integers of 1 to 8 bits each, as uint8."""
    if not 1 <= bits <= 8 or count < 0 or len(packed) != -(-count * bits // 8):
        raise ValueError(f"{len(packed)} bytes do not hold {count} weights of {bits} bits")
    if bits == 8:
        return packed
    digits = np.unpackbits(packed, count=count * bits, bitorder="little" if lowest_first else "big").reshape(-1, bits)
    worths = 1 << np.arange(bits, dtype=np.uint8)
    return np.asarray(digits @ (worths if lowest_first else worths[::-1]), np.uint8)
