"""Reads a model from a path, through whichever plugin knows its content."""

from __future__ import annotations

import contextlib
import functools
import os
import zipfile
from pathlib import Path

from onnxhub.errors import OnnxHubError
from onnxhub.loading.pickles.records import Pickled
from onnxhub.loading.trust import Trust, import_file
from onnxhub.loading.unpickle import is_pickle, load_pickle
from onnxhub.options import Options
from onnxhub.plugins.discovery import Plugin, plugins
from onnxhub.plugins.hints import missing_plugin
from onnxhub.progress import step

_FOLDER_MARKS = {
    "saved_model.pb": "tensorflow",
    "saved_model.pbtxt": "tensorflow",
    "metadata/": "pyspark",
    "config.json": "keras",
}
_SUFFIXES = {".pb": "tensorflow", ".pbtxt": "tensorflow", ".meta": "tensorflow", ".keras": "keras", ".ubj": "xgboost"}
_CONTENT_MARKS = {b"\x89HDF": "keras", b"learner": "xgboost", b"class_name": "keras", b"tree\nversion": "lightgbm"}


def load(given: str | os.PathLike[str], options: Options, notices: list[str]) -> object:
    """A URI reaches the plugins as a path too, with its `//` folded to `/`."""
    path = Path(given)
    step(f"loading {given}")
    if not path.exists() and "://" not in os.fspath(given) and not path.with_name(f"{path.name}.meta").exists():
        raise OnnxHubError(f"{path} does not exist")
    crashes: list[tuple[Plugin, Exception]] = []
    try:
        if path.is_file() and not path.stat().st_size:
            raise OnnxHubError(f"{path} is empty: save the model again")
        for _, model in plugins().ask("onnxhub_load", crashes, path=path, options=options):
            return model
        if path.is_file() and is_pickle(path):
            return _unpickle(path, options, notices)
        hint = missing_plugin(_framework(path))
    except OSError as error:
        raise OnnxHubError(f"cannot read {error.filename or path}: {error.strerror or error}") from error
    if hint:
        raise OnnxHubError(f"{path} {hint}")
    for plugin, crash in crashes:
        if not isinstance(crash, FileNotFoundError):
            cause = f"{type(crash).__name__}: {crash} (--debug shows where)"
            raise OnnxHubError(f"no plugin reads {given}, and {plugin.name} failed on it with {cause}") from crash
    if path.suffix == ".onnx":
        raise OnnxHubError(f"{path} seems to be an ONNX file already: give the model that it came from")
    names = ", ".join(plugin.name for plugin in plugins().found.values() if not plugin.fault) or "none"
    raise OnnxHubError(
        f"{given} is no pickle, and no model that the installed plugins ({names}) can read{plugins().faults()}"
    )


def _unpickle(path: Path, options: Options, notices: list[str]) -> object:
    own_files = [import_file(file) for file in options.imports]
    trust = Trust(functools.cache(_is_vouched), options.trust, options.trust_all, own_files)
    with contextlib.ExitStack() as stack:
        for _, context in plugins().ask("onnxhub_unpickling", path=path, notices=notices):
            stack.enter_context(context)
        model, pickled = load_pickle(path, trust, _upgrade)
    notices += pickled.notices
    return model


def _is_vouched(module: str, name: str) -> bool:
    return any(answer for _, answer in plugins().ask("onnxhub_vouch", module=module, name=name))


def _upgrade(pickled: Pickled) -> None:
    """Has each plugin upgrade its records. A failure is laid to the file, and leaves the plugin in service."""
    crashes: list[tuple[Plugin, Exception]] = []
    list(plugins().ask("onnxhub_upgrade", crashes, pickled=pickled))
    for _, crash in crashes:
        raise crash


def _framework(path: Path) -> str:
    """A guess at whose file this is, for the install hint."""
    if path.is_dir():
        return next((name for mark, name in _FOLDER_MARKS.items() if (path / mark).exists()), "")
    if not path.is_file():
        return "pyspark"
    if zipfile.is_zipfile(path):
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            members = "\n".join(archive.namelist())
            return next((name for mark, name in _FOLDER_MARKS.items() if mark in members), "")
    with path.open("rb") as file:
        head = file.read(512)
    return next((name for mark, name in _CONTENT_MARKS.items() if mark in head), _SUFFIXES.get(path.suffix, ""))
