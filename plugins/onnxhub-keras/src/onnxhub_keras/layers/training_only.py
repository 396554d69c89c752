"""Layers that do nothing at inference."""

from typing import Any

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_keras.layers.images import fit_by_cropping
from onnxhub_keras.layers.table import converts
from onnxhub_keras.network import Layer
from onnxhub_keras.ops.spatial import on_image_batches, resize
from onnxhub_keras.releases import random_crop_rule

_RANDOM = """
    Brightness ColorDegeneration ColorJitter Contrast ElasticTransform Erasing Flip GaussianBlur Grayscale Height Hue
    Invert Perspective Posterization Rotation Saturation Sharpness Shear Translation Width Zoom
"""
_AUGMENTATIONS = ("AugMix", "CutMix", "Equalization", "MaxNumBoundingBoxes", "MixUp", "Mosaic", "RandAugment")


@converts("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", "SpatialDropout#D", masks="keep", ignores=None)
@converts("Identity", "ActivityRegularization", "StochasticDepth", masks="keep", ignores=None)
def unchanged(op: Builder, x: Any) -> Any:
    return x


@converts(
    *_AUGMENTATIONS,
    "Solarization",
    *(f"Random{name}" for name in _RANDOM.split()),
    ignores=None,
    augments=True,
)
def augmentation(op: Builder, x: Any) -> Any:
    return x


@converts("RandomCrop", augments=True)
def random_crop(
    op: Builder, x: Value, *, layer: Layer, height: int, width: int, data_format: str | None = None
) -> Value:
    """Up to Keras 3.7 it brings the image to its size at inference too."""
    rule = random_crop_rule(layer.version)
    if rule == "nothing":
        return x
    fit = fit_by_cropping if rule == "resize" else _crop_from_corner
    return on_image_batches(op, x.astype(layer.dtype), data_format, lambda images: fit(op, images, height, width))


def _crop_from_corner(op: Builder, images: Value, height: int, width: int) -> Value:
    """Keras 3.6 and 3.7 start at the corner of the central box that has the wanted aspect ratio."""
    given_height, given_width = images.dims[1:3]
    if not isinstance(given_height, int) or not isinstance(given_width, int):
        raise UnsupportedError("in Keras 3.6 and 3.7 it needs images of a fixed size: give one with --inputs")
    box_height = max(min(given_height, given_width * height // width), 1)
    box_width = max(min(given_width, given_height * width // height), 1)
    top, left = (given_height - box_height) // 2, (given_width - box_width) // 2
    cropped = images[:, top : top + height, left : left + width]
    if top + height <= given_height and left + width <= given_width:
        return cropped
    return resize(op, cropped, (height, width)).astype(images.dtype)
