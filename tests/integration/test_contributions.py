"""`--outputs contributions`, held to each library's own, and to shap's for scikit-learn."""

import importlib.util
import json
import sys

import catboost
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from catboost import CatBoostClassifier, CatBoostRegressor
from click.testing import CliRunner
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import ensemble, linear_model, tree
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import onnxhub
from onnxhub.cli import main
from onnxhub.ml.contributions import building
from onnxhub.testing import assert_same_answers
from tests.library_tables import pickled

random = np.random.default_rng(0)
FULL = pd.DataFrame(random.normal(size=(400, 4)).round(1), columns=list("abcd"))
GAPS = FULL.mask(random.random(FULL.shape) < 0.1)
TOWNS, KINDS = random.choice(["Ely", "Rye", "Wick", "Looe", "Bude"], 400), random.choice(list("xyz"), 400)
MIXED = GAPS.assign(town=pd.Categorical(TOWNS), kind=pd.Categorical(KINDS))[["a", "town", "b", "c", "kind", "d"]]
VALUE = FULL.a * FULL.b + np.sin(3 * FULL.c) + 2 * ((TOWNS == "Rye") ^ (KINDS == "x")) + (TOWNS == "Ely")
GRADE = np.digitize(VALUE, [0, 1.5])
TRAIN, FRESH = slice(300), slice(300, None)
FEW = {"n_estimators": 4}
LIGHT = {**FEW, "n_jobs": 1, "verbose": -1, "min_child_samples": 3, "min_data_per_group": 3}
CAT = {"iterations": 6, "depth": 4, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
CROSSED = {**CAT, "iterations": 25, "cat_features": ["town", "kind"]}
WANTED = {"outputs": ["contributions"]}


def by_shap(model, rows):
    explainer = shap.TreeExplainer(model)
    values = explainer.shap_values(rows)
    expected = np.broadcast_to(np.squeeze(explainer.expected_value), values[:, :1].shape)
    return np.concatenate([values, expected], axis=1)


def own(model, rows):
    if isinstance(model, xgboost.XGBModel):
        matrix = xgboost.DMatrix(rows, enable_categorical=True, missing=model.missing)
        return model.get_booster().predict(matrix, pred_contribs=True)
    if isinstance(model, catboost.CatBoost):
        pool = catboost.Pool(rows, cat_features=model.get_cat_feature_indices())
        return model.get_feature_importance(pool, type="ShapValues")
    if isinstance(model, LGBMClassifier | LGBMRegressor):
        return model.predict(rows, pred_contrib=True)
    return by_shap(model, rows)


def names_in(result):
    return json.loads({entry.key: entry.value for entry in result.model.metadata_props}["contribution_features"])


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


def name_of(value):
    return type(value).__name__


@pytest.mark.parametrize(
    ("model", "rows", "target"),
    [
        (XGBClassifier(**FEW, enable_categorical=True, max_cat_to_onehot=4), MIXED, GRADE),
        slow(XGBRegressor(**FEW, booster="dart", rate_drop=0.5, missing=0.0), FULL, VALUE),
        slow(XGBRegressor(**FEW, objective="count:poisson", gamma=2, tree_method="exact"), GAPS, GRADE),
        slow(XGBRegressor(**FEW), GAPS, np.c_[VALUE, GRADE]),
        slow(XGBRegressor(**FEW, gamma=1e9), GAPS, VALUE),
        (LGBMClassifier(**LIGHT), MIXED, GRADE),
        (LGBMRegressor(**LIGHT, zero_as_missing=True), GAPS, VALUE),
        slow(LGBMRegressor(**LIGHT, boosting_type="rf", subsample=0.6, subsample_freq=1), GAPS, VALUE),
        slow(LGBMRegressor(**LIGHT, min_split_gain=1e9), GAPS, VALUE),
        (CatBoostRegressor(**CROSSED), MIXED, VALUE),
        (CatBoostClassifier(**CAT, nan_mode="Max"), GAPS, GRADE),
        slow(CatBoostRegressor(**CAT, loss_function="RMSEWithUncertainty"), GAPS, VALUE),
        slow(CatBoostClassifier(**CROSSED, one_hot_max_size=3), MIXED, GRADE),
        slow(CatBoostClassifier(**CAT | {"depth": 9}, class_weights=[1, 5]), GAPS, GRADE > 0),
        slow(CatBoostRegressor(**CAT, loss_function="MultiRMSE"), GAPS, np.c_[VALUE, GRADE]),
        (tree.DecisionTreeRegressor(random_state=0), GAPS, VALUE),
        (ensemble.RandomForestClassifier(**FEW, class_weight="balanced", random_state=0), GAPS, GRADE),
        slow(ensemble.ExtraTreesRegressor(**FEW, random_state=0), FULL, np.c_[VALUE, GRADE]),
        slow(ensemble.GradientBoostingClassifier(**FEW, subsample=0.5, random_state=0), FULL, GRADE > 0),
        slow(ensemble.GradientBoostingRegressor(**FEW, loss="huber"), FULL, VALUE),
        (ensemble.HistGradientBoostingClassifier(max_iter=3), GAPS, GRADE),
    ],
    ids=name_of,
)
def test_as_the_library_gives_them(model, rows, target):
    result = assert_same_answers(model.fit(rows[TRAIN], target[TRAIN]), rows[:40], **WANTED)
    found, expected = onnxhub.run(result.model, rows[FRESH])["contributions"], own(model, rows[FRESH])
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, atol=1e-5 if found.dtype == np.float32 else 1e-9)
    assert names_in(result) == list(rows)


@pytest.mark.parametrize(
    ("model", "rows"),
    [(ensemble.GradientBoostingClassifier(**FEW), FULL), (ensemble.HistGradientBoostingClassifier(max_iter=2), MIXED)],
    ids=name_of,
)
def test_models_that_shap_takes_only_in_parts(model, rows):
    result = assert_same_answers(model.fit(rows[TRAIN], GRADE[TRAIN]), rows[:40], **WANTED)
    found = onnxhub.run(result.model, rows[FRESH])["contributions"]
    np.testing.assert_allclose(found.sum(axis=1), model.decision_function(rows[FRESH]), atol=1e-12)


@pytest.mark.parametrize(("policy", "scale"), [("Depthwise", 1), slow("Lossguide", 1), ("SymmetricTree", 0.5)])
def test_catboost_models_whose_own_values_do_not_add_up_or_are_refused(policy, scale):
    model = CatBoostRegressor(**CROSSED | {"iterations": 8}, grow_policy=policy).fit(MIXED[TRAIN], VALUE[TRAIN])
    model.set_scale_and_bias(scale, [3.0])
    result = onnxhub.convert(model, MIXED[:40], outputs=["prediction", "contributions"], require_verify=True)
    assert result.report.verification.uncompared == ["contributions"] * (scale != 1)
    found = onnxhub.run(result.model, MIXED[FRESH])["contributions"]
    np.testing.assert_allclose(found.sum(axis=1), model.predict(MIXED[FRESH]), atol=1e-12)


@pytest.mark.parametrize(
    "last", [XGBClassifier(**FEW), ensemble.RandomForestClassifier(**FEW, max_depth=4, random_state=0)], ids=name_of
)
def test_after_a_pipeline_they_are_of_the_trees_own_features(last):
    rows = FULL.assign(town=TOWNS)
    steps = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["town"]), (StandardScaler(), ["a", "c"]))
    model = make_pipeline(steps, last).fit(rows[TRAIN], GRADE[TRAIN])
    result = assert_same_answers(model, rows[:40], outputs=["label", "contributions"])
    found = onnxhub.run(result.model, rows[FRESH])["contributions"]
    np.testing.assert_allclose(found, own(last, steps.transform(rows[FRESH])), atol=1e-5)
    assert names_in(result) == list(steps.get_feature_names_out())


def test_run_names_its_columns_after_the_features(tmp_path):
    onnxhub.convert(XGBRegressor(**FEW).fit(FULL, VALUE), verify=False, **WANTED).save(tmp_path / "m.onnx")
    FULL.to_csv(tmp_path / "rows.csv", index=False)
    written = CliRunner().invoke(main, ["run", str(tmp_path / "m.onnx"), str(tmp_path / "rows.csv")]).stdout
    assert written.splitlines()[0].split(",") == [f"contributions_{name}" for name in (*"abcd", "bias")]


def test_features_that_no_step_names_are_numbered():
    model = make_pipeline(FunctionTransformer(np.tanh), XGBRegressor(**FEW)).fit(FULL.to_numpy(), VALUE)
    assert names_in(onnxhub.convert(model, verify=False, **WANTED)) == ["x0", "x1", "x2", "x3"]


@pytest.mark.parametrize("model", [LGBMClassifier(**LIGHT), slow(XGBClassifier(**FEW))], ids=name_of)
def test_sparse_rows(model):
    rows = sparse.csr_matrix(np.c_[FULL.where(abs(FULL) > 0.4, 0), np.zeros(400)])
    assert_same_answers(model.fit(rows, GRADE), rows[:40], **WANTED)


@pytest.mark.slow
@pytest.mark.parametrize("elsewhere", [None, sys.executable])
def test_saved_models(tmp_path, elsewhere):
    XGBClassifier(**FEW).fit(GAPS, GRADE).save_model(tmp_path / "x.ubj")
    LGBMRegressor(**LIGHT).fit(GAPS, VALUE).booster_.save_model(tmp_path / "l.txt")
    CatBoostRegressor(**CAT).fit(GAPS, VALUE).save_model(str(tmp_path / "c.json"), "json")
    CatBoostRegressor(**CAT, grow_policy="Lossguide").fit(GAPS, VALUE).save_model(str(tmp_path / "u.json"), "json")
    pipeline = pickled(make_pipeline(StandardScaler(), XGBRegressor(**FEW)).fit(GAPS, VALUE), tmp_path)
    for path in (*(tmp_path / name for name in ("x.ubj", "l.txt", "c.json", "u.json")), pipeline):
        assert names_in(assert_same_answers(path, GAPS[:40], source_python=elsewhere, **WANTED)) == list(GAPS)


@pytest.mark.parametrize("iterations", [None, "2"])
def test_they_stop_where_the_prediction_does(iterations):
    model = XGBRegressor(n_estimators=30, learning_rate=0.9, max_depth=3, early_stopping_rounds=2)
    model.fit(FULL[TRAIN], VALUE[TRAIN], eval_set=[(FULL[FRESH], VALUE[FRESH])], verbose=False)
    result = assert_same_answers(model, FULL[:40], outputs=["prediction", "contributions"], iterations=iterations)
    found = onnxhub.run(result.model, FULL[FRESH])
    np.testing.assert_allclose(found["contributions"].sum(axis=1), found["prediction"], atol=1e-5)


@pytest.mark.parametrize(
    ("model", "target", "cause"),
    [
        (LGBMRegressor(**LIGHT, linear_tree=True), VALUE, "linear trees"),
        (XGBClassifier(**FEW, multi_strategy="multi_output_tree"), GRADE, "multi_output_tree"),
        (ensemble.GradientBoostingRegressor(**FEW, init=linear_model.Ridge()), VALUE, "init estimator"),
        (tree.DecisionTreeClassifier(), np.c_[GRADE, GRADE], "one target"),
        (linear_model.Ridge(), VALUE, "has no contributions"),
    ],
    ids=name_of,
)
def test_refusals(model, target, cause):
    with pytest.raises(onnxhub.UnsupportedError, match=cause):
        onnxhub.convert(model.fit(FULL, target), **WANTED)


def test_old_opsets_are_refused():
    with pytest.raises(onnxhub.UnsupportedError, match="need opset 13"):
        onnxhub.convert(XGBRegressor(**FEW).fit(FULL, VALUE), target="rs6", **WANTED)


def test_verification_finds_wrong_weights(monkeypatch):
    fractions = building._fractions
    monkeypatch.setattr(building, "_fractions", lambda *given: fractions(*given) * 0.999)
    with pytest.raises(onnxhub.MismatchError, match="contributions differs"):
        onnxhub.convert(XGBRegressor(**FEW).fit(FULL, VALUE), **WANTED)


def test_without_shap_the_other_outputs_are_still_compared(monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name, *rest: name != "shap" and find_spec(name, *rest))
    model = tree.DecisionTreeRegressor(max_depth=3).fit(FULL, VALUE)
    both = onnxhub.convert(model, FULL, outputs=["prediction", "contributions"]).report.verification
    assert (both.status, both.uncompared) == ("same", ["contributions"])
    alone = onnxhub.convert(model, FULL, **WANTED).report.verification
    assert alone.status == "not compared"
    assert "pip install shap" in alone.reason
