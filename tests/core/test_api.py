"""The public contract of `onnxhub.convert`: options, samples, negotiation and the file."""

import pickle

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars
import pyarrow
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import onnxhub
from onnxhub.opsets.plan import newest
from onnxhub.testing import assert_same_answers
from onnxhub.verify import Sample

random = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "age": random.integers(18, 80, 99),
        "label": random.random(99),
        "zip": random.choice(["01", "007"], 99),
        "note": "x",
    }
)
NUMBERS, Y = FRAME[["age", "label"]], random.choice(["no", "yes"], 99)
COLUMNS = make_column_transformer((StandardScaler(), ["age", "label"]), (OneHotEncoder(), ["zip"]))
MODEL = make_pipeline(COLUMNS, LogisticRegression()).fit(FRAME, Y)


def ports(result):
    return [str(port) for port in result.report.inputs]


def test_inputs_are_the_columns_that_are_used_and_a_sample_refines_their_types():
    assert ports(onnxhub.convert(MODEL)) == ["age float64[N,1]", "label float64[N,1]", "zip string[N,1]"]
    assert ports(onnxhub.convert(MODEL, FRAME))[0] == "age int64[N,1]"
    assert ports(onnxhub.convert(MODEL, inputs="age=int32,label=float32[N,1]"))[:2] == [
        "age int32[N,1]",
        "label float32[N,1]",
    ]


def test_frame_used_whole_is_one_input_in_the_precision_that_the_model_computes_in():
    assert ports(onnxhub.convert(LogisticRegression().fit(NUMBERS, Y), NUMBERS)) == ["X float64[N,2]"]
    assert ports(onnxhub.convert(RandomForestClassifier(2).fit(NUMBERS, Y), NUMBERS)) == ["X float32[N,2]"]


def test_output_makes_way_for_an_input_of_its_name():
    report = onnxhub.convert(MODEL).report
    assert report.outputs[0].name == "label_out"
    assert "label_out" in report.notices[0]


@pytest.mark.parametrize("form", [pd.DataFrame, polars.DataFrame, pyarrow.table, dict, "csv", "parquet"])
def test_every_form_of_sample_is_matched_by_name(form, tmp_path):
    shuffled = FRAME[["zip", "label", "age"]].assign(extra=1)
    if isinstance(form, str):
        getattr(shuffled, f"to_{form}")(sample := tmp_path / f"rows.{form}", index=False)
    else:
        sample = form({name: column.tolist() for name, column in shuffled.items()})
    answers = onnxhub.run(assert_same_answers(MODEL, sample).model, sample)
    np.testing.assert_allclose(answers["probabilities"], MODEL.predict_proba(FRAME), atol=1e-12)


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"opsett": 9}, onnxhub.UsageError, "did you mean 'opset'"),
        ({"opset": 6}, onnxhub.UsageError, "use 7 to"),
        ({"opset": 99}, onnxhub.UsageError, "use 7 to"),
        ({"target": "caffe2"}, onnxhub.UsageError, "'caffe2' is not supported"),
        ({"target": "rs5", "opset": 9}, onnxhub.OnnxHubError, "rs5 stops at opset 7"),
        ({"inputs": "age=real"}, onnxhub.UsageError, "unknown type"),
        ({"inputs": "age,agee"}, onnxhub.UsageError, "no column 'agee'"),
        ({"outputs": "transform"}, onnxhub.OnnxHubError, "choose from predict"),
        ({"extra_opset": "ai.onnx.ml"}, onnxhub.UsageError, "DOMAIN:N"),
        ({"sample": FRAME.drop(columns="zip")}, onnxhub.OnnxHubError, "lacks the column 'zip'"),
        ({"sample": FRAME[:0]}, onnxhub.OnnxHubError, "no rows"),
        ({"sample": FRAME.assign(zip="new")}, onnxhub.OnnxHubError, "scikit-learn refuses the sample"),
        ({"sample": object()}, onnxhub.OnnxHubError, "give a frame"),
    ],
)
def test_bad_request_names_its_cause(given, error, message):
    with pytest.raises(error, match=message):
        onnxhub.convert(MODEL, **given)


@pytest.mark.parametrize(
    ("options", "opsets", "ir_version"),
    [
        ({}, (21, 5), 10),
        ({"opset": 0}, (21, 5), 10),
        ({"opset": 13}, (13, 2), 7),
        ({"opset": 17, "extra_opset": "ai.onnx.ml:1"}, (17, 1), 8),
        ({"target": "rs5"}, (7, 1), 3),
        ({"target": "rs6"}, (8, 1), 3),
        ({"target": "rs6,rs5"}, (7, 1), 3),
        ({"target": "onnxruntime:1.12"}, (17, 3), 8),
        ({"target": "core-ops"}, (21,), 10),
    ],
)
def test_negotiated_versions(options, opsets, ir_version):
    model = assert_same_answers(MODEL, **options).model
    onnx.checker.check_model(model, full_check=True)
    assert (tuple(item.version for item in model.opset_import), model.ir_version) == (opsets, ir_version)


def test_every_opset_up_to_the_newest():
    for opset in range(7, newest() + 1):
        assert assert_same_answers(MODEL, opset=opset).report.opsets["ai.onnx"] == opset


def test_refusal_names_the_step_and_the_lowest_opset_that_works():
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(["aa bb", "cc"], [0, 1])
    with pytest.raises(onnxhub.UnsupportedError, match=r"to opset 9\n  countvectorizer .* use --opset (\d+)") as caught:
        onnxhub.convert(model, opset=9)
    lowest = int(str(caught.value).split()[-1])
    assert_same_answers(model, opset=lowest)
    with pytest.raises(onnxhub.UnsupportedError):
        onnxhub.convert(model, opset=lowest - 1)


def test_same_model_gives_the_same_bytes_and_is_left_unchanged():
    before = pickle.dumps(MODEL)
    first, second = (onnxhub.convert(MODEL).model for _ in range(2))
    assert first.SerializeToString() == second.SerializeToString()
    assert pickle.dumps(MODEL) == before
    metadata = {item.key: item.value for item in first.metadata_props}
    assert metadata["classes"] == '["no", "yes"]'
    assert metadata["feature_names"] == '["age", "label", "zip", "note"]'
    assert metadata["source"].startswith("scikit-learn 1.")


def test_day_numbers_are_not_taken_for_microseconds():
    frame = pd.DataFrame({"when": pd.to_datetime(["2025-01-31 14:00", "2024-02-29 03:00"])})
    model = assert_same_answers(FunctionTransformer(lambda f: f["when"].dt.hour.to_frame()).fit(frame), frame).model
    assert onnxhub.run(model, frame.astype("datetime64[us]").astype("int64"))["transformed"].tolist() == [[14], [3]]
    with pytest.raises(onnxhub.OnnxHubError, match="45688 in when, where the model takes a datetime"):
        onnxhub.run(model, {"when": [45688]})


def test_column_of_vectors_is_one_matrix():
    sample = Sample(pd.DataFrame({"v": [np.ones(2), np.zeros(2)], "words": [["a", "b"], ["c"]]}))
    assert sample.arrays["v"].tolist() == [[1, 1], [0, 0]]
    assert sample.arrays["words"].tolist() == [["a", "b"], ["c", None]]


def test_zipmap():
    model = LogisticRegression().fit(NUMBERS, Y)
    session = onnxruntime.InferenceSession(onnxhub.convert(model, zipmap=True).model.SerializeToString())
    (row,) = session.run(["probabilities"], {"X": NUMBERS[:1].to_numpy()})[0]
    assert row == pytest.approx(dict(zip(model.classes_, model.predict_proba(NUMBERS[:1])[0], strict=True)))


def test_weights_past_the_limit_of_a_protobuf_go_beside_the_file(monkeypatch, tmp_path):
    for module in ("onnxhub.pipeline.conversion", "onnxhub.verify.stages", "onnxhub.runtime.session"):
        monkeypatch.setattr(f"{module}.PROTOBUF_BYTES", 2000)
    rows = random.normal(size=(20, 900))
    model = StandardScaler().fit(rows)
    assert_same_answers(model).save(path := tmp_path / "big.onnx")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["big.onnx", "big.onnx.data"]
    assert path.stat().st_size < 2000
    np.testing.assert_array_equal(onnxhub.run(path, rows)["transformed"], model.transform(rows))


def test_interrupted_save_leaves_the_old_file_whole(monkeypatch, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(b"old")

    def interrupt(descriptor):
        raise KeyboardInterrupt

    result = onnxhub.convert(MODEL, verify=False)
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        result.save(path)
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("model.onnx", b"old")]
