"""Finds the files of images and sounds, and writes one for verification."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub.data.decoding import HEAD, Kind, kind_of, library
from onnxhub.errors import OnnxHubError
from onnxhub.interface import Medium
from onnxhub.ir.types import Array

_SUFFIXES: dict[Kind, str] = {
    "image": ".bmp .gif .jpeg .jpg .png .tif .tiff .webp",
    "sound": ".aif .aiff .flac .mp3 .ogg .wav",
}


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


def encode(array: Array, medium: Medium) -> bytes:
    """Without loss, so that `decode` gives the array back."""
    content = io.BytesIO()
    if medium.decoder == "librosa":
        skipped = np.zeros(int(medium.start * (medium.rate or 0)), array.dtype)
        library("soundfile").write(content, np.concatenate([skipped, array]), medium.rate, "FLOAT", format="WAV")
    else:
        pixels = array[..., ::-1] if medium.mode == "BGR" else array
        library("PIL.Image").fromarray(np.ascontiguousarray(pixels)).save(content, "PNG", compress_level=0)
    return content.getvalue()
