"""Rewrites Java's regular expressions with every class spelled out, in a syntax that Python and onnxruntime share."""

from __future__ import annotations

import functools
import re
import string
import unicodedata
from dataclasses import dataclass

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array

_CODE_POINTS = 0x110000
_ESCAPE = r"\\(?:[pP]\{\w+\}|[pP]\w|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|.)"
_PIECE = re.compile(
    rf"(?P<syntax>\(\?:|\((?!\?)|[)|*+?]|\{{\d+(?:,\d*)?\}})|\[\^?\]?(?:{_ESCAPE}|[^\]\\])*\]|{_ESCAPE}|.", re.S
)
_ITEM = re.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", re.S)
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "a": "\a", "e": "\x1b"}
_ASCII = {
    "Lower": string.ascii_lowercase,
    "Upper": string.ascii_uppercase,
    "Alpha": string.ascii_letters,
    "Alnum": string.ascii_letters + string.digits,
    "Punct": string.punctuation,
    "XDigit": string.hexdigits,
    "Blank": " \t",
    "ASCII": "".join(map(chr, range(128))),
    "w": string.ascii_letters + string.digits + "_",
    **dict.fromkeys(["Digit", "d"], string.digits),
    **dict.fromkeys(["Space", "s"], string.whitespace),
}


@dataclass(frozen=True)
class Pattern:
    text: str
    others: str | None
    """If the pattern is one class, alone or with `+`: the class of all other characters."""


def translated(pattern: str) -> Pattern:
    pieces = list(_PIECE.finditer(pattern))
    try:
        written = [
            piece[0].replace("(?:", "(").replace("(", "(?:") if piece["syntax"] else _written(_class(piece[0]))
            for piece in pieces
        ]
    except UnsupportedError as error:
        raise UnsupportedError(f"its pattern {pattern!r} cannot be converted: {error}") from error
    is_class = bool(pieces) and not pieces[0]["syntax"] and written[1:] in ([], ["+"])
    return Pattern("".join(written), _written(~_class(pieces[0][0])) if is_class else None)


def _members(characters: str) -> Array:
    member = np.zeros(_CODE_POINTS, bool)
    member[list(map(ord, characters))] = True
    return member


def _class(piece: str) -> Array:
    if piece in "^$([{":
        raise UnsupportedError("it uses an anchor, a flag or lookaround")
    if piece == ".":
        return ~_members("\n\r\x85\u2028\u2029")
    if not piece.startswith("["):
        return _item(piece)
    negated, member = piece.startswith("[^"), _members("")
    inside = piece[1 + negated : -1]
    if re.search(r"\[|&&", re.sub(_ESCAPE, "", inside)):
        raise UnsupportedError("it has a class within a class")
    for first, last in _ITEM.findall(inside):
        start = _item(first)
        if last and start.sum() == 1:
            member[start.argmax() : _item(last).argmax() + 1] = True
        else:
            member |= start | (_members("-") | _item(last) if last else False)
    return member ^ negated


def _item(item: str) -> Array:
    if len(item) == 1 or not item[1].isalnum():
        return _members(item[-1])
    letter, rest = item[1], item[2:].strip("{}")
    if letter in _CONTROLS or (letter in "xu" and rest):
        return _members(_CONTROLS.get(letter) or chr(int(rest, 16)))
    name = rest if letter in "pP" else letter.lower()
    if name in _ASCII:
        return _members(_ASCII[name]) ^ letter.isupper()
    if letter in "pP" and re.fullmatch(r"(Is)?[LMNPSZ][a-z]?", name):
        return np.asarray(np.char.startswith(_categories(), name.removeprefix("Is")) ^ letter.isupper())
    raise UnsupportedError(f"it uses {item}")


@functools.cache
def _categories() -> Array:
    return np.array(list(map(unicodedata.category, map(chr, range(_CODE_POINTS)))))


def _written(member: Array) -> str:
    member = member.copy()
    member[0xD800:0xE000] = False
    spans = np.flatnonzero(np.diff(member, prepend=False, append=False)).reshape(-1, 2).tolist()
    if not spans:
        raise UnsupportedError("one of its classes holds no character, or all of them")
    return "[" + "".join(f"{_character(start)}-{_character(stop - 1)}" for start, stop in spans) + "]"


def _character(code: int) -> str:
    return f"\\x{code:02x}" if code < 128 else chr(code)
