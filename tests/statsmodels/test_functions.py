"""Results that the user's own code calls."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.statsmodels.tables import FRESH, TRAIN, assert_matches_predict

NUMBERS = ["x", "cost"]
CLAIMS = smf.glm("n ~ city + np.log(cost) + age", TRAIN, family=sm.families.Poisson(), exposure=TRAIN.cost).fit()
GRADES = smf.mnlogit("grade ~ city + x", TRAIN).fit(disp=0)
PLAIN = sm.Probit(TRAIN.yes, sm.add_constant(TRAIN[NUMBERS])).fit(disp=0)
LINE = sm.OLS(TRAIN.y, sm.add_constant(TRAIN.x, prepend=False)).fit()

FUNCTIONS = {
    "exposure and offset": lambda rows: CLAIMS.predict(rows, exposure=rows["cost"], offset=0.5),
    "linear": lambda rows: CLAIMS.predict(exog=rows.assign(cost=rows.cost + 1), which="linear").fillna(0),
    "classes": lambda rows: GRADES.predict(rows).idxmax(axis=1),
    "one class": lambda rows: GRADES.predict(rows)[2] * 100,
    "constant": lambda rows: (PLAIN.predict(sm.add_constant(rows[NUMBERS], has_constant="add")) > 0.5).astype(int),
    "array": lambda rows: PLAIN.predict(sm.add_constant(rows[NUMBERS].to_numpy(), has_constant="add")),
    "series": lambda rows: LINE.predict(sm.add_constant(rows.x, prepend=False, has_constant="add")),
    "params": lambda rows: rows.x * LINE.params["x"] + LINE.params["const"],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_of_a_frame(name):
    assert_matches_predict(assert_same_answers(FUNCTIONS[name], TRAIN), FUNCTIONS[name](FRESH))


HANDLERS = {
    "frame": lambda city, x: float(GRADES.predict(pd.DataFrame([{"city": city, "x": x}])).iloc[0, 1]),
    "columns": lambda city, x: CLAIMS.predict({"city": [city], "cost": [2.0], "age": [x]})[0],
    "scalars": lambda city, x: CLAIMS.predict({"city": city, "cost": 2.0, "age": x}, exposure=3).iloc[0],
    "list": lambda city, x: PLAIN.predict([1, x, len(city)])[0],
    "rows": lambda city, x: PLAIN.predict(np.array([[1, x, len(city)]]))[0],
}


@pytest.mark.parametrize("name", [pytest.param(n, marks=() if n == "frame" else pytest.mark.slow) for n in HANDLERS])
def test_function_of_one_request(name):
    assert_same_answers(HANDLERS[name], calls=TRAIN[["city", "x"]][:9].to_dict("records"))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rows: PLAIN.predict(sm.add_constant(rows[NUMBERS])), 'has_constant="add"'),
        (lambda rows: CLAIMS.predict(rows, which="var_unscaled"), "which='var_unscaled'"),
        (lambda rows: CLAIMS.get_prediction(rows.dropna()).predicted_mean, "line"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(onnxhub.OnnxHubError, match=message):
        onnxhub.convert(function, TRAIN)
