"""scikit-learn's models for the runtime matrix: the rows of the parity tests, and random forests."""

from functools import partial

from sklearn import ensemble

from tests.matrix.corpus import Entry, split
from tests.matrix.tables import random_table
from tests.sklearn import test_composition, test_predictors, test_transformers
from tests.sklearn.data import fitted

FORESTS = (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor, ensemble.ExtraTreesClassifier)


def from_table(*row):
    return Entry(*fitted(*row), verify=False)


def random_forest(seed):
    random, frame, classes = random_table(seed)
    model = random.choice(FORESTS)(int(random.choice([1, 3, 20])), max_depth=random.choice([1, 2, None]))
    return Entry(model.set_params(random_state=seed).fit(frame, classes), frame)


def random_histograms(seed):
    random, frame, classes = random_table(seed, categories=True)
    model = ensemble.HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=int(random.choice([2, 20])))
    return Entry(model.fit(frame, classes), frame)


CASES = (*test_predictors.CASES, *test_transformers.CASES, *test_composition.CASES)
MODELS, MORE = split(
    {
        **{case.id: partial(from_table, *case.values) for case in CASES},
        **{f"forest {seed}": partial(random_forest, seed) for seed in range(40)},
        **{f"histograms {seed}": partial(random_histograms, seed) for seed in range(15)},
    },
    every=5,
)
