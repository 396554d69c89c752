"""Opens a file that may be compressed, whatever its extension, with a cap on its unpacked size."""

import bz2
import contextlib
import lzma
import tempfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from onnxhub import limits
from onnxhub.errors import OnnxHubError

_CHUNK = 1 << 20
_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[], Any]] = {
    (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"): zlib.decompressobj,
    (b"\x1f\x8b",): lambda: zlib.decompressobj(wbits=31),
    (b"BZh",): bz2.BZ2Decompressor,
    (b"\xfd7zXZ", b"\x5d\x00\x00"): lzma.LZMADecompressor,
}


def first_bytes(path: Path, count: int) -> bytes:
    """The start of a file's content, unpacked. Empty if it cannot be unpacked."""
    with path.open("rb") as file:
        decompressor = _decompressor(file)
        if decompressor is None:
            return file.read(count)
        try:
            return bytes(decompressor.decompress(file.read(_CHUNK), count))
        except (OSError, EOFError, zlib.error, lzma.LZMAError):
            return b""


def is_compressed(path: Path) -> bool:
    """Whether a file starts as zlib, gzip, bzip2, xz or lzma data does."""
    with path.open("rb") as file:
        return _decompressor(file) is not None


@contextlib.contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """The file itself, or a temporary file with its unpacked content."""
    with path.open("rb") as file:
        if _decompressor(file) is None:
            yield file
            return
        with tempfile.TemporaryFile() as plain:
            try:
                for chunk in _chunks(file):
                    limits.check_unpacked(path, plain.tell() + len(chunk), path.stat().st_size)
                    plain.write(chunk)
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise OnnxHubError(f"{path} is damaged or cut short ({error}): copy or save it again") from error
            plain.seek(0)
            yield plain


def _decompressor(file: IO[bytes]) -> Any:
    head = file.read(8)
    file.seek(-len(head), 1)
    return next((make() for magic, make in _DECOMPRESSORS.items() if head.startswith(magic)), None)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    # A file may hold several streams, one after the other.
    while decompressor := _decompressor(file):
        while not decompressor.eof:
            data = getattr(decompressor, "unconsumed_tail", b"")
            if not data and getattr(decompressor, "needs_input", True):
                data = file.read(_CHUNK)
            chunk = decompressor.decompress(data, _CHUNK)
            if not data and not chunk and not decompressor.eof:
                raise EOFError("the compressed data ends early")
            yield chunk
        file.seek(-len(decompressor.unused_data), 1)
