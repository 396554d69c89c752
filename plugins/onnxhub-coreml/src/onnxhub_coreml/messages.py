"""Protobuf classes made from the tables in `fields`, and helpers for reading their messages."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.unknown_fields import UnknownFieldSet

from onnxhub import UnsupportedError
from onnxhub.ir import Array
from onnxhub.ml import BoosterLibrary
from onnxhub_coreml import fields

# A message of a class that is made at run time.
Message = Any
Option = TypeVar("Option")

reading = BoosterLibrary("Core ML", "coremltools", trial="").reading
"""Round code that trusts a file's counts and names. What it stumbles over is reported as damage."""

_FIELD = re.compile(r"([|^]?)(\w+)=(\d+):?(\w*)(\*?)")
_ONEOFS = {"|": "kind", "^": "other"}


@functools.cache
def model_class() -> Any:
    """The class of a whole model. It has a pool of its own, so it cannot clash with coremltools."""
    file = descriptor_pb2.FileDescriptorProto(name="coreml.proto", syntax="proto3")
    tables = fields.MODELS + fields.PROGRAMS + fields.NETWORKS
    for entry in re.split(r"\n+(?=\w)", tables.strip()):
        _describe(file.message_type.add(name=entry.split()[0]), entry)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


def _describe(message: Message, entry: str) -> None:
    marks = [mark for mark in _ONEOFS if mark in entry]
    for mark in marks:
        message.oneof_decl.add(name=_ONEOFS[mark])
    for mark, name, number, kind, star in _FIELD.findall(entry):
        field = message.field.add(name=name, number=int(number), label="LABEL_REPEATED" if star else "LABEL_OPTIONAL")
        if kind.islower():
            field.type = getattr(field, f"TYPE_{kind.upper()}")
        else:
            field.type, field.type_name = field.TYPE_MESSAGE, f".{kind or 'Unread'}"
        if mark:
            field.oneof_index = marks.index(mark)


def member(message: Message, oneof: str = "kind") -> tuple[str, Any]:
    """The name and the content of the field that is set in a oneof."""
    name = message.WhichOneof(oneof)
    if name is None:
        what = message.DESCRIPTOR.name.lower()
        raise UnsupportedError(f"a {what} is of no known kind: the file is damaged, or newer than Core ML 9")
    return name, getattr(message, name)


def listed(message: Message) -> Array:
    """A message's class labels, categories or keys, which are strings or integers."""
    _, items = member(message, "other")
    if not items.vector:
        raise ValueError("a list of labels or categories is empty")
    return np.array(list(items.vector), object if items.DESCRIPTOR.name == "Strings" else np.int64)


def choice(name: str, number: int, options: Sequence[Option]) -> Option:
    """What an enum's number stands for."""
    if not 0 <= number < len(options):
        raise UnsupportedError(f"its {name} {number} is not supported")
    return options[number]


def refuse_unknown_fields(message: Message) -> None:
    """Refuses parameters that the tables lack. Comparing sizes spares a walk over every node of a forest."""
    known = type(message)()
    known.CopyFrom(message)
    known.DiscardUnknownFields()
    if known.ByteSize() != message.ByteSize():
        _find_unknown_field(message)


def _find_unknown_field(message: Message) -> None:
    for unknown in UnknownFieldSet(message):
        raise UnsupportedError(f"its parameter number {unknown.field_number} is unknown")
    for field, content in message.ListFields():
        if field.message_type is not None and field.message_type.name != "Network":
            for part in [content] if hasattr(content, "ListFields") else content:
                _find_unknown_field(part)
