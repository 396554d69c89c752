"""Arithmetic on the sizes of an image, which are tensors of one item."""

from onnxhub.ir import Value


def known_sizes(*sizes: Value) -> list[int | None]:
    return [None if size.const is None else int(size.const.item()) for size in sizes]


def inverse(x: Value) -> Value:
    """onnxruntime would turn a product with `1 / x` into a division, which rounds in another way."""
    return 2 / (x * 2)
