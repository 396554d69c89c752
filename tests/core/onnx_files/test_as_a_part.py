"""ONNX files in chains and in functions, and our own files as sources."""

import datetime
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import onnxhub
from onnxhub.opsets.guards import NO_CLASS
from tests.core.onnx_files.oracle import assert_same, dense, floats, run, saved, session_of, written, zipped
from tests.core.test_guards import GOOD, GUARDS, file_of, finite, many, no_infinity, positive, reading_zero, with_fault

SAMPLE, FRESH = floats(40, 6), floats(25, 6, seed=1)
NAMES = np.array(["low", "mid", "top"], object)


def chances(rows):
    return run(dense(), {"x": np.asarray(rows, np.float32)})["y"]


@pytest.mark.parametrize("shape", ["x[N,6]", "x[1,6]"])
def test_after_a_scaler_and_with_labels(tmp_path, shape):
    """Exporters fix the batch at one row by default."""
    scaler = StandardScaler().fit(SAMPLE * 5)
    path = saved(onnxhub.convert(dense(), inputs=shape, verify=False).model, tmp_path / "net.onnx")
    result = onnxhub.convert([scaler, path], SAMPLE * 5, labels=list(NAMES))
    expected = chances(scaler.transform(FRESH))
    label, scores = onnxhub.run(result.model, FRESH).values()
    assert result.report.verification.status == "same"
    assert list(label) == list(NAMES[expected.argmax(1)])
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_an_inner_value_before_a_classifier(tmp_path):
    def hidden(rows):
        return run(onnxhub.convert(dense(), outputs="hidden", verify=False).model, {"x": rows})["hidden"]

    head = LogisticRegression().fit(hidden(SAMPLE), SAMPLE[:, 0] > 0)
    result = onnxhub.convert([f"{saved(dense(), tmp_path / 'net.onnx')}:hidden", head], SAMPLE)
    actual = run(result.model, {"x": FRESH})["probabilities"]
    np.testing.assert_allclose(actual, head.predict_proba(hidden(FRESH)), atol=1e-5)


def test_two_files_whose_opsets_differ_and_whose_names_clash():
    first = written(11, "g (float[N,2,3] x) => (float[N,6] y) { a = Softmax(x)  y = Flatten(a) }")
    feeds = {"x": floats(5, 2, 3)}
    assert_same(run(onnxhub.convert([first, dense()]).model, feeds), {"y": chances(run(first, feeds)["y"])})


def test_a_function_of_a_table_runs_a_session(tmp_path):
    session = onnxruntime.InferenceSession(saved(dense(), tmp_path / "net.onnx"))

    def predict(frame):
        rows = frame.to_numpy().astype(np.float32)
        (scores,) = session.run(None, {session.get_inputs()[0].name: rows * 2})
        return {"best": scores.argmax(axis=1), "chance": scores.max(axis=1)}

    sample, fresh = (pd.DataFrame(rows, columns=list("abcdef")) for rows in (SAMPLE, FRESH))
    assert_same(onnxhub.run(onnxhub.convert(predict, sample).model, fresh), predict(fresh))


@pytest.mark.parametrize("shape", ["x[N,6]", "x[1,6]"])
def test_a_function_of_one_request_opens_and_runs_a_session(tmp_path, shape):
    path = str(saved(onnxhub.convert(dense(), inputs=shape, verify=False).model, tmp_path / "net.onnx"))

    def predict(age: float, size: float):
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        row = np.array([[age, size, age * size, 1, 0, -size]], dtype=np.float32)
        scores = session.run(["y"], {"x": row})[0][0]
        return {"kind": ["low", "mid", "top"][int(scores.argmax())], "chance": float(scores.max())}

    calls, fresh = ([{"age": float(a), "size": float(b)} for a, b in rows[:, :2]] for rows in (SAMPLE[:8], FRESH))
    actual = onnxhub.run(onnxhub.convert(predict, calls=calls).model, fresh)
    expected = pd.DataFrame([predict(**call) for call in fresh])
    assert list(actual["kind"]) == list(expected.kind)
    np.testing.assert_allclose(actual["chance"], expected.chance, atol=1e-5)


def test_a_session_s_maps_are_dicts_to_the_code():
    session = session_of(zipped())

    def of_a_request(a: float, b: float):
        label, maps = session.run(None, {"x": np.array([[a, b, 1, 0]], dtype=np.float32)})
        return {"label": label[0], "chance": maps[0]["b"]}

    def of_a_table(rows):
        maps = session.run(["chances"], {"x": rows.astype(np.float32)})[0]
        return pd.DataFrame(maps)["b"]

    calls = [{"a": float(a), "b": float(b)} for a, b in FRESH[:, :2]]
    actual = onnxhub.run(onnxhub.convert(of_a_request, calls=calls[:5]).model, calls)
    np.testing.assert_allclose(actual["chance"], [of_a_request(**call)["chance"] for call in calls], atol=1e-6)
    (actual,) = onnxhub.run(onnxhub.convert(of_a_table, SAMPLE[:, :4]).model, FRESH[:, :4]).values()
    np.testing.assert_allclose(actual, of_a_table(FRESH[:, :4]), atol=1e-6)


def metadata(model):
    return {item.key: item.value for item in model.metadata_props if item.key != "source_file"}


def people(count, seed):
    random = np.random.default_rng(seed)
    towns = random.choice(np.array(["Graz", "Lyon", None], object), count)
    return pd.DataFrame({"age": random.uniform(18, 80, count), "town": pd.Series(towns, dtype=object).fillna(np.nan)})


@pytest.mark.parametrize("head", [LogisticRegression(), HistGradientBoostingClassifier(max_iter=5)], ids=repr)
@pytest.mark.parametrize("options", [{}, {"opset": 11}], ids=str)
def test_our_own_file_keeps_its_interface_and_its_guards(head, options):
    train, fresh = people(200, 0), people(50, 1)
    towns = make_pipeline(SimpleImputer(strategy="constant", fill_value="none"), OneHotEncoder(sparse_output=False))
    model = make_pipeline(make_column_transformer((StandardScaler(), ["age"]), (towns, ["town"])), head)
    model.fit(train, NAMES[(train.age > 50) * 1 + (train.town == "Graz")])
    first = onnxhub.convert(model, train, verify=False).model
    second = onnxhub.convert(first, train, **options)

    assert second.report.verification.status == "same"
    assert metadata(second.model) == metadata(first)
    assert "string_inputs" in metadata(first)
    answers = onnxhub.run(second.model, fresh)
    assert list(answers["label"]) == list(model.predict(fresh))
    np.testing.assert_allclose(answers["probabilities"], model.predict_proba(fresh), atol=1e-6)
    with pytest.raises(onnxhub.OnnxHubError, match="onehotencoder: column 0 holds a category"):
        onnxhub.run(second.model, fresh.assign(town="Turku"))


@pytest.mark.parametrize("output", ["label", "probabilities"])
def test_a_guard_stays_when_the_output_that_held_it_is_dropped(output):
    model = LogisticRegression().fit(SAMPLE, NAMES[(SAMPLE[:, 0] > 0) * 1])
    result = onnxhub.convert(onnxhub.convert(model, verify=False).model, outputs=output)
    assert result.report.verification.guards
    assert list(run(result.model, {"X": FRESH.astype(result.report.inputs[0].dtype)})) == [output]
    with pytest.raises(Exception, match="missing"):
        run(result.model, {"X": np.full((1, 6), np.nan, result.report.inputs[0].dtype)})


def test_our_own_file_keeps_its_clock():
    def predict(frame):
        return (datetime.datetime.now() - frame["start"]).dt.days

    rows = pd.DataFrame({"start": pd.to_datetime(["2020-01-01 03:00", "2021-05-06 04:00"])})
    first = onnxhub.convert(predict, rows).model
    second = onnxhub.convert(first, rows, opset=13)
    assert (metadata(second.model), second.report.verification.status) == (metadata(first), "same")
    assert list(onnxhub.run(second.model, rows)["prediction"]) == list(predict(rows))


@pytest.mark.parametrize("first_opset", [9, 21])
@pytest.mark.parametrize("function", GUARDS)
def test_each_form_of_guard_comes_back(function, first_opset):
    first, (fault, cause) = file_of(function, opset=first_opset), GUARDS[function]
    for options in ({}, {"opset": 11}):
        second = onnxhub.convert(first, verify=False, **options).model
        assert_same(run(second, {"x0": GOOD}), run(first, {"x0": GOOD}))
        with pytest.raises(Exception, match=f"Name:'.*{cause}"):
            run(second, {"x0": with_fault(fault)})


@pytest.mark.parametrize("function", GUARDS)
def test_a_guard_that_comes_back_is_not_written_twice(function):
    once = onnxhub.convert(file_of(function), verify=False).model
    twice = onnxhub.convert(once, verify=False).model
    assert len(twice.graph.node) <= len(once.graph.node)


@pytest.mark.parametrize("function", [positive, many])
def test_a_guard_is_written_anew_for_a_target_that_cannot_fail(function):
    second = onnxhub.convert(file_of(function), target="tensorrt", verify=False).model
    label, _ = reading_zero(second)(with_fault(GUARDS[function][0]))
    assert list(label == NO_CLASS) == [False, True, False]


@pytest.mark.parametrize("function", [finite, no_infinity])
def test_a_short_form_knows_no_rows_so_there_it_marks_the_whole_batch(function):
    second = reading_zero(onnxhub.convert(file_of(function), target="tensorrt", verify=False).model)
    assert set(second(with_fault(GUARDS[function][0]))[0]) == {NO_CLASS}
    assert NO_CLASS not in second(GOOD)[0]


@pytest.mark.parametrize(
    "path",
    sorted(Path(__file__).parents[2].glob("integration/fixtures/*/*.onnx")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_files_of_earlier_releases_convert_with_their_guards(path):
    result = onnxhub.convert(path, opset=13)
    assert result.report.verification.status == "same"
    assert result.report.verification.guards
    assert metadata(result.model) == metadata(onnx.load(path))
