"""The English Snowball stemmer, as NLTK has it.

NLTK edits R1 and R2 along with the word, which departs from the published algorithm. Their sizes follow that here.
"""

import re
from typing import Any

from onnxhub_nltk.suffixes import Ending, Step, changed, region_sizes, replacements

IS_INTERPRETED = True

# A y that is a consonant is written Y until the end.
_VOWEL, _CONSONANT = "[aeiouy]", "[^aeiouy]"
_SYLLABLE = f"{_CONSONANT}*{_VOWEL}+{_CONSONANT}"
_BEFORE_REGIONS = re.compile(f"(?=({_CONSONANT}*{_VOWEL}))(?:(gener|commun|arsen|{_SYLLABLE})({_SYLLABLE})?)?")
_SHORT_SYLLABLE = f"{_CONSONANT}{_VOWEL}[^aeiouywxY]"
_ENDS_SHORT = re.compile(f"(?s:.*){_SHORT_SYLLABLE}|{_VOWEL}{_CONSONANT}")
_KEEPS_FINAL_E = re.compile(f"(?s:.*{_SHORT_SYLLABLE}|.{{0,2}})e")
_DOUBLED = "(?:bb|dd|ff|gg|mm|nn|pp|rr|tt)"


def _shortened(table: str, cut: int, added: str = "") -> list[Ending]:
    """Endings of which only the last letters change."""
    return [Ending(suffix, len(suffix), cut, added) for suffix in table.split()]


_PLURALS = Step(
    [Ending("sses|..ie[ds]", 0, 2)],
    [Ending("ie[ds]", 0, 1)],
    [Ending("[us]s", 0, 0)],
    [Ending(f"{_VOWEL}.+s", 0, 1)],
)
_PARTICIPLES = replacements("ingly edly ing ed", region=0)
_LONG_E_OR_DOUBLED = [
    *replacements("eedly>ee eed>ee"),
    *(ending._replace(pattern=_DOUBLED + ending.pattern, cut=ending.cut + 1) for ending in _PARTICIPLES),
]
_FIRST = Step(_LONG_E_OR_DOUBLED, _PARTICIPLES)
_GETS_NO_E = re.compile(f"(?s:.*)(?:{'|'.join(ending.pattern for ending in _LONG_E_OR_DOUBLED)})")
_FINAL_Y = Step([Ending(f".{_CONSONANT}[yY]", 0, 1, "i")])
_SECOND = Step(
    [
        *replacements("ization>ize izer>ize ational>ate ation>ate ator>ate alism>al aliti>al alli>al"),
        *replacements("ousli>ous ousness>ous iveness>ive iviti>ive biliti>ble bli>ble"),
        *_shortened("tional entli fulli lessli", 2),
        *_shortened("enci anci abli", 1, "e"),
        *_shortened("fulness", 4),
        Ending("logi", 3, 1),
        Ending("[cdeghkmnrt]li", 2, 2),
    ]
)
_THIRD = Step(
    [
        *replacements("ational>ate icate>ic iciti>ic ical>ic ful ness"),
        *replacements("ative", region=2),
        *_shortened("tional", 2),
        *_shortened("alize", 3),
    ]
)
_FOURTH = Step(
    replacements("ement ance ence able ible ment ant ent ism ate iti ous ive ize al er ic", region=2),
    [Ending("[st]ion", 3, 3, region=2)],
)


def _by_steps(word: str) -> str:
    sizes = region_sizes(word, _BEFORE_REGIONS)
    for step in (_PLURALS, _FIRST, _FINAL_Y, _SECOND, _THIRD, _FOURTH):
        cut, added = step.change(word, sizes)
        may_get_e = step is _FIRST and cut > 0 and not _GETS_NO_E.fullmatch(word)
        word = changed(word, cut, added)
        sizes = [size - cut + len(added) if size >= cut else 0 for size in sizes]
        if may_get_e:
            word, sizes = _with_e(word, sizes)
        if step is _SECOND and added in ("ate", "ive"):
            sizes = [sizes[0], sizes[1], max(sizes[2], 1)]
    return changed(word, int(_loses_last_letter(word, sizes[1], sizes[2])))


def _with_e(word: str, sizes: list[int]) -> tuple[str, list[int]]:
    """Gives back the e that -ed or -ing had replaced."""
    after_vowel, r1, r2 = sizes
    if word.endswith(("at", "bl", "iz")):
        return word + "e", [after_vowel, r1 + 1, r2 + (len(word) >= 5 or r1 >= 2)]
    return word + "e" if r1 == 0 and _ENDS_SHORT.fullmatch(word) else word, sizes


def _loses_last_letter(word: str, r1: int, r2: int) -> bool:
    if r2 > 0:
        return word.endswith(("ll", "e"))
    return r1 > 0 and word.endswith("e") and not _KEEPS_FINAL_E.fullmatch(word)


def stem(stemmer: Any, word: str) -> str:
    word = word.lower()
    if word in stemmer.stopwords or len(word) <= 2:
        return word
    irregular: dict[str, str] = stemmer._EnglishStemmer__special_words
    if word in irregular:
        return irregular[word]
    word = re.sub("[\u2018\u2019\u201b]", "'", word)
    word = re.sub(r"\A'", "", word)
    word = re.sub(r"'(?:s'?)?\Z", "", word)
    word = re.sub(rf"(\A|{_VOWEL})y", r"\1Y", word)
    return _by_steps(word).replace("Y", "y")
