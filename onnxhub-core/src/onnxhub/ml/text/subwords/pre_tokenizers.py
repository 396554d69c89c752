"""The steps that split a text into the words that the model sees."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from onnxhub.ir import Array, Value
from onnxhub.ml.lookups import lookup
from onnxhub.ml.text.regex_syntax import Regex
from onnxhub.ml.text.subwords import oniguruma, unicode
from onnxhub.ml.text.subwords.streams import END, GAP, Stream, in_bytes

BEHAVIORS = ("Removed", "Isolated", "Contiguous", "MergedWithPrevious", "MergedWithNext")
_CONTRACTIONS = ("s", "t", "m", "d", "re", "ve", "ll")
_OTHER, _LETTER, _NUMBER, _SPACE, _MARK = range(5)


class PreTokenizer(Protocol):
    def apply(self, stream: Stream) -> Stream: ...


@dataclass(frozen=True, eq=False)
class Split:
    pattern: Regex | Array
    """A bool table matches each of its characters alone."""
    behavior: str
    invert: bool = False

    def apply(self, stream: Stream) -> Stream:
        if isinstance(self.pattern, Regex):
            is_first, is_match = oniguruma.find(stream, self.pattern)
        else:
            is_first = is_match = stream.has(self.pattern)
        changes = stream.op.Xor(is_match, stream.before(is_match))
        if self.invert:
            is_match = ~is_match & stream.is_character
        if self.behavior == "Removed":
            kept = stream.overwritten(is_match, GAP)
            return kept.cut(is_first) if self.invert else kept
        cuts = {
            "Isolated": lambda: is_first | changes,
            "Contiguous": lambda: changes,
            "MergedWithPrevious": lambda: (is_first | changes) & ~(changes & is_match),
            "MergedWithNext": lambda: (is_first | changes) & ~(changes & ~is_match),
        }
        return stream.cut(cuts[self.behavior]())


@dataclass(frozen=True)
class Metaspace:
    replacement: str
    prepend_scheme: str
    split: bool

    def apply(self, stream: Stream) -> Stream:
        code = ord(self.replacement)
        stream = stream.overwritten(stream.equals(ord(" ")), code)
        lacks_prefix = stream.is_start & ~stream.equals(code)
        if self.prepend_scheme == "first":
            lacks_prefix = lacks_prefix & stream.before(stream.equals(END))
        if self.prepend_scheme != "never":
            stream = stream.inserted(lacks_prefix, code)
        return stream.cut(stream.equals(code)) if self.split else stream


@dataclass(frozen=True)
class ByteLevel:
    """Splits as GPT-2 does, and spells each byte as one printable character."""

    add_prefix_space: bool
    use_regex: bool

    def apply(self, stream: Stream) -> Stream:
        if self.add_prefix_space:
            stream = stream.inserted(stream.is_start & ~stream.equals(ord(" ")), ord(" "))
        if self.use_regex:
            stream = stream.cut(_gpt2_starts(stream))
        return in_bytes(stream, stream.is_character, unicode.codes_of(byte_alphabet()))


@functools.cache
def byte_alphabet() -> str:
    """The character for each byte: itself if that is printable, or else the next from U+0100 on."""
    substitutes = map(chr, range(256, 512))
    return "".join(c if c.isprintable() and c != " " else next(substitutes) for c in map(chr, range(256)))


def _gpt2_starts(stream: Stream) -> Value:
    r"""Where the matches of `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+` start.

    Each place's neighbours decide that, which is several times as fast as the regex engine.
    """
    op = stream.op
    table = np.full(unicode.TABLE_SIZE, _OTHER, np.uint8)
    table[unicode.members(*unicode.categories("L"))] = _LETTER
    table[unicode.members(*unicode.categories("N"))] = _NUMBER
    table[unicode.members(r"\s")] = _SPACE
    table[END:] = _MARK
    kinds = stream.has(table)
    is_visible = kinds < _SPACE
    is_last_space = op.Equal(kinds, _SPACE) & stream.after(is_visible)
    follows_blank = is_visible & stream.before(stream.equals(ord(" ")))
    starts = (~op.Equal(kinds, stream.before(kinds)) & ~follows_blank) | is_last_space

    second = stream.after(stream.codes)
    both = second * 2**32 + stream.after(second)
    short = [ord(ending) for ending in _CONTRACTIONS if len(ending) == 1]
    long = [ord(ending[0]) * 2**32 + ord(ending[1]) for ending in _CONTRACTIONS if len(ending) == 2]
    is_apostrophe = starts & stream.equals(ord("'"))
    opens_short = is_apostrophe & (lookup(op, second, short) >= 0)
    opens_long = is_apostrophe & (lookup(op, both, long) >= 0)
    follows_contraction = stream.before(opens_short, 2) | stream.before(opens_long, 3)
    return (starts & ~stream.before(opens_short | opens_long)) | follows_contraction
