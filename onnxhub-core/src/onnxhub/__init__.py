"""Turns a trained model into one ONNX file that gives the same answers."""

import importlib
from typing import TYPE_CHECKING, Any

from onnxhub.errors import MismatchError, OnnxHubError, UnsupportedError, UsageError

if TYPE_CHECKING:
    from onnxhub.api.convert import convert
    from onnxhub.api.run import run
    from onnxhub.pipeline.conversion import Conversion
    from onnxhub.report import Report

__all__ = ["Conversion", "MismatchError", "OnnxHubError", "Report", "UnsupportedError", "UsageError", "convert", "run"]

# Imported on first use, so that the command line starts without onnx.
_HOMES = {"Conversion": "pipeline.conversion", "convert": "api.convert", "Report": "report", "run": "api.run"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"onnxhub.{_HOMES[name]}"), name)
