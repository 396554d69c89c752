"""An image or a sound that is not decoded yet: its bytes, a file object or a path. A rule for a decoder opens it."""

from __future__ import annotations

import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from onnxhub.data.decoding import MediaError, header_of, kind_of
from onnxhub.interface import Medium
from onnxhub.trace.flow.conditions import ALWAYS, Condition
from onnxhub.trace.flow.state import refuse
from onnxhub.trace.libraries.graph_functions import public
from onnxhub.trace.rules import Native, rule
from onnxhub.trace.values.local import Local
from onnxhub.trace.values.symbolic import Symbolic
from onnxhub.trace.values.unknown import Unknown, unknown

_CLASSES: dict[str, type] = {"bytes": bytes, "path": str, "base64": str, "file": io.BytesIO}


@dataclass(frozen=True, eq=False, repr=False)
class Encoded(Symbolic):
    carrier: str
    contents: list[bytes]
    """Those of the calls."""
    declare: Callable[[Medium], Local]
    """Adds the file's input."""
    note_bytes: Callable[[], None]
    """For code that takes bytes, where a file of calls can only name a path."""

    is_awaitable = True
    """An upload is read with `await`."""

    @property
    def stands_for(self) -> str:
        return f"encoded.{self.carrier}"

    @property
    def real_class(self) -> type | None:
        return _CLASSES[self.carrier]

    def truth(self) -> Condition:
        return ALWAYS

    def length(self) -> Unknown:
        return unknown("it uses the size of an encoded file, and the ONNX file takes it decoded")

    def attribute(self, name: str) -> Any:
        if self.carrier == "file" and name in ("read", "getvalue"):
            return Native(lambda: self.as_bytes, raw=True)
        if self.carrier == "file" and name in ("seek", "close", "__exit__", "__enter__"):
            return Native(lambda *_: self if name == "__enter__" else None, raw=True)
        if self.carrier == "file" and name in ("stream", "file"):  # as of a web framework's upload
            return self
        if self.carrier == "file" and name == "filename":
            return self.upload_name
        return unknown(f"{name} of an image or a sound that is not decoded cannot be traced: leave that to the caller")

    @property
    def upload_name(self) -> str:
        """A name whose suffix passes the code's check for images or sounds."""
        if kind_of(self.contents[0]) == "image":
            return "upload.png"
        return "upload.wav"

    @property
    def as_bytes(self) -> Encoded:
        return replace(self, carrier="bytes")

    def as_content(self) -> Encoded:
        """Itself, for code that takes it as bytes."""
        if self.carrier == "path":
            self.note_bytes()
        elif self.carrier != "bytes":
            refuse(f"it takes a {self.carrier} for the bytes of an image or a sound")
        return self.as_bytes


def _encoded(x: object, title: str) -> Encoded:
    if not isinstance(x, Encoded):
        refuse(f"{title} can be traced on an image or a sound that the calls give, as bytes, a file or a path")
    return x


@rule("io.BytesIO")
def _as_file(initial_bytes: object) -> Encoded:
    return replace(_encoded(initial_bytes, "BytesIO").as_content(), carrier="file")


@rule("numpy.frombuffer", "builtins.bytearray")
def _as_buffer(buffer: object, dtype: object = None) -> Encoded:
    return _encoded(buffer, "a buffer").as_content()


@rule("base64.b64decode")
def _from_base64(s: object) -> Encoded:
    return _encoded(s, "b64decode").as_bytes


@rule("builtins.open", raw=True)
def _open(file: object, *arguments: object, **options: object) -> Encoded:
    if not isinstance(file, Encoded) or (arguments or (options.get("mode"),))[0] != "rb":
        refuse("it opens a file whose name depends on the data: take the file's content as an argument")
    return replace(file, carrier="file")


def _headers(source: object) -> object:
    """`headers(source)` gives, in a rule, the modes of the calls' images or the sample rates of their sounds."""
    try:
        return tuple(dict.fromkeys(header_of(content) for content in _encoded(source, "this decoder").contents))
    except MediaError as error:
        refuse(f"a file of the calls {error}")


def _decoded(source: object, decoder: str, **how: Any) -> Local:
    """`decoded(source, decoder, ...)` gives, in a rule, the array of a request's image or sound: an input of the file.

    The decoder is "pillow" or "opencv" with a `mode`, or "librosa" with a `rate` and maybe `seconds`. With
    `converts=True`, files of other modes or rates are brought to that one, and else refused.
    """
    return _encoded(source, "this decoder").declare(Medium(decoder, **how))


headers = public(_headers)
decoded = public(_decoded)
