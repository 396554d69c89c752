"""The text files that fill lookup tables, read as TensorFlow's TextFileInitializer reads them."""

from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from onnxhub import OnnxHubError
from onnxhub_tf.formats.values import Array, DType

WHOLE_LINE, LINE_NUMBER = -2, -1


def locate(name: str, folder: Path | None) -> Path:
    """The file that a graph names. A model on disk reaches only files in its own folder."""
    if folder is None:
        return Path(name)
    leaf = PureWindowsPath(name).name
    for candidate in (folder / "assets" / name, folder / name, folder / "assets" / leaf, folder / leaf):
        try:
            if candidate.resolve().is_relative_to(folder.resolve()) and candidate.is_file():
                return candidate
        except (OSError, ValueError, RuntimeError):
            continue
    raise OnnxHubError(f"the model reads {name!r}, which is not in its folder: copy it to {folder / 'assets' / leaf}")


def read_vocabulary(path: Path, key_type: DType, value_type: DType, attrs: Mapping[str, Any]) -> tuple[Array, Array]:
    try:
        lines = path.read_bytes().replace(b"\r", b"").split(b"\n")
    except OSError as error:
        raise OnnxHubError(f"cannot read the vocabulary {path}: {error.strerror}") from None
    lines = lines if lines[-1] else lines[:-1]
    size = attrs["vocab_size"]
    if size > len(lines):
        raise OnnxHubError(f"the vocabulary {path} has {len(lines)} lines, and the model needs {size}: copy it again")
    lines = lines[:size] if size >= 0 else lines
    if b"" in lines:
        raise OnnxHubError(f"line {lines.index(b'') + 1} of the vocabulary {path} is empty: TensorFlow refuses it too")

    def column(index: int, dtype: DType) -> Array:
        if index == LINE_NUMBER:
            return (np.arange(len(lines)) + int(attrs["offset"])).astype(dtype)
        items = lines if index == WHOLE_LINE else [line.split(attrs["delimiter"].encode())[index] for line in lines]
        return np.array(items if dtype.kind == "O" else list(map(float if dtype.kind == "f" else int, items)), dtype)

    try:
        return column(attrs["key_index"], key_type), column(attrs["value_index"], value_type)
    except (IndexError, ValueError, OverflowError) as error:
        raise OnnxHubError(f"the vocabulary {path} lacks the columns that the model reads ({error})") from None
