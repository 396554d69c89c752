"""What can be told of a layer's support before it is converted, so that every cause is reported at once."""

from collections.abc import Collection

from onnxhub import UnsupportedError
from onnxhub_keras.dispatch import is_built_in
from onnxhub_keras.layers.activations import activation_name
from onnxhub_keras.layers.table import LAYERS, unknown_options
from onnxhub_keras.layers.text import is_built_in_standard
from onnxhub_keras.network import Layer
from onnxhub_keras.sources.files import SavedModel


def faults(layer: Layer) -> list[str]:
    """The options that have no converter, in a layer and in those inside it."""
    return [
        fault if inner.name == layer.name else f"in {inner.name}: {fault}"
        for inner in layer.walk()
        if inner.kind in LAYERS
        for fault in unknown_options(inner)
    ]


def needs_code(model: Layer, own: Collection[str]) -> list[str]:
    """The parts of a saved model that only their code can explain. `own` are the names that the user's code defines."""
    found = []
    for layer in model.walk():
        if not is_built_in(layer) or layer.kind in own:
            found.append(f"{layer.name} ({layer.kind})")
        elif layer.kind in LAYERS:
            found += [f"the {key} of {layer.name}" for key in _own_activations(layer, own)]
            if layer.kind == "TextVectorization" and not is_built_in_standard(layer.config.get("standardize")):
                found.append(f"the standardize function of {layer.name}")
    return found


def _own_activations(layer: Layer, own: Collection[str] = ()) -> list[str]:
    """The options of a built-in layer that name a function of the user's own."""
    keys = {"activation", "recurrent_activation"} & LAYERS[layer.kind].options - set(layer.parts)
    # Keras 2 saves any function by its bare name, and on loading looks among the user's first.
    return [key for key in sorted(keys) if activation_name(layer, key) is None or _is_named(layer.config.get(key), own)]


def _is_named(activation: object, names: Collection[str]) -> bool:
    return isinstance(activation, str) and activation in names


def check_own_activations(saved: SavedModel, loaded: Layer) -> None:
    """Given no function for a name, Keras takes its own of that name without a word. That is refused."""
    twins = {(layer.name, layer.kind): layer for layer in loaded.walk()}
    for layer in saved.describe().walk():
        twin = twins.get((layer.name, layer.kind))
        if twin is None or layer.kind not in LAYERS:
            continue
        for key in _own_activations(layer):
            name = twin.config.get(key)
            if key not in twin.parts and isinstance(name, str):
                raise UnsupportedError(
                    f"the {key} of {layer.name} is a function of your own named {name}, not the one that Keras has:"
                    " give its code with --import FILE.py"
                )
