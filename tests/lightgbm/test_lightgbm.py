import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import onnxhub
from onnxhub.api.inspect import inspect_model
from onnxhub.plugins import Options
from onnxhub.testing import assert_same_answers
from onnxhub_lightgbm.converters import LINKS
from tests.mutations import assert_survives_mutation

seeded = np.random.default_rng(0)
X = seeded.normal(size=(500, 4)).round(1)
X[:, 3] = seeded.integers(0, 40, 500)
VALUE = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] % 3
YES, GRADE, AMOUNT = (VALUE > 1).astype(int), np.digitize(VALUE, [0, 1.5]), np.exp(VALUE / 3)
GAPS = np.where(seeded.random(X.shape) < 0.15, np.nan, X)
FRAME = pd.DataFrame(
    {"floor area": GAPS[:, 0], "shop": pd.Categorical([None if np.isnan(v) else f"é{v}" for v in GAPS[:, 3]])}
)
QUIET = {"verbose": -1, "n_jobs": 1, "num_leaves": 7, "min_data_per_group": 5}


def train(data=GAPS, target=VALUE, categories="auto", **parameters):
    return lgb.train(QUIET | parameters, lgb.Dataset(data, target, group=[20] * 25, categorical_feature=categories), 5)


@pytest.mark.parametrize("objective", [name for name in LINKS if name != "custom"])
def test_objective(objective):
    target = (
        GRADE
        if "multi" in objective or "rank" in objective
        else YES
        if objective.startswith(("bin", "cross", "xent"))
        else AMOUNT
    )
    assert_same_answers(
        train(target=target, objective=objective, sigmoid=0.7, num_class=3 if "multi" in objective else 1), GAPS
    )


BOOSTERS = {
    "nothing missing in training": {"data": X},
    "zero as missing": {"zero_as_missing": True},
    "missing ignored": {"use_missing": False},
    "codes": {"categories": [3]},
    "square root": {"reg_sqrt": True},
    "forest": {"boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1, "objective": "binary", "target": YES},
    "dart": {"boosting": "dart", "drop_rate": 0.5},
    "linear leaves": {"linear_tree": True, "objective": "multiclass", "num_class": 3, "target": GRADE},
    "no split": {"min_gain_to_split": 1e9},
    "own objective": {"objective": lambda p, data: (p - data.get_label(), np.ones_like(p))},
    "float32": {"data": GAPS.astype("float32")},
    "integers": {"data": (X * 10**7).astype(int)},
    "sparse": {"data": scipy.sparse.csr_matrix(np.nan_to_num(GAPS))},
    "categories": {"data": FRAME},
    "ordered categories": {"data": FRAME.assign(shop=FRAME["shop"].cat.as_ordered())},
}


@pytest.mark.parametrize("name", BOOSTERS)
def test_booster(name):
    booster = train(**BOOSTERS[name])
    for opset in (21, 11):
        assert_same_answers(booster, BOOSTERS[name].get("data", GAPS), opset=opset)


def test_file_with_categories_needs_no_sample(tmp_path):
    (booster := train(FRAME)).save_model(path := tmp_path / "model.txt")
    answers = onnxhub.run(assert_same_answers(path).model, FRAME.rename(columns={"floor area": "floor_area"}))
    np.testing.assert_allclose(answers["prediction"], booster.predict(FRAME), rtol=1e-12)


@pytest.mark.parametrize("target", [YES.astype(bool), np.array(["c", "a", "b"])[GRADE]], ids=["two classes", "three"])
def test_pickled_pipeline(target, tmp_path):
    columns = make_column_transformer((OneHotEncoder(), ["shop"]), (StandardScaler(), ["floor area"]))
    model = make_pipeline(columns, lgb.LGBMClassifier(n_estimators=5, min_child_samples=3, **QUIET)).fit(FRAME, target)
    (path := tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    assert_same_answers(path, FRAME)


def test_estimators_stop_at_the_best_iteration():
    model = lgb.LGBMRegressor(n_estimators=99, learning_rate=1, **QUIET)
    model.fit(X, VALUE, eval_set=[(GAPS, VALUE)], callbacks=[lgb.early_stopping(3, verbose=False)])
    assert model.best_iteration_ < 90
    assert_same_answers(model, GAPS)
    assert_same_answers(lgb.LGBMRanker(n_estimators=3, **QUIET).fit(X, GRADE, group=[20] * 25))


def test_parameter_that_changes_predict_is_refused():
    with pytest.raises(onnxhub.UnsupportedError, match="pred_early_stop"):
        onnxhub.convert(lgb.LGBMClassifier(n_estimators=2, pred_early_stop=True, **QUIET).fit(X, YES))


def test_cycle_and_truncation_are_named(tmp_path):
    text, path = train().model_to_string(), tmp_path / "model.txt"
    first = text.index("left_child=") + len("left_child=")
    for damaged, message in (
        (text[:2000], "cut short"),
        (f"{text[:first]}0{text[text.index(' ', first) :]}", "tree 0, it has a cycle"),
    ):
        path.write_text(damaged)
        with pytest.raises(onnxhub.OnnxHubError, match=message):
            onnxhub.convert(path)


@pytest.mark.parametrize("name", ["categories", "linear leaves"])
def test_mutated_file_converts_or_is_refused(name, tmp_path):
    train(**BOOSTERS[name]).save_model(path := tmp_path / "model.txt", num_iteration=2)
    assert_survives_mutation(path, 150, within=path.read_bytes().index(b"end of trees"))


def saved_with_ratings(path, ratings, categorical):
    """An ordered column is split as a number, and yet has a list of categories in the file."""
    frame = pd.DataFrame({"stars": pd.Categorical(np.take(ratings, GRADE), ratings, ordered=True), "x": X[:, 0]})
    frame["shop"] = categorical
    booster = train(frame, VALUE + frame["shop"], categories=["shop"])
    booster.save_model(path)
    return frame, booster


def test_categories_go_to_the_only_column_that_they_fit(tmp_path):
    frame, booster = saved_with_ratings(path := tmp_path / "model.txt", [1, 2, 3], X[:, 3].astype(int) % 6)
    answers = onnxhub.run(assert_same_answers(path).model, frame)
    np.testing.assert_allclose(answers["prediction"], booster.predict(frame), rtol=1e-12)


def test_categories_that_fit_two_columns_need_a_sample(tmp_path):
    frame, booster = saved_with_ratings(path := tmp_path / "model.txt", [1, 2, 3], X[:, 3].astype(int) % 3)
    with pytest.raises(onnxhub.UnsupportedError, match="give a sample"):
        onnxhub.convert(path)
    answers = onnxhub.run(assert_same_answers(path, frame).model, frame)
    np.testing.assert_allclose(answers["prediction"], booster.predict(frame), rtol=1e-12)


def test_text_categories_beside_a_flag_are_placed_with_a_notice(tmp_path):
    frame = pd.DataFrame({"flag": YES, "shop": FRAME["shop"]})
    (booster := train(frame)).save_model(path := tmp_path / "model.txt")
    result = assert_same_answers(path)
    assert "taken to include shop" in " ".join(result.report.notices)
    np.testing.assert_allclose(onnxhub.run(result.model, frame)["prediction"], booster.predict(frame), rtol=1e-12)


@pytest.mark.parametrize(
    ("target", "options"),
    [(YES, {}), (GRADE, {}), (YES, {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1})],
    ids=["two classes", "three", "forest"],
)
def test_calibrated_classifier(target, options):
    classifier = lgb.LGBMClassifier(n_estimators=3, **QUIET, **options)
    assert_same_answers(CalibratedClassifierCV(classifier, cv=2).fit(X, target), X)


def test_type_is_stated_behind_a_step_that_does_not_convert():
    class Unknown(StandardScaler):
        def transform(self, rows):
            return np.array([sorted(row) for row in rows.tolist()])

    model = make_pipeline(Unknown(), lgb.LGBMClassifier(n_estimators=2, **QUIET)).fit(X, GRADE)
    assert "float64[N,3]" in inspect_model(model, None, Options()).text()
