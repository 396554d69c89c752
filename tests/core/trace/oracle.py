"""Holds a file to plain Python, one row at a time, on rows that neither the sample nor the verifier has made."""

import contextlib
import math
import textwrap

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import onnxhub

IMPORTS = """
import bisect, collections, contextlib, copy, dataclasses, datetime, enum, functools, heapq, itertools, json, logging
import math, operator, random, re, statistics, string, threading, time, types, typing, warnings
import numpy as np
import pandas as pd
"""
PLAIN = ["the", "parcel", "came", "on", "time"]
RARE = ["refund", "not", "good", "bad", "Köln", "URGENT!", "42", "a"]


def table(count, seed, plans, words, amounts=(), visits=()):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "x": rng.choice([*rng.uniform(1, 100, count).round(2), *amounts], count),
            "n": rng.choice([*range(1, 10), *visits], count),
            "plan": rng.choice(plans, count),
            "text": [" ".join(rng.choice(words, rng.integers(1, 8))) for _ in range(count)],
            "t": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**8, count), "s"),
        }
    )


SAMPLE = table(20, 0, ["basic", "pro"], PLAIN)
FRESH = table(
    60,
    1,
    ["basic", "pro", "team", "trial", "Ünï"],
    PLAIN + RARE,
    [0.15, 0.35, 2.675, -7.5, 0.0, 5000.0, 0.5, 1234567.125, -0.004] * 5,
    [0, -3, 12, 27],
)


def defined(source):
    """The names that the source defines."""
    names = {"__name__": "rules"}
    exec(IMPORTS, names)
    exec(compile(textwrap.dedent(source), "rules.py", "exec"), names)
    return names


def by_row(source):
    """A function of a frame, from an expression in `r` or from code that defines `rule(r)`."""
    source = source if "def rule" in source else f"def rule(r):\n    return {source}"
    return defined(textwrap.dedent(source) + "\ndef predict(X):\n    return X.apply(rule, axis=1)")["predict"]


def session_of(conversion):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(conversion.model.SerializeToString(), options)


def answers(session, rows):
    feeds = {}
    for port in session.get_inputs():
        column = rows[port.name]
        values = column.dt.as_unit("us").astype("int64") if column.dtype.kind == "M" else column
        dtype = {"tensor(double)": "f8", "tensor(float)": "f4", "tensor(int64)": "i8"}.get(port.type, object)
        feeds[port.name] = values.to_numpy(dtype)[:, None]
    return session.run(None, feeds)[0].tolist()


def is_same(ours, theirs):
    if isinstance(theirs, pd.Timestamp):
        return ours == theirs.as_unit("us").asm8.astype("int64")
    if isinstance(ours, str):
        return ours == ("" if pd.isna(theirs) else theirs)
    return math.isnan(ours) if pd.isna(theirs) else ours == pytest.approx(theirs, rel=1e-12, abs=1e-12)


def pythons_answers(predict, rows):
    """By place, for the rows on which it does not raise."""
    found = {}
    for place in range(len(rows)):
        with contextlib.suppress(Exception):
            (found[place],) = predict(rows.iloc[[place]].reset_index(drop=True))
    return found


def assert_matches_python(predict, rows=FRESH, sample=SAMPLE):
    """The rows that Python answers are scored as one batch. On each of the others the file must fail."""
    conversion = onnxhub.convert(predict, sample.iloc[list(pythons_answers(predict, sample))].reset_index(drop=True))
    session, expected = session_of(conversion), pythons_answers(predict, rows)
    for place in set(range(len(rows))) - set(expected):
        with pytest.raises(Exception, match="the code raises"):
            answers(session, rows.iloc[[place]])
    assert expected
    for (place, theirs), ours in zip(expected.items(), answers(session, rows.iloc[list(expected)]), strict=True):
        assert is_same(ours, theirs), f"{ours!r} for {theirs!r} on {rows.iloc[place].to_dict()}"
    assert answers(session, rows.iloc[:0]) == []
    return conversion
