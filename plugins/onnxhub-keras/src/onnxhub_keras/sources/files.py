"""Opens the files that Keras saves: `.keras` (zipped or as a folder), `.h5`, and `model.json` with its weights."""

import contextlib
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from onnxhub import OnnxHubError
from onnxhub.plugins import check_archive, read_description, read_json, read_weight_shards
from onnxhub_keras.network import Array, Layer, parse_version
from onnxhub_keras.sources import hdf5, tfjs
from onnxhub_keras.sources.configs import read_layer
from onnxhub_keras.sources.hdf5 import Hdf5
from onnxhub_keras.sources.weights import assign_lists, assign_tree, is_tree

_WEIGHTS = "model.weights.h5"
_MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, StopIteration, OverflowError, RecursionError)
_BROKEN_ZIP = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, NotImplementedError)


@dataclass(frozen=True)
class SavedModel:
    path: Path
    config: Any
    """The JSON as it is in the file."""
    version: str
    weights: Hdf5 | None
    assets: dict[str, bytes] = field(default_factory=dict)
    weights_path: Path | None = None
    is_json: bool = False
    found_beside: bool = False
    """Whether the user gave the weights, and this JSON was found beside them."""
    tfjs_weights: dict[str, Array] | None = None
    """The weights by name, if it is a TF.js model."""
    in_keras: Callable[[], Any] | None = field(default=None, repr=False, compare=False)
    """Gives the model as Keras loads it, which a chain needs."""

    def predict(self, rows: object) -> Any:
        assert self.in_keras is not None
        return self.in_keras().predict(rows, verbose=0)

    @property
    def input_shape(self) -> Any:
        assert self.in_keras is not None
        return self.in_keras().input_shape

    @property
    def is_version_stated(self) -> bool:
        return self.tfjs_weights is None and (not self.is_json or "keras_version" in self.config)

    def describe(self) -> Layer:
        """The layers, still without weights."""
        with reading(self.path):
            return read_layer(self.config, parse_version(self.version))

    def add_weights(self, model: Layer) -> None:
        with reading(self.weights_path or self.path):
            if self.tfjs_weights is not None and self.weights is None:
                tfjs.assign_named(model, self.tfjs_weights)
            elif self.weights is None or is_tree(self.weights):
                assign_tree(model, self.weights or Hdf5({}, {}), self.assets)
            else:
                assign_lists(model, self.weights)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever a file says can be of the wrong form. This turns the stumble into a message."""
    try:
        yield
    except _MALFORMED as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error) or "a list is empty"
        raise OnnxHubError(f"{path.name} is not a whole Keras model ({cause}): copy or save it again") from error
    except OSError as error:
        raise OnnxHubError(f"{path} cannot be read: {error.strerror or error}") from error


def open_model(path: Path, weights: Path | None = None) -> SavedModel:
    """Goes by what the file holds, not by its name. Separate `weights` replace the file's own."""
    with reading(path):
        head = b"" if path.is_dir() else _head(path)
        if path.is_dir() or head.startswith(b"PK"):
            saved = _from_members(path, _folder_members(path) if path.is_dir() else _zip_members(path))
        elif head.startswith(hdf5.SIGNATURE):
            saved = _from_hdf5(path)
        elif _is_shard_map(path):
            saved = _from_weights(path, _read_weights(path))
        elif head.lstrip().startswith(b"{"):
            saved = _from_json(path, weights)
        else:
            what = "is empty" if not head else "is neither a zip archive, nor HDF5, nor JSON"
            raise OnnxHubError(f"{path.name} {what}, so it is no Keras model: copy or save it again")
        if parse_version(saved.version) < (2,):
            raise OnnxHubError(f"{path.name} is from Keras {saved.version}: load it in Keras 2 and save it again")
    if weights is not None:
        with reading(weights):
            saved = replace(saved, weights=_read_weights(weights), weights_path=weights)
    _refuse_theano_kernels(saved)
    return saved


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64)


def _is_shard_map(path: Path) -> bool:
    return path.name.endswith(".weights.json")


def _read_weights(path: Path) -> Hdf5:
    """What `save_weights` wrote: one HDF5 file, or a JSON map of several."""
    head = _head(path)
    if head.startswith(hdf5.SIGNATURE):
        return hdf5.read_file(path)
    if not head.lstrip().startswith(b"{"):
        raise OnnxHubError(f"{path.name} is not an HDF5 file: pass the file that save_weights wrote")
    groups, arrays = {}, {}
    for name in _shard_names(path):
        if not (shard_path := path.parent / name).is_file():
            raise OnnxHubError(f"{path.name} lists the shard {name}, which is not beside it: copy it too")
        shard = hdf5.read_file(shard_path)
        groups.update(shard.groups)
        arrays.update(shard.arrays)
    return Hdf5(groups, arrays)


def _shard_names(path: Path) -> list[str]:
    names: set[str] = set()
    for entry in read_json(read_description(path), path.name)["weight_map"].values():
        names.update([entry] if isinstance(entry, str) else entry)
    for name in names:
        if Path(name).name != name:
            raise OnnxHubError(f"{path.name} lists the shard {name}, which lies outside its folder")
    return sorted(names)


def _from_weights(path: Path, weights: Hdf5) -> SavedModel:
    """A file of weights alone goes with the JSON of the same name, or else with the folder's `model.json`."""
    stem = path.stem.removesuffix(".weights").removesuffix("_weights")
    for name in (f"{stem}.json", "model.json"):
        neighbour = path.with_name(name)
        if neighbour.is_file() and b'"class_name"' in read_description(neighbour):
            return replace(_from_json(neighbour, path), weights=weights, weights_path=path, found_beside=True)
    raise OnnxHubError(
        f"{path.name} holds weights only, and the layers are missing: convert the model's JSON with"
        f" --weights {path.name}, or save the whole model with model.save()"
    )


def _refuse_theano_kernels(saved: SavedModel) -> None:
    groups = saved.weights.groups.values() if saved.weights else ()
    if any(group.get("backend") == "theano" for group in groups) and '"kernel_size"' in json.dumps(saved.config):
        raise OnnxHubError(
            f"{saved.path.name} was trained on Theano, which flips the kernels of convolutions:"
            " load it in Keras 2.2 on TensorFlow and save it again"
        )


def _is_wanted(name: str) -> bool:
    return name in ("config.json", "metadata.json", _WEIGHTS) or name.endswith("vocabulary.txt")


def _zip_members(path: Path) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if _is_wanted(member.filename)]
            check_archive(path, archive)
            return {member.filename.replace("\\", "/"): archive.read(member) for member in members}
    except _BROKEN_ZIP as error:
        raise OnnxHubError(f"{path.name} is a damaged or cut-off archive ({error}): copy or save it again") from None


def _folder_members(path: Path) -> dict[str, bytes]:
    files = [path / "config.json", path / "metadata.json", path / _WEIGHTS, *path.glob("assets/**/vocabulary.txt")]
    for file in files:
        if not file.resolve().is_relative_to(path.resolve()):
            raise OnnxHubError(f"{file} is a link to a place outside the model's folder: put the file itself there")
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in files if file.is_file()}


def _from_members(path: Path, members: dict[str, bytes]) -> SavedModel:
    for name, role in (("config.json", "the layers"), ("metadata.json", "the version"), (_WEIGHTS, "the weights")):
        if name not in members:
            raise OnnxHubError(f"{path.name} has no {name}, which holds {role}: save it again with model.save()")
    version = read_json(members["metadata.json"], path.name)["keras_version"]
    weights = hdf5.read_member(f"{_WEIGHTS} in {path.name}", members[_WEIGHTS])
    assets = {name.removeprefix("assets/"): data for name, data in members.items() if name.startswith("assets/")}
    return SavedModel(path, read_json(members["config.json"], path.name), version, weights, assets)


def _from_hdf5(path: Path) -> SavedModel:
    file = hdf5.read_file(path)
    root = file.groups[""]
    if "model_config" in root:
        if "model_weights" not in file.groups:
            raise OnnxHubError(f"{path.name} holds the layers and no weights: save it again with model.save()")
        version = root.get("keras_version") or file.groups["model_weights"].get("keras_version") or "1"
        return SavedModel(path, read_json(root["model_config"], path.name), version, file)
    if not is_tree(file) or any("/vars/" in name for name in file.arrays):
        return _from_weights(path, file)
    raise OnnxHubError(f"{path.name} is an HDF5 file with no Keras model in it: save one with model.save()")


def _from_json(path: Path, weights: Path | None) -> SavedModel:
    config = read_json(read_description(path), path.name)
    if "modelTopology" in config:
        shards = read_weight_shards(path, config["weightsManifest"])
        return SavedModel(path, *tfjs.topology_of(path, config), None, is_json=True, tfjs_weights=shards)
    if "class_name" not in config:
        raise OnnxHubError(f"{path.name} is JSON with no Keras model in it: write one with model.to_json()")
    if weights is None:
        raise OnnxHubError(f"{path.name} holds the layers only, and the weights are missing: add --weights FILE.h5")
    # Keras 3 writes no version here. Its files are taken to follow the newest rules.
    version = config.get("keras_version") or ("3.999" if "module" in config else "2")
    return SavedModel(path, config, version, None, is_json=True)
