"""OpenCV's functions in traced code."""

import functools
import math
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Value
from onnxhub.trace import decoded, is_data, on_table
from onnxhub_media import opencv_resize
from onnxhub_media.borders import cropped
from onnxhub_media.opencv_levels import counted, otsu_level
from onnxhub_media.plugin import registry

_EPSILON = np.finfo(float).eps
_STEPS = np.maximum(np.arange(256), 1)
_SATURATIONS = np.rint((255 << 12) / _STEPS).astype(np.int32)
_HUES = np.rint((180 << 12) / (6 * _STEPS)).astype(np.int32)
"""OpenCV multiplies by these in place of dividing."""
_SECTORS = ((0, 2, 1, 1, 3, 0), (3, 0, 0, 2, 1, 1), (1, 1, 3, 0, 0, 2))
"""For red, green and blue: which of four levels it has in each sixth of the hues."""
_NORMS: dict[int, Callable[[Any], Any]] = {
    cv2.NORM_L1: lambda x: np.abs(x).sum(),
    cv2.NORM_L2: lambda x: np.sqrt((x * x).sum()),
    cv2.NORM_INF: lambda x: np.abs(x).max(),
    cv2.NORM_MINMAX: lambda x: x.max(),
}


@registry.rule("cv2.imread", "cv2.imdecode")
def read(source: Any, flags: int = cv2.IMREAD_COLOR) -> Any:
    if flags not in (cv2.IMREAD_COLOR, cv2.IMREAD_GRAYSCALE):
        raise UnsupportedError("an image can be read with IMREAD_COLOR or IMREAD_GRAYSCALE")
    return decoded(source, "opencv", mode="BGR" if flags == cv2.IMREAD_COLOR else "L", converts=True)


@registry.rule("cv2.resize")
def resize(src: Any, dsize: Any, *, fx: float = 0, fy: float = 0, interpolation: int = cv2.INTER_LINEAR) -> Any:
    if interpolation not in (cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_AREA):
        raise UnsupportedError("resize can be traced with INTER_NEAREST, INTER_LINEAR, INTER_CUBIC or INTER_AREA")
    if src.dtype not in (np.uint8, np.float32, np.float64):
        raise UnsupportedError(f"resize can be traced on uint8 and floats, and not on {src.dtype}")
    rows, columns = src.shape[:2]
    if dsize is None or (not is_data(dsize) and not any(dsize)):
        width, height = round(columns * fx), round(rows * fy)
    else:
        width, height = dsize
        fx, fy = width / columns, height / rows
    if width < 1 or height < 1:
        raise ValueError("an image is resized to no pixels")
    planes = src[..., None] if src.ndim == 2 else src
    result = on_table(functools.partial(opencv_resize.resized, interpolation), planes[None], width, height, fx, fy)[0]
    return result[..., 0] if result.shape[2] == 1 else result


def _grey(red: Any, green: Any, blue: Any) -> Any:
    if red.dtype != np.uint8:
        return red * 0.299 + green * 0.587 + blue * 0.114
    weighted = red.astype(np.int32) * 9798 + green.astype(np.int32) * 19235 + blue.astype(np.int32) * 3735
    return ((weighted + 16384) // 32768).astype(np.uint8)


def _hsv(*channels: Any) -> Any:
    if channels[0].dtype != np.uint8:
        raise UnsupportedError("HSV can be traced for uint8")
    red, green, blue = (channel.astype(np.int32) for channel in channels)
    value = np.maximum(np.maximum(red, green), blue)
    spread = value - np.minimum(np.minimum(red, green), blue)
    angle = np.where(
        value == red, green - blue, np.where(value == green, blue - red + 2 * spread, red - green + 4 * spread)
    )
    hue = (angle * _HUES[spread] + 2048) // 4096
    saturation = (spread * _SATURATIONS[value] + 2048) // 4096
    return np.stack([hue % 180, saturation, value], axis=-1).astype(np.uint8)


def _rgb_of_hsv(hue: Any, saturation: Any, value: Any) -> Any:
    if hue.dtype != np.uint8:
        raise UnsupportedError("HSV can be traced for uint8")
    sixths = hue.astype(np.float32) * np.float32(6 / 180)
    sector, share = np.floor(sixths).astype(np.int64) % 6, sixths - np.floor(sixths)
    s, v = (channel.astype(np.float32) * np.float32(1 / 255) for channel in (saturation, value))
    levels = [v, v * (1 - s), v * (1 - s * share), v * (1 - s * (1 - share))]
    channels = [np.select([sector == place for place in range(6)], [levels[k] for k in order]) for order in _SECTORS]
    return on_table(_as_bytes, (np.stack(channels, axis=-1) * np.float32(255))[None])[0]


def _as_bytes(levels: Value) -> Value:
    """OpenCV's vector code cuts off, and its code for the last pixels of a row rounds. The installed build is asked."""
    op, width = levels.op, levels.op.size(levels, 2)
    rounds_up = np.tile(np.array([0, 102, 101], np.uint8), (1, 256, 1))
    blues = [cv2.cvtColor(rounds_up[:, :count], cv2.COLOR_HSV2RGB)[0, 0, 2] for count in range(1, 257)]
    step = next((count for count, blue in enumerate(blues, 1) if blue != blues[0]), 1 << 40)
    is_cut = (op.Range(0, width, 1) < width / step * step)[:, None]
    # Builds also differ in whether they fuse a product with a sum.
    op.doubt(abs(levels * 2 - op.Round(levels * 2)) < 1e-4)
    return op.Where(is_cut, op.Floor(levels), op.Round(levels)).astype(np.uint8).refine(levels.shape)


@registry.rule("cv2.cvtColor")
def convert_colours(src: Any, code: int) -> Any:
    if code == cv2.COLOR_GRAY2BGR:
        return np.stack([src if src.ndim == 2 else src[..., 0]] * 3, axis=-1)
    if src.ndim != 3 or src.shape[2] not in (3, 4):
        raise ValueError("an image does not have three channels")
    channels = [src[..., place] for place in range(3)]
    if code in (cv2.COLOR_BGR2RGB, cv2.COLOR_BGRA2BGR):
        return np.stack(channels[:: -1 if code == cv2.COLOR_BGR2RGB else 1], axis=-1)
    if code in (cv2.COLOR_BGR2GRAY, cv2.COLOR_RGB2GRAY):
        return _grey(*channels[:: -1 if code == cv2.COLOR_BGR2GRAY else 1])
    if code in (cv2.COLOR_BGR2HSV, cv2.COLOR_RGB2HSV):
        return _hsv(*channels[:: -1 if code == cv2.COLOR_BGR2HSV else 1])
    if code in (cv2.COLOR_HSV2BGR, cv2.COLOR_HSV2RGB):
        return _rgb_of_hsv(*channels)[..., :: -1 if code == cv2.COLOR_HSV2BGR else 1]
    raise UnsupportedError("cvtColor can be traced between BGR, RGB, HSV and grey")


@registry.rule("cv2.split")
def split(m: Any) -> tuple[Any, ...]:
    return (m.copy(),) if m.ndim == 2 else tuple([m[..., channel].copy() for channel in range(m.shape[2])])


@registry.rule("cv2.merge")
def merge(mv: Any) -> Any:
    return np.stack(list(mv), axis=-1)


@registry.rule("cv2.flip")
def flip(src: Any, flipCode: int) -> Any:
    return src[:: 1 if flipCode > 0 else -1, :: -1 if flipCode else 1].copy()


@registry.rule("cv2.copyMakeBorder")
def with_border(src: Any, top: Any, bottom: Any, left: Any, right: Any, borderType: int, value: Any = 0) -> Any:
    if borderType != cv2.BORDER_CONSTANT:
        raise UnsupportedError("copyMakeBorder can be traced with BORDER_CONSTANT")
    if min(top, bottom, left, right) < 0:
        raise ValueError("a border is less than 0 pixels wide")
    planes = src[..., None] if src.ndim == 2 else src
    pixel = np.zeros((1, 1, planes.shape[2]), src.dtype)
    colour = np.ravel(cv2.copyMakeBorder(pixel, 1, 0, 0, 0, borderType, value=value)[0]).tolist()
    width, height = src.shape[1] + left + right, src.shape[0] + top + bottom
    result = on_table(functools.partial(cropped, colour), planes[None], -left, -top, width, height)[0]
    return result[..., 0] if result.shape[2] == 1 else result


@registry.rule("cv2.bitwise_not")
def inverted(src: Any) -> Any:
    return ~src


@registry.rule("cv2.threshold")
def threshold(src: Any, thresh: float, maxval: float, type: int) -> tuple[float, Any]:
    if type & cv2.THRESH_OTSU and src.dtype == np.uint8 and src.ndim == 2:
        thresh, type = int(on_table(otsu_level, src[None])[0, 0]), type - cv2.THRESH_OTSU
    if src.dtype == np.uint8:
        thresh, maxval = math.floor(thresh), min(max(round(maxval), 0), 255)
    is_above = src.astype(np.int32) > thresh if src.dtype == np.uint8 else src > thresh
    above_and_below = {
        cv2.THRESH_BINARY: (maxval, 0),
        cv2.THRESH_BINARY_INV: (0, maxval),
        cv2.THRESH_TRUNC: (max(thresh, 0) if src.dtype == np.uint8 else thresh, src),
        cv2.THRESH_TOZERO: (src, 0),
        cv2.THRESH_TOZERO_INV: (0, src),
    }
    if type not in above_and_below:
        raise UnsupportedError("threshold can be traced with a fixed level, or with THRESH_OTSU on grey bytes")
    return float(thresh), np.where(is_above, *above_and_below[type]).astype(src.dtype)


@registry.rule("cv2.calcHist")
def histogram(images: Any, channels: Any, mask: Any, histSize: Any, ranges: Any) -> Any:
    if mask is not None or len(images) != 1 or images[0].dtype != np.uint8:
        raise UnsupportedError("calcHist can be traced on one image of uint8, with no mask")
    planes, cells = images[0] if images[0].ndim == 3 else images[0][..., None], math.prod(histSize)
    places: Any = 0
    for axis, (channel, bins) in enumerate(zip(channels, histSize, strict=True)):
        low, high = ranges[2 * axis : 2 * axis + 2]
        scale, levels = bins / (high - low), np.arange(256)
        bin_of_level = np.clip(np.floor(levels * scale - scale * low), 0, bins - 1).astype(np.int64)
        own = bin_of_level * math.prod(histSize[axis + 1 :])
        places = np.where((levels >= low) & (levels < high), own, cells)[planes[..., channel]] + places
    shape = cv2.calcHist([np.zeros((1, 1, planes.shape[2]), np.uint8)], channels, None, histSize, ranges).shape
    return on_table(functools.partial(counted, cells), places[None])[0].astype(np.float32).reshape(shape)


@registry.rule("cv2.normalize")
def normalize(
    src: Any, dst: Any, alpha: float = 1, beta: float = 0, norm_type: int = cv2.NORM_L2, dtype: int = -1
) -> Any:
    kind = {-1: src.dtype, cv2.CV_32F: np.dtype(np.float32), cv2.CV_64F: np.dtype(np.float64)}.get(dtype)
    kind = np.dtype(np.uint8) if dtype == cv2.CV_8U else kind
    if kind not in (np.uint8, np.float32, np.float64) or norm_type not in _NORMS:
        raise UnsupportedError(
            "normalize can be traced to bytes or floats, by NORM_L1, NORM_L2, NORM_INF or NORM_MINMAX"
        )
    x, low, start = src.astype(np.float64), 0.0, 0.0
    if norm_type == cv2.NORM_MINMAX:
        low, alpha, start = x.min(), abs(beta - alpha), min(alpha, beta)
    size = _NORMS[norm_type](x - low)
    scale = (alpha * (1 / size) if norm_type == cv2.NORM_MINMAX else alpha / size) if size > _EPSILON else 0.0
    if kind == np.uint8:
        # The factor and the term are float32, and the sum is rounded once.
        levels = x * float(np.float32(scale)) + float(np.float32(start - low * scale))
        result = np.clip(np.rint(levels.astype(np.float32)), 0, 255).astype(kind)
    else:
        result = ((x - low) * scale + start).astype(kind)
    if dst is src and kind == src.dtype:
        src[...] = result
    elif is_data(dst) and dst is not src:
        raise UnsupportedError("normalize can be traced with None or its source as the destination")
    return result


@registry.rule("cv2.dnn.blobFromImage")
def as_blob(
    image: Any, scalefactor: float = 1.0, size: Any = None, mean: Any = 0, swapRB: bool = False, crop: bool = False
) -> Any:
    image = image[..., None] if image.ndim == 2 else image
    if size is not None and any(size):
        if crop:
            image = on_table(opencv_resize.covering, image[None], *size)[0]
        else:
            image = resize(image, size)
            image = image[..., None] if image.ndim == 2 else image
    # One number stands for the first channel alone, as everywhere in OpenCV.
    means = np.array([*np.atleast_1d(mean), 0, 0][: image.shape[2]], np.float32)
    planes = ((image[..., ::-1] if swapRB else image).astype(np.float32) - means) * np.float32(scalefactor)
    return np.transpose(planes, (2, 0, 1))[None]
