"""What the `tokenizers` library knows of each character. `tools/unicode_tables.py` writes the data."""

import functools
import json
import unicodedata
from importlib import resources
from typing import Any

import numpy as np

from onnxhub.ir import Array

CODE_POINTS = 0x110000
TABLE_SIZE = CODE_POINTS + 256
"""A table has an item for each code point, and one more block for the marks of a stream."""

_HANGUL_SYLLABLES = [chr(code) for code in range(0xAC00, 0xD7A4)]


@functools.cache
def _tables() -> dict[str, Any]:
    tables: dict[str, Any] = json.loads(resources.files(__package__).joinpath("unicode.json").read_bytes())
    return tables


def codes_of(text: str) -> Array:
    """A text's code points, as int64."""
    return np.frombuffer(text.encode("utf-32-le"), "<u4").astype(np.int64)


def members(*names: str) -> Array:
    """The bool table of the characters that are in any of these classes."""
    table = np.zeros(TABLE_SIZE, bool)
    for name in names:
        edges = _tables()[name]
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            table[start:stop] = True
    return table


def characters(name: str) -> str:
    """The members of a class."""
    return "".join(map(chr, np.flatnonzero(members(name))))


def categories(name: str) -> list[str]:
    """The general categories that a name such as `L` or `Lu` stands for. There are none for any other name."""
    return [known for known in _tables() if len(known) == 2 and known.istitle() and name in (known, known[0])]


def changes(name: str) -> dict[str, str]:
    """What each character that changes becomes."""
    return dict(_tables()[name])


@functools.cache
def decompositions(compatible: bool) -> dict[str, str]:
    """Each character's full decomposition."""
    hangul = {syllable: unicodedata.normalize("NFD", syllable) for syllable in _HANGUL_SYLLABLES}
    canonical = changes("canonical") | hangul
    return canonical | changes("compatible") if compatible else canonical


@functools.cache
def compositions() -> dict[str, str]:
    """The character that each pair is joined to."""
    pairs = changes("compositions")
    for syllable in _HANGUL_SYLLABLES:
        letters = unicodedata.normalize("NFD", syllable)
        pairs[unicodedata.normalize("NFC", letters[:-1]) + letters[-1]] = syllable
    return pairs


def combining_classes() -> Array:
    """The table of each character's canonical combining class."""
    table = np.zeros(TABLE_SIZE, np.uint8)
    classes = _tables()["combining classes"]
    table[codes_of("".join(classes))] = list(classes.values())
    return table
