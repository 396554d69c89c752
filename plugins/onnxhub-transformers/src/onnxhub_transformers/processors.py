"""transformers' image processors, as plain code on one of Pillow's images, for onnxhub-media's rules to trace."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from transformers.image_processing_backends import PilBackend

from onnxhub import UnsupportedError

_STEPS = ("_preprocess", "process_image", "resize", "center_crop", "rescale", "normalize")
_LIKE_THE_BASE = ("BeitImageProcessorPil", "MobileNetV2ImageProcessorPil", "SegformerImageProcessorPil")
"""They redefine `_preprocess` only for their label maps."""
_CONVNEXT = "ConvNextImageProcessorPil"
_CONVNEXT_CROPS_BELOW = 384


@dataclass(frozen=True)
class Processing:
    """A size is `(width, height)`."""

    size: tuple[int, int] | None
    shortest_edge: int | None
    resample: int
    crops: tuple[tuple[int, int], ...]
    scale: float
    mean: Any
    deviation: Any


def read_processor(processor: Any) -> Processing:
    """Refuses a processor that does more than resize, crop, rescale and normalise."""
    name = type(processor).__name__
    if not isinstance(processor, PilBackend):
        raise UnsupportedError(f"{name} does not resize with Pillow: load it with backend='pil'")
    own = [step for step in _STEPS if getattr(type(processor), step) is not getattr(PilBackend, step)]
    if own and name not in (*_LIKE_THE_BASE, _CONVNEXT):
        raise UnsupportedError(f"{name} has its own {own[0]}: do its work in a function, and convert that")
    if getattr(processor, "do_pad", None):
        raise UnsupportedError(f"do_pad of {name} cannot be converted")

    size, shortest_edge, crops = None, None, []
    stated = {key: value for key, value in dict(processor.size or {}).items() if value} if processor.do_resize else {}
    if stated.keys() == {"height", "width"}:
        size = stated["width"], stated["height"]
    elif stated.keys() == {"shortest_edge"}:
        shortest_edge = stated["shortest_edge"]
    elif stated:
        raise UnsupportedError(f"a size of {' and '.join(stated)} in {name} cannot be converted")
    if name == _CONVNEXT and shortest_edge:
        square = (shortest_edge, shortest_edge)
        if shortest_edge < _CONVNEXT_CROPS_BELOW:
            shortest_edge, crops = int(shortest_edge / processor.crop_pct), [square]
        else:
            size, shortest_edge = square, None
    if processor.do_center_crop:
        crops.append((processor.crop_size["width"], processor.crop_size["height"]))
    return Processing(
        size,
        shortest_edge,
        int(Image.Resampling.BILINEAR if processor.resample is None else processor.resample),
        tuple(crops),
        processor.rescale_factor if processor.do_rescale else 1.0,
        np.array(processor.image_mean if processor.do_normalize else 0, np.float32),
        np.array(processor.image_std if processor.do_normalize else 1, np.float32),
    )


def pixel_values(image: Any, processing: Processing) -> Any:
    """float32 `[3, H, W]`."""
    if processing.size:
        image = image.resize(processing.size, processing.resample)
    elif processing.shortest_edge:
        short = min(image.size)
        size = int(processing.shortest_edge * image.width / short), int(processing.shortest_edge * image.height / short)
        image = image.resize(size, processing.resample)
    for width, height in processing.crops:
        left, top = (image.width - width) // 2, (image.height - height) // 2
        image = _cropped(image, left, top, width, height)
    scaled = (np.asarray(image).astype(np.float64) * processing.scale).astype(np.float32)
    return ((scaled - processing.mean) / processing.deviation).transpose(2, 0, 1)


def _cropped(image: Any, left: Any, top: Any, width: int, height: int) -> Any:
    """The reshape states the size, which the edges of a box do not show."""
    pixels = np.asarray(image.crop((left, top, left + width, top + height)))
    return Image.fromarray(pixels.reshape(height, width, 3))
