"""`--outputs std` and `--outputs leaves`."""

import sys

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import dummy, ensemble, linear_model, tree
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, WhiteKernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.catboost.models import unfitted
from tests.library_tables import AMOUNT, FRESH, GRADE, TRAIN, pickled

NUMBERS = ["price", "size", "change"]
ROWS, NEW_ROWS = TRAIN[NUMBERS], FRESH[NUMBERS]
SMALL = {"n_estimators": 3, "max_depth": 3}
QUIET = {**SMALL, "verbose": -1, "min_child_samples": 5}


def name_of(value):
    return type(value).__name__


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (linear_model.BayesianRidge(), AMOUNT),
        (linear_model.ARDRegression(), AMOUNT),
        (linear_model.ARDRegression(threshold_lambda=1e-9), AMOUNT),
        (GaussianProcessRegressor(optimizer=None), AMOUNT),
        (GaussianProcessRegressor(RBF() * DotProduct() + WhiteKernel(), optimizer=None), np.c_[AMOUNT, GRADE]),
        (GaussianProcessRegressor(alpha=0.1, normalize_y=True, optimizer=None), np.c_[AMOUNT, GRADE]),
        (dummy.DummyRegressor(), AMOUNT),
        (make_pipeline(StandardScaler(), linear_model.BayesianRidge()), AMOUNT),
        (ensemble.StackingRegressor([("ridge", linear_model.Ridge())], linear_model.BayesianRidge()), AMOUNT),
    ],
    ids=name_of,
)
def test_std(model, target):
    result = assert_same_answers(model.fit(ROWS, target), NEW_ROWS, outputs=["prediction", "std"])
    expected = model.predict(NEW_ROWS, return_std=True)[1]
    np.testing.assert_allclose(onnxhub.run(result.model, NEW_ROWS)["std"], expected, atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeClassifier(),
        ensemble.RandomForestRegressor(**SMALL),
        ensemble.RandomTreesEmbedding(**SMALL),
        ensemble.GradientBoostingClassifier(**SMALL),
        ensemble.GradientBoostingRegressor(**SMALL),
        XGBClassifier(**SMALL),
        XGBRegressor(n_estimators=1),
        LGBMClassifier(**QUIET),
        LGBMRegressor(**QUIET, linear_tree=True),
        unfitted(CatBoostRegressor),
        unfitted(CatBoostClassifier, grow_policy="Lossguide"),
        make_pipeline(StandardScaler(), "passthrough", GridSearchCV(tree.ExtraTreeRegressor(), {"max_depth": [3]})),
    ],
    ids=name_of,
)
def test_leaves(model):
    result = assert_same_answers(model.fit(ROWS, GRADE), NEW_ROWS, outputs=["leaves"])
    leaves = onnxhub.run(result.model, NEW_ROWS)["leaves"]
    assert leaves.dtype == np.int64
    assert len(np.unique(leaves)) > 2


def test_leaves_of_boosters_with_categories():
    rows = TRAIN[["age", "port", "size"]].astype({"port": "category"})
    lightgbm = LGBMRegressor(**QUIET, min_data_per_group=2).fit(rows, AMOUNT)
    xgboost = XGBRegressor(**SMALL, enable_categorical=True, max_cat_to_onehot=1).fit(rows, AMOUNT)
    for booster in (lightgbm.booster_, xgboost.get_booster()):
        assert_same_answers(booster, rows, outputs=["prediction", "leaves"])


def test_leaves_of_a_json_file_with_uneven_trees(tmp_path):
    unfitted(CatBoostRegressor, grow_policy="Lossguide").fit(ROWS, AMOUNT).save_model(str(tmp_path / "m.json"), "json")
    assert_same_answers(tmp_path / "m.json", NEW_ROWS, outputs=["leaves"])


def test_leaves_from_another_python(tmp_path):
    path = pickled(make_pipeline(StandardScaler(), tree.DecisionTreeRegressor()).fit(ROWS, AMOUNT), tmp_path)
    assert_same_answers(path, NEW_ROWS, outputs=["apply"], source_python=sys.executable)


def test_model_without_the_output_lists_those_it_has():
    with pytest.raises(onnxhub.UnsupportedError, match=r"has no std: .* predict, leaves"):
        onnxhub.convert(tree.DecisionTreeRegressor().fit(ROWS, AMOUNT), outputs=["std"])


@pytest.mark.parametrize(
    "model",
    [
        ensemble.HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=2),
        ensemble.IsolationForest(n_estimators=3, random_state=0),
        ensemble.IsolationForest(n_estimators=3, max_features=2, random_state=0),
    ],
    ids=repr,
)
def test_leaves_of_trees_that_have_no_apply(model):
    assert_same_answers(make_pipeline(StandardScaler(), model).fit(ROWS, AMOUNT), NEW_ROWS, outputs=["leaves"])
    assert not hasattr(model, "apply")
