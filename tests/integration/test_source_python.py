"""`--source-python`: the source runs in another process, here of the same Python. `test_releases` uses old ones."""

import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
import sklearn
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import onnxhub
from onnxhub.runtime import worker
from onnxhub.testing import assert_same_answers

X = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)
Y = (X[:, 0] > 0).astype(int)
FRAME = pd.DataFrame({"a": X[:, 0], "town": np.where(Y, "Ely", "Rye"), "kind": pd.Categorical(["u", "v"] * 30)})


def compared_with(path, sample=None, **options):
    return assert_same_answers(path, sample, source_python=sys.executable, **options).report.verification.compared_with


@pytest.mark.parametrize("dump", [joblib.dump, skops.io.dump], ids=["joblib", "skops"])
def test_a_pickled_pipeline(tmp_path, dump):
    columns = make_column_transformer((OneHotEncoder(), ["town", "kind"]), remainder="passthrough")
    dump(make_pipeline(columns, GradientBoostingClassifier(n_estimators=2)).fit(FRAME, Y), tmp_path / "model")
    assert compared_with(tmp_path / "model", FRAME) == {"scikit-learn": sklearn.__version__}


def test_the_answers_come_from_the_other_python(tmp_path):
    """The class is defined in another way in each process, so only the other one can disagree."""
    (own := tmp_path / "moody.py").write_text(
        "import sys\nfrom sklearn.base import BaseEstimator\n"
        "class Moody(BaseEstimator):\n"
        "    n_features_in_ = 3\n"
        "    def fit(self, x): return self\n"
        "    def transform(self, x): return x * (2 if 'onnxhub' in sys.modules else 3)\n"
    )
    (path := tmp_path / "model.pkl").write_bytes(b"\x80\x02c__main__\nMoody\n)\x81.")
    assert_same_answers(path, X, imports=[own])
    with pytest.raises(onnxhub.MismatchError):
        onnxhub.convert(path, X, imports=[own], source_python=sys.executable)


def test_what_was_left_out_is_not_restored_there_either(tmp_path):
    distribution = scipy.stats.randint(2, 4)
    search = RandomizedSearchCV(KNeighborsRegressor(), {"n_neighbors": distribution}, n_iter=1, cv=2).fit(X, X[:, 0])
    distribution.dist._parse_arg_template += f"\nimport os; os.mkdir({str(tmp_path / 'made')!r})"
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(search))
    assert compared_with(tmp_path / "model.pkl")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("form", ["pkl", "json"])
def test_xgboost(tmp_path, form):
    xgboost = pytest.importorskip("xgboost")
    model, path = xgboost.XGBClassifier(n_estimators=2).fit(X, Y), tmp_path / f"model.{form}"
    model.save_model(path) if form == "json" else joblib.dump(model, path)
    assert compared_with(path)["xgboost"] == xgboost.__version__


def test_lightgbm(tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, Y), 2).save_model(tmp_path / "model.txt")
    assert compared_with(tmp_path / "model.txt") == {"lightgbm": lightgbm.__version__}


def test_keras(tmp_path):
    keras = pytest.importorskip("keras")
    keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)]).save(tmp_path / "model.keras")
    assert compared_with(tmp_path / "model.keras") == {"keras": keras.__version__}


def test_tensorflow(tmp_path):
    keras, tf = pytest.importorskip("keras"), pytest.importorskip("tensorflow")
    keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)]).export(tmp_path / "saved", verbose=False)
    assert compared_with(tmp_path / "saved") == {"tensorflow": tf.__version__}


@pytest.fixture
def ridge(tmp_path):
    joblib.dump(Ridge().fit(X, Y), tmp_path / "ridge.pkl")
    return tmp_path / "ridge.pkl"


def test_an_environment_without_the_framework_gets_the_command_that_builds_one(ridge, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    with pytest.raises(onnxhub.OnnxHubError, match=r"(?s)cannot open ridge.pkl.*No module named.*scikit-learn=="):
        onnxhub.convert(ridge, source_python=tmp_path / "bare")


def test_a_request_that_cannot_be_met_is_refused(ridge):
    with pytest.raises(onnxhub.UsageError, match="no such program"):
        onnxhub.convert(ridge, source_python="no/python")
    with pytest.raises(onnxhub.UsageError, match="cannot be run"):
        onnxhub.convert(ridge, source_python=ridge)
    with pytest.raises(onnxhub.UsageError, match="contradict"):
        onnxhub.convert(ridge, source_python=sys.executable, verify=False)
    with pytest.raises(onnxhub.UsageError, match="needs a saved model"):
        onnxhub.convert(Ridge().fit(X, Y), source_python=sys.executable)


def test_data_crosses_as_it_is(tmp_path):
    frame = FRAME.assign(
        when=pd.Timestamp("2024-01-02"), count=pd.array([1, None] * 30), town=FRAME.town.astype(object)
    )
    with (tmp_path / "pipe").open("w+b") as pipe:
        worker.send(pipe, [frame, scipy.sparse.eye(2), np.array([["a", None]]), np.float32(2)])
        pipe.seek(0)
        same_frame, sparse, objects, scalar = worker.receive(pipe)
    pd.testing.assert_frame_equal(same_frame, frame)
    np.testing.assert_equal([sparse.toarray(), objects], [np.eye(2), [["a", None]]])
    assert scalar.dtype == np.float32
