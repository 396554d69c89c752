"""Keras's helpers for loading an image. Each application's `preprocess_input` is NumPy code, and needs no rule."""

import sys
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub_media.plugin import registry

_UTILS = ("keras.src.utils.image_utils", "tf_keras.src.utils.image_utils")
_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
"""In the order of Pillow's numbers for them."""


@registry.rule(*(f"{module}.load_img" for module in _UTILS))
def load_image(
    path: Any,
    *,
    color_mode: str = "rgb",
    target_size: Any = None,
    interpolation: str = "nearest",
    keep_aspect_ratio: bool = False,
) -> Any:
    if color_mode not in ("rgb", "grayscale"):
        raise UnsupportedError("load_img can be traced with the color_mode rgb or grayscale")
    image = sys.modules["PIL.Image"].open(path).convert("RGB" if color_mode == "rgb" else "L")
    if target_size is None:
        return image
    (height, width), box = target_size[:2], None
    if keep_aspect_ratio:
        rows = min(image.height, image.width * height // width)
        columns = min(image.width, image.height * width // height)
        top, left = (image.height - rows) // 2, (image.width - columns) // 2
        box = (left, top, left + columns, top + rows)
    return image.resize((width, height), _FILTERS.index(interpolation), box)


@registry.rule(*(f"{module}.img_to_array" for module in _UTILS))
def as_array(img: Any, data_format: str | None = None, dtype: Any = None) -> Any:
    array = np.array(img, dtype or np.float32)
    array = array[..., None] if array.ndim == 2 else array
    return np.transpose(array, (2, 0, 1)) if data_format == "channels_first" else array
