"""TensorFlow's protobuf messages, from a descriptor that `tests/tensorflow/regenerate.py` writes.

Importing any of TensorFlow's own protobuf modules would import all of TensorFlow.
"""

from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.message import DecodeError

from onnxhub import OnnxHubError

# A message of a class that is made at run time.
Message = Any

DESCRIPTOR_SET = Path(__file__).with_name("tensorflow.binpb")


@cache
def _pool() -> descriptor_pool.DescriptorPool:
    """A pool of our own, so that it cannot clash with TensorFlow's in one process."""
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTOR_SET.read_bytes()).file:
        pool.Add(file)
    return pool


def data_types() -> dict[int, str]:
    """The names of DataType by number, such as `FLOAT` for 1. Those of references to variables are left out."""
    values = _pool().FindEnumTypeByName("tensorflow.DataType").values
    return {value.number: value.name.removeprefix("DT_") for value in values if not value.name.endswith("_REF")}


def new(kind: str) -> Message:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"tensorflow.{kind}"))()


def parse(kind: str, data: bytes, origin: object) -> Message:
    """A message from its binary form. `origin` names the data in an error."""
    message = new(kind)
    try:
        message.ParseFromString(data)
    except (DecodeError, UnicodeDecodeError) as error:
        raise _not_a(kind, origin, error) from None
    return message


def read(kind: str, path: Path) -> Message:
    """A message from a file, binary or text, whatever its suffix says."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise OnnxHubError(f"cannot read {path}: {error.strerror}") from None
    if not looks_like_text(data):
        return parse(kind, data, path)
    try:
        return text_format.Parse(data.decode(), new(kind), allow_unknown_field=True, descriptor_pool=_pool())
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise _not_a(kind, path, error) from None


def looks_like_text(data: bytes) -> bool:
    # Every binary node holds the tag 0x12 of its op, and every binary SavedModel that of its graphs.
    return not any(byte < 9 or 13 < byte < 32 for byte in data[:4096])


def _not_a(kind: str, origin: object, error: Exception) -> OnnxHubError:
    cause = " ".join(str(error).split())[:120]
    return OnnxHubError(f"{origin} is cut short, damaged or not a TensorFlow {kind} ({cause}): save or copy it again")
