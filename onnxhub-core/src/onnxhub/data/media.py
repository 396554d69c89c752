"""Decodes an image or a sound as the user's code does, with the same library, and writes one for verification."""

from __future__ import annotations

import importlib
import io
import os
import re
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy as np

from onnxhub import limits
from onnxhub.errors import OnnxHubError
from onnxhub.interface import Medium
from onnxhub.ir.types import Array

Kind = Literal["image", "sound"]

HEAD = 16
"""So many bytes tell the kind."""
_SIGNATURES: dict[Kind, re.Pattern[bytes]] = {
    "image": re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM....\0\0|II\*\0|MM\0\*|RIFF....WEBP", re.DOTALL),
    "sound": re.compile(rb"RIFF....WAVE|fLaC|OggS|ID3|\xff[\xf2\xf3\xfb]|FORM....AIF", re.DOTALL),
}
_SUFFIXES: dict[Kind, str] = {
    "image": ".bmp .gif .jpeg .jpg .png .tif .tiff .webp",
    "sound": ".aif .aiff .flac .mp3 .ogg .wav",
}
_PACKAGES = {"PIL.Image": "pillow", "cv2": "opencv-python-headless"}


class MediaError(OnnxHubError):
    """A file cannot be decoded. The message goes behind its name."""


def _library(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise OnnxHubError(
            f"decoding as the code did needs {module}: pip install {_PACKAGES.get(module, module)}"
        ) from error


def kind_of(content: bytes) -> Kind | None:
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(content[:HEAD])), None)


def is_media_file(path: Any) -> bool:
    if not isinstance(path, str | os.PathLike) or not os.path.isfile(path):  # noqa: PTH113 - this one never raises
        return False
    with Path(path).open("rb") as file:
        return kind_of(file.read(HEAD)) is not None


def media_files(folder: Path) -> list[Path]:
    """Those in it and below it, by their suffixes. Hidden ones, as macOS leaves them, do not count."""
    suffixes = " ".join(_SUFFIXES.values()).split()
    files = [path for path in folder.rglob("*") if path.suffix.lower() in suffixes and not path.name.startswith(".")]
    if not files:
        raise OnnxHubError(f"{folder} holds no image and no sound: their names end in {', '.join(suffixes)}")
    return sorted(files)


def header_of(content: bytes) -> Any:
    """An image's mode, or a sound's sample rate. Nothing is decoded."""
    if kind_of(content) == "image":
        return _opened(content).mode
    try:
        return _library("soundfile").info(io.BytesIO(content)).samplerate
    except RuntimeError as error:
        raise MediaError("is no sound that can be read") from error


def _opened(content: bytes) -> Any:
    pillow = _library("PIL.Image")
    try:
        image = pillow.open(io.BytesIO(content))
    except (pillow.DecompressionBombError, pillow.DecompressionBombWarning) as error:
        raise MediaError(f"has over {limits.PIXELS:,} pixels, which is the limit: scale it down") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise MediaError("is no image that can be read") from error
    if image.width * image.height > limits.PIXELS:
        raise MediaError(
            f"is {image.width:,} by {image.height:,}, and the limit is {limits.PIXELS:,} pixels: scale it down"
        )
    return image


def decode(content: bytes, medium: Medium) -> Array:
    if medium.decoder == "librosa":
        return _sound(content, medium)
    image = _opened(content)
    if medium.decoder == "opencv":
        cv2 = _library("cv2")
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), int(medium.mode == "BGR"))
        if pixels is None:
            raise MediaError("is no image that OpenCV can read")
        return np.asarray(pixels)
    if image.mode != medium.mode and not medium.converts:
        raise MediaError(
            f"is in the mode {image.mode}, and the code was converted for {medium.mode}: convert it to that"
        )
    try:
        return np.asarray(image.convert(medium.mode))
    except (OSError, ValueError, SyntaxError) as error:
        raise MediaError(f"cannot be decoded: {error}") from error


def _sound(content: bytes, medium: Medium) -> Array:
    rate = header_of(content)
    if rate != medium.rate and not medium.converts:
        raise MediaError(f"has {rate:,} samples a second, and the code was converted for {medium.rate:,}: resample it")
    try:
        wave, _ = _library("librosa").load(io.BytesIO(content), sr=medium.rate, duration=medium.seconds)
    except Exception as error:
        raise MediaError(f"cannot be decoded: {error}") from error
    return np.asarray(wave)


def encode(array: Array, medium: Medium) -> bytes:
    """Without loss, so that `decode` gives the array back."""
    content = io.BytesIO()
    if medium.decoder == "librosa":
        _library("soundfile").write(content, array, medium.rate, "FLOAT", format="WAV")
    else:
        pixels = array[..., ::-1] if medium.mode == "BGR" else array
        _library("PIL.Image").fromarray(np.ascontiguousarray(pixels)).save(content, "PNG", compress_level=0)
    return content.getvalue()
