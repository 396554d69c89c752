"""Turns a trained model into one ONNX file that gives the same answers."""

import importlib
from typing import TYPE_CHECKING, Any

from onnxhub.errors import MismatchError, OnnxHubError, UnsupportedError, UsageError

if TYPE_CHECKING:
    from onnxhub.api import Conversion, convert
    from onnxhub.report import Report
    from onnxhub.scoring import run

__all__ = ["Conversion", "MismatchError", "OnnxHubError", "Report", "UnsupportedError", "UsageError", "convert", "run"]

# Imported on first use, so that the command line starts without onnx.
_HOMES = {"Conversion": "api", "convert": "api", "Report": "report", "run": "scoring"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"onnxhub.{_HOMES[name]}"), name)
