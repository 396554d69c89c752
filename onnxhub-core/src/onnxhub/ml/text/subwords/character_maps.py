"""Replaces each character by any number of others."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from onnxhub.ir import Array
from onnxhub.ml.text.subwords.streams import SAME, Stream
from onnxhub.ml.text.subwords.unicode import TABLE_SIZE

KEPT, DELETED = 0, 1
"""The first two replacements of every map."""


@dataclass(frozen=True, eq=False)
class CharacterMap:
    choices: Array
    """The table of each character's place among the replacements."""
    replacements: list[list[int]]

    @classmethod
    def of(cls, changes: Mapping[str, str], deleted: Array | None = None) -> CharacterMap:
        """`deleted` is a bool table, and comes before the changes."""
        numbers = {"": DELETED}
        choices = np.zeros(TABLE_SIZE, np.int32)
        for old, new in changes.items():
            choices[ord(old)] = numbers.setdefault(new, len(numbers) + 1)
        if deleted is not None:
            choices[deleted] = DELETED
        return cls(choices, [[SAME], *(list(map(ord, new)) for new in numbers)])

    def with_spaces_round(self, table: Array) -> CharacterMap:
        """The map that also puts a space on each side of these characters, which it must have kept as they are."""
        choices = np.where(table, np.int32(len(self.replacements)), self.choices)
        return CharacterMap(choices, [*self.replacements, [ord(" "), SAME, ord(" ")]])

    def apply(self, stream: Stream) -> Stream:
        return stream.replaced(stream.has(self.choices), self.replacements)

    def of_text(self, text: str) -> str:
        return "".join(
            character if code == SAME else chr(code)
            for character in text
            for code in self.replacements[self.choices[ord(character)]]
        )
