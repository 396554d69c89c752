"""Converts Hugging Face models, with their tokenizers and image processors. Use it through `onnxhub.convert`."""

__all__: list[str] = []
