"""Where releases of Keras compute different things. A file follows the release that saved it."""

import inspect
from typing import Any

from onnxhub_keras.masks import MaskRules
from onnxhub_keras.network import Layer

Version = tuple[int, ...]

RENAMED_CLASSES = {"GroupQueryAttention": "GroupedQueryAttention"}
"""The names that Keras wrote up to 3.15, and today's."""

_KERAS_2_ACTIVATIONS = {
    **dict.fromkeys(("elu", "exponential", "hard_sigmoid", "linear", "relu", "selu", "sigmoid", "tanh"), (2,)),
    **dict.fromkeys(("softmax", "softmax_v2", "softplus", "softsign", "leaky_relu", "log_softmax", "relu6"), (2,)),
    "swish": (2, 3),
    "gelu": (2, 4),
    "silu": (2, 4),
    "mish": (2, 12),
}


def had_activation(name: str, version: Version) -> bool:
    """Whether the release had this activation built in. If not, the name stands for a function of the user's own."""
    if version >= (3,) or version == (2,):  # A bare 2 stands for a file that does not state its release.
        return True
    return name in _KERAS_2_ACTIVATIONS and version >= _KERAS_2_ACTIVATIONS[name]


def has_former_sparsemax(version: Version) -> bool:
    """Up to 3.15, its threshold came from the cumulative sums of the largest inputs, not from those inputs."""
    return version < (3, 16)


def random_crop_rule(version: Version) -> str:
    """What RandomCrop does at inference."""
    if version < (3, 6):
        return "resize"
    if version < (3, 8):
        return "crop"
    return "nothing"


def differences(model: Layer, installed: Version) -> list[str]:
    """The parts of a saved model to which the installed release gives another meaning."""
    layers, saved = list(model.walk()), model.version
    has_masks = any(layer.config.get("mask_zero") or layer.kind == "Masking" for layer in layers)
    has_random_crop = any(layer.kind == "RandomCrop" for layer in layers)
    found = []
    if has_masks and MaskRules.of(installed) != MaskRules.of(saved):
        found.append("masks")
    if has_random_crop and random_crop_rule(installed) != random_crop_rule(saved):
        found.append("RandomCrop")
    if any(map(_uses_sparsemax, layers)) and has_former_sparsemax(installed) != has_former_sparsemax(saved):
        found.append("sparsemax")
    return found


def _uses_sparsemax(layer: Layer) -> bool:
    activations = [layer.config.get("activation"), layer.config.get("recurrent_activation")]
    return layer.kind == "ops.sparsemax" or "sparsemax" in str(activations)


def drop_saved_training_defaults(model: Any, saved: Version) -> None:
    """Has a loaded model's augmentation layers rest at inference, as they did in the release that saved it.

    Up to 3.15, Keras saved their default `training=True` with each call, and overrode it. Later releases obey it.
    """
    if not (3,) <= saved < (3, 16) or not hasattr(model, "_flatten_layers"):
        return
    for layer in model._flatten_layers():
        parameter = inspect.signature(layer.call).parameters.get("training")
        if parameter is not None and parameter.default is True:
            for node in layer._inbound_nodes:
                node.arguments.kwargs.pop("training", None)
