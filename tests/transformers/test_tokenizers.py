"""Core's tokenizers, held to the `tokenizers` library and to transformers' `AutoTokenizer`."""

import functools
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import transformers
from huggingface_hub import snapshot_download
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument
from tokenizers import AddedToken, Regex, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

import onnxhub
from onnxhub.ml.text import Tokenizer
from tests.tokenizer_graphs import encoder, random_texts, unpadded

TEXTS = random_texts(400)
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
FILES = ["tokenizer*.json", "vocab.*", "merges.txt", "special_tokens_map.json", "config.json", "*.model"]
LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@functools.cache
def folder_of(name):
    return Path(snapshot_download(name, allow_patterns=FILES))


def assert_same_rows(actual, expected, texts):
    wrong = [(text, ours, theirs) for text, ours, theirs in zip(texts, actual, expected, strict=True) if ours != theirs]
    assert not wrong, f"{len(wrong)} differ, such as {min(wrong, key=lambda x: len(x[0]))!a}"


def assert_same_tokens(source, texts=TEXTS):
    encode = encoder(Tokenizer.from_json(source.to_str()))
    assert_same_rows(unpadded(*encode(texts)), [source.encode(text).ids for text in texts], texts)
    for edge in ([""], [" "], ["", "a"], [f"A{chr(code)}b {chr(code)}" for code in range(128)]):
        assert unpadded(*encode(edge)) == [source.encode(text).ids for text in edge]
    assert [len(x) for x in encode([])] == [0, 0, 0]


def assert_same_as_auto_tokenizer(folder, count=400):
    source, ours = transformers.AutoTokenizer.from_pretrained(folder), Tokenizer.from_folder(folder)
    assert (ours.pad_id, ours.padding_side) == (source.pad_token_id, source.padding_side)
    texts = [*random_texts(count, list(source.get_added_vocab())), *ours.probe_texts()]
    assert_same_rows(unpadded(*encoder(ours)(texts)), source(texts, truncation=True)["input_ids"], texts)
    return source, ours


REAL = [
    slow("google-bert/bert-base-uncased"),
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "FacebookAI/roberta-base",
    "google-t5/t5-small",
    slow("google-bert/bert-base-cased"),
    slow("google-bert/bert-base-multilingual-cased"),
    slow("sentence-transformers/all-MiniLM-L6-v2"),
    slow("sentence-transformers/all-mpnet-base-v2"),
    slow("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"),
    slow("FacebookAI/xlm-roberta-base"),
    slow("openai-community/gpt2"),
    slow("facebook/bart-large-mnli"),
]


@pytest.mark.parametrize("name", REAL)
def test_real_folder(name):
    source, ours = assert_same_as_auto_tokenizer(folder_of(name), 1000)
    source.pad_token = source.pad_token or source.convert_ids_to_tokens(0)
    firsts, seconds = TEXTS[:200], [text or "a" for text in TEXTS[200:]]
    expected = source(firsts, seconds, truncation=True, max_length=25, padding=True, return_token_type_ids=True)
    actual = encoder(ours, 2, 25)(firsts, seconds)
    assert [x.tolist() for x in actual] == [expected[x] for x in ("input_ids", "attention_mask", "token_type_ids")]


@pytest.mark.parametrize(
    "name",
    [
        slow("FacebookAI/roberta-base"),
        slow("google-t5/t5-small"),
        slow("FacebookAI/xlm-roberta-base"),
        slow("sentence-transformers/all-mpnet-base-v2"),
        slow("openai-community/gpt2"),
    ],
)
def test_older_files(name, tmp_path):
    shutil.copytree(folder_of(name), tmp_path / "old", ignore=shutil.ignore_patterns("tokenizer.json", "*.safetensors"))
    assert_same_as_auto_tokenizer(tmp_path / "old")


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("google-bert/bert-base-uncased", {"do_lower_case": False, "strip_accents": True, "padding_side": "left"}),
        slow("google-bert/bert-base-uncased", {"additional_special_tokens": ["<e1>"], "truncation_side": "left"}),
        slow("FacebookAI/roberta-base", {"add_prefix_space": True, "tokenizer_class": "BartTokenizerFast"}),
        slow("openai-community/gpt2", {"pad_token": "[PAD]", "image_token": "<image>", "model_max_length": 9}),
        slow("google-t5/t5-small", {"tokenizer_class": "AlbertTokenizer", "cls_token": "<pad>", "sep_token": "</s>"}),
        slow("google-t5/t5-small", {"tokenizer_class": "DebertaV2Tokenizer", "split_by_punct": True}),
        slow("google-t5/t5-small", {"tokenizer_class": "CamembertTokenizer"}),
        slow("google-t5/t5-small", {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "<pad>"}),
    ],
    ids=str,
)
def test_configuration_overrules_tokenizer_json(name, config, tmp_path):
    for file in ("tokenizer.json", "config.json"):
        shutil.copyfile(folder_of(name) / file, tmp_path / file)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    source, _ = assert_same_as_auto_tokenizer(tmp_path)
    source.add_tokens(["Covid", "e-mail", AddedToken("of", single_word=True)])
    source.save_pretrained(tmp_path / "saved")
    assert_same_as_auto_tokenizer(tmp_path / "saved")


def test_added_tokens_beside_a_vocabulary_file(tmp_path):
    shutil.copyfile(folder_of("google-bert/bert-base-uncased") / "vocab.txt", tmp_path / "vocab.txt")
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    (tmp_path / "added_tokens.json").write_text('{"<E1>": 30523, "Straße": 30522}')
    special = {"additional_special_tokens": ["<E1>"], "mask_token": {"content": "[MASK]", "single_word": True}}
    (tmp_path / "special_tokens_map.json").write_text(json.dumps(special))
    assert_same_as_auto_tokenizer(tmp_path)


def test_ties_between_cuts_follow_the_scores_as_the_source_has_read_them(tmp_path):
    folder = folder_of("google-t5/t5-small")
    texts = [start + letter * count for start in ("", "the") for letter in "aemosz01.-!?" for count in range(2, 24)]
    from_file = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    from_class = transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer
    expected = [[source.encode(text).ids for text in texts] for source in (from_file, from_class)]
    assert expected[0] != expected[1]
    shutil.copyfile(folder / "tokenizer.json", tmp_path / "tokenizer.json")
    ours = [Tokenizer.from_folder(tmp_path), Tokenizer.from_folder(folder)]
    assert [unpadded(*encoder(tokenizer)(texts)) for tokenizer in ours] == expected
    assert_same_tokens(from_class, texts)


def showing(normalizer=None, pre_tokenizer=None):
    """A tokenizer whose ids show each byte, and where each word starts."""
    letters = pre.ByteLevel.alphabet()
    tokens = [*letters, *(f"##{letter}" for letter in letters)]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    source = tokenizers.Tokenizer(models.BPE(vocabulary, [], continuing_subword_prefix="##"))
    source.normalizer = normalizer
    source.pre_tokenizer = pre.Sequence([*filter(None, [pre_tokenizer]), pre.ByteLevel(False, use_regex=False)])
    return source


def precompiled():
    return tokenizers.Tokenizer.from_file(str(folder_of("google-t5/t5-small") / "tokenizer.json")).normalizer


NORMALIZERS = {
    **{name: getattr(norm, name) for name in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt")},
    "BERT": norm.BertNormalizer,
    "BERT, with accents": lambda: norm.BertNormalizer(strip_accents=False),
    "BERT, unclean": lambda: norm.BertNormalizer(False, False, True, False),
    "Precompiled": precompiled,
    "Strip": lambda: norm.Sequence([norm.Strip(True, False), norm.Prepend("▁ "), norm.Strip(False, True)]),
    "Replace": lambda: norm.Sequence([norm.Replace("aa", "b'b"), norm.Replace(Regex(r"\s{2,}|^\d|[.,]$"), "")]),
}
PRE_TOKENIZERS = {
    **{name: getattr(pre, name) for name in ("BertPreTokenizer", "Whitespace", "Digits", "ByteLevel", "Metaspace")},
    "Metaspace, first": lambda: pre.Sequence([pre.CharDelimiterSplit("a"), pre.Metaspace("_", "first", False)]),
    "Punctuation": lambda: pre.Sequence([pre.Punctuation("merged_with_next"), pre.Digits(True)]),
    "Llama 3": lambda: pre.Split(Regex(LLAMA_3), "isolated"),
}


@pytest.mark.parametrize("name", NORMALIZERS)
def test_normalizer(name):
    assert_same_tokens(showing(normalizer=NORMALIZERS[name]()))


@pytest.mark.parametrize("name", PRE_TOKENIZERS)
def test_pre_tokenizer(name):
    assert_same_tokens(showing(pre_tokenizer=PRE_TOKENIZERS[name]()))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["NFKC", "NFD", "BERT", "Precompiled", "BertPreTokenizer", "Whitespace", "ByteLevel"])
def test_every_character(name):
    """Each comes after a letter that is normalized, and before a mark. Only the ends of the unused planes are tried."""
    codes = [*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE1100), *range(0x10FF00, 0x110000)]
    texts = [
        "".join(f"ª{chr(code)} {chr(code)}\u0323 " for code in codes[i : i + 64]) for i in range(0, len(codes), 64)
    ]
    source = showing(NORMALIZERS[name]()) if name in NORMALIZERS else showing(None, PRE_TOKENIZERS[name]())
    assert_same_tokens(source, texts)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", ["removed", "isolated", "contiguous", "merged_with_previous", "merged_with_next"])
def test_split(behavior, invert):
    assert_same_tokens(showing(None, pre.Split(Regex("aa|[ e]"), behavior, invert)), TEXTS[:150])


@pytest.mark.parametrize("normalized", [False, True])
def test_added_tokens(normalized):
    source = showing(norm.Sequence([norm.NFKC(), norm.Lowercase()]), pre.Metaspace())
    flags = {
        "<A>": {"lstrip": True},
        "<A>>": {"rstrip": True},
        "<B>": {"lstrip": True, "rstrip": True},
        "aa": {},
        "The": {"single_word": True},
        "Thea": {"single_word": True, "lstrip": True},
        "ﬁ x": {},
    }
    source.add_tokens([AddedToken(token, normalized=normalized, **given) for token, given in flags.items()])
    source.add_special_tokens(["a<"])
    assert_same_tokens(source, random_texts(600, [*flags, "<a>", "fi X"]))


def trained(model, trainer, pre_tokenizer=None, **changes):
    source = tokenizers.Tokenizer(model)
    source.pre_tokenizer = pre_tokenizer
    source.train_from_iterator(random_texts(200, seed=1), trainer)
    document = json.loads(source.to_str())
    document["model"] |= changes
    return tokenizers.Tokenizer.from_str(json.dumps(document))


def byte_pairs(pre_tokenizer, special=("<unk>",), affixes=(), **changes):
    affixes = dict(affixes)
    trainer = trainers.BpeTrainer(vocab_size=900, limit_alphabet=200, special_tokens=list(special), **affixes)
    return trained(models.BPE(**affixes), trainer, pre_tokenizer, **changes)


def shuffled_merges():
    """A merge may then rank before those that make its parts."""
    document = json.loads(byte_pairs(pre.Whitespace()).to_str())
    np.random.default_rng(0).shuffle(document["model"]["merges"])
    return tokenizers.Tokenizer.from_str(json.dumps(document))


def unigram(pre_tokenizer, **changes):
    trainer = trainers.UnigramTrainer(vocab_size=2000, special_tokens=["<unk>", *BYTES], unk_token="<unk>")
    return trained(models.Unigram(), trainer, pre_tokenizer, **changes)


MODELS = {
    "BPE, unknown": lambda: byte_pairs(pre.Whitespace(), unk_token="<unk>"),
    "BPE, fused": lambda: byte_pairs(pre.Metaspace(), unk_token="<unk>", fuse_unk=True),
    "BPE, bytes": lambda: byte_pairs(pre.Metaspace(split=False), BYTES, byte_fallback=True),
    "BPE, whole words": lambda: byte_pairs(pre.ByteLevel(), ignore_merges=True, merges=[]),
    "BPE, affixes": lambda: byte_pairs(
        pre.Whitespace(), affixes={"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}
    ),
    "BPE, shuffled": shuffled_merges,
    "Unigram": lambda: unigram(None),
    "Unigram, bytes": lambda: unigram(pre.Metaspace(), byte_fallback=True),
    "WordPiece": lambda: trained(
        models.WordPiece(max_input_chars_per_word=7),
        trainers.WordPieceTrainer(vocab_size=900, limit_alphabet=200, special_tokens=["[UNK]"]),
        pre.Whitespace(),
    ),
    "WordLevel": lambda: trained(
        models.WordLevel(unk_token="<unk>"), trainers.WordLevelTrainer(special_tokens=["<unk>"]), pre.Whitespace()
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_model(name):
    long_texts = [" ".join(TEXTS), "a" * 301, "".join(random_texts(150, seed=2)).replace(" ", "")]
    assert_same_tokens(MODELS[name](), [*TEXTS, *long_texts])


PROCESSORS = {
    "none": None,
    "BERT": processors.BertProcessing(("s", 700), ("c", 701)),
    "RoBERTa": processors.Sequence([processors.ByteLevel(), processors.RobertaProcessing(("s", 700), ("c", 701))]),
    "template": processors.TemplateProcessing("$A:1 s:2", "s $B s:1 $A:3", [("s", 700)]),
}


@pytest.mark.parametrize(
    ("processor", "length", "side", "columns"),
    [
        ("none", 9, "right", 2),
        ("none", 5, "left", 1),
        ("BERT", 10, "left", 2),
        ("BERT", 3, "right", 2),
        ("RoBERTa", 12, "right", 2),
        ("template", 7, "left", 2),
        ("template", 4, "right", 1),
    ],
)
def test_truncation_and_padding(processor, length, side, columns):
    source = showing(None, pre.WhitespaceSplit())
    source.post_processor = PROCESSORS[processor]
    source.enable_truncation(length, direction=side)
    source.enable_padding(direction=side, pad_id=9, pad_type_id=5)
    rows = [("a b c d e f g h i j k l m"[: 2 * i], "no pq rs tu vw xy z"[:j]) for i in range(14) for j in range(20)]
    expected = source.encode_batch([row if columns == 2 else row[0] for row in rows])
    actual = encoder(Tokenizer.from_json(source.to_str()), columns)(*list(zip(*rows, strict=True))[:columns])
    for ours, name in zip(actual, ("ids", "attention_mask", "type_ids"), strict=True):
        assert_same_rows(ours.tolist(), [getattr(row, name) for row in expected], rows)


@pytest.mark.parametrize("strategy", ["only_first", "only_second"])
def test_a_pair_that_cannot_be_cut_fails_as_in_the_library(strategy):
    source = showing()
    source.enable_truncation(4, strategy=strategy)
    encode = encoder(replace(Tokenizer.from_json(source.to_str()), pad_id=1), 2)
    for first, second in (("abcdef"[:i], "uvwxyz"[:j]) for i in range(7) for j in range(7)):
        try:
            expected = source.encode(first, second).ids
        except Exception:
            with pytest.raises((onnxhub.OnnxHubError, Fail, InvalidArgument), match="too long"):
                encode([first], [second])
        else:
            assert unpadded(*encode([first], [second])) == [expected]
