"""Reads a whole `tokenizer.json`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from onnxhub.ml.text.subwords.added_tokens import AddedToken
from onnxhub.ml.text.subwords.json_models import read_model
from onnxhub.ml.text.subwords.json_steps import read_normalizers, read_pre_tokenizers, read_templates
from onnxhub.ml.text.subwords.pre_tokenizers import ByteLevel, Metaspace
from onnxhub.ml.text.subwords.settings import Settings

STRATEGIES = {"LongestFirst": "longest_first", "OnlyFirst": "only_first", "OnlySecond": "only_second"}
_SIDES = ("Left", "Right")


def read_fields(document: Settings, exact_scores: bool) -> dict[str, Any]:
    """The fields of a `Tokenizer`."""
    document.allow("version truncation padding added_tokens normalizer pre_tokenizer post_processor decoder model")
    document.choice("version", ["1.0"], "1.0")
    normalizers = read_normalizers(document.part("normalizer"))
    pre_tokenizers = read_pre_tokenizers(document.part("pre_tokenizer"))
    if normalizers and any(isinstance(step, Metaspace) and step.prepend_scheme == "first" for step in pre_tokenizers):
        # It asks for a word's offset in the given text, which a stream does not keep.
        document.refuse("the prepend_scheme 'first' after a normalizer")
    takes_bytes = any(isinstance(step, ByteLevel) for step in pre_tokenizers[-1:])
    model = read_model(document.part("model"), takes_bytes, exact_scores)
    truncation, padding = document.part("truncation"), document.part("padding")
    truncation.allow("max_length strategy direction stride")
    padding.allow("strategy direction pad_to_multiple_of pad_id pad_type_id pad_token")
    return {
        "model": model,
        "normalizers": normalizers,
        "pre_tokenizers": pre_tokenizers,
        "added_tokens": _added_tokens(document, model.vocabulary),
        "templates": read_templates(document.part("post_processor")),
        "max_length": truncation.number("max_length") if truncation.items else None,
        "truncation": STRATEGIES[truncation.choice("strategy", STRATEGIES, "LongestFirst")],
        "truncation_side": truncation.choice("direction", _SIDES, "Right").lower(),
        "pad_id": padding.number("pad_id") if padding.items else None,
        "pad_type_id": padding.number("pad_type_id", 0),
        "padding_side": padding.choice("direction", _SIDES, "Right").lower(),
    }


def _added_tokens(document: Settings, vocabulary: Mapping[str, int]) -> tuple[AddedToken, ...]:
    """The library takes no id from the file: a token that the vocabulary lacks gets the next one."""
    tokens: dict[str, AddedToken] = {}
    size = len(document.part("model").items["vocab"])
    for given in document.parts("added_tokens"):
        given.allow("id content single_word lstrip rstrip normalized special")
        if not (content := given.get("content", str)):
            continue
        number = tokens[content].id if content in tokens else vocabulary.get(content, size)
        size += content not in tokens and content not in vocabulary
        flags = {name: given.get(name, bool) for name in ("single_word", "lstrip", "rstrip", "normalized")}
        tokens[content] = AddedToken(content, number, **flags)
    return tuple(tokens.values())
