"""Small seeded data sets, and a way to name estimators that not every release has."""

import importlib
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401
from sklearn.utils import all_estimators

from onnxhub.testing import assert_same_answers
from onnxhub_sklearn.estimators import RELEASE

ROWS, TRAIN = 200, 150
rng = np.random.RandomState(0)


def holes(values):
    return pd.Series(values).mask(rng.rand(ROWS) < 0.15)


NUMBERS = rng.randn(ROWS, 5) * [1, 2, 0.5, 1, 3] + [1, 0, 2, -1, 0]
signal = NUMBERS[:, 0] + NUMBERS[:, 1] / 2 - NUMBERS[:, 3] + rng.randn(ROWS) / 2
town = rng.choice(["Köln", "Oslo", "北京", "Lima", "Rome"], ROWS, p=[0.4, 0.3, 0.2, 0.06, 0.04])
WORDS = "the quick Brown fox don't e-mail a 42 is not École naïve Straße İstanbul ΟΔΟΣ 北京 привет ﬁne x_y".split()  # noqa: SIM905
TEXTS = [
    "".join(w + rng.choice([" ", "  ", ", ", "\t", "!\n"]) for w in rng.choice(WORDS, n))
    for n in rng.randint(9, size=ROWS)
]
FRAME = pd.DataFrame(
    {
        "age": rng.randint(18, 80, ROWS),
        "income": rng.lognormal(3, 1, ROWS).round(2),
        "gaps": holes(NUMBERS[:, 0]),
        "town": town,
        "new_town": np.where(np.arange(ROWS) > 190, "Pisa", town),
        "town_gaps": holes(town),
        "kind": pd.Categorical(holes(town)),
        "visits": holes(rng.randint(5, size=ROWS)).astype("Int64"),
        "flag": rng.rand(ROWS) > 0.5,
        "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.randint(20_000, size=ROWS), "h"),
        "note": TEXTS,
    }
)
counts = rng.poisson(np.abs(NUMBERS) * 0.7).astype(float)
INPUTS = {
    "numbers": NUMBERS,
    "float32": NUMBERS.astype(np.float32),
    "one": NUMBERS[:, 0],
    "two": NUMBERS[:, :2] / 5,
    "positive": np.abs(NUMBERS) + 0.1,
    "rounded": NUMBERS.round(1),
    "counts": counts,
    "sparse": scipy.sparse.csr_matrix(counts),
    "codes": rng.randint(4, size=(ROWS, 3)),
    "gaps": np.where(rng.rand(ROWS, 5) < 0.15, np.nan, NUMBERS),
    "empty": np.where(rng.rand(ROWS, 5) < [0.2, 1, 0, 0.2, 0.1], np.nan, NUMBERS),
    "kernel": NUMBERS @ NUMBERS[:TRAIN].T / 20,
    "texts": TEXTS,
    "towns": town.astype(object),
    "tokens": [text.split() for text in TEXTS],
    "dicts": [
        {"age": age} | ({"town": t} if t == t else {}) for age, t in zip(FRAME.age, FRAME.town_gaps, strict=True)
    ],
}
two = (signal > np.median(signal)).astype(int)
three = np.array(["low", "mid", "top"])[np.digitize(signal, np.quantile(signal, [0.3, 0.65]))]
amount = signal - signal.min() + 1
TARGETS = {
    "two": two,
    "yes": two.astype(bool),
    "three": three,
    "five": np.digitize(signal, np.quantile(signal, [0.2, 0.4, 0.6, 0.8])) * 10,
    "labels": np.c_[two, two[::-1], NUMBERS[:, 2] > 2],
    "several": np.c_[two, np.digitize(signal, [1, 3])],
    "amount": amount,
    "amounts": np.c_[amount, NUMBERS[:, 4] + 20],
    "none": None,
}
NAMES = {
    **vars(importlib.import_module("sklearn.gaussian_process.kernels")),
    **dict(all_estimators()),
    "np": np,
    "pipe": importlib.import_module("sklearn.pipeline").make_pipeline,
    "columns": importlib.import_module("sklearn.compose").make_column_transformer,
    "selector": importlib.import_module("sklearn.compose").make_column_selector,
}


def rows(table):
    """Reads lines of `input | target | estimator`, which may end in `| since 1.6` or `| until 1.7`.

    The input is a key of INPUTS, or some columns of FRAME. Several inputs or targets, split by commas, are crossed.
    """
    found = []
    for line in filter(None, map(str.strip, table.splitlines())):
        inputs, targets, source, *bounds = map(str.strip, line.split(" | "))
        word, version = bounds[0].split() if bounds else ("since", "0")
        release = tuple(map(int, version.split(".")))
        if release <= RELEASE if word == "since" else release >= RELEASE:
            crossed = [(source, x, y) for x in inputs.split(",") for y in targets.split(",")]
            found += [pytest.param(*case, id="-".join(case)) for case in crossed]
    return found


def fitted(source, inputs="numbers", target="two"):
    """A fitted estimator, and all the rows, of which it has seen the first."""
    model = clone(eval(source, NAMES)) if isinstance(source, str) else source
    seeds = {name: 0 for name, value in model.get_params().items() if name.endswith("random_state") and value is None}
    x, y = INPUTS[inputs] if inputs in INPUTS else FRAME[inputs.split()], TARGETS[target]
    with warnings.catch_warnings(action="ignore"):
        return model.set_params(**seeds).fit(x[:TRAIN], *([] if y is None else [y[:TRAIN]])), x


def check(source, inputs, target):
    """Every method that the model has gives the same answers."""
    model, x = fitted(source, inputs, target)
    methods = [
        m for m in ("predict", "predict_proba", "decision_function", "score_samples", "transform") if hasattr(model, m)
    ]
    assert_same_answers(model, x, outputs=methods)
