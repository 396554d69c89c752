"""KerasHub's BPE and SentencePiece tokenizers, held to the tokens that `predict` gives its network."""

import functools
import io
import re

import keras_hub
import numpy as np
import pytest
import sentencepiece
import tensorflow_text

import onnxhub
from onnxhub.ml import text
from onnxhub.testing import assert_same_answers
from onnxhub_keras import text_tasks
from onnxhub_keras.hub_tokenizers import _NEW_LETTERS
from tests.keras.models import randomised
from tests.tokenizer_graphs import encoder, random_texts, text_function, unpadded

SYMBOLS = ["[CLS]", "[SEP]", "[MASK]", "[PAD]", "ｆｕ", "aa"]
SPECIAL = ["<s>", "</s>", "<pad>", "<mask>", "<|endoftext|>"]
TEXTS = random_texts(400, [*SYMBOLS, *SPECIAL, "......", "\u096c", "\v", " \u00a0\u2009\u202f\u3000"])
KNOWN_TEXTS = [line for line in TEXTS if not re.search(f"[{_NEW_LETTERS}]", line)]
MERGES = ["Ġ t", "h e", "Ġt he", "a a", "aa aa", "Ġ Ġ", "' s", "= =", "1 2", "Ċ Ċ", "Ġ a", "Ã ©", "ĠĠ Ġ", "Ġ Ċ"]


@functools.cache
def trained(**options):
    file = io.BytesIO()
    lines = iter(random_texts(150, seed=1))
    settings = {"vocab_size": 1200, "hard_vocab_limit": False, "character_coverage": 0.98, "minloglevel": 3}
    settings |= {"pad_id": 3, "user_defined_symbols": SYMBOLS, "num_threads": 1}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=lines, model_writer=file, **settings | options)
    return file.getvalue()


def byte_pairs(family, **options):
    letters = [chr(code) for code in (*range(33, 127), *range(161, 173), *range(174, 324)) if code != 0xF0]
    tokens = [*SPECIAL, *letters, *(merge.replace(" ", "") for merge in MERGES)]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    # KerasHub's Python side cannot be built with tokenizers 1.0.
    return getattr(keras_hub.models, f"{family}Tokenizer")(vocabulary, MERGES, _allow_python_workflow=False, **options)


def sentence_pieces(family):
    return getattr(keras_hub.models, f"{family}Tokenizer")(trained(normalization_rule_name="identity"))


@pytest.mark.parametrize(
    "options",
    [
        {"byte_fallback": True},
        {"model_type": "bpe", "normalization_rule_name": "identity", "remove_extra_whitespaces": False},
        pytest.param({"model_type": "bpe", "byte_fallback": True}, marks=pytest.mark.slow),
        pytest.param({"remove_extra_whitespaces": False}, marks=pytest.mark.slow),
        pytest.param({"add_dummy_prefix": False, "split_by_whitespace": False}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_sentencepiece_gives_the_tokens_of_tensorflow_text(options):
    proto = trained(**options)
    actual = unpadded(*encoder(text.Tokenizer.from_sentencepiece(proto))(TEXTS))
    assert actual == tensorflow_text.SentencepieceTokenizer(proto).tokenize(TEXTS).to_list()


def test_a_word_model_is_refused():
    with pytest.raises(onnxhub.UnsupportedError, match="model_type"):
        text.Tokenizer.from_sentencepiece(trained(model_type="word", vocab_size=100, use_all_vocab=True))


@pytest.mark.parametrize("add_prefix_space", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_byte_pairs_are_those_of_tf_data(add_prefix_space):
    tokenizer = byte_pairs("Roberta", add_prefix_space=add_prefix_space)
    described = text_tasks._described(tokenizer)
    actual = unpadded(*text_function(lambda op, texts: list(described.encode(op, texts, 10_000)))(KNOWN_TEXTS))
    assert actual == [list(row) for row in tokenizer._tokenize_tf(KNOWN_TEXTS)]


@pytest.mark.parametrize("letter", ["\u1c89", "\U00013460", "\U0001e5fa"])
def test_byte_pairs_give_no_tokens_for_a_letter_of_unicode_16(letter):
    described = text_tasks._described(byte_pairs("Roberta"))
    encode = text_function(lambda op, texts: list(described.encode(op, texts, 100)))
    with pytest.raises(Exception, match="a letter of Unicode 16"):
        encode(["plain", f"a{letter}b"])


def task_of(family, kind, tokenizer, **options):
    models = keras_hub.models
    sizes = {"num_layers": 1, "hidden_dim": 8, "intermediate_dim": 8, "max_sequence_length": 12}
    sizes |= {"FNet": {}, "Albert": {"num_heads": 2, "embedding_dim": 4}}.get(family, {"num_heads": 2})
    backbone = getattr(models, f"{family}Backbone")(vocabulary_size=tokenizer.vocabulary_size(), **sizes)
    preprocessor = getattr(models, f"{family}{kind}Preprocessor")(tokenizer, sequence_length=12, **options)
    classes = {"num_classes": 3} if kind == "TextClassifier" else {}
    return randomised(getattr(models, f"{family}{kind}")(backbone, preprocessor=preprocessor, **classes))


TASKS = {
    "XLM-R": lambda: task_of("XLMRoberta", "TextClassifier", sentence_pieces("XLMRoberta")),
    "RoBERTa": lambda: task_of("Roberta", "TextClassifier", byte_pairs("Roberta")),
    "ALBERT": lambda: task_of("Albert", "TextClassifier", sentence_pieces("Albert")),
    "DeBERTa": lambda: task_of("DebertaV3", "TextClassifier", sentence_pieces("DebertaV3")),
    "GPT-2": lambda: task_of("GPT2", "CausalLM", byte_pairs("GPT2")),
    "GPT-2, no start": lambda: task_of("GPT2", "CausalLM", byte_pairs("GPT2"), add_start_token=False),
    "FNet": lambda: task_of("FNet", "TextClassifier", sentence_pieces("FNet")),
}


@pytest.mark.parametrize("name", [x if x == "XLM-R" else pytest.param(x, marks=pytest.mark.slow) for x in TASKS])
def test_task_takes_texts_and_gives_what_predict_gives(name):
    task = TASKS[name]()
    result = assert_same_answers(task, np.array(KNOWN_TEXTS[:20], object))
    assert [(port.name, port.dtype) for port in result.report.inputs] == [("text", "string")]
    (actual,) = onnxhub.run(result.model, np.array(KNOWN_TEXTS[20:80], object)).values()
    np.testing.assert_allclose(actual, task.predict(KNOWN_TEXTS[20:80], verbose=0), rtol=1e-3, atol=1e-4)
