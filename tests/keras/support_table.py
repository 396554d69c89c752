"""Writes the support table of docs/keras.md: `python -m tests.keras.support_table`."""

import re
from collections import defaultdict
from pathlib import Path

import keras
import tf_keras

from onnxhub_keras.layers.table import LAYERS
from onnxhub_keras.ops.table import OPERATIONS

PAGE = Path(__file__).parents[2] / "docs" / "keras.md"
HEADING = "## Support table\n"
FAMILIES = {
    "activations": "Activations",
    "attention": "Attention",
    "audio": "Spectrograms",
    "categories": "Categories",
    "cells": "Recurrent cells",
    "convolution": "Convolution and pooling",
    "dense": "Dense and embedding",
    "images": "Images",
    "merging": "Merging",
    "normalization": "Normalisation",
    "recurrent": "Recurrent",
    "reshaping": "Reshaping",
    "text": "Vocabularies",
    "preprocessors": "Vocabularies",
    "training_only": "Idle at inference",
}
# These are no layers to convert: base classes, models, and Lambda, which is custom code.
OTHERWISE = {"AbstractRNNCell", "InputLayer", "Lambda", "Layer", "Pipeline", "Wrapper"}


def layers_without_a_converter():
    classes = [
        value for library in (keras, tf_keras) for value in vars(library.layers).values() if isinstance(value, type)
    ]
    return sorted({cls.__name__ for cls in classes if hasattr(cls, "call")} - set(LAYERS) - OTHERWISE)


def listed(names):
    """Conv1D, Conv2D and Conv3D are written Conv1D/2D/3D."""
    ranks = defaultdict(list)
    for name in sorted(names):
        ranks[re.sub(r"\dD", "{}", name)] += re.findall(r"\dD", name)
    return ", ".join(pattern.format("/".join(found)) for pattern, found in ranks.items())


def table():
    families = defaultdict(list)
    for kind, rule in LAYERS.items():
        families[FAMILIES[rule.function.__module__.rpartition(".")[2]]] += [kind] * (kind != "Projection")
    ours = sorted(name for name in OPERATIONS if hasattr(keras.ops, name) or hasattr(keras.ops.image, name))
    rows = [
        *((family, listed(kinds)) for family, kinds in sorted(families.items())),
        ("Refused", listed(layers_without_a_converter())),
        ("`keras.ops`", ", ".join(ours)),
        (
            "`tf.` functions as Keras 2 layers",
            ", ".join(f"`{name[3:]}`" for name in sorted(OPERATIONS) if name[:3] == "tf."),
        ),
    ]
    return "\n".join(["", "| Family | Members |", "|---|---|", *(f"| {title} | {text} |" for title, text in rows), ""])


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text("utf-8").partition(HEADING)[0] + HEADING + table(), "utf-8")
