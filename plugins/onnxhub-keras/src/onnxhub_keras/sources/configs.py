"""Reads a model's JSON, in the dialects of Keras 2.0 to 3, into layers that have no weights yet."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub import OnnxHubError
from onnxhub_keras.network import Call, Layer, Network, Ref, chain, find, map_leaves, snake_case
from onnxhub_keras.releases import RENAMED_CLASSES
from onnxhub_keras.sources.weight_names import ATTENTION, CELL_OF, operation_kind, projections

Json = Any
TF_OPERATIONS = ("TFOpLambda", "SlicingOpLambda", "InstanceMethod", "InstanceProperty")
KERAS_MODULE = re.compile(r"(keras|tf_keras|tensorflow\.(python\.)?keras)(\.|$)")
_LAYERS_WITHOUT_TRAINABLE = ("InputLayer", "Discretization", "HashedCrossing", "Pipeline")


@dataclass(frozen=True)
class _Link:
    """A tensor as a config names it: the layer, which of its calls, and which of that call's results."""

    layer: str
    call: int
    index: int


def read_layer(entry: Json, version: tuple[int, ...]) -> Layer:
    """One `{"class_name": ..., "config": ...}` entry, with all that is inside it."""
    kind, config = entry["class_name"], entry["config"]
    if isinstance(config, list):  # A Sequential from before Keras 2.2.
        config = {"name": "sequential", "layers": config}
    name = str(entry.get("name") or config.get("name") or snake_case(kind))
    module = entry.get("module") or ""
    # A class of the training script has a name to be found by, and no module.
    if not KERAS_MODULE.match(module) and (module or entry.get("registered_name")):
        return Layer(f"{module or '__main__'}.{kind}", name, config, version)
    kind = RENAMED_CLASSES.get(kind, kind)
    if kind in ("Functional", "Model", "Sequential", "Pipeline") and "layers" in config:
        return _read_model(entry, name, config, version)
    if kind in TF_OPERATIONS:
        return Layer(tf_operation_kind(config), name, {}, version)
    config = decode(config)
    if version >= (3,) and _is_operation(kind, module, config):
        return Layer(operation_kind(kind, snake_case(kind)), name, config, version)
    return _with_parts(Layer(kind, name, config, version, may_be_custom=not module))


def tf_operation_kind(config: Json) -> str:
    function = config.get("function") or config["attr_name"]
    if function == "compat.v1.where":  # It is not its namesake of TensorFlow 2.
        return f"tf.{function}"
    return f"tf.{function.removeprefix('compat.v1.').removeprefix('math.')}"


def _is_operation(kind: str, module: str, config: Json) -> bool:
    if module:
        return bool(re.search(r"\.(ops|activations\.activations)(\.|$)", module))
    return "trainable" not in config and kind not in _LAYERS_WITHOUT_TRAINABLE


def _read_parts(layer: Layer) -> dict[str, Layer]:
    config, version = layer.config, layer.version
    parts = {}
    if layer.kind in CELL_OF:
        return {"cell": _with_parts(Layer(CELL_OF[layer.kind], layer.name, config, version))}
    if layer.kind in ATTENTION:
        return projections(layer)
    if layer.kind == "Bidirectional":
        forward = config["layer"]
        turned = {**forward["config"], "go_backwards": not forward["config"].get("go_backwards")}
        backward = config.get("backward_layer") or {**forward, "config": turned}
        return {"forward_layer": read_layer(forward, version), "backward_layer": read_layer(backward, version)}
    if layer.kind == "StackedRNNCells":
        return {f"cells/{place}": read_layer(cell, version) for place, cell in enumerate(config["cells"])}
    for key in ("layer", "cell", "activation", "recurrent_activation"):
        inner = config.get(key)
        if isinstance(inner, dict) and inner.get("class_name") not in ("function", "__lambda__"):
            parts[key] = read_layer(inner, version)
    return parts


def _with_parts(layer: Layer) -> Layer:
    layer.parts = _read_parts(layer)
    return layer


def decode(value: Json) -> Any:
    """Turns the wrappers of tuples, slices, arrays and tensors back into what they stand for."""
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    inner = value.get("config")
    match value.get("class_name"):
        case "__tuple__":
            return tuple(decode(value["items"] if inner is None else inner["value"]))
        case "TensorShape":
            return tuple(value["items"])
        case "__slice__":
            return slice(*decode([value["config"][key] for key in ("start", "stop", "step")]))
        case "__ellipsis__":
            return ...
        case "__numpy__" | "__tensor__":
            dtype = value["config"]["dtype"]
            return np.array(decode(value["config"]["value"]), object if dtype.startswith(("str", "bytes")) else dtype)
        case "__bytes__":
            return value["config"]["value"]
        case "__keras_tensor__":
            return _Link(*value["config"]["keras_history"])
        case str():  # A layer or other object, which is read when it is needed.
            return value
    return {key: decode(item) for key, item in value.items()}


def _read_model(entry: Json, name: str, config: Json, version: tuple[int, ...]) -> Layer:
    layers = [read_layer(inner, version) for inner in config["layers"]]
    own = {"class": entry["class_name"], "trainable": config.get("trainable", True)}
    model = Layer("Model", name, own, version, parts={f"layers/{place}": inner for place, inner in enumerate(layers)})
    if "input_layers" in config:
        model.network = _wire(config, layers)
    elif layers and layers[0].kind == "InputLayer":
        model.network = chain(layers[0], layers[1:])
    else:
        first = _entrance(layers[0]).config if layers else {}
        built = config.get("build_input_shape") or (entry.get("build_config") or {}).get("input_shape")
        shape = first.get("batch_input_shape") or first.get("batch_shape") or decode(built)
        dtype = first["dtype"] if isinstance(first.get("dtype"), str) else "float32"
        entrance = f"{layers[0].name}_input" if layers else "input"
        model.network = chain(Layer("InputLayer", entrance, {"batch_shape": shape, "dtype": dtype}, version), layers)
    return model


def _entrance(layer: Layer) -> Layer:
    """A model that comes first in another may be the one that states the input's shape."""
    while layer.network is not None and layer.parts:
        layer = next(iter(layer.parts.values()))
    return layer


def _is_link(value: Json) -> bool:
    return isinstance(value, list | tuple) and len(value) in (3, 4) and type(value[0]) is str and type(value[1]) is int


def _links(value: Json) -> Any:
    """Finds the `[layer, call, index]` lists in a nested value."""
    if _is_link(value):
        return value[2] if value[0] == "_CONSTANT_VALUE" else _Link(*value[:3])
    if isinstance(value, dict):
        return {key: _links(item) for key, item in value.items()}
    return type(value)(_links(item) for item in value) if isinstance(value, list | tuple) else value


def _arguments(node: Json, layer: Layer) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if isinstance(node, dict) and set(node) == {"args", "kwargs"}:
        return tuple(decode(node["args"])), decode(node["kwargs"])
    # Keras 2 lists the tensors of the first argument, and repeats the other arguments beside each.
    first = node = decode(node)
    while not _is_link(first):
        first = next(iter(first.values() if isinstance(first, dict) else first))
    given = _links(node)
    if isinstance(given, list) and len(given) == 1 and not layer.kind.startswith("tf."):
        given = given[0]
    return (given,), _links(first[3]) if len(first) > 3 else {}


def _wire(config: Json, layers: list[Layer]) -> Network:
    """Orders the calls of a functional model, so that each comes after those that it reads."""
    calls: dict[tuple[str, int], Call] = {}
    for entry, layer in zip(config["layers"], layers, strict=True):
        if layer.kind == "InputLayer":
            calls[layer.name, 0] = Call(layer)
        for number, node in enumerate(entry["inbound_nodes"]):
            calls[layer.name, number] = Call(layer, *_arguments(node, layer))
    inputs, outputs = (_links(decode(config[key])) for key in ("input_layers", "output_layers"))

    # Keras counts the calls of a nested model from 1: everywhere in Keras 2, and among the outputs in Keras 3.
    inner = [link for call in calls.values() for link in find(_Link, [call.args, call.kwargs])]
    first: dict[str, int] = {}
    for link in inner + find(_Link, outputs):
        first[link.layer] = min(link.call, first.get(link.layer, 1))
    models = {layer.name: layer for layer in layers if layer.network}

    def key(link: _Link, is_output: bool = False) -> tuple[str, int]:
        model = models.get(link.layer)
        skipped = model and (
            first[link.layer] if model.legacy else is_output and model.config["class"] in ("Functional", "Model")
        )
        found = link.layer, link.call - int(skipped or 0)
        if found not in calls:
            raise OnnxHubError(f"the model refers to call {link.call} of a layer {link.layer}, which it does not have")
        return found

    needs = {name: {key(link) for link in find(_Link, [call.args, call.kwargs])} for name, call in calls.items()}
    places = {name: place for place, name in enumerate(_in_order(needs))}

    def refer(tree: Any, is_output: bool = False) -> Any:
        return map_leaves(lambda x: Ref(places[key(x, is_output)], x.index) if isinstance(x, _Link) else x, tree)

    ordered = [Call(calls[name].layer, refer(calls[name].args), refer(calls[name].kwargs)) for name in places]
    return Network(ordered, refer(inputs), refer(outputs, is_output=True))


def _in_order(needs: dict[tuple[str, int], set[tuple[str, int]]]) -> Iterator[tuple[str, int]]:
    """A topological order that keeps as near to the config's as it can, since that is the order Keras runs in."""
    rank = {name: place for place, name in enumerate(needs)}
    readers = defaultdict(list)
    for name, needed in needs.items():
        for other in needed:
            readers[other].append(name)
    waiting = {name: len(needed) for name, needed in needs.items()}
    ready = [(rank[name], name) for name, count in waiting.items() if not count]
    while ready:
        _, name = heapq.heappop(ready)
        yield name
        for reader in readers[name]:
            waiting[reader] -= 1
            if not waiting[reader]:
                heapq.heappush(ready, (rank[reader], reader))
    if any(waiting.values()):
        raise OnnxHubError("the model's layers feed each other in a circle")
