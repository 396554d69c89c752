import math

import numpy as np
import pandas as pd
import pytest
import scipy.special

import onnxhub
from onnxhub.columns.calendar import OF_MOMENTS
from onnxhub.columns.ufuncs import UFUNCS
from onnxhub.errors import UnsupportedError
from onnxhub.plugins import Registry, register, unregister
from onnxhub.testing import assert_same_answers
from onnxhub.trace import trace

rng = np.random.default_rng(0)
ARRAY = np.r_[rng.normal(size=(60, 4)).round(2) * [1, 0.3, 10, 2], [[0, 1, np.nan, -1], [1e-12, 0, 1000, np.inf]]]
FRAME = pd.DataFrame(
    {
        "a": rng.normal(size=300).round(1),
        "b": pd.Series(rng.lognormal(size=300)).mask(rng.random(300) < 0.2),
        "n": rng.integers(-5, 9, 300),
        "ok": rng.random(300) < 0.5,
        "s": pd.Series(rng.choice(["x", "Yé", "zz top"], 300)).mask(rng.random(300) < 0.2),
        "t": pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 5 * 10**9, 300), "s"),
    }
)


class Code:
    def __init__(self, function, data):
        self.transform = function
        self.n_features_in_ = data.shape[1]
        if hasattr(data, "columns"):
            self.feature_names_in_ = list(data.columns)


@pytest.fixture(scope="module", autouse=True)
def plugin():
    registry = Registry("traced", api=1)
    registry.converter(Code, takes="tables")(lambda op, model, x: trace(model.transform, x))
    register(registry)
    yield
    unregister(registry)


def check(function, data):
    """`function` may be the text of an expression in X."""
    function = eval(f"lambda X: {function}") if isinstance(function, str) else function
    with np.errstate(all="ignore"):
        return assert_same_answers(Code(function, data), data)


@pytest.mark.parametrize("name", sorted(set(UFUNCS) - {"invert", "bitwise_and", "bitwise_or", "bitwise_xor"}))
def test_ufunc(name):
    ufunc = getattr(np, name, None) or getattr(scipy.special, name)
    check(
        lambda X: ufunc(*(X[:, :2], X[:, 2:])[: ufunc.nin]), ARRAY[:-1] if ufunc.nin > 1 else np.roll(ARRAY, 1, axis=1)
    )


def assigns(X):
    X = np.array(X, dtype=float)
    X[:, 0] *= 2
    X[:, [2, 1]] = X[:, :2] + 1
    X[X < 0] = 0
    big = X[:, 3] > 1
    X[big, 3] = np.log(X[big, 3])
    return X


def builds(X):
    import numpy

    if isinstance(X, pd.DataFrame):
        X = X.values
    out = numpy.zeros((len(X), 2))
    for i, column in enumerate(X.T):
        out[:, i % 2] += column
    return np.c_[out, np.ones(X.shape[0])]


@pytest.mark.parametrize(
    "function",
    [
        assigns,
        builds,
        "np.asarray(X)[:, ::-2] ** 2 // 0.3 % 2",
        "(X.astype(np.float32) * 0.1).astype(np.float64)",
        "np.nan_to_num(X).astype(int) // np.array([2, -3, 0, 1])",
        "np.where((X > 0) & ~np.isnan(X), X, -1)",
        "np.select([X < 0, X < 1], [0, X], 7)",
        "np.clip(X, [0, -1, 0, 0], 1).round(1)",
        "np.hstack([X, X[:, 0].reshape(-1, 1), X[:, 1, None]])",
        "np.column_stack([X.sum(1), X.mean(axis=1), X.std(axis=1, ddof=1), X.max(1), np.median(X, 1), (X > 0).any(1)])",
        "np.array([np.nanmean(X, 1), np.nanmin(X, 1), np.nanstd(X, 1), np.nan_to_num(X).argmax(1)]).T",
        "X / np.linalg.norm(X, axis=1, keepdims=True)",
        "X @ np.arange(8.0).reshape(4, 2)",
        "(X[:, :, None] * X[:, None, :]).reshape(len(X), -1)",
        "np.digitize(X, [-1, 0, 1]) + np.isin(X, [0, 1])",
        "np.diff(np.cumsum(np.sort(np.nan_to_num(X), axis=1), axis=1))",
        "np.delete(X, 1, axis=1)[:, [True, False, True]]",
        "pd.DataFrame(X, columns=list('abcd')).fillna(0).assign(e=lambda d: d.a * d.b)",
    ],
    ids=lambda function: getattr(function, "__name__", function),
)
def test_array_code(function):
    check(function, ARRAY[:-1])


def edits(X):
    X = X.copy()
    X["ratio"] = X["b"] / (X.n + 1)
    X.loc[X["a"] < 0, "a"] = 0
    X.loc[X.ok, "n"] = X.loc[X.ok, "n"] * 2
    X["s"] = X["s"].fillna("none").map({"x": 1, "none": -1})
    X["b"] += 1
    del X["t"]
    X.drop(columns=["ok"], inplace=True)
    X.columns = [name.upper() for name in X.columns]
    return X


def collects(X):
    out = pd.DataFrame(index=X.index)
    for name in ["a", "b"]:
        out[f"{name}_gap"] = X[name].isna().astype(int)
    return pd.concat([out, X[["n"]].rename(columns={"n": "m"})], axis=1)


@pytest.mark.parametrize(
    "function",
    [
        edits,
        collects,
        "X[['b', 'n']].fillna({'b': 1.5}).clip(lower=0, upper=pd.Series({'n': 3, 'b': 2}), axis=1)",
        "X[['a', 'b']] - pd.Series({'b': 1.0, 'a': 2.0})",
        "X.iloc[:, :3].div(X.b, axis=0)",
        "np.log1p(X.loc[:, 'a':'n'].abs())",
        "X.select_dtypes('number').sum(axis=1) + X[['a', 'b', 'n']].std(axis=1)",
        "X.b.where(X.a.between(0, 1), X.n).mask(X.ok).to_frame()",
        "X[['a', 'n']].replace({0: np.nan}).astype('float32')",
        "X.n.map({1: 0.5, 2: 7}) + X.a.map({0.1: 1}).fillna(0)",
        "(X.s.isin(['x', 'zz top']) | (X.s == 'Yé') ^ X.ok).astype(float)",
        "X.s.replace({'x': 'y'}).fillna('?') + '_' + X.n.astype(str)",
        "np.where(X.a > 0, 'high', 'low')",
        "pd.cut(X.a, [-1, 0, 1], labels=['low', 'high']).astype(object).fillna('none')",
        "X.s.str.lower()",
        "X.s.str.len() + X.s.str.contains('É|top', case=False, na=False) + X.s.str.startswith('z', na=False)",
        "X.b.apply(lambda b: max(math.log(b), 0) * 2).fillna(0) + X.apply(lambda row: row['a'] * row['n'], axis=1)",
        "(X.t - pd.Timestamp('2000-01-01')).dt.days + (X.t > '2020-02-02')",
        "(pd.to_datetime(X.t) - pd.Timestamp(0)).dt.total_seconds()",
        "X.t.dt.isocalendar().astype(float)",
        f"pd.DataFrame({{name: getattr(X.t.dt, name) for name in {list(OF_MOMENTS)}}}).astype(float)",
    ],
    ids=lambda function: getattr(function, "__name__", function[:60] if isinstance(function, str) else ""),
)
def test_frame_code(function):
    check(function, FRAME)


def test_only_the_columns_that_are_read_become_inputs_and_their_use_gives_their_types():
    model = Code(lambda X: X.t.dt.hour * (X.s == "x") + math.pi * X.a, FRAME)
    inputs = assert_same_answers(model).model.graph.input
    assert {spec.name: spec.type.tensor_type.elem_type for spec in inputs} == {"a": 11, "s": 8, "t": 7}


def branches(X):
    if X["a"].abs().iloc[0] > 1:
        return X
    return -X


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda X: X.a if X.a > 0 else X.b, "branches on its data"),
        (lambda X: X[["a"]] - X[["a"]].mean(), "mixes the rows"),
        (lambda X: X[["a"]].values[::-1], "mixes the rows"),
        (lambda X: X[X.a > 0], "drops rows"),
        (lambda X: X.a[X.ok], "drops the rows"),
        (lambda X: X.a / len(X), "number of rows"),
        (lambda X: X.a.rolling(2).mean(), "rolling mixes the rows"),
        (lambda X: np.unique(X.a), "numpy.unique mixes the rows"),
        (lambda X: scipy.special.gammaln(X.a), "gammaln cannot be traced"),
        (lambda X: scipy.special.softmax(X[["a", "b"]]), "mixes the rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_code_that_cannot_be_traced_is_refused_with_its_line(function, cause):
    with pytest.raises(
        UnsupportedError, match=rf"test_arrays_and_frames.py, line {function.__code__.co_firstlineno}: .*{cause}"
    ):
        onnxhub.convert(Code(function, FRAME), FRAME)


def test_the_line_is_the_innermost_of_the_users_own():
    with pytest.raises(UnsupportedError, match=f"line {branches.__code__.co_firstlineno + 1}:"):
        onnxhub.convert(Code(lambda X: branches(X) + 1, FRAME), FRAME)
