"""Porter's stemmer (1980), in NLTK's three modes.

A stem's measure is above 0 if what was cut lies in R1, and above 1 if it lies in R2. No step moves the start of either.
"""

import re
from typing import Any

from nltk.stem.porter import PorterStemmer

from onnxhub_nltk.suffixes import Ending, Step, changed, region_sizes, replacements

IS_INTERPRETED = True

_NLTK, _MARTIN, _ORIGINAL = "NLTK_EXTENSIONS", "MARTIN_EXTENSIONS", "ORIGINAL_ALGORITHM"
_LOWERS_IRREGULAR_WORDS = PorterStemmer().stem("Dying") == "die"
"""Earlier releases look a word up before they lower it."""

# A y is a vowel behind a consonant, and a consonant anywhere else.
_TO_FIRST_VOWEL = "(?:[aeiou]|[^aeiou][^aeiouy]*[aeiouy])"
_TO_CONSONANT = "[aeiou]*[^aeiou]"
_BEFORE_REGIONS = re.compile(f"({_TO_FIRST_VOWEL})(?:({_TO_CONSONANT})([^aeiouy]*[aeiouy]{_TO_CONSONANT})?)?")
_MEASURED = rf"\A{_TO_FIRST_VOWEL}{_TO_CONSONANT}.*"
_CONSONANT_Y = r"(?:[^aeiouy]y|[aeiou]|\A)(?:yy)*y"
_DOUBLED_Y = r"(?:[^aeiouy]|[aeiou]y|\Ay)(?:yy)+"
_DOUBLED_BEFORE_ENDING = re.compile(r"([^aeiouylsz])\1(?:ed|ing)\Z")


def _short_stem(mode: str) -> str:
    """One of measure 1 that ends in consonant, vowel, consonant."""
    usual = "[^aeiou][^aeiouy]*[aeiouy][^aeiouwxy]"
    return rf"\A(?:{usual}|[aeiou][^aeiou])" if mode == _NLTK else rf"\A{usual}"


def _plurals(mode: str) -> Step:
    short = [Ending(r"\A.ies", 0, 1)] if mode == _NLTK else []
    return Step(short, [Ending("sses|ies", 0, 2), Ending("ss", 0, 0), Ending("s", 0, 1)])


def _participles(mode: str) -> Step:
    """But for doubled consonants, for which the runtime's own regular expressions have no form."""
    first = [Ending(r"\A.ied", 0, 1), Ending("ied", 0, 2)] if mode == _NLTK else []
    endings = []
    for suffix in ("ed", "ing"):
        size = len(suffix)
        endings += [
            Ending(f"(?:at|bl|iz|{_short_stem(mode)}){suffix}", size, size, "e", region=0),
            Ending(f"{_DOUBLED_Y}{suffix}", size, size + 1, region=0),
            Ending(suffix, size, size, region=0),
        ]
    # NLTK's name for a doubled consonant, *d, also matches itself.
    starred = [Ending(rf"\*d{suffix}", len(suffix), len(suffix) + 2, "d", region=0) for suffix in ("ed", "ing")]
    return Step(first, [Ending("eed", 3, 1)], starred, endings)


def _final_y(mode: str) -> Step:
    if mode == _NLTK:
        return Step([Ending(r"\Ayy", 0, 0), Ending(f"(?:.[^aeiouy]|{_CONSONANT_Y})y", 0, 1, "i")])
    return Step([Ending("y", 1, 1, "i", region=0)])


def _double_suffixes(mode: str) -> Step:
    endings = replacements(
        """ational>ate tional>tion enci>ence anci>ance izer>ize alli>al entli>ent eli>e ousli>ous ization>ize ation>ate
        ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al iviti>ive biliti>ble"""
    )
    if mode == _NLTK:
        # What is left of -alli goes through the step again.
        twice = [Ending(f"{_MEASURED}ationalli", 0, 9, "ate")], [Ending("ationalli", 4, 2)]
        endings += [*replacements("bli>ble fulli>ful"), Ending("logi", 3, 1)]
        return Step(*twice, [Ending(f"{_MEASURED}tionalli", 0, 4)], endings)
    return Step(endings + replacements("bli>ble logi>log" if mode == _MARTIN else "abli>able"))


def _last_letter(mode: str) -> Step:
    return Step([Ending(f"{_short_stem(mode)}e", 0, 0)], [Ending("e", 1, 1), Ending("ll", 1, 1, region=2)])


_THIRD = Step(replacements("icate>ic ative alize>al iciti>ic ical>ic ful ness"))
_FOURTH = Step(
    replacements("al ance ence er ic able ible ant ement ment ent ou ism ate iti ous ive ize", region=2),
    [Ending("[st]ion", 3, 3, region=2)],
)
_STEPS = {
    mode: (_plurals(mode), _participles(mode), _final_y(mode), _double_suffixes(mode), _last_letter(mode))
    for mode in (_NLTK, _MARTIN, _ORIGINAL)
}


def _by_steps(word: str, mode: str) -> str:
    plurals, participles, final_y, double_suffixes, last_letter = _STEPS[mode]
    starts = [len(word) - size for size in region_sizes(word, _BEFORE_REGIONS)]
    for step in (plurals, participles, final_y, double_suffixes, _THIRD, _FOURTH, last_letter):
        sizes = [max(len(word) - start, 0) for start in starts]
        cut, added = step.change(word, sizes)
        if step is participles and cut and _DOUBLED_BEFORE_ENDING.search(word):
            cut += 1
        if step is last_letter and sizes[2] >= 2 and word.endswith("lle"):
            cut = 2
        word = changed(word, cut, added)
    return word


def stem(stemmer: Any, word: str, to_lowercase: bool = True) -> str:
    lowered = word.lower() if to_lowercase else word
    if stemmer.mode == _NLTK:
        key = lowered if _LOWERS_IRREGULAR_WORDS else word
        if key in stemmer.pool:
            return str(stemmer.pool[key])
    if stemmer.mode != _ORIGINAL and len(word) <= 2:
        return lowered
    return _by_steps(lowered, stemmer.mode)
