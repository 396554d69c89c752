"""Graphs that work through blocks of rows, beside the same graphs without blocks."""

from unittest import mock

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC

import onnxhub
from benchmarks.classic import numbers
from benchmarks.contest import one_at_a_time, session
from benchmarks.timing import medians, whole_process

_MANY_ROWS = 100_000
_SCORE = """
import sys, numpy, onnxruntime
loaded = onnxruntime.InferenceSession(sys.argv[1])
(port,) = loaded.get_inputs()
rows = numpy.random.default_rng(0).normal(size=(int(sys.argv[2]), 20))
loaded.run(None, {port.name: rows.astype("float32" if "float" in port.type else "float64")})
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
