"""An image or a sound in a request. It enters the file as the code's own decoder gives it."""

from __future__ import annotations

import base64
import binascii
import io
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub.data.decoding import HEAD, MediaError, decode, kind_of
from onnxhub.data.media import is_media_file
from onnxhub.errors import OnnxHubError
from onnxhub.frontends.requests import names
from onnxhub.frontends.requests.shapes import Leaf, Media
from onnxhub.interface import Medium
from onnxhub.ir import Array, TensorType

MOST_MEDIA_CALLS = 16
"""All are held decoded while the file is verified."""


def media_leaf(given: Sequence[Any], path: names.Path) -> Media | None:
    """None unless each value is an image or a sound."""
    carriers = {_carrier(value) for value in given}
    if len(carriers) != 1 or (carrier := carriers.pop()) is None:
        return None
    contents = [_content(value, carrier) for value in given[:MOST_MEDIA_CALLS]]
    return Media(path, bytes, holder=np.ndarray, carrier=carrier, contents=contents)


def _carrier(value: Any) -> str | None:
    if isinstance(value, bytes | io.BytesIO):
        is_bytes = isinstance(value, bytes)
        return ("bytes" if is_bytes else "file") if kind_of(value if is_bytes else value.getvalue()) else None  # type: ignore[union-attr, arg-type]
    if isinstance(value, getattr(sys.modules.get("PIL.Image"), "Image", ())):
        return "image"
    if is_media_file(value):
        return "path"
    return "base64" if isinstance(value, str) and len(value) > 4 * HEAD and kind_of(_from_base64(value)) else None


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except (binascii.Error, ValueError):
        return b""


def _content(value: Any, carrier: str) -> bytes:
    if carrier == "image":
        value.save(content := io.BytesIO(), "TIFF")
        return content.getvalue()
    if carrier == "path":
        return Path(value).read_bytes()
    return _from_base64(value) if carrier == "base64" else bytes(value.getvalue() if carrier == "file" else value)


def tensor_type(medium: Medium) -> TensorType:
    if medium.decoder == "librosa":
        return TensorType(np.float32, ("N", None))
    return TensorType(np.uint8, ("N", None, None, *([len(medium.mode)] if medium.mode != "L" else [])))


def decoded_call(leaf: Media, call: int) -> Array:
    assert leaf.medium is not None
    try:
        return np.asarray(decode(leaf.contents[call], vars(leaf.medium)))
    except MediaError as error:
        raise OnnxHubError(f"{leaf.name} of call {call + 1} {error}") from error


def differs_in_size(leaf: Leaf) -> bool:
    """Whether the calls' values for it cannot be stacked."""
    return isinstance(leaf, Media) or (leaf.holder is np.ndarray and None in leaf.sizes)


@dataclass
class Carriers:
    """Hands a file's bytes to the function in the form in which it takes them."""

    _folder: tempfile.TemporaryDirectory[str] | None = None

    def carried(self, leaf: Media, content: bytes) -> Any:
        if leaf.carrier == "path":
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="onnxhub-")
            path = Path(self._folder.name, f"{id(leaf)}.{'png' if kind_of(content) == 'image' else 'wav'}")
            path.write_bytes(content)
            return str(path)
        if leaf.carrier == "base64":
            return base64.b64encode(content).decode()
        return content if leaf.carrier == "bytes" else io.BytesIO(content)

    def __del__(self) -> None:
        if self._folder is not None:
            self._folder.cleanup()
