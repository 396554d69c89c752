"""Tells a function of one request from one of a batch, and reads the calls that show its requests."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from onnxhub.data.calls import read_calls
from onnxhub.data.media import media_files
from onnxhub.errors import OnnxHubError, UsageError
from onnxhub.frontends.requests.annotations import Declared, fields_declared, parameters_of
from onnxhub.frontends.requests.inference import request_shape
from onnxhub.frontends.requests.media import MOST_MEDIA_CALLS, decoded_call, differs_in_size
from onnxhub.frontends.requests.records import is_record_class, keys_of
from onnxhub.frontends.requests.shapes import ABSENT, Leaf, Media, Record
from onnxhub.frontends.requests.tensors import column_of
from onnxhub.ir import Array
from onnxhub.options import Options
from onnxhub.plugins.discovery import plugins
from onnxhub.plugins.hints import missing_plugin

MOST_CALLS = 1_000
"""Verification calls the function once for each."""

Call = dict[str, Any]


@dataclass(frozen=True)
class Handler:
    """A function of one request, with the shape of its requests."""

    function: Callable[..., Any]
    shape: Record
    calls: list[Call]

    @functools.cached_property
    def leaves(self) -> list[Leaf]:
        return [leaf for leaf in self.shape.leaves() if isinstance(leaf, Leaf)]

    @functools.cached_property
    def is_by_call(self) -> bool:
        """Whether the calls differ in size, so that each is a batch of its own."""
        return any(map(differs_in_size, self.leaves))

    @functools.cached_property
    def sample(self) -> dict[str, Array] | None:
        """Of all calls, without the leaves that differ in size."""
        rows = [self.shape.opened(call) for call in self.calls]
        leaves = [leaf for leaf in self.leaves if not differs_in_size(leaf)]
        return {leaf.name: column_of(leaf, [row[leaf] for row in rows]) for leaf in leaves} if rows else None

    def sample_of(self, call: int) -> dict[str, Array]:
        """Of one call. An image or a sound is in it once the trace has found its decoder."""
        columns = {name: column[call : call + 1] for name, column in (self.sample or {}).items()}
        for leaf, value in self.shape.opened(self.calls[call]).items():
            if isinstance(leaf, Media) and leaf.medium is not None:
                columns[leaf.name] = decoded_call(leaf, call)[None]
            elif differs_in_size(leaf) and not isinstance(leaf, Media):
                columns[leaf.name] = value[None]
        return columns

    @functools.cached_property
    def positional_only(self) -> list[str]:
        parameters = inspect.signature(self.function).parameters
        return [name for name, parameter in parameters.items() if parameter.kind is parameter.POSITIONAL_ONLY]


def handler_of(
    function: Callable[..., Any], title: str, sample: object, options: Options, notices: list[str]
) -> Handler | None:
    """None for a function of a whole batch."""
    if options.calls is not None and sample is not None:
        raise UsageError("--calls and --sample both show what the function takes: drop one")
    if (folder := _folder(options.calls) or _folder(sample)) is not None:
        options, sample = replace(options, calls=_calls_of_files(function, folder)), None
    calls = []
    if options.calls is not None:
        calls = read_calls(options.calls, MOST_CALLS, options.table_format, notices, _texts_of(function))
    names = {key for call in calls for key in call}
    served = next((found for _, found in plugins().ask("onnxhub_handler", function=function, names=names)), function)
    parameters = parameters_of(served)
    if served is function and (lacking := _lacking_plugin(function)):
        raise OnnxHubError(f"{title} {lacking}")
    if options.calls is None:
        if served is function and not _takes_one_request(parameters, sample):
            return None
        if sample is not None and _is_table_of(parameters, sample):
            calls = read_calls(sample, MOST_CALLS, options.table_format, notices)
        elif sample is not None or not _required(parameters):
            raise _needs_calls(title, parameters)
    if options.inputs or options.sparse_input:
        raise UsageError(
            "the inputs for a function of one request come from its calls and annotations: drop the option"
        )
    if len(calls) > MOST_CALLS:
        notices.append(f"only the first {MOST_CALLS:,} of the {len(calls):,} calls are used")
    calls = _by_parameter(calls[:MOST_CALLS], served, parameters, title)
    handler = Handler(served, request_shape(parameters, calls), calls)
    if handler.is_by_call and len(calls) > MOST_MEDIA_CALLS:
        notices.append(f"only the first {MOST_MEDIA_CALLS} of the calls are compared, since they differ in size")
        handler = Handler(served, handler.shape, calls[:MOST_MEDIA_CALLS])
    if not handler.leaves:
        raise OnnxHubError(f"the calls of {title} hold no number and no text, so there is nothing for a file to take")
    return handler


def _folder(given: object) -> Path | None:
    return Path(given) if isinstance(given, str | os.PathLike) and Path(given).is_dir() else None


def _calls_of_files(function: Callable[..., Any], folder: Path) -> list[Call]:
    required = _required(parameters_of(function))
    if len(required) != 1:
        raise UsageError("a folder serves a function of one image or sound: give --calls, with a path for each file")
    files = media_files(folder)
    return [{required[0]: str(file)} for file in files[:: -(-len(files) // MOST_MEDIA_CALLS)]]


def _lacking_plugin(function: Callable[..., Any]) -> str | None:
    """For a view that uses Flask's request."""
    names = getattr(getattr(function, "__code__", None), "co_names", ())
    is_view = "flask" in sys.modules and not {"request", "jsonify"}.isdisjoint(names)
    return missing_plugin("flask") if is_view else None


def _texts_of(function: Callable[..., Any]) -> list[str]:
    """The parameters, and their fields, that are annotated as texts. In a table, `007` is then no number."""
    stated = parameters_of(function)
    for kind in [item.kind for item in stated.values() if is_record_class(item.kind)]:
        stated |= {keys_of(kind).get(name, name): item for name, item in fields_declared(kind).items()}
    return [name for name, item in stated.items() if item.kind is str]


def _required(parameters: Mapping[str, Declared]) -> list[str]:
    return [name for name, stated in parameters.items() if stated.default is ABSENT]


def _takes_one_request(parameters: Mapping[str, Declared], sample: object) -> bool:
    required = _required(parameters)
    if len(required) != 1:
        return len(required) > 1
    kind = parameters[required[0]].kind
    return is_record_class(kind) or kind in (int, float, bool) or (kind is str and _has_columns_or_is_none(sample))


def _has_columns_or_is_none(sample: object) -> bool:
    return sample is None or hasattr(sample, "columns")


def _is_table_of(parameters: Mapping[str, Declared], sample: Any) -> bool:
    required = _required(parameters)
    columns = sample[0] if isinstance(sample, list) and sample else getattr(sample, "columns", None)
    if isinstance(columns, str) or not hasattr(columns, "__iter__") or not required:
        return False
    return set(required) <= set(map(str, columns)) or is_record_class(parameters[required[0]].kind)  # type: ignore[arg-type]


def _needs_calls(title: str, parameters: Mapping[str, Declared]) -> UsageError:
    example = ", ".join(f'"{name}": ...' for name in _required(parameters) or list(parameters)[:1])
    return UsageError(
        f"{title} serves one request at a time: give some with --calls FILE.jsonl, or calls=[...] in Python, each as "
        f"{{{example}}}. A table serves too, if its columns are named after the parameters"
    )


def _by_parameter(
    calls: list[Call], function: Callable[..., Any], parameters: Mapping[str, Declared], title: str
) -> list[Call]:
    """Keys that are no parameters are the fields of the first one, or else columns that the function does not take."""
    keys = {key for call in calls for key in call}
    kinds = {parameter.kind for parameter in inspect.signature(function).parameters.values()}
    if keys <= parameters.keys() or inspect.Parameter.VAR_KEYWORD in kinds:
        return calls
    required = _required(parameters)
    if (
        required
        and keys.isdisjoint(parameters)
        and (len(required) == 1 or is_record_class(parameters[required[0]].kind))
    ):
        return [{required[0]: call} for call in calls]
    if not required or not keys >= set(required):
        raise OnnxHubError(
            f"{title} has no parameter {min(keys - parameters.keys(), key=str)!r}: it takes {', '.join(parameters)}"
        )
    return [{key: value for key, value in call.items() if key in parameters} for call in calls]
