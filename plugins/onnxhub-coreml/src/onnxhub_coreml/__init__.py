"""The Core ML plugin of onnxhub. It has no API of its own: use `onnxhub.convert`."""

__all__: list[str] = []
