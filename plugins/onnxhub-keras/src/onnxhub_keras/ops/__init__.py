"""The functions of `keras.ops`, on the builder's values. Importing this package fills `table.OPERATIONS`."""

from onnxhub_keras.ops import (  # noqa: F401
    activations,
    arithmetic,
    control,
    creation,
    indexing,
    neural,
    products,
    random,
    reductions,
    shaping,
    spatial,
    tensorflow_layers,
)
