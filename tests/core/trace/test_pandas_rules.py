"""Where pandas means something else than NumPy or Python does by the same words."""

import pytest

import onnxhub
from tests.core.trace.oracle import FRESH, SAMPLE, answers, assert_matches_python, defined, is_same, session_of

PLANS = 'pd.Series(pd.Categorical(X.plan, ["team", "pro", "basic"], ordered=True))'
GAPS = 'X.assign(x=X.x.where(X.n > 3))[["x", "n"]]'


def of_frame(expression):
    return defined(f"def predict(X):\n    return {expression}")["predict"]


@pytest.mark.parametrize(
    "expression",
    [
        f'({PLANS} > "pro") + 2 * ({PLANS} <= "team").astype(int)',
        'pd.cut(X.x, [0, 10, 50, 100], labels=["low", "mid", "high"]) >= "mid"',
        f"{GAPS}.apply(np.mean, axis=1) + np.max({GAPS}, axis=1)",
        f"{GAPS}.idxmin(axis=1)",
        "X.x.where(X.n > 3).add(X.x.where(X.n < 7), fill_value=1).sub(2, fill_value=5)",
        '(X[["n", "x"]].fillna(0) * [2, 3]).clip(1.0, 9.0).n.astype(str) + X[["n", "x"]].values[:, 0].astype(str)',
        "(X.n // 0).clip(-5, 5) + X.n.round(-1)",
        "X.n.clip(0.5, 4.5).astype(float).astype(str)",
        'X.rename({"x": "y"}, axis=1).y',
        'X.plan.astype("category").cat.add_categories("team").astype(str)',
        "(pd.to_timedelta(X.n, unit='us') * 0.75).dt.microseconds",
        "X.apply(lambda r: ((r.t - pd.Timestamp('2021-01-01')) / 7).microseconds, axis=1)",
    ],
)
def test_expression_matches_pandas(expression):
    assert_matches_python(of_frame(expression))


def test_a_piece_that_a_whole_batch_may_lack():
    """pandas raises only for a batch in which no text has the piece, so that is no fault of a row."""
    predict = of_frame('X.text.str.split("e", n=1, expand=True)[1]')
    ours = answers(session_of(onnxhub.convert(predict, SAMPLE)), FRESH)
    assert all(map(is_same, ours, predict(FRESH)))


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ('X[["x", "n"]].isin({"n": [1]}).any(axis=1)', "isin can be traced with a list"),
        ('X[["x", "n"]].cumsum(axis=1).n', "cumsum along a row"),
        ("X.n.clip(0.5, 4.5).astype(str)", "one of floats or of integers by the batch"),
        ('X.plan.str.replace("o", "", n=0)', "n=0"),
    ],
)
def test_what_has_no_rule_is_refused_by_name(expression, cause):
    with pytest.raises(onnxhub.UnsupportedError, match=cause):
        onnxhub.convert(of_frame(expression), SAMPLE)
