"""Finds the weights' bytes in a serialised model, so that they are read and written without protobuf.

It would hold them twice over: once in the message, and once more while that is parsed or serialised.
"""

from __future__ import annotations

import itertools
import mmap
from collections.abc import Iterator
from typing import NamedTuple

Content = bytes | mmap.mmap

_VARINT, _WITH_LENGTH = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_LONGEST_VARINT = 10

GRAPH, INITIALIZER, RAW_DATA = (number << 3 | _WITH_LENGTH for number in (7, 5, 9))
"""The tags that lead from a model to the bytes of one of its weights."""


class Field(NamedTuple):
    tag: int
    start: int
    payload: int
    """Where its content starts, after the tag and the length."""
    end: int


def fields(content: Content, start: int, end: int) -> Iterator[Field]:
    """Those of the message between these offsets. Raises `ValueError` if there is none."""
    while start < end:
        tag, payload = _read_varint(content, start, end)
        kind = tag & 7
        if kind == _VARINT:
            _, stop = _read_varint(content, payload, end)
        elif kind == _WITH_LENGTH:
            length, payload = _read_varint(content, payload, end)
            stop = payload + length
        elif kind in _FIXED_BYTES:
            stop = payload + _FIXED_BYTES[kind]
        else:
            raise ValueError("a field is of no known kind")
        if stop > end:
            raise ValueError("a field is cut short")
        yield Field(tag, start, payload, stop)
        start = stop


def _read_varint(content: Content, start: int, end: int) -> tuple[int, int]:
    """The number, and the offset after it."""
    number = 0
    for count, byte in enumerate(content[start : min(start + _LONGEST_VARINT, end)]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, start + count + 1
    raise ValueError("a number is cut short")


def heading(tag: int, length: int) -> bytes:
    """What stands before the content of a field with a length. The tag must fit one byte."""
    groups = [length >> shift & 0x7F for shift in range(0, max(length.bit_length(), 1), 7)]
    return bytes(itertools.chain([tag], (group | 0x80 for group in groups[:-1]), groups[-1:]))
