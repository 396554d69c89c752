"""scikit-learn for onnxhub. Light to import: scikit-learn itself is imported when one of its models turns up."""

from onnxhub_sklearn.plugin import registry

__all__ = ["registry"]
