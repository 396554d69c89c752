"""The steps that change a text before it is split. Each also works on a Python string, for the added tokens."""

from __future__ import annotations

import functools
import unicodedata
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from onnxhub.ir import Step, Value
from onnxhub.ml.lookups import lookup
from onnxhub.ml.text.code_points import following, preceding, take
from onnxhub.ml.text.regex_engine import any_true
from onnxhub.ml.text.regex_syntax import Regex
from onnxhub.ml.text.subwords import oniguruma, unicode
from onnxhub.ml.text.subwords.character_maps import CharacterMap
from onnxhub.ml.text.subwords.streams import END, FIRST_TOKEN, SAME, Stream

_ASCII = 128


class Normalizer(Protocol):
    def apply(self, stream: Stream) -> Stream: ...

    def of_text(self, text: str) -> str: ...


@dataclass(frozen=True)
class OrderMarks:
    """Sorts each run of combining marks by their classes, as follows a decomposition."""

    def apply(self, stream: Stream) -> Stream:
        op = stream.op
        classes = stream.has(unicode.combining_classes())

        def in_order() -> list[Value]:
            runs = op.CumSum(op.Equal(classes, 0).astype(np.int64), 0)
            keys = runs * 256 + classes
            _, places = op.node("TopK", keys, op.Shape(keys), axis=0, largest=0)
            return [take(stream.codes, places)]

        is_misplaced = (classes > 0) & (classes < stream.before(classes))
        return Stream(op.if_(any_true(is_misplaced), in_order, lambda: [stream.codes])[0])

    def of_text(self, text: str) -> str:
        return unicodedata.normalize("NFD", text)


@dataclass(frozen=True)
class Compose:
    """Joins letters and marks, in a text that is decomposed and in order. In each turn a letter takes one mark."""

    def apply(self, stream: Stream) -> Stream:
        op, pairs = stream.op, unicode.compositions()
        keys = unicode.codes_of("".join(pairs)).reshape(-1, 2) @ np.array([FIRST_TOKEN, 1])
        composites = unicode.codes_of("".join(pairs.values()))

        def turn(_: Value, codes: Value) -> Step:
            now = Stream(codes)
            classes = now.has(unicode.combining_classes())
            earlier = now.before(classes)
            letters = now.before(preceding(op.Equal(classes, 0)))
            joined = lookup(op, take(codes, letters) * FIRST_TOKEN + op.Min(codes, END), keys, composites)
            can_join = (joined >= 0) & (op.Equal(earlier, 0) | (earlier < classes))
            joins = can_join & (now.before(preceding(can_join)) <= letters)
            codes = op.ScatterElements(codes, op.Compress(letters, joins, axis=0), op.Compress(joined, joins, axis=0))
            return Step([Stream(codes).where(~joins).codes], condition=any_true(joins))

        return Stream(op.loop(turn, [stream.codes])[0])

    def of_text(self, text: str) -> str:
        return unicodedata.normalize("NFC", text)


@dataclass(frozen=True)
class Strip:
    left: bool
    right: bool

    def apply(self, stream: Stream) -> Stream:
        is_space, is_mark = stream.has(unicode.members("space")), ~stream.is_character
        return stream.where(~spaces_beside(is_space, is_mark if self.left else None, is_mark if self.right else None))

    def of_text(self, text: str) -> str:
        spaces = unicode.characters("space")
        return text.lstrip(spaces * self.left).rstrip(spaces * self.right)


@dataclass(frozen=True)
class Replace:
    pattern: Regex
    content: str

    def apply(self, stream: Stream) -> Stream:
        is_first, is_inside = oniguruma.find(stream, self.pattern)
        choices = is_inside.astype(np.int64) + is_first.astype(np.int64)
        return stream.replaced(choices, [[SAME], [], list(map(ord, self.content))])

    def of_text(self, text: str) -> str:
        return self.pattern.compiled.sub(lambda _: self.content, text)


@dataclass(frozen=True)
class Prepend:
    text: str

    def apply(self, stream: Stream) -> Stream:
        return stream.prefixed(stream.is_start, self.text)

    def of_text(self, text: str) -> str:
        return text and self.text + text


@dataclass(frozen=True)
class WithAsciiShortcut:
    """Steps that make at most one character of each ASCII one, whatever is beside it. Most batches need one lookup."""

    steps: tuple[Normalizer, ...]

    def apply(self, stream: Stream) -> Stream:
        op = stream.op

        def in_full() -> list[Value]:
            return [functools.reduce(lambda now, step: step.apply(now), self.steps, stream).codes]

        def by_lookup() -> list[Value]:
            table = [ord(new) if (new := self.of_text(chr(code))) else -1 for code in range(_ASCII)]
            mapped = stream.overwritten(stream.is_character, take(op.constant(table), characters))
            return [mapped.where(mapped.codes > -1).codes]

        characters = op.Where(stream.is_character, stream.codes, 0)
        return Stream(op.if_(op.ReduceMax(characters, keepdims=0) < _ASCII, by_lookup, in_full)[0])

    def of_text(self, text: str) -> str:
        return functools.reduce(lambda now, step: step.of_text(now), self.steps, text)


def spaces_beside(is_space: Value, after: Value | None, before: Value | None) -> Value:
    """The runs of spaces that come directly after a place of the one mask, or before a place of the other."""
    sides = [] if after is None else [take(after, preceding(~is_space))]
    if before is not None:
        sides.append(take(before, following(~is_space)))
    return is_space & functools.reduce(Value.__or__, sides, is_space.op.constant(False))


@functools.cache
def normal_form(name: str) -> Normalizer:
    """NFC, NFD, NFKC or NFKD."""
    decomposing = (CharacterMap.of(unicode.decompositions("K" in name)), OrderMarks())
    return WithAsciiShortcut((*decomposing, Compose()) if name.endswith("C") else decomposing)


@functools.cache
def bert(clean_text: bool, chinese: bool, strip_accents: bool, lowercase: bool) -> Normalizer:
    """BertNormalizer, in as few maps as can be."""
    changes = dict.fromkeys(unicode.characters("space"), " ") if clean_text else {}
    if strip_accents:
        changes = unicode.decompositions(False) | changes
    elif lowercase:
        changes |= unicode.changes("lower case")
    is_spaced = unicode.members("chinese") & chinese
    spaced = {old: f" {new} " for old, new in changes.items() if is_spaced[ord(old)]}
    is_spaced[unicode.codes_of("".join(spaced))] = False
    first = CharacterMap.of(changes | spaced, unicode.members("control") & clean_text).with_spaces_round(is_spaced)
    if not strip_accents:
        return WithAsciiShortcut((first,))
    lower_case = unicode.changes("lower case") if lowercase else {}
    return WithAsciiShortcut((first, OrderMarks(), CharacterMap.of(lower_case, unicode.members("nonspacing"))))
