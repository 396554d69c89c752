"""The patterns of a tokenizer, which are Oniguruma's, for our own regex engine."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Array, Value
from onnxhub.ml.text.code_points import CodePoints
from onnxhub.ml.text.regex import matches_among
from onnxhub.ml.text.regex_syntax import Character, Regex, all_nodes, width
from onnxhub.ml.text.subwords import unicode
from onnxhub.ml.text.subwords.streams import END, Stream

_LONGEST_PATTERN = 2_000
_ITEM = re.compile(r"\\[pP]\{[^}]*\}|\\x\{[0-9a-fA-F]{1,6}\}|\\.|\(\?i:[^)]*\)|\(\?(?:<?[=!]|.)|\[\^?\]?|&&|.", re.S)
_SAME_ESCAPES = "rntfvuA"
_SAME_GROUPS = ("(?:", "(?=", "(?!", "(?<=", "(?<!")
_PLAIN_WITHOUT_CASE = re.compile(r"\(\?i:(?:(?!s[st]|f[fl])['|a-hj-z\[\]])*\)")
"""The engines fold the case of `i` differently, and Oniguruma finds `ss` in `ß`."""


class Matched(NamedTuple):
    """Two masks over a stream."""

    is_first: Value
    is_inside: Value


@dataclass(frozen=True, eq=False)
class _Words(CodePoints):
    """A stream as the engine sees it, with each word as a text."""

    @property
    def is_end(self) -> Value:
        return self.codes >= END

    def is_in(self, members: int) -> Value:
        if members.bit_count() == 1:
            return self.op.Equal(self.codes, members.bit_length() - 1)
        content = np.frombuffer(members.to_bytes(unicode.TABLE_SIZE // 8, "little"), np.uint8)
        return Stream(self.codes).has(np.unpackbits(content, bitorder="little").astype(bool))


def find(stream: Stream, regex: Regex) -> Matched:
    """The matches within each word."""
    matches = matches_among(_Words(stream.codes, stream.op.constant(np.zeros(0, object))), regex)
    return Matched(stream.marked(matches.starts), stream.covered(matches.starts, matches.stops))


def literal(text: str) -> Regex:
    """The pattern that matches this text."""
    return _checked(text, re.escape(text))


def translated(pattern: str) -> Regex:
    """The same pattern in Python's syntax. What the two may read differently is refused."""
    parts = []
    in_class = False
    for item in _ITEM.findall(pattern[:_LONGEST_PATTERN]):
        part = _translated_item(item, in_class)
        if part is None:
            raise UnsupportedError(f"the tokenizer's pattern {pattern!r} has {item!r}, which is not handled")
        parts.append(part)
        in_class = item.startswith("[") or (in_class and item != "]")
    return _checked(pattern, "".join(parts))


def _checked(given: str, pattern: str) -> Regex:
    if len(given) > _LONGEST_PATTERN:
        raise UnsupportedError(f"the tokenizer has a pattern of over {_LONGEST_PATTERN:,} characters, the limit")
    regex = Regex(pattern, re.MULTILINE)
    try:
        nodes = regex.nodes
    except (UnsupportedError, RecursionError, OverflowError) as error:
        cause = str(error).rpartition("cannot be converted: ")[2]
        raise UnsupportedError(f"the tokenizer's pattern {given!r} cannot be converted: {cause}") from None
    if not width(nodes)[0] or Character(None) in all_nodes(nodes):
        raise UnsupportedError(f"the tokenizer's pattern {given!r} can match nothing, which is not handled")
    return regex


def _translated_item(item: str, in_class: bool) -> str | None:
    if in_class and (item.startswith("[") or item == "&&"):
        return None
    if item.startswith("(?"):
        return item if item in _SAME_GROUPS or _PLAIN_WITHOUT_CASE.fullmatch(item) else None
    if not item.startswith("\\") or len(item) == 1 or not item[1].isalnum() or item[1] in _SAME_ESCAPES:
        return item
    if item.startswith(r"\x{"):
        return rf"\U{int(item[3:-1], 16):08x}"
    if item == r"\z":
        return r"\Z"
    names = [item.lower()] if item[1] in "sSwWdD" else unicode.categories(item[3:-1])
    if not names:
        return None
    ranges = _ranges(unicode.members(*names) ^ item[1].isupper())
    return ranges if in_class else f"[{ranges}]"


def _ranges(table: Array) -> str:
    edges = np.flatnonzero(np.diff(table[: unicode.CODE_POINTS], prepend=False, append=False))
    return "".join(rf"\U{start:08x}-\U{stop - 1:08x}" for start, stop in edges.reshape(-1, 2))
