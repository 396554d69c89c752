"""Decodes an image or a sound as the converted code did, with the same library.

A package for Python carries a copy of this module, so it imports nothing of onnxhub's.
"""

from __future__ import annotations

import importlib
import io
import re
from collections.abc import Mapping
from types import ModuleType
from typing import Any, Literal

import numpy as np

Kind = Literal["image", "sound"]

MOST_PIXELS = 80_000_000
HEAD = 16
"""So many bytes tell the kind."""
_SIGNATURES: dict[Kind, re.Pattern[bytes]] = {
    "image": re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM....\0\0|II\*\0|MM\0\*|RIFF....WEBP", re.DOTALL),
    "sound": re.compile(rb"RIFF....WAVE|fLaC|OggS|ID3|\xff[\xf2\xf3\xfb]|FORM....AIF", re.DOTALL),
}
PACKAGES = {"PIL.Image": "pillow", "PIL.ImageOps": "pillow", "cv2": "opencv-python-headless"}


class MediaError(ValueError):
    """A file cannot be decoded. The message goes behind its name."""


def library(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MediaError(f"needs {module} to be decoded: pip install {PACKAGES.get(module, module)}") from error


def kind_of(content: bytes) -> Kind | None:
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(content[:HEAD])), None)


def header_of(content: bytes) -> Any:
    """An image's mode, or a sound's sample rate. Nothing is decoded."""
    if kind_of(content) == "image":
        return _opened(content).mode
    try:
        return library("soundfile").info(io.BytesIO(content)).samplerate
    except RuntimeError as error:
        raise MediaError("is no sound that can be read") from error


def _opened(content: bytes) -> Any:
    pillow = library("PIL.Image")
    try:
        image = pillow.open(io.BytesIO(content))
    except (pillow.DecompressionBombError, pillow.DecompressionBombWarning) as error:
        raise MediaError(f"has over {MOST_PIXELS:,} pixels, which is the limit: scale it down") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise MediaError("is no image that can be read") from error
    if image.width * image.height > MOST_PIXELS:
        raise MediaError(
            f"is {image.width:,} by {image.height:,}, and the limit is {MOST_PIXELS:,} pixels: scale it down"
        )
    return image


def decode(content: bytes, medium: Mapping[str, Any]) -> Any:
    if medium["decoder"] == "librosa":
        return _sound(content, medium)
    image = _opened(content)
    if medium["decoder"] == "opencv":
        cv2 = library("cv2")
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), int(medium["mode"] == "BGR"))
        if pixels is None:
            raise MediaError("is no image that OpenCV can read")
        return np.asarray(pixels)
    if image.mode != medium["mode"] and not medium["converts"]:
        raise MediaError(
            f"is in the mode {image.mode}, and the code was converted for {medium['mode']}: convert it to that"
        )
    try:
        if medium["thumbnail"]:
            width, height, resample, reducing_gap = medium["thumbnail"]
            image.thumbnail((width, height), resample, reducing_gap)
        image = library("PIL.ImageOps").exif_transpose(image) if medium["upright"] else image
        return np.asarray(image.convert(medium["mode"]))
    except (OSError, ValueError, SyntaxError, TypeError) as error:
        raise MediaError(f"cannot be decoded: {error}") from error


def _sound(content: bytes, medium: Mapping[str, Any]) -> Any:
    rate = header_of(content)
    if rate != medium["rate"] and not medium["converts"]:
        raise MediaError(
            f"has {rate:,} samples a second, and the code was converted for {medium['rate']:,}: resample it"
        )
    try:
        part = {"offset": medium["start"], "duration": medium["seconds"]}
        wave, _ = library("librosa").load(io.BytesIO(content), sr=medium["rate"], res_type=medium["resampler"], **part)
    except Exception as error:
        raise MediaError(f"cannot be decoded: {error}") from error
    return np.asarray(wave)
