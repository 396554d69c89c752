"""One long text among short ones: the answers are the source's, and memory follows the total length."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import onnxhub
from onnxhub.runtime.onnx_files import OpenFile
from onnxhub.verify import Sample

random = np.random.default_rng(0)
WORDS = [f"Wé{number}" for number in range(2_000)]


def table(lengths):
    texts = [" ".join(random.choice(WORDS, length)) for length in lengths]
    return pd.DataFrame({"body": texts, "kind": random.choice(["a", "b", "c"], len(texts))})


TRAIN, AMOUNT = table([9] * 200), random.normal(size=200)
# Every size of group, at the ends of the batch and in its middle.
ROWS = table([40, *[2] * 700, 15_000, 200, *[2] * 1_300, 700, 1_300, 2, 40])


def on_columns(vectoriser, head):
    model = make_pipeline(make_column_transformer((vectoriser, "body"), (OneHotEncoder(), ["kind"])), head)
    return model.fit(TRAIN, AMOUNT), model.predict, ROWS


def function():
    def cleaned(frame):
        texts = frame["body"].str.lower().str.replace(r"\d+", "#", regex=True)
        return texts.str.strip("w") + frame["kind"]

    return cleaned, cleaned, ROWS


def words():
    def joined(frame):
        return frame["body"].str.split().str.join("-")

    return joined, joined, ROWS.assign(body=ROWS["body"] + " " + ROWS["body"].str.replace(" ", ""))


def categories():
    model = CatBoostRegressor(9, cat_features=["body", "kind"], verbose=0, allow_writing_files=False, thread_count=1)
    return model.fit(TRAIN, AMOUNT), model.predict, ROWS


def network(**options):
    import keras

    layer = keras.layers.TextVectorization(max_tokens=50, **options)
    layer.adapt(TRAIN["body"].tolist())
    model = keras.Sequential([keras.Input((), dtype="string"), layer])
    return model, lambda rows: layer(rows.tolist()), ROWS["body"].to_numpy(object)


def string_ops():
    import tensorflow as tf

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def counted(texts):
        texts = tf.strings.substr(tf.strings.strip(tf.strings.lower(texts)), 0, 10**6, unit="UTF8_CHAR")
        texts = tf.strings.regex_replace(texts, r"\d+", "#")
        return tf.strings.split(texts).row_lengths() + tf.strings.to_hash_bucket_fast(texts, 999)

    return counted, counted, ROWS["body"].to_numpy(object)


MODELS = {
    "a regex": function,
    "one long word among many": words,
    "tf-idf": lambda: on_columns(TfidfVectorizer(), Ridge()),
    "characters": lambda: on_columns(HashingVectorizer(analyzer="char", ngram_range=(3, 5), n_features=2**14), Ridge()),
    "a forest": lambda: on_columns(TfidfVectorizer(), RandomForestRegressor(3)),
    "CatBoost": categories,
    "Keras's ids": lambda: network(output_sequence_length=8),
    "Keras's counts": lambda: network(output_mode="count", ngrams=2),
    "TensorFlow": string_ops,
}
# Padding every text to the longest would take 7 GB for the characters alone.
IN_400_MB = """
import pickle, resource, sys, onnxruntime
model, feeds = pickle.load(sys.stdin.buffer)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(model, options)
resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
batches = (feeds, {name: x[:1] for name, x in feeds.items()}, {name: x[:0] for name, x in feeds.items()})
pickle.dump([session.run(None, batch)[0] for batch in batches], sys.stdout.buffer)
"""


@pytest.mark.parametrize("name", MODELS)
def test_one_long_text_among_short_ones(name):
    source, answer, rows = MODELS[name]()
    file = onnxhub.convert(source, rows[1:20], verify=False).model
    request = pickle.dumps((file.SerializeToString(), OpenFile(file).feeds(Sample(rows, whole=True))))
    done = subprocess.run([sys.executable, "-c", IN_400_MB], input=request, capture_output=True)
    assert not done.stderr
    expected = np.asarray(answer(rows))
    for found, count in zip(pickle.loads(done.stdout), (len(rows), 1, 0), strict=True):
        if found.dtype.kind == "f":
            np.testing.assert_allclose(found, expected[:count], rtol=1e-9, atol=1e-12)
        else:
            assert found.tolist() == expected[:count].tolist()
