"""Holds a file to a function of one request, on calls that neither the conversion nor the verifier has seen."""

import asyncio
import dataclasses
import datetime
import enum
import functools
import inspect
import json
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import onnxhub
from tests.core.trace.oracle import session_of

NUMBERS, WORDS = ["age", "income", "debt"], ["plan", "city"]
KINDS = ["low", "mid", "top"]
SIGNS = ["cough", "fever", "rash", "chills"]


def people(count, seed, cities):
    rng = np.random.default_rng(seed)
    words = ["late", "parcel", "great", "refund", "FREE", "win", "thanks", *cities]
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 500_000, count), unit="min")
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "income": rng.uniform(10, 90, count).round(2),
            "debt": rng.uniform(0, 30, count).round(1),
            "plan": rng.choice(["basic", "plus", "team"], count),
            "city": rng.choice(cities, count),
            "text": [" ".join(rng.choice(words, rng.integers(2, 9))) for _ in range(count)],
            "start": start.strftime("%Y-%m-%dT%H:%M"),
            "signs": [rng.choice(SIGNS, rng.integers(1, 4), replace=False).tolist() for _ in range(count)],
        }
    )


TRAIN = people(120, 0, ["Lyon", "Graz", "Porto"])
FRESH = people(25, 1, ["Lyon", "Graz", "Porto", "Turku"])
AMOUNT = (TRAIN.income / 20 - TRAIN.debt / 10 + (TRAIN.plan == "team") + TRAIN.age / 50).to_numpy(float)
YES = (np.median(AMOUNT) < AMOUNT).astype(int)
CODE = np.digitize(AMOUNT, np.quantile(AMOUNT, [0.33, 0.66]))
CLASSIFIER = LogisticRegression(max_iter=500).fit(TRAIN[NUMBERS].to_numpy(), YES)
REGRESSOR = Ridge().fit(TRAIN[NUMBERS].to_numpy(), AMOUNT)


def pipeline(target=YES):
    steps = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(handle_unknown="ignore"), WORDS))
    return make_pipeline(steps, LogisticRegression()).fit(TRAIN[NUMBERS + WORDS], target)


def pick(row, names):
    return {name: row[name] for name in names}


def leaves(value, name="prediction"):
    """By the names that the manual gives them, where no two share one."""
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    if dataclasses.is_dataclass(value):
        value = dataclasses.asdict(value)
    if isinstance(value, str) and value.startswith(("{", "[")):
        value = json.loads(value)
    if isinstance(value, tuple) or (isinstance(value, list) and len({isinstance(x, str) for x in value}) > 1):
        value = {f"{name}_{place}": item for place, item in enumerate(value)}
    if isinstance(value, list) and value and isinstance(value[0], dict | tuple):
        items = [leaves(item, name) for item in value]
        return {key: [item[key] for item in items] for key in items[0]}
    if isinstance(value, dict):
        return {key: leaf for inner, item in value.items() for key, leaf in leaves(item, str(inner)).items()}
    if isinstance(value, datetime.date):
        value = np.datetime64(value, "us").astype(np.int64)
    return {} if value is None else {name: value.value if isinstance(value, enum.Enum) else value}


def feeds_for(conversion, session, calls):
    metadata = {item.key: item.value for item in conversion.model.metadata_props}
    spellings, rows, feeds = json.loads(metadata.get("string_inputs", "{}")), list(map(leaves, calls)), {}
    for port in session.get_inputs():
        dtype = {"tensor(double)": "f8", "tensor(int64)": "i8", "tensor(bool)": bool}.get(port.type, object)
        gap = spellings.get(port.name, {}).get("missing", "") if dtype is object else np.nan
        cells = [row.get(port.name, gap) for row in rows]
        cells = [list(cell) if np.ndim(cell) else [cell] for cell in cells]
        width = max(map(len, cells))
        feeds[port.name] = np.array([[*cell, *[gap] * (width - len(cell))] for cell in cells], dtype)
    return feeds


def is_gap(value):
    return value == "" or (isinstance(value, float) and math.isnan(value))


def assert_same(ours, theirs, name):
    ours, theirs = np.ravel(ours).tolist(), [] if theirs is None else np.ravel(np.array(theirs, object)).tolist()
    assert all(map(is_gap, ours[len(theirs) :])), f"{name} is {ours}, for {theirs}"
    are_texts = any(isinstance(item, str) for item in theirs)
    assert ours[: len(theirs)] == (theirs if are_texts else pytest.approx(theirs, rel=1e-5, abs=1e-6, nan_ok=True)), (
        name
    )


def called(function, call):
    result = function(**call)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def assert_serves(function, call_for, *, answer=called, fails=lambda answer: False, shown=True):
    """The calls that Python answers are scored as one batch. On each other one, or where `fails`, the file fails."""
    sample = [call_for(row) for row in TRAIN[:30].to_dict("records")]
    conversion = onnxhub.convert(function, calls=sample if shown else None)
    session, taken = session_of(conversion), []
    for row in FRESH.to_dict("records"):
        try:
            expected = answer(function, call_for(row))
        except Exception:
            expected = None
        if expected is None or fails(expected):
            with pytest.raises(Exception, match=r"ONNXRuntimeError"):
                session.run(None, feeds_for(conversion, session, [call_for(row)]))
        else:
            taken.append((call_for(row), leaves(expected)))
    assert len(taken) > 5
    names = [port.name for port in session.get_outputs()]
    outputs = dict(
        zip(names, session.run(None, feeds_for(conversion, session, [call for call, _ in taken])), strict=True)
    )
    for place, (_, expected) in enumerate(taken):
        assert expected.keys() <= outputs.keys()
        for name, array in outputs.items():
            assert_same(array[place], expected.get(name), name)
    return conversion


def by_name(*names):
    return functools.partial(pick, names=names)
