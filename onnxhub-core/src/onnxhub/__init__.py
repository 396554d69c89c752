"""Turns a trained model into one ONNX file that gives the same answers."""

from onnxhub.errors import MismatchError, OnnxHubError, UnsupportedError, UsageError

__all__ = ["MismatchError", "OnnxHubError", "UnsupportedError", "UsageError"]
