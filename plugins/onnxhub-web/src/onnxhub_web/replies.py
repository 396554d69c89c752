"""A response in traced code, which keeps its body as data."""

import json
from typing import Any

FIRST_ERROR_STATUS = 400


class HttpError(Exception):
    """A view's answer with an error status. Its arguments are the status and the body."""


class Reply:
    def __init__(self, body: Any, status_code: int = 200) -> None:
        self.body = body
        self.status_code = status_code
        self.headers = _Headers()


class _Headers(dict[str, Any]):
    """They are no part of the file's answer."""

    def add(self, name: str, value: Any) -> None:
        self[name] = value

    set = append = add


def content_of(body: Any, status: int) -> Any:
    if status >= FIRST_ERROR_STATUS:
        raise HttpError(status, body)
    return body


def upload_name(content: bytes) -> str:
    """A file's name is no input, so every upload has one of two."""
    return "upload.wav" if content[8:12] == b"WAVE" or content.startswith((b"fLaC", b"OggS", b"ID3")) else "upload.png"


def decoded(content: bytes, media_type: str | None) -> Any:
    return json.loads(content) if media_type == "application/json" else content.decode()
