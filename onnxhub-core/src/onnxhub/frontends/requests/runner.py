"""Calls a function of one request for verification, once for each row."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import datetime
import enum
import inspect
import json
import logging
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import numpy as np

from onnxhub.data.media import encode
from onnxhub.frontends.requests.annotations import parameters_of
from onnxhub.frontends.requests.answers import open_answer
from onnxhub.frontends.requests.calls import Handler
from onnxhub.frontends.requests.media import Carriers, differs_in_size
from onnxhub.frontends.requests.names import Path
from onnxhub.frontends.requests.shapes import ABSENT, Leaf, Media, Opaque, Record, Shape, called
from onnxhub.frontends.requests.tensors import is_padded, is_time, value_of
from onnxhub.interface import Interface
from onnxhub.ir import STRING, Array, Value
from onnxhub.process import shared_by_threads, stdout_muted


class OtherAnswer(Exception):
    """The function has answered in a shape that the file does not have, as it does with the text of an error."""


@dataclass
class Runner:
    handler: Handler
    interface: Interface = field(default_factory=Interface)
    outputs: dict[Path, tuple[str, Value]] = field(default_factory=dict)
    """All leaves of the answer, with their names. Known after the trace, as are the next."""
    json_paths: set[Path] = field(default_factory=set)
    _carriers: Carriers = field(default_factory=Carriers)

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """For one row."""
        return self._answer(self.handler.shape.built(self._values(feeds)))

    def run_sample(self, rows: slice) -> dict[str, Array]:
        """For one call. What has an annotation is built from the leaves, as a framework would."""
        (call,), shape = self.handler.calls[rows], self.handler.shape
        annotated = [name for name, stated in parameters_of(self.handler.function).items() if stated.kind is not None]
        is_built = {name: name in annotated or _is_built(part) for name, part in shape.fields.items()}
        built = Record({name: part for name, part in shape.fields.items() if is_built[name] or name not in call})
        request = built.built(self._values({}, rows.start))
        return self._answer(request | {name: _copied(x) for name, x in call.items() if not is_built[name]})

    def _values(self, feeds: Mapping[str, Array], call: int = 0) -> dict[Leaf | Opaque, Any]:
        """A leaf that is no input is as in the call."""
        values: dict[Leaf | Opaque, Any] = {}
        for leaf in self.handler.shape.leaves():
            if isinstance(leaf, Opaque):
                values[leaf] = mock.MagicMock() if leaf.example is ABSENT else leaf.example
            elif isinstance(leaf, Media):
                is_fed = leaf.medium is not None and leaf.name in feeds
                content = encode(feeds[leaf.name][0], leaf.medium) if is_fed and leaf.medium else leaf.contents[call]
                values[leaf] = self._carriers.carried(leaf, content)
            elif leaf.name in feeds:
                values[leaf] = value_of(leaf, feeds[leaf.name][0], self.interface.spelling(leaf.name))
            else:
                values[leaf] = self._in_call(leaf, call)
        return values

    def _in_call(self, leaf: Leaf, call: int) -> Any:
        if self.handler.sample is None:
            return None if leaf.gap else datetime.datetime(2000, 1, 1) if is_time(leaf) else leaf.kind()
        if differs_in_size(leaf):
            return self.handler.sample_of(call)[leaf.name][0].copy()
        cell = self.handler.sample[leaf.name][call]
        if is_time(leaf):
            return value_of(leaf, np.array([cell]).view(np.int64), self.interface.spelling(leaf.name))
        if leaf.holder is np.ndarray or not leaf.sizes:
            return copy.copy(cell)
        return [item for item in cell.tolist() if item is not None or not is_padded(leaf)]

    def _answer(self, request: dict[str, Any]) -> dict[str, Array]:
        with stdout_muted(), _logging_muted():
            answer = called(self.handler.function, self.handler.positional_only, request)
            if inspect.iscoroutine(answer):
                answer = _awaited(answer)
        found = _Found(self.json_paths)
        open_answer(answer, found)
        if others := [path for path in found.leaves if path not in self.outputs]:
            raise OtherAnswer(f"its answer has {found.leaves[others[0]]!r}, for which the file has no output")
        gap = self.interface.missing_string
        return {name: _as_row(found.leaves.get(path), like, gap) for path, (name, like) in self.outputs.items()}


def _is_built(part: Shape) -> bool:
    is_object = isinstance(part, Record) and part.kind is not dict
    return is_object or any(isinstance(leaf, Media) for leaf in part.leaves())


def _copied(value: Any) -> Any:
    """The code may change its request."""
    return copy.deepcopy(value) if isinstance(value, dict | list | np.ndarray) else value


@shared_by_threads
@contextlib.contextmanager
def _logging_muted() -> Iterator[None]:
    earlier = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(earlier)


def _awaited(coroutine: Any) -> Any:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:  # as in a notebook, whose thread has a loop already
            return pool.submit(asyncio.run, coroutine).result()
    return asyncio.run(coroutine)


@dataclass
class _Found:
    json_paths: set[Path]
    leaves: dict[Path, Any] = field(default_factory=dict)

    def content(self, path: Path, value: Any) -> Any:
        if path in self.json_paths and isinstance(value, str | bytes):
            with contextlib.suppress(ValueError):
                return json.loads(value)
        if type(value).__name__ == "Series":
            return value.tolist() if type(value.index).__name__ == "RangeIndex" else value.to_dict()
        return value.value if isinstance(value, enum.Enum) else value

    def spellings(self, key: Any) -> list[tuple[str, Any]]:
        return [(str(key), True)]

    def is_mixed(self, value: Any) -> bool:
        return isinstance(value, list) and len({_kind_of(item) for item in value if item is not None}) > 1

    def add(self, path: Path, value: Any) -> None:
        if value is not None:
            self.leaves[path] = value


def _kind_of(item: Any) -> object:
    return str if isinstance(item, str) else float if np.isscalar(item) else object


def _as_row(value: Any, like: Value, missing_string: str) -> Array:
    """A leaf that the answer lacks is all gaps."""
    sizes = [dim if isinstance(dim, int) else 1 for dim in like.dims[1:]]
    if value is None:
        return np.full((1, *sizes), np.array(missing_string, object) if like.dtype == STRING else np.nan)
    if isinstance(value, datetime.date):
        return np.array([np.datetime64(value, "us")]).view(np.int64)
    has_texts = any(isinstance(item, str) for item in np.asarray(value, object).flat)
    if has_texts and like.dtype != STRING:
        raise OtherAnswer(f"its answer has the text {value!r}, where the file gives a number")
    array = np.asarray(value, object if like.dtype == STRING else None)
    if like.dtype == STRING:
        array = np.where(np.equal(array, None), np.array(missing_string, object), array)  # type: ignore[call-overload]
    return (array.astype(float) if array.dtype == object and like.dtype != STRING else array)[None]
