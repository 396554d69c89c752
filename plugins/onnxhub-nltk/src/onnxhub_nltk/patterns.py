"""Rewrites a pattern of the package `regex`, with which NLTK matches, so that Python's `re` gives the same matches.

The two differ in their classes: for `regex`, a combining accent is a word character, and `²` is none. So each class is
spelled out, as the characters that `regex` itself accepts for it.
"""

import functools
import re
import sys
from typing import Any

from onnxhub import UnsupportedError
from onnxhub.ml.text import Regex

_SET = r"\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]"
_CODE = r"\\(?:x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|N\{[^}]*\}|0[0-7]{0,2}|[0-7]{3}|[afnrtv]|[^0-9A-Za-z])"
_PIECE = re.compile(
    rf"""
      (?P<set>{_SET}|\\[dDsSwWh]|\\[pP](?:\{{[^}}]*\}}|\w))
    | (?P<boundary>\\[bB])
    | (?P<dropped>\A(?:\(\?[aimsux]+\))+|\(\?\#[^)]*\))
    | (?P<repeat>(?:[*+?]|\{{(?:\d+|\d*,\d*)\}})[?+]?)
    | (?P<reference>\\[1-9]\d?(?![0-7])|\(\?P=\w+\))
    | (?P<syntax>\(\?(?:[:=!]|<[=!]|P<\w+>)|\((?![?*])|[)|^$.]|\\[AZ])
    | (?P<letter>{_CODE}|[^\\\[({{]|\{{(?![deis\d\s<=+,]+[:}}]))
    """,
    re.VERBOSE | re.DOTALL,
)
"""What both packages read alike. It leaves out fuzzy matching, as in `{e<=1}`, and flags for a part of a pattern."""
_IGNORED_IF_VERBOSE = re.compile(r"(?:\s|#[^\n]*)*")
_KEPT_FLAGS = re.MULTILINE | re.DOTALL


def for_re(pattern: Any) -> re.Pattern[str]:
    """From a pattern that NLTK has compiled. Earlier releases compile with `re`."""
    return pattern if isinstance(pattern, re.Pattern) else _rewritten(pattern.pattern, int(pattern.flags))


def like(model: Any, source: str) -> re.Pattern[str]:
    """A new pattern, whose classes mean what they do in one of NLTK's."""
    return re.compile(source) if isinstance(model, re.Pattern) else _rewritten(source, re.UNICODE)


@functools.lru_cache(maxsize=256)
def _rewritten(source: str, flags: int) -> re.Pattern[str]:
    regex = sys.modules["regex"]
    class_flags = regex.IGNORECASE | regex.ASCII | regex.UNICODE
    if flags & ~(class_flags | regex.VERBOSE | regex.VERSION0 | _KEPT_FLAGS):
        raise UnsupportedError(f"the pattern {source!r} cannot be converted: it has a flag that Python's re lacks")
    parts: list[str] = []
    for piece in _pieces(source, is_verbose=bool(flags & regex.VERBOSE)):
        kind, text = piece.lastgroup, piece[0]
        if kind == "set" or (kind == "letter" and flags & regex.IGNORECASE):
            parts.append(_spelled_out(text, flags & class_flags))
        elif kind == "boundary":
            parts.append(_boundary(_spelled_out(r"\w", flags & class_flags), is_negated=text == r"\B"))
        elif kind == "repeat" and text in ("*+", "++") and parts[-1].startswith("["):
            # A run that gives nothing back is one that no further member follows.
            parts.append(f"{text[0]}(?!{parts[-1]})")
        elif kind == "reference" and flags & regex.IGNORECASE:
            raise UnsupportedError(f"the pattern {source!r} cannot be converted: it refers to a group in any case")
        elif kind == "reference":
            parts.append(f"(?:{text})")
        elif kind != "dropped":
            parts.append(text)
    rewritten = Regex("".join(parts), flags & _KEPT_FLAGS)
    try:
        _ = rewritten.nodes
    except UnsupportedError as error:
        # Spelled out, the pattern may fill pages.
        raise UnsupportedError(str(error).replace(repr(rewritten.pattern), repr(source))) from error
    return rewritten.compiled


def _pieces(source: str, *, is_verbose: bool) -> list[re.Match[str]]:
    pieces: list[re.Match[str]] = []
    place = 0
    while True:
        if is_verbose and (ignored := _IGNORED_IF_VERBOSE.match(source, place)):
            place = ignored.end()
        if place == len(source):
            return pieces
        piece = _PIECE.match(source, place)
        if piece is None:
            raise UnsupportedError(f"the pattern {source!r} cannot be converted, from {source[place:][:12]!r} on")
        pieces.append(piece)
        place = piece.end()


def _boundary(word: str, *, is_negated: bool) -> str:
    if is_negated:
        return f"(?:(?<={word})(?={word})|(?<!{word})(?!{word}))"
    return f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"


@functools.lru_cache(maxsize=512)
def _spelled_out(one_character: str, flags: int) -> str:
    runs = sys.modules["regex"].finditer(f"(?:{one_character})+", _all_characters(), flags)
    ranges = "".join(f"{re.escape(run[0][0])}-{re.escape(run[0][-1])}" for run in runs)
    return f"[{ranges}]" if ranges else r"[^\s\S]"


@functools.cache
def _all_characters() -> str:
    return "".join(map(chr, range(sys.maxunicode + 1)))
