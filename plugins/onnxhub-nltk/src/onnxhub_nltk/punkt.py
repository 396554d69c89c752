"""Punkt's sentence splitter (Kiss and Strunk, 2006), with the tables of a trained model.

A full stop, question mark or exclamation mark is a candidate. Its context is the word before it and the token behind
it. It ends a sentence if any token of the context but the last does.
"""

import itertools
import re
from typing import Any, NamedTuple

from onnxhub_nltk.punkt_model import Model, load_model

IS_INTERPRETED = True

_NUMBER = "##number##"
_PUNCTUATION = tuple(";:,.!?")


class _Token(NamedTuple):
    text: str
    kind: str
    """In small letters, and one for all numbers."""
    is_end: bool
    """Whether it ends a sentence, as far as the token alone can tell."""
    is_shortened: bool
    """An abbreviation or an ellipsis."""


def _token(model: Model, text: str) -> _Token:
    lowered = text.lower()
    kind = _NUMBER if model.number.fullmatch(lowered) else lowered
    if text in model.marks:
        return _Token(text, kind, True, False)
    if not text.endswith(".") or text.endswith(".."):
        return _Token(text, kind, False, re.fullmatch(r"\.\.+", text) is not None)
    bare = text[:-1].lower()
    is_abbreviation = bare in model.abbreviations or re.sub("(?s:.*)-", "", bare) in model.abbreviations
    return _Token(text, kind, not is_abbreviation, is_abbreviation)


def _without_stop(kind: str) -> str:
    return re.sub(r"(?s:(?<=.))\.\Z", "", kind)


def _ends_sentence(model: Model, token: _Token, following: _Token) -> bool:
    if not token.text.endswith("."):
        return token.is_end
    kind = _without_stop(token.kind)
    next_kind = _without_stop(following.kind) if following.is_end else following.kind
    if (kind, next_kind) in model.collocations:
        return False
    is_capital, is_small = following.text[:1].isupper(), following.text[:1].islower()
    is_initial = model.initial.fullmatch(token.text) is not None
    if token.is_shortened and not is_initial and is_capital and next_kind in model.starters:
        return True
    if is_initial or kind == _NUMBER:
        if following.text in _PUNCTUATION or (is_small and next_kind not in model.small_starters):
            return False
        if is_initial and is_capital and next_kind not in model.seen_small:
            return False
    return token.is_end


def _holds_an_end(model: Model, context: str) -> bool:
    words = [word for line in context.split("\n") if line.strip() for word in model.word.findall(line)]
    tokens = [_token(model, word) for word in words]
    return any(_ends_sentence(model, token, following) for token, following in itertools.pairwise(tokens))


def _spans(model: Model, text: str) -> tuple[list[int], list[int]]:
    """The starts and the stops of the sentences."""
    # A context takes in the character before it: that is white space, or a mark with which the word starts.
    ends = [
        found
        for found in model.candidate.finditer(text)
        if _holds_an_end(model, text[max(found.start() - 1, 0) : found.end("after")])
    ]
    starts = [0] + [max(found.end(), found.end("gap")) for found in ends]
    stops = [found.end() for found in ends] + [len(text.rstrip())]
    return starts, stops


def sentences(tokenizer: Any, text: str, realign_boundaries: bool = True) -> list[str]:
    model = load_model(tokenizer)
    starts, stops = _spans(model, text)
    if not realign_boundaries:
        return [text[start:stop] for start, stop in zip(starts, stops, strict=False)]
    # Quotes and brackets that close at the start of a sentence belong to the one before.
    closings = [_closing(model, text[start:stop]) for start, stop in zip(starts[1:], stops[1:], strict=False)]
    moved_starts = [0] + [start + len(closing) for start, closing in zip(starts[1:], closings, strict=False)]
    moved_stops = [
        start + len(closing.rstrip()) if closing else stop
        for start, closing, stop in zip(starts[1:], closings, stops, strict=False)
    ]
    found = [text[start:stop] for start, stop in zip(moved_starts, moved_stops + stops[-1:], strict=False)]
    return [sentence for sentence in found if sentence]


def _closing(model: Model, sentence: str) -> str:
    found = model.closing.match(sentence)
    return found[0] if found else ""
