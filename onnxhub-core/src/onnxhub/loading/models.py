"""Reads a model from a path, through whichever plugin knows its content."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import NoReturn

from onnxhub.context import SavedFile
from onnxhub.errors import OnnxHubError
from onnxhub.loading.formats import describe_by_content, why_unread
from onnxhub.loading.lfs import refuse_pointer
from onnxhub.loading.pickles.records import Pickled
from onnxhub.loading.trust import trust_of
from onnxhub.loading.unpickle import checked_pickle, is_pickle, load_pickle
from onnxhub.options import Options
from onnxhub.plugins.discovery import Plugin, plugins
from onnxhub.progress import step


def load(given: str | os.PathLike[str], options: Options, notices: list[str]) -> tuple[object, SavedFile]:
    """The model at a path, and what is known of its file. A URI reaches the plugins with its `//` folded to `/`."""
    path = Path(given)
    step(f"loading {given}")
    is_uri = "://" in os.fspath(given)
    is_checkpoint_prefix = bool(path.name) and path.with_name(f"{path.name}.meta").exists()
    if not (path.exists() or is_uri or is_checkpoint_prefix):
        raise OnnxHubError(f"{path} does not exist")
    try:
        return _read(path, options, notices)
    except OSError as error:
        raise OnnxHubError(f"cannot read {error.filename or path}: {error.strerror or error}") from error


def instantiated(given: object, options: Options) -> object:
    """What a plugin makes of a class or a factory that the user has named, or else the object itself."""
    crashes: list[tuple[Plugin, Exception]] = []
    for _, model in plugins().ask("onnxhub_instantiate", crashes, given=given, options=options):
        return model
    for plugin, crash in crashes:
        raise OnnxHubError(f"{plugin.name} failed to make the model (--debug shows where)") from crash
    return given


def _read(path: Path, options: Options, notices: list[str]) -> tuple[object, SavedFile]:
    if path.is_file() and not path.stat().st_size:
        raise OnnxHubError(f"{path} is empty: save the model again")
    refuse_pointer(path)
    crashes: list[tuple[Plugin, Exception]] = []
    for _, model in plugins().ask("onnxhub_load", crashes, path=path, options=options):
        return model, SavedFile(path)
    if description := describe_by_content(path):
        raise OnnxHubError(f"{path} is {description}")
    if is_pickle(path):
        return _unpickle(path, options, notices)
    return _refuse(path, crashes)


def _refuse(path: Path, crashes: list[tuple[Plugin, Exception]]) -> NoReturn:
    for plugin, crash in crashes:
        if not isinstance(crash, FileNotFoundError):
            cause = f"{type(crash).__name__}: {crash} (--debug shows where)"
            raise OnnxHubError(f"no plugin reads {path}, and {plugin.name} failed on it with {cause}") from crash
    if reason := why_unread(path):
        raise OnnxHubError(f"{path} {reason}")
    names = ", ".join(plugin.name for plugin in plugins().found.values() if not plugin.fault) or "none"
    raise OnnxHubError(
        f"{path} is no pickle, and no model that the installed plugins ({names}) can read{plugins().faults()}"
    )


def _unpickle(path: Path, options: Options, notices: list[str]) -> tuple[object, SavedFile]:
    trust = trust_of(options, functools.cache(_is_vouched))
    model, pickled = load_pickle(path, trust, _upgrade)
    notices += pickled.notices
    return model, SavedFile(path, pickled.releases, functools.partial(checked_pickle, path, trust, _upgrade))


def _is_vouched(module: str, name: str) -> bool:
    return any(answer for _, answer in plugins().ask("onnxhub_vouch", module=module, name=name))


def _upgrade(pickled: Pickled) -> None:
    """Has each plugin upgrade its records. A failure is laid to the file, and leaves the plugin in service."""
    crashes: list[tuple[Plugin, Exception]] = []
    list(plugins().ask("onnxhub_upgrade", crashes, pickled=pickled))
    for _, crash in crashes:
        raise crash
