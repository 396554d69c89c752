"""KerasHub's WordPieceTokenizer. It finds and folds words in its own way, and core cuts them into pieces."""

import functools
import itertools
import string
import sys
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from onnxhub.ir import STRING, Builder, Value
from onnxhub.ml import lookup, text

_MOST_BYTES_PER_WORD = 100
_CJK_RANGES = (
    *((0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF)),
    *((0x20000, 0x2A6DF), (0x2A700, 0x2CEAF), (0x2F800, 0x2FA1F)),
)
_HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)


@functools.cache
def _assigned() -> list[str]:
    characters = map(chr, range(sys.maxunicode + 1))
    return [character for character in characters if unicodedata.category(character) not in ("Cn", "Co", "Cs")]


@functools.cache
def _changes(change: Callable[[str], str]) -> dict[str, str]:
    return {character: changed for character in _assigned() if (changed := change(character)) != character}


def _without_accents(character: str) -> str:
    return "".join(part for part in unicodedata.normalize("NFD", character) if unicodedata.category(part) != "Mn")


def _class_of(codes: Iterable[int]) -> str:
    """The inside of a regular expression's class."""
    ranges = []
    for _, run in itertools.groupby(enumerate(sorted(set(codes))), lambda item: item[1] - item[0]):
        members = [code for _, code in run]
        ranges.append(rf"\U{members[0]:08x}-\U{members[-1]:08x}")
    return "".join(ranges)


@functools.cache
def _word_pattern(split_on_cjk: bool) -> str:
    """Spaces and control characters part words. A mark of punctuation is a word of its own."""
    gaps = [ord(c) for c in _assigned() if c == " " or unicodedata.category(c) in ("Cc", "Cf")]
    alone = [ord(c) for c in _assigned() if c in string.punctuation or unicodedata.category(c).startswith("P")]
    for first, last in _CJK_RANGES if split_on_cjk else ():
        alone += range(first, last + 1)
    return f"[^{_class_of([*gaps, *alone])}]+|[{_class_of(alone)}]"


@functools.cache
def _decomposed_pattern() -> str:
    """A text in which a character joins the one before it, as an accent does its letter."""
    bases: dict[str, list[int]] = {}
    for character in _assigned():
        parts = unicodedata.normalize("NFD", character)
        base = unicodedata.normalize("NFC", parts[:-1])
        if len(base) == 1 and unicodedata.normalize("NFC", parts) == character:
            bases.setdefault(parts[-1], []).append(ord(base))
    pairs = "|".join(rf"[{_class_of(codes)}]\U{ord(mark):08x}" for mark, codes in bases.items())
    return f"(?s:.*(?:{pairs}).*)"


def _words(texts: Value, strip_accents: bool, split_on_cjk: bool, fold: Callable[[str], str] | None) -> text.Tokens:
    if strip_accents:
        # Folding the case would compose Hangul's syllables again.
        changes = _changes(_without_accents).items()
        texts = text.replace_characters(texts, {c: s for c, s in changes if not (fold and ord(c) in _HANGUL_SYLLABLES)})
    words = text.find_tokens(texts, _word_pattern(split_on_cjk))
    if fold is None:
        return words
    if not strip_accents:
        texts.op.notice("the tokeniser joins a letter and a combining accent, where the file fails: give it NFC text")
        texts.op.require(~text.matches(texts, _decomposed_pattern()), "a text is not in NFC", domain=True)
    # One text may hold a very long word among many, so the words are grouped in turn.
    (folded,) = text.in_groups(words.values, lambda part, _: [text.replace_characters(part, _changes(fold))], [STRING])
    return words.changed(folded)


def _byte_counts(words: Value) -> Value:
    op = words.op
    letters = text.characters(words).padded()
    # A character has one more byte for each of these code points that it has reached.
    reached = [text.matches(letters, rf"[\U{start:08x}-\U0010ffff]") for start in (1, 0x80, 0x800, 0x10000)]
    return op.ReduceSum(op.Concat(*reached, axis=1).astype(np.int64), [1], keepdims=0)


def _ids(op: Builder, words: text.Tokens, vocabulary: list[str], suffix: str, unknown: str) -> text.Tokens:
    numbers = {token: number for number, token in enumerate(vocabulary)}
    (lengths,) = text.in_groups(words.values, lambda part, _: [_byte_counts(part)], [np.int64])
    is_long = lengths > _MOST_BYTES_PER_WORD
    widest = min(max(map(len, numbers)), _MOST_BYTES_PER_WORD)
    pieces, taken, failed = text.word_pieces(op.Where(is_long, "", words.values), list(numbers), suffix, widest)
    failed = (failed | is_long)[:, None]
    is_first = op.Equal(op.Range(0, op.size(taken, 1), 1), 0)
    present = (failed & is_first) | (~failed & (taken > 0))
    by_word = text.Tokens.of(op.Where(failed, unknown, pieces), present)
    ids = op.Gather(np.array(list(numbers.values())), lookup(op, by_word.values, list(numbers)))
    return text.Tokens(ids, op.Gather(words.rows, by_word.rows), words.count)


@dataclass(frozen=True)
class WordPieces:
    vocabulary: list[str]
    strip_accents: bool
    split_on_cjk: bool
    fold: Callable[[str], str] | None
    suffix_indicator: str
    oov_token: str

    def encode(self, op: Builder, texts: Value, most: int) -> tuple[Value, Value]:
        op.hint(texts, words=[*self.vocabulary[:: len(self.vocabulary) // 256 + 1], "ÉTÉ!", "中文", "한글"])

        def one_group(part: Value, _: Value) -> list[Value]:
            words = _words(part, self.strip_accents, self.split_on_cjk, self.fold)
            ids = _ids(op, words, self.vocabulary, self.suffix_indicator, self.oov_token).padded(-1)
            return [op.Concat(ids, op.full([op.size(part, 0), most], -1, np.int64), axis=1)[:, :most]]

        (ids,) = text.in_groups(texts, one_group, [np.int64])
        return ids, ids >= 0
