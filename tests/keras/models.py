"""Builds small models with random weights, and holds their conversions to Keras's answers."""

import keras
import numpy as np

from onnxhub.testing import assert_same_answers


def randomised(model):
    """Fresh weights hide mistakes: biases are zero, and scales are one."""
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        if getattr(weight, "name", "real_").startswith(("real_", "imag_")):  # A vocabulary, or a Fourier basis.
            continue
        weight.assign(rng.normal(size=weight.shape) * 0.4)
    for weight in model.non_trainable_weights:
        if "moving_" in getattr(weight, "name", ""):
            weight.assign(rng.uniform(0.5, 2, size=weight.shape))
    return model


def functional(body, arrays, library=keras, free=()):
    """`free` lists the axes beside the batch that have no fixed size."""
    inputs = [
        library.Input(
            [None if axis in free else size for axis, size in enumerate(x.shape)][1:],
            dtype="string" if x.dtype == object else x.dtype.name,
            name=f"in{place}",
        )
        for place, x in enumerate(arrays)
    ]
    return randomised(library.Model(inputs if len(inputs) > 1 else inputs[0], body(library.layers, *inputs)))


def side_by_side(bodies):
    return lambda layers, *inputs: keras.tree.flatten([body(layers, *inputs) for body in bodies])


def check_saved(model, path, arrays=None, **options):
    model.save(path)
    return assert_same_answers(path, arrays, **options)


def op_types(result):
    return [node.op_type for node in result.model.graph.node]
