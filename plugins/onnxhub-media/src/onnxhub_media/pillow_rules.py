"""Pillow's images in traced code. Only those of bytes are covered, in the modes RGB and L."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.trace import decoded, headers, is_data, on_table
from onnxhub_media import pillow_reduce, pillow_resize
from onnxhub_media.borders import cropped
from onnxhub_media.plugin import registry

_MODES = ("RGB", "L")
_OF_A_FILE = ("filename", "fp", "info", "is_animated", "n_frames", "palette")
"""The attributes that an image has beside those of its class."""
_FLIP_LEFT_RIGHT, _FLIP_TOP_BOTTOM, _ROTATE_90, _ROTATE_180, _ROTATE_270, _TRANSPOSE, _TRANSVERSE = range(7)


class Picture:
    """Stands for an `Image`. As that does, it is decoded when its pixels are first needed."""

    def __init__(self, pixels: Any = None, source: Any = None, upright: bool = False, thumbnail: Any = None) -> None:
        self._pixels = pixels
        self._source = source
        self._upright = upright
        self._thumbnail = thumbnail
        """The arguments of a call of `thumbnail` that came before the pixels were needed."""
        self._may_draft = False
        """Whether Pillow may not have decoded it yet, so that `thumbnail` would have a JPEG decoded smaller."""
        self._mode_was_guessed = False

    def _decode(self, mode: str, converts: bool) -> None:
        how = {"mode": mode, "converts": converts, "upright": self._upright, "thumbnail": self._thumbnail}
        self._pixels = decoded(self._source, "pillow", **how)
        if self._thumbnail is not None:  # for a caller who decodes at the full size
            width, height, resample, reducing_gap = self._thumbnail
            self._pixels = Picture(self._pixels)._shrunk((width, height), resample, reducing_gap)

    def _peek(self) -> Any:
        """The pixels, for a use for which Pillow reads just the header."""
        if self._pixels is None:
            modes = headers(self._source)
            if len(modes) > 1 or modes[0] not in _MODES:
                raise UnsupportedError(f"its images are in the modes {', '.join(modes)}: convert('RGB') first")
            self._decode(modes[0], converts=False)
        return self._pixels

    def __symbolic_array__(self) -> Any:
        self.load()
        return self._peek()

    pixels = property(__symbolic_array__)

    @property
    def mode(self) -> str:
        if self._pixels is None:  # one that is not RGB has the code take its way for those
            self._mode_was_guessed = headers(self._source) != ("RGB",)
            return str(min(headers(self._source), key=lambda mode: mode == "RGB"))
        return "L" if self._pixels.ndim == 2 else "RGB"

    @property
    def width(self) -> Any:
        return self._peek().shape[1]

    @property
    def height(self) -> Any:
        return self._peek().shape[0]

    @property
    def size(self) -> tuple[Any, Any]:
        return self.width, self.height

    def __enter__(self) -> "Picture":
        return self

    def __exit__(self, *_: Any) -> None:
        """There is no file to close."""

    close = __exit__

    def load(self) -> None:
        if self._may_draft:
            self._may_draft = False

    def _changed(self, build: Callable[..., Any], *sizes: Any) -> "Picture":
        """`build` gets the pixels of all rows, with an axis for the channels even if they are grey."""
        is_grey = self.pixels.ndim == 2
        result = on_table(build, (self.pixels[..., None] if is_grey else self.pixels)[None], *sizes)[0]
        return Picture(result[..., 0] if is_grey else result)

    def copy(self) -> "Picture":
        self.load()
        return Picture(self._pixels, self._source, self._upright, self._thumbnail)

    def convert(self, mode: str) -> "Picture":
        if mode not in _MODES:
            raise UnsupportedError(f"an image can be converted to RGB or L, and not to {mode}")
        # Code that asked for the mode may not convert every image.
        may_draft = self._may_draft and self._mode_was_guessed
        if self._pixels is None and headers(self._source) != ("L",):
            self._decode("RGB", converts=True)
        converted = Picture(_in_mode(self.pixels, mode))
        converted._may_draft = may_draft
        return converted

    def resize(self, size: Any, resample: Any = None, box: Any = None, reducing_gap: float | None = None) -> "Picture":
        width, height = size
        resample = int(pillow_resize.BICUBIC if resample is None else resample)
        if width < 1 or height < 1:
            raise ValueError("height and width must be > 0")
        if reducing_gap is not None and reducing_gap < 1:
            raise ValueError("reducing_gap must be 1.0 or greater")
        if reducing_gap is None or resample == pillow_resize.NEAREST:
            build = functools.partial(pillow_resize.resized, resample)
            return self._changed(build, width, height, *(box or (0, 0, *self.size)))
        if box is not None:
            raise UnsupportedError("resize can be traced with a box or a reducing_gap, and not with both")
        across = max(int(self.width / width / reducing_gap), 1)
        down = max(int(self.height / height / reducing_gap), 1)
        return self.reduce((across, down)).resize(size, resample, (0, 0, self.width / across, self.height / down))

    def reduce(self, factor: Any) -> "Picture":
        across, down = factor if isinstance(factor, list | tuple) else (factor, factor)
        if across < 1 or down < 1:
            raise ValueError("scale must be > 0")
        return self._changed(pillow_reduce.reduced, across, down)

    def thumbnail(self, size: Any, resample: Any = pillow_resize.BICUBIC, reducing_gap: float | None = 2.0) -> None:
        """Pillow has a large JPEG decoded at a smaller size. Only the decoder can do that, so it is told."""
        width, height = size
        if self._may_draft and self._pixels is None and not is_data(width) and not is_data(height):
            self._thumbnail = (
                width,
                height,
                int(pillow_resize.BICUBIC if resample is None else resample),
                reducing_gap,
            )
            self.load()
            return
        if self._may_draft and reducing_gap is not None:
            scale = min(self.width // int(width * reducing_gap), self.height // int(height * reducing_gap))
            self._pixels = self._changed(_without_a_draft, scale).pixels
        self._pixels = self._shrunk(size, resample, reducing_gap)

    def _shrunk(self, size: Any, resample: Any, reducing_gap: float | None) -> Any:
        (most_columns, most_rows), shape = map(math.floor, size), self.width / self.height
        columns, rows = most_columns, most_rows
        if most_columns / most_rows >= shape:
            columns = _best_whole(most_rows * shape, lambda n: abs(shape - n / most_rows))
        else:
            rows = _best_whole(most_columns / shape, lambda n: abs(shape - most_columns / max(n, 1)) if n else 0.0)
        if most_columns >= self.width and most_rows >= self.height:
            columns, rows = self.size
        return self.resize((columns, rows), resample, reducing_gap=reducing_gap).pixels

    def crop(self, box: Any) -> "Picture":
        left, top, right, bottom = (round(edge) for edge in box)
        if right < left or bottom < top:
            raise ValueError("the edges of the box are in the wrong order")
        return self._changed(functools.partial(cropped, [0]), left, top, right - left, bottom - top)

    def transpose(self, method: int) -> "Picture":
        pixels = self.pixels
        if method in (_ROTATE_90, _ROTATE_270, _TRANSPOSE, _TRANSVERSE):
            pixels = np.transpose(pixels, (1, 0, 2)[: pixels.ndim])
        if method in (_FLIP_TOP_BOTTOM, _ROTATE_90, _ROTATE_180, _TRANSVERSE):
            pixels = pixels[::-1]
        return Picture(
            pixels[:, ::-1] if method in (_FLIP_LEFT_RIGHT, _ROTATE_180, _ROTATE_270, _TRANSVERSE) else pixels
        )

    def rotate(self, angle: float, resample: Any = None, expand: bool = False) -> "Picture":
        turn = None if is_data(angle) else angle % 360
        if turn not in (0, 180) and not (expand and turn in (90, 270)):
            raise UnsupportedError("rotate of an image cannot be traced, but by 180, or by 90 or 270 with expand=True")
        return self.transpose({90: _ROTATE_90, 180: _ROTATE_180, 270: _ROTATE_270}[int(turn)]) if turn else self.copy()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (name in _OF_A_FILE or hasattr(sys.modules["PIL.Image"].Image, name)):
            raise AttributeError(name)
        raise UnsupportedError(f"{name} of an image cannot be traced: work on np.asarray(image) instead")


def _best_whole(size: Any, error: Callable[[Any], Any]) -> Any:
    low, high = math.floor(size), math.ceil(size)
    return max(high if error(high) < error(low) else low, 1)


def _in_mode(pixels: Any, mode: str) -> Any:
    if (pixels.ndim == 2) == (mode == "L"):
        return pixels
    if mode == "RGB":
        return np.stack([pixels] * 3, axis=-1)
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    return ((red * 19595 + green * 38470 + blue * 7471 + 32768) // 65536).astype(np.uint8)


def _without_a_draft(x: Any, scale: Any) -> Any:
    cause = "thumbnail would have a JPEG of this size decoded smaller, and the code has used its header"
    x.op.require(scale < 2, f"beyond the file: {cause}: call thumbnail right after Image.open, or load() before it")
    return x


@registry.rule("PIL.Image.open")
def open_image(fp: Any, mode: str = "r") -> Picture:
    opened = Picture(source=fp)
    opened._may_draft = True
    return opened


@registry.rule("PIL.Image.fromarray")
def from_array(obj: Any, mode: str | None = None) -> Picture:
    is_plain = obj.ndim == 2 or (obj.ndim == 3 and not is_data(obj.shape[2]) and obj.shape[2] == 3)
    if obj.dtype != np.uint8 or not is_plain or mode not in (None, "L" if obj.ndim == 2 else "RGB"):
        raise UnsupportedError("fromarray can be traced for uint8 of the shape (H, W) or (H, W, 3)")
    return Picture(obj)


@registry.rule("PIL.ImageOps.fit")
def fit(
    image: Picture, size: Any, method: int = pillow_resize.BICUBIC, bleed: float = 0, centering: Any = (0.5, 0.5)
) -> Picture:
    if bleed or not all(0 <= share <= 1 for share in centering):
        raise UnsupportedError("fit can be traced with no bleed, and a centering from 0 to 1")
    own, wanted = image.width / image.height, size[0] / size[1]
    width = wanted * image.height if own > wanted else image.width * 1.0
    height = image.width / wanted if own < wanted else image.height * 1.0
    left, top = (image.width - width) * centering[0], (image.height - height) * centering[1]
    return image.resize(size, method, (left, top, left + width, top + height))


@registry.rule("PIL.ImageOps.contain")
def contain(image: Picture, size: Any, method: int = pillow_resize.BICUBIC) -> Picture:
    own, wanted = image.width / image.height, size[0] / size[1]
    height = round(image.height / image.width * size[0]) if own > wanted else size[1]
    return image.resize((round(own * size[1]) if own < wanted else size[0], height), method)


@registry.rule("PIL.ImageOps.pad")
def pad(
    image: Picture, size: Any, method: int = pillow_resize.BICUBIC, color: Any = None, centering: Any = (0.5, 0.5)
) -> Picture:
    inner = contain(image, size, method)
    left = round((size[0] - inner.width) * max(0, min(centering[0], 1)))
    top = round((size[1] - inner.height) * max(0, min(centering[1], 1)))
    return inner._changed(functools.partial(cropped, _levels(inner.mode, color)), -left, -top, *size)


def _levels(mode: str, colour: Any) -> list[int]:
    return list(np.array(sys.modules["PIL.Image"].new(mode, (1, 1), colour or 0)).ravel().tolist())


@registry.rule("PIL.Image.Image.paste")
def paste(canvas: Any, im: Any, box: Any = None, mask: Any = None) -> None:
    raise UnsupportedError("paste cannot be traced: use ImageOps.pad, or crop past the image's edges")


@registry.rule("PIL.ImageOps.exif_transpose")
def turned_upright(image: Picture) -> Picture:
    if image._pixels is not None or image._thumbnail is not None:
        raise UnsupportedError("exif_transpose belongs to the decoder: call it right after Image.open")
    return Picture(source=image._source, upright=True)


registry.rule("PIL.ImageOps.grayscale")(lambda image: image.convert("L"))
registry.rule("PIL.ImageOps.mirror")(lambda image: image.transpose(_FLIP_LEFT_RIGHT))
registry.rule("PIL.ImageOps.flip")(lambda image: image.transpose(_FLIP_TOP_BOTTOM))
registry.rule("PIL.ImageOps.invert")(lambda image: Picture(255 - image.pixels))
