"""Converts Keras 2 and Keras 3 models. Use it through `onnxhub.convert`."""

__all__: list[str] = []
