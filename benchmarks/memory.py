"""Graphs that work through blocks of rows or groups of texts, beside the same graphs without them."""

from unittest import mock

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import onnxhub
from benchmarks.classic import numbers
from benchmarks.contest import one_at_a_time, runner, session
from benchmarks.timing import medians, whole_process

_MANY_ROWS = 100_000
_SCORE = """
import sys, numpy, onnxruntime
loaded = onnxruntime.InferenceSession(sys.argv[1])
(port,) = loaded.get_inputs()
rows = numpy.random.default_rng(0).normal(size=(int(sys.argv[2]), 20))
loaded.run(None, {port.name: rows.astype("float32" if "float" in port.type else "float64")})
"""
_SCORE_TEXTS = """
import sys, numpy, onnxruntime
loaded = onnxruntime.InferenceSession(sys.argv[1])
(port,) = loaded.get_inputs()
loaded.run(None, {port.name: numpy.array(open(sys.argv[2]).readlines(), object).reshape(-1, *port.shape[1:])})
"""


def models():
    """Yields a title, a fitted model, and a number of rows that still fits in memory without blocks."""
    yield "KNN on 200,000 points", KNeighborsRegressor(algorithm="brute").fit(*numbers(200_000, 0)), 500
    x, _ = numbers(10_000, 0)
    yield "SVC with 10,000 vectors", SVC(C=0.1).fit(x, np.arange(10_000) % 2), 10_000
    forest = RandomForestClassifier(40, max_leaf_nodes=100, random_state=0)
    yield "forest of 500 classes", forest.fit(x[:2000], np.arange(2000) % 500), 10_000


def memory(folder):
    """Blocks of rows, against the same graph without them"""
    for title, model, count in models():
        results = [onnxhub.convert(model, verify=False)]
        with mock.patch("onnxhub.pipeline.stages.in_row_blocks", return_value=None):
            results.append(onnxhub.convert(model, verify=False))
        paths = [folder / "blocks.onnx", folder / "whole.onnx"]
        for result, path in zip(results, paths, strict=True):
            result.save(path)
        seconds, peaks = np.array([whole_process("-c", _SCORE, path, count) for path in paths]).T
        yield f"{title}, {count:,} rows, peak memory, MB", *peaks / 1e6
        yield f"{title}, {count:,} rows, s", *seconds
        _, peak = whole_process("-c", _SCORE, paths[0], _MANY_ROWS)
        yield (
            f"{title}, peak memory for {_MANY_ROWS:,} rows, against ours for {count:,}, MB",
            peak / 1e6,
            peaks[0] / 1e6,
        )
        rows = numbers(100, 1)[0]
        seconds = medians([one_at_a_time(session(path, 1), rows) for path in paths])
        yield f"{title}, one row, ms", *(1000 * s for s in seconds)


def long_text(folder):
    """Groups of texts, against the same graph without them"""
    random = np.random.default_rng(0)
    words = [f"Word{number}" for number in range(3_000)]
    short = [" ".join(random.choice(words, 10)) for _ in range(1_000)]
    # Without groups, a longer one would not fit in memory.
    (folder / "texts.txt").write_text("\n".join([*short, " ".join(random.choice(words, 2_300))]))
    rows = pd.DataFrame({"body": short})
    sources = {
        "regex": (lambda frame: frame["body"].str.replace(r"http\S+", "", regex=True).str.len(), rows),
        "tf-idf": (make_pipeline(TfidfVectorizer(), Ridge()).fit(short, random.random(len(short))), short),
    }
    for title, (source, sample) in sources.items():
        paths = [folder / "groups.onnx", folder / "whole.onnx"]
        onnxhub.convert(source, sample, verify=False).save(paths[0])
        with mock.patch("onnxhub.pipeline.stages.in_text_groups", return_value=None):
            onnxhub.convert(source, sample, verify=False).save(paths[1])
        _, peaks = np.array([whole_process("-c", _SCORE_TEXTS, path, folder / "texts.txt") for path in paths]).T
        yield f"{title}, one text of 20 kB among 1,000, peak memory, MB", *peaks / 1e6
        sessions = [session(path, 1) for path in paths]
        texts = np.array(short, object).reshape(-1, *sessions[0].get_inputs()[0].shape[1:])
        yield f"{title}, 1,000 short texts, ms", *(1000 * s for s in medians([runner(s, texts) for s in sessions]))
        yield f"{title}, one row, ms", *(1000 * s for s in medians([one_at_a_time(s, texts[:100]) for s in sessions]))
