"""Recognises an ONNX file, and parses all of it but its large weights."""

from __future__ import annotations

import contextlib
import mmap
import re
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message

from onnxhub import limits
from onnxhub.errors import OnnxHubError
from onnxhub.ir import wire

_START = re.compile(rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]")
"""A model's first field is its IR version. A SavedModel starts with the same field, but has 1 in it."""
ITSELF = "<the file itself>"
"""The location of the weights that `load_proto` has left in the file."""
_BULKY_BYTES = 1 << 16


def is_onnx_file(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file() and path.suffix != ".mlmodel":  # Core ML's files start in the same way
            with path.open("rb") as file:
                return _START.match(file.read(3)) is not None
    return False


def load_proto(path: Path) -> onnx.ModelProto:
    """A large weight comes as external data, whose location is `ITSELF`."""
    if path.stat().st_size > limits.DESCRIPTION_BYTES:
        raise OnnxHubError(f"{path} is over {limits.DESCRIPTION_BYTES:,} bytes, the limit: save it with external data")
    model = onnx.ModelProto()
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            _merge(model, content, 0, len(content))
    except (DecodeError, ValueError) as error:
        raise OnnxHubError(f"{path} is an ONNX file that is damaged or cut short: copy or export it again") from error
    return model


def _merge(message: Message, content: wire.Content, start: int, end: int) -> None:
    for field in wire.fields(content, start, end):
        length = field.end - field.payload
        match message, field.tag, length > _BULKY_BYTES:
            case onnx.ModelProto() as model, wire.GRAPH, True:
                _merge(model.graph, content, field.payload, field.end)
            case onnx.GraphProto() as graph, wire.INITIALIZER, True:
                _merge(graph.initializer.add(), content, field.payload, field.end)
            case onnx.TensorProto() as tensor, wire.RAW_DATA, True:
                tensor.data_location = onnx.TensorProto.EXTERNAL
                for key, value in (("location", ITSELF), ("offset", field.payload), ("length", length)):
                    tensor.external_data.add(key=key, value=str(value))
            case _:
                message.MergeFromString(content[field.start : field.end])
