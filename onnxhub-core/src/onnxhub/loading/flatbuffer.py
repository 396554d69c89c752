"""Reads FlatBuffers with no generated code. The library's own reader follows any offset, and this one checks each."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub.errors import OnnxHubError
from onnxhub.ir import Array

_OFFSET_BYTES = 4
_MOST_READS = 8
"""How often a buffer may be read over. Tables may share their children, so a small file can describe any amount."""


class FlatBuffer:
    """The bytes of one FlatBuffer. Whatever lies outside them raises an error that calls `name` damaged."""

    def __init__(self, content: bytes, name: str) -> None:
        self.content = content
        self.name = name
        self._allowance = _MOST_READS * len(content)

    def damaged(self, fault: str) -> OnnxHubError:
        """The error for a fault in the file."""
        return OnnxHubError(f"{self.name} is cut short or damaged: {fault}. Save or copy it again")

    def root(self, fields: str) -> FlatTable:
        """The outermost table. `fields` names its slots in the schema's order, and a union takes two."""
        return FlatTable(self, self._follow(0), fields.split())

    def view(self, start: int, count: int, dtype: str) -> Array:
        """Little-endian items at any place, which may be read any number of times."""
        item = np.dtype(dtype).newbyteorder("<")
        self._check(start, count * item.itemsize)
        return np.frombuffer(self.content, item, count, start)

    def _scalar(self, start: int, code: str) -> Any:
        self._check(start, struct.calcsize(code))
        return struct.unpack_from(f"<{code}", self.content, start)[0]

    def _follow(self, start: int) -> int:
        return start + int(self._scalar(start, "I"))

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise self.damaged("it describes far more than a file of its size can hold")

    def _check(self, start: int, size: int) -> None:
        if start < 0 or start + size > len(self.content):
            raise self.damaged(f"the offset {start + size:,} lies outside its {len(self.content):,} bytes")


@dataclass(frozen=True)
class FlatTable:
    """A table, whose fields are read by name. An absent table is false, and has only defaults."""

    buffer: FlatBuffer
    _start: int | None
    _fields: Sequence[str]

    def __bool__(self) -> bool:
        return self._start is not None

    def scalar(self, field: str, code: str, default: Any = 0) -> Any:
        """A number or a bool. `code` is one of the `struct` module's, such as `i` for int32."""
        place = self._place(field)
        if place is None:
            return default
        return self.buffer._scalar(place, code)

    def array(self, field: str, dtype: str, *, shared: bool = False) -> Array:
        """A vector of numbers or structs. Only a `shared` one, such as weights, may be read any number of times."""
        array = self.buffer.view(*self._vector(field), dtype)
        if not shared:
            self.buffer._spend(array.nbytes)
        return array

    def text(self, field: str) -> str:
        """A string, which is empty if it is absent."""
        return self.array(field, "B").tobytes().decode(errors="replace")

    def table(self, field: str, fields: str) -> FlatTable:
        """A table with these fields."""
        place = self._place(field)
        start = None if place is None else self.buffer._follow(place)
        return FlatTable(self.buffer, start, fields.split())

    def tables(self, field: str, fields: str) -> list[FlatTable]:
        """A vector of tables with these fields."""
        start, _ = self._vector(field)
        names = fields.split()
        offsets = enumerate(self.array(field, "I").tolist())
        return [FlatTable(self.buffer, start + _OFFSET_BYTES * index + offset, names) for index, offset in offsets]

    def _vector(self, field: str) -> tuple[int, int]:
        """Where the items start, and how many they are."""
        place = self._place(field)
        if place is None:
            return 0, 0
        start = self.buffer._follow(place)
        return start + _OFFSET_BYTES, self.buffer._scalar(start, "I")

    def _place(self, field: str) -> int | None:
        # A table's vtable holds two sizes, and then the offset of each slot.
        entry = 4 + 2 * self._fields.index(field)
        if self._start is None:
            return None
        vtable = self._start - self.buffer._scalar(self._start, "i")
        if entry >= self.buffer._scalar(vtable, "H"):
            return None
        offset: int = self.buffer._scalar(vtable + entry, "H")
        if not offset:
            return None
        return self._start + offset
