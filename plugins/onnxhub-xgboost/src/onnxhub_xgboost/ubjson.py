"""Reads Universal Binary JSON as XGBoost writes it. Typed arrays become NumPy views of the file's bytes."""

import struct
from typing import Any

import numpy as np

from onnxhub.plugins import NESTING

_NUMBERS = {ord(mark): struct.Struct(f">{code}") for mark, code in zip("iUIlLdD", "bBhiqfd", strict=True)}
_OBJECT, _ARRAY, _TEXT = b"{[S"
_WORDS = {ord("Z"): None, ord("T"): True, ord("F"): False}


class _Reader:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.at = 0

    def mark(self) -> int:
        self.at += 1
        return self.content[self.at - 1]

    def takes(self, mark: str) -> bool:
        found = self.content[self.at] == ord(mark)
        self.at += found
        return found

    def number(self, mark: int) -> Any:
        form = _NUMBERS[mark]
        self.at += form.size
        return form.unpack_from(self.content, self.at - form.size)[0]

    def length(self) -> int:
        form = _NUMBERS[self.content[self.at]]
        (length,) = form.unpack_from(self.content, self.at + 1)
        self.at += 1 + form.size
        if not isinstance(length, int) or not 0 <= length <= len(self.content) - self.at:
            raise IndexError
        return length

    def text(self) -> str:
        length = self.length()
        self.at += length
        return self.content[self.at - length : self.at].decode()

    def value(self, depth: int) -> Any:
        mark = self.mark()
        if depth > NESTING:
            raise ValueError(f"it is nested over {NESTING} deep")
        if mark == _OBJECT:
            items = {}
            while not self.takes("}"):
                key = self.text()
                items[key] = self.value(depth + 1)
            return items
        if mark == _ARRAY:
            return self.array(depth + 1)
        return self.text() if mark == _TEXT else _WORDS[mark] if mark in _WORDS else self.number(mark)

    def array(self, depth: int) -> Any:
        form = _NUMBERS[self.mark()] if self.takes("$") else None
        if not self.takes("#"):
            items = []
            while not self.takes("]"):
                items.append(self.value(depth))
            return items
        count = self.length()
        if form is None:
            return [self.value(depth) for _ in range(count)]
        self.at += count * form.size
        if self.at > len(self.content):
            raise IndexError
        return np.frombuffer(self.content, form.format, count, self.at - count * form.size)


def loads(content: bytes) -> Any:
    reader = _Reader(content)
    try:
        return reader.value(0)
    except (IndexError, struct.error):
        raise ValueError("it is cut short") from None
    except KeyError:
        raise ValueError(f"byte {reader.at - 1} starts no value") from None
