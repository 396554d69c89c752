"""Lowering rules by family of ops. Importing a module adds its rules to the table."""

from onnxhub.opsets.rules import (  # noqa: F401
    activations,
    arithmetic,
    control,
    gathering,
    logic,
    lookups,
    networks,
    opset1,
    padding,
    quantisation,
    reductions,
    resizing,
    scattering,
    shapes,
    signals,
    strings,
    trees,
)
