"""The ops of TensorFlow Text."""

import io

import pytest
import sentencepiece
import tensorflow as tf
import tensorflow_text as tf_text

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.tensorflow.graphs import save_module
from tests.tensorflow.parity import texts

LINES = texts(["the cats sat, unseen!", "", "théthe  cat catsss", "satx " + "the" * 9])
SPEC = tf.TensorSpec([None], tf.string, "lines")
EXTENSIONS = {"extra_opset": "ai.onnx.contrib:1"}


@pytest.mark.parametrize("options", [{}, {"add_bos": True, "add_eos": True, "reverse": True}], ids=str)
def test_sentencepiece(tmp_path, options):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LINES), model_writer=(model := io.BytesIO()), vocab_size=20, minloglevel=2
    )
    tokenizer = tf_text.SentencepieceTokenizer(model.getvalue(), **options)
    save_module(tmp_path, lambda x: tokenizer.tokenize(x).to_tensor(-1), SPEC, tokenizer=tokenizer)
    with pytest.raises(onnxhub.UnsupportedError, match=r"SentencePiece.*--extra-opset ai.onnx.contrib:1"):
        onnxhub.convert(tmp_path)
    assert_same_answers(tmp_path, LINES, **EXTENSIONS)


def test_regex_split(tmp_path):
    save_module(
        tmp_path, lambda x: [part.to_tensor() for part in tf_text.regex_split_with_offsets(x, r"\s|[,!]", ",")], SPEC
    )
    assert_same_answers(tmp_path, LINES, **EXTENSIONS)


@pytest.mark.parametrize("options", [{"token_out_type": tf.string}, {"max_chars_per_token": 3}], ids=str)
def test_wordpiece(tmp_path, options):
    pieces = ["[UNK]", "the", "th", "cat", "cats", "sat", "##s", "##,", "##é", "##the"]
    items = tf.lookup.KeyValueTensorInitializer(pieces, tf.range(len(pieces), dtype=tf.int64))
    tokenizer = tf_text.WordpieceTokenizer(tf.lookup.StaticVocabularyTable(items, 1), max_bytes_per_word=20, **options)

    def body(x):
        return [part.to_tensor() for part in tokenizer.tokenize_with_offsets(tf.strings.split(x))]

    save_module(tmp_path, body, SPEC, tokenizer=tokenizer)
    assert_same_answers(tmp_path, LINES)
