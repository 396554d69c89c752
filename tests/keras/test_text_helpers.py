"""`Tokenizer`, `pad_sequences` and `to_categorical` in traced code, on texts that the sample does not have."""

import random

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import tf_keras

import onnxhub
from tests.core.trace.oracle import answers, assert_matches_python, session_of

_rng = random.Random(0)
WORDS = ["the", "The", "parcel", "came", "late", "it's", "Köln", "a-b", "42", "!", "x\ty", "ΟΔΟΣ", "", "<oov>", "a;b"]
SEEN = [" ".join(_rng.choices(WORDS[:9], k=_rng.randint(1, 6))) + "." for _ in range(20)]
FRESH = pd.DataFrame({"text": [" ".join(_rng.choices(WORDS, k=_rng.randint(1, 12))) + "," for _ in range(200)]})
TEXT_MODULES = {"keras 3": tf.keras.preprocessing.text, "keras 2": tf_keras.preprocessing.text}
UTILS = {"keras 3": keras.utils, "keras 2": tf_keras.utils}


def fitted(release, **options):
    tokenizer = TEXT_MODULES[release].Tokenizer(**options)
    tokenizer.fit_on_texts(SEEN)
    return tokenizer


def assert_matches_keras(predict):
    conversion = onnxhub.convert(predict, pd.DataFrame({"text": SEEN}))
    session, theirs = session_of(conversion), np.asarray(predict(FRESH))
    assert session.run(None, {"text": FRESH.to_numpy(object)})[0].dtype == theirs.dtype
    np.testing.assert_allclose(answers(session, FRESH), theirs, rtol=1e-14, strict=False)


@pytest.mark.parametrize(
    ("release", "options", "padding"),
    [
        ("keras 3", {}, {"maxlen": 5}),
        ("keras 3", {"num_words": 5, "oov_token": "<oov>"}, {"maxlen": 500, "padding": "post"}),
        ("keras 3", {"char_level": True}, {"maxlen": 20, "truncating": "post", "value": -1, "dtype": "int64"}),
        ("keras 2", {"num_words": 6}, {"maxlen": 3, "padding": "post", "truncating": "post", "dtype": "float32"}),
        ("keras 2", {"lower": False, "filters": ",.", "split": ";", "oov_token": "?"}, {"maxlen": 4}),
        ("keras 2", {"analyzer": lambda text: [word[:3] for word in text.split()]}, {"maxlen": 4}),
    ],
)
def test_padded_sequences(release, options, padding):
    tokenizer, pad_sequences = fitted(release, **options), UTILS[release].pad_sequences
    assert_matches_keras(lambda X: pad_sequences(tokenizer.texts_to_sequences(X["text"]), **padding))


def test_one_text_at_a_time():
    tokenizer = fitted("keras 3", oov_token="?")

    def encode(text):
        tokens = tf.keras.preprocessing.text.text_to_word_sequence(text)
        return keras.utils.pad_sequences(tokenizer.texts_to_sequences([tokens[1:], text]), 6).sum(axis=0)

    assert_matches_keras(lambda X: np.array([encode(text) for text in X["text"]]))


@pytest.mark.parametrize("mode", ["binary", "count", "freq", "tfidf"])
def test_matrix(mode):
    tokenizer = fitted("keras 3") if mode != "freq" else fitted("keras 2", num_words=5, oov_token="?")
    assert_matches_keras(lambda X: tokenizer.texts_to_matrix(X["text"], mode=mode))


@pytest.mark.parametrize("release", UTILS)
def test_to_categorical(release):
    to_categorical = UTILS[release].to_categorical
    assert_matches_keras(lambda X: to_categorical(X["text"].str.len() % 7 - 2, 5))
    assert_matches_python(lambda X: X["n"].apply(lambda n: to_categorical(n, 10) @ np.arange(10.0)))


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (lambda X: keras.utils.pad_sequences([[len(text)] for text in X["text"]]), "give maxlen"),
        (lambda X: keras.utils.to_categorical(X["text"].str.len()), "without num_classes"),
        (lambda X: X["text"].apply(lambda text: sum(tf_keras.preprocessing.text.one_hot(text, 9))), "hash"),
    ],
)
def test_a_refusal_names_the_cause(code, cause):
    with pytest.raises(onnxhub.UnsupportedError, match=cause):
        onnxhub.convert(code, pd.DataFrame({"text": SEEN}))
