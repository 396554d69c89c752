"""The entry point. It is light: the readers and converters are imported when a Keras model turns up."""

import functools
import re
import zipfile
from dataclasses import replace
from pathlib import Path

from onnxhub.plugins import Option, Options, Registry, read_description

registry = Registry(
    "keras",
    api=1,
    lazy=dict.fromkeys(("keras", "tf_keras", "onnxhub_keras"), "onnxhub_keras.front_end"),
    lazy_rules=dict.fromkeys(("keras", "tf_keras", "keras_preprocessing"), "onnxhub_keras.preprocessing_rules"),
    options=[
        Option("keras", "A Keras model: .keras, .h5, or model.json with --weights.", "path", source=True),
        Option("weights", "The weights for a Keras model.json, as an HDF5 file or the JSON map of its shards.", "path"),
    ],
)

_SUFFIXES = (".keras", ".h5", ".hdf5")


def _tfjs_file(path: Path) -> Path | None:
    """The JSON of a TF.js layers model, which may be given by its folder."""
    file = path / "model.json" if path.is_dir() else path
    if file.suffix != ".json" or not file.is_file():
        return None
    content = read_description(file)
    is_layers_model = b'"modelTopology"' in content and b'"class_name"' in content
    return file if is_layers_model and not re.search(rb'"node"\s*:\s*\[', content) else None


def _is_keras(path: Path) -> bool:
    if path.is_dir():
        return (path / "config.json").is_file() and (path / "model.weights.h5").is_file()
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(4096)
    if path.name.endswith(".weights.json") and b'"weight_map"' in head:
        return True
    if head.startswith(b"\x89HDF") or re.match(rb'\s*\{.*"class_name":\s*"', head, re.DOTALL):
        return True
    if zipfile.is_zipfile(path) and b"metadata.json" in head[:64]:
        return True
    # Anything else with such a name is a damaged file of ours, unless it is a pickle.
    return path.suffix.lower() in _SUFFIXES and not head.startswith(b"\x80")


@registry.loader
def load(path: Path, options: Options) -> object | None:
    tfjs_file = _tfjs_file(path)
    if not (tfjs_file or options.plugin.get("keras") or _is_keras(path)):
        return None
    from onnxhub_keras.loading import load_for_a_chain
    from onnxhub_keras.sources.files import open_model

    weights = options.plugin.get("weights")
    saved = open_model(tfjs_file or path, None if weights is None else Path(weights))
    return replace(saved, in_keras=functools.cache(lambda: load_for_a_chain(saved, options)))
