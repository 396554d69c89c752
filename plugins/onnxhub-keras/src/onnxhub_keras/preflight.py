"""What can be told of a layer's support before it is converted, so that every cause is reported at once."""

from collections.abc import Collection

from onnxhub_keras.dispatch import is_built_in
from onnxhub_keras.layers.activations import activation_name
from onnxhub_keras.layers.table import LAYERS, unknown_options
from onnxhub_keras.network import Layer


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
            keys = {"activation", "recurrent_activation"} & LAYERS[layer.kind].options - set(layer.parts)
            found += [f"the {key} of {layer.name}" for key in sorted(keys) if activation_name(layer, key) is None]
    return found
