"""Whole classic models at every era's opset, and on the runtimes that stand in for the targets."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)
from xgboost import XGBClassifier

import onnxhub
from onnxhub.opsets.plan import newest
from onnxhub.testing import assert_same_answers
from tests.runtimes import STAND_INS, run_on

random = np.random.default_rng(0)
X = np.c_[random.integers(18, 80, 700), random.lognormal(3, 1, 700).round(2), random.normal(size=700).round(3)]
VALUE = X[:, 0] / 20 + X[:, 2] + random.normal(size=700)
GRADE = np.digitize(VALUE, [2, 3.5])
GAPS = np.where(random.random(X.shape) < 0.1, np.nan, X)
FRAME = pd.DataFrame({"age": GAPS[:, 0], "city": random.choice(np.array(["a", "é", "c", np.nan], object), 700)})
TEXTBOOK = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), ["age"]),
    (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), ["city"]),
)
MODELS = {
    "logistic": ([StandardScaler(), LogisticRegression()], X, GRADE),
    "ridge": ([RobustScaler(), Normalizer(), PCA(2), Ridge()], X, VALUE),
    "forest": ([StandardScaler(), RandomForestClassifier(8, max_depth=6, random_state=0)], GAPS, GRADE),
    "extra trees": ([MinMaxScaler(), ExtraTreesRegressor(5, random_state=0)], X, VALUE),
    "boosting": ([StandardScaler(), GradientBoostingClassifier(n_estimators=5)], X, GRADE > 0),
    "histogram boosting": ([StandardScaler(), HistGradientBoostingClassifier(max_iter=5)], GAPS, GRADE),
    "xgboost": ([StandardScaler(), XGBClassifier(n_estimators=5, n_jobs=1)], GAPS, GRADE),
    "gaussian bayes": ([GaussianNB()], X, GRADE),
    "bernoulli bayes": ([StandardScaler(), BernoulliNB()], X, GRADE),
    "neighbours": ([StandardScaler(), KNeighborsClassifier()], X, GRADE),
    "weighted neighbours": ([StandardScaler(), KNeighborsRegressor(weights="distance")], X, VALUE),
    "constant": ([DummyRegressor()], X, VALUE),
    "textbook": ([TEXTBOOK, RandomForestClassifier(5, random_state=0)], FRAME, np.array(["c", "b", "a"])[GRADE]),
}


def fitted(name):
    steps, data, target = MODELS[name]
    return make_pipeline(*steps).fit(data[:400], target[:400]), data[400:]


@pytest.mark.parametrize("name", MODELS)
def test_same_answers_at_every_era(name):
    model, rows = fitted(name)
    for opset in (7, 9, 11, 13, 17, 21, newest()):
        assert not assert_same_answers(model, rows, opset=opset).report.verification.loss


@pytest.mark.parametrize("name", ["logistic", "forest", "boosting", "xgboost"])
def test_opset_1(name):
    assert assert_same_answers(*fitted(name), target="rs4").report.opsets["ai.onnx"] == 1


@pytest.mark.old_runtime
def test_a_scan_over_columns_loads_on_openvino():
    rows = np.where(np.isnan(GAPS[:60]), np.nan, np.random.default_rng(1).normal(size=(60, 3)))
    imputer = KNNImputer().fit(rows[:40])
    (found,) = run_on("core-ops", assert_same_answers(imputer, rows[40:], target="core-ops").model, rows[40:]).values()
    np.testing.assert_allclose(found, imputer.transform(rows[40:]), atol=1e-5)


DATES = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=20, freq="97h")})
COUNTS = pd.DataFrame({"n": np.arange(20) % 7, "x": np.arange(20) / 3})


@pytest.mark.parametrize(
    "function",
    [lambda f: f["when"].dt.month, lambda f: f["when"].dt.second, lambda f: f["when"] > pd.Timestamp("2024-02-01")],
)
def test_dates_are_refused_for_openvino(function):
    with pytest.raises(onnxhub.UnsupportedError, match="microseconds, and OpenVINO's integers are exact only below"):
        onnxhub.convert(function, DATES, target="core-ops")


def test_long_ids_are_refused_for_openvino():
    ids = COUNTS[["n"]] + 2**40
    with pytest.raises(onnxhub.UnsupportedError, match="computes with 1,099,511,627,776"):
        onnxhub.convert(make_pipeline(OneHotEncoder(), Ridge()).fit(ids, COUNTS["x"]), ids, target="core-ops")


@pytest.mark.old_runtime
@pytest.mark.parametrize(
    ("function", "answered", "failed"),
    [
        (lambda f: f["n"] * 0.5 + (f["n"] > 3), [3 * 10**9, 2**32 + 1, -(2**40)], []),
        (lambda f: f["n"].isin([1, 5]) + f["n"].clip(0, 9) / 2, [2**32 + 1, 5, -(2**32) + 5], []),
        (lambda f: f["n"] * f["n"], [4_000], [4_097, 2**32 + 1]),
        (lambda f: f["n"] % 10, [2**24 - 1], [1_700_000_001]),
        (lambda f: f["n"].abs(), [1 - 2**24], [2**24 + 1, 2**32 + 1]),
        (lambda f: (f["n"] * 4.0).astype("int64"), [2**21], [2**30]),
    ],
)
def test_a_wide_integer_gets_its_answer_on_openvino_or_none(function, answered, failed):
    file = assert_same_answers(function, COUNTS, target="core-ops").model
    rows = pd.DataFrame({"n": answered})
    (found,) = run_on("core-ops", file, rows).values()
    np.testing.assert_allclose(found, function(rows), rtol=1e-7 * (found.dtype.kind == "f"))
    for number in failed:
        with pytest.raises(onnxhub.OnnxHubError, match="past which OpenVINO is not exact"):
            onnxhub.run(file, pd.DataFrame({"n": [number]}))
        with pytest.raises(RuntimeError):
            run_on("core-ops", file, pd.DataFrame({"n": [number]}))


@pytest.mark.old_runtime
@pytest.mark.parametrize(
    ("name", "target"), [(n, t) for n in MODELS for t in STAND_INS if (n, t) != ("textbook", "core-ops")]
)
def test_same_answers_on_the_stand_in(name, target):
    model, rows = fitted(name)
    converted = assert_same_answers(model, rows, target=target).model
    for some in (rows, rows[:1]):
        answers = run_on(target, converted, some)
        if "label" in answers:
            np.testing.assert_array_equal(answers["label"], model.predict(some))
            np.testing.assert_allclose(answers["probabilities"], model.predict_proba(some), atol=1e-5)
        else:
            np.testing.assert_allclose(answers["prediction"], model.predict(some), atol=1e-4)
