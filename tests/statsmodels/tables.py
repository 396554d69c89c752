"""A made-up table, and results that are fitted on it."""

import contextlib
import warnings

import numpy as np
import pandas as pd
import statsmodels.formula

import onnxhub


def table(count, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "x": rng.normal(size=count),
            "cost": rng.lognormal(size=count),
            "age": pd.Series(rng.uniform(18, 80, count)).mask(rng.random(count) < 0.1),
            "kids": rng.choice([0, 1, 2, 4], count),
            "city": rng.choice(["Oslo", "Rome", "São Paulo"], count),
            "port": pd.Series(rng.choice(["a", "b"], count)).mask(rng.random(count) < 0.1),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], count), ["S", "M", "L"], ordered=True),
            "floor": pd.Categorical(rng.choice([3, 1, 2], count), [3, 1, 2]),
            "flag": rng.random(count) < 0.4,
            "unit price": rng.uniform(1, 9, count),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, count), unit="D"),
        }
    )
    y = rows.x / 2 + (rows.city == "Rome") + rng.normal(size=count)
    counts = rng.poisson(np.exp(y / 2))
    return rows.assign(y=y, yes=(y > 0.3) * 1, grade=np.digitize(y, [0, 1]), n=counts, paid=np.exp(y / 4))


TRAIN = table(200, 0)
_MORE = table(150, 1)
FRESH = _MORE[_MORE.x.between(-2, 2) & _MORE.age.fillna(40).between(20, 78)].reset_index(drop=True)
"""Within the training rows' range, outside which `bs` raises."""


@contextlib.contextmanager
def engine(name):
    options = statsmodels.formula.options
    before, options.formula_engine = options.formula_engine, name
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        options.formula_engine = before


def assert_matches_predict(conversion, expected, rows=FRESH):
    (found,) = onnxhub.run(conversion.model, rows).values()
    np.testing.assert_allclose(found, np.asarray(expected), rtol=1e-7, atol=1e-9)
