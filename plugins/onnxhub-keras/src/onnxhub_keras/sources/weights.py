"""Hands each layer its weights, from either of the two layouts that Keras has stored them in."""

from collections import Counter
from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

from onnxhub import OnnxHubError
from onnxhub_keras.network import Array, Layer, snake_case
from onnxhub_keras.sources.hdf5 import Hdf5
from onnxhub_keras.sources.weight_names import LOOKUPS, name_weights, weight_names

Slot = tuple[Layer, str]
"""A weight, by its layer and name."""
# What the list of a model's layers has been called.
_LAYER_LISTS = ("layers", "_layer_checkpoint_dependencies", "_operations", "_pipeline_layers", "_layers")


def is_tree(file: Hdf5) -> bool:
    return not any(name.startswith("layer_names") for name in _legacy_root(file)[1])


def assign_tree(model: Layer, file: Hdf5, assets: Mapping[str, bytes]) -> None:
    """The layout of `.keras` and `.weights.h5`: a group for each attribute, and lists numbered by class."""
    groups = {path.rsplit("/", depth)[0] for path in (*file.groups, *file.arrays) for depth in range(4)}
    # A layer that two nested models share is stored at its first place alone.
    stored: dict[tuple[str, str], Layer] = {}

    def visit(layer: Layer, path: str) -> None:
        places = (f"{path}vars/{number}" for number in count())
        name_weights(layer, [file.arrays[place] for place in takewhile(file.arrays.__contains__, places)])
        if layer.kind in LOOKUPS:
            _assign_vocabulary(layer, path, file, assets)
        numbers, totals = Counter[str](), Counter(map(_group_name, layer.parts.values()))
        for key, part in layer.parts.items():
            if part.kind.startswith("ops."):
                continue
            attribute, listed, _ = key.partition("/")
            choices = _LAYER_LISTS if attribute == "layers" else (attribute, f"_{attribute}")
            place = path + next((name for name in choices if path + name in groups), attribute)
            if listed:
                name = _group_name(part)
                place += f"/{name}_{numbers[name]}" if numbers[name] else f"/{name}"
                shared = stored.get((part.kind, part.name))
                # Keras 3 keeps a number for the second place, and Keras 2 gives it to the next layer.
                last = f"{place.rpartition('/')[0]}/{name}_{totals[name] - 1}".removesuffix("_0")
                if shared and _has_state(part) and (last if part.legacy else place) not in groups:
                    part.weights, part.parts, part.network = shared.weights, shared.parts, shared.network
                    numbers[name] += not part.legacy
                    totals[name] -= 1
                    continue
                numbers[name] += 1
                stored[part.kind, part.name] = part
            visit(part, f"{place}/")

    visit(model, "")


def _group_name(layer: Layer) -> str:
    return snake_case(layer.config["class"] if layer.network else layer.kind)


def _has_state(layer: Layer) -> bool:
    return any(any(weight_names(inner)) or inner.kind in LOOKUPS for inner in layer.walk())


def _assign_vocabulary(layer: Layer, path: str, file: Hdf5, assets: Mapping[str, bytes]) -> None:
    for place in (path, f"{path}_lookup_layer/"):
        if (weights := file.arrays.get(f"{place}vars/idf_weights")) is not None:
            layer.config["idf_weights"] = weights
        if (text := assets.get(f"{place}vocabulary.txt")) is not None and not layer.config.get("vocabulary"):
            words = text.decode().replace("\r\n", "\n").rstrip("\n").split("\n")
            layer.config["vocabulary"] = [int(word) for word in words] if layer.kind == "IntegerLookup" else words


def _legacy_root(file: Hdf5) -> tuple[str, dict[str, Any]]:
    return ("model_weights/", file.groups["model_weights"]) if "model_weights" in file.groups else ("", file.groups[""])


def _names(attributes: dict[str, Any], name: str) -> list[str]:
    """A list of names, which Keras cuts into numbered pieces when it is long."""
    pieces = [name] if name in attributes else takewhile(attributes.__contains__, (f"{name}{n}" for n in count()))
    return [item for piece in pieces for item in attributes[piece]]


def assign_lists(model: Layer, file: Hdf5) -> None:
    """The layout of Keras 2: one flat list for each layer of the model. Keras matches them by order, not by name."""
    root, attributes = _legacy_root(file)
    lists: list[tuple[str, list[Array]]] = []
    for name in _names(attributes, "layer_names"):
        # The state of a random generator was once listed among the weights.
        inner = [x for x in _names(file.groups[root + name], "weight_names") if "StateVar" not in x]
        if inner:
            lists.append((name, [file.arrays[f"{root}{name}/{weight}"] for weight in inner]))
    owners = [(layer, slots) for layer in model.parts.values() if (slots := weight_slots(layer))]
    if len(lists) != len(owners):
        raise OnnxHubError(
            f"the model has {len(owners)} layers with weights, and the file has weights for {len(lists)}:"
            " check that they belong together, and if a class of your own has the name of one of Keras's, give its"
            " code with --import FILE.py"
        )
    for (layer, slots), (name, arrays) in zip(owners, lists, strict=True):
        if len(slots) != len(arrays):
            raise OnnxHubError(
                f"layer {layer.name} has {len(slots)} weights, and the file has {len(arrays)} in its place ({name}):"
                f" check that they belong together, and {layer.custom_class_hint}"
            )
        for (owner, slot), array in zip(slots, arrays, strict=True):
            if not slot.startswith("_"):
                owner.weights[slot] = array


def weight_slots(layer: Layer) -> list[Slot]:
    """The weights of a layer and of all inside it, as a file lists them: first the trainable ones, then the rest."""
    found = _owned(layer, True)
    if not layer.legacy and not layer.config.get("trainable", True):
        return [slot for slot, _ in found]  # Keras 3 does not sort those of a frozen model.
    return [slot for slot, is_trained in sorted(found, key=lambda pair: not pair[1])]


def _owned(layer: Layer, inherited: bool) -> list[tuple[Slot, bool]]:
    """Each weight, and whether it is trained. In Keras 2, a frozen layer sorts its own and then counts none as such."""
    trainable = layer.config.get("trainable", inherited)
    trained, fixed = weight_names(layer)
    found = [((layer, name), trainable and name in trained) for name in trained + fixed]
    if not layer.legacy:  # The state of a stateful layer is no weight there.
        found = [pair for pair in found if pair[0][1] not in ("_state", "_carry")]
    found += [pair for part in layer.parts.values() for pair in _owned(part, layer.legacy or trainable)]
    if layer.legacy and not trainable:
        return [(slot, False) for slot, _ in sorted(found, key=lambda pair: not pair[1])]
    return found
