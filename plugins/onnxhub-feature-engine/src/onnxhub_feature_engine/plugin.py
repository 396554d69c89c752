"""The entry point. Every onnxhub command imports it, so it imports no framework."""

from onnxhub.plugins import Registry

registry = Registry("feature-engine", api=1, lazy={"feature_engine": "onnxhub_feature_engine.converters"})
