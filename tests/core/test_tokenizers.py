"""What a tokenizer does with no library to compare with: known answers, old opsets, refusals and damaged files."""

import base64
import copy
import json
import random
import struct
from dataclasses import replace

import numpy as np
import pytest

import onnxhub
from onnxhub.ir import Builder, TensorType, wire
from onnxhub.ml.text import Tokenizer
from onnxhub.passes.precision.half import to_float16
from tests import mutations
from tests.core import graphs
from tests.tokenizer_graphs import encoder, random_texts, unpadded

TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "un", "##aff", "##able", "cafe", "!", "中", "a", "##a"]
FLAGS = {"single_word": False, "lstrip": True, "rstrip": False, "normalized": False, "special": True}
WORD_PIECE = {
    "added_tokens": [{"id": 4, "content": "[MASK]", **FLAGS}],
    "normalizer": {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True, "lowercase": True},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
    "truncation": {"max_length": 8, "strategy": "LongestFirst", "stride": 0},
    "padding": {"direction": "Right", "pad_id": 0},
    "model": {
        "vocab": {token: number for number, token in enumerate(TOKENS)},
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    },
}
BPE = {
    "normalizer": {
        "type": "Sequence",
        "normalizers": [{"type": "Replace", "pattern": {"Regex": "x+"}, "content": "b"}],
    },
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True},
    "post_processor": {
        "type": "TemplateProcessing",
        "single": [{"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": "s", "type_id": 0}}],
        "pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {"s": {"ids": [9]}},
    },
    "model": {
        "type": "BPE",
        "vocab": {"a": 0, "b": 1, "Ġ": 2, "aa": 3, "aab": 4, "Ã": 5, "©": 6, "Ã©": 7},
        "merges": ["a a", ["aa", "b"], "Ã ©"],
    },
}
UNIGRAM = {
    "normalizer": {"type": "NFC"},
    "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
    "model": {
        "unk_id": 0,
        "vocab": [["<unk>", 0.0], ["▁", -1.0], ["a", -2.0], ["é", -2.0], ["▁a", -3.5], ["aé", -3.0]],
    },
}
KNOWN = {
    "WordPiece": (
        WORD_PIECE,
        {"Unaffable CAFÉ!": [2, 5, 6, 7, 8, 9, 3], "a中unx[MASK]": [2, 11, 10, 1, 4, 3], "": [2, 3]},
    ),
    "BPE": (BPE, {"aaaaxx é": [2, 3, 4, 2, 7, 9], "aaa": [2, 3, 0, 9], "": [9]}),
    "Unigram": (UNIGRAM, {"ae\u0301 a": [1, 5, 1, 2], "中文é": [1, 0, 3], "": []}),
}


def tokenizer_of(document):
    return Tokenizer.from_json(json.dumps(document))


def build(tokenizer):
    op = Builder()
    return tokenizer.encode(op, op.input("texts", TensorType("string", ["N"])))


@pytest.mark.parametrize("opset", [13, 21])
@pytest.mark.parametrize("name", KNOWN)
def test_known_answers(name, opset):
    document, answers = KNOWN[name]
    encode = encoder(tokenizer_of(document), opset=opset)
    assert unpadded(*encode(list(answers))) == list(answers.values())
    assert [len(x) for x in encode([])] == [0, 0, 0]


@pytest.mark.parametrize("name", KNOWN)
def test_a_row_does_not_depend_on_its_batch(name):
    encode = encoder(replace(tokenizer_of(KNOWN[name][0]), max_length=None))
    texts = [text[:20] for text in random_texts(1100)]
    texts[700] = "aaé un " * 3000
    rows = unpadded(*encode(texts))
    for place in (0, 699, 700, 701, 1023, 1024, 1099):
        assert [rows[place]] == unpadded(*encode([texts[place]]))


def test_scores_stay_wide_in_a_float16_file():
    model = {"unk_id": 0, "vocab": [["<unk>", 0.0], ["a", -5.0], ["b", -5.0], ["ab", -10.001]]}
    tokenizer = tokenizer_of({"model": model})
    texts = np.array(["ab", "b"], object)
    graph = to_float16(graphs.build(lambda op, x: tokenizer.encode(op, x).ids, texts, free=1))
    assert graphs.run(graphs.lower(graph), texts)[0].tolist() == [[1, 2], [2, 0]]


def test_fields_change_the_cut_and_the_padding():
    tokenizer = replace(tokenizer_of(WORD_PIECE), pad_id=99, padding_side="left", truncation_side="left")
    ids, mask, type_ids = encoder(tokenizer, 2, max_length=6)(["unaffable", ""], ["!", "a"])
    assert ids.tolist() == [[2, 6, 7, 3, 9, 3], [99, 99, 2, 3, 11, 3]]
    assert mask.tolist() == [[1] * 6, [0, 0, 1, 1, 1, 1]]
    assert type_ids.tolist() == [[0, 0, 0, 0, 1, 1]] * 2


def test_probe_texts_reach_past_the_longest_row():
    tokenizer = tokenizer_of(WORD_PIECE)
    rows = unpadded(*encoder(replace(tokenizer, max_length=None))(tokenizer.probe_texts()))
    assert len(rows[-1]) > tokenizer.max_length
    assert any(tokenizer.token_id("[MASK]") in row for row in rows)


def split_at(pattern):
    return {"pre_tokenizer": {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Removed", "invert": False}}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model": BPE["model"] | {"dropout": 0.1}}, "dropout"),
        ({"model": BPE["model"] | {"byte_fallback": True}}, "byte_fallback"),
        ({"model": BPE["model"] | {"shuffle": True}}, "shuffle"),
        ({"model": BPE["model"] | {"merges": ["a c"]}}, "the merge 'a c'"),
        ({"model": UNIGRAM["model"] | {"unk_id": None}}, "unk_id"),
        ({"model": UNIGRAM["model"] | {"vocab": [["a" * 513, 0.0]]}}, "512 characters"),
        ({"model": WORD_PIECE["model"] | {"vocab": {"[UNK]": 2**40}}}, "whole numbers"),
        ({"model": WORD_PIECE["model"] | {"vocab": {"\ud800": 0}}}, "valid Unicode"),
        ({"pre_tokenizer": {"type": "UnicodeScripts"}}, "UnicodeScripts"),
        ({"pre_tokenizer": {"type": "Metaspace", "replacement": "_", "prepend_scheme": "first"}}, "prepend_scheme"),
        (split_at(r"\p{Han}"), "Han"),
        (split_at(r"[a[b]]"), "'\\['"),
        (split_at("a*"), "can match nothing"),
        (split_at("a++"), "possessive"),
        ({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAEAAA=="}}, "damaged"),
        ({"truncation": {"max_length": 1}}, "no room"),
    ],
)
def test_refusal_names_its_cause(change, named):
    with pytest.raises(onnxhub.OnnxHubError, match=named):
        build(tokenizer_of(WORD_PIECE | change))


def test_a_charsmap_with_a_cycle_is_refused():
    units = np.array([0, *(byte | byte << 10 for byte in range(1, 256))], "<u4").tobytes()
    charsmap = base64.b64encode(struct.pack("<I", len(units)) + units).decode()
    with pytest.raises(onnxhub.OnnxHubError, match="damaged"):
        tokenizer_of(BPE | {"normalizer": {"type": "Precompiled", "precompiled_charsmap": charsmap}})


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({}, "no tokenizer.json"),
        ({"config.json": {"model_type": "roberta"}}, "vocab.json with merges.txt"),
        ({"config.json": {"model_type": "canine"}}, "canine"),
        ({"tokenizer_config.json": {"tokenizer_class": "BertJapaneseTokenizer"}}, "BertJapaneseTokenizer"),
        ({"tokenizer_config.json": {"auto_map": {"AutoTokenizer": ["a.B", None]}}}, "auto_map"),
        ({"tokenizer.json": []}, "must be an object"),
    ],
)
def test_folder_is_refused(files, named, tmp_path):
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    with pytest.raises(onnxhub.OnnxHubError, match=named):
        Tokenizer.from_folder(tmp_path)


def with_other_values(document, count):
    """Copies in which one value, at any depth, is of another type or size."""
    chance = random.Random(0)
    for _ in range(count):
        changed = container = copy.deepcopy(document)
        while True:
            key = chance.choice(list(container) if isinstance(container, dict) else range(len(container)))
            if not (isinstance(container[key], dict | list) and container[key]) or chance.random() < 0.2:
                break
            container = container[key]
        container[key] = chance.choice(
            [None, True, -1, 0, 2**70, 1.5, np.nan, "", "(", "\ud800", [], [[]], {}, {"a": 1}]
        )
        yield json.dumps(changed).encode()


def sentencepiece_model():
    def message(number, content):
        return wire.heading(number << 3 | 2, len(content)) + content

    kinds = {"<unk>": 2, "▁": 1, "a": 1, "▁a": 1, "<x>": 4}
    pieces = (message(1, text.encode()) + struct.pack("<BfBB", 0x15, -1, 0x18, kind) for text, kind in kinds.items())
    return b"".join(message(1, piece) for piece in pieces) + message(2, b"\x18\x02") + message(3, b"\x18\x01")


def test_sentencepiece_model():
    encode = encoder(Tokenizer.from_sentencepiece(sentencepiece_model()))
    assert unpadded(*encode(["  a  aa<x>bc ", ""])) == [[3, 3, 2, 4, 0], []]


COUNTS = [12, pytest.param(600, marks=pytest.mark.slow)]


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("name", KNOWN)
def test_damaged_json_is_read_or_refused(name, count, tmp_path):
    path, document = tmp_path / "tokenizer.json", KNOWN[name][0]
    path.write_text(json.dumps(document))
    contents = [*mutations.mutants(path.read_bytes(), count), *with_other_values(document, count)]
    assert mutations.count_refusals(path, contents, lambda: build(Tokenizer.from_json(path.read_bytes())))


@pytest.mark.parametrize("count", COUNTS)
def test_damaged_sentencepiece_model_is_read_or_refused(count, tmp_path):
    (path := tmp_path / "spiece.model").write_bytes(sentencepiece_model())
    mutations.assert_survives_mutation(path, count, lambda: build(Tokenizer.from_sentencepiece(path.read_bytes())))


@pytest.mark.parametrize("count", COUNTS)
def test_damaged_configuration_is_read_or_refused(count, tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join(TOKENS), encoding="utf-8")
    config = {
        "tokenizer_class": "BertTokenizerFast",
        "added_tokens_decoder": {"13": {"content": "<e>", **FLAGS}},
        "additional_special_tokens": ["<f>"],
        "extra_special_tokens": {"image_token": "<i>"},
        "cls_token": {"content": "[CLS]"},
        "unk_token": "[UNK]",
        "model_max_length": 1e30,
        "padding_side": "left",
    }
    (path := tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    assert Tokenizer.from_folder(tmp_path).token_id("<e>") == 13
    contents = with_other_values(config, count)
    assert mutations.count_refusals(path, contents, lambda: build(Tokenizer.from_folder(tmp_path)))
