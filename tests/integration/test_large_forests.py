"""Each plugin tells core where its training rows went, and the trees that are laid out by it answer alike."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

from onnxhub.testing import assert_same_answers

random = np.random.default_rng(0)
X = np.where(random.random((600, 4)) < 0.1, np.nan, random.normal(size=(600, 4)).round(1))
CODES = random.integers(0, 150, (600, 2))
Y = random.integers(0, 3, 600)
MODELS = [
    RandomForestClassifier(80, random_state=0),
    HistGradientBoostingRegressor(max_iter=120, min_samples_leaf=2),
    XGBRegressor(n_estimators=120),
    LGBMRegressor(n_estimators=120, min_child_samples=1, min_data_in_bin=1, verbose=-1),
]


def op_types(result):
    return {node.op_type for node in result.model.graph.node}


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_hot_paths(model):
    assert "Neg" in op_types(assert_same_answers(model.fit(X, Y), X))


@pytest.mark.parametrize("model", MODELS[:3], ids=lambda model: type(model).__name__)
def test_no_wide_one_hot_is_built(model):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=not isinstance(model, HistGradientBoostingRegressor))
    assert "Equal" not in op_types(assert_same_answers(make_pipeline(encoder, model).fit(CODES, Y), CODES))
