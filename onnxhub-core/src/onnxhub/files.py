"""Writes files so that a failure or Ctrl-C leaves the old ones whole."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from onnxhub.errors import OnnxHubError


def check_writable(path: Path) -> None:
    """Refuses early what would fail after long work."""
    if path.is_dir():
        raise OnnxHubError(f"cannot write {path}: it is a folder, so name a file in it")
    if path.exists() and not path.is_file():
        raise OnnxHubError(f"cannot write {path}: it is no regular file")
    if not path.parent.is_dir():
        raise OnnxHubError(f"cannot write {path}: the folder {path.parent} does not exist")
    with staged(path, keep=False):
        pass


@contextlib.contextmanager
def staged(path: Path, *, keep: bool = True) -> Iterator[Path]:
    """Gives a place to write `path` and any files beside it. They take their real places only when all are written."""
    try:
        final = path.resolve()
        with tempfile.TemporaryDirectory(dir=final.parent, prefix=".onnxhub-") as folder:
            yield Path(folder, final.name)
            for file in sorted(Path(folder).iterdir() if keep else (), key=lambda file: file.name == final.name):
                with file.open("r+b") as written:
                    os.fsync(written.fileno())
                if (old := final.with_name(file.name)).is_file():
                    shutil.copymode(old, file)
                file.replace(old)
    except OSError as error:
        raise OnnxHubError(f"cannot write {path}: {error.strerror or error}; choose another place") from error
