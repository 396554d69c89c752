import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.statsmodels.tables import FRESH, TRAIN, assert_matches_predict, engine

LIMIT = 1.5


def capped(values):
    return np.where(values > LIMIT, LIMIT, values) ** 2


BOTH = [
    "x * city * kids",
    "0 + city:port + age",
    "size * x + floor + C(kids) * flag",
    "C(city, Sum):C(kids, Helmert) + C(size, Diff) + C(floor, Poly):np.log(cost)",
    "C(city, Treatment('Rome'), levels=['Rome', 'São Paulo', 'Oslo']) + C(size, [[1, 2], [0, 1], [3, 0]])",
    "bs(x, df=4, degree=1):city + bs(kids, df=6)",
    "bs(x, knots=[-1, 1], lower_bound=-5, upper_bound=5, degree=2, include_intercept=True)",
    "cr(x, df=4, constraints='center') + cc(cost, df=4)",
    "center(x) + I(center(cost) ** 2) + standardize(np.log(cost), ddof=1) + standardize(kids, rescale=False)",
    "I((x > 0) & (cost < 1)) + np.sqrt(x):city + np.log(Q('unit price')) + np.maximum(age - 40, 0)",
    "C(city.str.lower()) + age.fillna(30) + C(when.dt.month) + C(kids.astype(str))",
    "C(pd.cut(x, [-9, 0, 1, 9])) + C(np.digitize(cost, [1, 2]))",
]
FORMULAS = [(name, formula) for name in ("patsy", "formulaic") for formula in BOTH]
FORMULAS += [
    ("patsy", "te(cr(x, df=3), cc(cost, df=3), constraints='center')"),
    ("formulaic", "poly(x, 3) + poly(age, 2, raw=True):city + scale(cost) + center(`unit price`)"),
    ("formulaic", "2.5:x + C(city, contr.SAS) + C(kids, contr.poly)"),
    *(
        ("formulaic", f"bs(x, df=5, extrapolation='{how}') + cr(cost, df=3, extrapolation='{how}')")
        for how in ("clip", "na", "zero", "extend")
    ),
]


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        pytest.param(*row, marks=pytest.mark.slow if row[0] == "formulaic" and row[1] in BOTH[-3:] else ())
        for row in FORMULAS
    ],
)
def test_formula_in_memory_and_saved(name, formula, tmp_path):
    with engine(name):
        results = smf.ols(f"y ~ {formula}", TRAIN).fit()
        expected = results.predict(FRESH)
    results.save(tmp_path / "results.pickle")
    for source in (results, tmp_path / "results.pickle"):
        assert_matches_predict(onnxhub.convert(source, verify=False), expected)


@pytest.mark.parametrize(
    ("name", "formula"),
    [pytest.param(*row, marks=pytest.mark.slow if row[1] != BOTH[1] else ()) for row in FORMULAS],
)
def test_verification_probes_agree_with_statsmodels(name, formula, tmp_path):
    with engine(name):
        results = smf.ols(f"y ~ {formula}", TRAIN).fit()
    results.save(tmp_path / "results.pickle")
    assert_same_answers(results, FRESH)
    assert_same_answers(tmp_path / "results.pickle")


def test_users_own_function_and_constant():
    results = smf.ols("y ~ capped(cost) + I(x * LIMIT)", TRAIN).fit()
    assert_matches_predict(assert_same_answers(results), results.predict(FRESH))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["patsy", "formulaic"])
@pytest.mark.parametrize("formula", ["center(x)", "standardize(x)", "x:cost:city", "bs(x, df=4)", "cr(x, df=3)"])
def test_float32_columns(formula, name):
    rows = TRAIN.astype({"x": np.float32, "cost": np.float32})
    with engine(name):
        assert_same_answers(smf.ols(f"y ~ {formula}", rows).fit(), rows)


def test_days_as_levels():
    results = smf.ols("y ~ C(when)", TRAIN[:30]).fit()
    assert_matches_predict(assert_same_answers(results, TRAIN[:30]), results.predict(TRAIN[:30]), TRAIN[:30])


def test_column_of_intervals():
    rows = TRAIN.assign(band=pd.qcut(TRAIN.x, 3))
    results = smf.ols("y ~ band", rows).fit()
    assert_matches_predict(assert_same_answers(results, rows), results.predict(rows), rows.astype({"band": str}))


def test_inputs_are_the_columns_that_the_formula_reads():
    report = onnxhub.convert(smf.ols("y ~ city + C(kids) + flag + x", TRAIN).fit(), verify=False).report
    assert list(map(str, report.inputs)) == [
        "x float64[N,1]",
        "kids float64[N,1]",
        "city string[N,1]",
        "flag bool[N,1]",
    ]


def test_unknown_level_fails_for_patsy_and_is_zeros_for_formulaic():
    rows = FRESH.assign(city="Lima")
    with pytest.raises(onnxhub.OnnxHubError, match="category that the model does not know"):
        onnxhub.run(onnxhub.convert(smf.ols("y ~ city", TRAIN).fit(), verify=False).model, rows)
    with engine("formulaic"):
        results = smf.ols("y ~ city * x", TRAIN).fit()
        assert_matches_predict(onnxhub.convert(results, verify=False), results.predict(rows), rows)


def test_infinity_beside_a_zero_of_a_contrast_is_nan():
    results = smf.logit("yes ~ city:np.log(cost) + C(flag, Sum):x", TRAIN).fit(disp=0)
    rows = FRESH.assign(cost=FRESH.cost.mask(FRESH.index % 3 == 0, 0), x=FRESH.x.mask(FRESH.index % 3 == 1, np.inf))
    with engine("patsy"):
        expected = results.predict(rows)
    assert 0 < expected.isna().sum() < len(rows)
    assert_matches_predict(onnxhub.convert(results, verify=False), expected, rows)


def test_row_outside_a_b_splines_bounds_has_no_answer():
    results = smf.ols("y ~ bs(x, df=4)", TRAIN).fit()
    rows = pd.DataFrame({"x": [9.0, TRAIN.x.max()]})
    assert_matches_predict(onnxhub.convert(results, verify=False), [np.nan, *results.predict(rows[1:])], rows)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("I(x - x.mean())", r"formula's I\(x - x.mean\(\)\): .*mixes the rows"),
        ("x + TRAIN.kids.to_numpy()", "reads no column"),
        ("np.abs(bs(x, df=4))", "basis of several columns"),
        ("bs(x, df=3, degree=0)", "degree 0"),
        ("1", "reads no column"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(onnxhub.OnnxHubError, match=message):
        onnxhub.convert(smf.ols(f"y ~ {formula}", TRAIN).fit())
