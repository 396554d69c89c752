"""Reads the model of a `tokenizer.json`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from onnxhub.ml.text.subwords.bpe import BytePairs
from onnxhub.ml.text.subwords.pre_tokenizers import byte_alphabet
from onnxhub.ml.text.subwords.settings import Settings
from onnxhub.ml.text.subwords.unigram import UNKNOWN_PENALTY, Unigram
from onnxhub.ml.text.subwords.wordpiece import WordLevel, WordPiece

Model: TypeAlias = WordPiece | WordLevel | BytePairs | Unigram

_HIGHEST_SCORE = 1e15


def read_model(given: Settings, takes_bytes: bool, exact_scores: bool) -> Model:
    """`takes_bytes` says that the last pre-tokenizer is ByteLevel."""
    kind = given.choice("type", ("WordPiece", "WordLevel", "BPE", "Unigram"), _kind_by_its_settings(given))
    if kind == "BPE":
        return _byte_pairs(given, takes_bytes)
    if kind == "Unigram":
        return _unigram(given, exact_scores)
    vocabulary = _vocabulary(given)
    unknown_id = _unknown_id(given, vocabulary)
    if kind == "WordLevel":
        given.allow("vocab unk_token")
        return WordLevel(vocabulary, unknown_id)
    given.allow("vocab unk_token continuing_subword_prefix max_input_chars_per_word")
    prefix = given.get("continuing_subword_prefix", str)
    return WordPiece(vocabulary, unknown_id, prefix, given.number("max_input_chars_per_word"))


def _kind_by_its_settings(given: Settings) -> str:
    """Old files name no type."""
    telling = {"merges": "BPE", "max_input_chars_per_word": "WordPiece", "unk_id": "Unigram"}
    return next((kind for name, kind in telling.items() if name in given.items), "WordLevel")


def _vocabulary(given: Settings) -> dict[str, int]:
    vocabulary: dict[str, int] = given.get("vocab", dict)
    given.check_texts(vocabulary, "vocab")
    given.check_numbers(vocabulary.values(), "vocab")
    return vocabulary


def _unknown_id(given: Settings, vocabulary: Mapping[str, int]) -> int:
    token = given.get("unk_token", str)
    if token not in vocabulary:
        given.malformed(f"the unk_token {token!r} is not in the vocabulary")
    return vocabulary[token]


def _byte_ids(given: Settings, vocabulary: Mapping[str, int]) -> list[int] | None:
    if not given.get("byte_fallback", bool, False):
        return None
    ids = []
    for byte in range(256):
        token = f"<0x{byte:02X}>"
        if token not in vocabulary and not (byte < 128 and chr(byte) in vocabulary):
            given.refuse(f"byte_fallback without the token {token}")
        ids.append(vocabulary.get(token, 0))
    return ids


def _byte_pairs(given: Settings, takes_bytes: bool) -> BytePairs:
    affixes = "continuing_subword_prefix end_of_word_suffix"
    given.allow(f"vocab merges dropout unk_token fuse_unk byte_fallback ignore_merges {affixes}")
    if given.items.get("dropout"):
        given.refuse("dropout, which cuts words at random,")
    vocabulary = _vocabulary(given)
    if len(set(vocabulary.values())) < len(vocabulary):
        given.refuse("a vocabulary in which two tokens have one id")
    prefix, suffix = given.get("continuing_subword_prefix", str, ""), given.get("end_of_word_suffix", str, "")
    byte_ids = _byte_ids(given, vocabulary)
    if byte_ids and (prefix or suffix):
        given.refuse("byte_fallback with continuing_subword_prefix or end_of_word_suffix")
    is_complete = takes_bytes and not (prefix or suffix) and all(letter in vocabulary for letter in byte_alphabet())
    has_unknown = not (is_complete or byte_ids) and given.optional("unk_token", str) is not None
    return BytePairs(
        vocabulary,
        np.array(_merges(given, vocabulary, prefix), np.int64).reshape(-1, 3),
        unknown_id=_unknown_id(given, vocabulary) if has_unknown else None,
        fuse_unknown=given.get("fuse_unk", bool, False),
        byte_ids=byte_ids,
        prefix=prefix,
        suffix=suffix,
        ignore_merges=given.get("ignore_merges", bool, False),
        knows_all_characters=is_complete,
    )


def _merges(given: Settings, vocabulary: Mapping[str, int], prefix: str) -> list[tuple[int, int, int]]:
    """A pair that comes twice has the later rank."""
    merges = []
    for merge in given.get("merges", list):
        try:
            left, right = merge.split(" ") if isinstance(merge, str) else merge
            if not (left and right):
                raise ValueError
            merges.append((vocabulary[left], vocabulary[right], vocabulary[left + right[len(prefix) :]]))
        except (KeyError, TypeError, ValueError):
            given.malformed(f"the merge {merge!r:.80} does not join two tokens of the vocabulary to a third")
    return list(dict.fromkeys(reversed(merges)))[::-1]


def _unigram(given: Settings, exact_scores: bool) -> Unigram:
    given.allow("vocab unk_id byte_fallback")
    entries = given.get("vocab", list)
    if not all(type(entry) is list and len(entry) == 2 and _is_score(entry[1]) for entry in entries):
        given.malformed("vocab must list pairs of a piece and its score")
    pieces = [piece for piece, _ in entries]
    given.check_texts(pieces, "vocab")
    if given.items.get("unk_id") is None:
        given.refuse("a Unigram model without unk_id")
    if given.number("unk_id") >= len(pieces):
        given.malformed("unk_id is not in the vocabulary")
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    scores = np.array([score if exact_scores else _as_the_library_reads(score) for _, score in entries], np.float64)
    unknown_score = float(scores.min()) - UNKNOWN_PENALTY
    return Unigram(vocabulary, scores, given.number("unk_id"), unknown_score, _byte_ids(given, vocabulary))


def _as_the_library_reads(score: float) -> float:
    """Its JSON parser rounds the digits and then scales them. The last bit may differ, and that decides ties."""
    digits, _, exponent = repr(score).partition("e")
    whole, _, fraction = digits.partition(".")
    return float(whole + fraction) / 10.0 ** min(len(fraction) - int(exponent or 0), 308)


def _is_score(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < _HIGHEST_SCORE
