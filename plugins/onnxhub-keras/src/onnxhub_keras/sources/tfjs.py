"""TF.js layers models: Keras's JSON, with weights that are named after their layers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from onnxhub import OnnxHubError
from onnxhub.plugins import read_description, read_json
from onnxhub_keras.network import Array, Layer
from onnxhub_keras.sources.weights import weight_slots

# TF.js writes its own version in the place of Keras's. It follows Keras 2, and has swish, gelu and mish built in.
_KERAS_OF_TFJS = "2.12"


def topology_of(path: Path, document: Any) -> tuple[Any, str]:
    """The model's config, and the release of Keras whose rules it follows."""
    topology = document["modelTopology"]
    config = topology.get("model_config", topology)
    if "class_name" not in config:
        raise OnnxHubError(f"{path.name} is a TF.js graph model, which onnxhub-tf converts: give it with --tfjs")
    version = str(topology.get("keras_version", ""))
    return config, version if re.match(r"\d", version) else _KERAS_OF_TFJS


def labels_beside(path: Path) -> list[str]:
    """Teachable Machine writes the classes' names into `metadata.json`, for sounds under another key."""
    try:
        metadata = read_json(read_description(path.with_name("metadata.json")), "metadata.json")
    except (OSError, ValueError):
        return []
    match metadata:
        case {"labels": list(names)} | {"wordLabels": list(names)}:
            return [str(name) for name in names]
    return []


def assign_named(model: Layer, weights: dict[str, Array]) -> None:
    """A weight is the first layer's that its path names."""
    owners = {layer.name: layer for layer in _outermost_layers(model)}
    paths: dict[str, list[str]] = {name: [] for name in owners}
    for path in weights:
        owner = next((name for name in _runs_of(path) if name in owners), None)
        if owner is None:
            raise OnnxHubError(f"the weight {path} belongs to no layer of the model: check that they belong together")
        paths[owner].append(path)
    for name, layer in owners.items():
        slots = [slot for slot in weight_slots(layer) if not slot[1].startswith("_")]
        if len(slots) != len(paths[name]):
            raise OnnxHubError(
                f"layer {name} has {len(slots)} weights, and the manifest lists {len(paths[name])} for it:"
                " check that they belong together"
            )
        for (inner, slot), path in zip(slots, _in_order(paths[name], [slot for _, slot in slots]), strict=True):
            inner.weights[slot] = weights[path]


def _in_order(paths: list[str], slots: list[str]) -> list[str]:
    """TF.js finds a weight by its name, wherever the manifest lists it. Names that fit no slot go by their order."""
    waiting: dict[str, list[str]] = defaultdict(list)
    for path in sorted(paths, key=_place_of_cell):
        waiting[re.sub(r"^depthwise_|(_\d+)?(:0)?$", "", path.rpartition("/")[2])].append(path)
    wanted = [slot.removeprefix("depthwise_") for slot in slots]
    if Counter(wanted) != {name: len(found) for name, found in waiting.items()}:
        return paths
    return [waiting[name].pop(0) for name in wanted]


def _place_of_cell(path: str) -> tuple[bool, int]:
    stacked = re.search(r"/RNNCell_(\d+)/", path)
    return "/backward_" in path, int(stacked[1]) if stacked else 0


def _runs_of(path: str) -> Iterator[str]:
    """What may be a layer's name, which may itself hold slashes: the earliest first, and of those the longest."""
    parts = path.split("/")[:-1]
    for start in range(len(parts)):
        for end in range(len(parts), start, -1):
            yield "/".join(parts[start:end])


def _outermost_layers(model: Layer) -> list[Layer]:
    """The layers of a model, and of the models inside it."""
    layers = []
    for part in model.parts.values():
        layers += _outermost_layers(part) if part.network else [part]
    names = [layer.name for layer in layers if weight_slots(layer)]
    if len(set(names)) < len(names):
        raise OnnxHubError("two layers have one name, so their weights cannot be told apart: rename one")
    return layers
