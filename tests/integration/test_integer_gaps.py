"""A column that was all integers in the sample, before a step that takes gaps."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from feature_engine.imputation import MeanMedianImputer
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import onnxhub

random = np.random.default_rng(0)
ROWS = pd.DataFrame({"age": random.integers(18, 80, 80), "town": random.choice(["Ely", "Rye"], 80)})
WITH_A_GAP = ROWS[:4].assign(age=[30, None, 41, 70])


def fitted(step, last, rows=ROWS):
    columns = make_column_transformer((step, ["age"]), (OneHotEncoder(), ["town"]))
    return make_pipeline(columns, last).fit(rows, ROWS.age + (ROWS.town == "Ely") * 9)


def type_of_age(result):
    return result.report.inputs[0].dtype


IMPUTERS = [SimpleImputer(), SimpleImputer(strategy="most_frequent"), KNNImputer(), IterativeImputer()]
TREES = [
    RandomForestRegressor(3, random_state=0),
    HistGradientBoostingRegressor(max_iter=3),
    xgboost.XGBRegressor(n_estimators=3),
    lightgbm.LGBMRegressor(n_estimators=3, verbose=-1),
    catboost.CatBoostRegressor(3, verbose=0, allow_writing_files=False),
]


@pytest.mark.parametrize(
    ("step", "last"),
    [*((step, Ridge()) for step in (*IMPUTERS, MeanMedianImputer())), *(("passthrough", last) for last in TREES)],
    ids=lambda step: type(step).__name__,
)
def test_an_empty_cell_gets_the_models_answer(tmp_path, step, last):
    model = fitted(step, last)
    WITH_A_GAP.to_csv(tmp_path / "rows.csv", index=False)
    answers = onnxhub.run(onnxhub.convert(model, ROWS).model, tmp_path / "rows.csv")
    np.testing.assert_allclose(answers["prediction"], model.predict(WITH_A_GAP), rtol=1e-5)


def test_inputs_keeps_it_an_integer():
    model = fitted(SimpleImputer(), Ridge())
    assert type_of_age(onnxhub.convert(model, ROWS)) == "float64"
    assert type_of_age(onnxhub.convert(model, ROWS, inputs=["age=int64"])) == "int64"


@pytest.mark.parametrize("step", ["passthrough", SimpleImputer(missing_values=-1)], ids=str)
def test_it_stays_an_integer_where_the_model_takes_no_gap(step):
    assert type_of_age(onnxhub.convert(fitted(step, Ridge()), ROWS)) == "int64"


def test_long_ids_keep_their_digits():
    rows = ROWS.assign(age=ROWS.age + 2**60)
    model = make_column_transformer((SimpleImputer(strategy="most_frequent"), ["age"])).fit(rows)
    assert onnxhub.run(onnxhub.convert(model, rows).model, rows)["transformed"][:, 0].tolist() == rows.age.tolist()
