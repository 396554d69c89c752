"""`--pack-inputs`: two matrices in place of one input for each column."""

import json

import joblib
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import onnxhub
from onnxhub.testing import assert_same_answers

NUMBERS, STRINGS = ["age", "rooms", "share", "owns"], ["city", "plan"]


def table(rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": np.where(random.random(rows) < 0.1, np.nan, random.normal(40, 9, rows)),
            "city": random.choice(np.array(["Oslo", "Rome", "NA", np.nan], object), rows),
            "rooms": random.integers(1, 6, rows),
            "share": random.random(rows).astype("float32"),
            "plan": random.choice(["basic", "plus"], rows),
            "owns": random.random(rows) < 0.5,
        }
    )


TRAIN, FRESH = table(200, 0), table(80, 1)


def fitted(head=None):
    steps = make_column_transformer(
        (SimpleImputer(), ["share", "age"]), (OneHotEncoder(), [*STRINGS, "rooms"]), remainder="passthrough"
    )
    return make_pipeline(steps, LogisticRegression(max_iter=500) if head is None else head).fit(TRAIN, TRAIN.age > 40)


def packed(frame):
    return {"numbers": frame[NUMBERS].to_numpy(float), "strings": frame[STRINGS].fillna("").to_numpy(object)}


@pytest.mark.parametrize("options", [{}, {"opset": 9}, {"precision": "float32"}], ids=str)
@pytest.mark.parametrize("head", [None, RandomForestClassifier(5, random_state=0)], ids=["linear", "forest"])
def test_the_columns_keep_their_order_in_two_matrices(head, options):
    model = fitted(head)
    result = assert_same_answers(model, TRAIN, pack_inputs=True, **options)
    dtype = options.get("precision", "float64")
    assert list(map(str, result.report.inputs)) == [f"numbers {dtype}[N,4]", "strings string[N,2]"]
    feeds = packed(FRESH)
    feeds["numbers"] = feeds["numbers"].astype(dtype)
    _, chances = onnxruntime.InferenceSession(result.model.SerializeToString()).run(None, feeds)
    np.testing.assert_allclose(chances, model.predict_proba(FRESH), atol=1e-4)


@pytest.mark.parametrize("value", [2.5, np.nan, 2.0**53])
def test_a_column_of_integers_takes_nothing_else(value):
    session = onnxruntime.InferenceSession(onnxhub.convert(fitted(), TRAIN, pack_inputs=True).model.SerializeToString())
    feeds = packed(FRESH)
    feeds["numbers"][3, NUMBERS.index("rooms")] = value
    with pytest.raises((Fail, InvalidArgument), match=r"column of integers|does not know"):
        session.run(None, feeds)


def test_run_verify_and_another_opset_go_by_the_interface(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    joblib.dump(model := fitted(), "model.pkl")
    TRAIN.to_parquet("train.parquet")
    FRESH[FRESH.columns[::-1]].to_csv("fresh.csv", index=False)
    summary = cli("convert", "model.pkl", "--sample", "train.parquet", "--pack-inputs").output
    assert "numbers holds age, rooms, share, owns" in summary
    assert "same answers" in cli("verify", "model.pkl", "model.onnx", "--sample", "train.parquet").output
    cli("convert", "model.onnx", "--opset", "13", "--sample", "train.parquet", "-o", "older.onnx")
    for file in ("model.onnx", "older.onnx"):
        scores = json.loads(cli("run", file, "fresh.csv", "--json").stdout)
        np.testing.assert_allclose(scores["probabilities"], model.predict_proba(FRESH), atol=1e-6)


def test_a_function_of_one_request_with_a_time_and_a_list():
    def price(day, sizes, kind):
        return {"price": sum(sizes) * (2 if kind == "rush" else 1) + day.weekday()}

    days = pd.date_range("2025-01-01 08:00:00.000001", periods=9, freq="31h").to_pydatetime()
    calls = [
        {"day": day, "sizes": np.array([1.5, place]), "kind": ["rush", "slow"][place % 2]}
        for place, day in enumerate(days)
    ]
    model = assert_same_answers(price, calls=calls[:4], pack_inputs=True).model
    assert [port.name for port in model.graph.input] == ["numbers", "strings"]
    assert onnxhub.run(model, calls)["price"].tolist() == [price(**call)["price"] for call in calls]


def test_what_is_no_table_is_refused():
    with pytest.raises(onnxhub.UsageError, match="is for a table's columns"):
        onnxhub.convert(lambda x: x * 2, np.zeros((2, 3, 4)), pack_inputs=True)
