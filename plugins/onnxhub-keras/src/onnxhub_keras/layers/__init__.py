"""The built-in layers. Importing this package fills `table.LAYERS`."""

from onnxhub_keras.layers import (  # noqa: F401
    activations,
    attention,
    audio,
    categories,
    cells,
    convolution,
    dense,
    images,
    merging,
    normalization,
    preprocessors,
    recurrent,
    reshaping,
    text,
    training_only,
)
