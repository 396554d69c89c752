"""Sound models that verification or the upgrade of a pickle once stumbled over."""

import json
import pickle

import numpy as np
import pytest
import sklearn
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer
from sklearn.tree import DecisionTreeRegressor

import onnxhub

X = np.random.default_rng(0).normal(size=(60, 4))
FRESH = np.random.default_rng(1).normal(size=(200, 4)) * 2


def answer(conversion, rows):
    (array,) = onnxhub.run(conversion.model, rows).values()
    return array


@pytest.mark.parametrize("options", [{}, {"n_knots": 3}, {"n_knots": 7, "include_bias": False}], ids=str)
def test_linear_splines_with_linear_extrapolation(options):
    model = SplineTransformer(degree=1, extrapolation="linear", **options).fit(X)
    np.testing.assert_allclose(answer(onnxhub.convert(model, X), FRESH), model.transform(FRESH), atol=1e-9)


def test_records_that_leave_keys_out():
    records, fresh = [{"a": 1.0, "b": 200.0}, {"b": 3.0, "c": 4.0}], [{"a": 5.0, "b": 1.0}, {"b": 2.0, "c": 7.0}]
    model = DictVectorizer(sparse=False).fit(records)
    np.testing.assert_array_equal(answer(onnxhub.convert(model, records), fresh), model.transform(fresh))


def test_json_lines_that_leave_keys_out(tmp_path):
    records = [{"a": 1.0, "town": "Ely"}, {"b": 3, "town": "Rye"}, {"a": 2.0, "new": True}, {}]
    model = make_pipeline(DictVectorizer(), Ridge()).fit(records, [1, 2, 4, 8])
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
    np.testing.assert_allclose(answer(onnxhub.convert(model, path), path), model.predict(records))


@pytest.mark.parametrize("is_sparse", [True, False])
def test_an_absent_key_is_zero_though_no_sample_shows_one(tmp_path, is_sparse):
    records = [{"a": n % 5 + 1, "b": n % 7 - 3, "town": "ER"[n % 2]} for n in range(40)]
    fresh = [{"a": 4, "town": "E"}, {"town": "R"}, {"a": 2}, {}]
    model = make_pipeline(DictVectorizer(sparse=is_sparse), DecisionTreeRegressor(random_state=0))
    conversion = onnxhub.convert(model.fit(records, [record["a"] * record["b"] for record in records]))
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, fresh)))
    for rows in (fresh, path):
        np.testing.assert_allclose(answer(conversion, rows), model.predict(fresh))


def test_the_note_of_a_tool_that_tracks_runs(tmp_path):
    model, release = Ridge().fit(X, X[:, 0]), sklearn.__version__
    model._mlflow_run_id = "0f3a"
    other = release[:-1] + ("1" if release.endswith("0") else "0")
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model).replace(release.encode(), other.encode()))
    np.testing.assert_allclose(answer(onnxhub.convert(tmp_path / "model.pkl"), FRESH), model.predict(FRESH))
