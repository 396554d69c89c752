"""Opens a table, and picks its reader by its content."""

from __future__ import annotations

import contextlib
import errno
import importlib
import io
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import IO

from onnxhub.data.readers.arrays import read_npy, read_npz
from onnxhub.data.readers.batches import Request, RowBatch
from onnxhub.data.readers.text import FORMATS, read_text
from onnxhub.errors import OnnxHubError
from onnxhub.limits import check_archive
from onnxhub.loading.compressed import unpacked
from onnxhub.plugins.hints import install_hint

STANDARD_INPUT = Path("-")

_HEAD_BYTES = 1 << 20
_NPY = b"\x93NUMPY"
_ZIP = b"PK\3\4"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_GZIP = b"\x1f\x8b"


def read_batches(path: Path, request: Request) -> Iterator[RowBatch]:
    """The table in a file, which may be compressed, or on the standard input."""
    source = "the standard input" if path == STANDARD_INPUT else str(path)
    try:
        if path == STANDARD_INPUT:
            yield from _read_stream(sys.stdin.buffer, source, request)
        elif path.is_fifo():
            with path.open("rb") as pipe:
                yield from _read_stream(pipe, source, request)
        else:
            yield from _read_file(path, source, request)
    except (OnnxHubError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and (error.filename or error.errno == errno.ENOSPC):
            raise OnnxHubError(f"cannot read {source}: {error.strerror}") from error
        raise OnnxHubError(f"{source} is damaged or cut short ({error}): copy or save it again") from error


def _read_file(path: Path, source: str, request: Request) -> Iterator[RowBatch]:
    with unpacked(path) as file:
        head = _head(file)
        file.seek(0)
        if head.startswith(_NPY):
            yield read_npy(file, source, request)
        elif _is_parquet(head):
            yield from _reader("parquet", "parquet", f"{source} is a Parquet file").read_parquet(file, source, request)
        elif head.startswith(_ZIP):
            yield from _read_archive(path, file, source, request)
        elif head.startswith(_OLD_EXCEL):
            yield from _read_spreadsheet(file, source, request)
        else:
            yield from read_text(file, head, source, request)


def _read_stream(stream: IO[bytes], source: str, request: Request) -> Iterator[RowBatch]:
    """Text is read as it comes. Other formats are read out of order, so they go to a file first."""
    head = _head(stream)
    whole = io.BufferedReader(_Rewound(head, stream))
    if not head.startswith((_NPY, _ZIP, _OLD_EXCEL, _GZIP)) and not _is_parquet(head):
        yield from read_text(whole, head, source, request)
        return
    with tempfile.TemporaryDirectory(prefix="onnxhub-") as folder:
        copy = Path(folder, "input")
        with copy.open("wb") as file:
            shutil.copyfileobj(whole, file)
        yield from _read_file(copy, source, request)


def _head(file: IO[bytes]) -> bytes:
    return file.read(_HEAD_BYTES) + file.readline(_HEAD_BYTES)


def _is_parquet(head: bytes) -> bool:
    return head.startswith(b"PAR1") and not head[4:5].isalnum()


def _read_archive(path: Path, file: IO[bytes], source: str, request: Request) -> Iterator[RowBatch]:
    with zipfile.ZipFile(file) as archive:
        check_archive(path, archive)
        members = archive.namelist()
        if members and all(member.endswith(".npy") for member in members):
            yield read_npz(archive, source, request)
            return
    if "[Content_Types].xml" not in members and "content.xml" not in members:
        raise OnnxHubError(f"{source} is a zip archive: unpack it, and give {FORMATS}")
    file.seek(0)
    yield from _read_spreadsheet(file, source, request)


def _read_spreadsheet(file: IO[bytes], source: str, request: Request) -> Iterator[RowBatch]:
    yield from _reader("spreadsheets", "excel", f"{source} is a spreadsheet").read_spreadsheet(file, source, request)


def _reader(module: str, extra: str, what: str) -> ModuleType:
    """One that needs an extra of core."""
    with contextlib.suppress(ImportError):
        return importlib.import_module(f"onnxhub.data.readers.{module}")
    raise OnnxHubError(f"{what}, which needs: {install_hint(f'core[{extra}]')}")


class _Rewound(io.RawIOBase):
    """A stream with its head put back."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self.head = io.BytesIO(head)
        self.rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        piece = self.head.read(len(buffer)) or self.rest.read(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)
