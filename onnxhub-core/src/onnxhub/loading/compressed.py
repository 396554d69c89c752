"""Opens a file that may be compressed, whatever its extension, with a cap on its unpacked size."""

import bz2
import contextlib
import gzip
import lzma
import tempfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from onnxhub import limits
from onnxhub.errors import OnnxHubError

_CHUNK = 1 << 20
_FAULTS = (OSError, EOFError, zlib.error, lzma.LZMAError)


class _ZlibFile:
    """joblib's default compression is a bare zlib stream, for which the standard library has no opener."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.decompressor = zlib.decompressobj()

    def read(self, count: int) -> bytes:
        while not self.decompressor.eof:
            packed = self.decompressor.unconsumed_tail or self.file.read(_CHUNK)
            if plain := self.decompressor.decompress(packed, count):
                return plain
            if not packed:
                raise EOFError("the compressed data ends early")
        return b""


_Unpacker = _ZlibFile | gzip.GzipFile | bz2.BZ2File | lzma.LZMAFile
_OPENERS: dict[tuple[bytes, ...], Callable[[IO[bytes]], _Unpacker]] = {
    (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"): _ZlibFile,
    (b"\x1f\x8b",): gzip.open,
    (b"BZh",): bz2.open,
    (b"\xfd7zXZ", b"\x5d\x00\x00"): lzma.open,
}


def first_bytes(path: Path, count: int) -> bytes:
    """The start of a file's content, unpacked. Empty if it cannot be unpacked."""
    with path.open("rb") as file:
        content = _unpacker(file) or file
        try:
            return content.read(count)
        except _FAULTS:
            return b""


def is_compressed(path: Path) -> bool:
    """Whether a file starts as zlib, gzip, bzip2, xz or lzma data does."""
    with path.open("rb") as file:
        return _unpacker(file) is not None


@contextlib.contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """The file itself, or a temporary file with its unpacked content."""
    with path.open("rb") as file:
        unpacker = _unpacker(file)
        if unpacker is None:
            yield file
            return
        with tempfile.TemporaryFile() as plain:
            while chunk := _next_chunk(path, unpacker):
                limits.check_unpacked(path, plain.tell() + len(chunk), path.stat().st_size)
                plain.write(chunk)
            plain.seek(0)
            yield plain


def _unpacker(file: IO[bytes]) -> _Unpacker | None:
    head = file.read(8)
    file.seek(0)
    for signatures, opener in _OPENERS.items():
        if head.startswith(signatures):
            return opener(file)
    return None


def _next_chunk(path: Path, unpacker: _Unpacker) -> bytes:
    try:
        return unpacker.read(_CHUNK)
    except _FAULTS as error:
        raise OnnxHubError(f"{path} is damaged or cut short ({error}): copy or save it again") from error
