"""Reads FlatBuffers tables. The library's own reader follows any offset, and this one checks each against the file."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub import OnnxHubError
from onnxhub_tf.formats.values import Array

_OFFSET_BYTES = 4
# Tables may share their children, so a small file can describe more than any machine holds.
_MOST_ITEMS_PER_BYTE = 8


class Buffer:
    def __init__(self, content: bytes, name: str) -> None:
        self.content = content
        self.name = name
        self._budget = _MOST_ITEMS_PER_BYTE * len(content)

    def damaged(self, fault: str) -> OnnxHubError:
        return OnnxHubError(f"{self.name} is cut short or damaged: {fault}. Save or copy it again")

    def root(self) -> "Table":
        return Table(self, self.follow(0))

    def scalar(self, start: int, code: str) -> Any:
        """`code` is one of the `struct` module's."""
        self._check(start, struct.calcsize(code))
        return struct.unpack_from(f"<{code}", self.content, start)[0]

    def follow(self, start: int) -> int:
        return start + int(self.scalar(start, "I"))

    def array(self, start: int, count: int, code: str) -> Array:
        self._check(start, count * struct.calcsize(code))
        return np.frombuffer(self.content, f"<{code}", count, start)

    def spend(self, items: int) -> None:
        self._budget -= items
        if self._budget < 0:
            raise self.damaged("it describes far more than a file of its size can hold")

    def _check(self, start: int, size: int) -> None:
        if start < 0 or start + size > len(self.content):
            raise self.damaged(f"the offset {start + size:,} lies outside its {len(self.content):,} bytes")


@dataclass(frozen=True)
class Table:
    """A field is read by its slot, which is its place in the schema. An absent table has only defaults."""

    buffer: Buffer
    start: int | None

    def __bool__(self) -> bool:
        return self.start is not None

    def scalar(self, slot: int, code: str, default: Any = 0) -> Any:
        field = self._field(slot)
        if field is None:
            return default
        return self.buffer.scalar(field, code)

    def table(self, slot: int) -> "Table":
        field = self._field(slot)
        if field is None:
            return Table(self.buffer, None)
        return Table(self.buffer, self.buffer.follow(field))

    def array(self, slot: int, code: str) -> Array:
        return self.buffer.array(*self._vector(slot), code)

    def numbers(self, slot: int, code: str = "i") -> list[Any]:
        array = self.array(slot, code)
        self.buffer.spend(len(array))
        return list(array.tolist())

    def text(self, slot: int) -> str:
        array = self.array(slot, "B")
        self.buffer.spend(len(array))
        return array.tobytes().decode(errors="replace")

    def tables(self, slot: int) -> list["Table"]:
        start, _ = self._vector(slot)
        offsets = self.numbers(slot, "I")
        return [Table(self.buffer, start + _OFFSET_BYTES * index + offset) for index, offset in enumerate(offsets)]

    def _vector(self, slot: int) -> tuple[int, int]:
        """Where the items start, and how many they are."""
        field = self._field(slot)
        if field is None:
            return 0, 0
        start = self.buffer.follow(field)
        return start + _OFFSET_BYTES, self.buffer.scalar(start, "I")

    def _field(self, slot: int) -> int | None:
        if self.start is None:
            return None
        vtable = self.start - self.buffer.scalar(self.start, "i")
        entry = 4 + 2 * slot
        if entry >= self.buffer.scalar(vtable, "H"):
            return None
        offset: int = self.buffer.scalar(vtable + entry, "H")
        if not offset:
            return None
        return self.start + offset
