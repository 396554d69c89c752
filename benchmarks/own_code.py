"""A function that cleans texts and scores them with tf-idf, beside its ONNX file: `python -m benchmarks.own_code`.

Time is processor time with one thread: the best of seven turns, in which the two sides alternate.
"""

import re
import time

import numpy as np
import onnxruntime
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import onnxhub

WORDS = "Great bad film plot, LOVED hated the a acting! boring café 10/10 http://x.example/a don't"


def clean(text):
    return re.sub(r"[^a-z\s]", "", re.sub(r"http\S+", "", text.lower())).strip()


def seconds(function, calls):
    start = time.process_time()
    for _ in range(calls):
        function()
    return (time.process_time() - start) / calls


def main():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"text": [" ".join(random.choice(WORDS.split(), random.integers(2, 12))) for _ in range(1000)]}
    )
    words = TfidfVectorizer().fit(frame["text"].apply(clean))
    model = LogisticRegression().fit(words.transform(frame["text"].apply(clean)), frame["text"].str.contains("LOVED"))

    def predict(rows):
        return model.predict_proba(words.transform(rows["text"].apply(clean)))[:, 1]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(onnxhub.convert(predict, frame).model.SerializeToString(), options)
    for count, calls in ((1, 100), (1000, 5)):
        rows = frame[:count]
        feeds = {"text": rows.to_numpy(object)}
        sides = (lambda rows=rows: predict(rows), lambda feeds=feeds: session.run(None, feeds))
        python, file = np.min([[seconds(side, calls) for side in sides] for _ in range(7)], axis=0)
        print(f"{count:>5} rows: Python {python * 1e3:.3f} ms, file {file * 1e3:.3f} ms, {python / file:.1f}x")


if __name__ == "__main__":
    main()
