"""Reads the patterns and tables of a trained Punkt tokenizer."""

import re
import string
from dataclasses import dataclass
from typing import Any

from nltk.tokenize import punkt

from onnxhub import UnsupportedError
from onnxhub_nltk.patterns import for_re, like
from onnxhub_nltk.subclasses import refuse_overrides


@dataclass(frozen=True)
class Model:
    marks: tuple[str, ...]
    candidate: re.Pattern[str]
    word: re.Pattern[str]
    closing: re.Pattern[str]
    number: re.Pattern[str]
    initial: re.Pattern[str]
    abbreviations: tuple[str, ...]
    collocations: dict[tuple[str, str], None]
    starters: tuple[str, ...]
    """Words that start a sentence if they have a capital."""
    small_starters: tuple[str, ...]
    """Words that have started a sentence in small letters, and have never had a capital."""
    seen_small: tuple[str, ...]


def load_model(tokenizer: Any) -> Model:
    refuse_overrides(tokenizer)
    language, learned = tokenizer._lang_vars, tokenizer._params
    if type(language) is not punkt.PunktLanguageVars or tokenizer._Token is not punkt.PunktToken:
        raise UnsupportedError("Punkt cannot be traced with its own lang_vars or token_cls")

    def seen(flags: int) -> set[str]:
        return {kind for kind, contexts in learned.ortho_context.items() if contexts & flags}

    seen_small = seen(punkt._ORTHO_LC)
    word = language._word_tokenizer_re()
    return Model(
        marks=tuple(language.sent_end_chars),
        candidate=like(word, _candidate(language)),
        word=for_re(word),
        closing=for_re(language.re_boundary_realignment),
        number=like(word, r"-?[.,]?\d[\d,.-]*"),
        initial=like(word, r"[^\W\d]\."),
        abbreviations=tuple(sorted(learned.abbrev_types)),
        collocations=dict.fromkeys(sorted(learned.collocations)),
        starters=tuple(sorted(learned.sent_starters | (seen_small - seen(punkt._ORTHO_MID_UC)))),
        small_starters=tuple(sorted(seen(punkt._ORTHO_BEG_LC) - seen(punkt._ORTHO_UC))),
        seen_small=tuple(sorted(seen_small)),
    )


def _candidate(language: Any) -> str:
    """Of the marks in one run without white space, Punkt looks at the last, and at one that starts the run.

    It overlooks white space that is the first character of a text.
    """
    space = re.escape(string.whitespace)
    at_start = rf"(?<![^{space}])(?<!\A[{space}])"
    after = rf"(?=(?P<after>{language._re_non_word_chars}|(?P<gap>\s+)\S+))"
    return f"(?:{at_start}|[^{space}]*){language._re_sent_end_chars}{after}"
