import numpy as np
import pandas as pd
import pytest
from catboost import (
    CatBoost,
    CatBoostClassifier,
    CatBoostRanker,
    CatBoostRegressor,
    sum_models,
    to_classifier,
    to_regressor,
)
from sklearn.ensemble import StackingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import onnxhub
from onnxhub.ir import Value
from onnxhub.testing import assert_same_answers
from tests.catboost.models import (
    AMOUNT,
    CATEGORIES,
    FRESH,
    GRADE,
    NUMBERS,
    TRAIN,
    YES,
    on_categories,
    on_numbers,
    unfitted,
)
from tests.runtimes import run_on

TWO_AMOUNTS = np.column_stack([AMOUNT, AMOUNT**2])
WORDS = np.array(["low", "mid", "top"])[GRADE]
ON_NUMBERS = {
    "missing is largest": (CatBoostRegressor, AMOUNT, {"nan_mode": "Max"}),
    "Poisson": (CatBoostRegressor, np.exp(AMOUNT / 3), {"loss_function": "Poisson"}),
    "Tweedie": (CatBoostRegressor, np.exp(AMOUNT / 3), {"objective": "Tweedie:variance_power=1.5"}),
    "uncertainty": (CatBoostRegressor, AMOUNT, {"loss_function": "RMSEWithUncertainty"}),
    "quantiles": (CatBoostRegressor, AMOUNT, {"loss_function": "MultiQuantile:alpha=0.1,0.9"}),
    "two targets": (CatBoostRegressor, TWO_AMOUNTS, {"loss_function": "MultiRMSE"}),
    "depthwise": (CatBoostRegressor, AMOUNT, {"grow_policy": "Depthwise"}),
    "leaf-wise classes": (CatBoostClassifier, WORDS, {"grow_policy": "Lossguide", "nan_mode": "Max"}),
    "no splits": (CatBoostRegressor, AMOUNT, {"depth": 0}),
    "two words": (CatBoostClassifier, np.array(["no", "yes"])[YES], {}),
    "booleans": (CatBoostClassifier, YES == 1, {}),
    "float labels": (CatBoostClassifier, GRADE + 0.5, {}),
    "shares": (CatBoostClassifier, 1 / (1 + np.exp(1 - AMOUNT)), {"loss_function": "CrossEntropy"}),
    "target border": (CatBoostClassifier, AMOUNT, {"target_border": 1}),
    "one against all": (CatBoostClassifier, GRADE, {"loss_function": "MultiClassOneVsAll"}),
    "counted classes": (CatBoostClassifier, GRADE * 2, {"classes_count": 6}),
    "named classes": (CatBoostClassifier, WORDS, {"class_names": ["top", "none", "low", "mid"]}),
    "multilabel": (CatBoostClassifier, (TWO_AMOUNTS > 1) * 1, {"loss_function": "MultiLogloss"}),
    "one label": (CatBoostClassifier, YES[:, None], {"loss_function": "MultiLogloss"}),
}
ON_CATEGORIES = {
    "one-hot": (CatBoostClassifier, YES, {"one_hot_max_size": 99}),
    "crossed counters": (CatBoostClassifier, WORDS, {"iterations": 60, "max_ctr_complexity": 4}),
    "every counter": (
        CatBoostRegressor,
        AMOUNT,
        {
            "iterations": 60,
            "nan_mode": "Max",
            "max_ctr_complexity": 3,
            "simple_ctr": ["Buckets:TargetBorderCount=3", "BinarizedTargetMeanValue:TargetBorderCount=3"],
            "combinations_ctr": ["Borders:TargetBorderCount=3:Prior=-1:Prior=2", "Counter"],
        },
    ),
    "leaf-wise counters": (CatBoostRegressor, AMOUNT, {"grow_policy": "Lossguide"}),
}


@pytest.mark.parametrize("name", ON_NUMBERS)
def test_numbers(name):
    kind, target, settings = ON_NUMBERS[name]
    assert_same_answers(on_numbers(kind, target, **settings), FRESH[NUMBERS])


@pytest.mark.parametrize("name", ON_CATEGORIES)
def test_categories(name):
    kind, target, settings = ON_CATEGORIES[name]
    assert_same_answers(on_categories(kind, target, **settings), FRESH)


@pytest.mark.parametrize("fit", [on_numbers, on_categories])
def test_large_model_gives_the_same_answers_for_every_batch_size(fit):
    kind, target = (CatBoostRegressor, AMOUNT) if fit is on_numbers else (CatBoostClassifier, GRADE)
    model = fit(kind, target, iterations=290, nan_mode="Max", boosting_type="Plain")
    rows = FRESH[model.feature_names_]
    converted = assert_same_answers(model, rows).model
    assert "If" in [node.op_type for node in converted.graph.node]
    expected = model.predict(rows) if fit is on_numbers else model.predict_proba(rows)
    for count in (1, 24, 25, 300):
        *_, found = onnxhub.run(converted, rows[:count]).values()
        np.testing.assert_allclose(found, expected[:count], rtol=1e-9, atol=1e-12)


def test_verification_tries_the_borders_of_a_large_model(monkeypatch):
    model = on_numbers(CatBoostRegressor, AMOUNT, iterations=290)
    monkeypatch.setattr(Value, "__gt__", Value.__ge__)
    with pytest.raises(onnxhub.MismatchError, match="thresholds"):
        onnxhub.convert(model)


@pytest.mark.old_runtime
def test_numeric_model_runs_on_rs6():
    model, rows = on_numbers(CatBoostClassifier, GRADE, iterations=290), FRESH[NUMBERS]
    found = run_on("rs6", assert_same_answers(model, rows, target="rs6").model, rows)
    np.testing.assert_array_equal(found["label"], model.predict(rows).ravel())
    np.testing.assert_allclose(found["probabilities"], model.predict_proba(rows), atol=1e-5)


def test_text_of_every_length_is_hashed_as_catboost_does():
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list("abc xyz"), length)) for length in (*range(1, 70), 127, 128, 129, 200)]
    frame = pd.DataFrame({"text": [*texts, "é東🙂"] * 4})
    target = np.tile(random.normal(size=len(texts) + 1), 4)
    model = unfitted(CatBoostRegressor, cat_features=["text"], one_hot_max_size=99, iterations=40, learning_rate=1)
    model.fit(frame, target)
    assert len(set(model.predict(frame))) > 60
    assert_same_answers(model, frame)


@pytest.mark.parametrize("dtype", ["category", "int8", "object"])
def test_categorical_column_of_another_type(dtype):
    frame = TRAIN.astype({"size": dtype}).assign(paid=TRAIN.paid == "yes")
    assert_same_answers(unfitted(CatBoostRegressor, cat_features=CATEGORIES).fit(frame, AMOUNT), frame)


def test_array_with_categories():
    rows = TRAIN[["price", "city"]].to_numpy()
    assert_same_answers(unfitted(CatBoostRegressor, cat_features=[1]).fit(rows, AMOUNT), rows)


def test_threshold_scale_and_bias():
    model = on_numbers(CatBoostClassifier, YES)
    model.set_probability_threshold(0.7)
    model.set_scale_and_bias(1.5, 0.25)
    assert_same_answers(model, FRESH[NUMBERS])


def test_threshold_holds_for_each_of_several_labels():
    model = on_numbers(CatBoostClassifier, (TWO_AMOUNTS > 1) * 1, loss_function="MultiLogloss")
    model.set_probability_threshold(0.7)
    labels = onnxhub.run(assert_same_answers(model, FRESH[NUMBERS]).model, FRESH[NUMBERS])["label"]
    np.testing.assert_array_equal(labels, model.predict(FRESH[NUMBERS]))


@pytest.mark.parametrize("name", ["one against all", "multilabel", "two words", "Poisson", "uncertainty"])
@pytest.mark.parametrize("form", ["memory", "cbm", "json"])
def test_summed_models_keep_their_loss(name, form, tmp_path):
    kind, target, settings = ON_NUMBERS[name]
    as_kind = to_classifier if kind is CatBoostClassifier else to_regressor
    source = model = as_kind(sum_models([on_numbers(kind, target, **settings)] * 2, [0.5, 0.25]))
    if form != "memory":
        model.save_model(str(source := tmp_path / "model"), form)
    *_, found = onnxhub.run(assert_same_answers(source, FRESH[NUMBERS]).model, FRESH[NUMBERS]).values()
    expected = model.predict_proba if kind is CatBoostClassifier else model.predict
    np.testing.assert_allclose(found, expected(FRESH[NUMBERS]), atol=1e-12)


def test_category_past_the_range_of_int64():
    frame = pd.DataFrame({"price": TRAIN.price, "id": np.uint64(2**63 + 5) + GRADE.astype(np.uint64)})
    model = unfitted(CatBoostRegressor, cat_features=["id"]).fit(frame, AMOUNT)
    found = onnxhub.run(assert_same_answers(model, frame).model, frame)
    np.testing.assert_allclose(found["prediction"], model.predict(frame))


def test_other_classes_predict_the_raw_score():
    ranker = unfitted(CatBoostRanker).fit(TRAIN[NUMBERS], YES, group_id=np.arange(len(YES)) // 10)
    plain = CatBoost({"loss_function": "Logloss", "iterations": 5, "verbose": 0, "allow_writing_files": False})
    for model in (ranker, plain.fit(TRAIN[NUMBERS], YES), sum_models([ranker, on_numbers(CatBoostRegressor, AMOUNT)])):
        assert_same_answers(model, FRESH[NUMBERS])


def test_inside_a_pipeline():
    stack = StackingClassifier([("boosted", unfitted(CatBoostClassifier))], cv=2)
    assert_same_answers(make_pipeline(StandardScaler(), stack).fit(TRAIN[NUMBERS], GRADE), FRESH[NUMBERS])


def test_text_and_embedding_features_are_refused_by_name():
    frame = pd.DataFrame({"review": TRAIN.city + " " + TRAIN.shop, "vector": list(TWO_AMOUNTS)})
    model = unfitted(CatBoostClassifier, text_features=["review"], embedding_features=["vector"]).fit(frame, YES)
    with pytest.raises(onnxhub.UnsupportedError, match="text features review and the embedding features vector"):
        onnxhub.convert(model)


def test_unfitted_model_is_refused():
    with pytest.raises(onnxhub.UnsupportedError, match="not fitted"):
        onnxhub.convert(CatBoostRegressor())
