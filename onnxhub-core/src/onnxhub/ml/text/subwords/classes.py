"""transformers' tokenizer classes. Each takes only the vocabulary from a folder, and sets up the steps itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from onnxhub.ml.text.subwords.settings import Settings

Json: TypeAlias = dict[str, Any]
Entries: TypeAlias = list[list[Any]]
"""A Unigram model's pieces, each with its score."""

PLAIN = "TokenizersBackend"
"""The class that takes `tokenizer.json` as it is."""


@dataclass(frozen=True)
class Given:
    """What a class is set up from."""

    config: Settings
    vocabulary: Json
    """A model's `vocab`, and its `merges` if it has any."""
    tokens: dict[str, str]
    """The special token for each role, such as `cls`."""
    precompiled: list[Json]
    """The folder's Precompiled normalizer, if it has one."""


@dataclass(frozen=True)
class TokenizerClass:
    steps: Callable[[Given], Json]
    """Gives the model, the normalizer and the pre-tokenizer, as in a `tokenizer.json`."""
    files: tuple[str, ...]
    """Where the vocabulary is, in a folder without a `tokenizer.json`."""
    tokens: dict[str, str]
    """The default for each role."""
    templates: tuple[str, str] | None = None
    """For one text and for a pair: roles and the texts A and B, each with its type id unless that is 0."""
    plain_tokens: dict[str, Json] = field(default_factory=dict)
    """The settings that a role's token gets, if the folder gives only its text."""
    prefers_saved_templates: bool = False
    """Whether the post-processor of a `tokenizer.json` comes before its own."""
    extra_tokens: Callable[[Settings], list[str]] = lambda _: []
    renumbered: Callable[[Entries, dict[str, str], Settings], Entries] = lambda entries, _, __: entries
    """Makes the vocabulary of a SentencePiece model's pieces, the roles' tokens and the configuration."""


def _sequence(members: str, *steps: Json) -> Json:
    return {"type": "Sequence", members: list(steps)}


def _replace(kind: str, pattern: str, content: str) -> Json:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def _metaspace(scheme: str) -> Json:
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme}


def _word_piece(given: Given) -> Json:
    config = given.config
    normalizer = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": config.get("tokenize_chinese_chars", bool, True),
        "strip_accents": config.optional("strip_accents", bool),
        "lowercase": config.get("do_lower_case", bool, True),
    }
    model = {"type": "WordPiece", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    model |= {"unk_token": given.tokens.get("unk"), **given.vocabulary}
    return {"model": model, "normalizer": normalizer, "pre_tokenizer": {"type": "BertPreTokenizer"}}


def _byte_pairs(given: Given) -> Json:
    pre_tokenizer = {"type": "ByteLevel", "add_prefix_space": given.config.get("add_prefix_space", bool, False)}
    return {"model": {"type": "BPE", **given.vocabulary}, "pre_tokenizer": pre_tokenizer}


def _unigram(given: Given, unknown_id: int, normalizers: list[Json], pre_tokenizers: list[Json]) -> Json:
    return {
        "model": {"type": "Unigram", "unk_id": unknown_id, **given.vocabulary},
        "normalizer": _sequence("normalizers", *normalizers),
        "pre_tokenizer": _sequence("pretokenizers", *pre_tokenizers),
    }


def _words(given: Given) -> list[Json]:
    scheme = "always" if given.config.get("add_prefix_space", bool, True) else "never"
    return [{"type": "WhitespaceSplit"}, _metaspace(scheme)]


def _place_of_unknown(given: Given, default: int) -> int:
    entries = given.vocabulary["vocab"] if isinstance(given.vocabulary["vocab"], list) else []
    places = (place for place, entry in enumerate(entries) if entry == [given.tokens.get("unk"), 0.0])
    return next(places, default)


def _xlm_roberta(given: Given) -> Json:
    return _unigram(given, 3, given.precompiled, _words(given))


def _camembert(given: Given) -> Json:
    return _unigram(given, _place_of_unknown(given, 0), given.precompiled, _words(given))


def _t5(given: Given) -> Json:
    return _unigram(given, 2, given.precompiled, [{"type": "WhitespaceSplit"}, _metaspace("always")])


def _albert(given: Given) -> Json:
    normalizers = [_replace("String", "``", '"'), _replace("String", "''", '"')]
    if not given.config.get("keep_accents", bool, False):
        normalizers += [{"type": "NFKD"}, {"type": "StripAccents"}]
    if given.config.get("do_lower_case", bool, True):
        normalizers.append({"type": "Lowercase"})
    return _unigram(given, 1, normalizers + given.precompiled, _words(given))


def _deberta_v2(given: Given) -> Json:
    config, strip = given.config, {"type": "Strip", "strip_left": False, "strip_right": True}
    normalizers: list[Json] = [{"type": "Lowercase"}] * config.get("do_lower_case", bool, False)
    if given.precompiled:
        normalizers += [*given.precompiled, strip, _replace("Regex", " {2,}", " ")]
    else:
        normalizers += [_replace("Regex", r"\s{2,}|[\n\r\t]", " "), {"type": "NFC"}, strip]
    pre_tokenizers: list[Json] = [{"type": "Punctuation"}] * config.get("split_by_punct", bool, False)
    pre_tokenizers.append(_metaspace("always" if config.get("add_prefix_space", bool, True) else "first"))
    return _unigram(given, _place_of_unknown(given, config.number("unk_id", 1)), normalizers, pre_tokenizers)


def _sentinels(config: Settings) -> list[str]:
    """T5's tokens for the gaps in a text."""
    count = config.number("extra_ids", 100)
    if count > 10_000:
        config.refuse("a number of extra_ids over 10,000")
    return [f"<extra_id_{number}>" for number in range(count)]


def _with_sentinels(entries: Entries, _: dict[str, str], config: Settings) -> Entries:
    return entries + [[token, 0.0] for token in reversed(_sentinels(config))]


def _as_in_fairseq(entries: Entries, tokens: dict[str, str], _: Settings) -> Entries:
    first = [[tokens.get(role), 0.0] for role in ("bos", "pad", "eos", "unk")]
    return [*first, *entries[3:], [tokens.get("mask"), 0.0]]


_BERT_TOKENS = {"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"}
_DEBERTA_TOKENS = {"bos": "[CLS]", "eos": "[SEP]", **_BERT_TOKENS}
_ROBERTA_TOKENS = {"bos": "<s>", "eos": "</s>", "unk": "<unk>", "sep": "</s>", "pad": "<pad>", "cls": "<s>"}
_ROBERTA_TOKENS |= {"mask": "<mask>"}
_BERT_ROWS = ("cls A sep", "cls A sep B:1 sep:1")
_ROBERTA_ROWS = ("cls A sep", "cls A sep sep B sep")
_XLM_ROWS = ("bos A eos", "bos A eos eos B eos")
_BPE_FILES = ("vocab.json", "merges.txt")

CLASSES = {
    "BertTokenizer": TokenizerClass(_word_piece, ("vocab.txt",), _BERT_TOKENS, _BERT_ROWS),
    "MPNetTokenizer": TokenizerClass(
        _word_piece,
        ("vocab.txt",),
        _ROBERTA_TOKENS | {"unk": "[UNK]"},
        _ROBERTA_ROWS,
        {role: {"normalized": True, "lstrip": role == "mask"} for role in _ROBERTA_TOKENS},
    ),
    "RobertaTokenizer": TokenizerClass(_byte_pairs, _BPE_FILES, _ROBERTA_TOKENS, _ROBERTA_ROWS),
    "GPT2Tokenizer": TokenizerClass(_byte_pairs, _BPE_FILES, dict.fromkeys(("bos", "eos", "unk"), "<|endoftext|>")),
    "XLMRobertaTokenizer": TokenizerClass(
        _xlm_roberta, ("sentencepiece.bpe.model",), _ROBERTA_TOKENS, _XLM_ROWS, renumbered=_as_in_fairseq
    ),
    "CamembertTokenizer": TokenizerClass(
        _camembert,
        (),
        _ROBERTA_TOKENS,
        _XLM_ROWS,
        {"mask": {"lstrip": True}},
        extra_tokens=lambda _: ["<s>NOTUSED", "</s>NOTUSED", "<unk>NOTUSED"],
    ),
    "T5Tokenizer": TokenizerClass(
        _t5,
        ("spiece.model",),
        {"eos": "</s>", "unk": "<unk>", "pad": "<pad>"},
        ("A eos", "A eos B eos"),
        extra_tokens=_sentinels,
        renumbered=_with_sentinels,
    ),
    "AlbertTokenizer": TokenizerClass(
        _albert,
        ("spiece.model",),
        _DEBERTA_TOKENS | {"unk": "<unk>", "pad": "<pad>"},
        _BERT_ROWS,
        prefers_saved_templates=True,
    ),
    "DebertaV2Tokenizer": TokenizerClass(_deberta_v2, ("spm.model",), _DEBERTA_TOKENS, _BERT_ROWS),
}

OTHER_NAMES = {
    "PreTrainedTokenizer": PLAIN,
    **{f"{name}Tokenizer": "BertTokenizer" for name in ("DistilBert", "Electra", "MobileBert", "SqueezeBert")},
    **{f"{name}Tokenizer": "BertTokenizer" for name in ("ConvBert", "LayoutLM")},
    **{f"{name}Tokenizer": "RobertaTokenizer" for name in ("Bart", "Longformer")},
}

_MODEL_TYPES = {
    "BertTokenizer": "bert convbert distilbert electra ernie layoutlm megatron-bert mobilebert nomic_bert squeezebert",
    "MPNetTokenizer": "mpnet",
    "RobertaTokenizer": "bart data2vec-text ibert longformer mra roberta roberta-prelayernorm",
    "GPT2Tokenizer": "gpt2 gpt_neo gptj opt phi starcoder2",
    "XLMRobertaTokenizer": "gte jina_embeddings_v3 xlm-roberta xmod",
    "CamembertTokenizer": "camembert",
    "T5Tokenizer": "mt5 switch_transformers t5",
    "AlbertTokenizer": "albert yoso",
    "DebertaV2Tokenizer": "deberta-v2",
    PLAIN: (
        "bigbird_pegasus ernie4_5 glm glm4 gpt_bigcode granite granitemoe jamba ministral mistral mixtral modernbert "
        "modernbert-decoder nemotron nystromformer olmo2 olmo3 pegasus_x persimmon phi3 phimoe stablelm umt5 "
        "xlm-roberta-xl"
    ),
}
CLASS_BY_MODEL_TYPE = {model_type: name for name, types in _MODEL_TYPES.items() for model_type in types.split()}
