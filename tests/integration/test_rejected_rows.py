"""A row that the source rejects gets no answer: from the file, from `run`, and as a demand of verification."""

import io
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import xgboost
from sklearn import decomposition, ensemble, linear_model, neighbors, preprocessing
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_array

import onnxhub
from onnxhub.ir import Builder

ROWS = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (80, 3)), columns=list("abc"))
YES = np.where(ROWS.a > 3, "yes", "no")
CODES = (ROWS.a // 2).astype(int)
LOGISTIC = linear_model.LogisticRegression().fit(ROWS, CODES)
SCALER = preprocessing.StandardScaler().fit(ROWS)
BOOSTER = xgboost.train({}, xgboost.DMatrix(ROWS, CODES), 2)


class Checked(TransformerMixin, BaseEstimator):
    def fit(self, x, y=None):
        self.n_features_in_ = x.shape[1]
        return self

    def transform(self, x):
        return np.sign(check_array(x))


def fitted(*steps):
    return make_pipeline(*steps).fit(ROWS, CODES).predict


SOURCES = {
    "scaler and logistic": fitted(preprocessing.StandardScaler(), linear_model.LogisticRegression()),
    "a weight of zero": fitted(linear_model.Lasso(alpha=10)),
    "imputer": fitted(SimpleImputer(), neighbors.KNeighborsClassifier()),
    "forest": fitted(ensemble.RandomForestClassifier(3)),
    "boosting": fitted(preprocessing.MinMaxScaler(), ensemble.GradientBoostingRegressor(n_estimators=3)),
    "histograms": fitted(ensemble.HistGradientBoostingClassifier(max_iter=2)),
    "Box-Cox": fitted(preprocessing.PowerTransformer("box-cox"), ensemble.HistGradientBoostingRegressor(max_iter=2)),
    "NMF": fitted(decomposition.NMF(1), linear_model.LogisticRegression()),
    "a class that checks": fitted(Checked(), ensemble.HistGradientBoostingRegressor(max_iter=2)),
    "filled first": lambda X: LOGISTIC.predict(X.fillna(2)),
    "made a gap": lambda X: LOGISTIC.predict(np.sqrt(X)),
    "clipped first": lambda X: LOGISTIC.predict(X.clip(0, 9)),
    "DMatrix": lambda X: BOOSTER.predict(xgboost.DMatrix(X)),
    "in place": lambda X: BOOSTER.inplace_predict(X),
}


def answer_of(session, row):
    """The first output, or None if the file fails or all its outputs are NaN."""
    feeds = {}
    for port in session.get_inputs():
        columns = row if port.name == "X" else row[[port.name]]
        with np.errstate(over="ignore"):
            feeds[port.name] = columns.to_numpy("d" if "double" in port.type else "f")
    try:
        outputs = session.run(None, feeds)
    except Exception:
        return None
    return None if all(pd.isna(output).all() for output in outputs) else outputs[0].item()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SOURCES)
def test_the_file_answers_just_where_the_source_does(name):
    predict = SOURCES[name]
    model = onnxhub.convert(getattr(predict, "__self__", predict), ROWS).model
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for value in (np.nan, np.inf, -np.inf, 1e60, -1.0, 0.0):
        row = ROWS[:1].assign(b=value)
        try:
            expected = pytest.approx(np.asarray(predict(row)).item(), rel=1e-5)
        except ValueError:
            expected = None
        assert answer_of(session, row) == expected, value


def test_histogram_boosting_checks_only_its_categories():
    rows = ROWS.assign(a=CODES * 1.0)
    file = onnxhub.convert(ensemble.HistGradientBoostingRegressor(categorical_features=["a"]).fit(rows, rows.b)).model
    with pytest.warns(UserWarning, match="empty for row 1,"):
        prediction = onnxhub.run(file, rows[:2].assign(a=[np.inf, 1], b=[1, np.inf]))["prediction"]
    assert np.isnan(prediction).tolist() == [True, False]


@pytest.mark.parametrize("options", [{"quantize": "int8"}, {"precision": "float32"}, {"target": "rs6"}], ids=str)
def test_less_precision_keeps_the_check(options):
    wide = np.random.default_rng(0).random((60, 80))
    model = linear_model.LogisticRegression().fit(wide, np.arange(60) % 20)
    file = onnxhub.convert(model, wide, **options).model
    with pytest.raises(onnxhub.OnnxHubError, match="missing"):
        onnxhub.run(file, np.where(np.arange(80) == 7, np.nan, wide[:1]))


def test_a_chain_checks_what_reaches_each_model():
    logistic = linear_model.LogisticRegression().fit(SCALER.transform(ROWS), YES)
    with pytest.raises(onnxhub.OnnxHubError, match="missing"):
        onnxhub.run(onnxhub.convert([SCALER, logistic], ROWS).model, ROWS[:1].assign(c=np.nan))


@pytest.mark.parametrize("source", [LOGISTIC, SCALER, BOOSTER, SOURCES["made a gap"]], ids=lambda x: type(x).__name__)
def test_verification_demands_it(source, monkeypatch):
    monkeypatch.setattr(Builder, "require_finite", lambda *_, **__: None)
    with pytest.raises(onnxhub.MismatchError, match=r"the file answers for .* where the source raises"):
        onnxhub.convert(source, ROWS)


@pytest.fixture
def gaps(tmp_path, monkeypatch):
    """A few rows of the first batch have a gap, and all of the second."""
    monkeypatch.chdir(tmp_path)
    rows = pd.concat([ROWS] * 103, ignore_index=True)[:8200].assign(id=range(8200))
    rows.loc[[1, 700, *range(8192, 8200)], "b"] = np.nan
    rows.loc[3, "c"] = np.inf
    rows.to_csv("rows.csv", index=False)
    return rows


@pytest.mark.parametrize("target", [YES, CODES, ROWS.a > 3], ids=["strings", "integers", "booleans"])
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet"])
def test_run_leaves_the_row_empty_and_scores_the_rest(cli, gaps, target, suffix):
    model = linear_model.LogisticRegression().fit(ROWS, target)
    onnxhub.convert(model, verify=False).save("model.onnx")
    done = cli("run", "model.onnx", "rows.csv", "--keep", "id", "-o", f"scores.{suffix}")
    assert "empty for row 2 (line 3), row 4 (line 5), row 701" in done.stderr
    assert "and 6 more, which the model rejects: LogisticRegression: a value is missing" in done.stderr

    with Path(f"scores.{suffix}").open("rb") as file:
        readers = {"csv": pd.read_csv, "parquet": pd.read_parquet, "jsonl": lambda f: pd.DataFrame(map(json.loads, f))}
        scores = readers.get(suffix, lambda f: pd.DataFrame(json.load(f)))(file)
    is_good = np.isfinite(gaps).all(axis=1)
    assert scores.id.astype(int).tolist() == gaps.id.tolist()
    assert scores.label.notna().tolist() == is_good.tolist()
    assert scores.label[is_good].tolist() == model.predict(gaps[is_good][list("abc")]).tolist()


def test_a_regression_is_left_empty_too(cli, gaps):
    onnxhub.convert(linear_model.Ridge().fit(ROWS, ROWS.a), verify=False).save("model.onnx")
    done = cli("run", "model.onnx", "rows.csv", "--keep", "id")
    assert done.stdout.splitlines()[2:5:2] == ["1,", "3,"]
    assert "row 2 and 10 more" in done.stderr
    assert pd.read_csv(io.StringIO(done.stdout)).prediction.isna().sum() == 11


def test_a_value_outside_the_domain_is_left_empty_and_python_is_warned():
    file = onnxhub.convert(SOURCES["Box-Cox"].__self__).model
    with pytest.warns(UserWarning, match="empty for row 2, .*Box-Cox takes only positive values"):
        prediction = onnxhub.run(file, ROWS[:3].assign(a=[1, -1, 2]))["prediction"]
    assert np.isnan(prediction).tolist() == [False, True, False]


def test_an_unknown_category_still_stops_the_run():
    towns = pd.DataFrame({"town": ["a", "b"] * 40, "size": range(80)})
    file = onnxhub.convert(make_pipeline(preprocessing.OneHotEncoder(), LOGISTIC.__class__()).fit(towns, YES)).model
    with pytest.warns(UserWarning, match="row 2"):
        assert onnxhub.run(file, towns[:2].assign(town=["a", None]))["label"][1] is None
    with pytest.raises(onnxhub.OnnxHubError, match=r"row 3 .* does not know"):
        onnxhub.run(file, towns[:3].assign(town=["a", None, "c"]))
