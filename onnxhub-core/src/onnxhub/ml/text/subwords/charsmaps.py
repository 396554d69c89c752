"""SentencePiece's compiled table of replacements, and the way in which the `tokenizers` library applies it."""

from __future__ import annotations

import functools
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from onnxhub.errors import OnnxHubError, UnsupportedError
from onnxhub.ir import Value
from onnxhub.ml.text.code_points import following, preceding, take
from onnxhub.ml.text.regex_engine import any_true
from onnxhub.ml.text.subwords.character_maps import DELETED, KEPT, CharacterMap
from onnxhub.ml.text.subwords.piece_tables import PieceTable
from onnxhub.ml.text.subwords.streams import END, Stream, table_of, utf8_widths
from onnxhub.ml.text.subwords.unicode import members

_MOST_PREFIXES = 2_000_000
_SHORT_CLUSTER = 5
"""The most bytes in a grapheme cluster that the library replaces as a whole."""
_JOINING = ("GCB=Extend", "GCB=SpacingMark")
_ZERO_WIDTH_JOINER = "\u200d"


def read_charsmap(content: bytes, most_bytes: int) -> dict[str, str]:
    """The replacement of each key of at most so many bytes.

    The content is the size of a trie, the trie as a double array in the layout of darts-clone, and the replacements.
    """
    size = int.from_bytes(content[:4], "little")
    try:
        units = np.frombuffer(content, "<u4", size // 4, offset=4).tolist()
        return _walked(units, content[4 + size :], most_bytes)
    except (ValueError, IndexError):
        raise OnnxHubError("the tokenizer's precompiled_charsmap is damaged: save the tokenizer again") from None


def _walked(units: list[int], strings: bytes, most_bytes: int) -> dict[str, str]:
    def base_of(place: int) -> int:
        return place ^ (units[place] >> 10 << ((units[place] & 0x200) >> 6))

    @functools.cache
    def replacement(base: int) -> str:
        start = units[base] & 0x7FFFFFFF
        return strings[start : strings.index(0, start)].decode()

    children = defaultdict(list)
    for place, unit in enumerate(units):
        if 0 < (label := unit & 0x800000FF) < 256:
            children[place ^ label].append((bytes([label]), base_of(place), unit & 0x100))
    found: dict[str, str] = {}
    level = [(b"", base_of(0), 0)]
    budget = _MOST_PREFIXES
    for _ in range(most_bytes):
        budget -= sum(len(children[base]) for _, base, _ in level)
        if budget < 0:
            raise ValueError("the trie has a cycle")
        level = [(key + byte, child, is_key) for key, base, _ in level for byte, child, is_key in children[base]]
        found |= {key.decode(): replacement(base) for key, base, is_key in level if is_key}
    return found


@dataclass(frozen=True, eq=False)
class Precompiled:
    """A short grapheme cluster that starts with a key is replaced whole, by the shortest such key's replacement.
    In any other, each character is replaced by itself."""

    characters: CharacterMap
    sequences: dict[str, str]
    """The longer keys that start with no other key."""

    @classmethod
    def of(cls, content: bytes) -> Precompiled:
        changes = read_charsmap(content, _SHORT_CLUSTER)
        shortest = {old: new for old, new in changes.items() if not any(old[:n] in changes for n in range(1, len(old)))}
        characters = CharacterMap.of({old: new for old, new in shortest.items() if len(old) == 1})
        return cls(characters, {old: new for old, new in shortest.items() if len(old) > 1})

    def apply(self, stream: Stream) -> Stream:
        choices = stream.has(self.characters.choices)
        may_join = stream.has(members(*_JOINING, "GCB=Prepend") | table_of("\r" + _ZERO_WIDTH_JOINER))
        (choices,) = stream.op.if_(any_true(may_join), lambda: [self._by_clusters(stream, choices)], lambda: [choices])
        longer = [list(map(ord, new)) for new in self.sequences.values()]
        return stream.replaced(choices, self.characters.replacements + longer)

    def _by_clusters(self, stream: Stream, choices: Value) -> Value:
        op, is_first = stream.op, ~_continues_cluster(stream)
        stops = stream.after(following(is_first))
        offsets = op.CumSum(utf8_widths(stream), 0, exclusive=1)
        is_short = is_first & (take(offsets, stops) - offsets <= _SHORT_CLUSTER)
        found, lengths = PieceTable.of(list(self.sequences)).longest(stream, stream.places)
        has_sequence = is_short & (lengths > 0) & (stream.places + lengths <= stops)
        choices = op.Where(has_sequence, found + len(self.characters.replacements), choices)
        is_replaced = is_short & (choices > KEPT)
        return op.Where(~is_first & take(is_replaced, preceding(is_first)), DELETED, choices)

    def of_text(self, text: str) -> str:
        if "\r\n" in text or members(*_JOINING, "GCB=Prepend")[list(map(ord, text))].any():
            raise UnsupportedError(f"the added token {text!r} is normalized and has a combining mark: not handled")
        return self.characters.of_text(text)


def _continues_cluster(stream: Stream) -> Value:
    """Where Unicode's annex 29 allows no break before a character. Flags are left out: they are never short."""

    def is_of(*names: str) -> Value:
        return stream.has(members(*names))

    def last_before(mask: Value, skipped: Value) -> Value:
        return stream.before(take(mask, preceding(~skipped)))

    is_control = is_of("GCB=Control") | stream.equals(ord("\r")) | stream.equals(ord("\n")) | (stream.codes >= END)
    is_joiner, is_picture = stream.equals(ord(_ZERO_WIDTH_JOINER)), is_of("Extended_Pictographic")
    in_emoji = is_picture & stream.before(is_joiner & last_before(is_picture, is_of("GCB=Extend")))

    is_consonant, is_linker, is_extender = is_of("InCB=Consonant"), is_of("InCB=Linker"), is_of("InCB=Extend")
    in_conjunct = (
        is_consonant & last_before(is_linker, is_extender) & last_before(is_consonant, is_extender | is_linker)
    )

    is_lead, is_vowel, is_tail = is_of("GCB=L"), is_of("GCB=V"), is_of("GCB=T")
    in_syllable = stream.before(is_lead) & (is_lead | is_vowel) | stream.before(is_vowel) & (is_vowel | is_tail)

    is_attached = is_of(*_JOINING) | is_joiner | stream.before(is_of("GCB=Prepend"))
    is_joined = (is_attached | in_emoji | in_conjunct | in_syllable) & ~is_control & ~stream.before(is_control)
    return is_joined | stream.equals(ord("\n")) & stream.before(stream.equals(ord("\r")))
