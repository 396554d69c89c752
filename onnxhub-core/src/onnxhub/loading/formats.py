"""Says what a file is when no plugin has read it, and what to do with it instead."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

from onnxhub.loading.compressed import first_bytes
from onnxhub.plugins.hints import missing_plugin, missing_plugin_for_file

_HEAD_BYTES = 512
_OLD_TORCH = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
_DATA = "data and no model: give the model first, and data with --sample"
_ARCHIVE = "an archive that is no model itself: unpack it, and give the model inside"


@dataclass(frozen=True)
class _Signature:
    offset: int
    start: bytes
    description: str


_SIGNATURES = (
    _Signature(0, b"GGUF", "a GGUF file for llama.cpp, which onnxhub does not read: export the original model"),
    _Signature(0, b"RDX", "an R workspace, which onnxhub does not read: save the model in its library's own format"),
    _Signature(0, b"X\n\0\0\0", "an R object, which onnxhub does not read: save the model in its library's own format"),
    _Signature(0, b"ZF0x", "a file of joblib 0.9 or earlier: load it with joblib, and save it again"),
    _Signature(0, b"\x04\x22\x4d\x18", "compressed with lz4: save it with joblib.dump(model, path, compress=3)"),
    _Signature(0, b"\x93NUMPY", _DATA),
    _Signature(0, b"PAR1", _DATA),
    _Signature(257, b"ustar", _ARCHIVE),
)
_MARKUP = {
    b"<pmml": "a PMML document, which onnxhub does not read: give the model that it was exported from",
    b"<html": "a web page, as a failed download leaves: download the file itself",
    b"<!doctype html": "a web page, as a failed download leaves: download the file itself",
}
_SUFFIXES = {".npz": _DATA}


def describe_by_content(path: Path) -> str | None:
    """What a file or folder is, if its content shows a kind that we know and do not read."""
    if not path.is_file():
        return None
    head = first_bytes(path, _HEAD_BYTES)
    # It starts as a pickle does, so it would be read as one.
    if head.startswith(_OLD_TORCH) and (hint := missing_plugin("torch")):
        return f"a PyTorch file, which {hint}"
    for signature in _SIGNATURES:
        if head.startswith(signature.start, signature.offset):
            return signature.description
    if head.lstrip().startswith(b"<"):
        return next((description for tag, description in _MARKUP.items() if tag in head.lower()), None)
    return None


def why_unread(path: Path) -> str | None:
    """The rest of a sentence that starts with the path: a plugin to install, or a guess from the file's name."""
    members = _zip_members(path)
    if hint := missing_plugin_for_file(path, members):
        return hint
    if path.suffix == ".onnx":
        return "is no ONNX file, whatever its name says, or its start is damaged: copy or export it again"
    if path.suffix in _SUFFIXES:
        return f"is {_SUFFIXES[path.suffix]}"
    return f"is {_ARCHIVE}" if members else None


def _zip_members(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return []
