"""Opens an answer to its leaves. The trace interprets this module, and verification runs it."""

from __future__ import annotations

import sys
from typing import Any, Protocol

from onnxhub.frontends.requests.names import EACH, Path
from onnxhub.frontends.requests.records import fields_of

IS_INTERPRETED = True

_FIRST_ERROR_STATUS = 400


class HttpError(Exception):
    """An answer with an error status. Its arguments are the status and the body."""


class Sink(Protocol):
    def content(self, path: Path, value: Any) -> Any:
        """The value, or what is in it if it is a JSON text."""

    def spellings(self, key: Any) -> list[tuple[str, Any]]:
        """Each text that a dict's key may be, and whether it is that one."""

    def is_mixed(self, value: Any) -> bool:
        """Whether it is a list whose items are of different kinds."""

    def add(self, path: Path, value: Any) -> None:
        """Takes a leaf, which may be None."""


def open_answer(answer: Any, sink: Sink) -> None:
    answer = sink.content((), answer)
    # This is how a function answers behind a cloud's HTTP gateway.
    if isinstance(answer, dict) and int(answer.get("statusCode", 0)) >= _FIRST_ERROR_STATUS:
        raise HttpError(answer["statusCode"], answer.get("body", ""))
    _open(answer, (), sink)


def _open(value: Any, path: Path, sink: Sink) -> None:
    if value is None:
        sink.add(path, None)
        return
    fields = _fields(value)
    if fields is not None:
        for key, part in fields.items():
            for name, is_it in sink.spellings(key):
                if is_it:
                    _open(sink.content((*path, name), part), (*path, name), sink)
    elif isinstance(value, tuple) or sink.is_mixed(value):
        for place, item in enumerate(value):
            _open(sink.content((*path, place), item), (*path, place), sink)
    elif isinstance(value, list):
        _open_list(value, path, sink)
    else:
        sink.add(path, value)


def _open_list(items: list[Any], path: Path, sink: Sink) -> None:
    """A list of records or of pairs becomes a list for each of their fields."""
    if not items:
        return
    first = sink.content(path, items[0])
    keys = _fields(first)
    if keys is not None:
        for key in keys:
            _open([(_fields(item) or {})[key] for item in items], (*path, EACH, str(key)), sink)
    elif isinstance(first, tuple) or sink.is_mixed(first):
        for place in range(len(first)):
            _open([item[place] for item in items], (*path, EACH, place), sink)
    else:
        sink.add(path, items)


def _fields(value: Any) -> dict[Any, Any] | None:
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(value, pandas.DataFrame):
        return {label: value[label].tolist() for label in value.columns}
    if isinstance(value, dict):
        return value
    return dict(value.model_dump()) if hasattr(value, "model_dump") else fields_of(value)
