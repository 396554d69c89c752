"""Writes the Unicode tables that tokenizers are built from, by asking the `tokenizers` library about each character.

The library's parts follow several releases of Unicode, and Python follows another, so `unicodedata` will not do.

    python -m tools.unicode_tables > onnxhub-core/src/onnxhub/ml/text/subwords/unicode.json
"""

import json
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import regex
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co Cn"
GRAPHEME_BREAKS = "Control Extend SpacingMark Prepend L V T"


def edges(characters: Iterable[str]) -> list[int]:
    """The start and the stop of each run of code points."""
    is_member = np.zeros(0x110001, np.int8)
    is_member[list(map(ord, characters))] = 1
    return [int(edge) for edge in np.flatnonzero(np.diff(is_member, prepend=0))]


def changes(normalizer: Any) -> dict[str, str]:
    """What each character becomes, if it changes. Hangul's syllables follow a formula, and are left out."""
    asked = (character for character in CHARACTERS if ord(character) not in HANGUL_SYLLABLES)
    return {character: new for character in asked if (new := normalizer.normalize_str(character)) != character}


def deleted(normalizer: Any) -> set[str]:
    return set(CHARACTERS) - set(normalizer.normalize_str("".join(CHARACTERS)))


def matched(pattern: str) -> set[str]:
    return deleted(normalizers.Replace(Regex(pattern + "+"), ""))


def words_after_a_letter(pre_tokenizer: Any, character: str) -> list[str]:
    return [word for word, _ in pre_tokenizer.pre_tokenize_str("a" + character)]


def classes() -> dict[str, Iterable[str]]:
    cleaned = changes(normalizers.BertNormalizer(True, False, False, False))
    unaccented = changes(normalizers.BertNormalizer(False, False, True, False))
    digits, words, marks = pre_tokenizers.Digits(), pre_tokenizers.Whitespace(), pre_tokenizers.Punctuation()
    spaces = pre_tokenizers.WhitespaceSplit()
    found: dict[str, Iterable[str]] = {
        "control": [old for old, new in cleaned.items() if not new],
        "chinese": changes(normalizers.BertNormalizer(False, True, False, False)),
        "nonspacing": [old for old, new in unaccented.items() if not new],
        "mark": deleted(normalizers.StripAccents()),
        "space": [c for c in CHARACTERS if words_after_a_letter(spaces, c) == ["a"]],
        "word": [c for c in CHARACTERS if words_after_a_letter(words, c) == ["a" + c]],
        "numeric": [c for c in CHARACTERS if len(words_after_a_letter(digits, c)) == 2],
        "punctuation": [c for c in CHARACTERS if len(words_after_a_letter(marks, c)) == 2],
    }
    found |= {escape: matched(escape) for escape in (r"\s", r"\w", r"\d")}
    found |= {category: matched(rf"\p{{{category}}}") for category in CATEGORIES.split()}
    properties = [f"GCB={name}" for name in GRAPHEME_BREAKS.split()]
    properties += ["Extended_Pictographic", "InCB=Consonant", "InCB=Linker", "InCB=Extend"]
    found |= {name: regex.findall(rf"\p{{{name}}}", "".join(CHARACTERS)) for name in properties}
    return found | {name: known_to_join(found[name]) for name in ("GCB=Extend", "GCB=SpacingMark", "InCB=Extend")}


def known_to_join(marks: Iterable[str]) -> list[str]:
    """`regex` may know a later Unicode. Precompiled drops the dot from a cluster, unless a mark makes that long."""
    normalizer = Tokenizer.from_pretrained("google-t5/t5-small").normalizer
    return [mark for mark in marks if normalizer.normalize_str(f"ª\u0323{mark}").startswith("a\u0323")]


def combining_classes() -> dict[str, int]:
    """Of the marks that the library puts in order. A mark's class never changes, so Python's number holds."""
    decompose = normalizers.NFD().normalize_str
    marks = (c for c in CHARACTERS if unicodedata.combining(c) and decompose(c) == c)
    moved = (c for c in marks if decompose(f"\u0345{c}\u0334")[-1] == "\u0345")
    return {mark: unicodedata.combining(mark) for mark in moved}


def compositions() -> dict[str, str]:
    compose = normalizers.NFC().normalize_str
    parts = {c: unicodedata.decomposition(c).split() for c in CHARACTERS}
    canonical = {c: codes for c, codes in parts.items() if len(codes) == 2 and not codes[0].startswith("<")}
    pairs = {"".join(chr(int(code, 16)) for code in codes): c for c, codes in canonical.items()}
    return {pair: composed for pair, composed in pairs.items() if compose(pair) == composed}


def tables() -> dict[str, Any]:
    canonical = changes(normalizers.NFD())
    compatible = changes(normalizers.NFKD())
    return {name: edges(members) for name, members in classes().items()} | {
        "lower case": changes(normalizers.Lowercase()),
        "nmt": changes(normalizers.Nmt()),
        "canonical": canonical,
        "compatible": {old: new for old, new in compatible.items() if new != canonical.get(old)},
        "combining classes": combining_classes(),
        "compositions": compositions(),
    }


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}:{json.dumps(table, separators=(',', ':'))}" for name, table in tables().items()]
    print("{\n" + ",\n".join(lines) + "\n}")
