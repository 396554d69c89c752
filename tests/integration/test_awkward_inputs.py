"""One table of awkward inputs for `run`, both clients and the MLflow folder, with the source as the oracle."""

import datetime
import functools
import json
import os
import re
import runpy
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from catboost import CatBoostRegressor
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, QuantileTransformer
from xgboost import XGBRegressor

import onnxhub
from onnxhub.serving.packaging import write_package
from tests.runtimes import FOLDER

random = np.random.default_rng(0)
NUMBERS = random.normal(size=(30, 2))
TIERS = pd.DataFrame({"tier": ["None", "NA", "Gold", "Gold", "30", "007"] * 10})
WORTH = np.tile([0, 20, 100, 100, 50, 70], 10)
TEXTS = pd.DataFrame({"body": ["the cat", "the dog", "None"]})


def times(zone=None, **columns):
    """Each time is read in its own offset, and then turned into the zone."""
    frame = pd.DataFrame({name: [pd.Timestamp(time)] for name, time in columns.items()})
    if zone is None:
        return frame
    return frame.apply(lambda column: column.dt.tz_convert(zone) if column.dt.tz else column.dt.tz_localize(zone))


def hour(X):
    return X.t.dt.hour + X.t.dt.minute / 60 + X.t.dt.day * 100


def hours_between(X):
    return (X.end - X.start).dt.total_seconds() / 3600


def encoding(*steps):
    return make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore"), Ridge()).fit(TIERS, WORTH)


SOURCES = {
    "naive": lambda: (hour, times(t="2024-01-01")),
    "utc": lambda: (hour, times("UTC", t="2024-01-01")),
    "oslo": lambda: (hour, times("Europe/Oslo", t="2024-01-01")),
    "fixed": lambda: (hour, times(t="2024-01-01T00:00-03:30")),
    "trip": lambda: (hours_between, times("UTC", start="2024-01-01", end="2024-01-02")),
    "naive trip": lambda: (hours_between, times(start="2024-01-01", end="2024-01-02")),
    "int32": lambda: (lambda X: X.n * 1.0, pd.DataFrame({"n": np.int32([1, 2])})),
    "int64": lambda: (lambda X: X.n % 100, pd.DataFrame({"n": [1, 2]})),
    "bool": lambda: (lambda X: X.b * 1.0, pd.DataFrame({"b": [True, False]})),
    "length": lambda: (lambda X: X.tier.str.len(), TIERS),
    "imputed": lambda: (encoding(SimpleImputer(strategy="most_frequent")), TIERS),
    "catboost": lambda: (
        CatBoostRegressor(20, learning_rate=0.3, cat_features=["tier"], verbose=0, allow_writing_files=False).fit(
            TIERS, WORTH
        ),
        TIERS,
    ),
    "tf-idf": lambda: (
        make_pipeline(make_column_transformer((TfidfVectorizer(), "body")), Ridge()).fit(TEXTS, [1, 2, 9]),
        TEXTS,
    ),
    "matrix": lambda: (make_pipeline(SimpleImputer(), Ridge()).fit(NUMBERS, NUMBERS @ [1, 10]), None),
}


@dataclass
class Case:
    source: str
    records: list
    meant: object = None
    """What the source is given for the same rows. Without it, the records must be refused."""
    field: str = ""
    """If they may be refused: what the error must name."""


def moment(source, sent, zone=None):
    return Case(source, [{"t": sent}], times(zone, t=sent))


def same(source, **columns):
    frame = pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in columns.items()})
    return Case(source, frame.to_dict("records"), frame.fillna(np.nan))


TRIP = {"start": "2024-06-01T10:00:00Z", "end": "2024-06-01T14:00:00+02:00"}
INSTANT = datetime.datetime(2024, 6, 1, 23, 30, tzinfo=datetime.UTC)
CASES = {
    "a time with no offset": moment("naive", "2024-06-01 15:30"),
    "a day": moment("naive", "2024-06-01"),
    "an offset, where the model has no zone": moment("naive", "2024-06-01T15:30:00+02:00"),
    "an offset, for UTC": moment("utc", "2024-06-01T01:30:00+02:00", "UTC"),
    "no offset, for UTC": moment("utc", "2024-06-01T01:30:00", "UTC"),
    "an instant, for UTC": moment("utc", INSTANT, "UTC"),
    "an instant, for a zone in summer": moment("oslo", INSTANT, "Europe/Oslo"),
    "Z, for a zone in winter": moment("oslo", "2024-01-15T23:30:00.250Z", "Europe/Oslo"),
    "Z, for a fixed offset": moment("fixed", "2024-01-15T01:30:00Z", "-03:30"),
    "a missing time": Case(
        "utc", [{"t": None}, {"t": "2024-06-01"}], pd.DataFrame({"t": pd.to_datetime([None, "2024-06-01"])})
    ),
    "two offsets": Case("trip", [TRIP], times(**TRIP)),
    "two offsets, where the model has no zone": Case("naive trip", [TRIP], times(**TRIP), "end"),
    "PM": Case("naive", [{"t": "2024-06-01 03:30 PM"}], times(t="2024-06-01 15:30"), "t"),
    "an hour of one digit": Case("naive", [{"t": "2024-06-01 9:00"}], times(t="2024-06-01 09:00"), "t"),
    "February 30": Case("naive", [{"t": "2024-02-30"}], field="t"),
    "day or month": Case("naive", [{"t": "01/02/2024"}], field="t"),
    "seconds since 1970": Case("utc", [{"t": None}, {"t": 1717255800}], field="t"),
    "milliseconds since 1970": Case("utc", [{"t": 1717255800000}], field="t"),
    "nanoseconds since 1970": Case("utc", [{"t": 1717255800 * 10**9}], field="t"),
    "beyond int32": Case("int32", [{"n": 3_000_000_000}], field="n"),
    "a fraction for an integer": Case("int32", [{"n": 1.5}], field="n"),
    "a gap for an integer": Case("int32", [{"n": None}], field="n"),
    "a long id": Case("int64", [{"n": 2**60 + 1}], pd.DataFrame({"n": [2**60 + 1]})),
    "a long id as a float": Case("int64", [{"n": 1.2345678901234568e18}], field="n"),
    "2 for a truth value": Case("bool", [{"b": 2}], field="b"),
    "a word for a truth value": Case("bool", [{"b": "no"}], field="b"),
    "the empty text's length": same("length", tier=["", "abc", None]),
    "the empty category": same("imputed", tier=["", "Gold", None]),
    "categories that look missing": same("imputed", tier=["None", "NA"]),
    "CatBoost's categories that look missing": same("catboost", tier=["None", "NA", "", "007"]),
    "a missing category for CatBoost": Case("catboost", [{"tier": None}], field="tier"),
    "a code as a number": Case("imputed", [{"tier": 30}], pd.DataFrame({"tier": ["30"]})),
    "a code as a float": Case("imputed", [{"tier": 30.0}], pd.DataFrame({"tier": ["30"]}), "tier"),
    "texts": same("tf-idf", body=["the\ncat", "", "None"]),
    "a missing text": Case("tf-idf", [{"body": None}], field="body"),
    "a list for a text": Case("tf-idf", [{"body": ["the", "cat"]}], field="body"),
    "rows with a gap": Case("matrix", [{"X": [1, None]}, {"X": [2.5, 3]}], [[1, np.nan], [2.5, 3]]),
    "rows of uneven length": Case("matrix", [{"X": [1, 2, 3]}, {"X": [4]}], field="X|list"),
    "a short row": Case("matrix", [{"X": [1, 2]}, {"X": [4]}], field="X|list"),
    "a word among numbers": Case("matrix", [{"X": [1, "two"]}], field="X|column 2"),
}


class Refused(Exception):
    pass


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """Gives a source's function, and a folder with its file."""

    @functools.cache
    def convert(name):
        model, sample = SOURCES[name]()
        folder = tmp_path_factory.mktemp("awkward")
        onnxhub.convert(model, sample).save(folder / "model.onnx")
        return getattr(model, "predict", model), folder

    return convert


def packaged(folder, host):
    if not (folder / host).exists():
        write_package(folder / "model.onnx", host, folder / host)
    return folder / host


def by_run(folder, data):
    try:
        (answers,) = onnxhub.run(folder / "model.onnx", data).values()
    except onnxhub.OnnxHubError as error:
        raise Refused(error) from error
    return answers


def by_run_on_a_file(folder, records):
    (folder / "rows.jsonl").write_text("".join(json.dumps(record, default=str) + "\n" for record in records))
    return by_run(folder, folder / "rows.jsonl")


def by_python(folder, records):
    client = runpy.run_path(str(packaged(folder, "python") / "model.py"))["Model"]()
    try:
        return [answer.popitem()[1] for answer in client.predict(records)]
    except ValueError as error:
        raise Refused(error) from error


@functools.cache
def pyfunc(folder):
    import mlflow.pyfunc

    return mlflow.pyfunc.load_model(str(packaged(folder, "mlflow")))


def by_mlflow(folder, data):
    try:
        return pyfunc(folder).predict(pd.DataFrame(data) if isinstance(data, list) else data).iloc[:, 0]
    except ValueError as error:
        raise Refused(error) from error


def as_javascript(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {as_javascript(item)}" for name, item in value.items()) + "}"
    if isinstance(value, datetime.datetime):
        return f"new Date({value.isoformat()!r})"
    return f"{value}n" if type(value) is int and value > 2**53 else json.dumps(value)


def by_node(folder, records):
    if not (FOLDER / "node").exists():
        pytest.skip("onnxruntime-node is not installed: `nox -s runtimes` does that")
    served = packaged(folder, "node")
    if not (served / "node_modules").exists():
        (served / "node_modules").symlink_to(FOLDER / "node" / "node_modules")
    script = f"""
        const model = await (await import("./model.js")).Model.load();
        const answers = model.predict([{", ".join(map(as_javascript, records))}]);
        console.log(JSON.stringify(await answers.catch((error) => error.message)));
    """
    command = ["node", "--input-type=module", "-e", script]
    answers = json.loads(subprocess.check_output(command, cwd=served, env=os.environ | {"TZ": "America/New_York"}))
    if isinstance(answers, str):
        raise Refused(answers)
    return [answer.popitem()[1] for answer in answers]


WAYS = [by_run, by_run_on_a_file, by_python, by_mlflow, pytest.param(by_node, marks=pytest.mark.old_runtime)]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", CASES)
def test_an_input_means_what_it_meant_to_the_source(converted, name, way):
    case = CASES[name]
    predict, folder = converted(case.source)
    try:
        answers = np.array(way(folder, case.records), float).ravel()
    except Refused as error:
        assert case.field, error
        assert re.search(rf"\b({case.field})\b", str(error))
        return
    assert case.meant is not None
    np.testing.assert_allclose(answers, np.array(predict(case.meant), float), rtol=1e-6)


@pytest.mark.parametrize("source", ["oslo", "length", "imputed", "catboost", "bool"])
def test_the_self_test_speaks_the_files_spellings(converted, source):
    served = packaged(converted(source)[1], "python")
    subprocess.run([sys.executable, served / "self_test.py"], check=True)
    assert "onnxhub:" not in (served / "self_test.json").read_text()


@pytest.mark.parametrize("writer", ["frame", "to_csv", "to_parquet"])
def test_a_gap_that_an_input_cannot_hold_leaves_only_its_own_answer_empty(converted, writer):
    _, folder = converted("int64")
    data = pd.DataFrame({"n": pd.array([2**60 + 1, None, 7], "Int64")})
    if writer != "frame":
        getattr(data, writer)(data := folder / "rows.csv", index=False)
    with pytest.warns(UserWarning, match="the answer is empty for row 2.*n is missing"):
        assert by_run(folder, data).tolist() == [(2**60 + 1) % 100, None, 7]


def test_a_missing_text_leaves_only_its_own_answer_empty(converted):
    predict, folder = converted("tf-idf")
    with pytest.warns(UserWarning, match="the answer is empty for row 1.*body is missing"):
        answers = by_run(folder, [{"body": None}, {"body": "the cat"}])
    np.testing.assert_allclose(answers, [np.nan, *predict(TEXTS[:1])])


@pytest.mark.parametrize("writer", ["frame", "to_csv", "to_parquet"])
@pytest.mark.parametrize("name", ["two offsets", "CatBoost's categories that look missing", "a long id", "texts"])
def test_other_forms_of_a_table(converted, name, writer):
    case = CASES[name]
    predict, folder = converted(case.source)
    data = case.meant.convert_dtypes()
    if writer != "frame":
        getattr(data, writer)(data := folder / "rows.csv", index=False)
    np.testing.assert_allclose(by_run(folder, data).ravel(), predict(case.meant), rtol=1e-6)


@pytest.mark.parametrize(
    ("source", "kind", "body", "meant"),
    [
        ("imputed", "text/csv", 'tier\n30\n""\n', pd.DataFrame({"tier": ["30", np.nan]}, dtype=object)),
        ("imputed", "text/csv", "tier\n007\n", None),
        ("imputed", "application/json", '{"dataframe_records": [{"tier": "007"}]}', TIERS[5:6]),
        ("imputed", "application/json", '{"inputs": {"tier": ["007"]}}', TIERS[5:6]),
        ("imputed", "application/json", '{"inputs": {"tier": "007"}}', TIERS[5:6]),
        ("tf-idf", "application/json", '{"inputs": ["the cat"]}', TEXTS[:1]),
        ("tf-idf", "text/csv", "review\nthe cat\n", TEXTS[:1]),
        ("matrix", "application/json", '{"inputs": {"X": [[1, 2]]}}', [[1, 2]]),
        ("matrix", "application/json", '{"instances": [{"X": [1, 2]}]}', [[1, 2]]),
        ("matrix", "text/csv", "a,b\n1,2\n", [[1, 2]]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_requests_to_mlflows_server(converted, source, kind, body, meant):
    from mlflow.exceptions import MlflowException
    from mlflow.pyfunc.scoring_server import invocations

    predict, folder = converted(source)
    model = pyfunc(folder)
    request = functools.partial(invocations, body, kind, model, model.metadata.get_input_schema())
    if meant is None:
        with pytest.raises(MlflowException):
            request()
    else:
        answers = [row["prediction"] for row in json.loads(request().response)["predictions"]]
        np.testing.assert_allclose(answers, predict(meant))


SIGNS = scipy.sparse.csr_matrix(random.integers(0, 4, (300, 3)).astype(float))
SIGNS.data -= 2
"""Each entry is absent, or a stored -1, 0 or 1."""
GAINS = SIGNS @ [1, 2, 3] + 9 * np.diff(SIGNS.indptr) + 10
SPARSE_WAYS = [way for way in WAYS if way is not by_run_on_a_file]


def sent(way, folder, matrix):
    """The clients take a row as a mapping from position to value."""
    if way in (by_run, by_mlflow):
        return way(folder, matrix)
    if not scipy.sparse.issparse(matrix):
        return way(folder, [{"X": row} for row in matrix.tolist()])
    return way(folder, [{"X": dict(zip(row.indices.tolist(), row.data.tolist(), strict=True))} for row in matrix])


@pytest.mark.parametrize("way", SPARSE_WAYS)
@pytest.mark.parametrize(
    "model",
    [XGBRegressor(n_estimators=10), XGBRegressor(n_estimators=10, booster="gblinear"), Ridge()],
    ids=["trees", "linear", "ridge"],
)
def test_a_sparse_matrix_and_a_dense_one_each_mean_what_they_do_to_the_source(tmp_path, model, way):
    onnxhub.convert(model.fit(SIGNS, GAINS)).save(tmp_path / "model.onnx")
    for data in (SIGNS, SIGNS.toarray()):
        np.testing.assert_allclose(sent(way, tmp_path, data), model.predict(data), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("way", SPARSE_WAYS)
@pytest.mark.parametrize(
    "given", [{"sample": SIGNS}, pytest.param({"sparse_input": True}, marks=pytest.mark.slow)], ids=["sample", "flag"]
)
def test_a_file_for_sparse_input_tells_a_stored_zero_from_an_absent_entry(tmp_path, given, way):
    model = XGBRegressor(n_estimators=10).fit(SIGNS, GAINS)
    onnxhub.convert(model, **given).save(tmp_path / "model.onnx")
    without_zeros = scipy.sparse.csr_matrix(SIGNS.toarray())
    assert (abs(model.predict(SIGNS) - model.predict(without_zeros)) > 1).mean() > 0.3
    np.testing.assert_allclose(sent(way, tmp_path, SIGNS), model.predict(SIGNS), rtol=1e-5)
    np.testing.assert_allclose(sent(way, tmp_path, SIGNS.toarray()), model.predict(without_zeros), rtol=1e-5)


def test_the_python_client_takes_a_row_of_scipys(tmp_path):
    model = XGBRegressor(n_estimators=10).fit(SIGNS, GAINS)
    onnxhub.convert(model, SIGNS).save(tmp_path / "model.onnx")
    np.testing.assert_allclose(by_python(tmp_path, [{"X": row} for row in SIGNS]), model.predict(SIGNS), rtol=1e-5)
    with pytest.raises(Refused, match="X has an entry at 3"):
        by_python(tmp_path, [{"X": {3: 1}}])


@pytest.mark.parametrize("way", SPARSE_WAYS)
def test_a_sparse_matrix_is_refused_where_a_later_step_would_misread_it(tmp_path, way):
    model = make_pipeline(MaxAbsScaler(), XGBRegressor(n_estimators=10)).fit(SIGNS, GAINS)
    for name, is_sparse, cause in [("dense", False, "--sparse-input"), ("sparse", True, "stores a zero")]:
        (folder := tmp_path / name).mkdir()
        onnxhub.convert(model, sparse_input=is_sparse).save(folder / "model.onnx")
        with pytest.raises(Refused, match=cause):
            sent(way, folder, SIGNS)
    without_zeros = scipy.sparse.csr_matrix(SIGNS.toarray())
    np.testing.assert_allclose(sent(way, folder, without_zeros), model.predict(without_zeros), rtol=1e-5)


def test_a_sparse_quantile_transformer_never_takes_a_stored_zero_for_an_absent_one():
    rows = np.random.default_rng(0).choice([0, 1, 2, 5, np.nan], (60, 3))
    quantiles = QuantileTransformer(n_quantiles=20, output_distribution="normal")
    pipeline = make_pipeline(SimpleImputer(strategy="constant", fill_value=0), quantiles)
    matrix = scipy.sparse.csr_matrix(rows)
    model = onnxhub.convert(pipeline.fit(matrix), matrix[:9]).model
    np.testing.assert_allclose(
        onnxhub.run(model, matrix)["transformed"], pipeline.transform(matrix).toarray(), atol=1e-6
    )
    matrix.data[0] = 0
    with pytest.raises(onnxhub.OnnxHubError, match="zero"):
        onnxhub.run(model, matrix)
