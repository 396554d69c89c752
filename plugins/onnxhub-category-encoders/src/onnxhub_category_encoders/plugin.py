"""The entry point. Every onnxhub command imports it, so it imports no framework."""

from onnxhub.plugins import Registry

registry = Registry("category-encoders", api=1, lazy={"category_encoders": "onnxhub_category_encoders.converters"})
registry.admit({"category_encoders.glmm": "GLMMEncoder"})
