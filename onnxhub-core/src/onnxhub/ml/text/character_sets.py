"""Sets of characters as integers, in which bit n stands for code point n."""

import functools
import re
from collections.abc import Iterable
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

import numpy as np

from onnxhub.ir import Array

_CODE_POINTS = 0x110000
_SURROGATES = slice(0xD800, 0xE000)
_LISTED = (_parser.LITERAL, _parser.RANGE, _parser.NEGATE)


def set_of(characters: Iterable[str], *, negated: bool = False) -> int:
    """The set of these characters, or of all others."""
    member = np.zeros(_CODE_POINTS, bool)
    member[[ord(character) for character in characters]] = True
    return _packed(member ^ negated)


@functools.lru_cache(maxsize=64)
def class_members(code: Any, value: Any, flags: int) -> int:
    """The characters that Python's own engine accepts for one class, as its parser gives it."""
    if code == _parser.IN and not flags & re.IGNORECASE and all(kind in _LISTED for kind, _ in value):
        return _listed_members(value)
    state = _parser.State()
    state.flags = flags
    one = _parser.SubPattern(state, [(code, value)])
    runs = _compiler.compile(_parser.SubPattern(state, [(_parser.MAX_REPEAT, (1, _parser.MAXREPEAT, one))]))
    member = np.zeros(_CODE_POINTS, bool)
    for run in runs.finditer(_all_characters()):
        member[run.start() : run.end()] = True
    return _packed(member)


def _listed_members(items: Any) -> int:
    """The engine would try each of a long list of ranges on each character, which takes seconds."""
    member = np.zeros(_CODE_POINTS, bool)
    for kind, value in items:
        if kind == _parser.LITERAL:
            member[value] = True
        elif kind == _parser.RANGE:
            member[value[0] : value[1] + 1] = True
    return _packed(member ^ (items[0][0] == _parser.NEGATE))


def ranges_of(members: int) -> list[list[int]]:
    """The start and the stop of each run of members."""
    content = members.to_bytes(members.bit_length() // 8 + 1, "little")
    member = np.unpackbits(np.frombuffer(content, np.uint8), bitorder="little")
    edges = np.flatnonzero(np.diff(member, prepend=np.uint8(0)))
    ranges: list[list[int]] = edges.reshape(-1, 2).tolist()
    return ranges


@functools.cache
def _all_characters() -> str:
    return np.arange(_CODE_POINTS, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


def _packed(member: Array) -> int:
    member[_SURROGATES] = False
    return int.from_bytes(np.packbits(member, bitorder="little").tobytes(), "little")
