"""Reads the tables of a FlatBuffer by field number, with no generated code."""

from __future__ import annotations

import struct

import flatbuffers
import numpy as np
import numpy.typing as npt

from onnxhub.ir import Array

_MOST_READS = 4
"""How often a buffer may be read over. Many offsets could otherwise point at one large vector."""


class Buffer:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self._allowance = _MOST_READS * len(content)

    def root(self) -> FlatTable:
        return FlatTable(self, int(self.array(0, "<u4", 1)[0]))

    def array(self, start: int, dtype: npt.DTypeLike, count: int) -> Array:
        size = count * np.dtype(dtype).itemsize
        if start + size > len(self.content):
            raise ValueError("an array runs past its end")
        self._allowance -= size
        if self._allowance < 0:
            raise ValueError("its arrays overlap")
        return np.frombuffer(self.content, dtype, count, start)


class FlatTable:
    """A field that is absent gives its default. One that lies outside the buffer raises `ValueError`."""

    def __init__(self, buffer: Buffer, position: int) -> None:
        self._buffer = buffer
        self._table = flatbuffers.Table(buffer.content, position)

    def integer(self, field: int, default: int = 0, dtype: str = "<i4") -> int:
        return int(self.number(field, default, dtype))

    def number(self, field: int, default: float = 0.0, dtype: str = "<f4") -> float:
        position = self._position(field)
        if position is None:
            return default
        return float(self._buffer.array(position, dtype, 1)[0])

    def vector(self, field: int, dtype: npt.DTypeLike) -> Array:
        start = self._target(field)
        if start is None:
            return np.zeros(0, dtype)
        return self._buffer.array(start + 4, dtype, self._unsigned(start))

    def text(self, field: int) -> str:
        return self.vector(field, np.uint8).tobytes().decode(errors="replace")

    def table(self, field: int) -> FlatTable:
        position = self._target(field)
        if position is None:
            raise ValueError("a part of it is absent")
        return FlatTable(self._buffer, position)

    def tables(self, field: int) -> list[FlatTable]:
        start = self._target(field)
        if start is None:
            return []
        offsets = self.vector(field, "<u4").tolist()
        return [FlatTable(self._buffer, start + 4 * (index + 1) + offset) for index, offset in enumerate(offsets)]

    def _position(self, field: int) -> int | None:
        try:
            offset = self._table.Offset(4 + 2 * field)
        except (struct.error, TypeError):
            raise ValueError("an offset points outside it") from None
        if not offset:
            return None
        return int(self._table.Pos + offset)

    def _target(self, field: int) -> int | None:
        """Where a field that holds an offset points."""
        position = self._position(field)
        if position is None:
            return None
        return position + self._unsigned(position)

    def _unsigned(self, position: int) -> int:
        return int(self._buffer.array(position, "<u4", 1)[0])
