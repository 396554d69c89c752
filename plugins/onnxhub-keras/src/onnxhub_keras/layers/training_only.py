"""Layers that do nothing at inference."""

from typing import Any

from onnxhub.ir import Builder, Value
from onnxhub_keras.layers.images import fit_by_cropping
from onnxhub_keras.layers.table import converts
from onnxhub_keras.network import Layer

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


@converts("RandomCrop", augments=True, ignores="data_format")
def random_crop(op: Builder, x: Value, *, layer: Layer, height: int, width: int) -> Value:
    """Keras 2 fits the image to the size at inference. Keras 3 leaves it as it is."""
    return fit_by_cropping(op, x.astype(layer.dtype), height, width) if layer.legacy else x
