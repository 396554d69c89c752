"""The first step: turns what the user named into a model object."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from onnxhub.context import SavedFile
from onnxhub.data.frames import as_frame
from onnxhub.errors import OnnxHubError, UsageError
from onnxhub.files import files_read, split_key
from onnxhub.frontends.chains import Chain
from onnxhub.frontends.embedded import Embedded, needs_embedding
from onnxhub.frontends.functions import function_of
from onnxhub.frontends.onnx.files import is_onnx_file
from onnxhub.frontends.onnx.graph import OnnxModel
from onnxhub.frontends.onnx.reader import read_model
from onnxhub.frontends.onnx.sources import SOURCES, as_model
from onnxhub.frontends.requests.calls import Handler, handler_of
from onnxhub.ir import Array
from onnxhub.loading.models import instantiated, load
from onnxhub.loading.trust import import_file
from onnxhub.options import Options, split_list
from onnxhub.pipeline.bundles import item_at, items_of, only_model, title_of
from onnxhub.progress import step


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
    source_file: str = ""
    """The base name and key of each file that was named, as in `app.py:price`."""
    files: Sequence[Path] = ()
    """All that the conversion reads."""


def load_model(model: object, sample: object, options: Options) -> LoadedModel:
    """`model` is a path, `FILE:KEY` or the object itself, or a list of those for a chain."""
    parts = list(model) if isinstance(model, list | tuple) else [model]
    if not parts or any(part is None for part in parts):
        raise UsageError("no model was given")
    for file in options.imports:
        import_file(file)
    is_chain = len(parts) > 1 or options.labels is not None
    loader = _Loader(sample, options, is_chain)
    models = [loader.model(part) for part in parts]
    loaded = models[0]
    if is_chain:
        loaded = _chained(models, loader.labels(options.labels), options)
    elif (function := function_of(loaded.model)) is not None:
        loaded = _as_function(loaded, function, options)
    if options.calls is not None and not isinstance(loaded.model, Handler):
        raise UsageError(f"--calls is for a function, and {loaded.title} is none: give its rows with --sample")
    are_files = all(isinstance(part, str | os.PathLike) for part in parts)
    beside = [file for part in models for file in part.files]
    files = [file.absolute() for file in (*files_read(parts, sample, options), *beside)]
    return replace(loaded, source_file=loaded.title if are_files else "", files=files)


def _as_function(loaded: LoadedModel, function: Callable[..., Any], options: Options) -> LoadedModel:
    sample = as_frame(loaded.sample, options.table_format, loaded.notices)
    handler = handler_of(function, loaded.title, sample, options, loaded.notices)
    return (
        replace(loaded, sample=sample)
        if handler is None
        else replace(loaded, model=handler, sample=None if handler.is_by_call else handler.sample)
    )


def _chained(parts: Sequence[LoadedModel], labels: Array | None, options: Options) -> LoadedModel:
    titles = [part.title for part in parts]
    if any(inspect.isroutine(part.model) for part in parts):
        raise UsageError("a function cannot be part of a chain, or take --labels: do that work in the function")
    models = [part.model for part in parts]
    for place, model in enumerate(models):
        is_last = place == len(models) - 1
        declares_inputs = len(models) == 1 and not options.inputs and _takes_more_than_a_table(model)
        if needs_embedding(model, is_last=is_last and not declares_inputs):
            models[place] = Embedded(model, titles[place], options.outputs if is_last and labels is None else ())
    chain = Chain(models, titles, labels)
    notices = list(dict.fromkeys(notice for part in parts for notice in part.notices))
    saved = [part.saved_file for part in parts if part.saved_file]
    releases = {package: release for file in saved for package, release in file.releases.items()}
    saved_file = SavedFile(saved[0].path, releases) if saved else None
    return replace(parts[0], title=" + ".join(titles), model=chain, notices=notices, saved_file=saved_file)


def _takes_more_than_a_table(model: object) -> bool:
    """Whether it says that it takes images or sequences, as a network does."""
    shape = getattr(model, "input_shape", None)
    return isinstance(shape, tuple) and len(shape) > 2


@dataclass
class _Loader:
    """Reads each file once, however many of its items are named."""

    sample: object
    options: Options
    is_chain: bool
    _files: dict[str, LoadedModel] = field(default_factory=dict)

    def model(self, given: object) -> LoadedModel:
        loaded = self._item(given)
        items = items_of(loaded.model)
        if items is None:
            return loaded
        file = os.fspath(given) if isinstance(given, str | os.PathLike) else "the argument"
        key = only_model(items, file, type(loaded.model).__name__)
        notice = f"{loaded.title} holds {len(items)} items, and only its model is converted: {key}"
        return replace(_part_of(loaded, items[key], loaded.title), notices=[*loaded.notices, notice])

    def labels(self, given: object) -> Array | None:
        """From an encoder, a list of names, a file that holds either, or names with commas between them."""
        if given is None:
            return None
        if isinstance(given, str | os.PathLike):
            is_names = "," in str(given) and not os.path.exists(split_key(given)[0])  # noqa: PTH110
            given = split_list(str(given)) if is_names else self._item(given).model
        names: Any = getattr(given, "classes_", given)
        if isinstance(names, Mapping) and set(names) == set(range(len(names))):
            names = [names[number] for number in range(len(names))]
        if np.ndim(names) != 1 or not len(names) or not all(np.isscalar(name) for name in names):
            raise UsageError(f"--labels is a {type(given).__name__}: give a fitted LabelEncoder, or a list of names")
        are_texts = any(isinstance(name, str) for name in names)
        return np.array(list(map(str, names)), object) if are_texts else np.array(list(names))

    def _item(self, given: object) -> LoadedModel:
        if isinstance(given, SOURCES):
            model = as_model(given)
            files = [model.origin, *model.data_files] if isinstance(model.origin, Path) else []
            return LoadedModel("the ONNX model", model, self.sample, files=files)
        if not isinstance(given, str | os.PathLike):
            return LoadedModel(getattr(given, "__name__", type(given).__name__), self._made(given), self.sample)
        file, key = split_key(given)
        if Path(file).suffix == ".py" and Path(file).is_file():
            return LoadedModel(f"{Path(file).name}:{key}", self._made(_defined_in(Path(file), key)), self.sample)
        if file not in self._files:
            self._files[file] = self._read(file)
        loaded = self._files[file]
        if key is None:
            return loaded
        title = f"{loaded.title}:{key}"
        if self.is_chain and needs_embedding(loaded.model, is_last=False):
            return _part_of(loaded, Embedded(loaded.model, loaded.title, [key]), title)
        if isinstance(loaded.model, OnnxModel):
            raise UsageError(f"{title} names an output only in a chain: drop :{key}, and add --outputs {key}")
        return _part_of(loaded, item_at(loaded.model, key, file), title)

    def _made(self, given: object) -> object:
        return instantiated(given, self.options)

    def _read(self, file: str) -> LoadedModel:
        if (Path(file) / "MLmodel").is_file():
            return _load_mlflow_folder(Path(file), self.sample, self.options)
        if is_onnx_file(Path(file)):
            step(f"loading {file}")
            model, saved = read_model(Path(file)), SavedFile(Path(file))
            return LoadedModel(title_of(Path(file)), model, self.sample, saved_file=saved, files=model.data_files)
        notices: list[str] = []
        loaded, saved_file = load(file, self.options, notices)
        return LoadedModel(title_of(Path(file)), loaded, self.sample, notices, saved_file=saved_file)


def _part_of(whole: LoadedModel, part: object, title: str) -> LoadedModel:
    """Another Python could open only the whole file."""
    saved_file = whole.saved_file and replace(whole.saved_file, checked_pickle=None)
    return replace(whole, title=title, model=part, saved_file=saved_file)


def _defined_in(file: Path, name: str | None) -> object:
    """Naming a function of a Python file runs that file."""
    if name is None:
        raise UsageError(f"{file} is Python code: name its function, as in {file}:predict")
    module = import_file(file)
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
        raise OnnxHubError(f"{file} has no {name}: it defines {', '.join(own) or 'no function'}") from None


def _load_mlflow_folder(path: Path, sample: object, options: Options) -> LoadedModel:
    from onnxhub.loading.mlflow_folders import read_mlflow  # yaml is slow to import

    folder = read_mlflow(path)
    notices = []
    if sample is None and (sample := folder.example) is not None:
        notices.append("the folder's input example is the sample")
    if folder.artifacts is not None and not (options.trust or options.trust_all):
        raise OnnxHubError(f"{path} is a pyfunc model, whose own code must be run: if you trust it, use --trust-all")
    loaded, saved_file = load(folder.model, options, notices)
    if folder.artifacts is not None:
        context = SimpleNamespace(artifacts=folder.artifacts, model_config=folder.config)
        return LoadedModel(title_of(path), _pyfunc(loaded, context, path), sample, notices, folder.dtypes)
    return LoadedModel(title_of(path), loaded, sample, notices, folder.dtypes, saved_file)


def _pyfunc(model: Any, context: SimpleNamespace, path: Path) -> object:
    """A `PythonModel` as a function of its input."""
    try:
        model.load_context(context)
        takes_context = "context" in inspect.signature(model.predict).parameters
    except Exception as error:
        raise OnnxHubError(f"the code of {path} failed to load with {type(error).__name__}: {error}") from error
    return functools.partial(model.predict, context) if takes_context else model.predict
