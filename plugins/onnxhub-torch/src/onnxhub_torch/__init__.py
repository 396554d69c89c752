"""Converts PyTorch modules and skorch nets. Use it through `onnxhub.convert`."""

__all__: list[str] = []
