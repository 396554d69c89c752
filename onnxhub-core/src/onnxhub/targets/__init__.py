"""Targets: what a runtime accepts, as data."""

from onnxhub.targets.profiles import Target

__all__ = ["Target"]
