"""Writes files so that a failure or Ctrl-C leaves the old ones whole."""

from __future__ import annotations

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from onnxhub.errors import OnnxHubError, UsageError

if TYPE_CHECKING:
    from onnxhub.options import Options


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


def check_not_input(path: Path, inputs: Iterable[Path]) -> None:
    """Refuses to replace one of these files, or a file of one of these folders that is no output of ours."""
    place = path.resolve()
    may_be_part = path.exists() and path.suffix.lower() not in (".onnx", ".html")
    for given in inputs:
        if not os.path.exists(given):  # noqa: PTH110 - it never raises, and a plugin's option may be any text
            is_input = place == Path(os.path.realpath(given))
        else:
            is_input = (path.exists() and path.samefile(given)) or (may_be_part and given.resolve() in place.parents)
        if is_input:
            raise UsageError(f"{path} would be overwritten, and it is an input too: choose another name")


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A temporary folder in `parent`, whose files get the permissions that they would get in `parent` itself.

    On Windows, a file made in a folder of `tempfile` is private to its owner, and stays so when it is moved out.
    """
    folder = parent / f".onnxhub-{uuid.uuid4().hex[:12]}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def staged(path: Path, *, keep: bool = True) -> Iterator[Path]:
    """Gives a place to write `path` and any files beside it. They take their real places only when all are written."""
    try:
        final = path.resolve()
        with scratch_folder(final.parent) as folder:
            yield folder / final.name
            if keep:
                main_file_last = sorted(folder.iterdir(), key=lambda file: file.name == final.name)
                for file in main_file_last:
                    _move_into_place(file, final.with_name(file.name))
    except OSError as error:
        raise OnnxHubError(f"cannot write {path}: {error.strerror or error}; choose another place") from error


@contextlib.contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """Gives an empty folder, which becomes `path` once all has been written into it."""
    try:
        with scratch_folder(path.parent) as scratch:
            (folder := scratch / "new").mkdir()
            yield folder
            folder.rename(path)
    except OSError as error:
        raise OnnxHubError(f"cannot write {path}: {error.strerror or error}; choose another place") from error


def _move_into_place(file: Path, place: Path) -> None:
    with file.open("r+b") as written:
        os.fsync(written.fileno())
    if place.is_file():
        shutil.copymode(place, file)
    file.replace(place)


def files_read(models: Iterable[object], sample: object, options: Options) -> list[Path]:
    """The paths among what the user gave for a conversion."""
    with_keys = [given for given in (*models, options.labels) if isinstance(given, str | os.PathLike)]
    others = [sample, options.calls, options.expected, *options.imports, *options.plugin.values()]
    paths = [Path(given) for given in others if isinstance(given, str | os.PathLike) and given]
    return [*(Path(split_key(given)[0]) for given in with_keys), *paths]


def split_key(given: str | os.PathLike[str]) -> tuple[str, str | None]:
    """The file, and the key behind its colon if it has one. A path that exists wins."""
    text = os.fspath(given)
    file, colon, key = text.rpartition(":")
    if not colon or os.path.exists(text) or not os.path.exists(file):  # noqa: PTH110 - these never raise
        return text, None
    return file, key
