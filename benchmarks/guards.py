"""What it costs to give no answer where the source raises: each file beside the same one without its guards."""

import time
from unittest import mock

import numpy as np
import pandas as pd

import onnxhub
from benchmarks.contest import one_at_a_time, session
from benchmarks.small import pipelines
from benchmarks.timing import medians


def thirty_checks(frame):
    for limit in range(30):
        if (frame["a"] == limit + 100).any():
            raise ValueError(f"a is {limit + 100}")
    return frame["a"] * 2


def _milliseconds(model, rows, sample=None):
    """For one row, with the guards and without."""
    files = [onnxhub.convert(model, sample, verify=False).model]
    with mock.patch("onnxhub.ir.builder.add_guard"), mock.patch("onnxhub.verify.differential.unanswered_rows") as rule:
        rule.side_effect = lambda outputs, count: np.ones(count, bool)
        files.append(onnxhub.convert(model, sample, verify=False).model)
    # Where its memory lies makes a session a few percent faster or slower, so there are many of each file.
    times = []
    for _ in range(24):
        runs = [one_at_a_time(session(file.SerializeToString(), 1), rows) for file in files]
        times.append(medians(runs, rounds=9, seconds=0.004, clock=time.process_time))
    guarded, plain = 1000 * np.array(times).T
    return np.median(plain) * np.median(guarded / plain), np.median(plain)


def guards(folder):
    """Guards on one row, beside the same file with none"""
    for title, model, rows, _ in pipelines():
        yield f"{title}, ms", *_milliseconds(model, rows)
    rows = pd.DataFrame({"a": np.linspace(0, 1, 1000)})
    yield "A function that raises in 30 places, ms", *_milliseconds(thirty_checks, rows, rows)
