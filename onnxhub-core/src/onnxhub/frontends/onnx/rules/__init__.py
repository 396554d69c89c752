"""The rules by family. Importing a module adds its rules to the table."""

from onnxhub.frontends.onnx.rules import (  # noqa: F401
    control,
    features,
    fused,
    linear,
    newer,
    older,
    plain,
    quantised,
    support_vectors,
    transformers,
    trees,
)
