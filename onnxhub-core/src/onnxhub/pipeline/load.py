"""The first step: turns what the user named into a model object."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from onnxhub.context import SavedFile
from onnxhub.errors import UsageError
from onnxhub.loading.models import load
from onnxhub.loading.trust import import_file
from onnxhub.options import Options


@dataclass(frozen=True)
class LoadedModel:
    title: str
    """Its name in messages."""
    model: object
    sample: object
    notices: list[str] = field(default_factory=list)
    input_dtypes: Mapping[str, str] = field(default_factory=dict)
    """The input types that were saved with the model."""
    saved_file: SavedFile | None = None


def load_model(model: object, sample: object, options: Options) -> LoadedModel:
    """`model` is a path, or the object itself."""
    if model is None:
        raise UsageError("no model was given")
    for file in options.imports:
        import_file(file)
    if not isinstance(model, str | os.PathLike):
        return LoadedModel(type(model).__name__, model, sample)
    path = Path(model)
    if (path / "MLmodel").is_file():
        return _load_mlflow_folder(path, sample, options)
    notices: list[str] = []
    loaded, saved_file = load(model, options, notices)
    return LoadedModel(_title(path), loaded, sample, notices, saved_file=saved_file)


def _title(path: Path) -> str:
    if path.name in ("", ".."):
        return path.resolve().name
    return path.name


def _load_mlflow_folder(path: Path, sample: object, options: Options) -> LoadedModel:
    from onnxhub.loading.mlflow_folders import read_mlflow  # yaml is slow to import

    folder = read_mlflow(path)
    notices = []
    if sample is None and (sample := folder.example) is not None:
        notices.append("the folder's input example is the sample")
    loaded, saved_file = load(folder.model, options, notices)
    return LoadedModel(_title(path), loaded, sample, notices, folder.dtypes, saved_file)
