"""Each plugin tells core where its training rows went, and the trees that are laid out by it answer alike."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

import onnxhub
from onnxhub.passes.forests import choice, costs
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


@pytest.mark.parametrize("options", [{"target": "onnxruntime:1.16"}, {"precision": "float32"}], ids=str)
def test_layout_holds_under_a_target_and_after_narrowing(options):
    converted = onnxhub.convert(MODELS[3].fit(X, Y), X, require_verify=True, **options)
    assert "Neg" in op_types(converted)


def test_form_for_batches_with_categories_and_classes():
    frame = pd.DataFrame(X).add_prefix("x").assign(code=pd.Categorical(CODES[:, 0] % 40))
    model = LGBMClassifier(n_estimators=30, min_data_per_group=2, verbose=-1).fit(frame, Y)
    converted = assert_same_answers(model, frame, optimize_for="batches")
    assert "If" in op_types(converted)
    fresh = frame.apply(lambda column: column.sample(3000, replace=True, random_state=len(column.name)).values)
    np.testing.assert_allclose(onnxhub.run(converted.model, fresh)["probabilities"], model.predict_proba(fresh))


def test_small_sample_still_meets_a_fault_in_the_form_for_batches(monkeypatch):
    """No batch of this verification is large enough to take that form by itself."""
    sliced_sum = choice.sliced_sum
    monkeypatch.setattr(costs, "switch_rows", lambda few, sliced: 30_000)
    monkeypatch.setattr(choice, "sliced_sum", lambda *given: sliced_sum(*given) * 1.01)
    with pytest.raises(onnxhub.MismatchError, match="form for batches"):
        onnxhub.convert(XGBRegressor(n_estimators=3, max_depth=2).fit(X, Y), X[:10], optimize_for="batches")


def test_fixed_batch_size_gets_only_the_form_that_suits_it():
    converted = assert_same_answers(MODELS[2].fit(X, Y), X[:1], optimize_for="batches", inputs="X[1,4]")
    assert op_types(converted).isdisjoint({"If", "Loop"})
