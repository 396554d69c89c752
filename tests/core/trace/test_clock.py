import datetime  # noqa: F401 - the expressions use these
import random  # noqa: F401
import time  # noqa: F401
import uuid  # noqa: F401

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.preprocessing import FunctionTransformer

import onnxhub

FRAME = pd.DataFrame({"t": pd.date_range("2020-01-01", periods=40, freq="37h"), "a": np.arange(40.0)})
GENERATOR = np.random.default_rng(0)


def convert(source, frame=FRAME):
    function = eval(f"lambda X: pd.DataFrame({{'out': {source}}})")
    return onnxhub.convert(FunctionTransformer(function).fit(frame), frame)


@pytest.mark.parametrize(
    ("source", "clock"),
    [
        ("(pd.Timestamp.now() - X.t).dt.days", "now"),
        ("(pd.Timestamp.today().normalize() - X.t).dt.total_seconds()", "now"),
        ("(pd.Timestamp('now') - X.t).dt.total_seconds()", "now"),
        ("(pd.to_datetime('today') - X.t).dt.days", "now"),
        ("(datetime.datetime.now() - X.t).dt.days", "now"),
        ("(datetime.datetime.utcnow() - X.t).dt.days", "now_utc"),
        ("datetime.date.today().year - X.t.dt.year", "now"),
        ("X.assign(now=datetime.datetime.today()).now.dt.year + X.a", "now"),
        ("time.time() - X.a", "now_utc"),
        ("(np.datetime64('now') - X.t).dt.days", "now_utc"),
        ("(np.datetime64('today') - X.t).dt.days", "now"),
    ],
)
def test_the_clock_becomes_an_input(source, clock):
    report = convert(source).report
    assert report.verification.status == "same"
    assert clock in [port.name for port in report.inputs]


def test_the_answer_follows_the_clock_input_and_run_fills_it_in(tmp_path):
    converted = convert("(pd.Timestamp.now() - X.t).dt.days")
    session = onnxruntime.InferenceSession(converted.model.SerializeToString())
    day = 86_400_000_000
    assert session.run(None, {"t": np.array([[day]]), "now": np.array([11 * day])})[0].item() == 10
    converted.save(tmp_path / "age.onnx")
    (days,) = onnxhub.run(tmp_path / "age.onnx", FRAME).values()
    np.testing.assert_allclose(days.ravel(), (pd.Timestamp.now() - FRAME.t).dt.days, atol=1)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("X.a + random.random()", "random.random draws at random"),
        ("X.a + random.gauss(0, 1)", "random.gauss draws at random"),
        ("X.a + np.random.normal(size=len(X))", "numpy.random.normal draws at random"),
        ("X.a + np.random.default_rng().random()", "default_rng without a seed draws at random"),
        ("X.a + GENERATOR.random()", "Generator.random draws at random"),
        ("X.a + uuid.uuid4().int % 2", "uuid.uuid4 draws at random"),
        ("X.a + time.localtime().tm_year", "reads the clock"),
        ("X.a + pd.Timestamp.now('Asia/Tokyo').hour", "zone Asia/Tokyo"),
    ],
)
def test_what_would_be_frozen_is_refused_by_name(source, cause):
    with pytest.raises(onnxhub.UnsupportedError, match=cause):
        convert(source)


def test_a_generator_that_is_seeded_in_each_call_is_a_constant():
    assert convert("X.a + np.random.default_rng(3).random()").report.verification.status == "same"


def test_an_unseen_key_as_an_integer_fails_as_in_pandas():
    converted = convert("X.s.map({'a': 0, 'b': 1}).astype(int)", pd.DataFrame({"s": ["a", "b"]}))
    session = onnxruntime.InferenceSession(converted.model.SerializeToString())
    with pytest.raises(Exception, match="cannot become an integer"):
        session.run(None, {"s": np.array([["new"]], object)})
