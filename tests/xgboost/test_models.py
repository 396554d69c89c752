"""Models in memory, compared with the installed XGBoost."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost as xgb
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction import DictVectorizer, FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.neighbors import RadiusNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    MaxAbsScaler,
    OneHotEncoder,
    PolynomialFeatures,
    PowerTransformer,
    QuantileTransformer,
    SplineTransformer,
    StandardScaler,
)

import onnxhub
from onnxhub.testing import assert_same_answers
from onnxhub_xgboost.objectives import LINKS

VERSION = tuple(map(int, xgb.__version__.split(".")[:2]))
random = np.random.default_rng(0)
X = random.normal(size=(400, 4)).round(2).astype("float32")
VALUE = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=400) / 3
YES, GRADE, AMOUNT = (VALUE > 0.5).astype(int), np.digitize(VALUE, [-1, 0.3]), np.exp(VALUE / 3)
GAPS = np.where(random.random(X.shape) < 0.2, np.nan, X)
SHOPS = pd.DataFrame(
    {
        "size (m²)": X[:, 0],
        "shop": pd.Categorical(random.choice([None, *(f"s{i}" for i in range(70))], 400)),
        "floor": pd.Categorical(random.choice([5, -2, 70], 400), [70, 5, -2]),
    }
)
BUSY = X[:, 0] + SHOPS["shop"].cat.codes % 3 + (SHOPS["floor"] == 5) * 2
SINCE = {"reg:quantileerror": (2, 0), "reg:expectileerror": (3, 3)}
SMALL = {"n_estimators": 6, "max_depth": 3, "n_jobs": 1}


@pytest.mark.parametrize("objective", [name for name in LINKS if SINCE.get(name, (0,)) <= VERSION])
def test_objective(objective):
    family = objective.partition(":")[0]
    target = YES if family in ("binary", "rank") or "logistic" in objective else GRADE if family == "multi" else AMOUNT
    extra = {"num_class": 3} if family == "multi" else {"base_score": 0.3}
    extra |= {f"{kind}_alpha": np.array([0.2, 0.7]) for kind in ("quantile", "expectile") if kind in objective}
    bounds = {"label_lower_bound": target, "label_upper_bound": target} if "aft" in objective else {}
    matrix = xgb.DMatrix(GAPS, target, **bounds, **({"qid": np.arange(400) // 20} if family == "rank" else {}))
    assert_same_answers(xgb.train({"objective": objective, "max_depth": 3, "nthread": 1, **extra}, matrix, 5), GAPS)


ESTIMATORS = {
    "missing": (xgb.XGBClassifier, {}, GAPS, YES),
    "missing marker": (xgb.XGBClassifier, {"missing": -999}, np.nan_to_num(GAPS, nan=-999), GRADE),
    "zero is missing": (xgb.XGBRegressor, {"missing": 0}, np.nan_to_num(GAPS), VALUE),
    "sparse": (xgb.XGBClassifier, {}, scipy.sparse.csr_matrix(np.nan_to_num(GAPS)), YES),
    "softmax": (xgb.XGBClassifier, {"objective": "multi:softmax"}, X, GRADE),
    "two classes as several": (xgb.XGBClassifier, {"objective": "multi:softmax", "num_class": 2}, X, YES),
    "hinge": (xgb.XGBClassifier, {"objective": "binary:hinge"}, X, YES),
    "dart": (xgb.XGBClassifier, {"booster": "dart", "rate_drop": 0.5, "one_drop": 1}, X, GRADE),
    "linear": (xgb.XGBClassifier, {"booster": "gblinear", "max_depth": None}, GAPS, GRADE),
    "linear, marker": (
        xgb.XGBRegressor,
        {"booster": "gblinear", "max_depth": None, "missing": 9},
        np.nan_to_num(GAPS, nan=9),
        VALUE,
    ),
    "two targets": (xgb.XGBRegressor, {}, X, np.c_[VALUE, AMOUNT]),
    "two labels": (xgb.XGBClassifier, {}, X, np.c_[YES, VALUE < 0]),
    "stumps that never split": (xgb.XGBRegressor, {"gamma": 1e9}, X, VALUE),
    "own objective": (xgb.XGBRegressor, {"objective": lambda y, p: (p - y, np.ones_like(p))}, X, VALUE),
    "forest": (xgb.XGBRFClassifier, {}, X, GRADE),
    "forest of numbers": (xgb.XGBRFRegressor, {}, X, VALUE),
    "named columns": (xgb.XGBRegressor, {}, pd.DataFrame(X, columns=["a b", "é", "c/d", "0"]), VALUE),
    "categories": (xgb.XGBRegressor, {"enable_categorical": True, "tree_method": "hist"}, SHOPS, BUSY),
}
if VERSION >= (2, 0):
    ESTIMATORS["vector leaves"] = (xgb.XGBClassifier, {"multi_strategy": "multi_output_tree"}, GAPS, GRADE)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimator(name):
    kind, parameters, data, target = ESTIMATORS[name]
    model = kind(**SMALL | parameters).fit(data, target)
    for opset in (21, 9):
        assert_same_answers(model, data, opset=opset)


def test_ranker():
    assert_same_answers(xgb.XGBRanker(**SMALL).fit(X, GRADE, qid=np.arange(400) // 20), X)


def test_every_row_reaches_xgboosts_leaves():
    """Leaves that are distinct powers of two make each sum name the leaves that went into it."""
    booster = xgb.train({"max_depth": 3, "nthread": 1}, xgb.DMatrix(GAPS, VALUE), 3)
    document, powers = json.loads(booster.save_raw("json")), iter(2.0 ** np.arange(24))
    document["learner"]["learner_model_param"]["base_score"] = "0"
    for tree in document["learner"]["gradient_booster"]["model"]["trees"]:
        tree["split_conditions"] = [
            next(powers) if left < 0 else t
            for left, t in zip(tree["left_children"], tree["split_conditions"], strict=True)
        ]
    marked = xgb.Booster(model_file=bytearray(json.dumps(document).encode()))
    rows = random.normal(size=(200_000, 4)).round(2)
    rows[random.random(rows.shape) < 0.1] = np.nan
    expected = marked.predict(xgb.DMatrix(rows))
    assert len(set(expected)) > 30
    np.testing.assert_array_equal(onnxhub.run(onnxhub.convert(marked).model, rows)["prediction"], expected)


SIGNS = np.random.default_rng(1).integers(-1, 3, (400, 3))
RECORDS = [dict(zip("abc", row, strict=True)) for row in (SIGNS * 1.0).tolist()]
SHORT_RECORDS = [{key: value for key, value in record.items() if value < 2} for record in RECORDS]
COUNTS = scipy.sparse.csr_matrix(SIGNS + 1.0)
TEXTS = [" ".join(f"w{int(value * 9)}" for value in row) for row in X]


@pytest.mark.parametrize(
    ("steps", "rows"),
    [
        ([HashingVectorizer(n_features=4)], TEXTS),
        ([HashingVectorizer(n_features=4, norm=None), Binarizer()], TEXTS),
        ([FeatureHasher(2)], RECORDS),
        ([DictVectorizer()], RECORDS),
        ([DictVectorizer()], SHORT_RECORDS),
        ([DictVectorizer(), MaxAbsScaler(), SelectKBest(f_regression, k=2)], SHORT_RECORDS),
        ([DictVectorizer(), Binarizer()], RECORDS),
        ([DictVectorizer(), PolynomialFeatures()], SHORT_RECORDS),
        ([DictVectorizer(), PolynomialFeatures(4)], SHORT_RECORDS),
        ([SimpleImputer(strategy="constant")], scipy.sparse.csr_matrix(np.where(SIGNS < 0, np.nan, SIGNS))),
        ([QuantileTransformer(n_quantiles=9, ignore_implicit_zeros=True)], COUNTS),
        ([AdditiveChi2Sampler()], COUNTS),
        ([RadiusNeighborsTransformer(radius=0.5)], SIGNS * 1.0),
        ([SplineTransformer(4, sparse_output=True)], SIGNS * 1.0),
        ([SplineTransformer(4, degree=1, extrapolation="linear", sparse_output=True)], SIGNS * 1.0),
        ([TruncatedSVD(2)], scipy.sparse.csr_matrix(SIGNS * 1.0)),
    ],
    ids=lambda steps: type(steps[-1]).__name__ if isinstance(steps, list) else "",
)
def test_a_zero_that_an_earlier_step_stores_is_not_missing(steps, rows):
    model = make_pipeline(*steps, xgb.XGBRegressor(n_estimators=10)).fit(rows, VALUE)
    found = onnxhub.run(onnxhub.convert(model, rows).model, rows)
    np.testing.assert_allclose(found["prediction"], model.predict(rows), atol=1e-5)


def test_refuses_an_imputer_that_tells_an_absent_key_from_nan():
    model = make_pipeline(DictVectorizer(), SimpleImputer(), xgb.XGBRegressor(n_estimators=2)).fit(RECORDS, VALUE)
    with pytest.raises(onnxhub.UnsupportedError, match=r"DictVectorizer\(sparse=False\)"):
        onnxhub.convert(model, RECORDS)


@pytest.mark.parametrize("threshold", [0.0, 1.0], ids=["dense", "sparse"])
def test_zeros_from_an_earlier_step_are_missing_only_if_it_made_them_sparse(threshold, tmp_path):
    frame = SHOPS.assign(shop=SHOPS["shop"].cat.codes.astype(str))
    columns = make_column_transformer(
        (OneHotEncoder(), ["shop"]), (StandardScaler(), ["size (m²)"]), sparse_threshold=threshold
    )
    (path := tmp_path / "model.pkl").write_bytes(
        pickle.dumps(make_pipeline(columns, xgb.XGBRegressor(**SMALL)).fit(frame, BUSY))
    )
    assert_same_answers(path, frame)


def test_categories_with_no_sample():
    model = xgb.XGBRegressor(**SMALL, enable_categorical=True, tree_method="hist").fit(SHOPS, BUSY)
    result = onnxhub.convert(model, verify=VERSION >= (3, 1))
    if VERSION < (3, 1):
        assert "take codes" in result.report.notices[0]
        return
    assert [port.dtype for port in result.report.inputs] == ["float32", "string", "float64"]
    np.testing.assert_allclose(onnxhub.run(result.model, SHOPS)["prediction"], model.predict(SHOPS), atol=1e-5)
    with pytest.raises(onnxhub.OnnxHubError, match="unknown category in shop"):
        onnxhub.run(result.model, SHOPS.assign(shop="new"))


@pytest.mark.skipif(not (3, 1) <= VERSION < (3, 4), reason="only these releases garble categories")
def test_categories_that_are_not_ascii_need_the_sample():
    frame = pd.DataFrame({"town": pd.Categorical(random.choice(["München", "Paris", "東京", "Oslo"], 400)), "x": VALUE})
    model = xgb.XGBRegressor(**SMALL, enable_categorical=True).fit(frame, frame.town.cat.codes % 3 + VALUE)
    with pytest.raises(onnxhub.UnsupportedError, match="does not hold the categories of 'town'"):
        onnxhub.convert(model)
    assert_same_answers(model, frame)


def test_rows_that_an_earlier_step_can_round_across_a_threshold_are_counted_as_ties():
    seconds = 1.7e9 + random.integers(0, 5000, (400, 3))
    model = make_pipeline(PowerTransformer(), xgb.XGBRegressor(n_estimators=30, n_jobs=1)).fit(seconds, VALUE)
    assert onnxhub.convert(model, seconds).report.verification.status == "same"


@pytest.fixture(scope="module")
def stopped():
    model = xgb.XGBRegressor(
        n_estimators=99, early_stopping_rounds=3, learning_rate=1, num_parallel_tree=2, subsample=0.7, n_jobs=1
    )
    return model.fit(X, VALUE, eval_set=[(GAPS, VALUE)], verbose=False)


def test_early_stopping_follows_each_sources_own_predict(stopped, tmp_path):
    stopped.save_model(by_estimator := tmp_path / "estimator.ubj")
    (booster := stopped.get_booster()).save_model(by_booster := tmp_path / "booster.ubj")
    best, every = stopped.predict(X), booster.predict(xgb.DMatrix(X))
    assert not np.allclose(best, every)
    for source, options, expected in [
        (stopped, {}, best),
        (by_estimator, {}, best),
        (booster, {}, every),
        (by_booster, {}, every),
        (by_booster, {"iterations": "best"}, best),
        (stopped, {"iterations": "all"}, every),
        (stopped, {"iterations": 1}, stopped.predict(X, iteration_range=(0, 1))),
    ]:
        result = assert_same_answers(source, X, **options)
        np.testing.assert_allclose(onnxhub.run(result.model, X)["prediction"], expected, atol=1e-5)
        assert any("best_iteration" in notice for notice in result.report.notices) == (
            source is not stopped and not options
        )


def test_rounds_out_of_range(stopped):
    with pytest.raises(onnxhub.UsageError, match="a count from 1 to"):
        onnxhub.convert(stopped, iterations=1000)


@pytest.mark.parametrize("target", [YES, GRADE], ids=["two classes", "three"])
def test_classifiers_file_gives_labels(target, tmp_path):
    (model := xgb.XGBClassifier(**SMALL).fit(X, target)).save_model(path := tmp_path / "model.json")
    answers = onnxhub.run(assert_same_answers(path).model, X)
    np.testing.assert_array_equal(answers["label"], model.predict(X))
    np.testing.assert_allclose(answers["probabilities"], model.predict_proba(X), atol=1e-6)


def test_unfitted_model():
    with pytest.raises(onnxhub.OnnxHubError, match="not fitted"):
        onnxhub.convert(xgb.XGBClassifier())
