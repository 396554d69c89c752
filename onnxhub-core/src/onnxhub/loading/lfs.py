"""Git LFS pointers, which a clone without LFS has in the place of its large files."""

import itertools
import re
from pathlib import Path

from onnxhub.errors import OnnxHubError

_START = b"version https://git-lfs"
_MOST_BYTES = 1024
_MOST_FILES = 10_000
_MODEL_PART = re.compile(r"MLmodel|(model|config)\.json|.*\.(pb|meta|index|data-\d+-of-\d+|h5|snappy\.parquet)")


def refuse_pointer_content(head: bytes, name: object) -> None:
    if head.startswith(_START):
        raise OnnxHubError(f"{name} is a Git LFS pointer: fetch the file itself with `git lfs pull`")


def refuse_pointer(path: Path) -> None:
    """Of a folder, only the parts of a model count."""
    if path.is_dir():
        files = itertools.islice(path.rglob("*"), _MOST_FILES)
        parts = sorted(file for file in files if _MODEL_PART.fullmatch(file.name))
    else:
        parts = [path]
    for part in parts:
        if part.is_file() and part.stat().st_size <= _MOST_BYTES:
            refuse_pointer_content(part.read_bytes(), part)
