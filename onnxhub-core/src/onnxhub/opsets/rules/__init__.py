"""Lowering rules by family. Importing a module fills the table."""

from onnxhub.opsets.rules import (  # noqa: F401
    activations,
    arithmetic,
    channels,
    control,
    first_form,
    gathering,
    logic,
    lookups,
    networks,
    openvino,
    reductions,
    resizing,
    scattering,
    shapes,
    signals,
    strings,
    trees,
)
