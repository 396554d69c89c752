"""Seeded random pipelines on untidy frames. A file gives the model's answers on fresh rows, or its report says not."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn import compose, ensemble, impute, linear_model, naive_bayes, neighbors, pipeline, preprocessing, svm
from xgboost import XGBClassifier

import onnxhub
from onnxhub.testing import assert_same_answers

pytestmark = pytest.mark.filterwarnings("ignore")


def with_gaps(random, values, dtype):
    return pd.Series(values).astype(dtype).mask(random.random(len(values)) < 0.15)


NUMBERS = {
    "rooms": lambda random, n: random.integers(1, 7, n),
    "rent": lambda random, n: random.gamma(4, 250, n).round(-1),
    "views": lambda random, n: random.pareto(0.7, n).round(),
    "listed": lambda random, n: 1_650_000_000 + random.integers(0, 86_400, n),
    "area": lambda random, n: with_gaps(random, random.normal(70, 20, n).round(1), "float32"),
    "floor": lambda random, n: with_gaps(random, random.integers(0, 9, n), "Int64"),
    "lift": lambda random, n: random.random(n) < 0.4,
    "tax": lambda random, n: np.full(n, 0.19),
}
CATEGORIES = {
    "town": lambda random, n: with_gaps(random, random.choice(["Århus", "Łódź", "NA", "a b"], n), "str"),
    "heating": lambda random, n: with_gaps(random, random.choice(["gas", "oil", "pump"], n), "category"),
    "district": lambda random, n: random.choice([f"{code:04}" for code in range(0, 900, 11)], n),
    "agent": lambda random, n: random.choice([7, 70, 7_000_001], n),
}
SCALERS = [
    preprocessing.StandardScaler,
    preprocessing.RobustScaler,
    preprocessing.Normalizer,
    preprocessing.PowerTransformer,
    preprocessing.SplineTransformer,
    lambda: preprocessing.QuantileTransformer(n_quantiles=30),
    lambda: preprocessing.KBinsDiscretizer(3, encode="ordinal"),
]
ENCODERS = [
    lambda: preprocessing.OneHotEncoder(handle_unknown="ignore", max_categories=9),
    lambda: preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=9),
    preprocessing.TargetEncoder,
]
MODELS = [
    linear_model.LogisticRegression,
    naive_bayes.BernoulliNB,
    neighbors.KNeighborsClassifier,
    lambda: svm.SVC(max_iter=2000),
    lambda: ensemble.RandomForestClassifier(8),
    lambda: ensemble.HistGradientBoostingClassifier(max_iter=8),
    lambda: XGBClassifier(n_estimators=8, n_jobs=1),
    lambda: LGBMClassifier(n_estimators=8, n_jobs=1, verbose=-1),
]


def draw(seed):
    """A fitted pipeline, its training rows, and fresh ones."""
    random = np.random.default_rng(seed)
    np.random.seed(seed)

    def one_of(makers):
        return makers[random.integers(len(makers))]()

    numbers = random.choice(list(NUMBERS), 4, replace=False).tolist()
    categories = random.choice(list(CATEGORIES), 2, replace=False).tolist()
    frame = pd.DataFrame({name: (NUMBERS | CATEGORIES)[name](random, 700) for name in numbers + categories})
    y = pd.qcut(frame.astype(str).rank().sum(axis=1) + random.normal(0, 99, 700), 3, labels=False)
    imputer = one_of([impute.SimpleImputer, impute.SimpleImputer, impute.KNNImputer])
    columns = compose.make_column_transformer(
        (pipeline.make_pipeline(imputer, one_of(SCALERS)), numbers), (one_of(ENCODERS), categories), sparse_threshold=0
    )
    return pipeline.make_pipeline(columns, one_of(MODELS)).fit(frame[:300], y[:300]), frame[:300], frame[300:]


MOSTLY_TIES = (124, 141)
"""Neighbours on a grid: over half of the rows of a probe have other answers."""
SLOW = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 150) if seed not in MOSTLY_TIES]


@pytest.mark.parametrize("seed", MOSTLY_TIES)
def test_model_that_mostly_hangs_on_ties_is_stopped_and_the_error_says_so(seed):
    model, training, _ = draw(seed)
    with pytest.raises(onnxhub.MismatchError, match="hangs on rounding or on a tie"):
        onnxhub.convert(model, training)


@pytest.mark.parametrize("seed", [*range(12), *SLOW])
def test_file_is_right_on_fresh_rows_or_its_report_says_not(seed):
    model, training, fresh = draw(seed)
    result = assert_same_answers(model, training if seed % 2 else None)
    method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    _, scores = onnxhub.run(result.model, fresh).values()
    differing = ~np.isclose(scores, getattr(model, method)(fresh), rtol=1e-3, atol=1e-4).all(axis=1)
    if differing.any():
        assert any("hangs on rounding" in notice for notice in result.report.notices)
        assert assert_same_answers(model, fresh).report.verification.sample_ties.rows >= differing.sum()
